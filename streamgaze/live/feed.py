"""One source in the live loop: its chunks go to the outputs, and on to its pipeline.

Whatever the wall clock decides here (silence, a backlog) becomes an entry of the journal, and
reaches the pipeline only as that entry. So a recording of the journal replays the run exactly.
"""

from __future__ import annotations

import logging
import math
import threading
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from streamgaze import liblsl
from streamgaze.devices.cleaning import Cleaner
from streamgaze.devices.ordering import Rows, join
from streamgaze.gaze import SILENCE, Entry, Marker
from streamgaze.live.backlog import Backlog
from streamgaze.live.meter import Meter
from streamgaze.live.reports import Reports
from streamgaze.live.run_clock import RunClock
from streamgaze.live.status import Status, brief
from streamgaze.sources.chunk import NO_SAMPLES, NO_TIME, Chunk

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Baseline, Pipeline
    from streamgaze.sources import Source

_MAX_LATENCY = 2.0
"""Seconds by which a tracker's gaze may be late. Stamps further off keep a time of their own."""
_MAX_EARLY = 10_000
"""Markers and commands that may wait for a source's first sample."""


class Feed:
    """``send(method, *arguments)`` calls that method of every output."""

    def __init__(
        self,
        url: str,
        participant: str | None,
        pipeline: Pipeline | None,
        send: Callable[..., None],
        failures: list[str],
    ) -> None:
        self.url, self.participant, self.pipeline, self._send = url, participant, pipeline, send
        self.source: Source | None = None
        self.error: Exception | None = None
        """Why the source has not been found so far."""
        self.announced = False
        self.waiting: deque[Chunk] = deque()
        self.reports, self.backlog = Reports(participant or url, failures), Backlog()
        self._clock, self._cleaner, self._meter = RunClock(), Cleaner(), Meter()
        self._placing = threading.Lock()
        self._early: deque[tuple[Callable[[float], object], float]] = deque()
        self._silent = False
        self._uncleaned: float | None = None  # the latest stamp, unless the cleaner was flushed
        self._first, self._pushed = math.inf, -math.inf  # the stamps that the pipeline has had
        self._unread_until = -math.inf
        self._shift = self._gaze_shift = 0.0  # as the pipeline was told, and as the gaze has it
        self._batch: list[Chunk] = []
        self._batch_end = -math.inf
        self._silence_due = self._advice_due = -math.inf
        self._cued = (0, "", 0.0)  # how many cues, and the class and moment of the last
        self._baseline: Baseline | None = None
        self._baseline_began: float | None = None

    @property
    def problem(self) -> str | None:
        """Why no gaze is arriving, or None while it is."""
        return self.source.problem if self.source else str(self.error or "Connecting.")

    @property
    def has_news(self) -> bool:
        """Whether anything has come for ``take``."""
        source = self.source
        return source is not None and (source.has_news or bool(self.waiting) or not self.announced)

    @property
    def is_fresh(self) -> bool:
        """Whether usable gaze has come just now."""
        return self.source is not None and self.source.silent_for < SILENCE and not self.problem

    @property
    def is_flowing(self) -> bool:
        """Whether all is well, so that ``take`` has nothing to do without news."""
        return self.is_fresh and not (self._silent or self._clock.is_holding)

    def now(self) -> float:
        """The run's clock, run on from the last sample."""
        now = self._meter.now()
        return liblsl.local_clock() - (self._clock.offset or 0.0) if now is None else now

    def present(self) -> float:
        """This moment on the run's clock, which is ahead of ``now`` by the tracker's latency.

        Any thread may ask. Before the first sample, that makes the LSL clock the run's.
        """
        with self._placing:
            self._clock.offset = offset = self._clock.offset or 0.0
        present, now = liblsl.local_clock() - offset, self.now()
        return now if self._clock.racing or abs(present - now) > _MAX_LATENCY else present

    def command(self, name: str, /, **values: Any) -> None:
        """Put an entry into the journal, and have the pipeline carry it out."""
        entry = Entry(max(self._pushed, self._unread_until), name, values)
        predictions = self.pipeline.apply(entry) if self.pipeline else []
        self._send("entry", self.url, entry)
        self._deliver(predictions)
        if name == "start_baseline":
            self._baseline_began = self._pushed if self._pushed > -math.inf else None

    def note(self, text: str, level: int = logging.WARNING) -> None:
        self.reports.say(text, level)
        self._send("note", self.url, self.now(), text)

    def mark(self, label: str, stream: str, time: float) -> None:
        """Add a marker at ``time`` on the run's clock."""
        marker = Marker(time, label, stream)
        self._clock.offset = offset = self._clock.offset or 0.0
        self._pass_on(Chunk(NO_TIME, NO_SAMPLES, (marker,), perf_counter(), False, offset))

    def at(self, lsl_time: float, job: Callable[[float], object]) -> None:
        """Call ``job`` with that moment on the run's clock, as soon as gaze has shown the clock."""
        self._early.append((job, lsl_time))
        if self._meter.last is not None or len(self._early) > _MAX_EARLY:
            self.stop_waiting()

    def stop_waiting(self) -> None:
        """Carry out what ``at`` was given. Without gaze, that makes the LSL clock the run's."""
        while self._early:
            job, lsl_time = self._early.popleft()
            self._clock.offset = offset = self._clock.offset or 0.0
            job(lsl_time - offset)

    def gather(self, *, last: bool = False) -> None:
        """Put what the source has on the run's clock."""
        if self.source is not None:
            chunks = self.source.drain()
            with self._placing:
                self.waiting += self._clock.push(chunks, math.inf if last else perf_counter())

    def take(self, *, last: bool = False) -> Rows | None:
        """Pass on what has come, up to the next break, and return the samples for the pipeline.

        With ``last``, nothing is held back. Call ``finish`` with the result of each push.
        """
        if self.source is not None and not self.announced:
            self.announced = True
            self.reports.say(self.source.description, logging.INFO)
            self.warn()
            self._send("connected", self.source)
        if self.source and self.source.silent_for >= SILENCE:  # gaze may be waiting in its socket
            self.backlog.stalled()
        self.gather(last=last)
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
            self.reports.fail("Predicting for", result)
            self.command("silence", reason=f"cannot predict: {result}")
            return
        self._pushed, now, at = self._batch_end, perf_counter(), 0
        batch = self._batch
        for prediction in result:
            end = prediction.time + prediction.shift - 1e-6
            while at + 1 < len(batch) and batch[at].time[-1] < end:
                at += 1
            arrived = batch[at].arrived if batch else self._meter.arrived
            prediction.latency_ms = round((now - arrived) * 1e3, 3)
        if self.source:
            self.source.due = self.pipeline.due - self._gaze_shift
        self._deliver(result)
        self._report(self.pipeline, bool(result))

    def stop(self) -> None:
        if self.pipeline:
            self.command("stop", ahead=self._ahead(self.now()))
            self._report(self.pipeline, False, last=True)

    def warn(self) -> None:
        """Log what was assumed, mended or dropped on the way, unless that was said before."""
        for warning in (self.source.warnings() if self.source else []) + self._cleaner.warnings():
            self.reports.say_once(warning)

    def status(self) -> Status:
        source, meter = self.source, self._meter
        status = Status(
            source=self.url,
            description=source.description if source else "",
            simulated=bool(source and source.tracker.simulated),
            problem=self.problem,
            silent_for=source.silent_for if source else perf_counter() - meter.arrived,
            rate=None if self._silent else meter.rate,
            samples=meter.samples,
            marker=meter.marker,
            participant=self.participant,
        )
        if self.pipeline:
            status.add_pipeline(self.pipeline, source.tracker if source else None)
        status.cues, state, when = self._cued
        status.last_cue = (state, perf_counter() - when) if status.cues else None
        return status

    def _pass_on(self, chunk: Chunk) -> None:
        self._meter.add(chunk)
        self._send("gaze", self.url, chunk)
        if chunk.restarted:
            self._tell_shift(chunk.shift)
            ahead = self._ahead(max(float(chunk.stamps[0]), self._clock.floor))
            self.command("interrupt", ahead=ahead, new_clock=chunk.shift != self._gaze_shift)
            self.note("gap in the signal, or a new clock: a new segment starts")
        if len(chunk.stamps):
            self._gaze_shift = chunk.shift
            self.stop_waiting()
        if chunk.unread and self._uncleaned is None:  # entries keep their place among these too
            self._tell_shift(chunk.shift)
            self._unread_until = float(chunk.stamps[-1])
        if len(chunk.time):
            self._batch.append(chunk)
            self._uncleaned = self._meter.last
            if self._silent:
                self._silent = False
                self.backlog.stalled()
                self.note("gaze is arriving")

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
        self._tell_shift(self._gaze_shift)
        if not self.pipeline:
            self._pushed = float(time[-1])
            return None
        self._first, self._batch_end = min(self._first, float(time[0])), float(time[-1])
        self._mind_backlog(self.pipeline)
        return time, samples

    def _mind_backlog(self, pipeline: Pipeline) -> None:
        arrived = self._batch[0].arrived if self._batch else None
        newest, end = self._batch_end - pipeline.step, self._elapsed(self._batch_end)
        spoken = self.backlog.skip_until(arrived, self._pushed, newest, self._clock.floor)
        if spoken is not None and self._batch_end >= pipeline.due:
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
            if prediction.cue:
                self._cued = (self._cued[0] + 1, prediction.trigger, perf_counter())
            self._send("prediction", prediction)

    def _report(self, pipeline: Pipeline, fresh: bool, *, last: bool = False) -> None:
        if self.source and (last or (fresh and pipeline.elapsed >= self._advice_due)):
            self._advice_due = pipeline.elapsed + 1
            for advice in pipeline.advice(self.source.tracker):
                self.reports.say_once(advice)
        if pipeline.baseline is not self._baseline:
            self._baseline = pipeline.baseline
            if pipeline.baseline:
                values = pipeline.baseline.to_dict()
                self.command("baseline", began=self._baseline_began, baseline=values)
                self._send("baseline", self.url, self.now(), values)
                self.note("windows are read against the baseline from now on", logging.INFO)
        if skips := self.reports.skips(pipeline.skipped, last=last):
            self.note(skips)
