"""Gaze that a target dictates, closed eyes, and baselines that lie far off."""

import json

import numpy as np
import pytest
from support.studies import invoke

from recipes.default_model.second_render import dictated
from recipes.default_model.transfer import amid_free_viewing
from streamgaze import Gaze, Pipeline, Predictor, StreamgazeError, load_model, simulate
from streamgaze.devices import neon
from streamgaze.formats import write_table
from streamgaze.models.dictated import DICTATED
from streamgaze.pipeline import Baseline
from streamgaze.training.personal.blocks import Block
from streamgaze.training.personal.fitting import fit_personal
from streamgaze.training.settings import Settings
from streamgaze.training.study import read_study
from streamgaze.training.trainer import train


def on_target(task="cross", seconds=40, seed=0):
    return dictated(task, seconds, np.random.default_rng(seed))


def reasons(predictions):
    return np.array([p.reason for p in predictions], object)


@pytest.mark.parametrize("length", [3, 8])
@pytest.mark.parametrize("task", ["cross", "steps", "pursuit"])
def test_a_target_gives_unknown_and_hardly_ever_internal(task, length):
    predictions = [
        p
        for seed in range(5)
        for p in Predictor(windows=length, step=1).push(*on_target(task, 40, seed))
    ]
    assert np.mean([p.label == "internal" for p in predictions]) <= 0.1
    assert np.mean(reasons(predictions) == DICTATED) >= 0.8


@pytest.mark.parametrize("state", ["external", "internal"])
def test_free_viewing_is_answered(state):
    gazes = [simulate(60, 120, seed=seed, state=state) for seed in range(4)]
    predictions = [p for g in gazes for p in Predictor(step=1).push(g.time, g.samples)]
    assert np.mean([p.status == "ok" for p in predictions]) >= 0.98


def test_answers_return_soon_after_the_cross():
    predictor, free = Predictor(), simulate(30, 250, state="external")
    assert predictor.push(*on_target())[-1].reason == DICTATED
    after = predictor.push(free.time + 40, free.samples)
    assert all(p.status == "ok" for p in after if p.elapsed > 40 + p.window + 5)


@pytest.mark.parametrize("seconds", [10, 30])
@pytest.mark.parametrize("task", ["cross", "steps", "pursuit"])
def test_a_target_amid_free_viewing_leaves_the_trigger_alone(task, seconds):
    for seed in range(3):
        found = amid_free_viewing(on_target(task, seconds, seed), seed)
        assert found["noticed after"] <= 9
        assert not found["turned internal"]


def test_the_first_model_answers_as_it_always_did():
    assert {p.status for p in Predictor("default-1", step=2).push(*on_target())} == {"ok"}


def test_what_earlier_windows_showed_is_in_the_snapshot():
    time, samples = on_target("steps")
    first, second, half = Pipeline(), Pipeline(), len(time) // 2
    first.push(time[:half], samples[:half])
    second.resume(json.loads(json.dumps(first.snapshot())), time[:half], samples[:half])
    assert second.snapshot()["parts"]["target 3"] == first.snapshot()["parts"]["target 3"]
    assert first.snapshot()["parts"]["target 3"]["weight"] > 0.5
    ahead = [reasons(own.push(time[half:], samples[half:])).tolist() for own in (first, second)]
    assert ahead[0] == ahead[1]


def test_a_baseline_on_a_target_names_the_reason_and_stops():
    predictor, gaze = Predictor(baseline=30), Gaze(*on_target())
    predictor.push(gaze.time, gaze.samples)
    assert (predictor.baseline, predictor.baseline_remaining) == (None, None)
    assert any("follows a target" in advice for advice in predictor.advice(gaze.tracker))
    with pytest.raises(StreamgazeError, match="follows a target"):
        Predictor().take_baseline(gaze.time, gaze.samples)


@pytest.mark.parametrize("far", [1.5, 4.0, 9.0])
def test_a_far_off_baseline_is_followed(far):
    model, baseline = load_model(), Baseline({"8": far}, 30, "")
    itself, further = (baseline.adjust(model, 8, [0, odds])[1] for odds in (far, far + 1))
    assert itself < 0 < further


def checked(gaze, folder):
    write_table(gaze, folder / "gaze.csv", force=True)
    return json.loads(invoke("check", folder / "gaze.csv", "--json").stdout)


def test_check_calls_such_gaze_usable_and_explains(tmp_path):
    report = checked(Gaze(*on_target("steps")), tmp_path)
    assert report["usable"] and report["dictated"] > 0.7
    assert any("train or calibrate" in text and "good" in text for text in report["warnings"])
    assert not any("no blinks" in text for text in report["warnings"])


def test_check_says_when_a_tracker_reports_no_blinks(tmp_path):
    gaze = simulate(40, 60, state="internal")
    seen = np.isfinite(gaze.samples[:, 0])
    filled = np.column_stack(
        [np.interp(gaze.time, gaze.time[seen], a) for a in gaze.samples[seen].T]
    )
    warnings = checked(Gaze(gaze.time, filled), tmp_path)["warnings"]
    assert any("reports no blinks" in text for text in warnings)


def labelled(seed):
    """On a cross throughout, with larger pupils in every other 10 s."""
    time, samples = on_target(seconds=60, seed=seed)
    internal = time // 10 % 2 == 1
    samples[internal, 2::3] += 1
    return Gaze(time, samples, labels=np.where(internal, "internal", "external"))


def test_a_model_answers_such_gaze_only_if_it_was_trained_on_it():
    settings = Settings(windows=3, epochs=5)
    on_cross = train(read_study([labelled(seed) for seed in range(3)]), settings)
    free = train(read_study([simulate(60, 60, seed=seed, block=10) for seed in range(3)]), settings)
    gaze = labelled(9)
    assert set(reasons(Predictor(on_cross, step=3).push(gaze.time, gaze.samples))) == {None}
    assert np.mean(reasons(Predictor(free, step=3).push(gaze.time, gaze.samples)) == DICTATED) > 0.9


def test_a_model_answers_such_gaze_only_if_it_was_calibrated_on_it():
    def calibrated(gaze):
        parts = [gaze.time // 10 == k for k in range(6)]
        blocks = [Block(gaze.labels[at][0], gaze.time[at], gaze.samples[at]) for at in parts]
        return Predictor(fit_personal(blocks, "p").model, step=3, participant="p")

    assert set(reasons(calibrated(labelled(1)).push(*on_target()))) == {None}
    assert DICTATED in reasons(calibrated(simulate(60, 60, block=10)).push(*on_target()))


@pytest.mark.parametrize(("worn", "reason"), [(1, "eyes closed"), (0, "too little valid gaze")])
def test_closed_eyes_have_a_reason_of_their_own(worn, reason):
    gaze = simulate(12, 100)
    shut = gaze.time > 5
    samples = neon.decode(
        gaze.samples[:, :2],
        worn=np.where(shut, worn, 1),
        apertures=np.where(shut, 0.2, 9.0)[:, None].repeat(2, 1),
    )
    assert np.isnan(samples[shut]).all()
    for kind in (np.float64, np.float32):
        assert Predictor(windows=3).push(gaze.time, samples.astype(kind))[-1].reason == reason
