"""The real-time client's six kinds of datum, gathered into the arrays that `devices.neon` reads."""

import itertools
import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from streamgaze.devices import neon
from streamgaze.devices.geometry import Camera
from streamgaze.devices.ordering import Ordering, Rows, join
from streamgaze.gaze import Floats, Tracker

BLINK_HOLD = 0.6
"""Seconds that gaze waits for the event that says, afterwards, that it was a blink."""


class Datums:
    """Collects datums, and releases them as ordered samples with blinks marked."""

    def __init__(self, tracker: Tracker, camera: Camera) -> None:
        self.tracker = tracker
        self.read_as = {"unit": "the scene camera's pixels"}
        self.blink_events = False
        """Whether the phone sends eye events. Blinks are among them only with eye state on, and
        are waited for only where that has no eyelids."""
        self.blinks: deque[tuple[float, float]] = deque(maxlen=32)
        self.hold = 0.0
        self._camera = camera
        self.ordering = Ordering()
        self._datums: list[Any] = []
        self._time: list[float] = []
        self._newest = math.nan

    @property
    def waiting(self) -> float:
        """The seconds of gaze that were added since the last release."""
        return abs(self._time[-1] - self._time[0]) if self._time else 0.0

    def add(self, datum: Any, clock_rate: int) -> float:
        """Take a datum and return its time."""
        t = datum.timestamp_unix_seconds
        # RTP time has 32 bits. When it wraps, the client is off until the next sender report.
        period = 2**32 / clock_rate
        if abs(t + period - self._newest) < 1.0:
            t += period
        self._newest = t
        self._time.append(t)
        self._datums.append(datum)
        return t

    def flush(self) -> Rows:
        return self.release(everything=True)

    def warnings(self) -> list[str]:
        return self.ordering.warnings()

    def release(self, *, everything: bool = False) -> Rows:
        parts = [self.ordering.push(np.empty(0), np.empty((0, 6)))]
        if self._datums:
            groups = itertools.groupby(self._datums, type)
            samples = np.concatenate([self._decode(list(group)) for _, group in groups])
            parts.append(self.ordering.push(np.array(self._time), samples, self.hold))
            self._datums, self._time = [], []
        if everything:
            parts.append(self.ordering.flush())
        time, samples = join(parts)
        if self.hold and self.blinks:
            samples[neon.blinking(time, np.array(self.blinks))] = np.nan
        return time, samples

    def _decode(self, datums: list[Any]) -> Floats:
        """Samples from datums of one kind."""

        def columns(*names: str) -> Floats | None:
            if not hasattr(datums[0], names[0]):
                return None
            table = [[getattr(datum, name) for name in names] for datum in datums]
            return np.array(table, float).reshape(len(datums), -1)

        choices = (_MONOCULAR, ("left", "right"), ("x", "y"))
        points = next(found for names in choices if (found := columns(*names)) is not None)
        apertures = columns("eyelid_aperture_left", "eyelid_aperture_right")
        pupils = columns("pupil_diameter_left", "pupil_diameter_right")
        awaited = self.blink_events and pupils is not None and apertures is None
        self.hold = BLINK_HOLD if awaited else 0.0
        if self.tracker.combined != (points.shape[1] == 2):
            self.tracker = replace(self.tracker, combined=points.shape[1] == 2)
        return neon.decode(
            neon.degrees(points, self._camera),
            worn=[datum.worn for datum in datums],
            pupils=pupils,
            apertures=apertures,
        )


_MONOCULAR = ("mono_left_x", "mono_left_y", "mono_right_x", "mono_right_y")
