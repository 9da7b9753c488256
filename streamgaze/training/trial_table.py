"""A row for each trial or probe, with its held-out probabilities: the input of a mixed model."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamgaze.training.dataset import CONFOUNDS, Dataset
from streamgaze.training.study import Trial

Json = Mapping[str, Any]
TOO_SHORT = "shorter than the window"


def measure_trials(dataset: Dataset) -> list[dict[str, Any]]:
    """Each trial's mean signal quality, and the means of its answerable windows' features."""
    found = []
    for number in range(len(dataset.study.trials)):
        rows = np.arange(*np.searchsorted(dataset.trial, [number, number + 1]))
        lost = dataset.confounds[rows, CONFOUNDS["lost signal"][0]]
        usable = dataset.features[rows[dataset.reasons[rows] == ""]]
        means = usable.mean(axis=0).tolist() if len(usable) else []
        found.append(
            {
                "quality": round(1 - float(lost.mean()), 4) if len(rows) else None,
                "features": [float(f"{mean:.6g}") for mean in means],
            }
        )
    return found


def leading(entries: list[Any]) -> Any:
    """The entry that stands for a run: the first among those with the longest window."""
    return max((entry for entry in entries if "recipe" in entry), key=lambda e: e["window"] or 0)


def trial_rows(results: Json, trials: list[Trial]) -> list[dict[str, Any]]:
    """The leading setting gives ``p_CLASS``. Each other adds columns that end in its name."""
    main = leading(results["settings"])
    records = {entry["name"]: _by_trial(entry) for entry in results["settings"]}
    rows = []
    for number, (trial, facts) in enumerate(zip(trials, results["trials"])):
        own = records[main["name"]][number]
        reasons = Counter(record["reason"] for record in own)
        end = trial.probe.time if trial.probe else facts["end"]
        row = {
            "source": trial.path,
            "trial": number,
            "start": trial.probe.start if trial.probe else facts["start"],
            "end": end,
            "time_on_task": round(end - trial.began, 3),
            "setting": main["name"],
            "fold": own[0]["fold"] if own else None,
            **_chances(main, own),
            "windows": len(own),
            "answered": reasons[None],
            "reason": None
            if reasons[None]
            else max(reasons, key=reasons.__getitem__, default=TOO_SHORT),
            "quality": facts["quality"],
        }
        for entry in results["settings"]:
            if entry is not main:
                suffix = re.sub(r"\W+", "_", entry["name"])
                chances = _chances(entry, records[entry["name"]][number])
                row |= {f"{name}_{suffix}": chance for name, chance in chances.items()}
        rows.append(row)
    return rows


def feature_rows(results: Json) -> list[dict[str, float]]:
    """The leading setting's features for each trial; NaN where it has no answerable window."""
    names = leading(results["settings"])["recipe"]["inputs"]["features"]
    blank = [np.nan] * len(names)
    return [dict(zip(names, facts["features"] or blank)) for facts in results["trials"]]


def _by_trial(entry: Json) -> dict[int, list[Json]]:
    found = defaultdict(list)
    for record in entry["predictions"]:
        found[record["trial"]].append(record)
    return found


def _chances(entry: Json, records: list[Json]) -> dict[str, float]:
    known = [record["probabilities"] for record in records if record["probabilities"]]
    return {
        f"p_{name}": float(np.mean([own[name] for own in known] or np.nan))
        for name in entry["classes"]
    }
