"""Saccades: bursts of speed that stand out from the slow movement and the noise around them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamgaze.analysis.eye_events.trace import Indices, Mask, Points, Trace, covered, runs
from streamgaze.gaze import Floats

_LONGEST_FLANK = 0.15
"""Seconds from a saccade's peak within which it starts and ends."""


@dataclass(frozen=True)
class Thresholds:
    """Seconds, degrees and degrees a second; set on the tuning people of ``recipes/events``."""

    smoothing: float = 0.012
    """Bursts are found in the velocity between the mean positions of two spans this long."""
    fine_smoothing: float = 0.004
    """The same for a saccade's start, end and peak velocity,"""
    fine_noise: float = 10.0
    """and up to twice as long where the noise of that velocity would be more than this."""
    slow_span: float = 0.25
    """The median velocity over this long is pursuit, drift or the answer to a head turn."""
    noise_span: float = 1.0
    """The median of the remaining speed over this long is the noise."""
    peak_speed: float = 13.0
    peak_to_noise: float = 3.0
    peak_to_slow: float = 0.4
    peak_to_surroundings: float = 3.0
    """How many times faster a saccade is than the gaze just before and after it."""
    small: float = 0.5
    """A burst of this size must stand out twice as much, since noise makes many."""
    surroundings: float = 0.1
    amplitude: float = 0.2
    abrupt: float = 0.004
    """A burst that covers its distance in less is the tracker's estimate jumping,"""
    jump: float = 2.0
    """unless it is larger than this."""
    edge_speed: float = 15.0
    edge_share: float = 0.05
    """A saccade lasts while it is above ``edge_speed`` and this share of its peak."""
    oscillation: float = 0.05
    """A smaller burst within this long of a saccade is the eye's wobble after it."""
    bridged: float = 0.019
    """Losses up to this long interrupt nothing."""
    dropout: float = 0.05
    """Nor does a loss shorter than this, with the eyelid's movement counted in."""
    lid_closing: float = 0.03
    lid_opening: float = 0.06
    """Bursts this close before and after a loss are the eyelid's."""


class Movements(NamedTuple):
    """Saccades, as indices into a trace, and where the trace does not show the eye."""

    starts: Indices
    ends: Indices
    settled: Indices
    """Where the oscillation after each has ended."""
    peaks: Floats
    """Degrees a second."""
    hidden: Mask
    """Losses, with the false movement that the eyelid makes around them."""


class _SpeedBursts(NamedTuple):
    """Indices of each burst's start, peak and end, and the size of it beyond slow movement."""

    starts: Indices
    tops: Indices
    ends: Indices
    sizes: Floats

    def only(self, kept: Mask) -> "_SpeedBursts":
        return _SpeedBursts(self.starts[kept], self.tops[kept], self.ends[kept], self.sizes[kept])


def find_movements(trace: Trace, limits: Thresholds) -> Movements:
    """The saccades of a trace. `docs/events.md` describes the method."""
    velocity = _velocity(trace, limits.smoothing)
    slow = _slow(velocity, trace, limits.slow_span)
    fast = velocity - slow
    speed = np.abs(fast)
    bursts = _bursts(trace, fast, speed, slow, limits)
    hidden = _hidden(trace, bursts, limits)
    bursts = bursts.only(~hidden[bursts.tops])

    fine = _velocity(trace, _fine_smoothing(trace, limits))
    peaks = _largest(np.abs(fine), bursts.starts, bursts.ends)
    edge = np.maximum(np.minimum(limits.edge_speed, peaks / 3), limits.edge_share * peaks)
    starts, ends = _extent(trace, fine - slow, bursts.tops, fast[bursts.tops], edge)
    starts, ends = np.maximum(starts, bursts.starts), np.minimum(ends, bursts.ends)
    plausible = _plausible(trace, bursts, speed, limits)
    kept, settled = _without_oscillations(
        starts, ends, bursts.sizes, plausible, limits.oscillation / trace.step
    )
    return Movements(starts[kept], ends[kept], settled, peaks[kept], hidden)


def _bursts(
    trace: Trace, fast: Points, speed: Floats, slow: Points, limits: Thresholds
) -> _SpeedBursts:
    """Peaks of speed that are high enough, and the highest of their own movement."""
    inner = speed[1:-1]
    tops = 1 + np.flatnonzero(
        (inner > limits.peak_speed) & (inner > speed[:-2]) & (inner >= speed[2:])
    )
    seen = np.flatnonzero(~trace.lost)
    noise = _running_median(speed[seen], trace, limits.noise_span, 31)
    noise = noise[np.searchsorted(seen, tops).clip(max=len(seen) - 1)]
    needed = np.hypot(limits.peak_to_noise * noise, limits.peak_speed)
    high = speed[tops] > needed + limits.peak_to_slow * np.abs(slow[tops])
    tops, noise = tops[high], noise[high]
    starts, ends = _extent(trace, fast, tops, fast[tops], np.maximum(2 * noise, speed[tops] / 10))
    moved = trace.position[ends] - trace.position[starts]
    sizes = np.abs(moved - slow[tops] * (ends - starts) * trace.step)
    return _SpeedBursts(starts, tops, ends, sizes).only(
        _largest(speed, starts, ends) <= speed[tops]
    )


def _extent(
    trace: Trace, velocity: Points, tops: Indices, heading: Points, edge: Floats
) -> tuple[Indices, Indices]:
    """From each top, back and forth for as long as the eye keeps its heading above ``edge``."""
    reach = np.arange(1, trace.samples(_LONGEST_FLANK) + 2)
    turn = (np.conj(heading) / np.abs(heading))[:, None]
    padded = np.concatenate([velocity[:-1], np.zeros(len(reach))])
    flanks = []
    for side in (-1, 1):
        slower = (padded[tops[:, None] + side * reach] * turn).real < edge[:, None]
        slower[:, -1] = True
        flanks.append(slower.argmax(axis=1))
    return tops - flanks[0], tops + flanks[1] + 1


def _hidden(trace: Trace, bursts: _SpeedBursts, limits: Thresholds) -> Mask:
    """Each loss, widened through the bursts that follow one another up to it and away from it."""
    length = len(trace.lost)
    first, last = runs(trace.lost)
    long = (last - first) * trace.step > limits.bridged
    if not long.any():
        return np.zeros(length, bool)
    first, last = first[long], last[long]
    starts, ends = np.concatenate([first, bursts.starts]), np.concatenate([last, bursts.ends])
    order = np.argsort(starts, kind="stable")
    starts, ends, is_loss = starts[order], ends[order], order < len(first)
    reach = ends + np.where(is_loss, limits.lid_opening, limits.lid_closing) / trace.step
    apart = starts[1:] > np.maximum.accumulate(reach)[:-1]
    chains = np.flatnonzero(np.concatenate([[True], apart]))
    starts, ends = starts[chains], np.maximum.reduceat(ends, chains)
    hides = np.logical_or.reduceat(is_loss, chains) & (
        ends - starts >= trace.samples(limits.dropout)
    )
    return covered(starts[hides], ends[hides], length)


def _plausible(trace: Trace, bursts: _SpeedBursts, speed: Floats, limits: Thresholds) -> Mask:
    """Which bursts are large enough, gradual enough, and stand out from their surroundings."""
    starts, tops, ends, sizes = bursts
    span, wait = max(2, trace.samples(limits.surroundings)), trace.samples(limits.oscillation)
    probes = np.arange(1, span + 1, max(1, span // 12))
    before = speed.take(starts[:, None] - probes, mode="clip")
    after = speed.take(ends[:, None] + wait + probes, mode="clip")
    unrest = np.minimum(np.hstack([before, after]), speed[tops, None] / 2).mean(axis=1)
    steps = np.abs(np.diff(trace.position, append=trace.position[-1]))
    jitter = steps.take(starts[:, None] - probes, mode="clip").mean(axis=1)
    gradual = _largest(steps, starts, ends) - 2 * jitter < sizes * trace.step / limits.abrupt
    clear = speed[tops] * sizes > limits.peak_to_surroundings * unrest * (sizes + limits.small)
    return (sizes > limits.amplitude) & clear & (gradual | (sizes > limits.jump))


def _without_oscillations(
    starts: Indices, ends: Indices, sizes: Floats, plausible: Mask, within: float
) -> tuple[Indices, Indices]:
    """The bursts that are saccades, and where the oscillation after each has ended."""
    kept: list[int] = []
    settled: list[int] = []
    end_before, size_before = -np.inf, 0.0
    rows = zip(starts.tolist(), ends.tolist(), sizes.tolist(), plausible.tolist())
    for index, (start, end, size, is_plausible) in enumerate(rows):
        if start - end_before < within and size < size_before:
            settled[-1] = max(settled[-1], end)
        elif is_plausible:
            if start - end_before < within / 2:  # the one before was this one's run-up
                del kept[-1], settled[-1]
            if settled:
                settled[-1] = min(settled[-1], start)
            kept.append(index)
            settled.append(end)
            end_before, size_before = end, size
    return np.array(kept, np.intp), np.array(settled, np.intp)


def _fine_smoothing(trace: Trace, limits: Thresholds) -> float:
    position, stride = trace.position, len(trace.position) // 500 + 1
    bends = position[:-2:stride] - 2 * position[1:-1:stride] + position[2::stride]
    # White noise of s degrees gives a median bend of 2.9 s, and over r steps a velocity noise of
    # s * sqrt(2 / r**3) / step.
    noise = np.sort(np.abs(bends))[len(bends) // 2] / 2.9 if len(bends) else 0.0
    needed = (2 * trace.step * (noise / limits.fine_noise) ** 2) ** (1 / 3)
    return min(max(needed, limits.fine_smoothing), 2 * limits.fine_smoothing)


def _velocity(trace: Trace, seconds: float) -> Points:
    """Between the mean position up to each sample and the mean position after it."""
    reach, position = max(1, trace.samples(seconds)), trace.position
    padded = np.concatenate([[position[0]] * reach, position, [position[-1]] * reach])
    steps = np.cumsum(padded[reach:] - padded[:-reach])
    return (steps[reach:] - steps[:-reach]) * (1 / (reach**2 * trace.step))


def _slow(velocity: Points, trace: Trace, seconds: float) -> Points:
    slow = _running_median(velocity.real, trace, seconds, 15).astype(np.complex128)
    slow.imag = _running_median(velocity.imag, trace, seconds, 15)
    return slow


def _running_median(values: Floats, trace: Trace, seconds: float, points: int) -> Floats:
    """The median over ``seconds`` around each value, from about ``points`` of them."""
    stride = max(1, trace.samples(seconds / points))
    half = max(2, trace.samples(seconds / 2 / stride))
    around = sliding_window_view(np.pad(values[::stride], half, "reflect"), 2 * half + 1)
    return np.sort(around)[:, half].repeat(stride)[: len(values)]


def _largest(values: Floats, starts: Indices, ends: Indices) -> Floats:
    return np.maximum.reduceat(values, np.column_stack([starts, ends]).ravel())[::2]
