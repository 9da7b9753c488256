"""Whether a viewer is watching what the group watched, in step and on the same axes.

Even an absent-minded viewer moves their eyes with the group more often than chance. Gaze at
another video, or with an axis mirrored, does not. So the reference is used only once that much is
shown, and a mistake in the set-up is never read as inattention.
"""

import math
from enum import IntEnum

import numpy as np

from streamgaze.gaze import Floats
from streamgaze.reference.measuring.frames import RATE
from streamgaze.windows.compiled import subroutine

MAX_LAG = 2 * RATE
"""Frames by which a start may be off and still be corrected."""
FURTHEST = 30 * RATE
"""Frames within which a viewer is found to be out of step, as after a video has stalled."""


class Match(IntEnum):
    """What the gaze so far says."""

    UNDECIDED = 0
    FOLLOWS = 1
    UNRELATED = 2
    MIRRORED_X = 3
    MIRRORED_Y = 4
    TURNED = 5
    OUT_OF_STEP = 6
    WANDERING = 7


MISMATCHES = {
    Match.UNDECIDED: "not yet seen to follow the stimulus",
    Match.UNRELATED: "the gaze does not follow the stimulus",
    Match.MIRRORED_X: "left and right are mirrored",
    Match.MIRRORED_Y: "up and down are mirrored",
    Match.TURNED: "the axes are turned or swapped",
    Match.WANDERING: "the gaze wanders as it does when the head turns",
    Match.OUT_OF_STEP: f"the gaze is {MAX_LAG / RATE:g} s or more out of step with the stimulus",
}

_KEPT = math.exp(-1 / (100 * RATE))
_LATELY_KEPT = math.exp(-1 / (15 * RATE))
_PATIENCE = 30 * RATE
# Bars for a sum of products over its own root of squares. Between unrelated videos that has a
# standard deviation of about 2, as neighbouring frames are alike.
_FOLLOWS, _STILL_FOLLOWS, _CERTAIN, _AGAINST, _BETTER = 5.4, 4.6, 7.0, 2.5, 1.0
_SLIPPED, _MUCH_BETTER, _SAME_LAG = 8.7, 4.0, RATE // 2
_SIGNS_KEPT, _SIGNS_PRIOR = math.exp(-1 / (60 * RATE)), 20
# From a logistic regression that tells video viewers with simulated head movement from the rest.
_SIGN_WEIGHTS, _WANDERS, _STILL_WANDERS = (44.0, 26.0, -3.5), 3.6, 2.0
_SLANT = 0.25  # the tangent of the angle by which axes may be turned

_XX, _YY, _XY, _YX, _XX_SQUARED, _YY_SQUARED, _SEEN, WANDERS, MATCH, LAG = range(10)


def no_evidence() -> tuple[Floats, Floats]:
    """What ``weigh`` adds to: sums and squares at each lag, so far and lately; a tally by axis."""
    return np.zeros((4, 2 * FURTHEST + 1)), np.zeros(LAG + 1)


@subroutine
def weigh(headings: Floats, at: int, by_lag: Floats, tally: Floats) -> None:
    """Add frame ``at`` to the evidence, and set ``tally[LAG]`` and ``tally[MATCH]``.

    ``headings`` is a ring of frames, each with the viewer's and the group's movement over two
    spans of time: (frames, 2, 2, 2).
    """
    lately = best = FURTHEST
    now = at % len(headings)
    for slot in range(2 * FURTHEST + 1):
        then = now - abs(slot - FURTHEST)  # below 0, it counts from the ring's end
        mine, theirs = (now, then) if slot > FURTHEST else (then, now)
        along = 0.0
        for span in range(2):
            for axis in range(2):
                along += headings[mine, 0, span, axis] * headings[theirs, 1, span, axis]
        for row, kept in ((0, _KEPT), (2, _LATELY_KEPT)):
            by_lag[row, slot] = by_lag[row, slot] * kept + along
            by_lag[row + 1, slot] = by_lag[row + 1, slot] * kept**2 + along**2
    for slot in range(2 * FURTHEST + 1):
        if by_lag[2, slot] > by_lag[2, lately]:
            lately = slot
    slipped = _has_slipped(by_lag, lately, FURTHEST + int(tally[LAG]), tally)
    for slot in range(FURTHEST - MAX_LAG, FURTHEST + MAX_LAG + 1):
        if by_lag[0, slot] > by_lag[0, best]:
            best = slot
    for axis in range(2):
        along = _product(headings, at, int(tally[LAG]), axis, axis)
        across = _product(headings, at, int(tally[LAG]), axis, 1 - axis)
        tally[_XX + axis] = tally[_XX + axis] * _KEPT + along
        tally[_XY + axis] = tally[_XY + axis] * _KEPT + across
        tally[_XX_SQUARED + axis] = tally[_XX_SQUARED + axis] * _KEPT**2 + along**2
    tally[_SEEN] += headings[now, 0, 0, 0] * headings[now, 1, 0, 0] != 0

    total, noise = by_lag[0, best], math.sqrt(by_lag[1, best])
    shifted = total > _CERTAIN * noise and total - by_lag[0, FURTHEST] > _BETTER * noise
    slot = best if shifted else FURTHEST
    tally[LAG] = slot - FURTHEST
    if abs(tally[LAG]) == MAX_LAG or (slipped and abs(lately - FURTHEST) >= MAX_LAG):
        tally[MATCH] = Match.OUT_OF_STEP.value
    else:
        tally[MATCH] = _decide(by_lag[0, slot], math.sqrt(by_lag[1, slot]), tally)


@subroutine
def _has_slipped(by_lag: Floats, lately: int, slot: int, tally: Floats) -> bool:
    """Whether the viewer has lately followed at another lag. Earlier evidence is then dropped."""
    total, noise = by_lag[2, lately], math.sqrt(by_lag[3, lately])
    if (
        abs(lately - slot) <= _SAME_LAG
        or total <= _SLIPPED * noise
        or total - by_lag[2, slot] <= _MUCH_BETTER * noise
    ):
        return False
    for each in range(by_lag.shape[1]):
        by_lag[0, each], by_lag[1, each] = by_lag[2, each], by_lag[3, each]
    for each in range(_SEEN):
        tally[each] = 0
    return True


@subroutine
def _product(headings: Floats, at: int, lag: int, own_axis: int, axis: int) -> float:
    own = headings[(at - max(-lag, 0)) % len(headings), 0]
    group = headings[(at - max(lag, 0)) % len(headings), 1]
    return own[0, own_axis] * group[0, axis] + own[1, own_axis] * group[1, axis]


@subroutine
def _decide(total: float, noise: float, tally: Floats) -> int:
    x = tally[_XX] / (math.sqrt(tally[_XX_SQUARED]) + 1e-9)
    y = tally[_YY] / (math.sqrt(tally[_YY_SQUARED]) + 1e-9)
    along = abs(tally[_XX]) + abs(tally[_YY])
    turned = max(
        abs(tally[_XY] - tally[_YX]) - _SLANT * along, abs(tally[_XY] + tally[_YX]) - along
    )
    if min(x, y) < -_CERTAIN:
        return Match.MIRRORED_X.value if x < y else Match.MIRRORED_Y.value
    if turned > _CERTAIN * noise:
        return Match.TURNED.value
    bar = _STILL_FOLLOWS if tally[MATCH] == Match.FOLLOWS.value else _FOLLOWS
    if total > bar * noise and min(x, y) > -_AGAINST and turned < _AGAINST * noise:
        return Match.FOLLOWS.value
    if tally[MATCH] == Match.OUT_OF_STEP.value:  # which says more than that it is unrelated
        return Match.OUT_OF_STEP.value
    return Match.UNDECIDED.value if tally[_SEEN] < _PATIENCE else Match.UNRELATED.value


@subroutine
def watch_head(glides: float, together: float, nearby: float, signs: Floats, tally: Floats) -> None:
    """Set ``tally[WANDERS]`` for gaze that turns with a head, though nothing says so.

    Such gaze glides through its fixations, and moves with the group's without being near it. Each
    sign is this frame's excess over the group's own, or NaN. ``signs`` (3, 2) holds their sums.
    """
    score = 0.0
    for k, sign in enumerate((glides, together, nearby)):
        known = not np.isnan(sign)
        signs[k, 0] = signs[k, 0] * _SIGNS_KEPT + (sign if known else 0.0)
        signs[k, 1] = signs[k, 1] * _SIGNS_KEPT + known
        score += _SIGN_WEIGHTS[k] * signs[k, 0] / (signs[k, 1] + _SIGNS_PRIOR)
    tally[WANDERS] = score > (_STILL_WANDERS if tally[WANDERS] else _WANDERS)
