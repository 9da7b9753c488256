"""How a maker's table is described, and how a header is matched against a description.

Columns are named by regular expressions for the header without case, spaces or punctuation. A
pattern with ``{eye}`` (left, right) or ``{e}`` (l, r) stands for a column of each eye.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from streamgaze.devices.channels import has_gaze, plain
from streamgaze.devices.layout import SCREEN_UNITS
from streamgaze.devices.scheme import Scheme
from streamgaze.gaze import Tracker


@dataclass(frozen=True)
class ColumnSet:
    """One set of columns that an export may have for gaze or for pupil size."""

    columns: Mapping[str, str]
    """A pattern for each role, without its eye."""
    unit: str | None = None
    origin: str | None = "top-left"
    """None where a format leaves the unit and the origin to its writer."""
    warning: str = ""


def point(
    pattern: str, unit: str | None, origin: str | None = "top-left", **others: str
) -> ColumnSet:
    """Gaze as x and y. ``{axis}`` in the pattern stands for either."""
    columns = {axis: pattern.replace("{axis}", axis) for axis in "xy"}
    return ColumnSet(columns | others, unit, origin)


def direction(pattern: str, **others: str) -> ColumnSet:
    """Gaze as the three components of a vector."""
    return ColumnSet({f"d{axis}": pattern.replace("{axis}", axis) for axis in "xyz"} | others)


def pupil(pattern: str, unit: str | None = "mm", **others: str) -> ColumnSet:
    return ColumnSet({"pupil": pattern} | others, unit)


@dataclass(frozen=True)
class Export:
    """A maker's table format. Of its choices and its clocks, the first that is filled is taken."""

    tracker: Tracker
    clocks: Mapping[str, str]
    """The unit, by the pattern of the time column."""
    gaze: Sequence[ColumnSet]
    pupils: Sequence[ColumnSet] = ()
    others: Mapping[str, str] = field(default_factory=dict)
    """Patterns for further roles: flags, ``distance`` in mm, and a ``fine`` clock in µs."""
    signs: tuple[int, int] = (1, 1)
    """What makes x point right and y up, for angles and for directions."""
    valid: Sequence[float] | None = None
    """The codes for valid in a ``valid`` column, where it is not a plain flag."""
    world: bool = False
    """Whether directions are the room's, so that straight ahead may be any way."""
    needs: str = ""
    """A column that must be there, where the names for gaze are too common to tell."""
    recordings: Sequence[str] = ()
    """Columns that tell the recordings or people in one file apart."""
    events: Sequence[Sequence[str]] = ()
    """For each kind of marker, the columns that make up its label."""
    sample_rows: tuple[str, str] | None = None
    """A column, and its value in the rows that are samples."""

    def scheme(self, names: Sequence[str]) -> Scheme | None:
        """How to decode a table or a stream with these names; None if it is not this format."""
        if self.needs and find(self.needs, names) is None:
            return None
        for gaze in self.gaze:
            if has_gaze(roles := _locate(gaze.columns, names)):
                break
        else:
            return None
        tracker = self.tracker
        for choice in self.pupils:
            sizes = _locate(choice.columns, names)
            if any(role.endswith("pupil") for role in sizes):
                roles, tracker = roles | sizes, replace(tracker, pupil_mm=choice.unit == "mm")
                break
        roles = _locate(self.others, names) | roles
        flagged = any(role in roles for role in ("valid", "left_valid", "right_valid"))
        return Scheme(
            roles,
            tracker,
            gaze.unit,
            origin=gaze.origin,
            signs=self.signs,
            valid=self.valid,
            codes=gaze.origin is None or (gaze.unit in SCREEN_UNITS and not flagged),
            settled=gaze.origin is not None,
            warning=gaze.warning,
        )


def find(pattern: str, names: Sequence[str]) -> int | None:
    """The number of the first column that fits."""
    fits = re.compile(pattern).fullmatch
    return next((number for number, name in enumerate(names) if fits(plain(name))), None)


def _locate(columns: Mapping[str, str], names: Sequence[str]) -> dict[str, int]:
    """A role that names its eye, as ``left_y`` does, is taken as it stands."""
    patterns = {}
    for role, pattern in columns.items():
        if "{e" in pattern:
            for eye in ("left", "right"):
                patterns[f"{eye}_{role}"] = pattern.replace("{eye}", eye).replace("{e}", eye[0])
        else:
            patterns[role] = pattern
    found = {role: find(pattern, names) for role, pattern in patterns.items()}
    return {role: number for role, number in found.items() if number is not None}
