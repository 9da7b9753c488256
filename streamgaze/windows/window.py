"""A window of gaze, and the settings that it is prepared with."""

import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_RATE, Floats


@dataclass(frozen=True)
class Preprocessing:
    """Everything between raw samples and a window. A model file stores it.

    Args:
        rate: Samples a second that windows are resampled to.
        blink_min: Seconds for which both eyes must be missing to count as a blink.
        blink_max: Seconds. Both eyes missing for longer is lost tracking.
        blink_margin: Seconds removed on each side of a blink or a loss, since the moving lid
            fakes saccades.
        pupil_hole: The longest hole in pupil size that is bridged, in seconds.
        min_valid: The share of a window, from 0 to 1, that must be left for a model to answer.
    """

    rate: float = 250.0
    blink_min: float = 0.05
    blink_max: float = 0.5
    blink_margin: float = 0.05
    pupil_hole: float = 0.5
    min_valid: float = 0.5

    def __post_init__(self) -> None:
        times = (self.blink_min, self.blink_max, self.blink_margin, self.pupil_hole)
        if not (1 <= self.rate <= MAX_RATE and 0 <= self.min_valid <= 1):
            raise StreamgazeError(
                f"The rate must be 1 to {MAX_RATE:g} Hz and min_valid 0 to 1, "
                f"not {self.rate} and {self.min_valid}."
            )
        if not all(0 <= seconds <= 60 for seconds in times):
            raise StreamgazeError(f"Blink and pupil times must be 0 to 60 s, not {times}.")


@dataclass(slots=True, eq=False)
class Window:
    """The gaze of ``[time - length, time)``, evenly sampled.

    Attributes:
        time: The window's end, in seconds on the source's clock.
        elapsed: The same in seconds from the first sample.
        length: Seconds.
        rate: Samples a second.
        samples: (length * rate, 6), with the channels and units of ``Gaze.samples``. Blinks and
            losses are NaN; a lost eye is filled from the other.
        binocular: (length * rate,) which samples were measured in both eyes.
        blinks: (k, 2) starts and ends in seconds from the window's start, without the margin.
        quality: The share of the window for which the tracker gave a position.
        source_rate: Samples a second that the tracker delivered, gaps aside.
        frozen: Whether the position stood exactly still for half of the window.
        segment: Counts clock jumps, long gaps and resets. No window crosses one.
        silent_for: Seconds from the last sample to the window's end.
        closed: The share of the window for which the tracker showed both eyes shut.
    """

    time: float
    elapsed: float
    length: float
    rate: float
    samples: Floats
    binocular: NDArray[np.bool_]
    blinks: Floats
    quality: float
    source_rate: float
    frozen: bool
    segment: int = 0
    silent_for: float = 0.0
    closed: float = 0.0

    @property
    def x(self) -> Floats:
        """(length * rate,) degrees to the right, as the mean of the eyes."""
        return self.samples[:, 0::3].mean(axis=1)

    @property
    def y(self) -> Floats:
        """(length * rate,) degrees up, as the mean of the eyes."""
        return self.samples[:, 1::3].mean(axis=1)

    @property
    def pupil(self) -> Floats:
        """(length * rate,) pupil size in the tracker's unit, as the mean of the eyes."""
        return self.samples[:, 2::3].mean(axis=1)

    def copy(self) -> "Window":
        """One that may be written to without changing this one."""
        return copy.deepcopy(self)
