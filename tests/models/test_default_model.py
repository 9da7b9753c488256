import numpy as np
import pytest

from recipes.default_model import transfer
from streamgaze import Predictor, emulate, load_model, read, simulate
from streamgaze.models.model import DEFAULT
from streamgaze.training.rendering import lose


def chances(time, samples):
    predictions = Predictor("default", 8, 2).push(time, samples)
    return np.array([(p.probabilities or {}).get("internal", np.nan) for p in predictions])


def test_it_is_small_and_uses_only_what_was_real_in_its_data():
    model = load_model()
    inputs = model.recipe.inputs
    assert DEFAULT.stat().st_size < 3_000_000
    assert not (inputs.needs_pupil or inputs.needs_both_eyes)
    assert not any("velocity" in name for name in inputs.features)
    assert "Madsen" in model.notes["credit"] and "Wynn" in model.notes["credit"]


def test_offset_pupils_and_a_lost_eye_change_nothing():
    gaze = simulate(60)
    plain = chances(gaze.time, gaze.samples)
    moved = gaze.samples * [1, 1, 9, 1, 1, np.nan] + [12, -7, 0, 12, -7, 0]
    np.testing.assert_allclose(chances(gaze.time, moved), plain, atol=1e-4)
    gaze.samples[:, :3] = np.nan
    assert np.abs(chances(gaze.time, gaze.samples) - plain).mean() < 0.03


@pytest.mark.parametrize("rate", [30, 120, 1000])
@pytest.mark.parametrize("state", ["external", "internal"])
def test_simulated_states_are_told_apart_at_any_rate_with_noise_and_head_movement(state, rate):
    gaze = simulate(90, rate, state=state)
    samples = emulate(gaze.time, gaze.samples, "dynamic", seed=0, head_mounted=True)
    samples += np.random.default_rng(0).normal(0, 0.1, samples.shape)
    answers = chances(gaze.time, samples)
    assert np.isfinite(answers).mean() > 0.9
    assert np.mean((answers > 0.5) == (state == "internal")) > 0.8


def test_a_slipping_headset_does_not_read_as_thought():
    gaze = simulate(300, state="external")
    answers = chances(gaze.time, lose(gaze.time, gaze.samples, 0.8, np.random.default_rng(0)))
    assert np.isfinite(answers).mean() > 0.8
    assert np.mean(answers > 0.5) < 0.05


def test_a_wide_scene_is_noticed_as_unfamiliar_and_still_answered():
    gaze = simulate(40, state="external")
    for scale in (1, 5):
        predictor = Predictor()
        assert all(p.status == "ok" for p in predictor.push(gaze.time, gaze.samples * scale))
        assert predictor.unfamiliar == (scale == 5)


@pytest.mark.parametrize(("name", "most"), [("shop", 0.2), ("desk", 0.3)])
def test_people_in_tracking_glasses_are_answered_and_mostly_external(shared_data, name, most):
    summary = transfer.summary(transfer.predict(transfer.recordings(shared_data, name)))
    assert (summary["good, answered"] >= 0.9).all()
    assert (summary["good, internal"] <= most).all()


def test_people_following_a_dot_are_not_called_internal(shared_data):
    summary = transfer.summary(transfer.predict(transfer.recordings(shared_data, "dots")))
    assert (summary["good, internal"] <= 0.1).all()


def test_noise_does_not_decide(shared_data):
    assert (transfer.unrest(shared_data / "formats/pupil_native/v3_mono") < 0.02).all()


def test_real_head_worn_recordings_are_answered(shared_data):
    gazes = [read(shared_data / "formats" / name) for name in transfer.HEAD_WORN]
    rows = transfer.predict(((gaze.time, gaze.samples) for gaze in gazes), step=0.5)
    assert (transfer.summary(rows)["good, answered"] >= 0.9).all()
