"""One source's way from samples to triggers."""

import logging
import math
from time import perf_counter

from streamgaze.gaze import Tracker
from streamgaze.live.feed import Feed, brief
from streamgaze.models import Prediction
from streamgaze.pipeline import Baseline, Predictor
from streamgaze.pipeline.triggers import Trigger
from streamgaze.sources import Chunk

log = logging.getLogger(__name__)

MAX_WAIT = 0.75
"""Seconds that gaze may wait for the loop before its windows are stale."""
_CATCH_UP = 0.25
"""Seconds after a stall in which gaze may have waited in a socket, where no clock sees it."""


class Advice:
    """Says once what the experimenter should know of the gaze that a predictor is given."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._said: set[str] = set()

    def give(self, tracker: Tracker) -> None:
        predictor = self._predictor
        window = predictor.last_windows.get(predictor.windows[-1])
        if window and window.quality > 0.5 and not (window.binocular.any() or tracker.combined):
            self._say("only one eye is tracked. Predictions go on with that eye.")
        if predictor.unfamiliar and predictor.model.baseline:
            self._say(
                "this gaze is unlike what the model was trained on. Take a baseline of the "
                "wearer attending to their ordinary task: --baseline 30."
            )

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning("%s: %s", self._predictor.source, text)


class Lane:
    def __init__(self, feed: Feed, predictor: Predictor, trigger: Trigger) -> None:
        self.feed, self.predictor, self.trigger = feed, predictor, trigger
        self.advice = Advice(predictor)
        self.newest: dict[float, Prediction] = {}
        self.announced_baseline: Baseline | None = None
        self.announced_skips = 0
        self.announced_at = -math.inf
        self.stopped = False
        self._pushed: float | None = None
        self._catching_up_until = -math.inf
        self._silence_due = -math.inf

    def stalled(self) -> None:
        """What comes next may be a burst of old gaze."""
        self._catching_up_until = perf_counter() + _CATCH_UP

    @property
    def catching_up(self) -> bool:
        return perf_counter() < self._catching_up_until

    def pushed(self, chunks: list[Chunk], predictions: list[Prediction]) -> None:
        """Time each prediction from the arrival of the chunk that completed its window."""
        self._pushed = float(chunks[-1].time[-1])
        if self.feed.source:
            self.feed.source.due = self.predictor.due
        now, at = perf_counter(), 0
        for prediction in predictions:
            while chunks[at].time[-1] < prediction.time - 1e-6 and at + 1 < len(chunks):
                at += 1
            prediction.latency_ms = round((now - chunks[at].arrived) * 1e3, 3)

    def silence(self) -> list[Prediction]:
        """While the source is silent: an ``unknown`` of each window length, every step."""
        self.stalled()
        now, step = perf_counter(), self.predictor.step
        if now < self._silence_due:
            return []
        self._silence_due = (self._silence_due if now - self._silence_due < step else now) + step
        time = self.feed.now()
        ahead = 0.0 if self._pushed is None else time - self._pushed
        return self.unknown(f"no signal. {brief(self.feed.problem or '')}".strip(), time, ahead)

    def unknown(self, reason: str, time: float, ahead: float = 0.0) -> list[Prediction]:
        """One for each window length, ``ahead`` seconds after the last sample."""
        elapsed = round(self.predictor.elapsed + ahead, 6)
        return [
            Prediction.unknown(self.feed.url, time, elapsed, window, reason)
            for window in self.predictor.windows
        ]
