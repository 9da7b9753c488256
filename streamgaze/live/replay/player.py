"""When each sample and marker of a recording is due, whatever the protocol."""

import itertools
import math
import threading
import time
from typing import TypeVar

import numpy as np

from streamgaze import threads
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze, Marker

LINGER = 1.5
"""Seconds that the server stays open after the last sample, for consumers to read it."""
LONGEST_GAP = 60.0
"""Seconds of a gap in the recording that are waited out."""
_LONGEST_WAIT = 0.1
_R = TypeVar("_R", bound="Replay")


class Replay:
    """A running server. A protocol implements the methods that raise here."""

    url: str
    """The source address at which it is found."""
    _thread: threading.Thread
    max_rate = 50_000.0
    """Samples a second. Faster than this, a consumer's buffers would overflow."""
    interval = 0.0
    """The least time between two sends, in seconds."""

    def __init__(self, gaze: Gaze, speed: float, loop: bool, wait: bool) -> None:
        if not 0 < speed < math.inf:
            raise StreamgazeError(f"--speed {speed}: use a number above 0, such as 1 or 10.")
        if not len(gaze.time):
            raise StreamgazeError("The recording holds no gaze to replay.")
        self.sent = 0
        """Samples so far."""
        self._gaze, self._loop, self._wait = gaze, loop, wait
        steps = np.diff(gaze.time)
        self._period = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.01
        self.speed = min(speed, self.max_rate * self._period)
        """As asked for, unless that is past ``max_rate``."""
        # A jump of the clock is served as it was recorded, but nobody waits it out.
        waits = np.where(steps < 0, self._period, np.minimum(steps, LONGEST_GAP))
        self._due = np.append(0.0, np.cumsum(waits))
        self._markers = self._place([m for m in gaze.markers if not m.is_ours])
        self._anchor = (float(gaze.time[0]), time.perf_counter())
        self._stopping = threading.Event()
        self._failure: Exception | None = None

    @property
    def now(self) -> float:
        """What the recording's clock shows."""
        stamp, when = self._anchor
        return stamp + (time.perf_counter() - when) * self.speed

    def start(self: _R) -> _R:
        self._thread = threads.spawn(self._run, "The replay")
        return self

    def join(self, timeout: float | None = None) -> bool:
        """Wait for the end of the recording. Returns whether it has come."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while self._thread.is_alive() and (left := deadline - time.monotonic()) > 0:
            self._thread.join(min(left, 0.2))  # an untimed wait does not see Ctrl-C on Windows
        if failure := self._failure:
            self._failure = None
            raise failure
        return not self._thread.is_alive()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def __enter__(self: _R) -> _R:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _subscribed(self) -> bool:
        """Whether a consumer is there, after a short wait for one."""
        raise NotImplementedError

    def _send(self, stamps: Floats, samples: Floats) -> None:
        raise NotImplementedError

    def _mark(self, marker: Marker) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _origin(self) -> float:
        """The timestamp of the first sample."""
        return float(self._gaze.time[0])

    def _pause(self, seconds: float) -> None:
        self._stopping.wait(seconds)

    def _finish(self) -> None:
        """Send what the protocol holds back, since no sample follows soon."""

    def _place(self, markers: list[Marker]) -> list[tuple[int, Marker]]:
        """Each marker with the number of samples that go out before it."""
        order = np.argsort(self._gaze.time, kind="stable")
        after = np.searchsorted(self._gaze.time[order], [marker.time for marker in markers])
        rows = order[np.minimum(after, len(order) - 1)].tolist()
        return sorted(zip(rows, markers))

    def _run(self) -> None:
        try:
            while self._wait and not self._stopping.is_set() and not self._subscribed():
                pass
            self._play()
            self._finish()
            end = time.perf_counter() + LINGER
            while not self._stopping.is_set() and (left := end - time.perf_counter()) > 0:
                self._pause(min(left, _LONGEST_WAIT))
        except Exception as error:
            self._failure = error
        finally:
            self._close()

    def _play(self) -> None:
        recorded = self._gaze.time
        origin, started = self._origin(), time.perf_counter()
        for lap in itertools.count() if self._loop else [0]:
            if self._stopping.is_set():
                return
            first = origin + lap * (recorded[-1] - recorded[0] + self._period)
            self._lap(first, started + lap * (self._due[-1] + self._period) / self.speed)

    def _lap(self, first: float, started: float) -> None:
        recorded, done, marked = self._gaze.time, 0, 0
        while done < len(recorded) and not self._stopping.is_set():
            position = (time.perf_counter() - started) * self.speed
            end = min(int(np.searchsorted(self._due, position, side="right")), done + 500)
            if end > done:
                stamps = recorded[done:end] - recorded[0] + first
                self._anchor = (float(stamps[-1]), started + self._due[end - 1] / self.speed)
                while marked < len(self._markers) and self._markers[marked][0] < end:
                    marker = self._markers[marked][1]
                    self._mark(marker._replace(time=float(marker.time - recorded[0] + first)))
                    marked += 1
                self._send(stamps, self._gaze.samples[done:end])
                self.sent += end - done
            # After a stall, catching up is no faster than ``max_rate`` either.
            least, done = max(self.interval, (end - done) / self.max_rate / 2), max(done, end)
            upcoming = started + self._due[min(done, len(recorded) - 1)] / self.speed
            if (left := upcoming - time.perf_counter()) > _LONGEST_WAIT:
                self._finish()
            self._pause(min(max(left, least), _LONGEST_WAIT))
