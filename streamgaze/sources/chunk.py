"""What a live source hands on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamgaze.gaze import CHANNELS, Floats, Marker

NO_TIME, NO_SAMPLES = np.empty(0), np.empty((0, len(CHANNELS)))


class Unread(NamedTuple):
    """Rows of an LSL stream that could not be turned into degrees, as they came."""

    header: str
    """The stream's description, as XML."""
    reason: str
    time: Floats = NO_TIME
    rows: Floats = NO_SAMPLES


class Chunk(NamedTuple):
    """Samples in time order, on one clock. A chunk that carries anything else may have none."""

    time: Floats
    samples: Floats
    markers: Sequence[Marker] = ()
    """On the same clock as ``time``."""
    arrived: float = 0.0
    """``time.perf_counter()`` when it was received."""
    restarted: bool = False
    """The first samples after an outage, a suspend or a change of clock."""
    lsl_offset: float = 0.0
    """Add to a time in this chunk to get this machine's LSL clock."""
    unread: Unread | None = None
    rejected: tuple[Floats, Floats] | None = None
    """Stamps and values that were late, repeated, stray or undated. Only a recorder wants them."""
    shift: float = 0.0
    """How far its times were moved from the source's own, to keep the run's clock unbroken."""

    @property
    def stamps(self) -> Floats:
        """The times of its samples or of its unread rows."""
        return self.unread.time if self.unread else self.time
