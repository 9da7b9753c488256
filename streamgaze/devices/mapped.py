"""Decode any table or stream whose columns have been given roles."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from streamgaze.devices.channels import EYES, FLAGS
from streamgaze.devices.degrees import Degrees
from streamgaze.devices.geometry import ASSUMED_SCREEN, Angles, scaled_degrees, vector_degrees
from streamgaze.devices.layout import ANGLE_UNITS, Layout
from streamgaze.devices.lost import Bools, Codes, Flag
from streamgaze.devices.neon import CLOSED_MM
from streamgaze.devices.scheme import Scheme
from streamgaze.gaze import CLOSED, LEFT_X, Floats, Tracker, mask_impossible
from streamgaze.threads import map_ahead

ByRole = Mapping[str, Floats]
"""Some rows of a source, as a column for each role."""

Positions = dict[str, tuple[Floats, Floats, Bools]]

WORKERS = min(4, os.cpu_count() or 1)
"""The threads that read one file."""
_POINT, _VECTOR = ("x", "y"), ("dx", "dy", "dz")


class Mapped:
    """Turns a source's values into samples, as its scheme and the user's layout say."""

    def __init__(self, scheme: Scheme, layout: Layout) -> None:
        self._scheme, self._layout = scheme, layout
        roles = scheme.roles
        unit = scheme.unit if scheme.settled else layout.unit or scheme.unit
        points, vectors = (
            [eye for eye in EYES if all(eye + axis in roles for axis in axes)]
            for axes in (_POINT, _VECTOR)
        )
        angular = unit in ANGLE_UNITS or isinstance(unit, float)
        by_point = points and (not vectors or angular or scheme.camera or layout.size_cm)
        self._axes = _POINT if by_point else _VECTOR
        eyes = points if by_point else vectors
        self._eyes = [eye for eye in eyes if eye] or eyes
        own_scale = scheme.camera or ("per_degree_x" in roles and not layout.size_cm)
        self._degrees = (
            Degrees(scheme, layout) if by_point and not (own_scale and unit == "px") else None
        )
        self._per_degree: Floats | None = None
        self._last_points = dict.fromkeys(EYES, complex(np.nan))
        self._had_pupil = dict.fromkeys(EYES, False)
        self._codes = {eye: Codes() for eye in self._eyes if scheme.codes}
        self._flags = {
            eye + part: Flag(part, scheme.valid)
            for eye in EYES
            for part in FLAGS
            if eye + part in roles
        }
        self._marked: Counter[str] = Counter()
        """How many rows the flag in each role has marked as lost."""

    @property
    def tracker(self) -> Tracker:
        tracker, distance = self._scheme.tracker, self._layout.distance_cm
        tracker = replace(tracker, combined=tracker.combined or self._eyes == [""])
        if self._degrees and self._degrees.screen:
            return self._degrees.screen.placed(tracker)
        if distance and not tracker.head_mounted:
            return replace(tracker, distance=distance / 100)
        return tracker

    def samples(self, values: ByRole) -> Floats:
        """(n, 6) samples from the next rows of a stream.

        Raises StreamgazeError while the unit or the origin is in doubt. The rows still count as
        evidence, so a later call may succeed.
        """
        return np.ascontiguousarray(self._decode(values, self._positions(values, watch=True)))

    def whole(self, blocks: list[dict[str, Floats]]) -> Floats:
        """The samples of a file's blocks, judged by all of them. It empties ``blocks``."""
        found = [self._positions(values, watch=True) for values in blocks]
        learners: list[Codes | Flag] = [*self._codes.values(), *self._flags.values()]
        if any(learner.has_learnt for learner in learners):  # which holds for the start too
            for codes in self._codes.values():
                codes.rewind()
            self._marked.clear()
            self._last_points = dict.fromkeys(EYES, complex(np.nan))
            found = [self._positions(values, watch=False) for values in blocks]
        edges = np.cumsum([0, *(len(values["time"]) for values in blocks)])
        samples = np.empty((edges[-1], 6))

        def fill(job: tuple[slice, ByRole, Positions]) -> None:
            samples[job[0]] = self._decode(*job[1:])

        jobs = ((slice(*rows), blocks.pop(0), found.pop(0)) for rows in pairwise(edges))
        fill(next(jobs))  # which settles the unit for the others
        for _ in map_ahead(fill, jobs, WORKERS) if blocks else ():
            pass
        return samples

    def warnings(self) -> list[str]:
        screen = self._degrees and self._degrees.screen
        assumed = ASSUMED_SCREEN if screen and screen.assumed else ""
        return [warning for warning in (assumed, self._scheme.warning) if warning]

    def read_as(self) -> dict[str, str]:
        """The columns, the unit and what counted as lost, in words."""
        names = self._scheme.names
        used = [eye + axis for eye in self._eyes for axis in self._axes]
        used += [e + p for e in EYES for p in ("pupil", "area", "radius") if e + p in names]
        codes = sum((codes.counts for codes in self._codes.values()), Counter[complex]())
        lost = [f"{names.get(role, role)!r} ({count:,})" for role, count in self._marked.items()]
        lost += [f"the code {c.real:g}, {c.imag:g} ({n:,})" for c, n in codes.most_common(3)]
        scale = "the scene camera's pixels" if self._scheme.camera else "pixels, by its own scale"
        return {
            "columns": ", ".join(f"{role}={names.get(role, role)}" for role in used),
            "unit": "a direction" if self._axes == _VECTOR else str(self._degrees or scale),
            "lost": ", ".join([*lost, "missing or impossible values"]),
        }

    def _positions(self, values: ByRole, *, watch: bool) -> Positions:
        """Each eye's x and y, NaN where lost, and the rows in which its pupil is lost too."""
        found = {}
        with np.errstate(invalid="ignore", over="ignore"):
            flagged = {eye: self._flagged(values, eye) for eye in EYES}
            for eye in self._eyes:
                x, y = (values[eye + axis] for axis in self._axes[:2])
                own = [flagged[side] for side in EYES[:2] if eye in (side, "")]
                # One gaze point is good for as long as either eye is.
                lost = np.zeros(len(x), bool)
                if marks := [mark for mark in own if mark is not None]:
                    lost |= np.logical_and.reduce(marks)
                if (both := flagged[""]) is not None:
                    lost |= both
                gone = lost | self._codes[eye].lost(x, y) if self._codes else lost
                found[eye] = np.where(gone, np.nan, x) if gone.any() else x, y, lost
            if watch and self._degrees and not self._degrees.is_settled:
                (x, y, _), (other_x, other_y, _) = found[self._eyes[0]], found[self._eyes[-1]]
                seen = np.isfinite(x)
                self._degrees.watch(np.where(seen, x, other_x), np.where(seen, y, other_y))
        return found

    def _flagged(self, values: ByRole, eye: str) -> Bools | None:
        marks = {
            role: self._flags[role].lost(values[role])
            for part in FLAGS
            if (role := eye + part) in self._flags
        }
        if eye + "aperture" in self._scheme.roles:
            marks[eye + "aperture"] = values[eye + "aperture"] < CLOSED_MM
        if eye + "fixating" in self._scheme.roles:  # 0 in saccades too, where the point moves on
            marks[eye + "fixating"] = self._held(values, eye, values[eye + "fixating"] < 0.5)
        elif eye in self._codes and eye + "pupil" in values and self._axes == _POINT:
            held = self._held(values, eye, self._pupil_gone(values[eye + "pupil"], eye))
            marks |= {eye + "pupil": held} if held.any() else {}
        self._marked.update({role: np.count_nonzero(mark) for role, mark in marks.items()})
        return np.logical_or.reduce(list(marks.values())) if marks else None

    def _held(self, values: ByRole, eye: str, doubted: Bools) -> Bools:
        """Which of the ``doubted`` rows only repeat the last position."""
        x, y, last = values[eye + "x"], values[eye + "y"], self._last_points[eye]
        if len(x):
            self._last_points[eye] = complex(x[-1], y[-1])
        if not doubted.any():
            return doubted
        first = complex(x[0], y[0]) - last == 0
        return doubted & np.append(first, (x[1:] == x[:-1]) & (y[1:] == y[:-1]))

    def _pupil_gone(self, pupil: Floats, eye: str) -> Bools:
        """Where the size is 0 or less, once the tracker has shown that it measures one."""
        gone = pupil <= 0
        if not self._had_pupil[eye]:
            seen = np.logical_or.accumulate(pupil > 0)
            gone, self._had_pupil[eye] = gone & seen, bool(seen.any())
        return gone

    def _decode(self, values: ByRole, positions: Positions) -> Floats:
        samples = np.full((6, len(positions[self._eyes[0]][0])), np.nan).T
        with np.errstate(invalid="ignore", over="ignore"):
            for eye in reversed(EYES):
                self._add_pupil(samples, values, eye)
            for eye, (x, y, lost) in positions.items():
                at = 3 if eye == "right_" else 0
                samples[:, at], samples[:, at + 1] = self._angles(values, eye, x, y)
                if lost.any():
                    own = samples[:, slice(at, at + 3) if eye else slice(6)]
                    np.copyto(own, np.nan, where=lost[:, None])
            if shut := self._shut(values):
                gone = np.isnan(samples[:, 0::3]).all(axis=1)
                samples[np.logical_and.reduce([gone, *shut]), LEFT_X] = CLOSED
        return mask_impossible(samples, pupil_mm=self._scheme.tracker.pupil_mm)

    def _shut(self, values: ByRole) -> list[Bools]:
        """Where each eyelid or blink flag that the tracker has shows a closed eye."""
        roles = self._scheme.roles
        lids = [values[role] < CLOSED_MM for role in roles if role.endswith("aperture")]
        return lids or [values[role] > 0.5 for role in roles if role.endswith("blink")]

    def _angles(self, values: ByRole, eye: str, x: Floats, y: Floats) -> Angles:
        if self._degrees:
            return self._degrees(x, y)
        if self._axes == _VECTOR:  # makers disagree on the sign of z, but nobody looks backwards
            right, up = self._scheme.signs
            return vector_degrees(right * x, -up * y, np.abs(values[eye + "dz"]))
        camera = self._scheme.camera
        return camera.degrees(x, y) if camera else self._by_resolution(values, x, y)

    def _by_resolution(self, values: ByRole, x: Floats, y: Floats) -> Angles:
        """EyeLink sends its pixels per degree. The first figure is kept: it varies with gaze."""
        if self._per_degree is None:
            sent = np.column_stack([values["per_degree_x"], values["per_degree_y"]])
            usable = ((sent > 1) & (sent < 1000)).all(axis=1)
            if not usable.any():
                return x * np.nan, y * np.nan
            x = np.where(np.arange(len(x)) < usable.argmax(), np.nan, x)
            self._per_degree = sent[usable.argmax()]
        return scaled_degrees(x, y, self._per_degree, self._layout.pixels)

    def _add_pupil(self, samples: Floats, values: ByRole, eye: str) -> None:
        roles = self._scheme.roles
        right = eye == "right_" or (not eye and self._eyes == ["right_"])
        pupil = samples[:, 5 if right else 2]
        if eye + "pupil" in roles:
            pupil[:] = values[eye + "pupil"]
        elif eye + "radius" in roles:
            pupil[:] = 2 * values[eye + "radius"]
        elif eye + "area" in roles:
            pupil[:] = area_diameter(values[eye + "area"])
        if eye + "pupil_valid" in roles:
            pupil[values[eye + "pupil_valid"] < 0.5] = np.nan


def area_diameter(area: Floats) -> Floats:
    return 2 * np.sqrt(np.maximum(area, 0) / np.pi)
