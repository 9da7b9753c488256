from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli.analysis import analysis_options, claim_results, open_result
from streamgaze.cli.reading import layout_options
from streamgaze.errors import StreamgazeError
from streamgaze.paths import expand

if TYPE_CHECKING:
    from streamgaze.analysis.predicting import Rerun
    from streamgaze.analysis.trigger_scores import TriggerScore
    from streamgaze.gaze import Gaze
    from streamgaze.models import Prediction

log = logging.getLogger(__name__)


@click.command("predict")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--out", metavar="FILE.csv", help="Write every prediction to a table.")
@click.option("--report", metavar="FILE.html", help="Write a timeline of each recording.")
@analysis_options
@click.option("--participant", metavar="ID", help="Who wore the tracker in all these files.")
@layout_options
def command(
    files: tuple[str, ...],
    out: str | None,
    report: str | None,
    jsonl: str | None,
    force: bool,
    analysis: dict[str, Any],
    **reading: Any,
) -> None:
    """Predict attention from recordings, exactly as `monitor` does live.

    A recording by streamgaze is replayed with its own model, settings, baselines and breaks;
    options overrule them. It prints a summary of each file, and scores the triggers
    where a file is labelled.
    """
    from streamgaze.models import load_model
    from streamgaze.pipeline.baseline_source import is_one_persons

    paths = expand(files)
    if is_one_persons(analysis.get("baseline")) and len(paths) > 1 and not reading["participant"]:
        raise StreamgazeError(
            "A baseline file is one person's. If all these files are of that person, name them "
            "with --participant; otherwise give the baseline in seconds."
        )
    if "model" in analysis:
        analysis["model"] = load_model(analysis["model"])
        if report and analysis["model"].recipe.whole_recording:
            raise StreamgazeError(
                "This model labels whole recordings, so --report has no timeline."
            )
    if out == jsonl == "-":
        raise StreamgazeError("Only one of --out and --jsonl can go to standard output.")
    claim_results([out, jsonl, report], force, keep=[*paths, analysis.get("baseline")])
    with contextlib.ExitStack() as opened:
        job = _Job({**analysis, **reading}, out, jsonl, report, opened)
        failed = [path for path in paths if not job.add(path, alone=len(paths) == 1)]
        job.finish()
    if failed:
        raise StreamgazeError(f"{len(failed)} of {len(paths)} files could not be read; see above.")


class _Job:
    """Result files are opened at the first readable recording, so that a mistake replaces none."""

    def __init__(
        self,
        settings: dict[str, Any],
        out: str | None,
        jsonl: str | None,
        report: str | None,
        opened: contextlib.ExitStack,
    ) -> None:
        self._settings, self._opened = settings, opened
        self._out, self._jsonl, self._report = out, jsonl, report
        self._table: Any = None
        self._lines: Any = None
        self._baselines: list[Any] = []
        self._window: float | None = None
        self._threshold = 0.5
        self._scores: list[TriggerScore] = []
        self._timelines: list[tuple[str, Gaze, list[Prediction]]] = []

    def add(self, path: Path, *, alone: bool) -> bool:
        from streamgaze import formats

        model = self._settings.get("model")
        try:
            gaze = formats.read_with(path, self._settings["layout"])
            for warning in gaze.warnings:
                log.warning("%s: %s", path, warning)
            if model and model.recipe.whole_recording:
                self._label_whole(str(path), gaze)
            else:
                self._label_windows(path, gaze)
        except StreamgazeError as error:
            if alone:
                raise
            log.error("%s", error if str(path) in str(error) else f"{path}: {error}")
            return False
        return True

    def finish(self) -> None:
        if len(self._scores) > 1:
            self._say("All labelled files", [str(sum(self._scores[1:], self._scores[0]))])
        if self._report and self._timelines:
            from streamgaze.web.timeline import write_timeline

            write_timeline(
                Path(self._report),
                self._timelines,
                window=self._window,
                threshold=self._threshold,
            )

    def _label_whole(self, name: str, gaze: Gaze) -> None:
        from streamgaze.models.recordings import predict_recording

        model, device = self._settings["model"], self._settings["device"]
        prediction = predict_recording(model, gaze, source=name, device=device)
        self._open(model.recipe.classes)
        self._write([prediction])
        self._say(name, [prediction.label or f"{prediction.status}: {prediction.reason}"])

    def _label_windows(self, path: Path, gaze: Gaze) -> None:
        from rich.console import Console
        from rich.progress import Progress

        from streamgaze.analysis.predicting import Rerun

        name, kept = str(path), []
        run = Rerun(gaze, source=name, folder=path.parent, **self._settings)
        self._open(run.pipeline.model.recipe.classes)
        console = Console(stderr=True)
        hidden = not console.is_terminal or "-" in (self._out, self._jsonl)
        with Progress(console=console, transient=True, disable=hidden) as progress:
            task = progress.add_task("Predicting", total=len(gaze.time))
            for rows in run.predictions():
                self._write(rows)
                if self._report:
                    kept += rows
                progress.update(task, completed=run.samples_done)
        if self._report:
            self._timelines.append((name, gaze, kept))
            self._window = run.pipeline.trigger.settings.window
            self._threshold = run.pipeline.smoothing.threshold
        self._conclude(name, run)

    def _conclude(self, name: str, run: Rerun) -> None:
        from streamgaze.analysis.trigger_scores import score
        from streamgaze.labels import labelled_spans

        for warning in run.warnings():
            log.warning("%s: %s", name, warning)
        for time, baseline in run.baselines:
            for file in self._baselines:
                file.baseline(name, time, baseline.to_dict())
        lines = list(run.summary())
        classes = run.pipeline.model.recipe.classes
        spans = [span for span in labelled_spans(run.gaze) if span[2] in classes]
        if lines and (scored := score(run.changes, spans)).seconds > 0:
            self._scores.append(scored)
            lines.append(f"against the labels: {scored}")
        who = f" ({run.pipeline.participant})" if run.pipeline.participant else ""
        self._say(f"{name}{who}: {run.pipeline.elapsed:,.1f} s", lines)

    def _open(self, classes: Sequence[str]) -> None:
        from streamgaze.analysis.predicting import Table
        from streamgaze.live.outputs.baseline_file import BaselineFile

        if self._table and tuple(classes) != self._table.classes:
            raise StreamgazeError("Its model has other classes. Predict it apart, or give --model.")
        if self._table or self._lines:
            return
        if self._out:
            file = self._opened.enter_context(open_result(self._out))
            self._table = Table(file, classes)
        if self._jsonl:
            self._lines = self._opened.enter_context(open_result(self._jsonl))
        for path in (self._out, self._jsonl):
            if path and Path(path).is_file():
                self._baselines.append(BaselineFile(path))
                self._opened.callback(self._baselines[-1].close)

    def _write(self, rows: Sequence[Any]) -> None:
        if self._table:
            self._table.add(rows)
        if self._lines:
            self._lines.writelines(f"{prediction.to_json()}\n" for prediction in rows)
            self._lines.flush()

    def _say(self, heading: str, lines: Sequence[str]) -> None:
        click.echo("\n  ".join([heading, *lines]), err="-" in (self._out, self._jsonl))
