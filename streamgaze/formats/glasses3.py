"""Tobii Pro Glasses 3: ``gazedata.gz``, with a JSON object a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streamgaze.devices import Layout
from streamgaze.devices.channels import plain
from streamgaze.devices.scheme import Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.formats import rows
from streamgaze.formats.pieces import map_pieces
from streamgaze.formats.rows import LoadedRows
from streamgaze.gaze import Floats, Gaze, Tracker

_PARTS = {
    "dx": "gazedirection",
    "dy": "gazedirection",
    "dz": "gazedirection",
    "pupil": "pupildiameter",
}
_NAMES = {"time": "timestamp"} | {
    f"{eye}_{part}": f"eye{eye}.{name}"
    for eye in ("left", "right")
    for part, name in _PARTS.items()
}
_SCHEME = Scheme(
    {role: number for number, role in enumerate(_NAMES)},
    Tracker("Tobii Pro Glasses 3", head_mounted=True, pupil_mm=True),
    signs=(-1, 1),  # x points left
    codes=False,
    settled=True,
    names=_NAMES,
)
_DAMAGE = (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError)


def recognises(lines: list[str]) -> bool:
    return any(re.match(r'\{.*"type": ?"gaze"', line) for line in lines[:5])


def read(path: Path, layout: Layout) -> Gaze:
    table = np.concatenate(list(map_pieces(path, 0, _parse)))
    whole = ~np.isnan(table[:, 0])
    loaded = LoadedRows(_SCHEME, [dict(zip(_NAMES, table[whole].T))], "s")
    loaded.events = list(_events(path.with_name(path.name.replace("gazedata", "eventdata")), path))
    gaze = rows.decode(loaded, layout)
    if not whole.all():
        gaze.warnings.append(f"Lines skipped as cut off or damaged: {(~whole).sum()}.")
    return gaze


def _parse(piece: bytes) -> Floats:
    """A row for each line of gaze, and one of NaN for each damaged line."""
    lines = piece.splitlines()
    table, count = np.full((len(lines), len(_NAMES)), np.nan), 0
    for line in filter(bytes.strip, lines):
        try:
            entry = json.loads(line)
            if entry["type"] != "gaze" and plain(entry["type"]) != "gaze":
                continue
            data = entry.get("data") or {}
            table[count] = [entry["timestamp"], *_eye(data, "eyeleft"), *_eye(data, "eyeright")]
        except _DAMAGE:
            table[count] = np.nan
        count += 1
    return table[:count]


def _eye(data: dict[str, Any], name: str) -> list[float]:
    eye = data.get(name) or {}
    return [*(eye.get("gazedirection") or [np.nan] * 3), eye.get("pupildiameter", np.nan)]


def _events(path: Path, gaze: Path) -> Iterator[tuple[float, str]]:
    if path == gaze or not path.is_file():
        return
    try:
        for lines in map_pieces(path, 0, bytes.splitlines):
            for entry in map(json.loads, filter(bytes.strip, lines)):
                if entry["type"] == "event":
                    yield float(entry["timestamp"]), str(entry["data"]["tag"])
    except _DAMAGE:
        raise StreamgazeError(f"{path.name} is damaged. Copy it again, or remove it.") from None
