"""From vectors, camera pixels and screen coordinates to degrees, positive right and up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from streamgaze.devices.layout import SCREEN_EXAMPLE, SCREEN_UNITS, Layout, Pair
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze, Tracker

Angles = tuple[Floats, Floats]

_DEGREES = 180 / np.pi
"""In a radian. Multiplying is several times as quick as ``np.degrees``."""


def vector_degrees(x: Floats, y: Floats, z: Floats | float) -> Angles:
    """Azimuth and elevation of vectors with x right, y down and z forward. Zero is lost."""
    with np.errstate(over="ignore"):
        level = np.sqrt(x * x + z * z)
    level[level == 0] = np.nan
    return np.arctan2(x, z) * _DEGREES, np.arctan2(-y, level) * _DEGREES


def degrees_vector(azimuth: Floats, elevation: Floats) -> Floats:
    """The (n, 3) unit vectors that ``vector_degrees`` turns into these angles."""
    azimuth, elevation = np.radians(azimuth), np.radians(elevation)
    level = np.cos(elevation)
    return np.column_stack([level * np.sin(azimuth), -np.sin(elevation), level * np.cos(azimuth)])


class Camera:
    """A scene camera, by OpenCV's matrix and up to eight distortion coefficients."""

    def __init__(self, matrix: ArrayLike, distortion: ArrayLike) -> None:
        numbers = np.append(matrix, [*np.ravel(distortion), *[0] * 8])[:17]
        if np.size(matrix) != 9 or not (np.isfinite(numbers).all() and numbers[[0, 4]].min() > 1):
            raise StreamgazeError("the scene camera's calibration is damaged. Copy it again.")
        self._fx, self._cx, self._fy, self._cy = numbers[[0, 2, 4, 5]]
        k1, k2, p1, p2, k3, k4, k5, k6 = numbers[9:]
        self._radial, self._tangential = ((k3, k2, k1), (k6, k5, k4)), (p1, p2)

    @cached_property
    def _lens(self) -> tuple[Floats, Floats]:
        """Image radius against the angle off the axis, as a table that can be inverted."""
        angle = np.radians(np.linspace(0, 55, 551))
        ideal = np.tan(angle)
        above, below = (np.polyval([*terms, 1], ideal**2) for terms in self._radial)
        radius = ideal * above / below
        end = int(np.append(np.diff(radius) > 0, False).argmin()) + 1
        # Lens models fold back outside the picture, where gaze may still fall: go straight on.
        slope = radius[end - 1] / angle[end - 1] if end > 1 else 1.0
        return np.append(radius[:end], slope * np.pi), np.append(angle[:end], np.pi)

    def degrees(self, x: Floats, y: Floats) -> Angles:
        """Undistort pixels, whose origin is top left."""
        u, v = (x - self._cx) / self._fx, (y - self._cy) / self._fy
        with np.errstate(invalid="ignore", over="ignore"):
            p1, p2 = self._tangential
            r2 = u * u + v * v
            u, v = (
                u - 2 * p1 * u * v - p2 * (r2 + 2 * u * u),
                v - 2 * p2 * u * v - p1 * (r2 + 2 * v * v),
            )
            radius = np.maximum(np.hypot(u, v), 1e-12)
            angle = np.interp(radius, *self._lens)
            scale = np.sin(angle) / radius
            return vector_degrees(u * scale, v * scale, np.cos(angle))


def pinhole(fx: float, fy: float, cx: float, cy: float, distortion: Sequence[float]) -> Camera:
    return Camera(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), distortion)


def scaled_degrees(x: Floats, y: Floats, per_degree: Floats, pixels: Pair | None) -> Angles:
    """Angles from the screen's centre by EyeLink's own pixels per degree."""
    width, height = pixels or (1920, 1080)
    return (x - width / 2) / per_degree[0], (height / 2 - y) / per_degree[1]


ASSUMED_SCREEN = (
    "Gaze is in screen coordinates with no geometry, so angles here assume a 53x30 cm monitor at "
    "60 cm, unless the file says otherwise. For predictions pass --screen and --distance, as in "
    f"{SCREEN_EXAMPLE}."
)


@dataclass(frozen=True)
class Geometry:
    """What a file says of its screen. Lengths are centimetres."""

    size: Pair | None = None
    pixels: Pair | None = None
    distance: float | None = None


@dataclass(frozen=True)
class Screen:
    """A flat screen whose centre is straight ahead. Lengths are centimetres."""

    size: Pair
    extent: Pair
    """Its width and height in the unit of the gaze."""
    distance: float
    origin: str = "top-left"
    assumed: bool = False

    def degrees(self, x: Floats, y: Floats) -> Angles:
        """Angles of screen coordinates, each axis by itself, so that a line of text stays level.

        From a corner, (0, 0), (-1, -1) and minus the extent are codes for lost.
        """
        middle = 0.0 if self.origin == "centre" else 0.5
        right, down = x / self.extent[0], y / self.extent[1]
        for offset, length in zip((right, down), self.size):  # in place, as there may be millions
            offset -= middle
            offset *= length
        # Codes such as -32768 or 9999 would otherwise become angles just short of 90 degrees.
        far = 2.5 * max(self.size)
        lost = ~((right < far) & (right > -far) & (down < far) & (down > -far))
        if middle:
            lost |= (x == y) & ((x == 0) | (x == -1))
            lost |= (x == -self.extent[0]) & (y == -self.extent[1])
        for offset, sign in ((right, 1), (down, -1 if self.origin == "top-left" else 1)):
            offset /= sign * self.distance
            np.arctan(offset, out=offset)
            offset *= _DEGREES
            offset[lost] = np.nan
        return right, down

    def placed(self, tracker: Tracker) -> Tracker:
        """The tracker, with what this screen says about it."""
        distance = None if self.assumed else self.distance / 100
        return replace(tracker, head_mounted=bool(tracker.head_mounted), distance=distance)

    def convert(self, gaze: Gaze) -> None:
        """Turn a recording's pixels into degrees, in place."""
        for eye in (gaze.samples[:, :2], gaze.samples[:, 3:5]):
            eye[:, 0], eye[:, 1] = self.degrees(eye[:, 0], eye[:, 1])
        gaze.tracker = self.placed(gaze.tracker)
        gaze.warnings += [ASSUMED_SCREEN] if self.assumed else []

    def __str__(self) -> str:
        kind = "an assumed" if self.assumed else "a"
        size = f"{self.size[0]:.3g}x{self.size[1]:.3g} cm"
        return f"from the {self.origin} of {kind} screen of {size} at {self.distance:.3g} cm"


def find_screen(layout: Layout, unit: str, own: Geometry, origin: str | None = None) -> Screen:
    """The screen for gaze in one of ``SCREEN_UNITS``: the user's word, else the data's own."""
    origin = "centre" if unit in ("norm", "height") else origin or "top-left"
    size, distance = layout.size_cm or own.size, layout.distance_cm or own.distance
    pixels = layout.pixels or own.pixels
    parts = {
        "size": size or (unit in ("mm", "cm") and origin == "centre"),
        "resolution": pixels or unit != "px",
        "distance": distance,
    }
    missing = ", ".join(name for name, known in parts.items() if not known)
    if missing and not layout.assume_screen:
        raise StreamgazeError(
            f"gaze is in {SCREEN_UNITS[unit]}, and degrees need the screen's geometry (missing: "
            f"{missing}). Pass --screen and --distance, as in {SCREEN_EXAMPLE}."
        )
    width, height = size or (53, 30)
    extents = {
        "px": pixels or (1920, 1080),
        "fraction": (1, 1),
        "mm": (10 * width, 10 * height),
        "cm": (width, height),
        "norm": (2, 2),
        "height": (width / height, 1),
    }
    return Screen((width, height), extents[unit], distance or 60, origin, assumed=bool(missing))
