"""Tidy tables: each row says whose it is, and under which condition."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamgaze.analysis.xdf_clock import XdfClock
from streamgaze.errors import worded
from streamgaze.gaze import Floats, elapsed_seconds
from streamgaze.labels import Stretch, sample_interval
from streamgaze.probes.answers import add_probe_facts
from streamgaze.probes.spans import probe_line
from streamgaze.recording_parts import Recording
from streamgaze.recordings import Recordings, carried, headings

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, NDArray[Any]]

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
        spelling = recordings.spelling
        for row, _, stretches in self.parts:
            self._first_facts.append(len(self.facts))
            for _, label, task, probe in [Stretch(slice(0), ""), *stretches]:
                label, task = "|".join(spelling.labels(label)), spelling("task", row.task or task)
                self.facts.append(carried(recordings, row.participant, label, task, row.columns))
                if recording.labelling.before is not None:
                    add_probe_facts(self.facts[-1], probe)
        if recording.labelling.before is not None:
            log.info("%s: %s", recording.name, worded(probe_line(recording.probe_counts)))
        for warning in dict.fromkeys(recording.gaze.warnings):
            log.warning("%s: %s", recording.name, worded(warning))

    @cached_property
    def elapsed(self) -> Floats:
        """Each sample's seconds from the first."""
        return elapsed_seconds(self.recording.gaze.time)

    @cached_property
    def interval(self) -> float:
        return sample_interval(self.recording.gaze.time)

    def xdf_time(self, time: Floats, elapsed: Floats) -> Floats:
        """``time`` on pyxdf's synchronised clock; NaN unless the recording is an XDF file."""
        if not len(self.recording.gaze.offsets):
            return np.full(len(time), np.nan)
        return self._clock(time, elapsed)

    def spans(self) -> list[tuple[float, float, str]]:
        """The start, end and label of each labelled stretch, on the gaze's clock."""
        time = self.recording.gaze.time
        return sorted(
            (float(time[rows.start]), float(time[rows.stop - 1]) + self.interval, facts["label"])
            for rows, facts in self.stretches()
            if facts["label"]
        )

    def throughout(self) -> dict[str, Any]:
        """The carried columns, with None in each that has several values in the recording."""
        values = {name: {fact[name] for fact in self.facts} - {None} for name in self.facts[0]}
        return {name: own.pop() if len(own) == 1 else None for name, own in values.items()}

    def stretches(self) -> Iterator[tuple[slice, dict[str, Any]]]:
        """The samples of each labelled stretch, or of a study's row that has none, with facts."""
        for part, first in zip(self.parts, self._first_facts):
            for number, stretch in enumerate(part.stretches, first + 1):
                yield stretch.rows, self.facts[number]
            if not part.stretches and (part.row.columns or not part.row.is_whole):
                yield part.samples, self.facts[first]

    def attach(
        self, columns: Columns, begin: Floats, end: Floats, only: int | None = None
    ) -> Columns:
        """The rows that the study covers, between their ``source`` and the carried columns.

        Each row spans ``begin`` to ``end`` seconds from the first sample, and has a label only if
        it lies wholly within it. With ``only``, all rows are that part's.
        """
        rows, facts = [], []
        for number in range(len(self.parts)) if only is None else [only]:
            part, inside = self.parts[number], np.arange(len(begin))
            if only is None and not part.row.is_whole:
                low, high = self._bounds[number][0]
                inside = np.flatnonzero((begin >= low) & (end <= high))
            stretch = np.full(len(inside), int(bool(part.row.label)))
            if part.stretches and not part.row.label:
                lows, highs = self._bounds[number][1:].T
                stretch = np.searchsorted(lows, begin[inside], "right")
                stretch[end[inside] > highs[stretch - 1]] = 0
            rows.append(inside)
            facts.append(self._first_facts[number] + stretch)
        order = np.argsort(np.concatenate(rows), kind="stable")
        return self._table(columns, np.concatenate(rows)[order], np.concatenate(facts)[order])

    def attach_to_parts(self, columns: Columns) -> Columns:
        """``attach`` for a row a part, which has a label if the part has only one."""
        alone = [len({one.label for one in part.stretches}) == 1 for part in self.parts]
        return self._table(columns, np.arange(len(alone)), np.add(self._first_facts, alone))

    def _table(self, columns: Columns, rows: NDArray[np.intp], facts: NDArray[np.intp]) -> Columns:
        table = {"source": np.full(len(rows), self.recording.name, object)}
        table |= {name: values[rows] for name, values in columns.items()}
        for name, heading in headings(list(self.facts[0]), list(table)).items():
            table[heading] = np.array([fact[name] for fact in self.facts], object)[facts]
        return table

    @cached_property
    def _clock(self) -> XdfClock:
        return XdfClock(self.recording.gaze, self.elapsed)

    @cached_property
    def _bounds(self) -> list[Floats]:
        """For each part and then its stretches, the widest span that holds no other samples."""
        margins = np.array([_SLACK - self.interval, _SLACK + self.interval])
        slices = ([part.samples, *(one.rows for one in part.stretches)] for part in self.parts)
        found = [self.elapsed[[(s.start, s.stop - 1) for s in own]] + margins for own in slices]
        for bounds, part in zip(found, self.parts):
            for own, (rows, _, _, probe) in zip(bounds[1:], part.stretches):
                if probe:  # exactly, since windows are cut to fit
                    shift = self.elapsed[rows.start] - self.recording.gaze.time[rows.start]
                    own[:] = probe.start + shift - 10 * _SLACK, probe.time + shift + 10 * _SLACK
        return found


def joined(tables: Sequence[Columns]) -> Columns:
    """Tables with the same columns, one below the other."""
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def as_frame(tables: Sequence[Columns]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(joined(tables), copy=False).infer_objects()
