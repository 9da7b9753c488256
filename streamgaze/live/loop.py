"""The live loop with a model: windows of all sources in one batch, then triggers and outputs."""

import logging
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from time import perf_counter
from typing import Any

import numpy as np

from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.live import baselines
from streamgaze.live.acquisition import Acquisition
from streamgaze.live.feed import Feed, Status
from streamgaze.live.lane import MAX_WAIT, Lane
from streamgaze.live.outputs import OnChange, Output
from streamgaze.models import Model, Prediction, load_model
from streamgaze.pipeline import Predictor, Smoothing, push_together
from streamgaze.pipeline.baseline import BaselineCollector
from streamgaze.pipeline.triggers import UNKNOWN, Change, Trigger, TriggerSettings
from streamgaze.sources import Chunk
from streamgaze.windows import Window

log = logging.getLogger(__name__)

_SKIP_REPORTS = 2.0
"""Seconds between two reports of skipped windows."""


class Monitor(Acquisition):
    """Predicts from live sources in the background, between ``start`` and ``stop``.

    The model is loaded and warmed here, before anything is connected. ``baseline`` is seconds
    from the first sample or a file; ``participant`` is one name for each source. ``on_change`` is
    called with each ``Change`` of a trigger's state, on a thread of its own.
    """

    def __init__(
        self,
        sources: str | Sequence[str],
        model: Model | str | os.PathLike[str] = "default",
        *,
        windows: Iterable[float] | float | None = None,
        step: float = 0.25,
        device: str = "auto",
        smoothing: Smoothing | None = None,
        trigger: TriggerSettings | None = None,
        baseline: baselines.BaselineSpec = None,
        participant: str | Sequence[str] | None = None,
        layout: Layout | None = None,
        markers: Sequence[str] = (),
        wait: float = 10,
        outputs: Iterable[Output] = (),
        on_change: Callable[[Change], object] | None = None,
    ) -> None:
        super().__init__(sources, layout=layout, markers=markers, wait=wait, outputs=outputs)
        self.model, self.smoothing, self.step = load_model(model), smoothing or Smoothing(), step
        self.model_name = self.model.name
        self.participants = self._name(participant)
        if baselines.is_one_persons(baseline) and len(self.sources) > 1:
            raise StreamgazeError(
                "A baseline file is one person's. With several sources, give it in seconds."
            )
        self._lanes: dict[Feed, Lane] = {}
        for url, feed in self._feeds.items():
            wearer = self.participants.get(url)
            predictor = Predictor(
                self.model,
                windows,
                step,
                device,
                source=url,
                smoothing=self.smoothing,
                participant=wearer,
            )
            baselines.apply(predictor, baseline, layout or Layout())
            self.windows = windows = predictor.windows
            self.trigger = (trigger or TriggerSettings()).among(self.windows)
            self._lanes[feed] = Lane(feed, predictor, Trigger(self.trigger, step))
        predictor.warm()
        self._baselines_wanted: deque[tuple[Lane, float]] = deque()
        self._turned = math.inf
        if on_change:
            self.add_output(OnChange(on_change))

    def state(self, source: str | None = None) -> str:
        """The trigger's state, at once: a class of the model, or ``unknown``."""
        lane = self._lane(source)
        return lane.trigger.state if self._current(lane) else UNKNOWN

    def latest(self, source: str | None = None, window: float | None = None) -> Prediction:
        """The newest prediction, at once, by default of the trigger's window. It is never stale."""
        lane = self._lane(source)
        length = TriggerSettings(window or self.trigger.window).among(self.windows).window or 0
        newest = lane.newest.get(length)
        if newest and self._current(lane):
            return newest
        reason = lane.feed.problem or "no recent window"
        return Prediction.unknown(
            lane.feed.url, lane.feed.now(), lane.predictor.elapsed, length, reason
        )

    def last_windows(self, source: str | None = None) -> dict[float, Window]:
        return dict(self._lane(source).predictor.last_windows)

    def start_baseline(self, source: str | None = None, seconds: float = 30) -> None:
        """Take the coming ``seconds`` as the baseline. Any thread may ask."""
        BaselineCollector(self.model, self.windows, self.step, 0, seconds)  # refuses bad ones here
        self._baselines_wanted.append((self._lane(source), seconds))
        self._wake.set()

    def status(self) -> list[Status]:
        snapshot = super().status()
        for status, lane in zip(snapshot, self._lanes.values()):
            predictor = lane.predictor
            status.state, status.window = self.state(status.source), self.trigger.window
            status.predictions, status.skipped = dict(lane.newest), predictor.skipped
            status.baseline = predictor.baseline is not None
            status.baseline_remaining = predictor.baseline_remaining
            status.unfamiliar = predictor.unfamiliar and bool(self.model.baseline)
        return snapshot

    @property
    def settings(self) -> dict[str, Any]:
        """All that it takes to get these predictions again from the same gaze."""
        return {
            "model": self.model_name,
            "model_sha256": self.model.sha256,
            "windows": " ".join(map(str, self.windows)),
            "step": self.step,
            **{f"smoothing_{name}": value for name, value in asdict(self.smoothing).items()},
            **{f"trigger_{name}": value for name, value in asdict(self.trigger).items()},
        }

    def _name(self, participant: str | Sequence[str] | None) -> dict[str, str]:
        names = [participant] if isinstance(participant, str) else list(participant or ())
        if names and len(names) != len(self.sources):
            raise StreamgazeError(
                f"There are {len(self.sources)} sources and {len(names)} participants. "
                "Name one participant for each source, in the same order."
            )
        return dict(zip(self.sources, names))

    def _lane(self, source: str | None) -> Lane:
        if source is None and len(self.sources) == 1:
            source = self.sources[0]
        if source not in self._feeds:
            raise StreamgazeError(f"Name one of the sources: {', '.join(self.sources)}.")
        return self._lanes[self._feeds[source]]

    def _current(self, lane: Lane) -> bool:
        keeping_up = perf_counter() - self._turned < MAX_WAIT
        return keeping_up and not self._stopping.is_set() and not lane.feed.problem

    def _process(self, taken: dict[Feed, list[Chunk]]) -> None:
        now = perf_counter()
        stalled, self._turned = now - self._turned > MAX_WAIT, now
        while self._baselines_wanted:
            lane, seconds = self._baselines_wanted.popleft()
            lane.predictor.start_baseline(seconds)
        prompt: dict[Lane, list[Chunk]] = {}
        behind: dict[Lane, list[Chunk]] = {}
        for feed, lane in self._lanes.items():
            if stalled:
                lane.stalled()
            if chunks := [chunk for chunk in taken.get(feed, ()) if len(chunk.time)]:
                (behind if now - chunks[0].arrived > MAX_WAIT else prompt)[lane] = chunks
                if chunks[0].restarted:
                    self._restart(lane, chunks[0])
            elif feed.silent:
                self._deliver(lane, lane.silence())
        self._predict(prompt, newest_only=False)
        self._predict(behind, newest_only=True)

    def _wind_down(self) -> None:
        for feed, lane in self._lanes.items():
            for last in lane.unknown("monitoring stopped", feed.now()):
                if change := lane.trigger.update(last):
                    self._send("change", change)
            lane.stopped = True
            self._announce(lane)

    def _restart(self, lane: Lane, chunk: Chunk) -> None:
        lane.predictor.reset()
        if any(prediction.state != UNKNOWN for prediction in lane.newest.values()):
            self._deliver(lane, lane.unknown("the signal restarted", float(chunk.time[0])))
        lane.newest = {}

    def _predict(self, batch: dict[Lane, list[Chunk]], *, newest_only: bool) -> None:
        if not batch:
            return
        pushes = [
            (
                lane.predictor,
                np.concatenate([chunk.time for chunk in chunks]),
                np.concatenate([chunk.samples for chunk in chunks]),
            )
            for lane, chunks in batch.items()
        ]
        try:
            results = push_together(pushes, newest_only)
        except Exception as error:  # one source's fault must not end the others, or a recording
            for lane, chunks in batch.items():
                if len(batch) > 1:
                    self._predict({lane: chunks}, newest_only=newest_only)
                else:
                    self._deliver(lane, lane.unknown(f"cannot predict: {error}", lane.feed.now()))
            return
        for (lane, chunks), predictions in zip(batch.items(), results):
            lane.pushed(chunks, predictions)
            self._deliver(lane, predictions, late=newest_only or lane.catching_up or lane.stopped)
            self._announce(lane)

    def _deliver(self, lane: Lane, predictions: list[Prediction], *, late: bool = False) -> None:
        for prediction in predictions:
            lane.newest[prediction.window] = prediction
            if change := lane.trigger.update(prediction, late=late):
                self._send("change", change)
            self._send("prediction", prediction)

    def _announce(self, lane: Lane) -> None:
        feed, predictor = lane.feed, lane.predictor
        if feed.source:
            lane.advice.give(feed.source.tracker)
        if predictor.baseline and predictor.baseline is not lane.announced_baseline:
            lane.announced_baseline = predictor.baseline
            log.info("%s: windows are read against the baseline from now on", feed.url)
            self._send("baseline", feed.url, feed.now(), predictor.baseline.to_dict())
        skipped = predictor.skipped - lane.announced_skips
        due = self._turned - lane.announced_at > _SKIP_REPORTS or lane.stopped
        if skipped and due:
            lane.announced_skips, lane.announced_at = predictor.skipped, self._turned
            self._note(feed, f"fell behind and skipped {skipped} stale windows; no sample was lost")
