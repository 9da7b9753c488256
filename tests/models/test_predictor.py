import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.steady import steady

from streamgaze import Predictor, Smoothing, StreamgazeError, load_model, simulate
from streamgaze.models import Model, Recipe
from streamgaze.models.networks import build
from streamgaze.pipeline.batches import push_together
from streamgaze.pipeline.smoothing import StateFilter

DEFAULT = load_model()


def internal(predictions):
    return np.array([(p.probabilities or {}).get("internal", np.nan) for p in predictions])


def untrained(arch="slim"):
    recipe = Recipe(arch, windows=(3,))
    return Model.from_networks(recipe, {3: build(recipe)})


def test_a_prediction_is_the_documented_json_line():
    gaze = simulate(8.1)
    predictions = Predictor(DEFAULT, source="here").push(gaze.time + 100, gaze.samples)
    assert [(p.elapsed, p.window) for p in predictions[-3:]] == [(7.75, 3), (8, 3), (8, 8)]
    line = json.loads(predictions[-1].to_json())
    assert sum(line.pop("probabilities").values()) == pytest.approx(1)
    assert line.pop("quality") > 0.9
    assert 0 < line.pop("smoothed") < 0.5
    assert line == {
        **{"trigger": "unknown", "participant": None, "unfamiliar": False, "baseline": None},
        "cue": False,
        **{"basis": "own", "stimulus": None, "mismatch": None},
        **{"source": "here", "time": 108, "elapsed": 8, "window": 8, "status": "ok"},
        **{"reason": None, "label": "external", "state": "external", "latency_ms": None},
    }


@given(cuts=st.lists(st.integers(0, 2400), max_size=20), baseline=st.sampled_from([None, 15]))
def test_chunking_never_changes_a_prediction(cuts, baseline):
    gaze = simulate(24, 100, block=10)
    whole = Predictor(DEFAULT, step=1, baseline=baseline).push(gaze.time, gaze.samples)
    predictor = Predictor(DEFAULT, step=1, baseline=baseline)
    chunks = zip(np.split(gaze.time, sorted(cuts)), np.split(gaze.samples, sorted(cuts)))
    parts = [prediction for chunk in chunks for prediction in predictor.push(*chunk)]
    np.testing.assert_allclose(internal(parts), internal(whole), atol=1e-5)
    assert [
        replace(p, probabilities=None, smoothed=None, baseline=bool(p.baseline)) for p in parts
    ] == [replace(p, probabilities=None, smoothed=None, baseline=bool(p.baseline)) for p in whole]


def test_sources_pushed_together_are_answered_as_if_alone():
    gazes = [simulate(10, seed=seed) for seed in range(3)]
    together = push_together([(Predictor(DEFAULT), g.time, g.samples) for g in gazes])
    for gaze, predictions in zip(gazes, together.values()):
        alone = Predictor(DEFAULT).push(gaze.time, gaze.samples)
        np.testing.assert_allclose(internal(predictions), internal(alone), atol=1e-5)


def spoiled(columns, rows=slice(None), rate=60):
    gaze = simulate(3.6, rate)
    gaze.samples[rows, columns] = np.nan
    return gaze.time, gaze.samples


@pytest.mark.parametrize(
    ("signal", "reason"),
    [
        (spoiled(slice(None)), "too little valid gaze"),
        (spoiled(slice(None), np.arange(216) % 30 > 3), "too little valid gaze"),
        (steady(3.6), "frozen gaze position"),
        (spoiled([], rate=10), "sampling rate under 20 Hz"),
        (spoiled([2, 5]), "the model needs pupil size"),
        (spoiled([0, 1, 2]), "the model needs both eyes for vergence"),
    ],
)
def test_no_guess_on_bad_signal(signal, reason):
    predictions = Predictor(untrained()).push(*signal)
    assert {(p.status, p.reason, p.label, p.probabilities, p.state) for p in predictions} == {
        ("unknown", reason, None, None, "unknown")
    }


def test_a_clock_that_is_set_back_is_reported_and_the_state_starts_afresh(caplog):
    first, second = simulate(20, state="external"), simulate(9, state="internal", seed=1)
    predictor = Predictor(DEFAULT, 8, smoothing=Smoothing(seconds=600))
    assert predictor.push(first.time, first.samples)[-1].state == "external"
    after = predictor.push(second.time - 1000, second.samples)
    assert (after[0].time, after[0].state) == (-992, "internal")
    assert "new segment" in caplog.text


def test_the_state_follows_a_switch_without_flicker():
    random = np.random.default_rng(0)
    chances = np.clip(np.repeat([0.35, 0.65], 240) + random.normal(0, 0.2, 480), 0, 1)
    push = StateFilter(2, Smoothing()).push
    states = [push(k / 4, [1 - p, p]) for k, p in enumerate(chances)]
    (switch,) = np.flatnonzero(np.diff(states[20:])) + 20
    assert 240 < switch < 320
    assert np.count_nonzero(np.diff(chances > 0.5)) > 100


def test_threshold_and_hysteresis_are_probabilities():
    push = StateFilter(2, Smoothing(0, threshold=0.7, hysteresis=0.1)).push
    assert [push(k, [1 - p, p]) for k, p in enumerate([0.6, 0.79, 0.81, 0.61, 0.59])] == [
        0,
        0,
        1,
        1,
        0,
    ]
    with pytest.raises(StreamgazeError, match="never change"):
        Smoothing(threshold=0.95, hysteresis=0.1)


def test_a_baseline_moves_the_reading_towards_what_is_usual_for_the_wearer():
    gaze = simulate(60, state="internal")
    plain = internal(Predictor(DEFAULT, 8).push(gaze.time, gaze.samples))
    predictor = Predictor(DEFAULT, 8, baseline=30, participant="p1")
    assert predictor.baseline_remaining == 30
    read = internal(predictor.push(gaze.time, gaze.samples))
    np.testing.assert_allclose(read[:88], plain[:88], atol=1e-5)
    assert (read[88:] < plain[88:]).all()
    from_file = Predictor(DEFAULT, 8).take_baseline(gaze.time[:6001], gaze.samples[:6001])
    assert from_file.log_odds == pytest.approx(predictor.baseline.log_odds, abs=1e-5)
    with pytest.raises(StreamgazeError, match="participant p1, not p2"):
        Predictor(DEFAULT, 8, baseline=predictor.baseline, participant="p2")


def test_a_baseline_waits_for_enough_good_signal():
    gaze = simulate(60)
    gaze.samples[gaze.time < 28] = np.nan
    predictor = Predictor(DEFAULT, baseline=30)
    predictor.push(gaze.time[:7000], gaze.samples[:7000])
    assert predictor.baseline is None
    with pytest.raises(StreamgazeError, match="usable signal"):
        Predictor(DEFAULT).take_baseline(gaze.time[:7000], gaze.samples[:7000])
    predictor.push(gaze.time[7000:], gaze.samples[7000:])
    assert predictor.baseline_remaining is None and predictor.baseline


def test_another_persons_model_warns(caplog):
    personal = replace(DEFAULT, participant="p1")
    Predictor(personal, participant="p1")
    assert not caplog.text
    Predictor(personal, participant="p2")
    assert "personal model of p1" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": [5]}, "only for 3 and 8 s"),
        ({"device": "tpu"}, "auto"),
        ({"device": "cuda:99"}, "auto"),
        ({"baseline": 2}, "at least 15 s"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(StreamgazeError, match=message):
        Predictor(DEFAULT, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_cuda_gives_the_cpus_probabilities(device):
    gaze = simulate(30)
    for model in (DEFAULT, untrained("simplenet")):
        cpu, other = (
            Predictor(model, device=d).push(gaze.time, gaze.samples) for d in ("cpu", device)
        )
        np.testing.assert_allclose(internal(other), internal(cpu), atol=1e-3)


def test_a_dict_changes_only_the_smoothing_that_it_names():
    predictor = Predictor(DEFAULT, 8, smoothing={"threshold": 0.7})
    assert predictor.smoothing == Smoothing(**predictor.model.smoothing, threshold=0.7)
