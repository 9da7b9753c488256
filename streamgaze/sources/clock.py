"""Offsets between a tracker's clock and this machine's LSL clock: local = tracker + offset."""

import math
from collections import deque

import numpy as np

from streamgaze.gaze import MAX_STEP_BACK, Floats

MAX_DRIFT = 5e-4
"""Seconds a second by which two quartz clocks part, with a wide margin."""
OLD_CLOCK_MEMORY = 5.0
"""Seconds after a jump for which samples stamped on the old clock may still be on their way."""
OFF_CLOCK = 1.0
"""Seconds between a sample's stamp and its arrival that latency does not explain."""

_RECENT = 2.0
"""Seconds of arrivals among which the promptest is looked for."""
_LONGEST_WAIT = 0.2
"""The most that the time between two arrivals counts for."""


class Clock:
    """The current offset and, for a moment after a jump, the one before it."""

    def __init__(self) -> None:
        self.offset: float | None = None
        self._old = (0.0, -math.inf)
        self._bounds = (-math.inf, math.inf)
        self._probed = 0.0

    def set(self, offset: float, now: float) -> None:
        if self.offset is not None and abs(offset - self.offset) > MAX_STEP_BACK:
            self._old = (self.offset, now + OLD_CLOCK_MEMORY)
        self.offset = offset

    def probe(self, sent: float, remote: float, received: float) -> None:
        """Take in a reading of the tracker's clock, made between two of the local clock.

        A round trip brackets the offset, and the brackets of all round trips are intersected, so
        that a slow reply does no harm. One that contradicts the rest shows that the clock moved.
        """
        slack = MAX_DRIFT * abs(received - self._probed)
        low = max(self._bounds[0] - slack, sent - remote)
        high = min(self._bounds[1] + slack, received - remote)
        if low > high:
            low, high = sent - remote, received - remote
        self._bounds, self._probed = (low, high), received
        self.set((low + high) / 2, received)

    @property
    def uncertainty(self) -> float:
        """The most by which the probes may have missed the offset, in seconds."""
        return (self._bounds[1] - self._bounds[0]) / 2

    def offset_at(self, stamp: float, now: float) -> float:
        """The offset for a recent timestamp, which may be from before the last jump."""
        if self.offset is None:
            return 0.0
        old, expiry = self._old
        if now < expiry and abs(stamp + old - now) < abs(stamp + self.offset - now):
            return old
        return self.offset


class Lag:
    """The least of recent arrivals minus their timestamps: the offset, seen from outside.

    Time in which nothing arrives hardly counts, so that the late samples after a stall or an
    outage are still compared with prompt ones.
    """

    def __init__(self) -> None:
        self._rising: deque[tuple[float, float]] = deque()
        self._stamp = self._arrival = -math.inf
        self._flowed = 0.0

    def add(self, stamp: float, arrival: float) -> float:
        """Take in an arrival, and return the least lag."""
        rising, lag = self._rising, arrival - stamp
        if rising and min(abs(stamp - self._stamp), lag - rising[0][1]) > MAX_STEP_BACK:
            rising.clear()  # the clock was set back
        self._flowed += min(arrival - self._arrival, _LONGEST_WAIT)
        self._stamp, self._arrival = stamp, arrival
        while rising and rising[-1][1] >= lag:
            rising.pop()
        rising.append((self._flowed, lag))
        while rising[0][0] < self._flowed - _RECENT:
            rising.popleft()
        return rising[0][1]


class LslOffset:
    """The offset of an LSL stream's stamps.

    That is LSL's own correction, unless the app stamps with some other clock, such as the
    tracker's or Unix time. Then the arrivals tell. This is judged at the start and at each jump,
    so that neither a slow network nor a fast replay passes for another clock.
    """

    def __init__(self) -> None:
        self.correction = 0.0
        self._arrivals = Lag()
        self._lag = self._stamp = math.inf
        self._foreign = False
        self._judged = -math.inf

    def is_settling(self, now: float) -> bool:
        """Whether a clock has just been met that only prompt arrivals can tell the offset of."""
        return self._foreign and now < self._judged + 1.0

    def glimpse(self, stamp: float, now: float) -> None:
        """Take in the arrival of a sample that is held for later, and is on the present clock."""
        self._arrivals.add(stamp, now)

    def update(self, stamps: Floats, now: float) -> float:
        """The offset for these stamps, which have just arrived."""
        if not math.isfinite(stamps[-1]):
            return self._lag if self._foreign else self.correction
        lag = self._arrivals.add(float(stamps[-1]), now)
        if abs(lag - self._lag) > MAX_STEP_BACK:
            self._judge(stamps, now)
        self._lag, self._stamp = lag, stamps[-1]
        return lag if self._foreign and abs(lag - self.correction) > OFF_CLOCK else self.correction

    def _judge(self, stamps: Floats, now: float) -> None:
        steps = np.diff(stamps, prepend=self._stamp)
        racing = not self._foreign and self._lag < self.correction - OFF_CLOCK
        jumps = np.flatnonzero((-steps if racing else np.abs(steps)) > MAX_STEP_BACK)
        if len(jumps):
            first, last = stamps[jumps[-1]] - OFF_CLOCK, stamps[-1] + OFF_CLOCK
            self._foreign, self._judged = not first < now - self.correction < last, now
