"""Neon and Pupil Invisible: the phone's own recording, and the Cloud's and Player's tables."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from streamgaze.devices import Layout, neon
from streamgaze.devices.geometry import Camera
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import nearest, ordered, stack
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import Floats, Gaze, Marker

_SIDES = ("left", "right")
_TIME = "timestamp [ns]"
_POINT = ("gaze x [px]", "gaze y [px]")
_ANGLES = ("azimuth [deg]", "elevation [deg]")
_MONO = [f"gaze mono {side} {axis} [px]" for side in _SIDES for axis in "xy"]
_SAME_FRAME_NS = 10e6

Series = tuple[Floats, Floats]
"""Nanoseconds, and the values at them."""


@dataclass
class _Recording:
    """What the phone's files and their export both hold. Times are in nanoseconds."""

    time: Floats
    angles: Floats
    invisible: bool
    worn: Any = None
    pupils: Series | None = None
    apertures: Series | None = None
    blinking: Any = None
    events: list[tuple[float, str]] = field(default_factory=list)

    def gaze(self) -> Gaze:
        pupils, apertures = (
            None if series is None else nearest(self.time, *series, _SAME_FRAME_NS)
            for series in (self.pupils, self.apertures if self.blinking is None else None)
        )
        samples = neon.decode(self.angles, worn=self.worn, pupils=pupils, apertures=apertures)
        if self.blinking is not None:
            samples[self.blinking] = np.nan
        tracker = neon.INVISIBLE if self.invisible else neon.NEON
        tracker = replace(tracker, combined=self.angles.shape[1] == 2)
        markers = [Marker(float(time) / 1e9, str(name), "events") for time, name in self.events]
        return ordered(Gaze(self.time / 1e9, samples, markers, tracker=tracker))


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError):
        raise StreamgazeError(f"{path.name} is damaged. Copy it again, or remove it.") from None


def _is_invisible(folder: Path) -> bool:
    return "glasses_serial_number" in _json(folder / "info.json") or any(folder.glob("PI *"))


def _typical_camera(invisible: bool) -> Camera:
    return neon.INVISIBLE_CAMERA if invisible else neon.NEON_CAMERA


def is_native(folder: Path) -> bool:
    return any(folder.glob("gaze ps*.raw")) or (folder / "gaze_200hz.raw").is_file()


def _sensor(folder: Path, name: str, dtype: Any) -> Series | None:
    """A sensor's rows from all parts of a recording; None if it has no such files.

    The maker's ``NeonRecording`` refuses a file that a crash cut off in mid-row, and misaligns the
    parts after a short one. So each part is loaded by itself and cut to the shorter of its pair.
    """
    from pupil_labs.neon_recording.timeseries.array_record import Array
    from pupil_labs.neon_recording.utils import find_sorted_multipart_files

    dense = folder / f"{name}_200hz.raw", folder / "gaze_200hz.time"
    times, rows = [], []
    try:
        pairs = [dense] if all(map(Path.is_file, dense)) else None
        for raw, stamps in pairs or find_sorted_multipart_files(folder, name):
            time, data = np.fromfile(stamps, "<i8"), Array.load_array(raw, np.dtype(dtype))
            data = structured_to_unstructured(data, float) if data.dtype.names else data
            count = min(len(time), len(data))
            times.append(time[:count])
            rows.append(data[:count])
    except (ValueError, SyntaxError, TypeError):
        raise StreamgazeError(f"its {name} files are damaged. Copy the recording again.") from None
    with np.errstate(invalid="ignore"):
        return (
            (np.concatenate(times, dtype=float), np.concatenate(rows, dtype=float))
            if rows
            else None
        )


def _native_camera(folder: Path, invisible: bool) -> Camera:
    from pupil_labs.neon_recording.calib import Calibration

    path = folder / "calibration.bin"
    if not invisible and path.is_file():
        for lens in np.fromfile(path, Calibration.dtype, 1):
            return Camera(lens["scene_camera_matrix"], lens["scene_distortion_coefficients"])
    return _typical_camera(invisible)


def read_native(folder: Path) -> Gaze:
    gaze = _sensor(folder, "gaze", (np.float32, 2))
    if gaze is None:
        raise StreamgazeError("its gaze .raw file has no .time file beside it. Copy that too.")
    time, points = gaze
    left, right = (_sensor(folder, f"gaze_{side}", (np.float32, 2)) for side in _SIDES)
    if left and right and len(left[0]) == len(right[0]) == len(time):
        points = np.hstack([left[1], right[1]])
    invisible = _is_invisible(folder)
    found = _Recording(time, neon.degrees(points, _native_camera(folder, invisible)), invisible)
    if worn := _sensor(folder, "worn", [("worn", "u1")]):
        found.worn = nearest(time, *worn, _SAME_FRAME_NS)[:, 0]
    if state := _sensor(folder, "eye_state", (np.float32, 14)):
        found.pupils = state[0], state[1][:, [0, 7]]
        found.apertures = (state[0], state[1][:, [16, 19]]) if state[1].shape[1] >= 20 else None
    if blinks := _sensor(folder, "blinks", "<i4,<i8,<i8"):
        found.blinking = neon.during(time, blinks[1][:, 1], blinks[1][:, 2])
    if (folder / "event.txt").is_file() and (folder / "event.time").is_file():
        names = (folder / "event.txt").read_text("utf-8", "replace").splitlines()
        found.events = list(zip(np.fromfile(folder / "event.time", "<i8"), names))
    return found.gaze()


def recognises(sheet: Sheet, layout: Layout) -> bool:
    return sheet.has(_TIME, *_POINT) or sheet.has(_TIME, *_ANGLES)


def read(sheet: Sheet, layout: Layout) -> Gaze:
    """A ``gaze.csv``, with whichever of its siblings are there."""
    folder = sheet.path.parent
    names = [_TIME, *(_ANGLES if sheet.has(*_ANGLES) else _POINT), *_MONO, "blink id"]
    rows = sheet.read(sheet.locate({n: n for n in names}), sheet.locate({"worn": "worn"}))
    invisible = _is_invisible(folder)
    camera = _exported_camera(folder) or _typical_camera(invisible)
    if not np.isnan(per_eye := stack(rows, _MONO)).all(axis=0).any():
        angles = neon.degrees(per_eye, camera)
    elif sheet.has(*_ANGLES):
        angles = stack(rows, _ANGLES)
    else:
        angles = neon.degrees(stack(rows, _POINT), camera)
    found = _Recording(rows[_TIME], angles, invisible)
    if "worn" in rows:
        off = [cell for cell in set(rows["worn"]) if re.fullmatch("(?i)false|0[.,]?0*", cell)]
        found.worn = ~np.isin(rows["worn"], off)
    _add_siblings(found, folder)
    if found.blinking is None and "blink id" in rows and (rows["blink id"] > 0).any():
        found.blinking = rows["blink id"] > 0
    return found.gaze()


def _exported_camera(folder: Path) -> Camera | None:
    lens = _json(folder / "scene_camera.json")
    distortion = lens.get("distortion_coefficients") or lens.get("dist_coefs")
    return Camera(lens.get("camera_matrix", ()), distortion) if distortion else None


def _add_siblings(found: _Recording, folder: Path) -> None:
    def columns(name: str, *wanted: str) -> Floats | None:
        sheet = Sheet.find(folder / name, *wanted)
        return stack(sheet.read(sheet.locate({n: n for n in wanted})), wanted) if sheet else None

    def eye_state(*wanted: str) -> Series | None:
        rows = columns("3d_eye_states.csv", _TIME, *wanted)
        return None if rows is None else (rows[:, 0], rows[:, 1:])

    found.pupils = eye_state(*(f"pupil diameter {side} [mm]" for side in _SIDES))
    if found.pupils is None and (one := eye_state("pupil diameter [mm]")):
        found.pupils = one[0], one[1] * [1, np.nan]
    blinks = columns("blinks.csv", f"start {_TIME}", f"end {_TIME}")
    if blinks is None:
        found.apertures = eye_state(*(f"eyelid aperture {side} [mm]" for side in _SIDES))
    else:
        found.blinking = neon.during(found.time, *blinks.T)
    if sheet := Sheet.find(folder / "events.csv", _TIME, "name"):
        events = sheet.read(sheet.locate({"time": _TIME}), sheet.locate({"name": "name"}))
        found.events = list(zip(events["time"], events["name"]))
