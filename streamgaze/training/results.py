"""The contents of `results.json`: scores, comparisons, warnings and the methods paragraph."""

import itertools
import platform
from datetime import datetime
from importlib import metadata
from typing import Any

import numpy as np

from streamgaze import __version__
from streamgaze.models import Model
from streamgaze.training import scores
from streamgaze.training.confounds import TIME_ON_TASK
from streamgaze.training.folds import Fold, Protocol
from streamgaze.training.inspection import describe_study
from streamgaze.training.methods import methods_paragraph
from streamgaze.training.study import Study
from streamgaze.training.trial_table import leading

Json = dict[str, Any]

HEADLINE = (
    "balanced_accuracy",
    "interval",
    "macro_f1",
    "positive_f1",
    "negative_f1",
    "auc",
    "auc_within",
    "answered",
    "chance",
    "window",
)
FALSE_DISCOVERY_RATE = 0.05
_WHY = {
    TIME_ON_TASK: "Gaze may show tiredness or drift rather than the state: control for the column "
    "time_on_task of trials.csv."
}


def assemble(
    study: Study, how: Protocol | Model, folds: list[Fold], entries: list[Json], seen: list[str]
) -> dict[str, Any]:
    """``seen`` are the people of the study on whom a given model was trained."""
    for entry in entries:
        for person in entry["people"]:
            person["seen_in_training"] = person["participant"] in seen
    measures = leading(entries)["measures"]
    for entry in entries:
        entry.pop("measures", None)
    seconds = {entry["settings"].get("baseline") for entry in entries if "settings" in entry}
    baselines = " or ".join(f"{length:g}" for length in sorted(seconds - {None}))
    results = {
        **_headline(entries),
        "protocol": how.name if isinstance(how, Protocol) else "model as it is",
        "model": {"name": how.name, "sha256": how.sha256} if isinstance(how, Model) else None,
        "baseline": f"each person's first {baselines} s, not scored" if baselines else None,
        "warnings": _warnings(study, how, entries, seen),
        "reference": _reference(entries),
        "seen_in_training": seen,
        "study": describe_study(study) | {"multilabel": study.multilabel},
        "date": datetime.now().astimezone().isoformat(timespec="seconds"),
        "versions": _versions(),
        "comparisons": _comparisons(entries),
        "settings": entries,
        "folds": [_membership(study, fold) for fold in folds],
        "trials": [
            {
                name: getattr(trial, name)
                for name in ("path", "participant", "labels", "task", "group")
            }
            | {"start": float(trial.time[0]), "end": float(trial.time[-1])}
            | measured
            for trial, measured in zip(study.trials, measures)
        ],
    }
    return results | {"methods": methods_paragraph(results)}


def _headline(entries: list[Json]) -> Json:
    """The scores of the only setting, at its longest window."""
    others = {str(entry.get("facets", {}) | {"window": ""}) for entry in entries}
    if len(others) > 1:
        return {}
    longest = max(entries, key=lambda entry: entry["window"] or 0)
    return {name: longest[name] for name in HEADLINE}


def _reference(entries: list[Json]) -> str | None:
    """Whose gaze windows were read against, and how many were."""
    shares = [entry["referenced"] for entry in entries if "referenced" in entry]
    names = dict.fromkeys(entry["reference"] for entry in entries if "referenced" in entry)
    return f"{', '.join(names)}, in {np.mean(shares):.0%} of answers" if shares else None


def _comparisons(entries: list[Json]) -> list[Json]:
    """Paired tests between all settings that differ in one respect, as one family."""
    tests: list[Json] = []
    for first, second in itertools.combinations((e for e in entries if "facets" in e), 2):
        differing = [k for k, value in first["facets"].items() if value != second["facets"][k]]
        a, b = _person_scores(first), _person_scores(second)
        both = sorted(a.keys() & b.keys())
        if (len(differing) == 1 or len(entries) == 2) and len(both) > 1:
            test = scores.paired_test(*(np.array([own[name] for name in both]) for own in (a, b)))
            tests.append({"first": first["name"], "second": second["name"], **test})
    for test, adjusted in zip(tests, scores.adjust([test["p"] for test in tests])):
        test |= {"p_adjusted": adjusted, "significant": adjusted < FALSE_DISCOVERY_RATE}
    return tests


def _person_scores(entry: Json) -> dict[str, float]:
    return {p["participant"]: p["balanced_accuracy"] for p in entry["people"] if p["answered"]}


def _warnings(
    study: Study, how: Protocol | Model, entries: list[Json], seen: list[str]
) -> list[str]:
    found = list(how.warnings) if isinstance(how, Protocol) else []
    if seen:
        found.append(
            f"The model was trained on people of the same name, so their scores are no test of it: "
            f"{', '.join(seen)}."
        )
    if any(trial.tracker.simulated for trial in study.trials):
        found.append("Some or all of this gaze is simulated.")
    if any(entry.get("referenced", 1) < 0.5 for entry in entries):
        found.append(
            "Most answers rest on the viewer's own gaze, not on the reference. To see why, run "
            "`streamgaze predict` on the study with the same --reference."
        )
    if len(study.classes) < 2:
        found.append(f"Every trial is {study.classes[0]}, so the score is that class's recall.")
    strongest: dict[str, float] = {}
    for entry in entries:
        for confound, own in entry.get("confounds", {}).items():
            if own and own["above_chance"]:
                strongest[confound] = max(strongest.get(confound, 0), own["balanced_accuracy"])
    return found + [
        f"{confound.capitalize()} alone scores {score:.3f}, which is above chance. "
        + _WHY.get(confound, "It may reflect the set-up rather than the state.")
        for confound, score in strongest.items()
    ]


def _membership(study: Study, fold: Fold) -> Json:
    return {"name": fold.name} | {
        part: {"people": np.unique(study.people[trials]).tolist(), "trials": trials.tolist()}
        for part, trials in zip(Fold._fields[1:], fold[1:])
    }


def _versions() -> dict[str, str]:
    libraries = ("torch", "numpy", "numba", "scipy", "scikit-learn")
    own = {"streamgaze": __version__, "Python": platform.python_version()}
    return own | {name: metadata.version(name) for name in libraries}
