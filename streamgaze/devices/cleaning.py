"""Keep gaze that no eye could make from the models, with no clock and whatever the chunking."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamgaze.devices.bursts import Bursts
from streamgaze.devices.glitches import Glitches
from streamgaze.devices.ordering import Rows
from streamgaze.devices.repeats import Repeats
from streamgaze.gaze import CHANNELS, Floats, Gaze

NOTABLE = 0.008
"""The share of samples from which a fault is worth a warning."""

_BLOCK = 2**15


class Cleaner:
    """Mends stamps in bursts, a slow signal on a fast clock, and glitches, in that order.

    Good gaze comes out bit for bit and at once, but for a few samples after a gap or a large
    saccade. What comes out depends on the samples and on where ``flush`` was called, never on how
    they were split over calls. Times that rose strictly still do.
    """

    def __init__(self) -> None:
        self._bursts, self._repeats, self._glitches = Bursts(), Repeats(), Glitches()
        self._count, self._width = 0, len(CHANNELS)

    def push(self, time: Floats, samples: Floats) -> Rows:
        """Take samples, and return those that are now final. The arguments are not changed.

        Args:
            time: (n,) seconds.
            samples: (n, 6) in the order of ``CHANNELS``. Further columns follow their rows.

        Returns:
            ``time`` (m,) and ``samples`` (m, 6).
        """
        self._count, self._width = self._count + len(time), samples.shape[1]
        return self._run(time, samples, last=False) if len(time) else (time, samples)

    def flush(self) -> Rows:
        """Return what is held, at a silence or a break. Later samples are judged on their own."""
        return self._run(np.empty(0), np.empty((0, self._width)), last=True)

    def warnings(self) -> list[str]:
        """What was wrong with the signal so far, and what to do about it."""
        repeats, glitches = self._repeats, self._glitches
        seconds = max(repeats.microseconds, 1) / 1e6
        faults = {
            "Timestamps come in bursts, so samples were stamped when written and not when "
            "measured. They were spread evenly; store the tracker's own timestamps if you can. "
            "Samples moved": self._bursts.moved,
            f"Gaze is logged at {repeats.logged / seconds:.0f} Hz but changes at only "
            f"{(repeats.logged - repeats.dropped) / seconds:.0f} Hz, its true rate. Log each "
            "sample once, or raise the tracker's rate. Repeats dropped": repeats.dropped,
            "Gaze has glitches: it leaps away and back faster than an eye can. Look for "
            "reflections, or a code for lost gaze. Glitches bridged": glitches.bridged,
            "Gaze leaps to and fro as no eye can, which counts as lost. Check the tracker's view "
            "of the eyes, and the columns and unit. Samples affected": glitches.blanked,
        }
        least = NOTABLE * self._count
        return [f"{fault}: {count:,}." for fault, count in faults.items() if count > max(least, 2)]

    def _run(self, time: Floats, samples: Floats, last: bool) -> Rows:
        with np.errstate(all="ignore"):
            for stage in (self._bursts, self._repeats, self._glitches):
                time, samples = stage.push(time, samples, last)
        return time, samples


def cleaned(gaze: Gaze) -> Gaze:
    """A whole recording as a ``Cleaner`` leaves it, with its warnings. It reuses the arrays.

    The cleaner is flushed at each of its ``breaks``, as the live run's was.
    """
    gaze = replace(gaze, time=_writable(gaze.time), samples=_writable(gaze.samples))
    labels = None if gaze.labels is None else _writable(gaze.labels)
    cleaner, count = Cleaner(), len(gaze.time)
    stops = {*gaze.time.searchsorted(gaze.breaks, "right").tolist(), count}
    start = kept = 0
    for end in sorted({*stops, *range(_BLOCK, count, _BLOCK)}):
        samples = gaze.samples[start:end]
        if labels is not None:
            samples = np.column_stack([samples, np.arange(start, end)])
        parts = [cleaner.push(gaze.time[start:end], samples)]
        for time, samples in parts + ([cleaner.flush()] if end in stops else []):
            rows = slice(kept, kept := kept + len(time))
            gaze.time[rows], gaze.samples[rows] = time, samples[:, : len(CHANNELS)]
            if (
                labels is not None and len(time) and samples[-1, -1] != kept - 1
            ):  # rows were dropped
                labels[rows] = labels[samples[:, -1].astype(np.intp)]
        start = end
    return replace(
        gaze,
        time=gaze.time[:kept],
        samples=gaze.samples[:kept],
        labels=None if labels is None else labels[:kept],
        warnings=gaze.warnings + cleaner.warnings(),
        cleaned=True,
    )


def _writable(array: Any) -> Any:
    return np.require(array, requirements="W")
