import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamgaze
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Marker
from streamgaze.models import Prediction
from streamgaze.models.dictated import DICTATED
from streamgaze.pipeline.smoothing import Smoothing, StateFilter
from streamgaze.pipeline.triggers import Trigger, TriggerSettings

NAMES = {"e": "external", "i": "internal", "?": "unknown", "a": "a", "b": "b", "+": "unknown"}
REASONS = {"+": DICTATED}


def cues(script, classes=("external", "internal"), cue=None, dwell=0):
    trigger = Trigger(TriggerSettings(8, dwell, 0, cue), 1, classes)
    changes = (
        trigger.update(Prediction("s", at, at, 8, "ok", REASONS.get(it), None, {}, NAMES[it], 1))
        for at, it in enumerate(script)
    )
    return [change.elapsed for change in changes if change and change.cue]


@pytest.mark.parametrize(
    ("script", "expected"),
    [("eiei", [1, 3]), ("ei?i?i", [1]), ("e??i", [3]), ("?iiei", [4]), ("e?e", []), ("ie", [])],
)
def test_a_cue_is_a_switch_to_internal_from_a_known_state(script, expected):
    assert cues(script) == expected


def test_the_first_state_after_a_fixation_cross_is_no_cue():
    assert cues("e++iei") == cues("e?+?ei") == [5]


def test_a_state_that_never_fired_arms_no_cue():
    assert cues("ii?e?ii", dwell=1) == []


@given(st.text("ei?", max_size=60), st.data())
def test_losing_the_signal_adds_no_cue(script, data):
    at = data.draw(st.integers(0, len(script)))
    assert len(cues(f"{script[:at]}?{script[at:]}")) == script.replace("?", "").count("ei")


def test_the_cued_class_can_be_named():
    assert cues("eie", cue="external") == [2]
    assert cues("aba", "ab") == [1, 2]
    assert cues("aba", "ab", cue="a") == [2]
    with pytest.raises(StreamgazeError, match="--cue external or internal"):
        streamgaze.Pipeline(trigger={"cue": "asleep"})


@pytest.mark.parametrize("edges", [(0.8, 0.5), (0.5, 0.8)])
def test_doubt_is_neither_class_and_each_edge_has_the_hysteresis(edges):
    state = StateFilter(2, Smoothing(0, edges[0], 0.05, edges[1]))
    means = [0.6, 0.47, 0.44, 0.53, 0.56, 0.83, 0.86, 0.77, 0.74, 0.9, 0.1]
    decided = [state.decide([1 - mean, mean]) for mean in means]
    assert decided == [None, None, 0, 0, None, None, 1, 1, None, 1, 0]


@given(st.lists(st.floats(0, 1).filter(lambda p: abs(p * 100 - round(p * 100)) > 1e-6)))
def test_a_band_without_width_is_no_band(means):
    plain, banded = (StateFilter(2, Smoothing(0, 0.6, 0.05, edge)) for edge in (None, 0.6))
    assert all(plain.decide([1 - p, p]) == banded.decide([1 - p, p]) for p in means)


def test_a_band_that_cannot_be_left_is_refused():
    with pytest.raises(StreamgazeError, match="--undecided of 50"):
        Smoothing(undecided=50)


def test_cues_and_doubt_reach_predictions_and_survive_a_snapshot():
    gaze, changes = streamgaze.simulate(150, 60), []
    settings = {"windows": 3, "step": 1, "smoothing": {"seconds": 3, "undecided": 0.35}}
    pipeline = streamgaze.Pipeline(**settings, on_change=changes.append)
    whole = pipeline.push(gaze.time, gaze.samples)
    cued = [change.elapsed for change in changes if change.cue]
    assert cued == [prediction.elapsed for prediction in whole if prediction.cue]
    assert "undecided" in {change.reason for change in changes}

    cut = round(60 * (cued[0] - 0.5))
    first, second = streamgaze.Pipeline(**settings), streamgaze.Pipeline(**settings)
    made = first.push(gaze.time[:cut], gaze.samples[:cut])
    second.resume(json.loads(json.dumps(first.snapshot())), gaze.time[:cut], gaze.samples[:cut])
    made += second.push(gaze.time[cut:], gaze.samples[cut:])
    assert [(p.state, p.cue) for p in made] == [(p.state, p.cue) for p in whole]


def test_the_cue_list_counts_from_a_marker(tmp_path):
    gaze = streamgaze.simulate(150, 60)
    gaze.markers.append(Marker(70, "task start", "experiment"))
    settings = {"windows": 3, "step": 1, "smoothing": 3}
    table = streamgaze.predict(gaze, **settings)
    listed = streamgaze.cues(gaze, since="task*", **settings)
    assert listed.time.tolist() == table.time[table.cue].tolist()
    assert listed.time.min() < 70 < listed.time.max()
    np.testing.assert_allclose(listed.onset, (listed.time - 70).where(listed.time >= 70))
    with pytest.raises(StreamgazeError, match=r"no marker 'go'.*task start"):
        streamgaze.cues(gaze, since="go")


def changes_around(act, then="external"):
    """Half a minute of attention, ``act`` on the pipeline, and half a minute more."""
    changes, first = [], streamgaze.simulate(30, 60, state="external")
    pipeline = streamgaze.Pipeline(windows=8, step=1, on_change=changes.append)
    pipeline.push(first.time, first.samples)
    act(pipeline)
    later = streamgaze.simulate(30, 60, seed=1, state=then)
    pipeline.push(later.time + 30, later.samples)
    return [(change.state, change.cue) for change in changes]


def baseline_of(log_odds):
    return lambda pipeline: pipeline.use_baseline(
        streamgaze.Baseline({"8": log_odds}, 30, pipeline.model.sha256)
    )


@pytest.mark.parametrize(
    "act",
    [baseline_of(-50), lambda pipeline: pipeline.configure({"threshold": 0.002, "hysteresis": 0})],
)
def test_a_switch_that_a_new_baseline_or_threshold_causes_is_no_cue(act):
    assert changes_around(act) == [("external", False), ("internal", False)]


@pytest.mark.parametrize(
    "act", [baseline_of(-1), lambda pipeline: pipeline.configure({"threshold": 0.55})]
)
def test_the_wearers_own_switch_after_it_is_a_cue(act):
    assert changes_around(act, then="internal") == [("external", False), ("internal", True)]
