"""Which columns or channels hold gaze, by their names or by the user's mapping."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

from streamgaze.devices.layout import UNITS
from streamgaze.errors import StreamgazeError

EYES = ("left_", "right_", "")
"""Prefixes of the roles, as in ``left_x``; the last is for one combined gaze point."""
FLAGS = ("valid", "confidence", "lost", "blink")
"""The roles, without the eye, of columns that say whether gaze is there."""

_POSITION = "(eye)?(gaze|screen|pog)?(point(ofregard|ondisplayarea)?|pos|position|por)?"
_DIRECTION = "(eye)?(gaze)?(ray)?(direction|dir|vector|forward)"
_OF_GAZE = "(is)?(eye)?(gaze)?(ray|point|data|sample|tracking)?(is)?"
_PARTS = {
    "x": f"{_POSITION}x(pos|position|coordinate)?|(gaze|eye)?azimuth|(gaze|eye)yaw",
    "y": f"{_POSITION}y(pos|position|coordinate)?|(gaze|eye)?elevation|(gaze|eye)pitch",
    "pupil": "(eye)?pupil(diameter|diam|size)?|diameterx?",
    "area": "pupilarea",
    "radius": "(pupil)?radius",
    "dx": f"{_DIRECTION}x",
    "dy": f"{_DIRECTION}y",
    "dz": f"{_DIRECTION}z",
    "valid": f"{_OF_GAZE}(valid|validity|tracked)(flag|code)?",
    "confidence": rf"{_OF_GAZE}(confidence|conf|confint)(score|level|value|pct|percent|0\d+)?",
    "lost": f"{_OF_GAZE}(lost|invalid|missing|trackloss)",
    "pupil_valid": "pupil(diameter)?(valid|validity)",
    "blink": "(is)?(eye)?blink(ing)?",
    "aperture": "eyelidaperture",
}
_UNITS = {
    "deg": "deg|degrees?|dva|°",
    "rad": "rads?|radians?",
    "px": "px|pix|pixels?",
    "fraction": "screencoords|percent|fraction|relative",
    "normalised": "normali[sz]ed",
    "either_norm": "norm",  # a fraction, or PsychoPy's: only the values or the user can tell
    "height": "height",
    "cm": "cm|centimet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "s": "s|sec|secs|seconds?",
    "ms": "ms|msec|milliseconds?",
    "us": "us|[µμ]s|microseconds?",
    "ns": "ns|nanoseconds?",
}
_PLAIN_UNITS = ("deg", "rad", "px", "mm", "cm")
"""Those that mean nothing else in the middle of a name."""
_OTHER_UNIT = re.compile(r"m|met(er|re)s?|in|inch(es)?|arcmin(utes)?|arcsec(onds)?|%")
"""Those that positions cannot be read in, and that must not pass for degrees."""
_PART = re.compile("|".join(f"(?P<{part}>{pattern})" for part, pattern in _PARTS.items()))
_UNIT = re.compile("|".join(f"(?P<{unit}>{pattern})" for unit, pattern in _UNITS.items()))


@lru_cache(4096)
def plain(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", normalize("NFKC", name).casefold())


def unit_named(word: str) -> str | None:
    found = _UNIT.fullmatch(word.strip().casefold())
    return found.lastgroup if found else None


def is_other_unit(word: str) -> bool:
    return bool(_OTHER_UNIT.fullmatch(word.strip().casefold()))


def depth_beside(names: Sequence[str], x: int) -> int | None:
    """The number of the column that is named as this one is, but with z for its x."""
    before, axis, after = plain(names[x]).rpartition("x")
    named = (n for n, name in enumerate(names) if axis and plain(name) == f"{before}z{after}")
    return next(named, None)


@lru_cache(4096)
def split_unit(name: str) -> tuple[str, str | None]:
    """``"Gaze X [px]"`` or ``"gaze_x_px"`` as the name and its unit."""
    found = re.fullmatch(r"(.+?)[\s_(\[]+([^\s_(\[\])]+)[\])]?\s*", name)
    unit = unit_named(found[2]) if found else None
    return (found[1], unit) if found and unit else (name, None)


def unit_in(name: str, units: Collection[str]) -> str | None:
    """Which of ``units`` a name states as a word, as ``left_yaw_rads_cpf`` and ``TimeMs`` do."""
    words = [split_unit(name)[1], *map(unit_named, re.findall("[A-Z]?[a-zµμ]+|[A-Z]+", name)[1:])]
    return next((unit for unit in words if unit in units), None)


def position_unit(names: Mapping[str, str]) -> str | None:
    """The unit that the columns of x and y state, given the name of each role."""
    positions = [names[eye + axis] for eye in EYES for axis in "xy" if eye + axis in names]
    for name in positions:
        last = re.split(r"[\s_(\[]+", name.rstrip(")] "))[1:][-1:]
        if last and is_other_unit(last[0]):
            raise StreamgazeError(
                f"{name[:40]!r} is in {last[0]!r}. Convert it to one of {', '.join(UNITS)}; or for "
                "an angle pass its size, as in --unit 0.01667deg for minutes of arc."
            )
    stated = {split_unit(name)[1] or unit_in(name, _PLAIN_UNITS) for name in positions}
    stated &= {*UNITS, "normalised"}
    if len(stated) > 1:
        raise StreamgazeError(
            f"{listing(positions)} differ in their units. Choose columns of one with --columns."
        )
    return stated.pop() if stated else None


def role(name: str, eye: str = "") -> str | None:
    """What a column with this name holds: ``left_x`` for ``"Gaze X left"``, and so on."""
    name, unit = split_unit(name)
    name = plain(name)
    if unit in ("mm", "cm") and re.search("eye(left|right)?pos", name):
        return None  # where the eyeball is, and not where it looks
    side = next((side for side in ("left", "right") if side in name or side == eye.lower()), "")
    found = _PART.fullmatch(name.replace(side, "", 1))
    return f"{side}_{found.lastgroup}".lstrip("_") if found else None


def first_of_each(roles: Sequence[str | None]) -> dict[str, int]:
    return {name: index for index, name in reversed(list(enumerate(roles))) if name}


def has_gaze(roles: Mapping[str, int]) -> bool:
    return any(
        all(eye + axis in roles for axis in axes)
        for eye in EYES
        for axes in (("x", "y"), ("dx", "dy", "dz"))
    )


def resolve(mapping: Mapping[str, str], names: Sequence[str]) -> dict[str, int]:
    """Where the user's columns are, each given by name or by number, counting from 0."""
    found = {}
    for ours, theirs in mapping.items():
        if theirs.lower() == "none" and theirs not in names:
            continue
        exact = [index for index, name in enumerate(names) if name == theirs]
        close = exact or [
            i for i, name in enumerate(names) if name and plain(name) == plain(theirs)
        ]
        if len(close) > 1:
            raise StreamgazeError(
                f"--columns {ours}={theirs} fits several columns. Give one of their numbers: "
                f"{', '.join(map(str, close))}."
            )
        if not close and not (theirs.isdecimal() and int(theirs) < len(names)):
            raise StreamgazeError(
                f"--columns {ours}={theirs}: there is no such column. Choose from {listing(names)}."
            )
        found[ours] = close[0] if close else int(theirs)
    return found


def assign(
    known: Mapping[str, int], mapping: Mapping[str, str], names: Sequence[str]
) -> dict[str, int]:
    """Recognised roles, overruled by the user's.

    Whoever maps a position maps all of the gaze, and whoever maps ``valid`` all of the flags. A
    role that is mapped to ``none`` is left out.
    """
    mapped = resolve(mapping, names)
    kept = set(known) - set(mapping)
    if has_gaze(mapped):
        eyes = [eye for eye in EYES if {eye + "x", eye + "dx"} & mapped.keys()]
        flags = [eye + flag for eye in EYES for flag in FLAGS]
        kept &= {"time", "label", *flags, *(eye + "pupil" for eye in eyes)}
    if any(ours.endswith("valid") for ours in mapping):
        kept = {name for name in kept if not name.endswith(FLAGS)}
    return {
        name: i for name, i in known.items() if name in kept and i not in mapped.values()
    } | mapped


def listing(names: Sequence[str]) -> str:
    """Column names for a message; they come from outside, so they are quoted and cut."""
    if not any(names):
        return f"the numbers 0 to {len(names) - 1}"
    return ", ".join(repr(name[:40]) for name in names[:30]) + (", …" if len(names) > 30 else "")
