"""How gaze flows, measured with no threshold and at every sample.

Each feature is a mean of smooth functions of the gaze, so that neither noise near a threshold nor
the place of the sampling grid can tip it. A step of size d counts as d² / (d² + s²) at scale s.
"""

import math

import numpy as np

from streamgaze.features.events import cyclopean
from streamgaze.features.registry import Family, register, slots
from streamgaze.gaze import Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import finite_subroutine, kernel, subroutine

LAGS = (0.05, 0.2, 0.6, 1.5)
"""Seconds over which gaze is compared with itself."""
SCALES = (0.35, 1.0, 3.0, 9.0)
"""Degrees."""
JUMP_SCALES = (0.18, 0.4, 0.9, 2.0, 4.5, 10.0)
REACH = 0.05
"""Seconds over which a jump is measured, and at which slow movement is taken on each side."""
GLIDE_SPEEDS = (2.0, 6.0, 18.0)
"""Degrees a second."""
GLIDE_LAG = 0.15

_WAYS = ("rate", "level", "oblique", "right", "up")
_RESTS = ("root", "mean", "brief", "long")
_TURNS = ("mean", "square", "cube")
FLOW_FEATURES = (
    *(f"flow_{axis}_{1000 * t:g}ms_{s:g}" for t in LAGS for axis in "xy" for s in SCALES),
    *(f"jump_{name}_{s:g}" for s in JUMP_SCALES for name in _WAYS),
    *(f"rest_{name}_{s:g}" for s in JUMP_SCALES[:-1] for name in _RESTS),
    *(f"turn_{name}_{s:g}" for s in JUMP_SCALES[1:4] for name in _TURNS),
    *(f"glide_{speed:g}" for speed in GLIDE_SPEEDS),
    *("glide_right", "glide_up", "glide_steady"),
    *(f"extent_{name}_{axis}" for axis in "xy" for name in ("std", "mean", "skew", "trend")),
    "flow_unrest",
)
_AT, _COUNT = slots(FLOW_FEATURES), len(FLOW_FEATURES)
_WAY, _REST, _TURN = slots(_WAYS), slots(_RESTS), slots(_TURNS)
_FLOWS, _JUMPS, _RESTING, _TURNING, _GLIDES = (
    next(k for k, name in enumerate(FLOW_FEATURES) if name.startswith(stem))
    for stem in ("flow", "jump", "rest", "turn", "glide")
)


def flow_values(window: Window) -> Floats:
    return _flow(window.samples, float(window.rate))


FLOW = register(Family("flow", FLOW_FEATURES, flow_values))


@kernel
def _flow(samples: Floats, rate: float) -> Floats:
    out = np.zeros(_COUNT)
    x, y = cyclopean(samples)
    seen, known = _fill(x, y)
    if known < 8:
        return out
    x, y = _smoothed(x), _smoothed(y)
    for k in range(len(LAGS)):
        lag = min(max(1, round(LAGS[k] * rate)), len(x) // 2)
        _apart(x, seen, lag, out[_FLOWS + 2 * k * len(SCALES) :])
        _apart(y, seen, lag, out[_FLOWS + (2 * k + 1) * len(SCALES) :])
    _jumps(x, y, seen, known / rate, rate, out)
    _glides(x, y, seen, rate, out)
    _extent(x, seen, out[_AT.extent_std_x :])
    _extent(y, seen, out[_AT.extent_std_y :])
    return out


@subroutine
def _fill(x: Floats, y: Floats) -> tuple[Floats, int]:
    """Fill holes as if gaze had jumped in their middle. Gives 1s where there was none, counted."""
    n, i, known = len(x), 0, 0
    seen = np.zeros(n)
    while i < n:
        first = i
        while i < n and x[i] != x[i]:
            i += 1
        for j in range(first, i):
            source = first - 1 if first and (i == n or 2 * j < first + i) else min(i, n - 1)
            x[j], y[j] = x[source], y[source]
        if i < n:
            seen[i], known = 1.0, known + 1
        i += 1
    return seen, known


@finite_subroutine
def _smoothed(x: Floats) -> Floats:
    """A median of three, which removes a stray sample, and then a light mean."""
    middle, out = x.copy(), x.copy()
    for i in range(1, len(x) - 1):
        middle[i] = max(min(x[i - 1], x[i]), min(max(x[i - 1], x[i]), x[i + 1]))
    for i in range(1, len(x) - 1):
        out[i] = (middle[i - 1] + 2 * middle[i] + middle[i + 1]) / 4
    return out


@finite_subroutine
def _apart(x: Floats, seen: Floats, lag: int, out: Floats) -> None:
    later, also_seen = x[lag:], seen[lag:]
    for k in range(len(SCALES)):
        total, weight, scale = 0.0, 1e-9, SCALES[k] ** 2
        for i in range(len(later)):
            square, both = (later[i] - x[i]) ** 2, seen[i] * also_seen[i]
            total += both * square / (square + scale)
            weight += both
        out[k] = math.sqrt(total / weight)


@finite_subroutine
def _jumps(x: Floats, y: Floats, seen: Floats, seconds: float, rate: float, out: Floats) -> None:
    """Steps beyond the slow movement on both sides of them, and the rests between those."""
    reach = max(1, round(REACH * rate))
    count = len(x) - 3 * reach
    if count < 1:
        return
    across, upward = _beyond_slow(x, reach, count), _beyond_slow(y, reach, count)
    squares, shares = np.empty(count), np.empty(count)
    calm, weight = 0.0, 1e-9
    for i in range(count):
        squares[i] = across[i] ** 2 + upward[i] ** 2
        size = math.sqrt(squares[i] + 1e-12)
        across[i], upward[i] = across[i] / size, upward[i] / size
        own = seen[i + reach] / (squares[i] + 0.25)
        calm, weight = calm + own * squares[i], weight + own
    out[_AT.flow_unrest] = math.log(calm / weight + 0.002) / 2
    for k in range(len(JUMP_SCALES)):
        scale = JUMP_SCALES[k] ** 4
        total, level, oblique, right, up = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(count):
            share = shares[i] = squares[i] ** 2 / (squares[i] ** 2 + scale)
            total += share
            level += share * (across[i] ** 2 - upward[i] ** 2)
            oblique += share * abs(across[i] * upward[i])
            right, up = right + share * across[i], up + share * upward[i]
        ways = out[_JUMPS + k * len(_WAYS) :]
        ways[_WAY.rate] = math.sqrt(total / reach / seconds)
        total += 2 * reach
        ways[_WAY.level], ways[_WAY.oblique] = level / total, oblique / total
        ways[_WAY.right], ways[_WAY.up] = right / total, up / total
        if k < len(JUMP_SCALES) - 1:
            _rests(shares, seen[reach:], rate, out[_RESTING + k * len(_RESTS) :])
        if 1 <= k < 4:
            _turns(shares, across, upward, reach, out[_TURNING + (k - 1) * len(_TURNS) :])


@finite_subroutine
def _steps(x: Floats, lag: int, unit: float) -> Floats:
    later = x[lag:]
    steps = np.empty(len(later))
    for i in range(len(later)):
        steps[i] = (later[i] - x[i]) / unit
    return steps


@finite_subroutine
def _beyond_slow(x: Floats, reach: int, count: int) -> Floats:
    """Each step, less the smaller of its two neighbours where they agree."""
    steps = _steps(x, reach, 1.0)
    middle, last, out = steps[reach:], steps[2 * reach :], np.empty(count)
    for i in range(count):
        slow = max(min(steps[i], last[i]), min(max(steps[i], last[i]), 0.0))
        out[i] = middle[i] - slow
    return out


@finite_subroutine
def _rests(jumps: Floats, seen: Floats, rate: float, out: Floats) -> None:
    """The time since the last jump, which each sample's share of a jump wears away."""
    age, weight, root, mean, brief, long = 0.0, 1e-9, 0.0, 0.0, 0.0, 0.0
    for i in range(len(jumps)):
        age = (age + seen[i] / rate) * (1 - jumps[i] ** 2)
        weight += seen[i]
        root += seen[i] * math.sqrt(age)
        mean += seen[i] * age
        brief += seen[i] * age**2 / (age**2 + 0.12**2)
        long += seen[i] * age**4 / (age**4 + 0.6**4)
    out[_REST.root], out[_REST.mean] = root / weight, math.log(mean / weight + 0.02)
    out[_REST.brief], out[_REST.long] = brief / weight, math.sqrt(long / weight)


@finite_subroutine
def _turns(jumps: Floats, across: Floats, upward: Floats, reach: int, out: Floats) -> None:
    """Powers of the cosine between each jump and the one before."""
    x, y, weight, mean, square, cube = 0.0, 0.0, 2.0 * reach, 0.0, 0.0, 0.0
    for i in range(len(jumps) - 2 * reach):
        x, y = x + jumps[i] * (across[i] - x), y + jumps[i] * (upward[i] - y)
        later = i + 2 * reach
        cosine, share = x * across[later] + y * upward[later], jumps[later]
        weight, mean = weight + share, mean + share * cosine
        square, cube = square + share * cosine**2, cube + share * cosine**3
    out[_TURN.mean], out[_TURN.square] = mean / weight, square / weight
    out[_TURN.cube] = cube / weight


@finite_subroutine
def _glides(x: Floats, y: Floats, seen: Floats, rate: float, out: Floats) -> None:
    """Movement that keeps its speed and direction, as in pursuit or under a turning head."""
    lag = max(1, round(GLIDE_LAG * rate))
    if len(x) <= 2 * lag:
        return
    vx, vy = _steps(x, lag, GLIDE_LAG), _steps(y, lag, GLIDE_LAG)
    next_x, next_y, later = vx[lag:], vy[lag:], seen[2 * lag :]
    for k in range(len(GLIDE_SPEEDS)):
        total, right, up, steady, weight = 0.0, 0.0, 0.0, 0.0, 1e-9
        for i in range(len(next_x)):
            both = seen[i] * later[i]
            squares = vx[i] ** 2 + vy[i] ** 2 + next_x[i] ** 2 + next_y[i] ** 2
            each = both / (squares + 2 * GLIDE_SPEEDS[k] ** 2)
            alike = 2 * (vx[i] * next_x[i] + vy[i] * next_y[i]) * each
            total, steady, weight = total + alike, steady + alike**3, weight + both
            right += 2 * vx[i] * next_x[i] * each
            up += alike * alike * (vy[i] / (abs(vy[i]) + 2))
        out[_GLIDES + k] = total / weight
        if k == 0:
            out[_AT.glide_right], out[_AT.glide_up] = right / weight, up / weight
            out[_AT.glide_steady] = steady / weight


@finite_subroutine
def _extent(x: Floats, seen: Floats, out: Floats) -> None:
    weight, centre = 0.0, 0.0
    for i in range(len(x)):
        weight, centre = weight + seen[i], centre + x[i] * seen[i]
    centre /= weight
    mean, second, third, trend = 0.0, 0.0, 0.0, 0.0
    for i in range(len(x)):
        off = (x[i] - centre) * seen[i]
        mean, second, third = mean + abs(off), second + off**2, third + off**3
        trend += off * (2 * i / len(x) - 1)
    std = math.sqrt(second / weight)
    out[0], out[1] = math.log(std + 0.1), math.log(mean / weight + 0.1)
    out[2], out[3] = third / weight / (std + 0.5) ** 3, abs(trend) / weight / (std + 0.2)
