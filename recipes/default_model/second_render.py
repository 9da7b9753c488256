"""A second renderer, used only for testing. It shares no code and few assumptions with the first.

It walks from event to event with a two-pole eye that overshoots, and adds wandering drift,
coloured noise, jittered timestamps, a second eye, pupils, and a lid that drags gaze downwards.
"""

import itertools

import numpy as np
from scipy import signal

from streamgaze.gaze import Floats
from streamgaze.training.rendering import Scanpath

RATE = 250
APART = np.array([0.4, 0])


def render(scanpath: Scanpath, random: np.random.Generator) -> tuple[Floats, Floats]:
    """A scanpath that starts at 0 s."""
    fixations = scanpath.fixations[:, :4]
    target = np.tile(fixations[0, 2:], (int(fixations[-1, 1] * RATE), 1))
    for before, after in itertools.pairwise(fixations):
        target[int(before[1] * RATE) : int(after[1] * RATE) + 1] = after[2:]
    return _follow(target, scanpath.blinks, random)


def dictated(task: str, seconds: float, random: np.random.Generator) -> tuple[Floats, Floats]:
    """A ``cross``, ``steps`` or ``pursuit``, followed with square-wave jerks and blinks."""
    time = np.arange(int(seconds * RATE)) / RATE
    turn = 2 * np.pi * random.uniform(0.1, 0.4) * time
    target = {
        "cross": np.zeros((len(time), 2)),
        "steps": random.uniform(-9, 9, (int(seconds), 2))[
            (time / random.uniform(1, 2.5)).astype(int)
        ],
        "pursuit": np.column_stack([np.sin(turn), np.cos(turn)]) * random.uniform([4, 0], [12, 6]),
    }[task]
    for start in random.integers(len(time), size=int(0.4 * seconds)):
        target[start : start + RATE // 5, 0] += random.normal(0, 0.4)
    starts = np.sort(random.uniform(1, seconds - 1, int(0.2 * seconds)))
    return _follow(target, np.column_stack([starts, starts + 0.15]), random)


def _follow(
    target: Floats, blinks: Floats | None, random: np.random.Generator
) -> tuple[Floats, Floats]:
    count = len(target)
    plant = signal.bilinear([130**2], [1, 2 * 0.7 * 130, 130**2], RATE)
    eye = signal.lfilter(*plant, target - target[0], axis=0) + target[0]
    eye += signal.lfilter([0.012], [1, -0.998], random.standard_normal((count, 2)), axis=0)
    for start, end in () if blinks is None else (blinks * RATE).astype(int):
        closing, opening = eye[max(start - 6, 0) : start, 1], eye[end : end + 10, 1]
        closing -= np.linspace(0, 4, len(closing))
        opening -= np.linspace(4, 0, len(opening))
        eye[start : end + 1] = np.nan
    pupil = 4 + 0.3 * np.sin(np.arange(count) / RATE)
    samples = np.column_stack([eye + APART, pupil, eye - APART, pupil])
    samples += signal.lfilter([0.03], [1, -0.6], random.standard_normal((count, 6)), axis=0)
    return (np.arange(count) + random.uniform(-0.2, 0.2, count)) / RATE, samples
