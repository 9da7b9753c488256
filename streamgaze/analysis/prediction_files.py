"""Predictions on their way to files, written as they are made."""

import contextlib
import csv
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from streamgaze.analysis.prediction_report import TimelineReport
from streamgaze.analysis.prediction_table import Predicting, Run
from streamgaze.analysis.tables import Columns
from streamgaze.analysis.trigger_scores import TriggerScore
from streamgaze.errors import StreamgazeError
from streamgaze.formats import spreadsheet_text
from streamgaze.live.outputs.baseline_file import BaselineFile
from streamgaze.paths import claim_results, open_result

log = logging.getLogger(__name__)


def write_predictions(
    job: Predicting,
    out: str | None = None,
    jsonl: str | None = None,
    report: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    command: str | None = None,
    say: Callable[[str], object] = log.info,
    on_slice: Callable[[Run], object] = lambda _: None,
) -> None:
    """``predict`` for more recordings than memory holds. ``-`` is standard output.

    ``say`` gets each recording's summary. One that cannot be read does not stop the others.
    The report quotes ``command``.
    """
    if [out, jsonl, report].count("-") > 1:
        raise StreamgazeError("Only one of --out, --jsonl and --report can go to standard output.")
    claim_results([out, jsonl, report], force, keep=job.inputs)
    page = TimelineReport(report, command) if report else None
    scores: list[TriggerScore] = []
    failed, total = 0, len(job.recordings)
    with contextlib.ExitStack() as opened:
        files = None  # until the first readable recording, so that a mistake replaces none
        for listed in job.recordings.listed:
            try:
                run = job.run(listed, page)
                files = files or _Files(out, jsonl, opened)
                for predictions in run.slices():
                    files.add(run, predictions)
                    on_slice(run)
            except StreamgazeError as error:
                if total == 1:
                    raise
                log.error("%s", error if listed.name in str(error) else f"{listed.name}: {error}")
                failed += 1
                continue
            files.add_baselines(run)
            say("\n  ".join([run.heading, *run.summary()]))
            scores += filter(None, [run.trigger_score()])
        if len(scores) > 1:
            say(f"All labelled files\n  {sum(scores, TriggerScore())}")
        if page:
            page.write()
    if failed:
        raise StreamgazeError(f"{failed} of {total} files could not be read; see above.")


class _Files:
    def __init__(self, out: str | None, jsonl: str | None, opened: contextlib.ExitStack) -> None:
        self._table, self._lines = (
            opened.enter_context(open_result(path)) if path else None for path in (out, jsonl)
        )
        self._headed = False
        self._baselines = [BaselineFile(p) for p in (out, jsonl) if p and Path(p).is_file()]
        for file in self._baselines:
            file.clear()
            opened.callback(file.close)

    def add(self, run: Run, predictions: list[Any]) -> None:
        if self._table:
            self._add_rows(self._table, run.columns(predictions))
        if self._lines:
            self._lines.writelines(f"{prediction.to_json()}\n" for prediction in predictions)
            self._lines.flush()

    def add_baselines(self, run: Run) -> None:
        for time, baseline in run.rerun.baselines if run.rerun else ():
            for file in self._baselines:
                file.baseline(run.name, time, baseline.to_dict())

    def _add_rows(self, file: TextIO, columns: Columns) -> None:
        writer = csv.writer(file, lineterminator="\n")
        if not self._headed:
            writer.writerow(map(spreadsheet_text, columns))
            self._headed = True
        writer.writerows(zip(*(_cells(column.tolist()) for column in columns.values())))


def _cells(values: list[Any]) -> list[Any]:
    """Text that no spreadsheet runs, and nothing for NaN."""
    texts = {value: spreadsheet_text(value) for value in set(values) if isinstance(value, str)}
    return [texts.get(value, value) if value == value else None for value in values]
