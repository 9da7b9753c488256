"""Plain tables: a row a sample, with columns known by their names or by ``--columns``."""

import re
from collections import Counter
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from streamgaze.devices import Layout, channels
from streamgaze.devices.channels import plain, split_unit
from streamgaze.devices.layout import SECONDS, UNITS
from streamgaze.devices.mapped import Mapped
from streamgaze.devices.scheme import Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import Collector, median_step, ordered
from streamgaze.formats.cells import is_number
from streamgaze.formats.sheet import NOT_UTF8, Columns, Sheet
from streamgaze.formats.writing import unescaped
from streamgaze.gaze import Floats, Gaze, Tracker

_TIME_NAMES = ("time", "timestamp", "timestamps", "recordingtime", "systemtimestamp", "t")
_SLOWEST_STEP = 0.45
"""Seconds between samples beyond which the time column is surely in another unit."""


def recognises(sheet: Sheet, layout: Layout) -> bool:
    named = [plain(name) for name in layout.mapping.values() if not name.isdecimal()]
    if named and not any(name in sheet.index for name in named):
        return False
    if layout.mapping and not named and _is_data(sheet):
        return True
    roles = {channels.role(name) or "": 0 for name in sheet.names} | dict.fromkeys(
        layout.mapping, 0
    )
    timed = "time" in layout.mapping or _time_column(sheet) is not None
    return timed and channels.has_gaze(roles) and sum(map(bool, sheet.names)) >= 3


def _is_data(sheet: Sheet) -> bool:
    return sum(map(is_number, sheet.names)) >= max(1, sum(map(bool, sheet.names)) - 1)


def _time_column(sheet: Sheet) -> int | None:
    names = [plain(split_unit(name)[0]) for name in sheet.names]
    return next((names.index(name) for name in _TIME_NAMES if name in names), None)


def _roles(sheet: Sheet, layout: Layout) -> dict[str, int]:
    """Flags are left out: a `validity` of 0 is good for one maker and bad for the next."""
    fitting: dict[str, list[int]] = {}
    for column, name in enumerate(sheet.names):
        role = "label" if plain(name) == "label" else channels.role(name)
        if role and not re.search("valid|confidence|lost|blink|aperture", role):
            fitting.setdefault(role, []).append(column)
    if (time := _time_column(sheet)) is not None:
        fitting["time"] = [i for i, name in enumerate(sheet.names) if name == sheet.names[time]]
    for role, columns in fitting.items():
        in_degrees = [i for i in columns if split_unit(sheet.names[i])[1] == "deg"]
        exact = [i for i in columns if plain(sheet.names[i]) == plain(role)]
        fitting[role] = in_degrees or exact or columns
    roles = channels.assign({r: c[0] for r, c in fitting.items()}, layout.mapping, sheet.names)
    for role in roles.keys() - layout.mapping.keys():
        if len(fitting[role]) > 1:
            rivals = channels.listing([sheet.names[column] for column in fitting[role]])
            raise StreamgazeError(f"{rivals} could each be {role}. Choose one with --columns.")
    if "time" not in roles or not channels.has_gaze(roles):
        raise StreamgazeError("--columns has to name time, and an x and a y.")
    return roles


def read(sheet: Sheet, layout: Layout) -> Gaze:
    if _is_data(sheet):
        sheet = replace(sheet, top=sheet.top - 1, names=[""] * len(sheet.names))
    numbers = _roles(sheet, layout)
    texts = {"label": numbers.pop("label")} if "label" in numbers else {}
    units = {role: split_unit(sheet.names[column])[1] for role, column in numbers.items()}
    gaze_roles = [role for role in numbers if role != "time"]
    tracker = Tracker("table", pupil_mm=any(u == "mm" for r, u in units.items() if "pupil" in r))
    unit = _position_unit([sheet.names[numbers[role]] for role in gaze_roles if role[-1] == "x"])
    mapped = Mapped(Scheme(numbers, tracker, unit), layout)
    blocks = list(sheet.blocks(Columns(numbers, texts, strict=True)))
    collector, labels = Collector(), [block["label"] for block in blocks if texts]
    for time, samples in zip([block["time"] for block in blocks], mapped.whole([*blocks])):
        collector.add(time, samples)
    gaze = collector.gaze(tracker=mapped.tracker, warnings=mapped.warnings())
    gaze.labels = _labels(np.concatenate(labels)) if labels else None
    labels.clear()
    stated = "us" if plain(sheet.names[numbers["time"]]) == "systemtimestamp" else units["time"]
    unit = layout.time_unit or (stated if stated in SECONDS else "s")
    gaze.time /= SECONDS[unit]
    _doubt_unit(ordered(gaze).time, unit)
    return gaze


def _position_unit(names: list[str]) -> str | None:
    if "displayarea" in plain(names[0]):  # as Tobii's SDK names its fractions of the screen
        return "fraction"
    return next(
        (unit for _, unit in map(split_unit, names) if unit in (*UNITS, "normalised")), None
    )


def _labels(cells: np.ndarray) -> np.ndarray:
    """Labels that differ only in letter case or Unicode form take their commonest spelling."""
    spellings: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        if "\ufffd" in cell:
            raise StreamgazeError(NOT_UTF8)
        label = normalize("NFC", unescaped(cell))
        label = spellings.setdefault(normalize("NFKC", label).casefold(), label)
        if label != cell:
            cells[cells == cell] = label
    return cells


def _doubt_unit(time: Floats, unit: str) -> None:
    step = median_step(time)
    if step > _SLOWEST_STEP and len(time) >= 10:
        step *= SECONDS[unit]
        likely = next((name for name in SECONDS if step / SECONDS[name] <= _SLOWEST_STEP), "ns")
        raise StreamgazeError(
            f"its rows are {step:g} {unit} apart, too far for gaze. Give the time column's unit, "
            f"which looks like --time-unit {likely}."
        )
