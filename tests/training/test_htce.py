import json

import numpy as np
import pytest
from support.studies import evaluated, invoke, write_study

from streamgaze import Gaze, load_model, read, simulate
from streamgaze.formats import write_table
from streamgaze.models.htce import Htce
from streamgaze.models.recordings import make_trace, predict_recording

SMALL = ("--width", 0.06, "--rate", 50, "--segments", 3, "--segment-length", 64)


@pytest.mark.parametrize(
    ("arch", "count"), [("htce-max", 3_347_080), ("htce-mean", 3_347_080), ("htcse", 6_165_576)]
)
def test_parameter_counts(arch, count):
    assert sum(weights.numel() for weights in Htce(arch, 15, 8).parameters()) == count


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two traits that are independent of each other: a tremor in x, and one in y."""
    folder, rows = tmp_path_factory.mktemp("traits"), []
    for person in range(48):
        gaze, traits = simulate(6, 50, seed=person), [person % 2, person // 2 % 2]
        tremor = 3 * np.sin(60 * gaze.time)[:, None] * np.tile([*traits, 0], 2)
        write_table(Gaze(gaze.time, gaze.samples + tremor), folder / f"{person}.csv")
        label = "|".join(["any", *np.array(["level", "upright"])[np.array(traits, bool)]])
        rows.append({"path": f"{person}.csv", "participant": person, "label": label})
    return write_study(folder, rows)


@pytest.fixture(scope="module")
def model(study):
    path = study.with_name("traits.safetensors")
    options = ("--arch", "htce-mean", "--epochs", 25, "--learning-rate", 0.005)
    invoke("train", study, "--out", path, *options, *SMALL)
    return path


def test_predict_gives_a_probability_for_each_of_several_labels(study, model):
    result = invoke("predict", study.with_name("3.csv"), "--model", model, "--jsonl", "-")
    line = json.loads(result.stdout)
    assert {"level", "upright"} <= set(line["label"].split("|"))
    assert sum(line["probabilities"].values()) > 1


def test_evaluation_scores_what_predict_gives(study, model, tmp_path):
    results = evaluated(study, tmp_path, "--model", model)
    assert results["positive_f1"] > 0.6
    own = predict_recording(load_model(model), read(study.with_name("0.csv")))
    held = results["settings"][0]["predictions"][0]
    assert held["probabilities"] == pytest.approx(own.probabilities, abs=1e-4)


def test_monitor_says_why_it_cannot_run_one(model):
    assert "whole recording" in invoke("monitor", "lsl://none", "--model", model, ok=False).stderr


def test_a_bad_recording_is_not_labelled(model):
    gaze, loaded = simulate(6, 50), load_model(model)
    assert "shorter" in predict_recording(loaded, Gaze(gaze.time[:30], gaze.samples[:30])).reason
    assert "frozen" in predict_recording(loaded, Gaze(gaze.time, np.ones((300, 6)))).reason
    lost = predict_recording(loaded, Gaze(gaze.time, gaze.samples * np.nan))
    assert (lost.status, lost.probabilities) == ("unknown", None)


def test_a_trace_has_no_outliers_or_holes(model):
    time = np.arange(500) / 50
    samples = np.sin(time)[:, None] + np.full(6, 3.0)
    samples[100], samples[200:205] = 40, np.nan
    trace = make_trace(time, samples, load_model(model).recipe)
    assert trace.samples[:, 0] == pytest.approx(3 + np.sin(time), abs=0.03)


def test_every_architecture_runs_with_every_augmentation(study, tmp_path):
    options = ("--arch", "htce-max,htcse", "--augment", "dynamic+dropout+cutout+mixup+cutmix")
    results = evaluated(
        study, tmp_path, *options, *SMALL, "--epochs", 1, "--folds", 2, "--importance"
    )
    assert [entry["answered"] for entry in results["settings"]] == [1, 1]
    assert len(results["settings"][1]["importance"]) == 12


def test_window_models_refuse_several_labels(study, tmp_path):
    assert "htce-max" in invoke("train", study, "--out", tmp_path / "m", ok=False).stderr
