"""How the two eyes stand to each other, from the samples measured in both."""

import math

import numpy as np
from numpy.typing import NDArray

from streamgaze.features.events import Spans
from streamgaze.features.summaries import mean_std
from streamgaze.gaze import LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, Floats
from streamgaze.windows.compiled import subroutine

MEASURES = ("disparity", "horizontal", "tilt", "centroid", "circle", "circle_norm")
_SMALLEST_RADII = 0.01
_SLACK = 1e-12


@subroutine
def enclosing_circle(x: Floats, y: Floats) -> tuple[float, float, float]:
    """Centre and radius of the smallest circle around the points.

    The incremental algorithm: linear time when the points come in no spatial order.
    """
    cx, cy, squared = x[0], y[0], 0.0
    for i in range(1, len(x)):
        if (x[i] - cx) ** 2 + (y[i] - cy) ** 2 <= squared + _SLACK:
            continue
        cx, cy, squared = x[i], y[i], 0.0
        for j in range(i):
            if (x[j] - cx) ** 2 + (y[j] - cy) ** 2 <= squared + _SLACK:
                continue
            ax, ay = x[j] - x[i], y[j] - y[i]
            cx, cy, squared = x[i] + ax / 2, y[i] + ay / 2, (ax * ax + ay * ay) / 4
            for k in range(j):
                if (x[k] - cx) ** 2 + (y[k] - cy) ** 2 <= squared + _SLACK:
                    continue
                bx, by = x[k] - x[i], y[k] - y[i]
                area = 2 * (ax * by - ay * bx)
                if area != 0:
                    a, b = ax * ax + ay * ay, bx * bx + by * by
                    ux, uy = (by * a - ay * b) / area, (ax * b - bx * a) / area
                    cx, cy, squared = x[i] + ux, y[i] + uy, ux * ux + uy * uy
    return cx, cy, math.sqrt(squared)


@subroutine
def vergence(samples: Floats, binocular: NDArray[np.bool_], spans: Spans, out: Floats) -> None:
    """Write the mean and the standard deviation of each of ``MEASURES`` to ``out``."""
    n = len(samples)
    measures = np.empty((6, n))
    counted = 0
    for i in range(n):
        dx, dy = samples[i, LEFT_X] - samples[i, RIGHT_X], samples[i, LEFT_Y] - samples[i, RIGHT_Y]
        if binocular[i] and dx == dx:
            measures[0, counted], measures[1, counted] = math.sqrt(dx * dx + dy * dy), dx
            measures[2, counted] = math.degrees(math.atan(abs(dy / dx))) if dy else 0.0
            counted += 1
    points = np.empty((6, n))
    fixated, shuffle = 0, 1
    for span in range(len(spans)):
        held = 0
        for i in range(spans[span, 0], spans[span, 1]):
            if binocular[i]:
                # Drift sorts the points, which is the circle's worst case: shuffle them.
                shuffle = (shuffle * 1103515245 + 12345) & 0x7FFFFFFF
                place = (shuffle * (held + 1)) >> 31
                for channel in (LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y):
                    points[channel, held] = points[channel, place]
                    points[channel, place] = samples[i, channel]
                held += 1
        if held:
            lx, ly = points[LEFT_X, :held], points[LEFT_Y, :held]
            rx, ry = points[RIGHT_X, :held], points[RIGHT_Y, :held]
            ax, ay, left_radius = enclosing_circle(lx, ly)
            bx, by, right_radius = enclosing_circle(rx, ry)
            apart = math.hypot(ax - bx, ay - by)
            measures[3, fixated] = math.hypot(lx.sum() - rx.sum(), ly.sum() - ry.sum()) / held
            measures[4, fixated] = apart
            measures[5, fixated] = apart / max(left_radius + right_radius, _SMALLEST_RADII)
            fixated += 1
    for k in range(6):
        out[2 * k], out[2 * k + 1] = mean_std(measures[k, : counted if k < 3 else fixated])
