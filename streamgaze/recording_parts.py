"""One recording, and which of its samples each of a study's rows covers and labels."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Gaze
from streamgaze.labels import (
    Labelling,
    Probe,
    Stretch,
    experiment_markers,
    rows_between,
    stretches,
)
from streamgaze.probes.listed import listed_probes, lists_probes
from streamgaze.probes.marked import labels_after_probes, marked_probes
from streamgaze.probes.spans import UNTIMED, probe_spans
from streamgaze.probes.table import tabled_probes
from streamgaze.study_rows import Row, origin_of

if TYPE_CHECKING:
    pass


class Part(NamedTuple):
    """The samples that a row covers, and the labelled stretches among them."""

    row: Row
    samples: slice
    stretches: list[Stretch]


@dataclass
class Recording:
    """Gaze, with what is known about whose it is and what they were doing."""

    name: str
    gaze: Gaze
    rows: list[Row]
    named: bool
    labelling: Labelling
    probe_table: Path | None = None
    medians: Mapping[str, float] = field(default_factory=dict)
    """Of each participant's answers in all their recordings, where a rule needs it."""
    probe_counts: Counter[str] = field(default_factory=Counter)
    """What became of the probes in ``parts``."""

    def parts(self) -> list[Part]:
        """One for each row. A row's own label overrules those in the recording."""
        try:
            return self._labelled() if self.labelling.before is None else self._probed()
        except StreamgazeError as error:
            raise StreamgazeError(f"{self.rows[0].path}: {error}") from None

    def probes(self) -> list[tuple[int, Probe]]:
        """Each probe, with the number of the row that it belongs to."""
        gaze, rows, labelling = self.gaze, self.rows, self.labelling
        if lists_probes(rows):
            listed = listed_probes(rows)
            origin = origin_of(gaze, self.timed_rows(), "probes")
            return [
                (number, probe._replace(time=origin + probe.time, start=origin + probe.start))
                for number, probe in listed
            ]
        markers = experiment_markers(gaze)
        if self.probe_table:
            found = tabled_probes(self.probe_table, markers, labelling)
        else:
            found = marked_probes(markers, labelling)
        origin = origin_of(gaze, rows)
        return [
            (number, probe._replace(start=max(probe.start, origin + row.start)))
            for number, row in enumerate(rows)
            for probe in found
            if origin + row.start < probe.time <= origin + row.end
        ]

    def timed_rows(self) -> list[Row]:
        """The rows, or those that name a probe, each ending at it."""
        if self.labelling.before is None or not lists_probes(self.rows):
            return self.rows
        return [replace(self.rows[k], end=probe.time) for k, probe in listed_probes(self.rows)]

    def _labelled(self) -> list[Part]:
        gaze, labelling, parts = self.gaze, self.labelling, []
        found = [] if all(row.label for row in self.rows) else stretches(gaze, labelling)
        if found and (warning := labels_after_probes(experiment_markers(gaze), labelling)):
            gaze.warnings.append(warning)
        for row, within in zip(self.rows, self._covered()):
            labelled = [Stretch(within, row.label)] if row.label else _clipped(found, within)
            parts.append(Part(row, within, list(labelled)))
        return parts

    def _probed(self) -> list[Part]:
        """A study's row that names a probe covers the time before it, and no more."""
        time, found = self.gaze.time, self.probes()
        people = [self.rows[number].participant for number, _ in found]
        medians = [self.medians.get(person, math.nan) for person in people]
        probes = [probe for _, probe in found]
        if not (self.labelling.answers or self.labelling.rules):
            probes = [probe._replace(label=self.rows[number].label) for number, probe in found]
        spans, self.probe_counts = probe_spans(time, probes, self.labelling, medians)
        own = [(number, span) for (number, _), span in zip(found, spans) if span]
        if not lists_probes(self.rows):
            return [
                Part(row, within, [span for k, span in own if k == number and span.label])
                for number, (row, within) in enumerate(zip(self.rows, self._covered()))
            ]
        self.probe_counts += Counter({UNTIMED: len(self.rows) - len(found)})
        if not own:
            raise StreamgazeError(
                f"no probe has gaze before it; it runs from {time.min():g} s to {time.max():g} s. "
                "Give probes in seconds on that clock, or from its first sample."
            )
        return [
            Part(
                replace(self.rows[number], label=span.label, end=time[span.rows.stop - 1]),
                span.rows,
                [span] if span.label else [],
            )
            for number, span in own
        ]

    def _covered(self) -> Iterator[slice]:
        time, origin = self.gaze.time, origin_of(self.gaze, self.rows)
        for row in self.rows:
            within = rows_between(time, origin + row.start, origin + row.end)
            if within is None:
                raise StreamgazeError(
                    f"no samples from {row.start:g} s to {row.end:g} s; it runs from "
                    f"{time.min():g} s to {time.max():g} s. Correct start and end."
                )
            yield within


def _clipped(found: Iterable[Stretch], within: slice) -> Iterator[Stretch]:
    for stretch in found:
        rows = slice(max(stretch.rows.start, within.start), min(stretch.rows.stop, within.stop))
        if rows.start < rows.stop:
            yield stretch._replace(rows=rows)
