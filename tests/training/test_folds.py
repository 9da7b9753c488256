import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgaze import StreamgazeError
from streamgaze.gaze import Tracker
from streamgaze.training.folds import Protocol
from streamgaze.training.study import Study, Trial


def study_of(*rows):
    """Indices of participant, label and task; each is a trial of its own."""
    time, samples = np.arange(2.0), np.zeros((2, 6))
    return Study(
        [
            Trial("", f"p{person}", (label,), task, time, samples, Tracker(), group)
            for group, (person, label, task) in enumerate(rows)
        ]
    )


def crossed(people, tasks=3, runs=2):
    return study_of(
        *(
            (person, label, f"{label}{task}")
            for person in range(people)
            for label in "ab"
            for task in range(tasks)
            for _ in range(runs)
        )
    )


@given(st.integers(6, 30), st.integers(2, 6), st.integers(0, 99))
def test_a_person_is_in_one_part_and_tested_once(people, count, seed):
    study = crossed(people, 1, 1)
    folds = Protocol(folds=count, seed=seed).split(study)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(2 * people))
    for fold in folds:
        parts = [set(study.people[trials]) for trials in fold[1:]]
        assert all(parts)
        assert sum(map(len, parts)) == len(set.union(*parts)) == people


@given(st.integers(0, 99))
def test_folds_are_stratified_by_label(seed):
    study = study_of(*((k, "rare" if k < 5 else "usual", "") for k in range(40)))
    for fold in Protocol(seed=seed).split(study):
        assert (len(fold.test), (fold.test < 5).sum()) == (8, 1)
        assert (fold.validation < 5).any()


def test_leave_one_out():
    study = crossed(7)
    folds = Protocol(leave_one_out=True).split(study)
    assert sorted(name for f in folds for name in set(study.people[f.test])) == sorted(
        set(study.people)
    )
    assert len(folds) == 7


def test_person_dependent_folds_stay_within_a_person():
    study = crossed(3)
    folds = Protocol("person-dependent", 3).split(study)
    assert len(folds) == 9
    for fold in folds:
        trials = np.concatenate(fold[1:])
        assert len(set(study.people[trials])) == 1
        assert len(set(trials)) == len(trials) == 12
        assert study.truth(study.classes)[fold.test].sum(axis=0).tolist() == [2, 2]


def test_three_tasks_a_class_make_nine_splits():
    study = crossed(4)
    folds = Protocol("task-independent").split(study)
    assert len(folds) == 9
    for fold in folds:
        train, validation, test = ({study.trials[k].task for k in part} for part in fold[1:])
        assert (len(test), len(train)) == (2, 4)
        assert not test & (train | validation)


def test_tasks_that_hold_every_class_are_left_out_in_turn():
    study = study_of(*((p, label, task) for p in range(3) for label in "ab" for task in "xyz"))
    names = [fold.name for fold in Protocol("task-independent").split(study)]
    assert names == ["task x", "task y", "task z"]


@pytest.mark.parametrize(
    ("study", "protocol", "message"),
    [
        (crossed(1), Protocol(), "at least two people"),
        (crossed(3), Protocol(folds=4), "4 folds need 4 people"),
        (study_of((0, "a", ""), (1, "a", "")), Protocol(), "two classes"),
        (study_of((0, "a", ""), (1, "b", ""), (2, "b", "")), Protocol(), "no a trial is left"),
        (crossed(3, 1, 1), Protocol("person-dependent"), "two independent trials"),
        (crossed(3, 1), Protocol("task-independent"), "two tasks"),
        (study_of((0, "a", ""), (0, "b", "")), Protocol("task-independent"), "task column"),
        (study_of((0, "a", "x"), (1, "b", "y")), Protocol("task-independent"), "recognise them"),
    ],
)
def test_a_study_that_cannot_be_evaluated_is_refused(study, protocol, message):
    with pytest.raises(StreamgazeError, match=message):
        protocol.split(study)
