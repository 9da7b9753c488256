"""Live sources as each other's reference, for people who watch together.

Each source shares its frames as they come, and reads the others' a little behind its own. Nobody
waits: a frame that is not there by then is missing for that reader. Every share is an entry of
the journal, and says who had read past it, so a recording gives each reader what it had live.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.reference.file import MAX_VIEWERS
from streamgaze.reference.measuring.comparison import MIN_OTHERS
from streamgaze.reference.measuring.frames import RATE

GROUP = "group"
"""Stands for the other sources, in place of a file's name and a stimulus's."""
SHARE = "share"
"""The name of the journal's entries that hold what a seat shared."""
DELAY = 6
"""Frames by which the comparison runs behind, which is how late a neighbour may be."""
KEPT_FRAMES = 120 * RATE
_NEVER = np.iinfo(np.int64).min


class Group:
    """The recent frames of ``size`` viewers whose gaze is on one clock.

    Give each viewer's ``Predictor`` one of the ``seats`` as its ``reference``.
    """

    def __init__(self, size: int, frames: int = KEPT_FRAMES) -> None:
        if not MIN_OTHERS < size <= MAX_VIEWERS:
            raise StreamgazeError(
                f"--reference group needs {MIN_OTHERS + 1} to {MAX_VIEWERS} viewers who watch "
                f"together, not {size}. For fewer, gather a file with `streamgaze reference`."
            )
        self.places = np.full((frames, size, 2), np.nan)
        self.numbers = np.full((frames, size), _NEVER)
        """Which frame each row of ``places`` holds."""
        self.read = np.full(size, _NEVER)
        """The frame before which each viewer has read the others."""
        self.seats = [Seat(self, number) for number in range(size)]

    def put(self, viewer: int, first: int, frames: Floats) -> None:
        numbers = np.arange(first, first + len(frames))
        self.places[numbers % len(self.places), viewer] = frames
        self.numbers[numbers % len(self.places), viewer] = numbers

    @classmethod
    def recorded(cls, size: int, shares: Mapping[int, Sequence[Mapping[str, Any]]]) -> "Group":
        """The group as it was live, from the values of each seat's ``share`` entries."""
        firsts = [share["first"] for theirs in shares.values() for share in theirs] or [0]
        span = max(firsts) - min(firsts)
        if span > 48 * 3600 * RATE:
            raise StreamgazeError("The group's recording spans over 48 hours. Is it damaged?")
        group = cls(size, span + 2 * KEPT_FRAMES)
        for viewer, theirs in shares.items():
            for share in theirs:
                first, frames = share["first"], np.array(share["frames"], float).reshape(-1, 2)
                group.put(viewer, first, frames)
                for reader, read in share.get("missed", ()):
                    group.seats[reader].miss(viewer, first, min(read, first + len(frames)))
        for seat in group.seats:
            seat.sharing = False
        return group


class Seat:
    """One viewer's place in a ``Group``."""

    def __init__(self, group: Group, number: int) -> None:
        self.group, self.number = group, number
        self.sharing = True
        self.on_share: Callable[[dict[str, Any]], object] | None = None
        """Called with the values of each ``share`` entry."""
        self._others = np.delete(np.arange(len(group.read)), number)
        self._missed: dict[int, list[int]] = {}

    @property
    def viewers(self) -> int:
        return len(self._others)

    def share(self, first: int, frames: Floats) -> None:
        frames, read = frames.round(3), self.group.read
        self.group.put(self.number, first, frames)
        if self.on_share:
            values = [None if math.isnan(value) else value for value in frames.ravel().tolist()]
            share: dict[str, Any] = {"seat": self.number, "first": first, "frames": values}
            if len(ahead := self._others[read[self._others] > first]):
                share["missed"] = np.column_stack([ahead, read[ahead]]).tolist()
            self.on_share(share)

    def miss(self, viewer: int, first: int, last: int) -> None:
        """Leave out these frames of another viewer, as they came too late."""
        for frame in range(first, last):
            self._missed.setdefault(frame, []).append(viewer - (viewer > self.number))

    def take(self, first: int, last: int) -> Floats:
        """``look``, for a comparison. Whatever is shared of these frames later is missed."""
        self.group.read[self.number] = max(last, self.group.read[self.number])
        return self.look(range(first, last))

    def look(self, frames: Iterable[int]) -> Floats:
        """The others' positions at these frames, as (m, viewers, 2)."""
        numbers = np.fromiter(frames, np.int64)
        rows = numbers % len(self.group.places)
        places = self.group.places[rows]
        places[self.group.numbers[rows] != numbers[:, None]] = np.nan
        places = places.take(self._others, axis=1)
        for row, frame in enumerate(numbers.tolist() if self._missed else ()):
            places[row, self._missed.get(frame, [])] = np.nan
        return places
