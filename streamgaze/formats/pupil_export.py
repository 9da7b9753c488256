"""Pupil Core: the tables that Player exports."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from streamgaze.devices import Layout, pupil_core
from streamgaze.devices.ordering import Rows
from streamgaze.devices.pupil_core import CoreDecoder, Relay
from streamgaze.devices.pupil_surface import SurfaceDecoder
from streamgaze.errors import StreamgazeError
from streamgaze.formats import people, siblings
from streamgaze.formats.assembly import Collector, median_step, nearest, stack
from streamgaze.formats.cells import read_csv
from streamgaze.formats.parsing import Cells, ColumnRequest
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import Floats, Gaze, Marker

UNCALIBRATED = (
    "holds no gaze, as when Pupil Capture records without a calibration. Calibrate before "
    "recording, or calibrate afterwards in Pupil Player and export gaze_positions.csv."
)
_TIME = ("gaze_timestamp", "pupil_timestamp", "timestamp", "world_timestamp")
_NORMALS = [f"gaze_normal{eye}_{axis}" for eye in (0, 1) for axis in "xyz"]
_NORM_POS = ("norm_pos_x", "norm_pos_y")
_ON_SURFACE = ("gaze_timestamp", "confidence", "x_norm", "y_norm")
_SURFACE_FILE = "gaze_positions_on_surface_"
_ROUNDED = "its times have lost digits, as they do in a spreadsheet. Export it again."
_DAY = 86400.0


def recognises(sheet: Sheet, layout: Layout) -> bool:
    timed = any(sheet.has(name) for name in _TIME)
    return (timed and sheet.has("confidence", *_NORM_POS)) or sheet.has(*_ON_SURFACE)


def surface_files(folder: Path) -> list[tuple[str, Path]]:
    """Each surface's name and gaze file, in an export, its ``surfaces`` folder, or a recording."""
    places = ("", "surfaces/", "exports/*/surfaces/")
    paths = (path for place in places for path in folder.glob(f"{place}{_SURFACE_FILE}*.csv"))
    return sorted((path.stem.removeprefix(_SURFACE_FILE), path) for path in paths)


def read(sheet: Sheet, layout: Layout) -> Gaze:
    """A ``gaze_positions.csv``, one surface's gaze, or a table of the LSL relay's channels."""
    folder = sheet.path.absolute().parent
    if sheet.has("pupil_timestamp") or sheet.has("diameter", "method"):
        raise StreamgazeError("holds pupil positions, not gaze. Give gaze_positions.csv instead.")
    if sheet.has(*_ON_SURFACE):
        gaze = _read_surface(sheet, layout)
        folder = folder.parent if folder.name == "surfaces" else folder
    elif layout.stream and not people.names_people(sheet, layout):
        raise StreamgazeError(
            f"holds no surface's gaze. For --stream {layout.stream} give the export's folder."
        )
    elif sheet.has("base_data"):
        gaze = _read_gaze(sheet, layout, _Pupils(folder))
    else:
        found = sheet.locate({"time": _TIME} | {label: label for label in Relay.CHANNELS})
        blocks = people.one_recording(sheet, ColumnRequest(found), layout)
        relay = Relay(list(Relay.CHANNELS))
        gaze = collect((relay.push(b["time"], stack(b, Relay.CHANNELS)) for b in blocks), relay)
    if path := siblings.beside(folder, "annotations.csv"):
        with siblings.reading(path):
            gaze.markers = _annotations(path, gaze.time)
    return gaze


def collect(blocks: Iterable[Rows], decoder: CoreDecoder | Relay | SurfaceDecoder) -> Gaze:
    """The ``blocks`` that a decoder gives, what it still holds then, and what it has to say."""
    collector = Collector()
    for rows in blocks:
        collector.add(*rows)
    collector.add(*decoder.flush())
    said = {"warnings": decoder.warnings(), "read_as": decoder.read_as}
    return collector.gaze(tracker=decoder.tracker, **said)


def _read_surface(sheet: Sheet, layout: Layout) -> Gaze:
    decoder = SurfaceDecoder(sheet.path.stem.removeprefix(_SURFACE_FILE), layout)
    found = sheet.locate(dict(zip(("time", *_ON_SURFACE[1:]), _ON_SURFACE)))
    blocks = people.one_recording(sheet, ColumnRequest(found), layout)
    rows = (decoder.push_points(*stack(block, found).T) for block in blocks)
    gaze = collect(rows, decoder)
    if not (gaze.time[1:] - gaze.time[:-1] < 0.1).any() and len(gaze.time) > 1:
        raise StreamgazeError(_ROUNDED)
    return gaze


def _read_gaze(sheet: Sheet, layout: Layout, pupils: "_Pupils") -> Gaze:
    found = sheet.locate({"time": _TIME} | {n: n for n in ("confidence", *_NORM_POS, *_NORMALS)})
    request = ColumnRequest(found, raw=sheet.locate({"base_data": "base_data"}))
    blocks = people.one_recording(sheet, request, layout)
    decoder = CoreDecoder()
    gaze = collect((decoder.push_frames(_frames(b, pupils)) for b in blocks), decoder)
    if not len(gaze.time):
        raise StreamgazeError(UNCALIBRATED)
    pupils.check()
    return gaze


class _Pupils:
    """Pupil sizes from ``pupil_positions.csv``, which has a 2D and a 3D row for each frame."""

    def __init__(self, folder: Path) -> None:
        self._path = siblings.beside(folder, "pupil_positions.csv")
        rows = _pupil_rows(self._path) if self._path else np.empty((0, 4))
        time, eyes, pixels, millimetres = rows.T
        flat = np.isnan(millimetres)
        self._pixels = [(time[at], pixels[at]) for at in (flat & (eyes == e) for e in (0, 1))]
        self._mm = [(time[at], millimetres[at]) for at in (~flat & (eyes == e) for e in (0, 1))]
        self._frames = frames = max((known for known, _ in self._pixels + self._mm), key=len)
        self._asked = self._found = 0
        # Times may have been rounded, but a frame must not take its neighbour's size.
        self._within = np.nan_to_num(0.45 * median_step(frames), nan=1e-6)

    def sizes(self, time: Floats, eye: int, flat: Any) -> tuple[Floats, Floats]:
        """Pixels and millimetres, as the datum holds them that gaze was mapped from."""
        pixels = nearest(time, *self._pixels[eye], self._within)
        millimetres = nearest(time, *self._mm[eye], self._within)
        self._asked += np.isfinite(time).sum()
        self._found += (np.isfinite(pixels) | np.isfinite(millimetres)).sum()
        return pixels, np.where(flat & ~np.isnan(pixels), np.nan, millimetres)

    def check(self) -> None:
        """Refuse a file that did not have the sizes that were asked of it."""
        if self._path is None or not len(self._frames):
            return
        with siblings.reading(self._path):
            if len(np.unique(self._frames)) < 0.4 * len(self._frames):
                raise StreamgazeError(_ROUNDED)
            if (share := self._found / self._asked) < 0.9:
                raise StreamgazeError(
                    f"has the times of only {share:.0%} of the gaze. Export both files again."
                )


def _pupil_rows(path: Path) -> Floats:
    """(n, 4) times, eyes, and sizes in pixels and in millimetres."""
    names = {"time": _TIME, "eye": ("eye_id", "id"), "px": "diameter", "mm": "diameter_3d"}
    with siblings.reading(path):
        if (sheet := siblings.table(path, "diameter")) is None:
            return np.empty((0, 4))
        found = sheet.locate(names)
        if not {"time", "eye"} <= set(found):
            raise StreamgazeError("has no header with 'pupil_timestamp' and 'eye_id'.")
        return stack(sheet.read(found), names)


def _frames(block: Cells, pupils: _Pupils) -> Floats:
    time = _base_times(block["base_data"])
    normals = stack(block, _NORMALS).reshape(-1, 2, 3)
    unknown = np.isnan(time).all(axis=1)
    if unknown.any():
        seen = ~np.isnan(normals[unknown, :, 2])
        seen[~seen.any(axis=1)] = True
        time[unknown] = np.where(seen, block["time"][unknown, None], np.nan)
    present = ~np.isnan(time)
    sizes = [pupils.sizes(time[:, eye], eye, np.isnan(normals[:, eye, 2])) for eye in (0, 1)]
    pixels, millimetres = np.transpose(sizes, (1, 2, 0))
    return pupil_core.tabulate(
        time=time,
        confidence=block["confidence"][:, None],
        normals=normals,
        norm_pos=stack(block, _NORM_POS),
        pixels=pixels,
        millimetres=millimetres,
        binocular=present.all(axis=1, keepdims=True),
    )[present]


def _base_times(cells: Any) -> Floats:
    """(n, 2) times of eye 0 and eye 1, from the bytes of cells such as ``-12.5-0 -12.499-1``."""
    time = np.full((len(cells), 2), np.nan)
    lines = np.hstack([cells, np.broadcast_to(np.frombuffer(b" \n", np.uint8), (len(cells), 2))])
    text = lines[lines != 0]
    text[text == ord(",")] = ord(".")
    signs = np.flatnonzero(text[:-2] == ord("-"))
    text[signs[text[signs + 2] == ord(" ")]] = ord(" ")  # those before an eye's one digit
    try:
        table = io.BytesIO(b"t0 eye0 t1 eye1\n" + text.tobytes())
        parts = read_csv(table, sep=r"\s+", dtype=float, skip_blank_lines=False).to_numpy()
        for stamps, eyes in (parts[:, :2].T, parts[:, 2:].T):
            for eye in (0, 1):
                np.copyto(time[:, eye], stamps, where=eyes == eye)
    except ValueError:
        raise StreamgazeError(
            "its base_data column is damaged. Export the recording again from Pupil Player."
        ) from None
    return time


def _annotations(path: Path, gaze_time: Floats) -> list[Marker]:
    if (sheet := siblings.table(path, "timestamp", "label")) is None:
        return []
    # With a second number in each row, a damaged time is a fault and not a line of comment.
    numbers = sheet.locate({"time": "timestamp", "duration": "duration"})
    rows = sheet.read(numbers, sheet.locate({"label": "label"}))
    time = rows["time"]
    if not (len(time) and len(gaze_time)):
        return []
    # Ten digits leave tenths of a second, or less, of a clock that large.
    if np.abs(time).max() >= 1e8 and (time == time.round(1)).all():
        raise StreamgazeError(_ROUNDED)
    if (time < gaze_time.min() - _DAY).any() or (time > gaze_time.max() + _DAY).any():
        raise StreamgazeError("its times lie over a day from the gaze's. Export it again.")
    return [
        pupil_core.annotation({"timestamp": stamp, "label": label})
        for stamp, label in zip(time, rows["label"])
    ]
