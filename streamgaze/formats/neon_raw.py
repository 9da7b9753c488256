"""The binary files that the Companion app writes: each sensor's rows, the lens and the events.

The maker's ``NeonRecording`` refuses a file that a crash cut off in mid-row, and misaligns the
parts after a short one. Here each part is cut to the shorter of its two files.
"""

import ast
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from streamgaze.devices.geometry import Camera
from streamgaze.errors import StreamgazeError
from streamgaze.formats import siblings
from streamgaze.gaze import Floats

Series = tuple[Floats, Floats]
"""Nanoseconds, and the values at them."""

_ON_GAZE_TIME = ("worn", "gaze_left", "gaze_right")
_LENS = np.dtype([("id", "V7"), ("matrix", "<f8", (3, 3)), ("distortion", "<f8", 8)])
_DAMAGED = "is damaged or cut short. Copy it again."


def sensor(folder: Path, name: str, dtype: Any) -> Series | None:
    """A sensor's rows from all parts; None if it has no files. Its ``.dtype`` file overrules."""
    described = folder / f"{name}.dtype"
    if described.is_file():
        with siblings.reading(described):
            dtype = _dtype(described)
    times, rows = [], []
    for raw, stamps in _parts(folder, name):
        with siblings.reading(raw):
            if not stamps.is_file():
                raise StreamgazeError(f"has no {stamps.name} beside it. Copy that too.")
            time, data = np.fromfile(stamps, "<i8"), np.fromfile(raw, np.dtype(dtype))
            if name == "eye_state" and not described.is_file() and len(data) > 1.2 * len(time) + 99:
                raise StreamgazeError(f"has no {described.name} beside it. Copy that too.")
        data = structured_to_unstructured(data, float) if data.dtype.names else data
        count = min(len(time), len(data))
        times.append(time[:count])
        rows.append(data[:count])
    if not rows:
        return None
    with np.errstate(invalid="ignore"):
        return np.concatenate(times, dtype=float), np.concatenate(rows, dtype=float)


def _dtype(path: Path) -> np.dtype:
    try:
        dtype = np.dtype(ast.literal_eval(path.read_text("utf-8")))
    except (ValueError, SyntaxError, TypeError):
        raise StreamgazeError(_DAMAGED) from None
    if not dtype.names or any(dtype[field].kind not in "fiub" for field in dtype.names):
        raise StreamgazeError(_DAMAGED)
    return dtype


def _parts(folder: Path, name: str) -> list[tuple[Path, Path]]:
    """Each file of rows with its file of times, in order."""
    dense = folder / f"{name}_200hz.raw", folder / "gaze_200hz.time"
    if all(map(Path.is_file, dense)):
        return [dense]
    found = (re.fullmatch(rf"{name} ps(\d+)\.raw", path.name) for path in folder.iterdir())
    clock = "gaze" if name in _ON_GAZE_TIME else name
    return [
        (folder / f"{name} ps{part}.raw", folder / f"{clock} ps{part}.time")
        for part in sorted((match[1] for match in found if match), key=int)
    ]


def camera(folder: Path) -> Camera | None:
    """The scene camera of a Neon's ``calibration.bin``, if that is there."""
    path = folder / "calibration.bin"
    if not path.is_file():
        return None
    with siblings.reading(path):
        for lens in np.fromfile(path, _LENS, 1):
            return Camera(lens["matrix"], lens["distortion"])
        raise StreamgazeError(_DAMAGED)


def events(folder: Path) -> list[tuple[float, str]]:
    """Nanoseconds and names."""
    text, stamps = folder / "event.txt", folder / "event.time"
    names = text.read_text("utf-8-sig", "replace").splitlines() if text.is_file() else []
    times = np.fromfile(stamps, "<i8").tolist() if stamps.is_file() else []
    # A crash may leave the last event in only one of the two.
    if abs(len(names) - len(times)) > 1 or text.is_file() != stamps.is_file():
        with siblings.reading(text if text.is_file() else stamps):
            raise StreamgazeError(
                f"{len(names)} names in event.txt do not match {len(times)} times in event.time. "
                "Copy both again."
            )
    return list(zip(times, names))
