"""What users tell us about data that does not describe itself."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from streamgaze.errors import StreamgazeError

_PARTS = ("x", "y", "pupil", "valid", "lost", "confidence", "dx", "dy", "dz")
GAZE_COLUMNS = tuple(eye + part for eye in ("", "left_", "right_") for part in _PARTS)
COLUMNS = ("time", "label", "participant", *GAZE_COLUMNS)
SECONDS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""How many of each time unit make a second."""
ANGLE_UNITS = {"deg": 1.0, "rad": math.degrees(1)}
SCREEN_UNITS = {
    "px": "pixels",
    "fraction": "fractions of the screen",
    "mm": "millimetres",
    "cm": "centimetres",
    "height": "PsychoPy's height units",
    "norm": "PsychoPy's norm units",
}
UNITS = (*ANGLE_UNITS, *SCREEN_UNITS)
ORIGINS = ("top-left", "bottom-left", "centre")

Pair = tuple[float, float]

_CENTIMETRES = {"": 1.0, "mm": 0.1, "cm": 1.0, "m": 100.0, "in": 2.54}
_NUMBER = r"(\d+(?:\.\d+)?)"
_FEWEST_PIXELS = 400
SCREEN_EXAMPLE = "--screen 53x30cm,1920x1080px --distance 60cm"


@dataclass(frozen=True)
class Layout:
    """Hints for a table or a stream. Each takes the text of the option with the same name.

    Args:
        columns: Which column is which, as in ``"time=T,x=GX,y=GY"`` or a dict.
        time_unit: Of a table's time column: s, ms, us, ns or min; or a counter's rate, as in 60Hz.
        screen: As in ``"53x30cm,1920x1080px"``; or the width and height in centimetres, followed
            by those in pixels if needed.
        distance: From the eyes to the screen, as in ``"60cm"`` or as centimetres.
        unit: Of positions: deg, rad, px, fraction, mm, cm, height or norm; or how many degrees
            one unit is.
        stream: Which gaze stream, recording or wearer, where there are several.
        assume_screen: Take a usual desktop monitor where geometry is missing. That is enough to
            judge a signal, and not to predict from it.
        origin: Where screen coordinates count from: top-left; or bottom-left or centre, y up.
    """

    columns: Mapping[str, str | int] | str | None = None
    time_unit: str | None = None
    screen: Sequence[float] | str | None = None
    distance: float | str | None = None
    unit: float | str | None = None
    stream: str | None = None
    assume_screen: bool = False
    origin: str | None = None

    mapping: dict[str, str] = field(init=False, repr=False, compare=False)
    people: str | None = field(init=False, repr=False, compare=False)
    """The column that ``columns`` gives for ``participant``."""
    size_cm: Pair | None = field(init=False, repr=False, compare=False)
    pixels: Pair | None = field(init=False, repr=False, compare=False)
    distance_cm: float | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.time_unit is not None:
            per_second(self.time_unit)
        mapping = _mapping(self.columns)
        size, pixels = _screen(self.screen)
        parsed = {
            "people": mapping.pop("participant", None),
            "mapping": mapping,
            "size_cm": size,
            "pixels": pixels,
            "distance_cm": _distance(self.distance),
            "unit": _unit(self.unit),
            "origin": _origin(self.origin),
            "stream": None if self.stream is None else str(self.stream),
        }
        for name, value in parsed.items():
            object.__setattr__(self, name, value)


def per_second(unit: str) -> float:
    """How many steps of a time column make a second."""
    rate = re.fullmatch(rf"{_NUMBER} ?hz", str(unit).lower())
    steps = float(rate[1]) if rate else {**SECONDS, "min": 1 / 60}.get(unit)
    if not steps:
        raise StreamgazeError(
            f"--time-unit {unit}: use one of {', '.join(SECONDS)}, min, or for a counter of frames "
            "or samples its rate, as in 60Hz."
        )
    return steps


def _mapping(columns: Mapping[str, str | int] | str | None) -> dict[str, str]:
    if not isinstance(columns, Mapping | None):
        columns = ",".join(map(str, columns)) if isinstance(columns, list | tuple) else str(columns)
        # Only a comma before `name=` separates: a column's own name may hold commas.
        parts = re.split(r",(?=\s*\w+\s*=)", columns.strip(", "))
        pairs = [part.partition("=")[::2] for part in parts]
    else:
        pairs = [(ours, str(theirs)) for ours, theirs in (columns or {}).items()]
    mapping = {ours.strip().lower(): theirs.strip() for ours, theirs in pairs}
    for ours, theirs in mapping.items():
        if ours not in COLUMNS or not theirs:
            raise StreamgazeError(
                f"--columns: cannot use {ours!r}. Write pairs such as time=T,left_x=LX,left_y=LY, "
                "with one of these on the left: time, label, participant, or "
                f"{', '.join(_PARTS)}, each of which may have left_ or right_ before it."
            )
    return mapping


def _screen(screen: Sequence[float] | str | None) -> tuple[Pair | None, Pair | None]:
    """The size in centimetres and the resolution, as far as they are given."""
    if screen is None:
        return None, None
    if not isinstance(screen, str):
        parts = list(screen) if isinstance(screen, Iterable) else [screen]
        screen = ",".join(f"{w}x{h}" for w, h in zip_longest(parts[::2], parts[1::2]))
    size = pixels = None
    for part in re.split("[,:@/]", screen.lower().replace(" ", "")):
        found = re.fullmatch(f"{_NUMBER}(?:mm|cm)?[x×*]{_NUMBER}(mm|cm|m|in|px|)", part)
        if not found or min(float(found[1]), float(found[2])) <= 0:
            raise StreamgazeError(
                f"--screen {screen}: give the picture's width and height, and for gaze in pixels "
                f"its resolution too, as in {SCREEN_EXAMPLE}."
            )
        width, height, unit = float(found[1]), float(found[2]), found[3]
        if unit == "px" or (not unit and width >= _FEWEST_PIXELS):
            pixels = (width, height)
        else:
            size = (width * _CENTIMETRES[unit], height * _CENTIMETRES[unit])
    if size and not 3 <= size[0] <= 2000:
        raise StreamgazeError(f"--screen {screen} is {size[0]:g} cm wide. Add mm, cm, m or in.")
    return size, pixels


def _distance(distance: float | str | None) -> float | None:
    if distance is None:
        return None
    found = re.fullmatch(rf"{_NUMBER}\s*(mm|cm|m|in|)", str(distance).lower().strip())
    centimetres = float(found[1]) * _CENTIMETRES[found[2]] if found else 0.0
    # A bare 0.6 or 600 is more likely metres or millimetres than centimetres.
    if not 5 <= centimetres <= (2000 if found and found[2] else 250):
        raise StreamgazeError(
            f"--distance {distance}: give the distance from the eyes to the screen with its unit, "
            "such as 60cm, 600mm or 0.6m."
        )
    return centimetres


def _origin(origin: str | None) -> str | None:
    spelt = origin and re.sub("[ _]", "-", origin.lower()).replace("center", "centre")
    if spelt is not None and spelt not in ORIGINS:
        raise StreamgazeError(f"--origin {origin}: use one of {', '.join(ORIGINS)}.")
    return spelt


def _unit(unit: float | str | None) -> float | str | None:
    if unit is None or unit in UNITS:
        return unit
    try:
        degrees = float(str(unit).removesuffix("deg"))
    except ValueError:
        degrees = math.nan
    if not 0 < degrees < math.inf:
        raise StreamgazeError(
            f"--unit {unit}: use one of {', '.join(UNITS)}, or the size of one unit, as in 0.1deg."
        )
    return degrees
