"""Tidy tables: each row says whose it is, and under which condition."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import worded
from streamgaze.formats import spreadsheet_text
from streamgaze.gaze import Floats, elapsed_seconds
from streamgaze.labels import sample_interval
from streamgaze.recordings import Part, Recording, Recordings

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, NDArray[Any]]

CARRIED = ("participant", "condition", "label", "task")
_SLACK = 1e-6

log = logging.getLogger(__name__)


class Context:
    """What the study and the labels say about each stretch of one recording."""

    def __init__(self, recording: Recording, recordings: Recordings) -> None:
        self.recording = recording
        self.parts = recording.parts()
        self.facts: list[dict[str, Any]] = []
        """The carried columns for each part, and after each, for its labelled stretches."""
        self._first_facts = []
        own, spelling = recordings.own_columns, recordings.spelling
        for row, _, stretches in self.parts:
            self._first_facts.append(len(self.facts))
            for label, task in [("", ""), *((one.label, one.task) for one in stretches)]:
                label = "|".join(spelling.labels(label))
                condition = spelling("condition", row.columns.get("condition", "")) or label
                texts = (row.participant, condition, label, spelling("task", row.task or task))
                self.facts.append(
                    {name: text or None for name, text in zip(CARRIED, texts)}
                    | {name: own[name].get(row.columns.get(name, "")) for name in own}
                )
        self._bounds: list[Floats] = []
        if any(part.stretches or not part.row.is_whole for part in self.parts):
            time = recording.gaze.time
            elapsed, interval = elapsed_seconds(time), sample_interval(time)
            self._bounds = [_bounds(part, elapsed, interval) for part in self.parts]
        for warning in dict.fromkeys(recording.gaze.warnings):
            log.warning("%s: %s", recording.name, worded(warning))

    def place(self, begin: Floats, end: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Which spans a row of the study covers, and the index of each one's ``facts``.

        Spans are in seconds from the first sample. One has a label only if it lies wholly in it.
        """
        spans, facts = [], []
        for index, (part, first) in enumerate(zip(self.parts, self._first_facts)):
            inside = np.arange(len(begin))
            if not part.row.is_whole:
                low, high = self._bounds[index][0]
                inside = np.flatnonzero((begin >= low) & (end <= high))
            stretch = np.zeros(len(inside), np.intp)
            if part.stretches:
                lows, highs = self._bounds[index][1:].T
                stretch = np.searchsorted(lows, begin[inside], "right")
                stretch[end[inside] > highs[stretch - 1]] = 0
            spans.append(inside)
            facts.append(first + stretch)
        order = np.argsort(np.concatenate(spans), kind="stable")
        return np.concatenate(spans)[order], np.concatenate(facts)[order]

    def attach(self, columns: Columns, begin: Floats, end: Floats) -> Columns:
        """The rows that the study covers, between their ``source`` and the carried columns."""
        rows, facts = self.place(begin, end)
        table = {"source": np.full(len(rows), self.recording.name, object)}
        table |= {name: values[rows] for name, values in columns.items()}
        for name, heading in headings(list(self.facts[0]), list(table)).items():
            table[heading] = np.array([fact[name] for fact in self.facts], object)[facts]
        return table


def _bounds(part: Part, elapsed: Floats, interval: float) -> Floats:
    """For the part and each of its stretches, the widest span that holds no other samples."""
    slices = [part.samples, *(stretch.rows for stretch in part.stretches)]
    edges = elapsed[[(rows.start, rows.stop - 1) for rows in slices]]
    return edges + np.array([_SLACK - interval, _SLACK + interval])


def headings(carried: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """The heading of each carried column, in a table that has the ``taken`` ones already."""
    return {
        name: name if name not in taken else "true_label" if name == "label" else f"study_{name}"
        for name in carried
    }


def joined(tables: Sequence[Columns]) -> Columns:
    """Tables with the same columns, one below the other."""
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def as_frame(tables: Sequence[Columns]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(joined(tables), copy=False).infer_objects()


def write_csv(table: "pd.DataFrame", file: TextIO) -> None:
    """Write a table whose text a spreadsheet will not run as a formula."""
    safe = table.rename(columns=spreadsheet_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(lambda c: spreadsheet_text(c) if isinstance(c, str) else c)
    safe.to_csv(file, index=False, lineterminator="\n")
