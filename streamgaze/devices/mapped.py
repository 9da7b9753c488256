"""Decode any table or stream whose columns have been given roles."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from streamgaze.devices.channels import EYES
from streamgaze.devices.geometry import (
    ASSUMED_SCREEN,
    Angles,
    Camera,
    Screen,
    find_screen,
    guess_unit,
    scaled_degrees,
    vector_degrees,
)
from streamgaze.devices.layout import Layout
from streamgaze.devices.neon import CLOSED_MM
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Tracker, mask_impossible

_EVIDENCE = 1000
"""Positions that are enough to settle the unit of a source that states none."""


class Mapped:
    """Turns rows of values into samples. ``unit`` is what the source says of its positions."""

    def __init__(
        self,
        roles: Mapping[str, int],
        layout: Layout,
        tracker: Tracker,
        unit: str | None = None,
        camera: Camera | None = None,
    ) -> None:
        self._roles, self._layout, self._camera = roles, layout, camera
        self._unit = layout.unit or unit
        points = [eye for eye in EYES if {eye + "x", eye + "y"} <= roles.keys()]
        vectors = [eye for eye in EYES if {eye + "dx", eye + "dy", eye + "dz"} <= roles.keys()]
        scaled = camera or layout.size_cm or self._unit not in (None, "px", "fraction")
        self._vectors = bool(vectors) and not (points and scaled)
        eyes = vectors if self._vectors else points
        self._eyes = [eye for eye in eyes if eye] or eyes
        self._screen: Screen | None = None
        self._per_degree: Floats | None = None
        self._seen = np.empty((0, 2))
        self._doubtful = True
        self.tracker = replace(tracker, combined=tracker.combined or self._eyes == [""])
        if layout.distance_cm and not tracker.head_mounted:
            self.tracker = replace(self.tracker, distance=layout.distance_cm / 100)
        own_scale = self._vectors or camera or ("per_degree_x" in roles and not layout.size_cm)
        if self._unit in ("px", "fraction") and not own_scale:
            self._use_screen(str(self._unit))

    def samples(self, values: Floats) -> Floats:
        """(n, 6) samples from (n, channels) values."""
        samples = np.full((len(values), 6), np.nan)
        if self._unit is None and not self._vectors and self._doubtful:
            self._doubt(values)
        with np.errstate(invalid="ignore", over="ignore"):
            for eye in self._eyes:
                at = 3 if eye == "right_" else 0
                samples[:, at], samples[:, at + 1] = self._degrees(values, eye)
            for eye in reversed(EYES):
                self._add_pupil(samples, values, eye)
            self._mask_flagged(samples, values)
        return mask_impossible(samples, pupil_mm=self.tracker.pupil_mm)

    def warnings(self) -> list[str]:
        return [ASSUMED_SCREEN] if self._screen and self._screen.assumed else []

    def _use_screen(self, unit: str) -> None:
        self._unit, self._screen = unit, find_screen(self._layout, unit)
        self.tracker = self._screen.placed(self.tracker)

    def _doubt(self, values: Floats) -> None:
        """Positions with no unit count as degrees for as long as they can be."""
        sparse = values[:: len(values) // _EVIDENCE or 1]
        points = [sparse[:, [self._roles[e + "x"], self._roles[e + "y"]]] for e in self._eyes]
        seen = np.concatenate([self._seen, *points])
        self._seen = seen[np.isfinite(seen).all(axis=1) & seen.any(axis=1)]
        on_screen = self._layout.screen is not None
        if len(self._seen) < 20 and len(values) < 2 and not on_screen:
            return
        unit = guess_unit(*self._seen.T, on_screen=on_screen)
        if len(self._seen) >= _EVIDENCE:
            self._doubtful, self._seen = unit is None, self._seen[::2]
        if unit in ("px", "fraction"):
            try:
                self._use_screen(unit)
            except StreamgazeError as error:
                raise StreamgazeError(
                    f"by its values, {error} If it is in another unit, pass --unit."
                ) from None

    def _degrees(self, values: Floats, eye: str) -> Angles:
        if self._vectors:
            x, y, z = (values[:, self._roles[eye + axis]] for axis in ("dx", "dy", "dz"))
            return vector_degrees(x, -y, np.abs(z))  # y is up; makers disagree on the sign of z
        x, y = values[:, self._roles[eye + "x"]], values[:, self._roles[eye + "y"]]
        if self._screen:
            return self._screen.degrees(x, y)
        if self._unit == "px":
            return self._camera.degrees(x, y) if self._camera else self._by_resolution(values, x, y)
        scale = np.degrees(1) if self._unit == "rad" else self._unit
        return (x * scale, y * scale) if isinstance(scale, float) else (x, y)

    def _by_resolution(self, values: Floats, x: Floats, y: Floats) -> Angles:
        """EyeLink sends its pixels per degree. The first figure is kept: it varies with gaze."""
        if self._per_degree is None:
            sent = values[:, [self._roles["per_degree_x"], self._roles["per_degree_y"]]]
            usable = ((sent > 1) & (sent < 1000)).all(axis=1)
            if not usable.any():
                return x * np.nan, y * np.nan
            x = np.where(np.arange(len(x)) < usable.argmax(), np.nan, x)
            self._per_degree = sent[usable.argmax()]
        x = np.where((x == 0) & (y == 0), np.nan, x)
        return scaled_degrees(x, y, self._per_degree, self._layout.pixels)

    def _add_pupil(self, samples: Floats, values: Floats, eye: str) -> None:
        right = eye == "right_" or (not eye and self._eyes == ["right_"])
        pupil = samples[:, 5 if right else 2]
        if eye + "pupil" in self._roles:
            pupil[:] = values[:, self._roles[eye + "pupil"]]
        elif eye + "radius" in self._roles:
            pupil[:] = 2 * values[:, self._roles[eye + "radius"]]
        elif eye + "area" in self._roles:
            pupil[:] = area_diameter(values[:, self._roles[eye + "area"]])
        if eye + "pupil_valid" in self._roles:
            pupil[values[:, self._roles[eye + "pupil_valid"]] < 0.5] = np.nan

    def _mask_flagged(self, samples: Floats, values: Floats) -> None:
        shut = []
        for eye, columns in zip(EYES, (slice(3), slice(3, 6), slice(6))):
            flags = [
                lost(values[:, self._roles[eye + part]])
                for part, lost in _FLAGS.items()
                if eye + part in self._roles
            ]
            if flags and eye and self._eyes == [""]:
                shut.append(np.any(flags, axis=0))
            elif flags:
                samples[np.any(flags, axis=0), columns] = np.nan
        if shut:  # one gaze point is good for as long as either eye is
            samples[np.all(shut, axis=0)] = np.nan


_FLAGS = {
    "valid": lambda flag: flag < 0.5,
    "blink": lambda flag: flag > 0.5,
    "aperture": lambda millimetres: millimetres < CLOSED_MM,
}


def area_diameter(area: Floats) -> Floats:
    return 2 * np.sqrt(np.maximum(area, 0) / np.pi)
