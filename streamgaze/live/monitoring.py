"""Live prediction: the live loop with a pipeline for each source."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamgaze import liblsl
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.live.acquisition import Acquisition, wearers
from streamgaze.live.directing import Director, references_for
from streamgaze.live.outputs import OnChange, Output
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.models import Prediction
from streamgaze.models.own import ModelLike, as_model
from streamgaze.models.recipe import lengths
from streamgaze.paths import claim
from streamgaze.pipeline import Change, Pipeline, Smoothing, TriggerSettings
from streamgaze.pipeline.baseline import BaselineCollector
from streamgaze.pipeline.baseline_source import BaselineSpec, baseline_command, is_one_persons
from streamgaze.pipeline.referenced import ReferenceSpec
from streamgaze.reference.file import Reference
from streamgaze.reference.group import GROUP
from streamgaze.reference.playlist import NEEDS_REFERENCE, Order, check_seconds
from streamgaze.reference.viewings import Texts, schedule_for
from streamgaze.windows import Window


class Monitor(Acquisition):
    """Predicts from live sources in the background, between ``start`` and ``stop``.

    The model is loaded and warmed here, before anything is connected. Any thread may call the
    methods, none of which waits. With several sources they take its address or its participant.

    Args:
        sources: One address, or several.
        model: A model, its file, the name of a bundled one, or a classifier of your own.
        windows, step, device, smoothing, trigger: As for ``Pipeline``.
        baseline: Seconds from the first sample, a recording, or a baseline saved earlier.
        reference: A ``Reference`` or its file; or ``"group"``, for the other sources.
        stimulus: ``NAME[@SECONDS]``: one that starts so long after the first sample; or several.
        stimulus_marker: ``PATTERN[=MEANING]``: markers that start, pause or stop one; or several.
        participant: The wearer's name, or one for each source.
        on_change: Called with each ``Change`` of a trigger, on a thread of its own.
        record: An XDF file to write gaze, markers and predictions to. It must not exist.
        layout, markers, wait, outputs: As for ``Acquisition``.
    """

    def __init__(
        self,
        sources: str | Sequence[str],
        model: ModelLike = "default",
        *,
        windows: Iterable[float] | float | None = None,
        step: float = 0.25,
        device: str = "auto",
        smoothing: Smoothing | Mapping[str, Any] | None = None,
        trigger: TriggerSettings | Mapping[str, Any] | None = None,
        baseline: BaselineSpec = None,
        reference: ReferenceSpec = None,
        stimulus: Texts = None,
        stimulus_marker: Texts = None,
        participant: str | Sequence[str] | None = None,
        layout: Layout | None = None,
        markers: Sequence[str] = (),
        wait: float = 10,
        outputs: Iterable[Output] = (),
        on_change: Callable[[Change], object] | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        named = wearers(sources, participant)
        if is_one_persons(baseline) and len(named) > 1:
            raise StreamgazeError(
                "A baseline file is one person's. With several sources, give it in seconds."
            )
        windows = lengths(windows)
        self.model, self.step = as_model(model, windows), step
        self.model_name = self.model.name
        self._files: dict[str, str] = {}
        if isinstance(model, str | os.PathLike) and os.path.isfile(model):
            self._files["model_file"] = os.path.abspath(model)
        self._pipelines: dict[str, Pipeline] = {}
        references = references_for(reference, len(named))
        if isinstance(references[0], Reference) and references[0].path:
            self._files["reference_file"] = str(references[0].path)
        for (url, name), theirs in zip(named.items(), references):
            self._pipelines[url] = pipeline = Pipeline(
                self.model,
                windows,
                step,
                device,
                source=url,
                participant=name,
                reference=theirs,
                smoothing=smoothing,
                trigger=trigger,
                on_change=functools.partial(self._send, "change"),
                clean=False,  # the feed does, and notes in the journal where it flushed
            )
            self.windows = windows = pipeline.windows
        opening = baseline_command(pipeline, baseline, layout or Layout())
        schedule = schedule_for(pipeline.reference, stimulus, stimulus_marker)
        pipeline.warm()
        self._director: Director | None = None
        super().__init__(
            sources,
            participant=participant,
            layout=layout,
            markers=markers,
            wait=wait,
            outputs=outputs,
            pipelines=self._pipelines,
        )
        for url, pipeline in self._pipelines.items():
            self.command(url, "start", **pipeline.settings, **self._files)
            if opening:
                self.command(url, opening.name, **opening.values)
        if pipeline.reference:
            self._director = Director(self._feeds, schedule)
        if reference == GROUP:  # the others are read against it
            self._hurry_gaze()
        if on_change:
            self.add_output(OnChange(on_change))
        if record:
            classes, path = self.model.recipe.classes, claim(Path(record))
            self.add_output(
                Recorder(path, self.settings, classes=classes, participants=self.participants)
            )

    def pipeline(self, source: str | None = None) -> Pipeline:
        """A source's pipeline, to look at. Change it through ``command``, which is recorded."""
        return self._pipelines[self._feed(source).url]

    @property
    def smoothing(self) -> Smoothing:
        """That of the first source."""
        return self.pipeline(self.sources[0]).smoothing

    @property
    def trigger(self) -> TriggerSettings:
        """Those of the first source."""
        return self.pipeline(self.sources[0]).trigger.settings

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as flat text, for the headers of streams and files."""
        return {
            "model": self.model_name,
            "model_sha256": self.model.sha256,
            "windows": " ".join(map(str, self.windows)),
            "step": self.step,
            "reference": self.pipeline(self.sources[0]).settings.get("reference"),
            **{f"smoothing_{name}": value for name, value in asdict(self.smoothing).items()},
            **{f"trigger_{name}": value for name, value in asdict(self.trigger).items()},
        }

    def latest(self, source: str | None = None, window: float | None = None) -> Prediction:
        """The newest prediction, by default of the trigger's window. It is never stale."""
        feed, pipeline = self._feed(source), self.pipeline(source)
        wanted = TriggerSettings(window or pipeline.trigger.settings.window)
        length = wanted.among(self.windows).window or 0
        newest = pipeline.newest.get(length)
        if newest and self._is_current(feed):
            return newest
        reason = feed.problem or "no recent window"
        return pipeline.unknown(reason, feed.now(), pipeline.elapsed, length)

    def last_windows(self, source: str | None = None) -> dict[float, Window]:
        """A source's newest window of each length."""
        return dict(self.pipeline(source).last_windows)

    def start_baseline(self, source: str | None = None, seconds: float = 30) -> None:
        """Take the coming ``seconds`` as the baseline. An earlier one stays in use until then."""
        BaselineCollector(self.model, self.windows, self.step, 0, seconds)  # refuses bad ones here
        self._announce(
            source, f"baseline of {seconds:g} s started", "start_baseline", seconds=seconds
        )

    def cancel_baseline(self, source: str | None = None) -> None:
        """Stop taking a baseline. An earlier one stays in use."""
        self._announce(source, "baseline cancelled", "cancel_baseline")

    def drop_baseline(self, source: str | None = None) -> None:
        """Read the coming windows against no baseline."""
        self._announce(source, "baseline dropped", "use_baseline", baseline=None)

    def start_stimulus(
        self, name: str, time: float | None = None, position: float = 0.0, source: str | None = None
    ) -> None:
        """Say that ``name`` plays, from ``position`` seconds in, for one source or for all.

        Here and below, ``time`` is on the clock of ``now``, and None is this moment.
        """
        name = self.pipeline(self.sources[0]).stimulus_named(name)
        self._show(source, time, "start_stimulus", name=name, position=position)

    def stop_stimulus(self, time: float | None = None, source: str | None = None) -> None:
        """Say that nothing plays any more."""
        self._show(source, time, "stop_stimulus")

    def pause_stimulus(self, time: float | None = None, source: str | None = None) -> None:
        """Say that the stimulus stands still."""
        self._show(source, time, "pause_stimulus")

    def resume_stimulus(self, time: float | None = None, source: str | None = None) -> None:
        """Say that a paused stimulus plays on."""
        self._show(source, time, "resume_stimulus")

    def seek_stimulus(
        self, position: float, time: float | None = None, source: str | None = None
    ) -> None:
        """Say that the stimulus jumped to ``position`` seconds."""
        self._show(source, time, "seek_stimulus", position=position)

    def configure(
        self,
        source: str | None = None,
        *,
        smoothing: Smoothing | Mapping[str, Any] | None = None,
        trigger: TriggerSettings | Mapping[str, Any] | None = None,
    ) -> None:
        """Change settings while running. Only the fields that are named change."""
        smoothing, trigger = self.pipeline(source).changed(smoothing, trigger)
        values = {"smoothing": asdict(smoothing), "trigger": asdict(trigger)}
        self._announce(source, f"settings changed to {smoothing}, {trigger}", "configure", **values)

    def checkpoint(self, source: str | None = None) -> None:
        """Put the pipeline's whole state into the journal, for a recording that began late."""
        feed, pipeline = self._feed(source), self.pipeline(source)
        self._order(lambda: feed.command("resume", **pipeline.snapshot(), **self._files))

    def _show(self, source: str | None, time: float | None, command: str, **values: Any) -> None:
        if self._director is None:
            raise StreamgazeError(NEEDS_REFERENCE)
        check_seconds(time or 0.0, values.get("position", 0.0))
        told = (Order(command, values), time, liblsl.local_clock())
        urls = [self._feed(source).url] if source else self.sources
        self._order(*(functools.partial(self._director.tell, url, *told) for url in urls))

    def _send(self, method: str, *arguments: Any) -> None:
        super()._send(method, *arguments)
        if self._director and method in ("connected", "gaze"):
            getattr(self._director, method)(*arguments)

    def _announce(self, source: str | None, text: str, name: str, **values: Any) -> None:
        self.command(source, name, **values)
        self._order(functools.partial(self._feed(source).note, text, logging.INFO))
