"""The keywords that say how to read recordings and how to label them, for every verb."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypedDict

from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.labels import Labelling, Rule


class Keywords(TypedDict, total=False):
    """Each takes the text of the command-line option with the same name, or a Python value."""

    columns: Mapping[str, str | int] | str
    """Which column is which, as in ``{"time": "T", "x": "GX", "y": "GY"}``."""
    time_unit: str
    """Of a table's time column: s, ms, us or ns."""
    unit: float | str
    """Of positions that state none, such as ``"px"``; or the degrees in one unit."""
    origin: str
    """Where a screen's coordinates count from."""
    screen: Sequence[float] | str
    """As in ``"53x30cm,1920x1080px"``."""
    distance: float | str
    """From the eyes to the screen, as in ``"60cm"``."""
    stream: str
    """Which gaze stream or wearer, where there are several."""
    marker: Mapping[str, str] | Sequence[str] | str
    """Markers that start a trial, as in ``{"11": "internal"}`` or ``["11=internal:sums"]``."""
    end_marker: str
    """Markers that end a trial."""
    trial_duration: float
    """Seconds that a trial lasts."""


class Options(Keywords, total=False):
    """The ``Keywords``, which overrule what these two objects hold."""

    layout: Layout
    labelling: Labelling


_READING = tuple(field.name for field in fields(Layout) if field.init)
LABELLING = {"marker": "rules", "end_marker": "end", "trial_duration": "duration"}
"""Each labelling keyword, and the field of ``Labelling`` that it sets."""
NAMES = ("layout", "labelling", *_READING, *LABELLING)


def split_options(options: Mapping[str, Any]) -> tuple[Layout, Labelling]:
    """What ``Options`` say. None stands for an option that was not given."""
    refuse_unknown(options, NAMES)
    given = {name: value for name, value in options.items() if value is not None}
    if "marker" in given:
        given["marker"] = _rules(given["marker"])
    reading = {name: given[name] for name in _READING if name in given}
    labelling = {field: given[name] for name, field in LABELLING.items() if name in given}
    return (
        replace(given.get("layout", Layout()), **reading),
        replace(given.get("labelling", Labelling()), **labelling),
    )


def refuse_unknown(given: Collection[str], known: Collection[str]) -> None:
    """Raise for a keyword that is not ``known``, and name the nearest one that is."""
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"There are {', '.join(known)}."
            raise StreamgazeError(f"There is no keyword {name}. {remedy}")


def _rules(marker: Mapping[str, str] | Sequence[str] | str) -> tuple[Rule, ...]:
    if isinstance(marker, Mapping):
        marker = [f"{pattern}={meaning}" for pattern, meaning in marker.items()]
    return tuple(map(Rule.parse, [marker] if isinstance(marker, str) else marker))
