"""Simulated gaze that a target dictates, and free gaze that could be mistaken for it."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from streamgaze.gaze import Floats, saccade_seconds
from streamgaze.simulation import simulate
from streamgaze.training.head_movement import emulate
from streamgaze.training.rendering import Scanpath, Setup, measure, random_blinks, trace

Eye = Callable[[Floats, Generator], Floats]
"""Gives the (n, 2) positions of an eye at some times, which start at 0."""
_LEAD = 5.0
"""Seconds that are simulated before the first sample, so that it falls anywhere in a cycle."""


def simulate_eye(eye: Eye, seconds: float, random: Generator) -> tuple[Floats, Floats]:
    """Times and (n, 6) samples of one eye, through a random tracker."""
    setup = Setup.draw(random)
    time = np.arange(0, seconds, 1 / setup.rate) + random.uniform(0, _LEAD)
    blinks = random_blinks(time[0], time[-1], 0.7 * random.random() ** 2, random)
    return time, measure(time, eye(time, random), blinks, setup, random)


def holding(time: Floats, random: Generator) -> Floats:
    """On a cross: drift, and microsaccades that keep returning to it."""
    starts = _moments(time[-1], 1 / random.uniform(0.1, 2.5), 0.6, random)
    places = random.normal(0, 0.02 * 20 ** random.random(), (len(starts), 2))
    places[:, 1] *= random.uniform(0.4, 1)
    drift = random.normal(0, 0.2 * random.random() ** 2, (int(time[-1] * 4) + 2, 2))
    slow = np.column_stack([np.interp(4 * time, np.arange(len(drift)), axis) for axis in drift.T])
    return _jumping(starts, places, time) + slow


def stepping(time: Floats, random: Generator) -> Floats:
    """After a target that jumps: at random, along a grid, to and fro, or out and back."""
    jitter = random.choice([0.03, 0.1, 0.3])
    starts = _moments(time[-1], 0.85 * 4 ** random.random(), jitter, random)
    count, reach = len(starts), 3 * 6 ** random.random()
    targets = random.uniform(-1, 1, (count, 2))
    order = np.arange(count) + random.integers(49)
    match random.integers(6):
        case 0:
            side = random.integers(3, 8)
            targets = np.column_stack([order % side, order // side % side]) * 2 / (side - 1) - 1
        case 1:
            targets = np.outer((-1) ** order, np.eye(2)[int(random.random() < 0.25)])
        case 2:
            targets *= (order % 2)[:, None] * np.array([1, random.random() < 0.5])
        case 3:
            targets = np.round(targets * 1.49)
    targets = targets * reach * [1, random.uniform(0.5, 1)]
    # A saccade falls short, and a second one corrects it.
    jumps = np.diff(targets, axis=0, prepend=targets[:1])
    error = random.choice([0, 0.04, 0.08, 0.12])
    short = jumps * random.normal(error, error, (count, 1))
    short += np.hypot(*jumps.T)[:, None] * random.normal(0, error / 3, (count, 2))
    corrected = starts + random.uniform(0.12, 0.35, count)
    places = np.stack([targets - short, targets], 1).reshape(-1, 2)
    return _jumping(np.column_stack([starts, corrected]).ravel(), places, time) + holding(
        time, random
    )


def pursuing(time: Floats, random: Generator) -> Floats:
    """After a target on a line, a circle, a figure or a ramp, with saccades to catch up."""
    speed, reach = 2 * 15 ** random.random(), 3 * 5 ** random.random()
    turn = min(speed / reach, 2 * np.pi * 0.8)
    shape, tilt = random.integers(6), random.choice([0, 0, np.pi / 2, random.uniform(0, np.pi)])
    ratio, phase = random.uniform(0.4, 2), random.uniform(0, 2 * np.pi)
    gain = min(random.uniform(0.7, 1.15), 1)

    def target(at: Floats) -> Floats:
        angle, flat = turn * at + phase, np.zeros_like(at)
        path = (
            (np.sin(angle), flat),
            (np.arcsin(np.sin(angle)) / 1.57, flat),
            (np.sin(angle), np.cos(angle)),
            (np.sin(angle), 0.7 * np.sin(ratio * angle)),
            (np.arcsin(np.sin(angle)) / 1.57, np.arcsin(np.sin(ratio * angle)) / 2.2),
            ((angle % 3 - 1.5).clip(-1, 1), flat),
        )[shape]
        rotation = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        return reach * np.column_stack(path) @ rotation

    starts = _moments(time[-1], 1 / random.uniform(0.5, 3), 0.4, random)
    caught_up = _jumping(starts, (1 - gain) * target(starts), time)
    return gain * target(time) + caught_up + holding(time, random)


def reading(time: Floats, random: Generator) -> Floats:
    """Along lines of text. The steps are small and regular, but the reader's own."""
    starts = _moments(time[-1], 0.2 * 2.5 ** random.random(), 0.4, random)
    stride = 0.7 * 5 ** random.random()
    steps = stride * random.lognormal(0, 0.35, len(starts))
    along = np.cumsum(np.where(random.random(len(starts)) < 0.15, -0.6 * steps, steps))
    line, place = np.divmod(along, stride * random.uniform(4, 24))
    places = np.column_stack([place - place.mean(), -0.5 * stride * line])
    places[:, 1] += place * random.normal(0, 0.04)
    places += random.normal(0, 0.2 * random.random(), places.shape)
    return _jumping(starts, places, time)


def exploring(time: Floats, random: Generator) -> Floats:
    """Searching or inspecting a wide scene, often with a head that turns after the eyes."""
    from scipy.signal import lfilter

    starts = _moments(time[-1], 0.2 * 2 ** random.random(), random.uniform(0.35, 0.65), random)
    sizes = 2.5 * 4 ** random.random() * random.lognormal(0, 0.8, len(starts))
    angles = random.uniform(0, 2 * np.pi, len(starts))
    jumps = sizes.clip(max=40)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    places = lfilter([1], [1, -0.85], jumps * [1, random.uniform(0.4, 1)], axis=0)
    gaze = _jumping(starts, places, time)
    if random.random() < 0.4:
        return gaze
    kept = np.exp(-(time[1] - time[0]) / random.uniform(0.15, 0.6))
    head = lfilter([(1 - kept) ** 2], np.convolve([1, -kept], [1, -kept]), gaze - gaze[0], axis=0)
    return gaze - random.uniform(0.3, 0.9) * head


def roaming(time: Floats, random: Generator) -> Floats:
    """Free viewing with long, uneven fixations, as ``simulate`` has for inward attention."""
    seed = int(random.integers(2**32))
    gaze = simulate(time[-1] + 0.1, 100, seed=seed, state="internal")
    samples = gaze.samples
    if random.random() < 0.5:  # under a moving head it looks most like pursuit
        preset = random.choice(["dynamic", "dynamic-high"])
        samples = emulate(gaze.time, samples, preset, seed=random, head_mounted=True)
    seen = np.isfinite(samples[:, 0])
    return np.column_stack([np.interp(time, gaze.time[seen], a) for a in samples[seen, :2].T])


DICTATED: tuple[Eye, ...] = (holding, stepping, stepping, pursuing)
FREE: tuple[Eye, ...] = (reading, exploring, roaming, roaming, roaming, roaming)


def _moments(until: float, usual: float, jitter: float, random: Generator) -> Floats:
    """Times from 0 to past ``until``, about ``usual`` seconds apart."""
    gaps = (usual * random.lognormal(0, jitter, int(2 * until / usual) + 4)).clip(0.1)
    return np.cumsum(gaps) - gaps[0]


def _jumping(starts: Floats, places: Floats, time: Floats) -> Floats:
    spans = np.column_stack([starts, starts + 1e-3])
    flights = saccade_seconds(np.hypot(*np.diff(places, axis=0).T))
    spans[:-1, 1] = np.maximum(spans[:-1, 1], starts[1:] - flights)
    return trace(Scanpath.of_places(spans, places), time, Setup())
