"""One viewer against a group, frame by frame: how alike they look, and how alike the group does.

Everyone's gaze is first put in units of its own running centre and spread, so calibration offsets
and screen sizes drop out. Only the past is used, so a live run and its recording agree.
"""

import math

import numpy as np

from streamgaze.gaze import Floats
from streamgaze.reference.measuring.frames import RATE
from streamgaze.reference.measuring.matching import (
    FURTHEST,
    LAG,
    MATCH,
    MAX_LAG,
    WANDERS,
    Match,
    no_evidence,
    watch_head,
    weigh,
)
from streamgaze.windows.compiled import kernel, subroutine

MEASURES = (
    *("on_spot", "on_spot_usual", "nearby", "nearby_usual", "off_centre", "off_centre_usual"),
    *("quick_together", "quick_together_usual", "quick_movement", "quick_movement_usual"),
    *("slow_together", "slow_together_usual", "slow_movement", "slow_movement_usual"),
    "few_viewers",
)
"""What is measured at each frame. ``_usual`` is what the group's own members score there."""
MIN_OTHERS = 2
"""Viewers that a frame needs, so that they can be compared with each other."""

_OFF_CENTRE, _QUICK, _SLOW, _FEW = (
    MEASURES.index(name)
    for name in ("off_centre", "quick_together", "slow_together", "few_viewers")
)
_NEARBY = MEASURES.index("nearby")
_COUNT = len(MEASURES)
_WIDTHS = (0.25, 0.6)  # of the bump around each viewer's gaze, in spreads
_SPANS = (2, 10)  # frames over which a quick and a slow movement are measured
_STILL = 0.15  # spreads: a movement of this size counts half
_GLIDE, _SACCADE = 0.3, 2.5  # degrees in a frame
_HELD = MAX_LAG + _SPANS[1] + 1
_KEPT = math.exp(-1 / (200 * RATE))
_PRIOR_SPREAD, _PRIOR_FRAMES = 4.0, 10.0  # degrees, until a person's own spread is known
_SAME = 1e-3  # degrees within which a member's frame is a copy of the viewer's own
_LEAST_COVER = 0.3

# A row of ``people``, in which the viewer comes first and the group's members follow.
_WEIGHT, _X, _Y, _SPREAD_SUM, _SPREAD, _AGREEMENT = range(6)


class Comparison:
    """The running comparison of one viewer with ``viewers`` others, through one stimulus.

    It remembers enough frames for windows of up to ``longest`` seconds.
    """

    def __init__(self, viewers: int, longest: float) -> None:
        self._recent = np.full((_HELD, viewers + 1, 2), np.nan)
        self._people = np.zeros((viewers + 1, _AGREEMENT + 1))
        self._people[:, _SPREAD] = _PRIOR_SPREAD
        self._headings = np.zeros((FURTHEST + 1, 2, len(_SPANS), 2))
        self._rows = np.full((math.ceil(longest * RATE), _COUNT), np.nan)
        self._by_lag, self._tally = no_evidence()
        self._signs, self._at = np.zeros((3, 2)), np.zeros(1)

    def push(self, own: Floats, others: Floats) -> None:
        """Compare the next frames, ``own`` (m, 2) and ``others`` (m, viewers, 2), in degrees."""
        _compare(
            own, others, int(self._at[0]), self._recent, self._people, self._headings,
            self._rows, self._by_lag, self._signs, self._tally,
        )  # fmt: skip
        self._at += len(own)

    def skip(self) -> None:
        """Note that the next frame does not follow on the last, as after a pause or a seek."""
        self._recent[:], self._rows[:], self._headings[:] = np.nan, np.nan, 0

    def measures(self, length: float) -> Floats | None:
        """The means of ``MEASURES`` over the last ``length`` seconds; None if too few are known."""
        means, cover = _pool(self._rows, int(self._at[0]), max(1, round(length * RATE)))
        return means if cover >= _LEAST_COVER else None

    @property
    def match(self) -> Match:
        match = Match(int(self._tally[MATCH]))
        return Match.WANDERING if match == Match.FOLLOWS and self._tally[WANDERS] else match

    @property
    def lag(self) -> float:
        """Seconds by which the viewer was found to be behind the group. They are allowed for."""
        return float(self._tally[LAG]) / RATE

    def onto_viewer(self, others: Floats) -> Floats:
        """``others`` (m, viewers, 2) as the viewer's own tracker would have reported them."""
        centres, spreads = self._people[:, _X : _Y + 1], self._people[:, _SPREAD, None]
        return (others - centres[1:]) / spreads[1:] * spreads[0] + centres[0]

    def to_dict(self) -> dict[str, list]:
        return {name: array.tolist() for name, array in vars(self).items()}

    def restore(self, stored: dict[str, list]) -> None:
        """Take up what ``to_dict`` gave. A part that does not fit these sizes starts afresh."""
        for name, array in vars(self).items():
            if np.shape(stored.get(name, ())) == array.shape:
                array[:] = stored[name]


@kernel
def _compare(
    own: Floats,
    others: Floats,
    first: int,
    recent: Floats,
    people: Floats,
    headings: Floats,
    rows: Floats,
    by_lag: Floats,
    signs: Floats,
    tally: Floats,
) -> None:
    work = np.empty((len(people), 3))
    for frame in range(len(own)):
        at = first + frame
        now, row = recent[at % _HELD], rows[at % len(rows)]
        now[0, 0], now[0, 1] = own[frame, 0], own[frame, 1]
        for k in range(1, len(people)):
            x, y = others[frame, k - 1, 0], others[frame, k - 1, 1]
            copied = abs(x - now[0, 0]) < _SAME and abs(y - now[0, 1]) < _SAME
            now[k, 0], now[k, 1] = (np.nan, np.nan) if copied else (x, y)
        _calibrate(now, people)
        mine, theirs = at - int(max(-tally[LAG], 0)), at - int(max(tally[LAG], 0))
        for slot in range(_COUNT):
            row[slot] = np.nan
        if _places(recent[mine % _HELD], recent[theirs % _HELD], people, work, row):
            for span in range(2):
                slot = _SLOW if span else _QUICK
                _movements(recent, mine, theirs, _SPANS[span], people, row[slot:])
        for span in range(2):
            _headings(recent, at, _SPANS[span], people, work, headings[at % len(headings), :, span])
        weigh(headings, at, by_lag, tally)
        together, nearby = row[_SLOW] - row[_SLOW + 1], row[_NEARBY] - row[_NEARBY + 1]
        watch_head(_excess_glide(recent, mine, theirs), together, nearby, signs, tally)


@kernel
def _excess_glide(recent: Floats, mine: int, theirs: int) -> float:
    """How much more than the others the viewer keeps moving one way between saccades."""
    own, total, count = np.nan, 0.0, 0
    for k in range(recent.shape[1]):
        at = theirs if k else mine
        x, y = _step(recent, at, k)
        earlier_x, earlier_y = _step(recent, at - 2, k)  # neighbouring steps share their noise
        glide = x * earlier_x + y * earlier_y
        if k == 0:
            own = glide
        elif not np.isnan(glide):
            total, count = total + glide, count + 1
    return own - total / count if count else np.nan


@kernel
def _step(recent: Floats, at: int, k: int) -> tuple[float, float]:
    """One frame's movement, shrunk to under 1. NaN for a saccade."""
    now, then = at % _HELD, (at - 1) % _HELD
    x, y = recent[now, k, 0] - recent[then, k, 0], recent[now, k, 1] - recent[then, k, 1]
    length = math.sqrt(x * x + y * y)
    unit = length + _GLIDE if length < _SACCADE else np.nan
    return x / unit, y / unit


@kernel
def _pool(rows: Floats, end: int, frames: int) -> tuple[Floats, float]:
    means, least = np.zeros(_COUNT), frames
    for slot in range(_COUNT):
        known = 0
        for at in range(end - frames, end):
            value = rows[at % len(rows), slot]
            if not np.isnan(value):
                means[slot] += value
                known += 1
        means[slot] /= known
        least = min(least, known)
    return means, least / frames


@subroutine
def _calibrate(now: Floats, people: Floats) -> None:
    """Follow each person's centre and spread, over the frames that the viewer had."""
    if np.isnan(now[0, 0]):
        return
    for k in range(len(people)):
        if not np.isnan(now[k, 0]):
            person = people[k]
            person[_WEIGHT] = weight = person[_WEIGHT] * _KEPT + 1
            person[_X] += (now[k, 0] - person[_X]) / weight
            person[_Y] += (now[k, 1] - person[_Y]) / weight
            away = math.sqrt((now[k, 0] - person[_X]) ** 2 + (now[k, 1] - person[_Y]) ** 2)
            person[_SPREAD_SUM] = total = person[_SPREAD_SUM] * _KEPT + away
            person[_SPREAD] = (total + _PRIOR_SPREAD * _PRIOR_FRAMES) / (weight + _PRIOR_FRAMES)


@subroutine
def _trust(people: Floats, k: int) -> float:
    """A member who moves with the others counts for more than one who does not."""
    return 0.03 + max(people[k, _AGREEMENT], 0.0) / (people[k, _WEIGHT] + 100)


@subroutine
def _places(mine: Floats, theirs: Floats, people: Floats, work: Floats, row: Floats) -> bool:
    """How near the viewer looks to where the others do, and they to each other."""
    count = 0
    for k in range(len(people)):
        frame = theirs if k else mine
        if not np.isnan(frame[k, 0]) and people[k, _WEIGHT] > 0:
            work[count, 0] = (frame[k, 0] - people[k, _X]) / people[k, _SPREAD]
            work[count, 1] = (frame[k, 1] - people[k, _Y]) / people[k, _SPREAD]
            work[count, 2] = _trust(people, k)
            count += 1
        elif k == 0:
            return False
    others = count - 1
    if others < MIN_OTHERS:
        return False
    for width in range(2):
        own = own_weight = usual = usual_weight = 0.0
        for k in range(1, count):
            own += work[k, 2] * _bump(work, k, 0, _WIDTHS[width])
            own_weight += work[k, 2]
            for step in range(min(3, others - 1)):  # a few pairs each stand for all
                pair = (k + step) % others + 1
                usual += work[k, 2] * work[pair, 2] * _bump(work, k, pair, _WIDTHS[width])
                usual_weight += work[k, 2] * work[pair, 2]
        row[2 * width] = math.log(own / own_weight + 0.01)
        row[2 * width + 1] = math.log(usual / usual_weight + 0.01)
    row[_OFF_CENTRE] = row[_OFF_CENTRE + 1] = 0.0
    for k in range(count):
        away = min(math.sqrt(work[k, 0] ** 2 + work[k, 1] ** 2), 3.0)
        row[_OFF_CENTRE + (k > 0)] += away / others if k else away
    row[_FEW] = 1 / others
    return True


@subroutine
def _bump(work: Floats, first: int, second: int, width: float) -> float:
    apart = (work[first, 0] - work[second, 0]) ** 2 + (work[first, 1] - work[second, 1]) ** 2
    return (width**2 / (width**2 + apart)) ** 2


@subroutine
def _heading(
    recent: Floats, at: int, frames: int, k: int, people: Floats
) -> tuple[float, float, float]:
    """Person ``k``'s movement as x, y and length, shrunk to under 1. NaN if gaze was lost."""
    now, then = at % _HELD, (at - frames) % _HELD
    x, y = recent[now, k, 0] - recent[then, k, 0], recent[now, k, 1] - recent[then, k, 1]
    length = math.sqrt(x * x + y * y)
    unit = length + _STILL * people[k, _SPREAD]
    return x / unit, y / unit, length / unit


@subroutine
def _movements(
    recent: Floats, mine: int, theirs: int, frames: int, people: Floats, row: Floats
) -> None:
    """Whether the viewer moves as the others do, and as much."""
    own_x, own_y, own_length = _heading(recent, mine, frames, 0, people)
    x = y = length = weight = squares = weights_squared = 0.0
    for k in range(1, len(people)):
        its_x, its_y, its_length = _heading(recent, theirs, frames, k, people)
        if not np.isnan(its_length):
            trust = _trust(people, k)
            x, y, length = x + trust * its_x, y + trust * its_y, length + trust * its_length
            weight, weights_squared = weight + trust, weights_squared + trust**2
            squares += (trust * its_length) ** 2
    pairs = weight**2 - weights_squared
    if pairs > 1e-9 and not np.isnan(own_length):
        row[0], row[1] = (own_x * x + own_y * y) / weight, (x * x + y * y - squares) / pairs
        row[2], row[3] = own_length, length / weight


@subroutine
def _headings(
    recent: Floats, at: int, frames: int, people: Floats, work: Floats, out: Floats
) -> None:
    """Put the viewer's movement and the group's into ``out``, and note who moved with the rest."""
    x = y = count = trusted_x = trusted_y = weight = 0.0
    for k in range(len(people)):
        its_x, its_y, length = _heading(recent, at, frames, k, people)
        work[k, 0], work[k, 1] = its_x, its_y
        if k and not np.isnan(length):
            trust = _trust(people, k)
            x, y, count = x + its_x, y + its_y, count + 1
            trusted_x, trusted_y = trusted_x + trust * its_x, trusted_y + trust * its_y
            weight += trust
    enough = count >= MIN_OTHERS
    out[0, 0], out[0, 1] = (0.0, 0.0) if np.isnan(work[0, 0]) else (work[0, 0], work[0, 1])
    out[1, 0], out[1, 1] = (trusted_x / weight, trusted_y / weight) if enough else (0.0, 0.0)
    for k in range(1, len(people)):
        if enough and not np.isnan(work[k, 0] + recent[at % _HELD, 0, 0]):
            along = work[k, 0] * (x - work[k, 0]) + work[k, 1] * (y - work[k, 1])
            people[k, _AGREEMENT] = people[k, _AGREEMENT] * _KEPT**0.5 + along / (count - 1)
