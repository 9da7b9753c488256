"""`streamgaze.train` and `streamgaze.evaluate`, with features and classifiers of the user's own."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.live import Sender

import streamgaze
from streamgaze import Settings, StreamgazeError
from streamgaze.features import FEATURES, registry
from streamgaze.formats import write_table
from streamgaze.live import backlog

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = {"arch": "explicit", "windows": 3, "epochs": 2}


@pytest.fixture(autouse=True)
def own_registry():
    """What a test registers is gone after it."""
    families, owners = dict(registry.FAMILIES), dict(registry._OWNERS)
    yield
    for table, before in ((registry.FAMILIES, families), (registry._OWNERS, owners)):
        table.clear()
        table.update(before)


@pytest.fixture(scope="module")
def people():
    return {f"p{k}": streamgaze.simulate(60, 60, seed=k, block=15) for k in range(3)}


@pytest.fixture(scope="module")
def path(people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for name, gaze in people.items():
        write_table(gaze, folder / f"{name}.csv")
    rows = [f"{name}.csv,{name},{20 + k}\n" for k, name in enumerate(people)]
    (folder / "study.csv").write_text("".join(["path,participant,age\n", *rows]))
    return folder / "study.csv"


@pytest.fixture(scope="module")
def study(path):
    return streamgaze.read_study(path)


def linear():
    return make_pipeline(StandardScaler(), LogisticRegression())


def test_keywords_and_settings_train_the_same_model(study, people, tmp_path):
    options = QUICK | {"augment": "dynamic"}
    model = streamgaze.train(study, out=tmp_path / "lab.safetensors", **options)
    assert streamgaze.load_model(tmp_path / "lab.safetensors").sha256 == model.sha256
    assert streamgaze.train(study, Settings(**options)).sha256 == model.sha256
    assert streamgaze.train(people, start_from=model, epochs=1).people == ["p0", "p1", "p2"]


def test_an_evaluation_gives_tables_and_a_report(study, tmp_path):
    found = streamgaze.evaluate(study, [linear(), DummyClassifier()], windows=3, out=tmp_path)
    scores = found.scores.set_index("setting")
    assert scores.balanced_accuracy["StandardScaler+LogisticRegression, 3 s"] > 0.7
    assert scores.balanced_accuracy["DummyClassifier, 3 s"] == pytest.approx(0.5, abs=0.1)
    assert len(found.people) == 6 and "LogisticRegression()" in found["methods"]
    rows = found.predictions[found.predictions.setting == scores.index[0]]
    recalls = ((rows.p_internal > 0.5) == (rows.true_label == "internal")).groupby(rows.condition)
    assert recalls.mean().mean() == pytest.approx(scores.balanced_accuracy.iloc[0])
    assert rows.groupby("participant").age.first().tolist() == [20, 21, 22]
    assert json.loads((tmp_path / "results.json").read_text())["methods"] == found["methods"]
    with pytest.raises(StreamgazeError, match="exists"):
        found.write(tmp_path)


def test_a_fitted_estimator_is_fitted_afresh_so_that_it_cannot_recall_the_test_windows(study):
    rng = np.random.default_rng(0)
    noise = {}

    def lottery(window):
        return noise.setdefault(window.samples.astype(np.float32).tobytes(), rng.random())

    recalling = streamgaze.train(study, KNeighborsClassifier(1), windows=3, features=lottery)
    assert streamgaze.evaluate(study, recalling)["balanced_accuracy"] == 1
    assert streamgaze.evaluate(study, recalling)["seen_in_training"] == ["p0", "p1", "p2"]
    again = streamgaze.evaluate(study, recalling.classifiers[3], windows=3, features="lottery")
    assert again["balanced_accuracy"] < 0.75


def test_a_function_is_scored_as_it_is(study):
    def by_clock(window):
        return None if window.time < 5 else float((window.time - 1) // 15 % 2)

    found = streamgaze.evaluate(study, by_clock, windows=3, test_augment="static")
    assert (found["balanced_accuracy"], found["answered"]) == (1, pytest.approx(19 / 20))
    assert "The classifier by_clock was scored" in found["methods"]


def test_a_model_file_names_the_feature_that_it_needs(study, people, tmp_path):
    @streamgaze.register_feature(names=["wide", "tall"])
    def extent(window):
        return (
            None if window.time == 9 else {"wide": np.nanstd(window.x), "tall": np.nanstd(window.y)}
        )

    path = tmp_path / "own.safetensors"
    model = streamgaze.train(study, features=["default", extent], out=path, **QUICK)
    assert model.recipe.inputs.features == (*FEATURES, "wide", "tall")
    table = streamgaze.predict(people["p0"], path, step=3).set_index("elapsed")
    assert table.reason.dropna().to_dict() == {9: "the window gives no wide"}
    del registry._OWNERS["wide"]
    with pytest.raises(StreamgazeError, match=r"own.safetensors.*'wide'.*register_feature"):
        streamgaze.load_model(path)


def test_a_feature_that_was_rewritten_is_not_scored_from_old_folds(study, tmp_path):
    scores = []
    for function in (lambda window: 1.0, lambda window: (window.time - 1) // 15 % 2):
        streamgaze.register_feature(function, names="mine")
        options = {"out": tmp_path, "force": True, "jobs": 2, "learning_rate": 0.05}
        found = streamgaze.evaluate(study, features="mine", **options, **QUICK | {"epochs": 20})
        scores.append(found["balanced_accuracy"])
    assert scores[0] < 0.6 and scores[1] == 1


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        ("train", {"window": 8}, "Did you mean windows"),
        ("train", {"epochs": 0}, "^epochs= must be"),
        ("train", {"model": "default"}, "use start_from="),
        ("train", {"augment": ["static", "mixup"]}, "makes one model"),
        ("train", {"features": lambda window: 0}, "with a name"),
        ("train", {"features": "pupil_indx"}, "no feature called 'pupil_indx'"),
        ("train", {"model": linear(), "epochs": 3}, "epochs= has no part"),
        ("evaluate", {"model": "default", "arch": "slim"}, "arch= has no part"),
        ("evaluate", {"protocol": "by person"}, "person-independent"),
        ("evaluate", {"folds": 1}, "^folds= must be"),
    ],
)
def test_mistakes_name_keywords(study, verb, options, message, keywords):
    with pytest.raises(StreamgazeError, match=message):
        getattr(streamgaze, verb)(study, **options)


def run_live(name, path, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAIT", 600)
    with Sender(streamgaze.simulate(60, 60, seed=9, block=20)) as sender:
        sender.play(speed=30)
        monkeypatch.setattr(sys, "argv", [name, str(path), sender.url, "4"])
        return runpy.run_path(str(EXAMPLES / name))


def test_the_example_of_a_feature_runs_live(path, monkeypatch):
    made = run_live("own_feature.py", path, monkeypatch)
    assert "pupil_index" in made["model"].recipe.inputs.features
    assert any(prediction.status == "ok" for prediction in made["predictions"])


def test_the_example_of_a_classifier_triggers_live(path, monkeypatch, capsys):
    run_live("own_classifier.py", path, monkeypatch)
    printed = capsys.readouterr().out
    assert "LogisticRegression, 3 s" in printed and "state='external'" in printed


def test_conditions_are_spelt_as_in_the_other_tables(path):
    table = pd.read_csv(path).assign(condition=["Dark", "dark", "DARK."])
    table["path"] = [str(path.with_name(name)) for name in table.path]
    found = streamgaze.evaluate(table, lambda window: 0.6, windows=3)
    assert set(found.trials.condition) == set(found.predictions.condition) == {"Dark"}


@pytest.mark.parametrize("asked", [{"dictated": "answer"}, {"renderings": 2}, {"weights": {"": 2}}])
def test_what_only_training_uses_is_refused_for_a_model_as_it_is(study, asked):
    with pytest.raises(StreamgazeError, match=f"--{next(iter(asked))} has no part in it"):
        streamgaze.evaluate(study, "default", **asked)
