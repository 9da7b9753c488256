"""The keywords that say how to read recordings and how to label them, for every verb."""

import difflib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypedDict

from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.labels import AnswerRule, Labelling, Rule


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
    before: float
    """Label this many seconds before each thought probe by its answer."""
    answer: Mapping[Any, str] | Sequence[str] | str
    """What answers mean, as in ``{"1-3": "external"}`` or ``["above-median=internal"]``."""
    probe_marker: str
    """Markers at which a probe appears; by default those that begin with the word probe."""
    answer_marker: str
    """Markers that hold an answer, where ``*`` is; by default ``answer *`` and the like."""
    probe_table: str | os.PathLike[str]
    """The experiment's own table of probes, such as PsychoPy's. A study has a column for it."""
    probe_column: str
    """That table's column with the time of each probe."""
    answer_column: str
    """That table's column with the answers."""
    sync: str
    """``COLUMN=PATTERN``: the times in that table's column are those of these markers."""


class Options(Keywords, total=False):
    """The ``Keywords``, which overrule what these two objects hold."""

    layout: Layout
    labelling: Labelling


_READING = tuple(field.name for field in fields(Layout) if field.init)
_PROBING = ("probe_marker", "answer_marker", "probe_table", "probe_column", "answer_column")
LABELLING = {
    "marker": "rules",
    "end_marker": "end",
    "trial_duration": "duration",
    "answer": "answers",
    **{name: name for name in ("before", *_PROBING, "sync")},
}
"""Each labelling keyword, and the field of ``Labelling`` that it sets."""
NAMES = ("layout", "labelling", *_READING, *LABELLING)


def split_options(options: Mapping[str, Any]) -> tuple[Layout, Labelling]:
    """What ``Options`` say. None stands for an option that was not given."""
    refuse_unknown(options, NAMES)
    given = {name: value for name, value in options.items() if value is not None}
    for name, parse in (("marker", Rule.parse), ("answer", AnswerRule.parse)):
        if name in given:
            given[name] = tuple(map(parse, _texts(given[name])))
    reading = {name: given[name] for name in _READING if name in given}
    labelling = {field: given[name] for name, field in LABELLING.items() if name in given}
    return (
        replace(given.get("layout", Layout()), **reading),
        replace(given.get("labelling", Labelling()), **labelling),
    )


def refuse_unknown(
    given: Collection[str], known: Collection[str], lack: str = "There is no keyword"
) -> None:
    """Raise for a keyword that is not ``known``, and name the nearest one that is."""
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(str(name), known, n=1, cutoff=0.7)
            remedy = f"Did you mean {near[0]}?" if near else f"There are {', '.join(known)}."
            raise StreamgazeError(f"{lack} {name}. {remedy}")


def _texts(rules: Mapping[Any, str] | Sequence[str] | str) -> Sequence[str]:
    """Rules as the command line has them. Several values may share a key, as in ``(1, 2)``."""
    if not isinstance(rules, Mapping):
        return [rules] if isinstance(rules, str) else rules
    return [
        f"{value}={meaning}"
        for key, meaning in rules.items()
        for value in (key if isinstance(key, tuple | range) else [key])
    ]
