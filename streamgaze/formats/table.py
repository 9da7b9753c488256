"""Plain tables: a row a sample, with columns known by their names or by ``--columns``."""

import re
from dataclasses import replace

from streamgaze.devices import Layout, channels
from streamgaze.devices.channels import EYES, FLAGS, plain, split_unit
from streamgaze.devices.layout import SECONDS, UNITS
from streamgaze.devices.scheme import SPATIAL, Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.formats import rows
from streamgaze.formats.assembly import has_valid
from streamgaze.formats.cells import is_number, is_value, split
from streamgaze.formats.dates import is_date
from streamgaze.formats.rows import RowPlan
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import Gaze, Tracker

_TIME_NAMES = (
    *("time", "timestamp", "timestamps", "recordingtime", "systemtimestamp", "gazetimestamp"),
    *("t", "datetime"),
)
_POINTS = {eye + "x" for eye in EYES}
_MINUTES = re.compile(r"[\W_]+min(ute)?s?\W*$", re.IGNORECASE)
_ORIGIN = re.compile(
    r"(?<![a-z])(?:(top|upper)[\W_]?left|(bottom|lower)[\W_]?left|cent(?:er|re))(?![a-z])", re.I
)


def recognises(sheet: Sheet, layout: Layout) -> bool:
    if _by_number(layout):
        return _starts_the_data(sheet, layout)
    named = [plain(name) for name in layout.mapping.values() if not name.isdecimal()]
    named = [name for name in named if name != "none"]
    if named and set(map(plain, sheet.fields)).isdisjoint(named):
        return False
    roles = {channels.role(name) or "": n for n, name in enumerate(sheet.fields)}
    roles = {role: n for role, n in roles.items() if sheet.is_there(n)} | dict.fromkeys(
        layout.mapping, 0
    )
    timed = "time" in layout.mapping or time_column(sheet) is not None
    return timed and channels.has_gaze(roles) and sum(map(bool, sheet.fields)) >= 3


def _by_number(layout: Layout) -> bool:
    """Whether the mapping needs no header."""
    numbered = {ours: 0 for ours, theirs in layout.mapping.items() if theirs.isdecimal()}
    return (
        len(numbered) == len(layout.mapping) and "time" in numbered and channels.has_gaze(numbered)
    )


def _starts_the_data(sheet: Sheet, layout: Layout) -> bool:
    """Whether the line that was taken for a header holds values where the mapping wants them."""
    wanted = {ours: int(theirs) for ours, theirs in layout.mapping.items()}
    if sheet.lines[sheet.top].startswith("#") or wanted["time"] >= len(sheet.names):
        return False
    time = sheet.names[wanted["time"]]
    positions = [n for ours, n in wanted.items() if ours[-1] in "xyz" and n < len(sheet.names)]
    values = all(is_value(sheet.names[column]) for column in positions)
    return (is_number(time) or is_date(time)) and bool(positions) and values


def _with_header(sheet: Sheet) -> Sheet:
    """The sheet whose first row is this line, named by the line above if that fits."""
    above = next(filter(str.strip, reversed(sheet.lines[: sheet.top])), "")
    names = [name.strip() for name in split(above.lstrip("#"), sheet.separator)]
    fits = len(names) == len(sheet.names) or (sheet.separator != " " and len(names) > 2)
    return replace(sheet, top=sheet.top - 1, names=names if fits else [""] * len(sheet.names))


def time_column(sheet: Sheet) -> int | None:
    """The column that is called time, or the like."""
    names = [plain(split_unit(_MINUTES.sub("", name))[0]) for name in sheet.names]
    return next((names.index(name) for name in _TIME_NAMES if name in names), None)


def time_unit(name: str) -> str | None:
    """The unit that a time column's name states."""
    return "min" if _MINUTES.search(name) else channels.unit_in(name, SECONDS)


def _roles(sheet: Sheet, layout: Layout) -> dict[str, int]:
    names = sheet.fields
    fitting: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        role = "label" if plain(name) == "label" else channels.role(name)
        if role and not role.endswith("aperture") and sheet.is_there(column):
            fitting.setdefault(role, []).append(column)
    if (time := time_column(sheet)) is not None:
        fitting["time"] = [i for i, name in enumerate(names) if name == names[time]]
    for role, columns in fitting.items():
        in_degrees = [i for i in columns if split_unit(names[i])[1] == "deg"]
        exact = [i for i in columns if plain(names[i]) == plain(role)]
        fitting[role] = in_degrees or exact or columns
    roles = channels.assign({r: c[0] for r, c in fitting.items()}, layout.mapping, names)
    for role in sorted(roles.keys() - layout.mapping.keys()):
        if len(fitting[role]) > 1 and not role.endswith(FLAGS):
            rivals = channels.listing([names[column] for column in fitting[role]])
            raise StreamgazeError(f"{rivals} could each be {role}. Choose one with --columns.")
    if "time" not in roles or not channels.has_gaze(roles):
        raise StreamgazeError("--columns has to name time, and an x and a y, or dx, dy and dz.")
    return roles


def read(sheet: Sheet, layout: Layout) -> Gaze:
    sheet = _with_header(sheet) if _by_number(layout) else sheet
    roles = _roles(sheet, layout)
    names = {role: sheet.fields[column] for role, column in roles.items()}
    names = _with_units(names, roles, sheet)
    in_mm = any(split_unit(name)[1] == "mm" for role, name in names.items() if "pupil" in role)
    unit = None if layout.unit else channels.position_unit(names)
    unit = unit or _unit_above(sheet)
    spatial = any(_has_depth(sheet, roles[role]) for role in roles.keys() & _POINTS)
    scheme = Scheme(
        roles,
        Tracker("table", pupil_mm=in_mm),
        unit,
        origin=_origin(sheet, [name for role, name in names.items() if role.endswith("y")]),
        doubt=SPATIAL * spatial,
    )
    loaded = rows.load(sheet, RowPlan(scheme, time_unit(names["time"]), strict=True), layout)
    flags = [name for role, name in names.items() if role.endswith(FLAGS)]
    moving = bool(flags) and loaded.moves()
    gaze = rows.decode(loaded, layout)
    if moving and not has_valid(gaze):
        raise StreamgazeError(
            f"by {channels.listing(flags)} no sample is valid, though gaze moves. In a plain flag "
            "1 is valid. If that column means something else, pass --columns valid=none."
        )
    return gaze


def _with_units(names: dict[str, str], roles: dict[str, int], sheet: Sheet) -> dict[str, str]:
    """The names, with the units that a second header row gives them."""
    below = {role: "".join(sheet.successive(column)[:1]) for role, column in roles.items()}
    words = {role: cell.strip("()[] ") for role, cell in below.items()}
    units = {r: w for r, w in words.items() if channels.unit_named(w) or channels.is_other_unit(w)}
    units |= {"time": "min"} if _MINUTES.fullmatch(f" {words['time']}") else {}
    return names | {role: f"{names[role]} [{unit}]" for role, unit in units.items()}


def _setting(sheet: Sheet, name: str) -> list[str]:
    """The values of lines above the header such as ``# origin: bottom left``."""
    pattern = rf"\W*(?:(?:gaze|screen|coordinates?|position)[ _]?)*{name}\s*[:=,;\t]\s*(.*)"
    found = (re.match(pattern, line, re.IGNORECASE) for line in sheet.lines[: max(sheet.top, 0)])
    return [match[1].strip(' \t,;"') for match in found if match]


def _unit_above(sheet: Sheet) -> str | None:
    units = map(channels.unit_named, _setting(sheet, "units?"))
    return next((unit for unit in units if unit in UNITS), None)


def _origin(sheet: Sheet, names: list[str]) -> str | None:
    """As a line above the header states it, or the brackets in these columns' names."""
    texts = _setting(sheet, "origin") + [re.sub(r"^[^(\[]*", "", name) for name in names]
    found = next(filter(None, map(_ORIGIN.search, texts)), None)
    return found and ("top-left" if found[1] else "bottom-left" if found[2] else "centre")


def _has_depth(sheet: Sheet, x: int) -> bool:
    """Whether a z that moves stands beside this x, so that they are a point in space."""
    if (z := channels.depth_beside(sheet.fields, x)) is None:
        return False
    column, place = sheet.place(z)
    cells = sheet.cells(column)
    if place is not None:
        cells = ["".join(re.split("[,;] +|;", cell)[2:]) for cell in cells]
    return len(set(cells)) > 3
