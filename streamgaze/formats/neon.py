"""Neon and Pupil Invisible: the phone's own recording, and the Cloud's and Player's tables."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamgaze.devices import Layout, neon
from streamgaze.devices.geometry import Camera
from streamgaze.errors import StreamgazeError
from streamgaze.formats import neon_raw, people, siblings
from streamgaze.formats.assembly import nearest, ordered, stack
from streamgaze.formats.neon_raw import Series
from streamgaze.formats.parsing import Cells, ColumnRequest
from streamgaze.formats.sheet import Sheet, joined
from streamgaze.gaze import Floats, Gaze, Marker

_SIDES = ("left", "right")
_TIME = "timestamp [ns]"
_POINT = ("gaze x [px]", "gaze y [px]")
_ANGLES = ("azimuth [deg]", "elevation [deg]")
_MONO = [f"gaze mono {side} {axis} [px]" for side in _SIDES for axis in "xy"]
_SAME_FRAME_NS = 10e6
_ROUNDED = "a spreadsheet has rounded its timestamps. Export it again, and do not save it from one."


@dataclass
class _Sensors:
    """What the phone's files and their export both hold. Times are in nanoseconds."""

    time: Floats
    angles: Floats
    invisible: bool
    worn: Any = None
    pupils: Series | None = None
    apertures: Series | None = None
    blinks: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """The start and end of each blink event."""
    events: list[tuple[float, str]] = field(default_factory=list)
    read_as: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def gaze(self) -> Gaze:
        time = self.time / 1e9
        pupils, apertures = (
            None if series is None else nearest(self.time, *series, _SAME_FRAME_NS)
            for series in (self.pupils, self.apertures)
        )
        samples = neon.decode(self.angles, worn=self.worn, pupils=pupils, apertures=apertures)
        # As live: the eyelids tell a blink, and the events only where there are none.
        lids = np.zeros(len(time), bool) if apertures is None else ~np.isnan(apertures[:, 0])
        blinking = neon.blinking(time, self.blinks / 1e9) & ~lids
        samples[blinking] = np.nan
        stated = self.pupils is not None and len(self.pupils[0]) > 0
        if stated and pupils is not None and np.isnan(pupils).all(axis=1).sum() > len(time) / 2:
            self.warnings.append("The eye states beside this gaze cover under half of it.")
        tracker = neon.INVISIBLE if self.invisible else neon.NEON
        tracker = replace(tracker, combined=self.angles.shape[1] == 2)
        markers = [Marker(float(at) / 1e9, str(name), "events") for at, name in self.events]
        gaze = Gaze(time, samples, markers, tracker=tracker, warnings=self.warnings)
        causes = {
            "both eyelids shut": lids.any(),
            "blink events": blinking.any(),
            "glasses not worn": self.worn is not None,
            "missing values": True,
        }
        lost = ", ".join(cause for cause, applies in causes.items() if applies)
        gaze.read_as = self.read_as | {"time": "Unix nanoseconds", "lost": lost}
        return ordered(gaze)


def _json(path: Path) -> dict[str, Any]:
    with siblings.reading(path):
        try:
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}
        except (ValueError, TypeError):
            raise StreamgazeError("is damaged. Copy it again.") from None


def _is_invisible(folder: Path) -> bool:
    return "glasses_serial_number" in _json(folder / "info.json") or any(folder.glob("PI *"))


def _from_pixels(time: Floats, points: Floats, own: Camera | None, invisible: bool) -> _Sensors:
    camera = own or (neon.INVISIBLE_CAMERA if invisible else neon.NEON_CAMERA)
    unit = f"the scene camera's pixels, through {'its own' if own else 'a typical'} lens"
    return _Sensors(time, neon.degrees(points, camera), invisible, read_as={"unit": unit})


def is_native(folder: Path) -> bool:
    return any(folder.glob("gaze ps*.raw")) or (folder / "gaze_200hz.raw").is_file()


def read_native(folder: Path) -> Gaze:
    gaze = neon_raw.sensor(folder, "gaze", (np.float32, 2))
    if gaze is None:
        raise StreamgazeError("its gaze .raw file has no .time file beside it. Copy that too.")
    time, points = gaze
    left, right = (neon_raw.sensor(folder, f"gaze_{side}", (np.float32, 2)) for side in _SIDES)
    if left and right and len(left[0]) == len(right[0]) == len(time):
        points = np.hstack([left[1], right[1]])
    invisible = _is_invisible(folder)
    found = _from_pixels(time, points, None if invisible else neon_raw.camera(folder), invisible)
    found.read_as["columns"] = "gaze_left, gaze_right" if points.shape[1] == 4 else "gaze"
    if worn := neon_raw.sensor(folder, "worn", [("worn", "u1")]):
        found.worn = nearest(time, *worn, _SAME_FRAME_NS)[:, 0]
    if state := neon_raw.sensor(folder, "eye_state", (np.float32, 14)):
        found.pupils = state[0], state[1][:, [0, 7]]
        found.apertures = (state[0], state[1][:, [16, 19]]) if state[1].shape[1] >= 20 else None
    if blinks := neon_raw.sensor(folder, "blinks", "<i4,<i8,<i8"):
        found.blinks = blinks[1][:, 1:3]
    found.events = neon_raw.events(folder)
    return found.gaze()


def recognises(sheet: Sheet, layout: Layout) -> bool:
    return sheet.has(_TIME, *_POINT) or sheet.has(_TIME, *_ANGLES)


def read(sheet: Sheet, layout: Layout) -> Gaze:
    """A ``gaze.csv``, with whichever of its siblings are there."""
    folder = sheet.path.parent
    names = [*(_ANGLES if sheet.has(*_ANGLES) else _POINT), *_MONO, "blink id"]
    numbers = sheet.locate({"time": _TIME} | {name: name for name in names})
    coded = sheet.locate({"worn": "worn"})
    blocks = people.one_recording(sheet, ColumnRequest(numbers, coded=coded), layout)
    rows = joined(map(_with_worn, blocks), [*numbers, *coded])
    time, invisible = rows["time"], _is_invisible(folder)
    per_eye = all(name in rows and not np.isnan(rows[name]).all() for name in _MONO)
    used = _MONO if per_eye else _ANGLES if sheet.has(*_ANGLES) else _POINT
    if used is _ANGLES:
        found = _Sensors(time, stack(rows, used), invisible, read_as={"unit": "degrees"})
    else:
        found = _from_pixels(time, stack(rows, used), _exported_camera(folder), invisible)
    found.read_as["columns"] = ", ".join(used)
    found.worn = rows.get("worn")
    _add_siblings(found, folder)
    if "blink id" in rows and not neon.blinking(time / 1e9, found.blinks / 1e9).any():
        ids = np.concatenate([[0], np.nan_to_num(rows["blink id"]), [0]])
        edges = np.flatnonzero(ids[1:] != ids[:-1])
        blink = ids[edges[:-1] + 1] > 0
        found.blinks = np.column_stack([time[edges[:-1][blink]], time[edges[1:][blink] - 1]])
    return found.gaze()


def _with_worn(block: Cells) -> Cells:
    if (worn := block.get("worn")) is None:
        return block
    off = (cell for cell in worn.categories if re.fullmatch("(?i)false|0[.,]?0*", cell))
    return block | {"worn": ~worn.among(*off)}


def _rows(sheet: Sheet, numbers: Sequence[str], texts: Sequence[str] = ()) -> dict[str, Any]:
    """Those of the columns that the table has."""
    return sheet.read(*(sheet.locate({name: name for name in names}) for names in (numbers, texts)))


def _exported_camera(folder: Path) -> Camera | None:
    path = folder / "scene_camera.json"
    if not (lens := _json(path)):
        return None
    with siblings.reading(path):
        distortion = lens.get("distortion_coefficients") or lens.get("dist_coefs") or ()
        return Camera(lens.get("camera_matrix", ()), distortion)


def _sibling(
    path: Path | None, warnings: list[str], needed: Sequence[str], numbers: Sequence[str] = ()
) -> dict[str, Any]:
    """A sibling's columns, or none if it is absent or blank. ``needed`` starts with a time."""
    if path is None:
        return {}
    with siblings.reading(path):
        if (sheet := siblings.table(path, *needed)) is None:
            warnings.append(f"{path.name} is blank. If it should not be, export it again.")
            return {}
        times = [column for column in needed if _TIME in column]
        rows = _rows(sheet, [*times, *numbers], needed[len(times) :])
        tenths = stack(rows, times) / 1e8
        if undated := np.count_nonzero(~np.isfinite(tenths).all(axis=1)):
            warnings.append(f"Rows of {path.name} left out for having no timestamp: {undated}.")
        tenths = tenths[np.isfinite(tenths)]
        # A whole tenth of a second may be chance, unless it is written with an exponent.
        grain = 1 if re.search(r"(?i)\de\+18", "".join(sheet.lines)) else 1e3
        if len(tenths) and np.allclose(np.rint(tenths / grain) * grain, tenths, rtol=1e-15, atol=0):
            raise StreamgazeError(_ROUNDED)
        return rows


def _add_siblings(found: _Sensors, folder: Path) -> None:
    pupils, apertures = (
        [f"{measure} {side} [mm]" for side in _SIDES]
        for measure in ("pupil diameter", "eyelid aperture")
    )
    one = "pupil diameter [mm]"

    def sibling(name: str, *columns: Sequence[str]) -> dict[str, Any]:
        return _sibling(siblings.beside(folder, name), found.warnings, *columns)

    if state := sibling("3d_eye_states.csv", [_TIME], [*pupils, *apertures, one]):
        sizes = pupils if pupils[0] in state else [one, pupils[1]]
        found.pupils = state[_TIME], stack(state, sizes)
        found.apertures = state[_TIME], stack(state, apertures)
    edges = f"start {_TIME}", f"end {_TIME}"
    if blinks := sibling("blinks.csv", edges):
        found.blinks = stack(blinks, edges)
    if events := sibling("events.csv", [_TIME, "name"]):
        found.events = list(zip(events[_TIME], events["name"]))
