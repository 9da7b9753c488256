"""When gaze is too old to act on."""

import math
from time import perf_counter

MAX_WAIT = 0.75
"""Seconds that gaze may wait for the loop before its windows are stale."""
_CATCH_UP = 0.25
"""Seconds after a stall in which gaze may have waited in a socket, where no clock sees it."""
_HELD_BACK = 1.0
"""Seconds more for which decoders may give old gaze. Gaze still older has a clock that paused."""


class Backlog:
    """Old windows fire nothing. All but the newest of a backlog are skipped, and so are those of
    a time that has been published as silent."""

    def __init__(self) -> None:
        self._catching_up_until = -math.inf

    def stalled(self) -> None:
        """What comes next may be a burst of old gaze."""
        self._catching_up_until = perf_counter() + _CATCH_UP

    def skip_until(
        self, arrived: float | None, pushed: float, newest: float, floor: float
    ) -> float | None:
        """Up to which time a batch's windows are skipped; None if the batch is not late.

        Args:
            arrived: When its first chunk came, by ``perf_counter``. The rest are stamps.
            pushed: The last sample before it.
            newest: After this, its windows are the newest of their length.
            floor: Up to this, the source has been published as silent.
        """
        now = perf_counter()
        if arrived is not None and now - arrived > MAX_WAIT:
            return max(floor, newest)
        catching_up = now < self._catching_up_until + (_HELD_BACK if pushed < floor else 0.0)
        return floor if catching_up else None
