"""What every live source shares: a thread, a bounded queue, silence, and the clock."""

import atexit
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from streamgaze import threads
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_GAP, MAX_STEP_BACK, SILENCE, Floats, Marker, Tracker
from streamgaze.liblsl import local_clock
from streamgaze.sources import markers as marker_streams
from streamgaze.sources.chunk import NO_SAMPLES, NO_TIME, Chunk, Unread
from streamgaze.sources.clock import Clock, Lag

log = logging.getLogger(__name__)

TICK = 0.1
"""The longest that an acquisition thread waits in one call, in seconds."""
RETRY = 0.25
"""The least time between two attempts to connect, in seconds."""
SUSPEND = 5.0
"""Seconds for which the process must stand still to count as suspended."""
MAX_QUEUED = 2_000_000
"""Samples kept for a caller that does not drain, where each chunk weighs ten more."""
MAX_LABEL = 10_000
"""Characters kept of a marker's label."""

_HELD_UP = 2.0
"""Seconds without gaze that count as silence even if the thread had no chance to look for any."""
_STUCK = 1.5
"""Seconds for which gaze may arrive with none of it usable. Decoders hold it back for less."""
_OTHER_CLOCK = 300.0
"""Seconds between a marker's stamp and its arrival that only another clock explains."""
_S = TypeVar("_S", bound="Source")


class Unavailable(StreamgazeError):
    """The tracker is not there now, and may be later."""


class Source:
    """Gaze from a tracker, acquired on a thread of its own, which reconnects by itself.

    A protocol implements ``_session``. The thread never logs, since a console can block: what it
    has to say is logged by ``drain``.
    """

    _finds_markers = False
    """Whether the session itself opens the marker streams before it asks for gaze."""

    def __init__(self, url: str, markers: Sequence[str] = ()) -> None:
        self.url = url
        self.description = url
        self.tracker = Tracker()
        self.wake = threading.Event()
        """Set when there is something to drain. Several sources may be given the same event."""
        self.due: float | None = None
        """The source time of the next sample that the caller needs at once, if it knows. Earlier
        ones then come in batches of up to ``TICK`` seconds, which takes far less CPU."""
        self.patience = 0.0
        """Seconds for which samples before ``due`` may also wait undecoded, to go with that one."""
        self.on_recording: Callable[[], None] = lambda: None
        """Called, on the source's thread, when the tracker starts a recording of its own."""
        self.malformed = 0
        """Messages dropped because they could not be read."""
        self.failure: StreamgazeError | None = None
        """Why the source cannot be opened, such as screen coordinates with no geometry."""
        self.failures: list[str] = []
        """What ended one of its threads."""
        self.keeps_unread = False
        """Whether a stream that cannot be read from the start is acquired all the same."""
        self._unread: str | None = None
        self._markers = marker_streams.Listener(
            markers, self._take_marker, self._note, self.failures
        )
        self._decoder: Any = None
        self._clock = Clock()
        self._cause: str | None = None
        self._silence = f"{url} sends no gaze."
        self._interrupted = False
        self._connected = threading.Event()
        self._flowing = threading.Event()
        self._closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._queue: deque[Chunk] = deque()
        self._queued = self._overflow = 0
        self._notes: deque[tuple[int, str]] = deque(maxlen=100)
        self._early_markers: deque[Callable[[], None]] = deque(maxlen=MAX_QUEUED // 10)
        self._restamped: set[str] = set()
        self._heard = self._looked = time.perf_counter()
        self._in_vain = 0.0  # seconds for which the thread has waited for gaze since
        self._last: float | None = None
        self._fruitless_since: float | None = None
        self._lag = Lag()
        self._least_lag = self._ahead = 0.0
        self._ticked = (time.time(), time.monotonic())

    @property
    def silent_for(self) -> float:
        """Seconds since gaze last arrived, or since the source was opened."""
        return time.perf_counter() - self._heard

    @property
    def problem(self) -> str | None:
        """Why no gaze is arriving and what to do about it, or None while it is."""
        if self.failure:
            return str(self.failure)
        if self._is_silent():
            return self._cause or self._silence
        if self._heard - (self._fruitless_since or math.inf) > _STUCK:
            return f"The timestamps of {self.description} do not advance. Restart its software."
        return self._unread

    @property
    def lsl_offset(self) -> float | None:
        """What leads from the source's clock to this machine's LSL clock now, if that is known."""
        return self._clock.offset

    @property
    def has_news(self) -> bool:
        """Whether ``drain`` has anything to give or to say."""
        return bool(self._queue or self._notes)

    def drain(self) -> list[Chunk]:
        """Everything that arrived since the last call, oldest first, without waiting."""
        with self._lock:
            chunks, overflow = list(self._queue), self._overflow
            self._queue.clear()
            self._queued = self._overflow = 0
        while self._notes:
            level, text = self._notes.popleft()
            log.log(level, "%s: %s", self.url, text)
        if overflow:
            log.warning("%s: dropped %d samples that were not read in time", self.url, overflow)
            chunks[0] = chunks[0]._replace(restarted=True)
        return chunks

    def warnings(self) -> list[str]:
        """What was assumed or dropped in decoding since the last connection, in words."""
        return self._decoder.warnings() if self._decoder else []

    def read_as(self) -> dict[str, str]:
        """How the stream has been read so far, as in ``Gaze.read_as``."""
        return self._decoder.read_as if self._decoder else {}

    def to_lsl(self, t: float) -> float:
        """A recent time on the source's clock, on this machine's LSL clock."""
        return t + self._clock.offset_at(t, local_clock())

    def annotate(self, label: str, t: float, **extra: Any) -> None:
        """Put an event at source time ``t`` into the tracker's own recording, without waiting."""
        raise StreamgazeError(
            f"{self.url} takes no annotations. Only pupil:// and neon:// sources do."
        )

    def start(self: _S, wait: float) -> _S:
        """Connect, allowing the tracker ``wait`` seconds to appear."""
        deadline = time.monotonic() + wait
        atexit.register(self.close)
        try:
            self._markers.start()
            if not self._finds_markers:
                self._markers.search()
            self._spawn(self._run)
            # Short waits, since Ctrl-C does not end a wait on Windows.
            while not (self._connected.wait(TICK) or self.failure):
                if self._cause and time.monotonic() > deadline:
                    raise StreamgazeError(self._cause)
            self._flowing.wait(SILENCE)  # the first samples complete what is known of the tracker
            if self.failure:
                raise self.failure
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        """Disconnect. A last ``drain`` gives what was still held for ordering."""
        atexit.unregister(self.close)
        self._closing.set()
        self._markers.stop()
        for thread in self._threads:
            thread.join(5.0)

    def __enter__(self: _S) -> _S:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _session(self) -> None:
        """Connect, call ``_connect``, and acquire until the connection or the source closes."""
        raise NotImplementedError

    def _flush(self) -> None:
        """Emit the samples that the decoder holds back."""
        if self._decoder:
            self._emit(*self._decoder.flush())

    def _measure_clock(self) -> None:
        """Bring the offset up to date, since the samples at hand may be on a new clock."""

    def _spawn(self, job: Callable[[], None]) -> None:
        self._threads.append(threads.spawn(job, f"Acquiring {self.url}", self.failures))

    def _run(self) -> None:
        while not (self._closing.is_set() or self.failure):
            retry = time.monotonic() + RETRY
            try:
                self._session()
            except Unavailable as error:
                self._cause = str(error)
            except StreamgazeError as error:
                if self._connected.is_set():  # the participant is in the chair: keep trying
                    self._cause = str(error)
                else:
                    self.failure = error
            except Exception as error:  # whatever a tracker sends, acquisition goes on
                self._cause = f"Cannot read {self.description} ({error!r}). Restart its software."
            self._interrupt()
            self._closing.wait(retry - time.monotonic())

    def _connect(self, description: str, silence: str) -> None:
        """Record that the tracker answers, and what to advise if it sends no gaze."""
        self.description, self._cause = description, None
        self._silence = f"{description} sends no gaze. {silence}"
        if not self._connected.is_set():
            self._heard = time.perf_counter()
            self._connected.set()

    def _interrupt(self) -> None:
        """Mark a break between the samples so far and those to come."""
        self._flush()
        self._interrupted = True

    def _tick(self, heard: bool) -> None:
        """Notice silence and suspends. Call after every wait, before emitting what it brought."""
        self._check_suspend()
        now = time.perf_counter()
        if heard:
            self._heard, self._cause = now, None
            return
        before = self._in_vain if self._looked > self._heard else 0.0
        self._in_vain = before + min(now - max(self._looked, self._heard), 2 * TICK)
        self._looked = now
        if self._is_silent():
            self._flush()  # no later sample will come to release the ones held back
            self._fruitless_since = None

    def _is_silent(self) -> bool:
        """Time in which a busy computer held up the thread says nothing of the tracker."""
        if (seconds := self.silent_for) < SILENCE:
            return False
        seen = self._looked > self._heard and self._in_vain >= SILENCE - 2 * TICK
        return seen or bool(self._cause) or seconds >= _HELD_UP

    def _check_suspend(self) -> None:
        before, self._ticked = self._ticked, (time.time(), time.monotonic())
        wall, steady = self._ticked[0] - before[0], self._ticked[1] - before[1]
        # The steady clock stops during a suspend on some systems, and runs on in others.
        if steady > SUSPEND or wall - steady > 1.0:
            self._interrupt()

    def _spare(self) -> float:
        """For how long samples may gather, since the one that is due cannot arrive yet."""
        if (due := self.due) is None or self._last is None:
            return 0.0
        now = time.perf_counter()
        if self._last < due:
            self._ahead = now
            return max(0.0, min(TICK, due + self._least_lag - now - 0.005))
        # The caller has that sample, and has not named the next. The further it falls behind, the
        # less often it is woken.
        return min(TICK, (now - self._ahead) / 2)

    def _note(self, text: str, level: int = logging.WARNING) -> None:
        self._notes.append((level, text))
        self.wake.set()

    def _reject(self, what: str) -> None:
        """Count an unreadable message, and say so at the 1st, 10th, 100th..."""
        self.malformed += 1
        if math.log10(self.malformed).is_integer():
            self._note(f"dropped {what} ({self.malformed} so far)")

    def _emit(self, stamps: Floats, values: Floats, unread: Unread | None = None) -> None:
        """Queue samples, or ``unread`` rows, cut wherever the clock may have jumped."""
        if not unread:
            self.tracker = self._decoder.tracker
            self._emit_rejected(self._decoder.ordering.rejected)
        if not len(stamps):
            self._fruitless_since = self._fruitless_since or self._heard
            return
        self._fruitless_since, self._unread = None, unread.reason if unread else None
        cuts = (np.abs(stamps[1:] - stamps[:-1]) > MAX_STEP_BACK).nonzero()[0] + 1
        parts = zip(np.split(stamps, cuts), np.split(values, cuts)) if len(cuts) else None
        for part in parts or [(stamps, values)]:
            self._emit_run(*part, unread)

    def _emit_rejected(self, rejected: deque[tuple[Floats, Floats]]) -> None:
        while rejected:
            self._put(Chunk(NO_TIME, NO_SAMPLES, arrived=self._heard, rejected=rejected.popleft()))

    def _emit_run(self, stamps: Floats, values: Floats, unread: Unread | None) -> None:
        first = self._last is None
        step = 0.0 if self._last is None else float(stamps[0]) - self._last
        restarted = not first and (self._interrupted or not -MAX_STEP_BACK <= step <= MAX_GAP)
        if first or restarted or step > MAX_STEP_BACK:
            self._measure_clock()
        self._interrupted = False
        self._last = last = float(stamps[-1])
        self._least_lag = self._lag.add(last, self._heard)
        about = ((), self._heard, restarted, self._clock.offset_at(last, local_clock()))
        if unread:
            self._put(Chunk(NO_TIME, NO_SAMPLES, *about, unread._replace(time=stamps, rows=values)))
        else:
            self._put(Chunk(stamps, values, *about))
        if first:
            self._flowing.set()
        while self._early_markers and self._clock.offset is not None:
            self._early_markers.popleft()()

    def _take_marker(self, marker: Marker, correction: float | None) -> None:
        """``correction`` leads to this machine's LSL clock; None says it is the gaze's clock."""
        if correction is None:
            self._emit_marker(marker)
        else:
            self._convert_marker(marker, correction, local_clock())

    def _convert_marker(self, marker: Marker, correction: float, arrived: float) -> None:
        """Programs also stamp markers with the tracker's clock, or with one of their own."""
        if (offset := self._clock.offset) is None:
            self._early_markers.append(lambda: self._convert_marker(marker, correction, arrived))
            return
        now = arrived - offset
        for stamp in (marker.time + correction - offset, marker.time):
            if min(abs(stamp - now), abs(stamp - (self._last or now))) < _OTHER_CLOCK:
                break
        else:
            stamp = now
            if marker.stream not in self._restamped:
                self._restamped.add(marker.stream)
                self._note(
                    f"markers of {marker.stream!r} are not stamped with the LSL clock, so they "
                    "are timed by their arrival. Push them with no timestamp"
                )
        self._emit_marker(marker._replace(time=stamp))

    def _emit_marker(self, marker: Marker) -> None:
        if self._clock.offset is None:
            return self._early_markers.append(lambda: self._emit_marker(marker))
        if marker.is_ours:
            return None
        if not math.isfinite(marker.time):
            return self._reject("a marker without a time")
        markers = (marker._replace(label=marker.label[:MAX_LABEL]),)
        offset = self._clock.offset_at(marker.time, local_clock())
        self._put(Chunk(NO_TIME, NO_SAMPLES, markers, time.perf_counter(), False, offset))

    def _put(self, chunk: Chunk) -> None:
        with self._lock:
            self._queue.append(chunk)
            self._queued += len(chunk.stamps) + 10
            while self._queued > MAX_QUEUED and len(self._queue) > 1:
                lost = len(self._queue.popleft().stamps)
                self._queued -= lost + 10
                self._overflow += lost
        self.wake.set()
