"""A study: a table of recordings and people, read into labelled trials."""

import math
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_GAP, Floats, Gaze, Tracker
from streamgaze.labels import (
    Labelling,
    Probe,
    experiment_markers,
    markers_found,
)
from streamgaze.probes.answers import rating
from streamgaze.probes.listed import listed_probes
from streamgaze.probes.marked import marker_role
from streamgaze.probes.spans import probe_line
from streamgaze.recording_parts import Recording
from streamgaze.recordings import Data, Listed, Recordings, Spelling
from streamgaze.reference.viewings import Viewing
from streamgaze.study_rows import Row
from streamgaze.training.copies import find_copy
from streamgaze.training.rendering import Scanpath, Setup, render
from streamgaze.training.scanpaths import read_scanpath

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from streamgaze.options import Keywords

MAX_CLASSES = 100
RENDERED = Tracker("rendered from events", combined=True)
SAME_TRIAL = 0.1
"""Seconds. Rows of one label and task that are no further apart are not independent."""


class Opening(NamedTuple):
    """The gaze that a person's baseline is taken from, and the recording that it is of."""

    path: str
    time: Floats
    samples: Floats


@dataclass(frozen=True, eq=False)
class Trial:
    """Gaze of one person under one label. No window reaches outside it."""

    path: str
    participant: str
    labels: tuple[str, ...]
    task: str
    time: Floats
    samples: NDArray[np.float32]
    tracker: Tracker
    group: int = 0
    """Trials of one group are not independent, and are never split between training and test."""
    dataset: str = ""
    """The data set that it is from, in a study of several."""
    scanpath: Scanpath | None = None
    """The events that its samples were rendered from, if they were."""
    probe: Probe | None = None
    """The thought probe at which it ends. Its windows are laid out backwards from there."""
    opening: Opening | None = None
    """Its person's, in an evaluation with baselines."""
    began: float = 0.0
    """When the task began, on this trial's clock: by default its recording's first sample."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The study's own columns, of the row that it is from."""
    viewings: tuple[Viewing, ...] = ()
    """All that its wearer was shown in that recording, once a reference has asked."""

    @property
    def seconds(self) -> float:
        if self.probe:
            return self.probe.time - self.probe.start
        steps = np.diff(self.time)
        return float(steps[(steps > 0) & (steps <= MAX_GAP)].sum())


@dataclass
class Study:
    """Labelled trials of several people, as ``read_study`` gives them.

    Pass it to ``train``, ``evaluate`` or any other function that takes a study's path. Its
    ``classes`` are the labels that occur, in order. ``people``, ``groups``, ``datasets`` and
    ``simulated`` are arrays with a value for each of its ``trials``.
    """

    trials: list[Trial]
    markers: dict[str, dict[str, object]] = field(default_factory=dict)
    """How often each marker was found, and the class that it starts."""
    warnings: list[str] = field(default_factory=list)
    conflict: str | None = None
    """Why any score from it would be misleading."""
    files: list[Path] = field(default_factory=list)
    recordings: Recordings | None = field(default=None, repr=False)
    """What it was read from, for the verbs that take whole recordings."""
    probes: Counter[str] = field(default_factory=Counter)
    """How many thought probes were used, and how many left out for each cause."""

    def holds(self, path: Path) -> bool:
        """Whether ``path`` is the study's table, one of its recordings, or inside one."""
        path = path.resolve()
        return path.exists() and any(own == path or own in path.parents for own in self.files)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({label for trial in self.trials for label in trial.labels}))

    @cached_property
    def multilabel(self) -> bool:
        return any(len(trial.labels) > 1 for trial in self.trials)

    @cached_property
    def people(self) -> NDArray[np.str_]:
        """The participant of each trial."""
        return np.array([trial.participant for trial in self.trials])

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        return np.array([trial.group for trial in self.trials])

    @cached_property
    def datasets(self) -> NDArray[np.str_]:
        return np.array([trial.dataset for trial in self.trials])

    @cached_property
    def simulated(self) -> NDArray[np.bool_]:
        return np.array([trial.tracker.simulated for trial in self.trials])

    @cached_property
    def kinds(self) -> NDArray[np.int64]:
        """A number for each trial, shared by those of one data set, task and label."""
        numbers: dict[tuple, int] = {}
        keys = ((trial.dataset, trial.task, trial.labels) for trial in self.trials)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def without_gaze(self) -> "Study":
        """Who did what, which is light enough to send to another process."""
        time, samples = np.empty(0), np.empty((0, 6), np.float32)
        return Study([replace(t, time=time, samples=samples, scanpath=None) for t in self.trials])

    def truth(self, classes: tuple[str, ...]) -> NDArray[np.bool_]:
        """(trials, classes): which apply."""
        return np.array([[name in trial.labels for name in classes] for trial in self.trials])


def read_study(
    data: Data,
    layout: Layout | None = None,
    labelling: Labelling | None = None,
    **options: "Unpack[Keywords]",
) -> Study:
    """Read labelled recordings into trials, once, for several calls of ``train`` or ``evaluate``.

    Args:
        data: A study's path or DataFrame, with the columns ``path`` and ``participant``; or
            labelled recordings, as paths or ``Gaze``. Each recording that no study or dict names
            is another participant.
        layout: The reading options in one object.
        labelling: The labelling options in one object.
        **options: How to read and label the recordings; see ``streamgaze.options.Options``.

    Returns:
        The trials, each one person's gaze under one label.
    """
    recordings = Recordings(data, layout=layout, labelling=labelling, **options)
    study, labelling = Study([], files=recordings.files), recordings.labelling
    study.recordings = recordings
    markers: Counter[str] = Counter()
    unnamed = 0
    for listed in recordings.listed:
        recording, scanpath = read_listed(recordings, listed)
        gaze, name = recording.gaze, recording.rows[0].path
        unnamed += not recording.named
        markers.update(marker.label for marker in experiment_markers(gaze))
        trials = list(_trials(recording, recordings.spelling, scanpath))
        study.probes += recording.probe_counts
        study.conflict = study.conflict or _conflict(trials)
        study.trials += _grouped(trials, first=len(study.trials))
        study.warnings += [f"{name}: {text}" for text in dict.fromkeys(gaze.warnings)]
    for name, count in markers.most_common():
        meaning = labelling.meaning(name)
        study.markers[name] = {"count": count, "class": meaning[0] if meaning else None}
        if labelling.before is not None:
            study.markers[name]["class"] = marker_role(name, labelling)
    study.warnings += [
        f"no marker starts a trial by the pattern {rule.pattern!r}"
        for rule in labelling.rules
        if not any(Labelling((rule,)).meaning(name) for name in markers)
    ]
    if unnamed > 1:
        study.warnings.append("each recording is taken as another participant, as none is named")
    study.conflict = study.conflict or find_copy(
        (trial.path, trial.participant, trial.samples) for trial in study.trials
    )
    study.warnings += filter(None, [study.conflict])
    if labelling.before is not None:
        _check_probes(study, _name(recordings))
    _check_labels(study, _name(recordings))
    return study


def _name(recordings: Recordings) -> str:
    names = list(map(str, recordings.tables)) or [listed.name for listed in recordings.listed]
    return names[0] if len(names) == 1 else "this study"


def read_listed(recordings: Recordings, listed: Listed) -> tuple[Recording, Scanpath | None]:
    """The recording, and the events that it was rendered from, if it is a table of events."""
    if isinstance(listed.place, Path) and (scanpath := read_scanpath(listed.place)):
        rows, before = listed.rows, recordings.labelling.before
        if before is not None:
            probes = [probe.time for _, probe in listed_probes(rows)]
            rows = [replace(rows[0], start=time - before, end=time) for time in probes]
        return recordings.read(listed._replace(place=_rendered(scanpath, rows))), scanpath
    try:
        return recordings.read(listed), None
    except StreamgazeError as error:
        if listed.in_study or len(recordings) > 1 or not isinstance(listed.place, Path):
            raise
        raise StreamgazeError(
            f"{error} Nor is it a study, which has the columns path and participant."
        ) from None


def _rendered(scanpath: Scanpath, rows: list[Row]) -> Gaze:
    """Events as a good desktop tracker's samples. Gaze rests up to the edge of a nearby row."""
    first, last = scanpath.fixations[0, 0], scanpath.fixations[:, 1].max()
    start = min([first, *(row.start for row in rows if row.start > first - MAX_GAP)])
    end = max([last, *(row.end for row in rows if row.end < last + MAX_GAP)])
    random = np.random.default_rng(zlib.crc32(scanpath.fixations.tobytes()))
    return Gaze(*render(scanpath, start, end, Setup(), random), tracker=RENDERED)


def _trials(recording: Recording, spelling: Spelling, scanpath: Scanpath | None) -> Iterator[Trial]:
    gaze = recording.gaze
    for row, _, stretches in recording.parts():
        if not stretches and not recording.probe_counts:
            gaze.warnings.append(
                "a row has no label in the study or the recording, and is left out"
            )
        stated = rating(row.columns.get("time_on_task", ""))
        for stretch in stretches:
            if labels := spelling.labels(stretch.label):
                time = gaze.time[stretch.rows].copy()
                end = stretch.probe.time if stretch.probe else time[-1]
                yield Trial(
                    row.path,
                    row.participant,
                    labels,
                    spelling("task", row.task or stretch.task),
                    time,
                    gaze.samples[stretch.rows].astype(np.float32),
                    gaze.tracker,
                    dataset=spelling("dataset", row.columns.get("dataset", "")),
                    scanpath=scanpath and scanpath.between(time[0], time[-1]),
                    probe=stretch.probe,
                    began=end - stated if math.isfinite(stated) else gaze.time[0],
                    columns=row.columns,
                )


def _conflict(trials: list[Trial]) -> str | None:
    """Whether the same samples of one recording are listed for two people, or with two labels."""
    latest: Trial | None = None
    for trial in sorted(trials, key=lambda trial: trial.time[0]):
        if latest and np.array_equal(
            trial.samples[:1], latest.samples[latest.time == trial.time[0]], equal_nan=True
        ):
            where = f"{trial.path} is listed twice at {trial.time[0]:g} s"
            if trial.participant != latest.participant:
                return f"{where}, for {latest.participant} and for {trial.participant}."
            if trial.labels != latest.labels:
                return f"{where}, with different labels. Join labels that apply together with |."
        if latest is None or trial.time[-1] > latest.time[-1]:
            latest = trial
    return None


def _grouped(trials: list[Trial], first: int) -> list[Trial]:
    """Group one recording's trials.

    A recording with one label is one group, or its calibration and light would give that away.
    """
    trials = sorted(trials, key=lambda trial: (trial.participant, trial.time[0]))
    uniform = len({trial.labels for trial in trials}) == 1
    grouped: list[Trial] = []
    reach = -math.inf
    for index, trial in enumerate(trials):
        last = grouped[-1] if grouped else None
        gap = trial.time[0] - reach
        joined = (
            last is not None
            and last.participant == trial.participant
            and (
                uniform
                or gap <= 0
                or (gap <= SAME_TRIAL and (last.labels, last.task) == (trial.labels, trial.task))
            )
        )
        grouped.append(replace(trial, group=last.group if last and joined else first + index))
        reach = max(reach, trial.time[-1]) if joined else trial.time[-1]
    return grouped


def _check_probes(study: Study, path: str) -> None:
    if not study.probes:
        raise StreamgazeError(
            f"{path} has no probes. Give it the columns probe and answer, a column probe_table, or "
            f"name the markers with --probe-marker PATTERN. {markers_found(study.markers)}"
        )
    if not study.trials:
        raise StreamgazeError(
            f"In {path}, {probe_line(study.probes)}. Check --answer, and the study's column answer "
            f"or the markers that --answer-marker names. {markers_found(study.markers)}"
        )


def _check_labels(study: Study, path: str) -> None:
    if not study.trials:
        raise StreamgazeError(
            f"Nothing in {path} has a label. Add a label column, or map markers to classes with "
            "--marker PATTERN=CLASS. For thought probes, give --before SECONDS. "
            f"{markers_found(study.markers)}"
        )
    if len(study.classes) > MAX_CLASSES:
        raise StreamgazeError(
            f"{path} has {len(study.classes)} different labels, and the limit is {MAX_CLASSES}. "
            "A label names a class, not a trial."
        )
