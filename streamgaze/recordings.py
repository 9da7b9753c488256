"""What every verb is given: a path, a ``Gaze``, several or a study, as recordings of people."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from streamgaze import formats
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.formats import bids
from streamgaze.gaze import Gaze
from streamgaze.labels import (
    Labelling,
    Probe,
)
from streamgaze.options import split_options
from streamgaze.own_gaze import as_if_read
from streamgaze.paths import expand
from streamgaze.probes.answers import median_of
from streamgaze.probes.listed import listed_probes, lists_probes
from streamgaze.recording_parts import Recording
from streamgaze.study_rows import Fit, Row, parse_row, require_origin
from streamgaze.text import folded

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class HasRecordings(Protocol):
    """A ``Study``, which remembers what it was read from."""

    recordings: "Recordings | None"


One: TypeAlias = str | os.PathLike[str] | Gaze
Data: TypeAlias = (
    "One | Iterable[One] | Mapping[str, One] | pd.DataFrame | HasRecordings | Recordings"
)
"""A recording's or a study's path, which may hold wildcards; a ``Gaze``; several of these, in a
list or by participant in a dict; a study's table as a DataFrame; or a ``Study``."""


class Listed(NamedTuple):
    """A recording before it is read."""

    name: str
    """Its path as it was given, or what stands for one."""
    place: Path | Gaze
    rows: list[Row]
    named: bool
    """Whether the participant was stated, and not made up from the file's name."""
    in_study: bool = False
    folder: Path = Path()
    """That of its study."""

    def probe_table(self, labelling: Labelling) -> Path | None:
        """The experiment's own table of probes: that of the study's first row to name one."""
        named = (row.columns.get("probe_table") for row in self.rows)
        if cell := next(filter(None, named), None):
            return self.folder / cell.replace("\\", "/")
        return Path(labelling.probe_table) if labelling.probe_table else None


class Recordings:
    """The recordings in ``data``, each read when its turn comes, so that one is held at a time.

    ``participant`` names the wearer of those that no study or dict names. ``options`` are those
    of ``streamgaze.options``.
    """

    def __init__(self, data: Data, participant: str | None = None, **options: Any) -> None:
        earlier = data.recordings if isinstance(data, HasRecordings) else data
        self.listed: list[Listed]
        self.tables: list[Path] = []
        """The files of the studies among ``data``."""
        if isinstance(earlier, Recordings):
            self.listed, self.tables = earlier.listed, earlier.tables
            for name in ("layout", "labelling"):
                options[name] = options.get(name) or getattr(earlier, name)
        else:
            self.listed = _told_apart(_once_each(list(self._list(data, participant))))
        self.layout: Layout
        self.labelling: Labelling
        self.layout, self.labelling = split_options(options)
        self.spelling = Spelling()
        units = self.layout.unit not in (None, "deg") or self.layout.time_unit not in (None, "s")
        if units and not any(isinstance(one.place, Path) for one in self.listed):
            raise StreamgazeError(
                "A Gaze is in seconds and degrees already. --unit and --time-unit are for files."
            )
        if not self.listed:
            raise StreamgazeError("No recording was given. Give a path, a Gaze or a study.")

    def __len__(self) -> int:
        return len(self.listed)

    def __iter__(self) -> Iterator[Recording]:
        return map(self.read, self.listed)

    @property
    def files(self) -> list[Path]:
        """Every file and folder that is read, which no result may replace."""
        places = [one.place for one in self.listed if isinstance(one.place, Path)]
        places += filter(None, (one.probe_table(self.labelling) for one in self.listed))
        return [path.resolve() for path in (*self.tables, *places)]

    @cached_property
    def own_columns(self) -> dict[str, dict[str, str | float]]:
        """The value of each cell of the study's own columns: numbers, where a column is."""
        cells: dict[str, set[str]] = {}
        for row in (row for listed in self.listed for row in listed.rows):
            for name, cell in row.columns.items():
                cells.setdefault(name, set()).add(cell)
        return {name: _values(texts - {""}) for name, texts in cells.items() if name != "condition"}

    def read(self, listed: Listed) -> Recording:
        recording = self._read(listed)
        if (fit := Fit.of(recording.gaze, recording.timed_rows())) and fit.doubtful:
            try:
                require_origin(fit, self._fits[listed.folder] if len(self) > 1 else [fit])
            except StreamgazeError as error:
                raise StreamgazeError(f"{listed.name}: {error}") from None
        if any(rule.side for rule in self.labelling.answers):
            recording.medians = self._medians
        return recording

    @cached_property
    def _fits(self) -> dict[Path, list[Fit]]:
        """By study. A recording that cannot be read has no say, and is refused in its turn."""
        fits: dict[Path, list[Fit]] = {listed.folder: [] for listed in self.listed}
        for listed in self.listed:
            if lists_probes(listed.rows) or not all(row.is_whole for row in listed.rows):
                with contextlib.suppress(StreamgazeError):
                    recording = self._read(listed)
                    if fit := Fit.of(recording.gaze, recording.timed_rows()):
                        fits[listed.folder].append(fit)
        return fits

    @cached_property
    def _medians(self) -> dict[str, float]:
        probes: dict[str, list[Probe]] = {}
        for listed in self.listed:
            if lists_probes(listed.rows):
                rows, found = listed.rows, listed_probes(listed.rows)
            else:
                rows, found = (recording := self._read(listed)).rows, recording.probes()
            for number, probe in found:
                person = self.spelling("person", rows[number].participant)
                probes.setdefault(person, []).append(probe)
        return {person: median_of(own) for person, own in probes.items()}

    def _read(self, listed: Listed) -> Recording:
        if isinstance(listed.place, Gaze):
            gaze = as_if_read(listed.place)
        else:
            stream = listed.rows[0].columns.get("stream")
            layout = replace(self.layout, stream=stream) if stream else self.layout
            gaze = formats.read_with(listed.place, layout)
        wearer = None if listed.named else gaze.participant
        rows = [
            replace(row, participant=self.spelling("person", wearer or row.participant))
            for row in listed.rows
        ]
        named, table = listed.named or bool(wearer), listed.probe_table(self.labelling)
        return Recording(listed.name, gaze, rows, named, self.labelling, table)

    def _list(self, data: Any, participant: str | None) -> Iterator[Listed]:
        if isinstance(data, Gaze):
            name = participant or "gaze"
            yield Listed(name, data, [Row(name, name)], participant is not None)
        elif isinstance(data, str | os.PathLike):
            for path in expand([os.fspath(data)]):
                if formats.is_study(path):
                    self.tables.append(path)
                    table = formats.read_table(path, expected=("path", "participant"))
                    yield from _study(table, str(path), path.parent)
                elif (
                    found := bids.recordings(path)
                    if path.is_dir()
                    else [path] * bids.recognises(path)
                ):
                    yield from (_of_bids(one, participant) for one in found)
                else:
                    row = Row(path.name, participant or path.resolve().stem)
                    yield Listed(str(path), path, [row], participant is not None)
        elif hasattr(data, "columns"):
            yield from _study(_as_text(data), "The study", Path())
        elif isinstance(data, Mapping):
            for name, theirs in data.items():
                yield from self._list(theirs, str(name))
        elif isinstance(data, Iterable) and not isinstance(data, bytes):
            for one in data:
                yield from self._list(one, participant)
        else:
            raise StreamgazeError(
                f"Expected a path, a Gaze, several of them or a study, not {type(data).__name__}. "
                "Put arrays in a Gaze(time, samples)."
            )


class Spelling:
    """Names that differ only in letter case, width or a full stop are one: P01 is p01."""

    def __init__(self) -> None:
        self._first = {("label", name): name for name in ("external", "internal")}

    def __call__(self, kind: str, name: str) -> str:
        return self._first.setdefault((kind, folded(name) or name.strip()), name.strip())

    def labels(self, text: str) -> tuple[str, ...]:
        return tuple(sorted({self("label", name) for name in text.split("|") if name.strip()}))


def carried(
    recordings: Recordings | None, participant: str, label: str, task: str, own: Mapping[str, str]
) -> dict[str, Any]:
    """What every table says of a stretch of gaze, whose row has these ``own`` cells."""
    condition = own.get("condition", "")
    condition = recordings.spelling("condition", condition) if recordings else condition
    texts = {"participant": participant, "condition": condition or label, "label": label}
    columns = recordings.own_columns if recordings else {}
    return {name: text or None for name, text in (texts | {"task": task}).items()} | {
        name: values.get(own.get(name, "")) for name, values in columns.items()
    }


def headings(names: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """The heading of each carried column, in a table that has the ``taken`` ones already."""
    return {
        name: name if name not in taken else "true_label" if name == "label" else f"study_{name}"
        for name in names
    }


def _values(texts: set[str]) -> dict[str, str | float]:
    """A number with leading zeros, or too long to be a measure, is a code, and stays text."""
    with contextlib.suppress(ValueError):
        if not any(re.match(r"0\d|\d{15}|.*_", text) for text in texts):
            numbers = {text: formats.parse_number(text) for text in texts}
            return {text: int(n) if text.isdigit() else n for text, n in numbers.items()}
    return {text: text for text in texts}


def _of_bids(path: Path, participant: str | None) -> Listed:
    """BIDS names say whose recording it is, and of which task."""
    entities = dict(re.findall(r"([a-z]+)-([^_.]+)", path.name))
    who = participant or entities.get("sub")
    row = Row(path.name, who or path.name, task=entities.get("task", ""))
    return Listed(str(path), path, [row], who is not None)


def _once_each(listed: list[Listed]) -> list[Listed]:
    """Less the files that wildcards name twice, or beside a study that lists them."""
    files = [one.place.resolve() if isinstance(one.place, Path) else None for one in listed]
    studied = {file for file, one in zip(files, listed) if one.in_study}
    seen: set[tuple[Path | None, str]] = set()
    kept = []
    for file, one in zip(files, listed):
        key = file, one.rows[0].participant
        if not file or one.in_study or not (key in seen or (file in studied and not one.named)):
            kept.append(one)
        seen.add(key)
    return kept


def _told_apart(listed: list[Listed]) -> list[Listed]:
    """Recordings that share a name by chance, as ``*/gaze.csv`` do, get one each."""
    names = Counter(one.name for one in listed)
    people = Counter(one.rows[0].participant.casefold() for one in listed)
    apart = []
    for number, one in enumerate(listed, 1):
        row = one.rows[0]
        if isinstance(one.place, Gaze) and names[one.name] > 1:
            one = one._replace(name=f"{one.name} {number}")
        if not one.in_study and people[row.participant.casefold()] > 1:
            who = row.participant if one.named else one.name
            one = one._replace(rows=[replace(row, path=one.name, participant=who)])
        apart.append(one)
    return apart


def _as_text(table: "pd.DataFrame") -> "pd.DataFrame":
    """A study's table as it would be read from a file."""
    table = table.rename(columns=lambda name: str(name).strip().lower())
    if not {"path", "participant"} <= set(table.columns):
        raise StreamgazeError(
            "A DataFrame is taken as a study, with the columns path and participant. For a table "
            "of samples, give its path or a Gaze(time, samples)."
        )
    return table.convert_dtypes().astype("string").fillna("").map(str.strip)


def _study(table: "pd.DataFrame", name: str, folder: Path) -> Iterable[Listed]:
    listed: dict[tuple[Path, str], Listed] = {}
    for number, cells in enumerate(table.to_dict("records"), 1):
        try:
            row = parse_row(cells)
            place = folder / row.path.replace("\\", "/")
            if not place.exists():
                raise StreamgazeError(f"there is no {place}. Paths are relative to the study file.")
        except StreamgazeError as error:
            raise StreamgazeError(f"{name}, data row {number}: {error}") from None
        key = place.resolve(), row.columns.get("stream", "")
        listed.setdefault(key, Listed(row.path, place, [], True, True, folder)).rows.append(row)
    if not listed:
        raise StreamgazeError(f"{name} lists no recordings. Add a row for each.")
    return listed.values()
