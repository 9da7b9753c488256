"""The protocols: which trials train, stop the training, and test. Nothing here sees a window."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.training.examples import Indices
from streamgaze.training.study import Study

PROTOCOLS = ("person-independent", "person-dependent", "task-independent")
DEFAULT_FOLDS = 5
MAX_TASK_SPLITS = 100
VALIDATION_PARTS = 7
"""About one in seven of the training people is held out to stop the training."""


class Fold(NamedTuple):
    """Indices into a study's trials."""

    name: str
    train: Indices
    validation: Indices
    test: Indices


@dataclass
class Protocol:
    """How a study is split into folds.

    Args:
        name: person-independent, person-dependent or task-independent.
        folds: How many; by default 5, or as many as there can be.
        leave_one_out: A fold for each person, or within a person for each trial.
        seed: Of the order in which people or trials are dealt to the folds.
    """

    name: str = PROTOCOLS[0]
    folds: int | None = None
    leave_one_out: bool = False
    seed: int = 0
    warnings: list[str] = field(default_factory=list)

    def split(self, study: Study, trials: Indices | None = None) -> list[Fold]:
        """Folds over ``trials``, by default all. A study that cannot be split is refused."""
        require_classes(study)
        if study.conflict:
            raise StreamgazeError(f"This study cannot be evaluated: {study.conflict}")
        trials = np.arange(len(study.trials)) if trials is None else trials
        splitter = {
            "person-independent": self._by_person,
            "person-dependent": self._within_people,
            "task-independent": self._by_task,
        }[self.name]
        folds = []
        for name, rest, test in splitter(study, trials):
            lacking = _labels(study, test) - _labels(study, rest)
            if not len(rest) or (lacking and not study.multilabel):
                raise StreamgazeError(
                    f"This study cannot be evaluated {self.name}: with {name} held out, no "
                    f"{min(lacking)} trial is left to train on. Each class needs at least two "
                    f"{'tasks, in separate recordings' if 'task' in self.name else 'people'}."
                )
            folds.append(Fold(name, *hold_out(study, rest, self.seed), test))
        return folds

    def _by_person(self, study: Study, trials: Indices) -> list[tuple[str, Indices, Indices]]:
        people = len(set(study.people[trials]))
        if people < 2:
            raise StreamgazeError(
                "Person-independent evaluation needs at least two people, and there is one. Add "
                "people, or use --protocol person-dependent."
            )
        count = people if self.leave_one_out else self.folds or min(DEFAULT_FOLDS, people)
        if count > people:
            raise StreamgazeError(
                f"{count} folds need {count} people, and there are {people}. Use fewer folds."
            )
        return _each_held_out("", trials, _deal(study, trials, study.people, count, self.seed))

    def _within_people(self, study: Study, trials: Indices) -> list[tuple[str, Indices, Indices]]:
        splits, unfit = [], []
        for person in np.unique(study.people[trials]):
            own = trials[study.people[trials] == person]
            groups = [
                len({study.trials[k].group for k in own if name in study.trials[k].labels})
                for name in study.classes
            ]
            if min(groups) < 2:
                unfit.append(person)
                continue
            count = min(self.folds or DEFAULT_FOLDS, min(groups))
            if self.leave_one_out:
                count = len(set(study.groups[own]))
            piles = _deal(study, own, study.groups, count, self.seed)
            splits += _each_held_out(f"{person}, ", own, piles)
        need = "two independent trials of each class (a recording with one label counts as one)"
        if not splits:
            raise StreamgazeError(
                f"Person-dependent evaluation needs people with {need}, and there are none. "
                "Record more blocks, or use --protocol person-independent."
            )
        if unfit:
            self.warnings.append(f"left out for lack of {need}: {', '.join(unfit)}")
        return splits

    def _by_task(self, study: Study, trials: Indices) -> list[tuple[str, Indices, Indices]]:
        tasks = np.array([trial.task for trial in study.trials])[trials]
        if not all(tasks):
            raise StreamgazeError(
                "Task-independent evaluation needs a task for every trial. Add a task column to "
                "the study, or name tasks with --marker PATTERN=CLASS:TASK."
            )
        if all(len(kinds) == 1 for kinds in _kinds(study, trials, study.people).values()):
            raise StreamgazeError(
                "Each person has one label, so a model that has seen them in another task need "
                "only recognise them. Use --protocol person-independent."
            )
        truth = study.truth(study.classes)[trials]
        by_class = [np.unique(tasks[column]).tolist() for column in truth.T]
        shared = sum(map(len, by_class)) > len(set(tasks))
        choices = [(task,) for task in np.unique(tasks)] if shared else itertools.product(*by_class)
        splits = []
        for chosen in itertools.islice(choices, MAX_TASK_SPLITS + 1):
            test = trials[np.isin(tasks, chosen)]
            rest = trials[~np.isin(study.groups[trials], study.groups[test])]
            splits.append((f"task {' + '.join(chosen)}", rest, test))
        if len(splits) > MAX_TASK_SPLITS:
            raise StreamgazeError(
                f"These tasks make over {MAX_TASK_SPLITS} splits. A task names a kind of trial, "
                "not a single one."
            )
        return splits


def require_classes(study: Study) -> None:
    if len(study.classes) < 2:
        raise StreamgazeError(
            f"Every trial is {study.classes[0]}, and a model needs two classes. Add trials of "
            "another, or check --marker with `streamgaze check`."
        )


def hold_out(study: Study, trials: Indices, seed: int) -> tuple[Indices, Indices]:
    """Training and validation trials: split by person if there are three, else by group.

    Both sides get every class. Where that cannot be done, there is no validation.
    """
    wanted = _labels(study, trials)
    for units, fewest in ((study.people, 3), (study.groups, 4)):
        count = len(set(units[trials]))
        for parts in range(min(VALIDATION_PARTS, count), 1, -1) if count >= fewest else ():
            for validation in _deal(study, trials, units, parts, seed):
                train = np.setdiff1d(trials, validation)
                complete = study.multilabel or _labels(study, validation) == wanted
                if complete and _labels(study, train) == wanted:
                    return train, validation
    return trials, trials[:0]


def parts_of(study: Study, trials: Indices, most: int, seed: int) -> Indices:
    """For each trial of the study, the part of ``trials`` that it is in, or -1.

    Parts are by person if there are three, else by group, and without any one of them every class
    is still there. Where that cannot be done, there are none.
    """
    part, wanted = np.full(len(study.trials), -1), _labels(study, trials)
    for units, fewest in ((study.people, 3), (study.groups, 4)):
        if (count := len(set(units[trials]))) >= fewest:
            piles = _deal(study, trials, units, min(most, count), seed)
            if all(_labels(study, np.setdiff1d(trials, pile)) == wanted for pile in piles):
                for number, pile in enumerate(piles):
                    part[pile] = number
                break
    return part


def _each_held_out(
    prefix: str, trials: Indices, piles: list[Indices]
) -> list[tuple[str, Indices, Indices]]:
    return [
        (f"{prefix}fold {number}", np.setdiff1d(trials, pile), pile)
        for number, pile in enumerate(piles, 1)
    ]


def _deal(study: Study, trials: Indices, units: NDArray, count: int, seed: int) -> list[Indices]:
    """Deal people or groups onto ``count`` piles like cards, the same kinds in a row."""
    kinds = _kinds(study, trials, units)
    names = sorted(kinds)
    shuffled = [names[k] for k in np.random.default_rng(seed).permutation(len(names))]
    sources = dict(zip(units[trials], study.datasets[trials]))
    order = sorted(shuffled, key=lambda unit: (sources[unit], sorted(kinds[unit])))
    return [trials[np.isin(units[trials], order[pile::count])] for pile in range(count)]


def _kinds(study: Study, trials: Indices, units: NDArray) -> dict[str, set[tuple[str, ...]]]:
    kinds = defaultdict(set)
    for index in trials:
        kinds[units[index]].add(study.trials[index].labels)
    return kinds


def _labels(study: Study, trials: Indices) -> set[str]:
    return {label for index in trials for label in study.trials[index].labels}
