"""Tobii Pro Lab's data export, with whichever columns were ticked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from streamgaze.devices import Layout
from streamgaze.devices.channels import listing, split_unit
from streamgaze.devices.geometry import Geometry, find_screen, vector_degrees
from streamgaze.devices.layout import SECONDS
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import median_step, ordered, stack
from streamgaze.formats.sheet import Cells, Sheet
from streamgaze.gaze import Floats, Gaze, Marker, Tracker, mask_impossible

_SIDES = ("left", "right")
_CLOCKS = ("Recording timestamp", "Computer timestamp", "Eyetracker timestamp")
_DIRECTIONS = [f"Gaze direction {side} {axis}" for side in _SIDES for axis in "XYZ"]
_MILLIMETRES = [f"Gaze point {side} {axis} mm" for side in _SIDES for axis in "XY"]
_EYE_POSITIONS = [f"Eye position {side} {axis} mm" for side in _SIDES for axis in "XYZ"]
_PIXELS = [f"Gaze point {side} {axis}" for side in _SIDES for axis in "XY"]
_POINT = ["Gaze point X", "Gaze point Y"]
_PUPILS = [f"Pupil diameter {side}" for side in _SIDES]
_DOWNWARD = [_POINT[1], *_PIXELS[1::2]]
_DEPTHS = _EYE_POSITIONS[2::3]
_RESOLUTION = ["Recording resolution width", "Recording resolution height"]
_VALIDITY = [f"Validity {side}" for side in _SIDES]
_TEXTS = ["Sensor", "Event", "Event value", "Recording name", "Participant name", *_VALIDITY]
_SUFFIXES = ("", "us", "μs", "ms", "px", "dacspx", "mm", "dacsmm", "rcsmm", "dacsnorm", "hucsnorm")


def _locate(sheet: Sheet, names: Sequence[str]) -> dict[str, int]:
    """Columns by name, with or without the unit that newer versions add to it."""
    in_mm = [end for end in _SUFFIXES if end.endswith("mm")]
    others = [end for end in _SUFFIXES if end not in in_mm]
    return sheet.locate(
        {
            name: [name.removesuffix(" mm") + end for end in in_mm]
            if name.endswith(" mm")
            else [name + end for end in (_SUFFIXES if name in _PUPILS else others)]
            for name in names
        }
    )


def recognises(sheet: Sheet, layout: Layout) -> bool:
    measures = ("gazepoint", "gazedirection", "pupildiameter")
    return any(name.startswith(measures) for name in sheet.index) and bool(_locate(sheet, _CLOCKS))


def _positions(sheet: Sheet, layout: Layout) -> list[str]:
    """The best columns there are: those that need no screen, unless the user gave one."""
    own = [_DIRECTIONS, _MILLIMETRES + _EYE_POSITIONS]
    for names in [_PIXELS, _POINT, *own] if layout.size_cm else [*own, _PIXELS, _POINT]:
        if len(_locate(sheet, names)) == len(names):
            return names
    raise StreamgazeError(
        "has no gaze columns. Export it from Pro Lab with 'Gaze direction' or 'Gaze point' ticked."
    )


def read(sheet: Sheet, layout: Layout) -> Gaze:
    positions = _positions(sheet, layout)
    numbers = _locate(sheet, [*_CLOCKS, *positions, *_PUPILS, *_DEPTHS, *_DOWNWARD, *_RESOLUTION])
    rows = _one_recording(sheet.read(numbers, _locate(sheet, _TEXTS)), layout)
    clock = next(name for name in _CLOCKS if name in rows)
    is_sample = _is_sample(rows, len(rows[clock]))
    stated = layout.time_unit or split_unit(sheet.names[numbers[clock]])[1] or ""
    guessed = "us" if median_step(rows[clock][is_sample]) > 200 else "ms"
    rows[clock] = rows[clock] / SECONDS.get(stated, SECONDS[guessed])
    markers = [
        Marker(float(rows[clock][row]), " ".join(_event(rows, row)).strip(), "events")
        for row in np.flatnonzero(rows.get("Event", "") != "")
    ]
    rows = {name: values[is_sample] for name, values in rows.items()}
    samples = np.full((len(rows[clock]), 6), np.nan)
    samples[:, 2::3] = stack(rows, _PUPILS)
    tracker = Tracker("Tobii", head_mounted=False, pupil_mm=True, combined=positions == _POINT)
    gaze = Gaze(_refined(rows, clock), samples, markers, tracker=tracker)
    _fill_positions(gaze, rows, positions, layout)
    for name, eye in zip(_VALIDITY, (samples[:, :3], samples[:, 3:])):
        if name in rows and positions != _POINT:
            eye[rows[name] == "Invalid"] = np.nan
    mask_impossible(samples, pupil_mm=True)
    return ordered(gaze)


def _event(rows: Cells, row: np.integer) -> list[str]:
    return [rows[name][row] for name in ("Event", "Event value") if name in rows]


def _one_recording(rows: Cells, layout: Layout) -> Cells:
    """An export may hold a whole project, and so several people."""
    for column in ("Recording name", "Participant name"):
        if layout.stream is not None and layout.stream in rows.get(column, ()):
            chosen = rows[column] == layout.stream
            rows = {name: values[chosen] for name, values in rows.items()}
    for column in ("Recording name", "Participant name"):
        if len(names := sorted(set(rows.get(column, ())) - {""})) > 1:
            raise StreamgazeError(
                f"holds several recordings. Choose one with --stream: {listing(names)}."
            )
    return rows


def _is_sample(rows: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """Events, the mouse and other sensors have rows of their own."""
    if "Sensor" in rows:
        return rows["Sensor"] == "Eye Tracker"
    if _VALIDITY[0] in rows and (rows[_VALIDITY[0]] != "").any():
        return rows[_VALIDITY[0]] != ""
    return rows["Event"] == "" if "Event" in rows else np.ones(count, bool)


def _refined(rows: Cells, clock: str) -> Floats:
    """Whole milliseconds are too coarse for a fast tracker, whose own clock then gives the rest."""
    time, fine = rows[clock], rows.get(_CLOCKS[2])
    if fine is None or clock == _CLOCKS[2] or not median_step(time) < 0.005:
        return time
    refined = (fine - fine[0]) / 1e6
    refined += np.median(time - refined)
    coarse = np.allclose(time * 1e3, np.round(time * 1e3), rtol=0, atol=1e-4)
    return refined if coarse and np.abs(refined - time).max() < 0.05 else time


def _opposed(heights: Floats, pixels: Floats) -> bool:
    """Whether (n, 2) heights fall where pixels, which count downwards, rise."""
    pairs = np.column_stack([np.fmax.reduce(heights, axis=1), pixels])
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    return len(pairs) > 1 and np.cov(pairs.T)[0, 1] < 0


def _fill_positions(gaze: Gaze, rows: Cells, names: list[str], layout: Layout) -> None:
    values, samples = stack(rows, names), gaze.samples
    depths = stack(rows, _DEPTHS)
    distance = float(np.median(depths[depths > 0])) / 10 if (depths > 0).any() else None
    if names in (_PIXELS, _POINT):
        samples[:, [0, 1, 3, 4][: len(names)]] = values
        width, height = np.fmax.reduce(stack(rows, _RESOLUTION), initial=0)
        pixels = (width, height) if width and height else None
        find_screen(layout, "px", Geometry(None, pixels, distance)).convert(gaze)
        return
    vectors = values[:, -6:].reshape(-1, 2, 3)
    if names != _DIRECTIONS:
        eyes = np.ma.median(np.ma.masked_invalid(vectors), axis=0).filled(np.nan)
        vectors = np.pad(values[:, :4].reshape(-1, 2, 2), ((0, 0), (0, 0), (0, 1))) - eyes
    # A screen's axes run right, down and towards the viewer; those of glasses left, up and ahead.
    glasses = bool((vectors[:, :, 2] > 0).sum() > (vectors[:, :, 2] < 0).sum())
    x, y, z = (vectors * ((-1, -1, 1) if glasses else (1, 1, -1))).transpose(2, 0, 1)
    if _opposed(y, np.fmax.reduce(stack(rows, _DOWNWARD), axis=1)):
        y = -y  # early versions of Pro Lab count directions upwards
    samples[:, 0::3], samples[:, 1::3] = vector_degrees(x, y, z)
    metres = distance / 100 if distance and not glasses else None
    gaze.tracker = replace(gaze.tracker, head_mounted=glasses, distance=metres)
