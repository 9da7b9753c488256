"""A second renderer, used only for testing. It shares no code and few assumptions with the first.

It walks from event to event with a two-pole eye that overshoots, and adds wandering drift,
coloured noise, jittered timestamps, a second eye, pupils, and a lid that drags gaze downwards.
"""

import numpy as np
from scipy import signal

from recipes.default_model.events import Viewing
from streamgaze.gaze import Floats

RATE = 250
APART = np.array([0.4, 0])


def render(viewing: Viewing, random: np.random.Generator) -> tuple[Floats, Floats]:
    count = int(viewing.fixations[-1, 1] * RATE)
    target = np.tile(viewing.fixations[0, 2:], (count, 1))
    for before, after in zip(viewing.fixations, viewing.fixations[1:]):
        target[int(before[1] * RATE) : int(after[1] * RATE) + 1] = after[2:]
    plant = signal.bilinear([130**2], [1, 2 * 0.7 * 130, 130**2], RATE)
    eye = signal.lfilter(*plant, target - target[0], axis=0) + target[0]
    eye += signal.lfilter([0.012], [1, -0.998], random.standard_normal((count, 2)), axis=0)
    for start, end in (viewing.blinks * RATE).astype(int):
        closing, opening = eye[max(start - 6, 0) : start, 1], eye[end : end + 10, 1]
        closing -= np.linspace(0, 4, len(closing))
        opening -= np.linspace(4, 0, len(opening))
        eye[start : end + 1] = np.nan
    pupil = 4 + 0.3 * np.sin(np.arange(count) / RATE)
    samples = np.column_stack([eye + APART, pupil, eye - APART, pupil])
    samples += signal.lfilter([0.03], [1, -0.6], random.standard_normal((count, 6)), axis=0)
    return (np.arange(count) + random.uniform(-0.2, 0.2, count)) / RATE, samples
