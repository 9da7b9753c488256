"""Gaze as frames: one position for each tenth of a second of a stimulus."""

import math

import numpy as np

from streamgaze.gaze import LEFT_X, LEFT_Y, MAX_ANGLE, RIGHT_X, Floats
from streamgaze.windows.compiled import kernel

RATE = 10
"""Frames a second."""
_TIE = 1e-4  # keeps a stamp that lies on a frame's edge on one side, whatever the float error


def frame_at(seconds: float) -> int:
    """The frame that holds this moment of a stimulus, which is also how many end by then."""
    return math.floor(seconds * RATE + _TIE)


@kernel
def to_frames(time: Floats, samples: Floats, onset: float, first: int, count: int) -> Floats:
    """(count, 2) mean positions, from frame ``first`` of a stimulus that began at ``onset``.

    A frame is NaN unless at least half of its samples have a position in either eye.
    """
    frames, seen = np.zeros((count, 2)), np.zeros((count, 3))
    for i in range(len(time)):
        place = (time[i] - onset) * RATE + _TIE - first
        if 0 <= place < count:
            frame, eyes = int(place), 0
            for eye in (LEFT_X, RIGHT_X):
                x, y = samples[i, eye + LEFT_X], samples[i, eye + LEFT_Y]
                if abs(x) <= MAX_ANGLE and abs(y) <= MAX_ANGLE:
                    frames[frame, 0] += x
                    frames[frame, 1] += y
                    eyes += 1
            seen[frame, 0] += 1
            seen[frame, 1] += eyes > 0
            seen[frame, 2] += eyes
    for frame in range(count):
        rows, valid, positions = seen[frame, 0], seen[frame, 1], seen[frame, 2]
        for axis in range(2):
            enough = valid and 2 * valid >= rows
            frames[frame, axis] = frames[frame, axis] / positions if enough else np.nan
    return frames
