"""A function, an estimator or a module in the place of a model, offline and live."""

import urllib.request

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.live import Sender, until

import streamgaze
from streamgaze import StreamgazeError
from streamgaze.features import FEATURES
from streamgaze.live import backlog


@pytest.fixture(scope="module")
def gaze():
    return streamgaze.simulate(60, 60, block=15)


@pytest.fixture(scope="module")
def features(gaze):
    return streamgaze.window_features(gaze, 3).dropna(subset="label")


def test_a_function_is_smoothed_triggers_and_sees_only_usable_windows(gaze):
    lossy = streamgaze.Gaze(
        gaze.time, np.where(abs(gaze.time[:, None] - 50) < 3, np.nan, gaze.samples)
    )

    def late(window):
        assert window.quality >= 0.5
        window.samples[:] = 0  # which must reach nobody else
        return 0.9 if window.elapsed > 20 else 0.1

    table = streamgaze.predict(lossy, late, 3).set_index("elapsed")
    assert table.loc[20.25, ["label", "state", "trigger"]].tolist() == [
        "internal",
        *["external"] * 2,
    ]
    assert table.trigger[40] == "internal" and table.p_internal[40] == pytest.approx(0.9)
    assert table.reason[52] == "too little valid gaze"


@pytest.mark.parametrize("answer", [1.5, "internal", [0.2, 0.2], {"internal": 1}])
def test_an_answer_that_is_no_probability_is_refused(gaze, answer):
    with pytest.raises(StreamgazeError, match=r"Return P\(internal\)"):
        streamgaze.predict(gaze, lambda window: answer)


def test_classes_of_your_own(gaze):
    model = streamgaze.own_model(lambda window: {"c": 0.7, "a": 0.3, "b": 0}, 2, classes="abc")
    last = streamgaze.predict(gaze, model).iloc[-1]
    assert last[["window", "state", "p_a"]].tolist() == [2, "c", pytest.approx(0.3)]


@pytest.mark.parametrize("named", [True, False])
def test_an_estimator_reads_the_features_that_it_was_fitted_on(gaze, features, named):
    inputs = (
        features[["blink_count", "fix_count"]] if named else features[list(FEATURES)].to_numpy()
    )
    labels = features.label if named else features.label == "internal"
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(inputs, labels)
    table = streamgaze.predict(gaze, estimator, 3, step=3).set_index("elapsed")
    expected = estimator.predict_proba(inputs)[:-1, 1]
    np.testing.assert_allclose(table.p_internal[features.elapsed[:-1]], expected, atol=1e-9)


def test_an_estimator_without_probabilities_or_a_pupil(gaze, features):
    blind = streamgaze.Gaze(gaze.time, gaze.samples * ([1, 1, np.nan] * 2))
    inputs = features[["fix_count", "pupil_left_mean"]]
    ridge, boosted = RidgeClassifier(), HistGradientBoostingClassifier(max_iter=2)
    table = streamgaze.predict(gaze, ridge.fit(inputs, features.label), 3, step=3)
    assert list(table.label) == list(ridge.predict(inputs))[: len(table)]
    assert set(streamgaze.predict(blind, ridge, 3).reason) == {
        "the window gives no pupil_left_mean"
    }
    assert set(streamgaze.predict(blind, boosted.fit(inputs, features.label), 3).status) == {"ok"}


def test_an_estimator_whose_inputs_or_classes_are_unknown_is_refused(gaze, features):
    inputs = features[["fix_count"]]
    for estimator, message in (
        (LogisticRegression(), "not a fitted classifier"),
        (LogisticRegression().fit(inputs.to_numpy(), features.label), "Name them, in their order"),
        (LogisticRegression().fit(inputs, 1 + (features.label == "internal")), "classes 1, 2"),
        (LogisticRegression, "A model is a name"),
    ):
        with pytest.raises(StreamgazeError, match=message):
            streamgaze.predict(gaze, estimator)


def test_a_module_reads_samples_or_features_and_keeps_its_mode(gaze, features):
    torch.manual_seed(0)
    layers = (
        torch.nn.AdaptiveAvgPool1d(1),
        torch.nn.Flatten(),
        torch.nn.Dropout(),
        torch.nn.Linear(6, 2),
    )
    module = torch.nn.Sequential(*layers)
    table = streamgaze.predict(gaze, module, 3, step=3)
    assert module.training
    window = streamgaze.WindowBuffer(3, 3).push(gaze.time, gaze.samples)[0]
    logits = layers[-1](torch.tensor(np.nan_to_num(window.samples).mean(axis=0)).float())
    assert table.p_internal[0] == pytest.approx(logits.softmax(0)[1].item(), abs=1e-5)
    linear = torch.nn.Linear(1, 1)
    with pytest.raises(StreamgazeError, match="features="):
        streamgaze.predict(gaze, linear)
    table = streamgaze.predict(
        gaze, streamgaze.own_model(linear, 3, features="blink_count"), step=3
    )
    expected = linear(torch.tensor([features.blink_count[0]]).float()).sigmoid().item()
    assert table.p_internal[0] == pytest.approx(expected)


def test_a_function_runs_live_with_a_recording_and_the_dashboard(gaze, tmp_path, monkeypatch):
    def blinking(window):
        return min(len(window.blinks), 1)

    monkeypatch.setattr(backlog, "MAX_WAIT", 600)
    path, changes = tmp_path / "run.xdf", []
    with Sender(gaze) as sender:
        live = streamgaze.Monitor(
            sender.url, blinking, windows=3, record=path, on_change=changes.append
        )
        dashboard = streamgaze.share(live, web_port=0)
        with live:
            sender.play(speed=30)
            until(lambda: live.pipeline().elapsed > 59.9)
            with urllib.request.urlopen(dashboard) as page:
                assert page.status == 200
    table = streamgaze.predict(path, blinking)
    fired = [(c.state, round(c.elapsed, 2)) for c in changes if c.state != "unknown"]
    found = streamgaze.episodes(table, of="trigger").query("state != 'unknown'")
    assert len(fired) > 1 and fired == list(zip(found.state, found.elapsed.round(2)))
    with pytest.raises(StreamgazeError, match="blinking, a classifier of your own"):
        streamgaze.predict(path)


def test_record_and_check_take_a_live_source(gaze, tmp_path):
    with Sender(gaze) as sender:
        sender.play(speed=4)
        path = streamgaze.record(sender.url, tmp_path / "p.xdf", 1, participant="Ann")
        (row,) = streamgaze.check(sender.url, duration=1).itertuples()
    assert row.rate == pytest.approx(60, abs=1)
    (saved,) = streamgaze.check(path).itertuples()
    assert saved.participant == "Ann" and saved.samples > 0
    with pytest.raises(StreamgazeError, match="never replaced"):
        streamgaze.record(sender.url, path, 1)
