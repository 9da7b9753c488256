"""One source in the live loop: its chunks go to the outputs, and on to its pipeline.

Whatever the wall clock decides here (silence, a backlog) becomes an entry of the journal, and
reaches the pipeline only as that entry. So a recording of the journal replays the run exactly.
"""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from streamgaze import liblsl
from streamgaze.devices.cleaning import Cleaner
from streamgaze.devices.ordering import Rows, join
from streamgaze.errors import worded
from streamgaze.gaze import Entry, Marker, Tracker
from streamgaze.live.run_clock import RunClock
from streamgaze.live.status import Status, brief
from streamgaze.sources.chunk import NO_SAMPLES, NO_TIME, Chunk

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Baseline, Pipeline
    from streamgaze.sources import Source

log = logging.getLogger(__name__)

MAX_WAIT = 0.75
"""Seconds that gaze may wait for the loop before its windows are stale."""
_CATCH_UP = 0.25
"""Seconds after a stall in which gaze may have waited in a socket, where no clock sees it."""
_HELD_BACK = 1.0
"""Seconds more for which decoders may give old gaze. Gaze still older has a clock that paused."""
_RATE_OVER = 2.0
"""Seconds over which the rate is measured."""
_SKIP_REPORTS = 2.0
"""Seconds between two reports of skipped windows."""


class Feed:
    """``send(method, *arguments)`` calls that method of every output."""

    def __init__(
        self,
        url: str,
        participant: str | None,
        pipeline: Pipeline | None,
        send: Callable[..., None],
    ) -> None:
        self.url, self.participant, self.pipeline, self._send = url, participant, pipeline, send
        self.source: Source | None = None
        self.error: Exception | None = None
        """Why the source has not been found so far."""
        self.announced = False
        self.waiting: deque[Chunk] = deque()
        self._clock, self._cleaner = RunClock(), Cleaner()
        self._silent = False
        self._samples, self._rate, self._counted_from = 0, 0.0, (0.0, 0)
        self._marker: Marker | None = None
        self._said: set[str] = set()
        self._last: float | None = None  # the latest stamp, and when it arrived
        self._arrived = perf_counter()
        self._uncleaned: float | None = None  # the latest stamp, unless the cleaner was flushed
        self._first, self._pushed = math.inf, -math.inf  # the stamps that the pipeline has had
        self._shift = self._gaze_shift = 0.0  # as the pipeline was told, and as the gaze has it
        self._batch: list[Chunk] = []
        self._batch_end = -math.inf
        self._catching_up_until = self._silence_due = -math.inf
        self._baseline: Baseline | None = None
        self._baseline_began = -math.inf
        self._skips, self._skips_reported = 0, -math.inf

    @property
    def problem(self) -> str | None:
        """Why no gaze is arriving, or None while it is."""
        return self.source.problem if self.source else str(self.error or "Connecting.")

    def now(self) -> float:
        """The run's clock, run on from the last sample."""
        if self._last is None:
            return liblsl.local_clock() - (self._clock.offset or 0.0)
        return self._last + perf_counter() - self._arrived

    def command(self, name: str, /, **values: Any) -> None:
        """Put an entry into the journal, and have the pipeline carry it out."""
        entry = Entry(self._pushed, name, values)
        predictions = self.pipeline.apply(entry) if self.pipeline else []
        self._send("entry", self.url, entry)
        self._deliver(predictions)
        if name == "start_baseline":
            self._baseline_began = self._pushed

    def note(self, text: str, level: int = logging.WARNING) -> None:
        log.log(level, "%s: %s", self.participant or self.url, worded(text))
        self._send("note", self.url, self.now(), text)

    def mark(self, marker: Marker) -> None:
        """Add a marker that is on the run's clock."""
        chunk = Chunk(
            NO_TIME, NO_SAMPLES, (marker,), perf_counter(), False, self._clock.offset or 0
        )
        self._clock.offset = chunk.lsl_offset  # before the first sample, this settles the clock
        self._pass_on(chunk)

    def stalled(self) -> None:
        """What comes next may be a burst of old gaze."""
        self._catching_up_until = perf_counter() + _CATCH_UP

    def take(self, *, last: bool = False) -> Rows | None:
        """Pass on what has come, up to the next break, and return the samples for the pipeline.

        With ``last``, nothing is held back. Call ``finish`` with the result of each push.
        """
        if self.source is not None and not self.announced:
            self.announced = True
            log.info("%s: %s", self.participant or self.url, self.source.description)
            self.warn()
            self._send("connected", self.source)
        if self.source is not None:
            now = math.inf if last else perf_counter()
            self.waiting += self._clock.push(self.source.drain(), now)
        self._batch = []
        while self.waiting:
            if self.waiting[0].restarted and (self._batch or self._uncleaned is not None):
                return self._clean(flush=True)
            self._pass_on(self.waiting.popleft())
        problem = None if self._batch or not (self.source or self.error) else self.problem
        if self._batch or ((problem or last) and self._uncleaned is not None):
            return self._clean(flush=last or not self._batch)
        if not last and (problem or self._silent):
            self._fall_silent(problem)
        return None

    def finish(self, result: list[Prediction] | Exception) -> None:
        """Deliver the predictions of the samples from ``take``, or say why there are none."""
        assert self.pipeline
        if isinstance(result, Exception):
            self.command("fall_behind", late_until=0.0, skip_until=self._elapsed(self._batch_end))
            self._pushed = self._batch_end
            self._say(f"cannot predict: {result}", logging.ERROR)
            self.command("silence", reason=f"cannot predict: {result}")
            return
        self._pushed, now, at = self._batch_end, perf_counter(), 0
        batch = self._batch
        for prediction in result:
            end = prediction.time + prediction.shift - 1e-6
            while at + 1 < len(batch) and batch[at].time[-1] < end:
                at += 1
            arrived = batch[at].arrived if batch else self._arrived
            prediction.latency_ms = round((now - arrived) * 1e3, 3)
        if self.source:
            self.source.due = self.pipeline.due - self._gaze_shift
        self._deliver(result)
        self._report(self.pipeline, bool(result))

    def stop(self) -> None:
        if self.pipeline:
            self.command("stop", ahead=self._ahead(self.now()))
            self._skips_reported = -math.inf
            self._report(self.pipeline, False)

    def warn(self) -> None:
        """Log what was assumed, mended or dropped on the way, unless that was said before."""
        for warning in (self.source.warnings() if self.source else []) + self._cleaner.warnings():
            self._say(warning)

    def status(self) -> Status:
        source, pipeline, problem = self.source, self.pipeline, self.problem
        status = Status(
            source=self.url,
            description=source.description if source else "",
            simulated=bool(source and source.tracker.simulated),
            problem=problem,
            silent_for=source.silent_for if source else perf_counter() - self._arrived,
            rate=None if self._silent else self._rate or None,
            samples=self._samples,
            marker=self._marker,
            participant=self.participant,
        )
        if pipeline:
            status.window, status.skipped = pipeline.trigger.settings.window, pipeline.skipped
            status.predictions = newest = dict(pipeline.newest)
            status.baseline = pipeline.baseline is not None
            status.baseline_remaining = pipeline.baseline_remaining
            if status.baseline_remaining is not None:
                reasons = (newest[length].reason for length in sorted(newest))
                status.baseline_waiting = problem or next(filter(None, reasons), None)
            status.unfamiliar = pipeline.unfamiliar and bool(pipeline.model.baseline)
            status.advice = pipeline.advice(source.tracker if source else Tracker())
        return status

    def _pass_on(self, chunk: Chunk) -> None:
        if chunk.markers:
            self._marker = chunk.markers[-1]
        if len(chunk.stamps):
            self._count(chunk)
        self._send("gaze", self.url, chunk)
        if chunk.restarted:
            self._tell_shift(chunk.shift)
            ahead = self._ahead(max(float(chunk.stamps[0]), self._clock.floor))
            self.command("interrupt", ahead=ahead, new_clock=chunk.shift != self._gaze_shift)
            self.note("gap in the signal, or a new clock: a new segment starts")
        if len(chunk.stamps):
            self._gaze_shift = chunk.shift
        if len(chunk.time):
            self._batch.append(chunk)
            self._uncleaned = self._last
            if self._silent:
                self._silent = False
                self.stalled()
                self.note("gaze is arriving")

    def _count(self, chunk: Chunk) -> None:
        fresh = self._last is None or chunk.restarted
        self._last, self._arrived = float(chunk.stamps[-1]), chunk.arrived
        self._samples += len(chunk.stamps)
        since, before = self._counted_from
        if not fresh and self._last - since >= _RATE_OVER:
            self._rate = (self._samples - before) / (self._last - since)
        if fresh or self._last - since >= _RATE_OVER:
            self._counted_from = (self._last, self._samples)

    def _clean(self, *, flush: bool) -> Rows | None:
        """The batch as the pipeline gets it. Outputs have had it as the tracker sent it."""
        parts = [(chunk.time, chunk.samples) for chunk in self._batch]
        if self.pipeline and parts:
            parts = [self._cleaner.push(*join(parts))]
        if flush and self._uncleaned is not None:
            self._send("entry", self.url, Entry(self._uncleaned, "flush", {}))
            self._uncleaned = None
            parts.append(self._cleaner.flush())
        time, samples = join(parts)
        if not len(time):
            return None
        if not self.pipeline:
            self._pushed = float(time[-1])
            return None
        self._first, self._batch_end = min(self._first, float(time[0])), float(time[-1])
        self._tell_shift(self._gaze_shift)
        self._mind_backlog(self.pipeline)
        return time, samples

    def _mind_backlog(self, pipeline: Pipeline) -> None:
        """Old windows fire nothing. All but the newest of a backlog are skipped, and so are those
        of a time that has been published as silent."""
        now, end = perf_counter(), self._elapsed(self._batch_end)
        if self._batch and now - self._batch[0].arrived > MAX_WAIT:
            spoken = max(self._clock.floor, self._batch_end - pipeline.step)
        elif now < self._catching_up_until or (
            self._pushed < self._clock.floor and now < self._catching_up_until + _HELD_BACK
        ):
            spoken = self._clock.floor
        else:
            return
        if self._batch_end >= pipeline.due:
            skip_until = max(0.0, min(end, self._elapsed(spoken)))
            self.command("fall_behind", late_until=end, skip_until=skip_until)

    def _fall_silent(self, problem: str | None) -> None:
        """While the source is silent: an ``unknown`` of each window length, every step."""
        if not self._silent:
            self._silent = True
            self.note(f"silent. {problem}")
        now = perf_counter()
        if not (self.pipeline and problem) or now < self._silence_due:
            return
        step = self.pipeline.step
        self._silence_due = (self._silence_due if now - self._silence_due < step else now) + step
        self._tell_shift(self._clock.shift_for(self.source.lsl_offset if self.source else None))
        time = max(self.now(), self._clock.floor)
        if self._pushed > -math.inf:
            self._clock.floor = time
        self.command("silence", reason=f"no signal. {brief(problem)}", ahead=self._ahead(time))

    def _tell_shift(self, shift: float) -> None:
        if abs(shift - self._shift) > 1e-3 or (shift == self._gaze_shift != self._shift):
            self._shift = shift
            self.command("set_clock", shift=shift)

    def _ahead(self, time: float) -> float:
        """From the pipeline's last sample or, before its first, from 0."""
        return time - self._pushed if self._pushed > -math.inf else time

    def _elapsed(self, time: float) -> float:
        return time - self._first + 2e-6  # windows end on whole microseconds

    def _deliver(self, predictions: list[Prediction]) -> None:
        for prediction in predictions:
            self._send("prediction", prediction)

    def _report(self, pipeline: Pipeline, fresh: bool) -> None:
        for advice in pipeline.advice(self.source.tracker) if fresh and self.source else ():
            self._say(advice)
        if pipeline.baseline is not self._baseline:
            self._baseline = pipeline.baseline
            if pipeline.baseline:
                values = pipeline.baseline.to_dict()
                self.command("baseline", began=self._baseline_began, baseline=values)
                self._send("baseline", self.url, self.now(), values)
                self.note("windows are read against the baseline from now on", logging.INFO)
        skipped = pipeline.skipped - self._skips
        if skipped and perf_counter() - self._skips_reported > _SKIP_REPORTS:
            self._skips, self._skips_reported = pipeline.skipped, perf_counter()
            self.note(f"fell behind and skipped {skipped} stale windows; no sample was lost")

    def _say(self, text: str, level: int = logging.WARNING) -> None:
        if text not in self._said:
            self._said.add(text)
            log.log(level, "%s: %s", self.participant or self.url, text)
