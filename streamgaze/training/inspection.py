"""What a study holds: its markers, and people, minutes and rejected windows for each class."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.labels import Labelling
from streamgaze.probes.spans import probe_line
from streamgaze.recordings import Data
from streamgaze.text import printable
from streamgaze.training.dataset import Cut, Dataset, make_dataset
from streamgaze.training.folds import PROTOCOLS, Protocol
from streamgaze.training.recipe_choice import recipe_for, single_lengths
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study, read_study

_SHOWN = 20


def describe_study(study: Study) -> dict[str, Any]:
    classes = {}
    for name in study.classes:
        trials = [trial for trial in study.trials if name in trial.labels]
        classes[name] = {
            "people": len({trial.participant for trial in trials}),
            "trials": len(trials),
            "minutes": sum(trial.seconds for trial in trials) / 60,
        }
    tables = study.recordings.tables if study.recordings else []
    paths = [path.name for path in tables] or sorted({trial.path for trial in study.trials})
    return {
        "name": ", ".join(paths) if len(paths) <= 3 else f"{len(paths)} recordings",
        "people": len(set(study.people)),
        "trials": len(study.trials),
        "independent_trials": len(set(study.groups)),
        "simulated": any(trial.tracker.simulated for trial in study.trials),
        "rendered": sum(trial.scanpath is not None for trial in study.trials),
        "datasets": sorted({trial.dataset for trial in study.trials}),
        "tasks": sorted({trial.task for trial in study.trials if trial.task}),
        "classes": classes,
        "markers": study.markers,
        "probes": dict(study.probes),
        "probe_summary": probe_line(study.probes) if study.probes else None,
        "before": study.recordings.labelling.before if study.recordings else None,
        "warnings": study.warnings,
    }


def describe_windows(dataset: Dataset) -> dict[str, Any]:
    """For each class, how many examples there are, and how many were rejected and why."""
    counts = {}
    for name, column in zip(dataset.recipe.classes, dataset.targets.T):
        reasons = Counter(filter(None, dataset.reasons[column > 0]))
        counts[name] = {
            "windows": int(column.sum()),
            "rejected": reasons.total(),
            "reasons": dict(reasons),
        }
    return counts


def study_lines(study: Study) -> list[str]:
    facts = describe_study(study)
    lines = [f"{facts['people']} people, {facts['trials']} trials"]
    lines += [
        f"  {name}: {own['people']} people, {own['trials']} trials, {own['minutes']:.1f} minutes"
        for name, own in facts["classes"].items()
    ]
    lines += [probe_line(study.probes)] if study.probes else []
    markers = [
        f"  {name!r} × {found['count']}: {found['class'] or 'starts no trial'}"
        for name, found in study.markers.items()
    ]
    lines += [f"Markers found: {len(markers) or 'none'}", *_first(markers)]
    lines += _first([f"Warning: {text}" for text in study.warnings])
    return [printable(line) for line in lines]


def window_lines(dataset: Dataset) -> list[str]:
    lines = [f"{_kind(dataset).capitalize()}:"]
    for name, own in describe_windows(dataset).items():
        reasons = "".join(f"; {count} {reason}" for reason, count in own["reasons"].items())
        lines.append(f"  {name}: {own['windows']}, of which {own['rejected']} rejected{reasons}")
    return [printable(line) for line in lines]


def require_examples(study: Study, dataset: Dataset, needed: tuple[str, ...]) -> None:
    """Refuse a dataset in which one of the ``needed`` classes has nothing to learn from."""
    counts = describe_windows(dataset)
    for name in needed:
        if counts[name]["windows"] > counts[name]["rejected"]:
            continue
        longest = max((t.seconds for t in study.trials if name in t.labels), default=0)
        cause = ", ".join(counts[name]["reasons"]) or f"its longest trial lasts {longest:.1f} s"
        option = "--segment-length" if dataset.recipe.whole_recording else "--window"
        raise StreamgazeError(
            f"The class {name} has no usable {_kind(dataset)}: {cause}. Record longer trials, "
            f"give `train` and `evaluate` a shorter {option}, or shorten --skip. "
            "`streamgaze check FILE` judges one recording."
        )


@dataclass
class StudyReport:
    """What `check` says of a study."""

    study: Study
    datasets: list[Dataset]
    protocols: dict[str, str | None]
    """Why each protocol cannot be used, or None if it can."""

    @property
    def usable(self) -> bool:
        return None in self.protocols.values()

    def to_dict(self) -> dict[str, Any]:
        windows = {_kind(dataset): describe_windows(dataset) for dataset in self.datasets}
        return describe_study(self.study) | {"windows": windows, "protocols": self.protocols}

    def lines(self) -> list[str]:
        lines = study_lines(self.study)
        lines += [line for dataset in self.datasets for line in window_lines(dataset)]
        return lines + [
            f"{name}: {why or 'can be evaluated'}" for name, why in self.protocols.items()
        ]


def check_study(
    data: Data, layout: Layout | None = None, labelling: Labelling | None = None
) -> StudyReport:
    """Cut a study as `evaluate` would by default, and try each protocol on it."""
    study = read_study(data, layout, labelling)
    recipe = recipe_for(study, Settings("htce-max" if study.multilabel else "explicit"))
    datasets = [make_dataset(study, Cut(single)) for single in single_lengths(recipe)]
    protocols: dict[str, str | None] = dict.fromkeys(PROTOCOLS)
    for name in PROTOCOLS:
        try:
            Protocol(name).split(study)
            require_examples(study, datasets[0], study.classes)
        except StreamgazeError as error:
            protocols[name] = str(error)
    return StudyReport(study, datasets, protocols)


def _kind(dataset: Dataset) -> str:
    recipe = dataset.recipe
    return "recordings" if recipe.whole_recording else f"{recipe.windows[0]:g} s windows"


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _SHOWN
    return lines if more <= 0 else [*lines[:_SHOWN], f"  and {more} more"]
