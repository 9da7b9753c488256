"""Simulated gaze, for the demo and for tests. It is a caricature, and no evidence of accuracy."""

from typing import NamedTuple

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze, Marker, Tracker, saccade_seconds


class _Style(NamedTuple):
    fixation: float  # median seconds
    variation: float  # of its logarithm
    amplitude: float  # median degrees
    blinks: float  # a second
    blink: float  # median seconds
    pupil: float  # mm
    vergence: float  # degrees
    following: float  # the share of fixations that go where a video leads


_STYLES = {
    "external": _Style(0.24, 0.35, 3.5, 0.12, 0.12, 3.6, 0.6, 0.8),
    "internal": _Style(0.60, 0.70, 3.0, 0.60, 0.20, 4.1, 0.1, 0.4),
}
_FIELD = np.array([12.0, 8.0])
_NOISE = 0.03


def simulate(
    duration: float = 60,
    rate: float = 200,
    *,
    seed: int = 0,
    state: str | None = None,
    block: float = 30,
    video: int | None = None,
) -> Gaze:
    """Simulate binocular gaze with fixations, saccades, blinks and pupils.

    Args:
        duration: Seconds.
        rate: Samples a second.
        seed: The same seed gives the same scanpath at every rate.
        state: ``external`` or ``internal``. With none they alternate, ``external`` first.
        block: Seconds for which each state lasts, when they alternate.
        video: All who are given the same number watch the same made-up video on a screen, from
            time 0.

    Returns:
        The gaze, with its labels and markers.
    """
    if state is not None and state not in _STYLES:
        raise StreamgazeError(f"The state must be external or internal, not {state!r}.")
    names = [state] if state else list(_STYLES)
    random = np.random.default_rng(seed)
    time = np.arange(round(duration * rate)) / rate
    styles, lures = [_STYLES[name] for name in names], _lures(video, duration)
    knots, path, blinks = _scanpath(random, duration, styles, block, lures)
    labels = np.array(names, object)[(time // block).astype(int) % len(names)]

    # Within a saccade the eye speeds up and slows down; a fixation's two knots are one place.
    progress = np.interp(time, knots, np.arange(len(knots)))
    progress += (1 - np.cos(np.pi * (progress % 1))) / 2 - progress % 1
    x, y, pupil, vergence = (np.interp(progress, np.arange(len(knots)), row) for row in path.T)
    pupil += 0.1 * np.sin(time * 1.3 + random.uniform(0, 6))
    samples = np.column_stack([x + vergence / 2, y, pupil, x - vergence / 2, y, pupil + 0.1])
    samples += random.normal(0, _NOISE, samples.shape) * [1, 1, 0.3, 1, 1, 0.3]
    samples[np.searchsorted(blinks, time) % 2 == 1] = np.nan

    starts = np.arange(0, duration, duration + 1 if state else block)
    markers = [Marker(float(at), names[k % len(names)], "simulated") for k, at in enumerate(starts)]
    tracker = Tracker("simulated", head_mounted=video is None, pupil_mm=True, simulated=True)
    return Gaze(time, samples, markers, labels, tracker)


def _lures(video: int | None, duration: float) -> Floats | None:
    """Where a video draws the eyes in each half second. It stays there for a few of them."""
    if video is None:
        return None
    draws = np.random.default_rng([video, 1]).uniform(-1, 1, (int(2 * duration) + 10, 3))
    moved = np.where(draws[:, 2] > 0.2, np.arange(len(draws)), 0)
    return 0.8 * _FIELD * draws[np.maximum.accumulate(moved), :2]


def _scanpath(
    random: np.random.Generator,
    duration: float,
    styles: list[_Style],
    block: float,
    lures: Floats | None,
) -> tuple[Floats, Floats, Floats]:
    """When each fixation starts and ends, the eyes at those times, and the blinks' edges."""
    knots: list[float] = []
    path: list[list[float]] = []
    blinks: list[float] = []
    now, place, pupil = 0.0, np.zeros(2), styles[0].pupil
    while now <= duration:
        style = styles[int(now // block) % len(styles)]
        seconds = float(np.clip(style.fixation * random.lognormal(0, style.variation), 0.1, 2.5))
        knots += [now, now + seconds]
        path.append([*place, pupil, style.vergence])
        pupil += (style.pupil - pupil) * min(seconds, 1) / 2
        path.append([*place, pupil, style.vergence])
        amplitude = min(style.amplitude * random.lognormal(0, 0.5), 15)
        angle = random.uniform(0, 2 * np.pi)
        jump = amplitude * np.array([np.cos(angle), 0.7 * np.sin(angle)])
        place = place + np.where(np.abs(place + jump) > _FIELD, -jump, jump)
        now += seconds
        if lures is not None and random.random() < style.following:
            place = lures[int(2 * now)] + random.normal(0, 1, 2)
        if random.random() < style.blinks * seconds:
            closed = float(np.clip(style.blink * random.lognormal(0, 0.25), 0.08, 0.4))
            blinks += [now, now + closed]
            now += closed
        else:
            now += saccade_seconds(amplitude)
    return np.array(knots), np.array(path), np.array(blinks)
