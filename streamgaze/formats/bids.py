"""BIDS eye tracking: a ``_physio.tsv.gz`` with no header for each eye, described by sidecars."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from streamgaze.devices import Layout, channels
from streamgaze.devices.geometry import Geometry
from streamgaze.devices.layout import ORIGINS, SECONDS, UNITS
from streamgaze.devices.scheme import Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.formats import bids_own, clocks, rows, siblings
from streamgaze.formats.assembly import median_step, nearest
from streamgaze.formats.cells import is_value
from streamgaze.formats.rows import RowPlan
from streamgaze.formats.sheet import Sheet, head
from streamgaze.gaze import Gaze, Marker, Tracker

_NAME = re.compile(r"(.+?)(_recording-[^_]+)?_(physio|eyetrack)\.(tsv(\.gz)?|json)")
_ORIGINS = {"top-left": "top-left", "bottom-left": "bottom-left", "center": "centre"}
Sidecar = dict[str, Any]


def recognises(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def is_events(path: Path) -> bool:
    """Whether this file holds the markers of a recording beside it."""
    stem = path.name.removesuffix("_events.tsv")
    return stem != path.name and any(_stem(other) == stem for other in path.parent.glob("*.tsv*"))


def claims(path: Path) -> bool:
    """Whether a file is BIDS, and not a table with a header that happens to be named so."""
    if not recognises(path):
        return False
    first = head(path)[0].split("\t")[0]
    return path.suffix == ".json" or is_value(first) or bool(_columns(_sidecar(path)))


def recordings(folder: Path) -> list[Path]:
    """One file for each eye-tracking recording in a folder, a subject's or a whole data set."""
    patterns = [f"{levels}*_physio.tsv*" for levels in ("", "*/", "*/*/", "sub-*/*/*/")]
    paths = next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])
    eyes = [path for path in paths if recognises(path) and _is_gaze(_sidecar(path))]
    return sorted({path.parent / _stem(path): path for path in reversed(eyes)}.values())


def read(path: Path, layout: Layout) -> Gaze:
    """Either eye's file, or its sidecar, gives both eyes."""
    others = sorted(path.parent.glob("*.tsv*"))
    tables = [other for other in others if recognises(other) and _stem(other) == _stem(path)]
    own = next((table for table in tables if _base(table) == _base(path)), None)
    own = own if path.suffix == ".json" else path
    if own is None:
        raise StreamgazeError("is a sidecar, and its _physio.tsv.gz is not beside it.")
    about = _sidecar(own)
    if not about.get("Columns"):
        raise StreamgazeError(
            f"needs its sidecar {_base(own)}.json, which names the columns. Copy it too, or pass "
            "--columns, as in time=0,x=1,y=2."
        )
    if not _is_gaze(about):
        raise StreamgazeError("is not eye tracking: its sidecar names no x and y coordinates.")
    if bids_own.KEY in about:
        eyes = [(table, _sidecar(table)) for table in tables]
        return bids_own.read(eyes, own.with_name(f"{_stem(own)}_events.tsv"))
    gaze, per_second = _read_eye(own, about, layout)
    wanted = {"left": "right", "right": "left"}.get(_eye(about))
    for table in tables:
        if wanted and table != own and _eye(other := _sidecar(table)) == wanted:
            with siblings.reading(table):
                _add_eye(gaze, _read_eye(table, other, layout)[0], wanted)
            break
    logged = (marker for table in tables for marker in _messages(table, about, per_second))
    gaze.markers = [*_events(own, about, gaze), *dict.fromkeys(logged)]
    return gaze


def _base(path: Path) -> str:
    return path.name.partition(".")[0]


def _stem(path: Path) -> str:
    found = _NAME.fullmatch(path.name)
    return found[1] if found else ""


def _sidecar(path: Path, suffix: str | None = None) -> Sidecar:
    """The sidecars that apply to a file, by BIDS's inheritance: nearer and fuller names win."""
    *entities, own = _base(path).split("_")
    folders = list(path.absolute().parents[:4])
    roots = [
        n for n, folder in enumerate(folders) if (folder / "dataset_description.json").exists()
    ]
    merged: Sidecar = {}
    for folder in reversed(folders[: min(roots, default=0) + 1]):
        for file in sorted(folder.glob(f"*{suffix or own}.json"), key=lambda file: len(file.name)):
            *theirs, kind = _base(file).split("_")
            if kind == (suffix or own) and set(theirs) <= set(entities):
                try:
                    merged |= json.loads(file.read_bytes())
                except (ValueError, TypeError, RecursionError):
                    raise StreamgazeError(f"{file.name} is not JSON. Copy it again.") from None
    return merged


def _field(about: Sidecar, name: str, key: str) -> str:
    entry = about.get(name)
    return str(entry.get(key, "")) if isinstance(entry, dict) else ""


def _columns(about: Sidecar) -> list[str]:
    names = about.get("Columns")
    return [str(name) for name in names] if isinstance(names, list) else []


def _eye(about: Sidecar) -> str:
    return str(about.get("RecordedEye", "")).lower()


def _roles(about: Sidecar) -> dict[str, int]:
    side = _eye(about) if _eye(about) in ("left", "right") else ""
    # Drafts of the standard kept both eyes in one file.
    drafted = {"eye1_": side or "left", "eye2_": "left" if side == "right" else "right"}
    roles = [
        "time"
        if re.fullmatch("(eye_)?time(stamp)?", name)
        else channels.role(name[5:], drafted[name[:5]])
        if name[:5] in drafted
        else channels.role(name, side)
        for name in _columns(about)
    ]
    return channels.first_of_each(roles)


def _is_gaze(about: Sidecar) -> bool:
    return channels.has_gaze(_roles(about))


def _screen(path: Path, about: Sidecar) -> tuple[Geometry, str]:
    """The task's screen and origin. BIDS gives lengths in metres; others are not trusted.

    Drafts of the standard kept them in the gaze's own sidecar.
    """
    shown = {"ScreenOrigin": about.get("EnvironmentCoordinates")} | about
    for sidecar in (about, _sidecar(path, "events")):
        shown |= given if isinstance(given := sidecar.get("StimulusPresentation"), dict) else {}

    def numbers(key: str, most: float) -> list[float]:
        values = value if isinstance(value := shown.get(key), list) else [value]
        return [float(v) for v in values if isinstance(v, int | float) and 0 < v < most]

    size, distance = numbers("ScreenSize", 10), numbers("ScreenDistance", 10)
    pixels, origin = numbers("ScreenResolution", 1e5), shown.get("ScreenOrigin")
    geometry = Geometry(
        (100 * size[0], 100 * size[1]) if len(size) == 2 else None,
        (pixels[0], pixels[1]) if len(pixels) == 2 else None,
        100 * max(distance) if distance else None,
    )
    words = re.findall("top|bottom|left|right|center", str(origin).lower())
    return geometry, "-".join(sorted(set(words), key=lambda word: word in ("left", "right")))


def _read_eye(path: Path, about: Sidecar, layout: Layout) -> tuple[Gaze, float]:
    """One file's gaze, and how many steps of its timestamps make a second."""
    names, roles = _columns(about), _roles(about)
    units = {
        role: channels.unit_named(_field(about, names[column], "Units"))
        for role, column in roles.items()
    }
    stated = about.get("SampleCoordinateUnits", about.get("SampleCoordinateUnit", ""))
    unit = next((u for role, u in units.items() if role[-1] == "x"), None)
    unit = unit or channels.unit_named(str(stated))
    for role in [role for role in roles if role.endswith("pupil")]:
        described = _field(about, names[roles[role]], "Description").lower()
        if "area" in described and "diameter" not in described:
            roles[role.removesuffix("pupil") + "area"] = roles.pop(role)
    worn = about.get("SampleCoordinateSystem") in ("eye-in-head", "gaze-in-world")
    in_mm = any(units[role] == "mm" for role in roles if role.endswith("pupil"))
    geometry, corner = _screen(path, about)
    origin = _ORIGINS.get(corner)
    if corner and not (origin or layout.origin or unit in ("deg", "rad")):
        raise StreamgazeError(
            f"its screen's origin is {corner}, and not one of {', '.join(ORIGINS)}. Convert it, or "
            "pass --origin if the sidecar is wrong."
        )
    scheme = Scheme(
        {"time": 0} | roles,
        Tracker(str(about.get("ManufacturersModelName", "BIDS")), worn or None, in_mm),
        unit if unit in (*UNITS, "normalised") else None,
        origin=origin,
        geometry=geometry,
        settled=unit == "deg",
    )
    plan = RowPlan(
        scheme,
        units.get("time") if units.get("time") in SECONDS else None,
        every_row="time" not in roles,
    )
    loaded = rows.load(Sheet(path, head(path), -1, "\t", names), plan, layout)
    x = np.concatenate([loaded.column(eye + "x", 10) for eye in channels.EYES])
    if not origin and (x < 0).sum() < 0.05 * (x > 0).sum():
        loaded.scheme = replace(loaded.scheme, origin="top-left")
    if "time" not in roles:
        _count_time(loaded, about)
    elif not layout.time_unit:
        _fit_time_to_rate(loaded, about)
    return rows.decode(loaded, layout), loaded.per_second


def _fit_time_to_rate(loaded: rows.LoadedRows, about: Sidecar) -> None:
    """The sidecar's rate tells the timestamps' unit, or shows that they only count the rows."""
    rate, step = about.get("SamplingFrequency"), clocks.usual_step(loaded.column("time"))
    if not (isinstance(rate, int | float) and rate > 0):
        return
    if fitting := [unit for unit, steps in SECONDS.items() if 0.8 < step * rate / steps < 1.25]:
        loaded.time_unit = fitting[0]
    elif step == 1 and not loaded.time_unit:
        for block in loaded.blocks:
            block["time"] = block["time"] / rate
        loaded.time_unit = "s"


def _count_time(loaded: rows.LoadedRows, about: Sidecar) -> None:
    rate, start = about.get("SamplingFrequency"), 0
    if not (isinstance(rate, int | float) and rate > 0):
        raise StreamgazeError("has no timestamp column, and its sidecar no SamplingFrequency.")
    for block in loaded.blocks:
        block["time"] = (start + np.arange(len(block["time"]))) / rate + _start_time(about)
        start += len(block["time"])
    loaded.time_unit = "s"
    loaded.scheme = replace(loaded.scheme, names={**loaded.scheme.names, "time": "the row count"})


def _start_time(about: Sidecar) -> float:
    start = about.get("StartTime")
    return float(start) if isinstance(start, int | float) else 0.0


def _add_eye(gaze: Gaze, other: Gaze, side: str) -> None:
    eye = slice(3) if side == "left" else slice(3, 6)
    found = nearest(gaze.time, other.time, other.samples[:, eye], median_step(other.time) * 0.6)
    if np.isnan(found).all() and not np.isnan(other.samples[:, eye]).all():
        raise StreamgazeError("its timestamps do not meet those of the other eye.")
    gaze.samples[:, eye] = found
    gaze.read_as["columns"] += ", " + other.read_as["columns"]


def _events(path: Path, about: Sidecar, gaze: Gaze) -> list[Marker]:
    """The task's events, whose onsets count from ``StartTime`` before the first sample."""
    events = path.with_name(f"{_stem(path)}_events.tsv")
    if not events.is_file():
        return []
    with siblings.reading(events):
        sheet = siblings.table(events, "onset")
        if sheet is None or not (label := sheet.locate({"label": ("trial_type", "value")})):
            return []
        cells = sheet.read(sheet.locate({"onset": "onset"}), label)
    zero = gaze.time[0] - _start_time(about)
    return _markers(zero + cells["onset"], cells["label"], "events")


def _messages(path: Path, about: Sidecar, per_second: float) -> list[Marker]:
    """What the tracker logged, where its onsets are on the clock of the timestamps."""
    log = siblings.beside(path.parent, f"{_base(path)}events.tsv".lower())
    described = _sidecar(log) if log else {}
    names, source = _columns(described), described.get("OnsetSource")
    if not (log and {"onset", "message"} <= set(names) and source in _columns(about)):
        return []
    with siblings.reading(log):
        sheet = Sheet(log, head(log), -1, "\t", names)
        cells = sheet.read({"onset": names.index("onset")}, {"label": names.index("message")})
    return _markers(cells["onset"] / per_second, cells["label"], "MSG")


def _markers(times: Any, labels: Any, stream: str) -> list[Marker]:
    found = zip(times.tolist(), labels)
    return [Marker(time, label, stream) for time, label in found if label not in ("", "n/a")]
