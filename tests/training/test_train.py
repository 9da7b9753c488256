import json

import numpy as np
import pandas as pd
import pytest
from support.studies import invoke, write_study

from streamgaze import Gaze, Predictor, emulate, load_model, read, simulate
from streamgaze.formats import write_table
from streamgaze.training import ensemble


def accuracy(model, state, **options):
    gaze = simulate(40, 120, seed=99, state=state)
    labels = [p.label for p in Predictor(model, step=2).push(gaze.time, gaze.samples)]
    return np.mean([label == options.get("called", state) for label in labels])


def test_a_trained_model_runs_on_a_new_person(planted, tmp_path):
    path = tmp_path / "new model.safetensors"
    invoke("train", planted, "--out", path, "--epochs", 15)
    model = load_model(path)
    assert model.recipe.windows == (3, 8)
    assert (model.recipe.inputs.needs_pupil, model.recipe.inputs.needs_both_eyes) == (True, True)
    assert model.people == [f"p{k}" for k in range(6)]
    assert model.scores["validation"]["8"]["people"] == model.people
    assert min(accuracy(model, "external"), accuracy(model, "internal")) > 0.8
    assert "--force" in invoke("train", planted, "--out", path, ok=False).stderr
    invoke("train", planted, "--out", path, "--epochs", 15, "--force")
    assert load_model(path).sha256 == model.sha256


@pytest.mark.parametrize(
    ("arch", "images", "features"),
    [
        ("simplenet", 18, 75),
        ("simplenet-images", 18, 0),
        ("simplenet-gadf", 6, 0),
        ("explicit", 0, 75),
    ],
)
def test_each_window_model_runs_through_predict(planted, tmp_path, arch, images, features):
    path = tmp_path / "model.safetensors"
    options = ("--arch", arch, "--width", 0.1, "--window", 8, "--epochs", 1)
    invoke("train", planted, "--out", path, *options, "--augment", "static+mixup")
    inputs = load_model(path).recipe.inputs
    assert (len(inputs.images), len(inputs.features)) == (images, features)
    lines = invoke(
        "predict", planted.with_name("p0.csv"), "--model", path, "--step", 30, "--jsonl", "-"
    )
    assert [json.loads(line)["status"] for line in lines.stdout.splitlines()] == ["ok"] * 3


def test_three_classes_from_one_eye_without_pupil(tmp_path):
    rows = []
    for k in range(9):
        gaze = simulate(13, 60, seed=k)
        table = pd.DataFrame({"time": gaze.time, "x": gaze.samples[:, 0], "y": gaze.samples[:, 1]})
        table.to_csv(tmp_path / f"{k}.csv", index=False)
        rows.append({"path": f"{k}.csv", "participant": k // 3, "label": "abc"[k % 3], "end": 6})
    invoke("train", write_study(tmp_path, rows), "--out", tmp_path / "m", "--epochs", 1)
    recipe = load_model(tmp_path / "m").recipe
    assert (recipe.classes, recipe.windows, recipe.inputs.channels) == (
        ("a", "b", "c"),
        (3,),
        ("x", "y"),
    )
    assert not recipe.inputs.needs_pupil and not recipe.inputs.needs_both_eyes


def test_fine_tuning_starts_from_the_weights(planted, tmp_path):
    options = ("--from", "default", "--window", 8, "--epochs", 1, "--learning-rate", 1e-6)
    invoke("train", planted, "--out", tmp_path / "m", *options)
    tuned, default = load_model(tmp_path / "m"), load_model()
    assert tuned.recipe.inputs == default.recipe.inputs
    assert tuned.tensors["8s.out.weight"] == pytest.approx(
        default.tensors["8s.out.weight"], abs=1e-4
    )
    assert set(tuned.people) > set(default.people)
    assert list(tuned.baseline) == ["8"]


def test_fine_tuning_to_other_classes(planted, tmp_path):
    rows = pd.read_csv(planted).replace({"external": "world", "internal": "mind"})
    rows["path"] = [planted.with_name(name) for name in rows["path"]]
    study = write_study(tmp_path, rows)
    invoke(
        "train", study, "--out", tmp_path / "m", "--from", "default", "--window", 8, "--epochs", 15
    )
    assert accuracy(tmp_path / "m", "internal", called="mind") > 0.8


def test_ctrl_c_saves_the_best_weights(planted, tmp_path, monkeypatch):
    calls, mix = [], ensemble.mixup

    def interrupted(*args, **options):
        calls.append(None)
        if len(calls) == 40:
            raise KeyboardInterrupt
        return mix(*args, **options)

    monkeypatch.setattr(ensemble, "mixup", interrupted)
    assert invoke("train", planted, "--out", tmp_path / "m", ok=False).exit_code == 130
    model = load_model(tmp_path / "m")
    assert (model.recipe.windows, model.notes["interrupted"]) == ((3,), True)
    assert accuracy(model, "internal") > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--arch", "resnet"), "Choose from: slim"),
        (("--augment", "static+dynamic"), "one EMULATE preset"),
        (("--augment", "mixup,cutmix"), "with +"),
        (("--window", 30), "longest trial lasts 10.0 s"),
        (("--window", 0.1), "48 samples"),
        (("--epochs", 0), "--epochs must be"),
        (("--device", "abacus"), "no device"),
        (("--from", "default", "--arch", "htcse"), "sets --arch"),
        (("--from", "default", "--window", 5), "no network for 5 s"),
    ],
)
def test_bad_settings_are_named(planted, tmp_path, options, message):
    assert message in invoke("train", planted, "--out", tmp_path / "m", *options, ok=False).stderr
    assert not list(tmp_path.iterdir())


def test_force_never_replaces_the_study(planted):
    result = invoke("train", planted, "--out", planted, "--force", ok=False)
    assert "part of the study" in result.stderr


def test_augment_writes_what_the_function_gives_and_replaces_nothing(tmp_path):
    gaze, copy = simulate(5, 100, block=2), tmp_path / "copy.csv"
    write_table(gaze, tmp_path / "a.csv")
    invoke("augment", tmp_path / "a.csv", "--out", copy, "--preset", "static", "--seed", 3)
    written: Gaze = read(copy)
    np.testing.assert_allclose(
        written.samples, emulate(gaze.time, gaze.samples, "static", seed=3), atol=1e-9
    )
    assert written.labels.tolist() == gaze.labels.tolist()
    assert "exists" in invoke("augment", tmp_path / "a.csv", "--out", copy, ok=False).stderr


def test_one_gaze_point_written_to_both_eyes_trains_without_vergence(tmp_path):
    gaze, out = simulate(120, 60, block=15), tmp_path / "model.safetensors"
    gaze.samples[:, 3:5] = gaze.samples[:, :2]
    write_table(gaze, tmp_path / "a.csv")
    invoke("train", tmp_path / "a.csv", "--out", out, "--window", 3, "--epochs", 1)
    inputs = load_model(out).recipe.inputs
    assert (inputs.needs_both_eyes, inputs.needs_pupil) == (False, True)
