"""Held-out predictions, and everything that is scored from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import Floats
from streamgaze.training import ranking, scores
from streamgaze.training.dataset import Dataset
from streamgaze.training.examples import Indices
from streamgaze.training.folds import Fold
from streamgaze.training.jobs import Outcome
from streamgaze.training.study import Study

UNTRAINED = "its fold had no usable training data"


@dataclass
class HeldOut:
    """A row for each test example of each fold. Where there is a reason, probabilities are NaN."""

    study: Study
    classes: tuple[str, ...]
    multilabel: bool
    fold: Indices
    trial: Indices
    end: Floats
    reasons: NDArray[np.object_]
    probabilities: Floats

    @classmethod
    def collect(
        cls, study: Study, dataset: Dataset, folds: list[Fold], outcomes: list[Outcome]
    ) -> "HeldOut":
        tested = [np.flatnonzero(np.isin(dataset.trial, fold.test)) for fold in folds]
        classes, parts, why = dataset.recipe.classes, [], []
        for rows, outcome in zip(tested, outcomes):
            parts.append(np.full((len(rows), len(classes)), np.nan))
            why.append(dataset.reasons[rows])
            if outcome.rows:
                places = np.searchsorted(rows, outcome.rows)
                parts[-1][places], why[-1][places] = outcome.probabilities, outcome.reasons or ""
        rows, reasons = np.concatenate(tested), np.concatenate(why)
        probabilities = np.concatenate(parts)
        probabilities[reasons != ""] = np.nan
        reasons[np.isnan(probabilities[:, 0]) & (reasons == "")] = UNTRAINED
        return cls(
            study,
            classes,
            bool(dataset.recipe.options.get("multilabel")),
            np.repeat(np.arange(len(folds)), [len(rows) for rows in tested]),
            dataset.trial[rows],
            dataset.end[rows],
            reasons,
            probabilities,
        )

    @classmethod
    def join(cls, parts: list["HeldOut"]) -> "HeldOut":
        columns = map(np.concatenate, zip(*(part._columns() for part in parts)))
        return cls(parts[0].study, parts[0].classes, parts[0].multilabel, *columns)

    def where(self, mask: NDArray[np.bool_]) -> "HeldOut":
        columns = (column[mask] for column in self._columns())
        return HeldOut(self.study, self.classes, self.multilabel, *columns)

    @property
    def answered(self) -> "HeldOut":
        return self.where(self.reasons == "")

    @property
    def people(self) -> NDArray[np.str_]:
        return self.study.people[self.trial]

    def counts(self) -> Floats:
        answered = self.answered
        return scores.tally(answered._truth(), answered._given())

    def balanced_accuracy(self) -> float | None:
        counts = self.counts()
        return float(scores.balanced_accuracy(counts, self.multilabel)) if counts.any() else None

    def macro_f1(self) -> float:
        return scores.f1_scores(self.counts(), self.multilabel)["macro_f1"]

    def interval(self) -> list[float]:
        """Resampling people, or independent trials where there are fewer than five people."""
        answered = self.answered
        counts = np.array([part.counts() for _, part in answered._split(answered._units())])
        return scores.bootstrap_interval(counts, self.multilabel, self.chance()["effective_trials"])

    def chance(self) -> dict[str, Any]:
        """The threshold counts independent trials: windows of one trial are not."""
        answered = self.answered
        groups, truth = self.study.groups[answered.trial], answered._truth()
        sizes = np.array([len(set(groups[column])) for column in truth.T])
        trials = len(set(groups))
        effective = trials if self.multilabel else min(trials, scores.effective_trials(sizes))
        present = 2 if self.multilabel else int(np.count_nonzero(sizes))
        classes = present if present > 1 else len(self.classes)
        return {
            "level": 1 / classes,
            "threshold": scores.chance_threshold(effective, classes),
            "trials": trials,
            "effective_trials": effective,
        }

    def summary(self) -> dict[str, Any]:
        answered, counts = self.answered, self.counts()
        truth, given = answered._truth(), answered._given()
        people, trials = self.by_person(), self.chance()["effective_trials"]
        scored = [person["balanced_accuracy"] for person in people if person["answered"]]
        confusion = counts.T if self.multilabel else truth.T.astype(int) @ given
        return {
            "balanced_accuracy": self.balanced_accuracy(),
            "interval": self.interval(),
            "accuracy": float((truth == given).all(axis=1).mean()),
            **scores.f1_scores(counts, self.multilabel),
            **ranking.auc_across(truth, answered.probabilities, answered._units(), trials),
            **ranking.auc_within([person["auc"] for person in people], trials),
            "answered": len(answered.trial) / len(self.trial),
            "examples": len(self.trial),
            "chance": self.chance(),
            "person_mean": float(np.mean(scored)),
            "person_sd": float(np.std(scored, ddof=1)) if len(scored) > 1 else None,
            "people_above_chance": sum(bool(person.get("above_chance")) for person in people),
            "people": people,
            "fold_scores": [part.balanced_accuracy() for _, part in self._split(self.fold)],
            "confusion": confusion.astype(int).tolist(),
            "calibration": scores.calibration(truth, answered.probabilities, self.multilabel),
            "curves": ranking.curves(truth, answered.probabilities, self.classes),
        }

    def by_person(self) -> list[dict[str, Any]]:
        people = []
        for name, own in self._split(self.people):
            score = own.balanced_accuracy()
            person: dict[str, Any] = {"participant": str(name), "balanced_accuracy": score}
            person |= {"examples": len(own.trial), "answered": float(np.mean(own.reasons == ""))}
            person["auc"] = ranking.auc(own.answered._truth(), own.answered.probabilities)
            if score is not None:
                chance = own.chance()
                person["interval"] = scores.wilson_interval(score, chance["effective_trials"])
                person |= {"chance": chance, "above_chance": score > chance["threshold"]}
            people.append(person)
        return people

    def records(self) -> list[dict[str, Any]]:
        """Every prediction. ``trial`` and ``fold`` index the lists of those names."""
        records = []
        for fold, trial, end, reason, chances in zip(*(c.tolist() for c in self._columns())):
            own = self.study.trials[trial]
            records.append(
                {
                    "fold": fold,
                    "trial": trial,
                    "participant": own.participant,
                    "time": end,
                    "truth": "|".join(own.labels),
                    "reason": reason or None,
                    "probabilities": None if reason else dict(zip(self.classes, chances)),
                }
            )
        return records

    def _columns(self) -> tuple[NDArray, ...]:
        return self.fold, self.trial, self.end, self.reasons, self.probabilities

    def _units(self) -> NDArray:
        few = len(set(self.people)) < scores.FEW_PEOPLE
        return self.study.groups[self.trial] if few else self.people

    def _split(self, units: NDArray) -> Iterator[tuple[Any, "HeldOut"]]:
        return ((unit, self.where(units == unit)) for unit in np.unique(units))

    def _truth(self) -> NDArray[np.bool_]:
        trials, places = np.unique(self.trial, return_inverse=True)
        own = [[name in self.study.trials[k].labels for name in self.classes] for k in trials]
        return np.array(own, bool).reshape(-1, len(self.classes))[places]

    def _given(self) -> NDArray[np.bool_]:
        return scores.decide(self.probabilities, self.multilabel)
