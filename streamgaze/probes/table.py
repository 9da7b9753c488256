"""Probes in an experiment's own table, such as PsychoPy's, which has a clock of its own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from streamgaze import formats
from streamgaze.errors import StreamgazeError
from streamgaze.formats.sheet import Sheet, head
from streamgaze.gaze import Floats, Marker
from streamgaze.labels import Labelling, Probe, markers_found, match_marker
from streamgaze.probes.alignment import Shared, align
from streamgaze.probes.answers import plain_answer, rating

Table = dict[str, list[str]]
_ONSET = {"started", "start", "onset", "on", "time", "t"}
"""Words that say no more than that something began."""
_ANSWERS = (r"(probe.?)?(answer|rating|response)", r".*\.(response|rating)", r".*\.keys")
"""What the answer's column may be called, the likeliest first."""


def tabled_probes(path: Path, markers: Sequence[Marker], labelling: Labelling) -> list[Probe]:
    """A probe for each row that has a time in the probe column, on the markers' clock."""
    if not path.is_file():
        raise StreamgazeError(f"There is no table of probes at {path}.")
    try:
        column = labelling.probe_column or _probe_column(path)
        table = formats.read_table(path, [column.lower()]).to_dict("list")
        times = _seconds(table[column.lower()])
        asked = np.flatnonzero(np.isfinite(times))
        if not len(asked):
            raise StreamgazeError("its probe column holds no time. Correct --probe-column.")
        answers = table[_answer_column(table, asked.tolist(), labelling.answer_column)]
        converted = align(_shared(table, markers, labelling.sync))(times[asked])
    except StreamgazeError as error:
        raise StreamgazeError(f"{path.name}: {error}") from None
    return [Probe(float(time), plain_answer(answers[row])) for time, row in zip(converted, asked)]


def _seconds(cells: list[str]) -> Floats:
    return np.array([rating(plain_answer(cell)) for cell in cells])


def _stem(name: str) -> tuple[str, ...]:
    """``probe.started``, ``Probe onset`` and ``probe/12`` all name one kind of event."""
    return tuple(word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in _ONSET)


def _is_onset(name: str) -> bool:
    return bool(_ONSET & set(re.findall(r"[^\W\d_]+", name.lower())))


def _probe_column(path: Path) -> str:
    sheets = (sheet for sheet in Sheet.candidates(path, head(path)) if sheet.separator != " ")
    header = max(
        (sheet.names for sheet in sheets), key=lambda names: len([*filter(None, names)]), default=[]
    )
    names = [name for name in header if _stem(name) in (("probe",), ("thought", "probe"))]
    # Beside probe.started, a column called probe is a condition and no time.
    names = list(filter(_is_onset, names)) or names
    return _only(names, header, "the time of each probe", "--probe-column")


def _answer_column(table: Table, rows: list[int], given: str | None) -> str:
    if given:
        return _only(
            [name for name in table if name == given.lower()],
            table,
            "the answer",
            "--answer-column",
        )
    filled = [name for name in table if any(plain_answer(table[name][row]) for row in rows)]
    found = ([name for name in filled if re.fullmatch(pattern, name)] for pattern in _ANSWERS)
    return _only(next(filter(None, found), []), table, "the answer", "--answer-column")


def _only(names: list[str], table: Iterable[str], what: str, option: str) -> str:
    if len(names) != 1:
        raise StreamgazeError(
            f"say with {option} which column holds {what}: "
            f"{', '.join((names or list(table))[:40]) or 'it has none'}."
        )
    return names[0]


def _shared(table: Table, markers: Sequence[Marker], sync: str | None) -> Shared:
    """Events are paired by name, never by rhythm: a trial's start has the rhythm of its probe."""
    kinds = _as_told(table, markers, sync) if sync else _by_name(table, markers)
    shared = [
        (np.unique(own[np.isfinite(own)]), np.unique([marker.time for marker in marked]))
        for own, marked in kinds
        if marked and np.isfinite(own).any()
    ]
    if not shared:
        raise StreamgazeError(
            "no event of it is among the recording's markers, so its clock cannot be aligned. "
            "Name a column of times and their markers with --sync COLUMN=PATTERN. "
            + markers_found(marker.label for marker in markers)
        )
    return shared


Kinds = Iterator[tuple[Floats, list[Marker]]]


def _as_told(table: Table, markers: Sequence[Marker], sync: str) -> Kinds:
    column, _, pattern = (part.strip() for part in sync.partition("="))
    if column.lower() not in table:
        _only([], table, f"times, as there is no {column}", "--sync")
    times = _seconds(table[column.lower()])
    if marked := [marker for marker in markers if match_marker(pattern, marker.label)]:
        yield times, marked
    elif pattern.lower() in table:
        yield from _by_cell(times, table[pattern.lower()], markers)


def _by_name(table: Table, markers: Sequence[Marker]) -> Kinds:
    """Columns of times that are named like markers, and a log's ``marker`` with its ``time``."""
    by_stem: dict[tuple[str, ...], list[Marker]] = {}
    for marker in markers:
        by_stem.setdefault(_stem(marker.label), []).append(marker)
    onsets = [name for name in table if _is_onset(name) or name == "probe"]
    for name in filter(_stem, onsets):
        if _is_onset(name) or not any(_stem(other) == ("probe",) for other in {*onsets} - {name}):
            yield _seconds(table[name]), by_stem.get(_stem(name), [])
    for name in {"marker", "trigger", "event"} & set(table):
        own = [one for one in onsets if _stem(one) == (name,)]
        own = own or [one for one in onsets if not _stem(one)]
        if len(own) == 1:
            yield from _by_cell(_seconds(table[own[0]]), table[name], markers)


def _by_cell(times: Floats, cells: list[str], markers: Sequence[Marker]) -> Kinds:
    def key(text: str) -> str:
        return re.sub(r"^(\d+)\.0+$", r"\1", text.strip().lower())

    marked: dict[str, list[Marker]] = {}
    for marker in markers:
        marked.setdefault(key(marker.label), []).append(marker)
    keys = np.array([key(cell) for cell in cells])
    for label in sorted(set(keys) & set(marked)):
        yield times[keys == label], marked[label]
