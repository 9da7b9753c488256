"""From an experiment's own clock to the gaze's, by the events that both have seen."""

from collections.abc import Callable, Sequence

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats

Shared = Sequence[tuple[Floats, Floats]]
"""For each kind of event: its times in the table, and in the recording, in order."""

JITTER = 0.1
"""Seconds by which a marker may be off: a few frames."""
DRIFT = 2e-4
"""How much faster one clock may run than the other."""
_MOST = 0.8
"""The share of the events within the recording that must line up."""
_TRIED = 100
"""Events of the table from which offsets are proposed, which bounds the work."""


def align(shared: Shared) -> Callable[[Floats], Floats]:
    """What turns the table's times into the recording's. Either may lack some of the events.

    Raises an error unless one offset lines up more events than any other, and most of them.
    """
    tabled = np.concatenate([own for own, _ in shared])
    reach = JITTER + DRIFT * np.ptp(tabled)
    offsets = _proposals(shared, reach)
    counts = np.array([len(_pairs(shared, offset, reach)[0]) for offset in offsets])
    best = offsets[counts.argmax()]
    if (counts[np.abs(offsets - best) > 2 * reach] == counts.max()).any() and (
        counts.max() >= _MOST * _possible(shared)
    ):
        raise StreamgazeError(
            "its events line up with the recording's markers in more than one way, as they come "
            "at even intervals and some are missing. Align by others with --sync COLUMN=PATTERN."
        )
    own, marked = _pairs(shared, best, reach)
    slope = np.polyfit(own - own[0], marked - own, 1)[0] if len(own) > 2 and np.ptp(own) else 0.0
    slope = float(np.clip(slope, -DRIFT, DRIFT))
    offset = np.median(marked - own - slope * (own - own[0]))

    def converted(times: Floats) -> Floats:
        return times + offset + slope * (times - own[0])

    close = int((np.abs(converted(own) - marked) <= JITTER).sum())
    if close < _MOST * _possible(shared):
        raise StreamgazeError(
            f"only {close} of {_possible(shared)} events line up with the recording's markers. "
            "Is it the table of this session, with times in seconds?"
        )
    return converted


def _possible(shared: Shared) -> int:
    return sum(min(len(own), len(marked)) for own, marked in shared)


def _proposals(shared: Shared, reach: float) -> Floats:
    """The offsets that the most pairs of events agree on, no two of them alike."""
    differences = np.sort(
        np.concatenate(
            [
                np.subtract.outer(marked, own[:: len(own) // _TRIED + 1]).ravel()
                for own, marked in shared
            ]
        )
    )
    first = np.searchsorted(differences, differences - reach)
    last = np.searchsorted(differences, differences + reach, "right")
    votes = last - first
    found: list[float] = []
    while votes.any() and len(found) < 50:
        top = votes.argmax()
        found.append(float(np.median(differences[first[top] : last[top]])))
        votes[np.abs(differences - differences[top]) <= 2 * reach] = 0
    return np.array(found)


def _pairs(shared: Shared, offset: float, reach: float) -> tuple[Floats, Floats]:
    """The table's times that have a marker within reach at this offset, and those markers."""
    found = []
    for own, marked in shared:
        nearest = marked[np.searchsorted((marked[1:] + marked[:-1]) / 2, own + offset)]
        near = np.abs(nearest - own - offset) <= reach
        found.append((own[near], nearest[near]))
    return np.concatenate([own for own, _ in found]), np.concatenate([at for _, at in found])
