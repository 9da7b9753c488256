"""Samples from fixations and blinks, as many kinds of tracker would have measured them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import Floats, saccade_seconds
from streamgaze.training.head_movement import emulate


class Scanpath(NamedTuple):
    """A tracker's events, in seconds and degrees."""

    fixations: Floats
    """(n, 8) rows in time order: start, end, then x and y of the mean, the start and the end."""
    blinks: Floats | None = None
    """(k, 2) starts and ends of any loss of the pupil. None where they were not recorded."""

    @classmethod
    def of_places(cls, spans: Floats, places: Floats, blinks: Floats | None = None) -> "Scanpath":
        """From (n, 2) starts and ends, and the (n, 2) places at which gaze rests."""
        return cls(np.column_stack([spans, places, places, places]), blinks)

    def between(self, start: float, end: float) -> "Scanpath":
        """The events that reach into a span of time."""

        def overlapping(rows: Floats) -> Floats:
            return rows[(rows[:, 1] > start) & (rows[:, 0] < end)]

        blinks = None if self.blinks is None else overlapping(self.blinks)
        return Scanpath(overlapping(self.fixations), blinks)


@dataclass(frozen=True)
class Setup:
    """A tracker and a scene. The defaults are a good desktop tracker. None of it is real data."""

    rate: float = 120
    noise: float = 0.05
    """Degrees, for each sample and axis."""
    tremor: float = 0
    """Degrees of slower noise, which averaging does not remove."""
    spikes: float = 0
    """Times a second that one sample is a degree or so astray."""
    blur: float = 0
    """Seconds over which the tracker averages gaze."""
    scale: float = 1
    drift: float = 0.5
    """0 holds each fixation at its mean; 1 runs it from where it began to where it ended."""
    glide: bool = True
    """Whether gaze crosses a gap between fixations slowly, or rests and then jumps."""
    blinks: bool = True
    """Whether the tracker reports blinks."""
    lid: float = 0
    """How much of the lid's movement around a blink is also lost."""
    dip: float = 0
    """Degrees by which the lid drags gaze down."""
    added_blinks: float = 0
    """Blinks a second, at random times, for a scanpath whose own were not recorded."""
    head: str | None = None
    """An EMULATE preset."""
    sway: float = 0
    """Degrees a second of quicker head movement, as in walking."""
    losses: float = 0
    """Times a second that tracking is lost, for anything from a sample to seconds."""

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Setup":
        """A setup that knows nothing of the label."""

        def sometimes(share: float, low: float, high: float) -> float:
            return random.uniform(low, high) if random.random() < share else 0.0

        return cls(
            rate=(30, 30, 50, 60, 60, 90, 120, 120, 200, 250)[random.integers(10)],
            noise=0.01 * 30 ** random.random() ** 1.2,
            tremor=sometimes(0.2, 0, 0.2),
            spikes=sometimes(0.1, 0, 1.5),
            blur=sometimes(0.15, 0.02, 0.1),
            scale=np.exp(random.uniform(-0.2, 0.2) + sometimes(0.15, 0, 0.7)),
            drift=sometimes(0.6, 0, 1),
            glide=random.random() < 0.5,
            blinks=random.random() < 0.65,
            lid=sometimes(0.25, 0, 1),
            dip=sometimes(0.12, 0, 4),
            added_blinks=sometimes(0.5, 0.1, 0.8),
            head=("dynamic", "dynamic-high", *[None] * 6)[random.integers(8)],
            sway=sometimes(0.15, 0, 15),
            losses=sometimes(0.25, 0, 1.2),
        )


def render(
    scanpath: Scanpath, start: float, end: float, setup: Setup, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Times from ``start`` to ``end``, and (n, 6) samples of one eye with no pupil.

    Gaps between fixations are filled. Gaze is missing only in blinks and the setup's losses.
    """
    time = np.arange(start, end, 1 / setup.rate)
    blinks = scanpath.blinks
    if blinks is None:
        blinks = random_blinks(start, end, setup.added_blinks, random)
    return time, measure(time, trace(scanpath, time, setup), blinks, setup, random)


def trace(scanpath: Scanpath, time: Floats, setup: Setup) -> Floats:
    """(n, 2): where the eye points at each time."""
    fixations = scanpath.fixations
    knots = np.maximum.accumulate(fixations[:, :2].ravel())
    places = np.repeat(fixations[:, 2:4], 2, axis=0)
    places += setup.drift * (fixations[:, 4:].reshape(-1, 2) - places).clip(-2, 2)
    if not setup.glide:
        flight = saccade_seconds(np.hypot(*(places[2::2] - places[1:-1:2]).T))
        spare = (knots[2::2] - knots[1:-1:2] - flight).clip(0)
        knots[1:-1:2] += spare / 2
        knots[2::2] -= spare / 2
    count = np.arange(len(knots))
    progress = np.interp(time, knots, count)
    moving = progress.astype(int) % 2 == 1
    progress[moving] -= np.sin(2 * np.pi * progress[moving]) / (2 * np.pi)
    return np.column_stack([np.interp(progress, count, axis) for axis in places.T])


def measure(
    time: Floats, position: Floats, blinks: Floats, setup: Setup, random: np.random.Generator
) -> Floats:
    """The (n, 6) samples that a tracker gives of an eye's (n, 2) ``position``."""
    samples = np.full((len(time), 6), np.nan)
    samples[:, :2] = position * setup.scale
    if setup.sway:
        samples[:, :2] += _sway(time, setup.sway, random)
    if setup.head:
        samples = emulate(time, samples, setup.head, seed=random, head_mounted=True)
    seen = samples[:, :2]
    if setup.dip:
        seen[:, 1] -= setup.dip * _averaged(_within(time, blinks).astype(float), 0.08 * setup.rate)
    if setup.blur:
        seen[:] = _averaged(seen, setup.blur * setup.rate)
    seen += setup.noise * random.standard_normal(seen.shape)
    if setup.tremor:
        span = max(0.15 * setup.rate, 1)
        seen += setup.tremor * span**0.5 * _averaged(random.standard_normal(seen.shape), span)
    if setup.spikes:
        astray = random.random(len(time)) < setup.spikes / setup.rate
        seen[astray] += random.laplace(0, 1, (astray.sum(), 2))
    if setup.blinks:
        samples[_within(time, blinks + setup.lid * np.array([-0.03, 0.06]))] = np.nan
    return lose(time, samples, setup.losses, random) if setup.losses else samples


def lose(time: Floats, samples: Floats, losses: float, random: np.random.Generator) -> Floats:
    """``samples`` as from a slipping headset, with ``losses`` holes a second, 15 ms to 2 s long."""
    starts = random.uniform(time[0], time[-1], random.poisson(losses * (time[-1] - time[0])))
    lengths = 0.015 * 130 ** random.random(len(starts)) ** 1.7
    samples[_within(time, np.column_stack([starts, starts + lengths]))] = np.nan
    return samples


def random_blinks(start: float, end: float, rate: float, random: np.random.Generator) -> Floats:
    """(k, 2) starts and ends of ``rate`` blinks a second."""
    starts = random.uniform(start, end, random.poisson(rate * (end - start)))
    return np.column_stack([starts, starts + random.lognormal(np.log(0.13), 0.4, len(starts))])


def _averaged(values: Floats, count: float) -> Floats:
    from scipy.ndimage import convolve1d

    size = max(1, round(count))
    return convolve1d(values, np.full(size, 1 / size), axis=0, mode="nearest")


def _sway(time: Floats, speed: float, random: np.random.Generator) -> Floats:
    coarse = np.arange(time[0], time[-1] + 0.02, 0.02)
    turns = 2 * np.pi * random.uniform(0.2, 2.2, (2, 4, 1))
    waves = np.sin(turns * coarse + random.uniform(0, 2 * np.pi, turns.shape)) / turns
    return np.column_stack([np.interp(time, coarse, axis) for axis in speed / 2 * waves.sum(1)])


def _within(time: Floats, spans: Floats) -> NDArray[np.bool_]:
    begun, over = (np.searchsorted(np.sort(edge), time, "right") for edge in spans.T)
    return begun > over
