"""The one sample layout that every tracker and file is decoded to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamgaze.errors import StreamgazeError

Floats = NDArray[np.float64]
Sizes = TypeVar("Sizes", float, Floats)

CHANNELS = ("left_x", "left_y", "left_pupil", "right_x", "right_y", "right_pupil")
LEFT_X, LEFT_Y, LEFT_PUPIL, RIGHT_X, RIGHT_Y, RIGHT_PUPIL = range(6)

MAX_ANGLE = 90.0
"""Degrees from straight ahead beyond which a position is impossible."""
PUPIL_RANGE_MM = (1.0, 10.0)
"""Diameters that a human pupil can have."""
MAX_RATE = 10_000.0
"""Samples a second beyond which input is refused. The fastest trackers give 2,000."""
MAX_STEP_BACK = 0.5
"""Seconds by which a sample may be late. A longer step back is a new clock."""
MAX_GAP = 10.0
"""Seconds without a sample after which a new segment starts."""
SILENCE = 0.7
"""Seconds without a sample after which the signal counts as lost."""
OUR_STREAMS, OUR_LABELS = "streamgaze_", "streamgaze:"
"""How the names of streamgaze's own marker streams begin, and its labels in others' streams."""
CLOSED_BITS = 0x7FFC_0DE0_0000_0000
CLOSED = float(np.array(CLOSED_BITS, np.int64).view(np.float64))
"""A NaN with a mark in it, for ``left_x`` where the tracker shows that both eyes are shut.

It is missing gaze to every program, and keeps its mark when it is copied or recorded.
"""


class Marker(NamedTuple):
    """An event, such as a stimulus's onset or a key press.

    Attributes:
        time: Seconds, on the clock of the gaze that it came with.
        label: Its text.
        stream: The marker stream or the file that it came from.
    """

    time: float
    label: str
    stream: str = ""

    @property
    def is_ours(self) -> bool:
        """Whether streamgaze wrote it about its work, so that it is no part of the experiment."""
        return self.stream.startswith(OUR_STREAMS) or self.label.startswith(OUR_LABELS)


class Entry(NamedTuple):
    """A line of a run's journal: a break, a setting or a command, with JSON ``values``.

    It takes effect after the sample stamped ``time``, or before the first if that is minus
    infinity. A recording keeps the journal, and so can be replayed as it happened.
    """

    time: float
    name: str
    values: dict[str, Any]

    def moved(self, seconds: float) -> "Entry":
        """The entry on a clock that is so far ahead. A checkpoint is told, as it holds times."""
        values = dict(self.values)
        if values.get("time") is not None:
            values["time"] += seconds
        if "parts" in values:
            values["moved"] = values.get("moved", 0.0) + seconds
        return Entry(self.time + seconds, self.name, values)


@dataclass(frozen=True)
class Tracker:
    """What is known about where samples came from.

    Attributes:
        name: Its maker or model.
        head_mounted: Whether it is worn, so that angles are the eye's in the head; None if unknown.
        pupil_mm: Whether pupil size is a diameter in millimetres, and not in a unit of its own.
        distance: Metres from the eyes to the screen.
        simulated: Whether the gaze is made up.
        combined: Whether the left columns hold one gaze point for both eyes.
    """

    name: str = "unknown"
    head_mounted: bool | None = None
    pupil_mm: bool = False
    distance: float | None = None
    simulated: bool = False
    combined: bool = False


@dataclass
class Gaze:
    """A recording: samples in time order, but for clock jumps.

    ``read`` and ``simulate`` give one. For arrays of your own, ``Gaze(time, samples)`` is enough.

    Attributes:
        time: (n,) seconds on the source's clock.
        samples: (n, 6): left x, y and pupil, then right x, y and pupil. Positions are degrees from
            straight ahead, positive right and up, and NaN is missing. A tracker that gives one
            combined gaze point fills the left eye alone.
        markers: The experiment's events, on the clock of ``time``.
        labels: (n,) each sample's class as text, empty where it has none; or None.
        tracker: What is known of the tracker.
        warnings: What was inferred, dropped or recovered in reading it.
        read_as: How it was read, in words: the ``columns``, ``unit``, ``time`` and ``lost``.
        participant: Who wore the tracker, where the file says so.
        journal: What happened during a run that streamgaze recorded, in order.
        breaks: The times of the last samples before a recorded source fell silent or restarted.
        offsets: From an XDF file: (k, 2) times on the gaze's clock, and the seconds that led to
            the recorder's clock then.
        cleaned: Whether glitches, repeats and bursts have been mended, as ``read`` does. If not,
            the verbs mend a copy.
        date: When it was recorded, in the words of an XDF file's header, which are ISO 8601.
    """

    time: Floats
    samples: Floats
    markers: list[Marker] = field(default_factory=list)
    labels: NDArray[np.object_] | None = None
    tracker: Tracker = Tracker()
    warnings: list[str] = field(default_factory=list)
    read_as: dict[str, str] = field(default_factory=dict)
    participant: str | None = None
    journal: list[Entry] = field(default_factory=list)
    breaks: list[float] = field(default_factory=list)
    offsets: Floats = field(default_factory=lambda: np.empty((0, 2)))
    cleaned: bool = False
    date: str | None = None

    @property
    def duration(self) -> float:
        """Seconds from the earliest timestamp to the latest."""
        return float(np.ptp(self.time)) if len(self.time) else 0.0


def as_arrays(time: ArrayLike, samples: ArrayLike) -> tuple[Floats, Floats]:
    """``time`` as (n,) and ``samples`` as (n, 6), or an error that gives their shapes."""
    time, samples = np.array(time, np.float64, ndmin=1), np.asarray(samples, np.float64)
    if samples.ndim == 1 and samples.size in (0, 6):
        samples = samples.reshape(-1, 6)
    if time.ndim != 1 or samples.shape != (len(time), 6):
        raise StreamgazeError(
            f"Expected times of shape (n,) and samples of shape (n, 6), "
            f"not {time.shape} and {samples.shape}."
        )
    return time, samples


def saccade_seconds(degrees: Sizes) -> Sizes:
    """How long a saccade of this size takes: 21 ms, and 2.2 ms a degree."""
    return 0.021 + 0.0022 * degrees


def elapsed_seconds(time: Floats) -> Floats:
    """Each sample's seconds from the first. A clock that jumps back takes no time to do so."""
    steps = np.diff(time, prepend=time[:1])
    return time - time[:1] - np.cumsum(np.where(steps < -MAX_STEP_BACK, steps, 0))


def is_valid(samples: Floats) -> NDArray[np.bool_]:
    """Which samples have a position in either eye."""
    known = np.isfinite(samples)
    return (known[:, LEFT_X] & known[:, LEFT_Y]) | (known[:, RIGHT_X] & known[:, RIGHT_Y])


def _bounds(smallest: float, largest: float) -> tuple[Floats, Floats]:
    return np.tile([-MAX_ANGLE, -MAX_ANGLE, smallest], 2), np.tile([MAX_ANGLE] * 2 + [largest], 2)


_BOUNDS = {True: _bounds(*PUPIL_RANGE_MM), False: _bounds(1e-9, 1e9)}


def mask_impossible(samples: Floats, *, pupil_mm: bool = False) -> Floats:
    """Set impossible positions and pupil sizes to NaN, in place, and return ``samples``."""
    low, high = _BOUNDS[pupil_mm]
    possible = (samples >= low) & (samples <= high)
    if possible.all():
        return samples
    possible[:, 0::3] = possible[:, 1::3] = possible[:, 0::3] & possible[:, 1::3]
    samples[~possible & (samples == samples)] = np.nan  # a NaN may be ``CLOSED``
    return samples
