"""The tables that makers' programs write, read by their entries in `devices.catalogue`."""

import re
from dataclasses import replace

import numpy as np

from streamgaze.devices import Layout, channels
from streamgaze.devices.catalogue import EXPORTS
from streamgaze.devices.exports import Export, find
from streamgaze.devices.geometry import Geometry
from streamgaze.devices.layout import Pair
from streamgaze.errors import StreamgazeError
from streamgaze.formats import rows, table
from streamgaze.formats.assembly import has_valid
from streamgaze.formats.rows import LoadedRows, RowPlan
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import Gaze

_AHEAD = 20.0
"""Degrees by which the usual direction in a room may differ from the room's own z axis."""


def _export(sheet: Sheet) -> Export | None:
    return next((export for export in EXPORTS if export.scheme(sheet.fields)), None)


def recognises(sheet: Sheet, layout: Layout) -> bool:
    return _export(sheet) is not None


def read(sheet: Sheet, layout: Layout) -> Gaze:
    export = _export(sheet)
    assert export
    choices = (replace(export, gaze=[choice]) for choice in export.gaze)
    empty = []
    for choice in (one for one in choices if one.scheme(sheet.fields)):
        loaded = load(sheet, choice, layout)
        if export.world:
            _face_forward(loaded)
        moving, gaze = loaded.moves(), rows.decode(loaded, layout)
        if has_valid(gaze):
            return gaze
        empty.append((moving, gaze))
    for gaze in (gaze for moving, gaze in empty if moving):
        raise StreamgazeError(
            f"has the columns of {export.tracker.name}, and its gaze moves, but read as "
            f"{gaze.read_as['unit']} no sample is valid. If a script has converted it, map the "
            f"columns with --columns, from {gaze.read_as['columns']}, and pass --unit."
        )
    return empty[0][1]


def load(sheet: Sheet, export: Export, layout: Layout, *, remarks: bool = False) -> LoadedRows:
    """The rows of a sheet that fits ``export``, and what they say of the screen."""
    scheme = export.scheme(sheet.fields)
    assert scheme

    def columns(*patterns: str) -> list[int]:
        return [n for pattern in patterns if (n := find(pattern, sheet.names)) is not None]

    clocks = [(n, unit) for pattern, unit in export.clocks.items() for n in columns(pattern)]
    ticking = _ticking(sheet, clocks, mended="fine" in scheme.roles)
    time, unit = ticking or (table.time_column(sheet), None)
    known = scheme.roles | ({} if time is None else {"time": time})
    roles = channels.assign(known, layout.mapping, sheet.fields)
    if "time" not in roles:
        raise StreamgazeError(
            f"has {export.tracker.name} gaze, but no time. Export it with its timestamps, or name "
            f"them with --columns time=NAME, from {channels.listing(sheet.names)}."
        )
    stated = table.time_unit(sheet.names[roles["time"]])
    if roles["time"] != time or unit in (None, "", "date"):
        unit = stated
    kinds = columns(export.sample_rows[0]) if export.sample_rows else []
    plan = RowPlan(
        replace(scheme, roles=roles),
        unit,
        columns(*export.recordings),
        [columns(*group) for group in export.events if columns(group[0])],
        (kinds[0], export.sample_rows[1]) if kinds and export.sample_rows else None,
        remarks=remarks,
    )
    loaded = rows.load(sheet, plan, layout)
    loaded.presumed = unit in ("ms", "us") and not (stated or layout.time_unit)
    depths = np.append(loaded.column("left_distance", 7), loaded.column("right_distance", 7))
    depths = depths[(depths > 100) & (depths < 3000)]
    distance = float(np.median(depths)) / 10 if len(depths) else None
    width, height = (np.fmax.reduce(loaded.column(role), initial=0) for role in ("width", "height"))
    pixels = (width, height) if width and height else None if layout.stream else _resolution(sheet)
    loaded.scheme = replace(loaded.scheme, geometry=Geometry(None, pixels, distance))
    return loaded


def _ticking(
    sheet: Sheet, clocks: list[tuple[int, str]], *, mended: bool
) -> tuple[int, str] | None:
    """The first clock that tells the rows apart, as one that is rounded or left at 0 does not.

    One that a finer clock mends only has to move.
    """
    ticks = [len(set(sheet.successive(column))) for column, _ in clocks] if clocks[1:] else [0]
    enough = min(0.7 * max(ticks), 3 if mended else np.inf)
    return next((clock for clock, count in zip(clocks, ticks) if count >= enough), None)


def _resolution(sheet: Sheet) -> Pair | None:
    """As Tobii Studio gives it, above the header or in a column."""
    texts = [line for line in sheet.lines[: sheet.top] if "resolution" in line.lower()]
    if "recordingresolution" in sheet.index:
        texts += sheet.cells(sheet.index["recordingresolution"])
    found = re.search(r"(\d{3,4}) ?x ?(\d{3,4})", " ".join(texts))
    return (float(found[1]), float(found[2])) if found else None


def _face_forward(loaded: LoadedRows) -> None:
    """Turn a room's directions so that the usual one is ahead. Those behind it are lost."""
    parts = (loaded.column(part) for part in ("dx", "dz"))
    right, ahead = (values.sum(where=np.isfinite(values)) for values in parts)
    turn = np.arctan2(right, ahead)
    for block in loaded.blocks:
        if abs(np.degrees(turn)) > _AHEAD:
            turned = (block["dz"] + 1j * block["dx"]) * np.exp(-1j * turn)
            block["dx"], block["dz"] = turned.imag, turned.real
        block["dz"] = np.where(block["dz"] > 0, block["dz"], np.nan)
