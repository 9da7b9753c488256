"""Which samples of a recording belong to which class, from its markers or its label column.

Probes, which label the time before them, are described here and found by ``streamgaze.probes``.
"""

import itertools
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze, Marker

MAX_BEFORE = 600.0
_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_SIDES = {"<median": -1, "below-median": -1, ">median": 1, "above-median": 1}


class Probe(NamedTuple):
    """A question about the seconds before ``time``, which is on the gaze's clock."""

    time: float
    answer: str = ""
    label: str | None = ""
    """Empty where the answer is to say, and None where it is known to have no class."""
    task: str = ""
    start: float = -math.inf
    """From when on the answer holds."""


class Stretch(NamedTuple):
    """Consecutive samples with one label."""

    rows: slice
    label: str
    task: str = ""
    probe: Probe | None = None
    """The one at which it ends."""


class Rule(NamedTuple):
    """Markers that match ``pattern`` start a trial. A ``task`` of ``*`` is what ``*`` matched."""

    pattern: str
    label: str
    task: str = ""

    @classmethod
    def parse(cls, text: str) -> "Rule":
        pattern, _, meaning = text.rpartition("=")
        label, _, task = meaning.partition(":")
        rule = cls(pattern.strip(), label.strip(), task.strip())
        if not rule.pattern or not rule.label or (rule.task == "*" and "*" not in pattern):
            raise StreamgazeError(
                f"Cannot read --marker {text!r}. Write PATTERN=CLASS or PATTERN=CLASS:TASK, such "
                "as 11=internal or 'trial_start/internal/*=internal:*'."
            )
        return rule


class AnswerRule(NamedTuple):
    """The answers that stand for ``label``: numbers, texts, or a side of the person's median."""

    label: str
    ranges: tuple[tuple[float, float], ...] = ()
    patterns: tuple[str, ...] = ()
    side: int = 0

    @classmethod
    def parse(cls, text: str) -> "AnswerRule":
        values, _, label = (part.strip() for part in text.rpartition("="))
        ranges, patterns, side = [], [], 0
        for value in (part.strip() for part in values.split(",")):
            if found := re.fullmatch(rf"({_NUMBER})(?:\s*(?:-|–|\.\.)\s*({_NUMBER}))?", value):
                low, high = sorted([float(found[1]), float(found[2] or found[1])])
                ranges.append((low, high))
            elif value.lower().replace(" ", "") in _SIDES:
                side = _SIDES[value.lower().replace(" ", "")]
            else:
                patterns.append(value)
        if not label or any(not one or one[0] in "<>" for one in patterns):
            raise StreamgazeError(
                f"Cannot read --answer {text!r}. Write VALUES=CLASS, such as 1-3=external, "
                "j,k=internal or above-median=internal."
            )
        return cls(label, tuple(ranges), tuple(patterns), side)

    def overlaps(self, other: "AnswerRule") -> bool:
        return (
            any(a <= d and c <= b for a, b in self.ranges for c, d in other.ranges)
            or bool({*map(str.lower, self.patterns)} & {*map(str.lower, other.patterns)})
            or self.side * other.side > 0
        )


DEFAULT_RULES = (Rule("external", "external"), Rule("internal", "internal"))


@dataclass(frozen=True)
class Labelling:
    """How markers become trials. The verbs' keywords ``marker``, ``answer`` and the rest make one.

    A trial lasts until its end marker or for its duration, whichever comes first. With neither,
    any next marker of its stream ends it. The start of another trial always does.

    Args:
        rules: Which markers start a trial of which class.
        end: A pattern for the markers that end a trial.
        duration: Seconds that a trial lasts.
        before: Seconds. With it, trials are instead the time before each thought probe.
        answers: Which answers mean which class.
        probe_marker: A pattern for the markers at which a probe appears.
        answer_marker: A pattern for the markers that hold an answer, where ``*`` is.
        probe_table: The experiment's own table of probes, such as PsychoPy's.
        probe_column: That table's column with the time of each probe.
        answer_column: That table's column with the answers.
        sync: ``COLUMN=PATTERN``: the times in that table's column are those of these markers.
    """

    rules: tuple[Rule, ...] = ()
    end: str | None = None
    duration: float | None = None
    before: float | None = None
    answers: tuple[AnswerRule, ...] = ()
    probe_marker: str | None = None
    answer_marker: str | None = None
    probe_table: str | os.PathLike[str] | None = None
    probe_column: str | None = None
    answer_column: str | None = None
    sync: str | None = None

    def __post_init__(self) -> None:
        if self.duration is not None and not self.duration > 0:
            raise StreamgazeError("--trial-duration must be more than 0 s.")
        if self.before is not None:
            self._check_probing(self.before)
        elif self.answers or self.probe_marker or self.answer_marker or self.probe_table:
            raise StreamgazeError(
                "Say how many seconds before each probe its answer holds for, as in --before 10."
            )

    def _check_probing(self, before: float) -> None:
        if not 0 < before <= MAX_BEFORE:
            raise StreamgazeError(f"--before must be more than 0 s and at most {MAX_BEFORE:g} s.")
        if self.end or self.duration or (self.rules and self.answers):
            raise StreamgazeError(
                "With --before, a trial ends at its probe and its answer gives its class. Leave "
                "out --end-marker and --trial-duration, and give either --answer or --marker."
            )
        for one, other in itertools.combinations(self.answers, 2):
            if one.label.lower() != other.label.lower() and one.overlaps(other):
                raise StreamgazeError(
                    f"By --answer, some answers are both {one.label} and {other.label}. Give each "
                    "answer one class."
                )

    def meaning(self, marker: str) -> tuple[str, str] | None:
        """The class and task that a marker starts, by the first rule that matches."""
        for rule in self.rules or DEFAULT_RULES:
            if found := match_marker(rule.pattern, marker):
                return rule.label, found[1] if rule.task == "*" else rule.task
        return None

    def is_end(self, marker: str) -> bool:
        return self.end is not None and match_marker(self.end, marker) is not None


def label_column(gaze: Gaze) -> NDArray[np.object_] | None:
    """The label of each sample, or None for a recording without any."""
    found = stretches(gaze, Labelling())
    labels = np.full(len(gaze.time), "", object)
    for stretch in found:
        labels[stretch.rows] = stretch.label
    return labels if found else None


def stretches(gaze: Gaze, labelling: Labelling) -> list[Stretch]:
    """The labelled stretches: by the user's rules, else the label column, else default markers.

    A trial whose end marker never came is left out, and noted in ``gaze.warnings``.
    """
    if labelling.before is not None:
        raise StreamgazeError("This takes whole blocks, and no probes. Leave out --before.")
    if not labelling.rules and gaze.labels is not None and gaze.labels.any():
        edges = [0, *(np.flatnonzero(gaze.labels[1:] != gaze.labels[:-1]) + 1), len(gaze.time)]
        runs = zip(edges, edges[1:], gaze.labels[edges[:-1]])
        return [Stretch(slice(first, last), str(label)) for first, last, label in runs if label]
    markers = experiment_markers(gaze)
    meanings = [labelling.meaning(marker.label) for marker in markers]
    found = []
    for index, meaning in enumerate(meanings):
        if meaning is None:
            continue
        start = markers[index]
        end = _trial_end(index, markers, meanings, labelling)
        if end is None:
            gaze.warnings.append(
                f"the trial at {start.time:.1f} s ({start.label}) has no end marker before the "
                "next trial, and is left out"
            )
        elif rows := rows_between(gaze.time, start.time, end):
            found.append(Stretch(rows, *meaning))
    return found


def experiment_markers(gaze: Gaze) -> list[Marker]:
    """The markers in time order, without the ones that streamgaze wrote about its predictions."""
    return sorted(
        (marker for marker in gaze.markers if not marker.is_ours),
        key=lambda marker: marker.time,
    )


def markers_found(labels: Iterable[str]) -> str:
    """A sentence with the first dozen different labels, for a message about one that is missing."""
    return f"Markers found: {', '.join(list(dict.fromkeys(labels))[:12]) or 'none'}."


def rows_between(time: Floats, start: float, end: float) -> slice | None:
    """The samples from ``start`` up to ``end``, or None if there are none."""
    inside = np.flatnonzero((time >= start) & (time < end))
    if not len(inside):
        return None
    if inside[-1] - inside[0] >= len(inside):
        raise StreamgazeError(
            f"The clock jumps back, so the time from {start:g} s to {end:g} s occurs twice. Split "
            "the recording at the jump, or label it with a label column."
        )
    return slice(int(inside[0]), int(inside[-1]) + 1)


def _trial_end(
    index: int, markers: list[Marker], meanings: list[tuple[str, str] | None], labelling: Labelling
) -> float | None:
    start = markers[index]
    limit = start.time + (labelling.duration or math.inf)
    open_ended = labelling.end is None and labelling.duration is None
    for later in range(index + 1, len(markers)):
        marker = markers[later]
        if marker.time >= limit:
            break
        ends = labelling.is_end(marker.label) or (open_ended and marker.stream == start.stream)
        if ends and marker.time > start.time:
            return marker.time
        if meanings[later]:
            tied = (other for other in markers[later:] if other.time == marker.time)
            closed = labelling.end is None or any(labelling.is_end(other.label) for other in tied)
            return marker.time if closed or labelling.duration else None
    return limit


def sample_interval(time: Floats) -> float:
    """The usual seconds between samples, or 0 for a single one."""
    return float(np.median(np.diff(time))) if len(time) > 1 else 0.0


def match_marker(pattern: str, marker: str) -> re.Match[str] | None:
    """Match with ``*`` for any text, in any letter case. The code 11 also matches 11.0."""
    wanted = "(.*)".join(map(re.escape, pattern.split("*")))
    code = r"(?:\.0+)?" if pattern.isdigit() else ""
    return re.fullmatch(wanted + code, marker.strip(), re.IGNORECASE | re.DOTALL)
