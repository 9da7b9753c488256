"""The run's journal as a Capture recording needs it: in Pupil time, with places to start from."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from streamgaze.gaze import MAX_STEP_BACK, Entry, Floats
from streamgaze.live.outputs import Output

if TYPE_CHECKING:
    from streamgaze.live.monitoring import Monitor
    from streamgaze.models import Prediction
    from streamgaze.sources import Chunk


class CaptureJournal(Output):
    """Hands each entry to ``report``, and adds three whenever a recording may have begun.

    The first, ``capture``, names a sample from which the recording has all that the pipeline had,
    and which gaze that is. A checkpoint follows at once, in case the recording is short, and
    another just before the first window that lies wholly after that sample. All this happens when
    Capture starts to record, at this worker's first samples, and on each new clock.
    """

    def __init__(
        self, monitor: Monitor, signal: dict[str, str | None], report: Callable[[Entry], None]
    ) -> None:
        self._monitor, self._signal, self._report = monitor, signal, report
        self._recordings: deque[float] = deque()
        self._recent: deque[Floats] = deque(maxlen=100)  # word of a recording comes a little late
        self._sought = math.inf  # Pupil time
        self._whole_at = math.inf  # the run's clock
        self._clock_began = -math.inf
        self._shift: float | None = None
        self._old_shift = 0.0

    def recording_started(self, time: float) -> None:
        """Any thread may say so. ``time`` is Pupil time."""
        self._recordings.append(time)

    def gaze(self, source: str, chunk: Chunk) -> None:
        if not len(chunk.time):
            return
        if self._recordings:
            self._sought, self._whole_at = self._recordings.popleft(), math.inf
        if chunk.shift != self._shift:
            self._old_shift, self._shift = self._shift or 0.0, chunk.shift
            self._clock_began, self._whole_at = float(chunk.time[0]), math.inf
            self._recent.clear()
            self._sought = -math.inf
        self._recent.append(chunk.time)
        # The first samples on a clock may lack an eye that Capture had already sent.
        sought = max(self._sought + chunk.shift, self._clock_began + MAX_STEP_BACK)
        if chunk.time[-1] >= sought:
            recent = np.concatenate(self._recent)
            first = float(recent[recent.searchsorted(sought)])
            self._sought, self._whole_at = math.inf, first + self._monitor.windows[-1]
            self._report(Entry(first - chunk.shift, "capture", self._signal))
            self._monitor.checkpoint()

    def prediction(self, prediction: Prediction) -> None:
        longest = prediction.window == self._monitor.windows[-1]
        next_end = prediction.time + prediction.shift + self._monitor.step * longest
        if next_end >= self._whole_at:
            self._whole_at = math.inf
            self._monitor.checkpoint()

    def entry(self, source: str, entry: Entry) -> None:
        shift = self._shift if entry.time >= self._clock_began else self._old_shift
        if entry.name != "set_clock":
            self._report(entry.moved(-(shift or 0.0)))
