"""What the log says of one live source, without repeating itself."""

import logging
import math
from time import perf_counter

from streamgaze import threads
from streamgaze.errors import worded

log = logging.getLogger(__name__)

_SKIP_REPORTS = 2.0
"""Seconds between two reports of skipped windows."""


class Reports:
    """``who`` is the wearer, or else the address. ``failures`` are the run's."""

    def __init__(self, who: str, failures: list[str]) -> None:
        self._who, self._failures = who, failures
        self._said: set[str] = set()
        self._failed: set[str] = set()
        self._skips, self._skips_reported = 0, -math.inf

    def say(self, text: str, level: int = logging.WARNING) -> None:
        log.log(level, "%s: %s", self._who, worded(text))

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def fail(self, doing: str, error: Exception) -> None:
        """The run goes on, and raises the first such error when it stops."""
        if doing not in self._failed:
            self._failed.add(doing)
            threads.report(f"{doing} {self._who}", error, self._failures)

    def skips(self, total: int, *, last: bool = False) -> str | None:
        """What to say of the windows skipped since the last report, when that is due."""
        fresh, now = total - self._skips, perf_counter()
        if not fresh or not (last or now - self._skips_reported > _SKIP_REPORTS):
            return None
        self._skips, self._skips_reported = total, now
        return f"fell behind and skipped {fresh} stale windows; no sample was lost"
