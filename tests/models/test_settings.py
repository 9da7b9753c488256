"""Smoothing and trigger settings change what they name, as an object or as a dict."""

import copy
import pickle
from dataclasses import asdict, replace

import pytest

import streamgaze
from streamgaze import Monitor, Pipeline, Predictor, Smoothing, StreamgazeError, TriggerSettings
from streamgaze.gaze import Entry

GAZE = streamgaze.simulate(10, 60)
TAKERS = {
    "Pipeline": Pipeline,
    "configure": lambda **given: Pipeline().configure(**given),
    "Monitor": lambda **given: Monitor("lsl://unused", **given),
    "Monitor.configure": lambda **given: Monitor("lsl://unused").configure(**given),
    "predict": lambda **given: streamgaze.predict(GAZE, dwell=2, hysteresis=0.1, **given),
}


@pytest.mark.parametrize("taker", TAKERS)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"smoothing": {"treshold": 0.6}}, "smoothing has no treshold. Did you mean threshold"),
        ({"trigger": {"refactory": 2}}, "trigger has no refactory. Did you mean refractory"),
        ({"trigger": {3: 2}}, "trigger has no 3. There are window, dwell"),
        ({"smoothing": {"seconds": "5"}}, "seconds must be a number, not '5'"),
        ({"trigger": {"refractory": None}}, "refractory must be a number, not None"),
        ({"trigger": 3}, "Give trigger as a dict"),
        ({"smoothing": TriggerSettings()}, "Give smoothing as a dict"),
    ],
)
def test_a_mistake_is_named(taker, given, message):
    with pytest.raises(StreamgazeError, match=message):
        TAKERS[taker](**given)


@pytest.mark.parametrize("make", [Predictor, Pipeline, lambda **o: Monitor("lsl://unused", **o)])
def test_an_object_keeps_the_models_own_settings_as_a_dict_does(make):
    one = Smoothing(threshold=0.6)
    for given in ({"threshold": 0.6}, one, copy.copy(one), pickle.loads(pickle.dumps(one))):
        assert make(smoothing=given).smoothing == Smoothing(5, 0.6, 0.05)
    assert make(smoothing=Smoothing(10, hysteresis=0.02)).smoothing == Smoothing(10, 0.5, 0.02)
    assert make(smoothing=2).smoothing == Smoothing(2, 0.5, 0.05)
    assert make(model="default-1", smoothing=one).smoothing == Smoothing(10, 0.6, 0.02)


def test_a_threshold_with_no_room_for_the_models_hysteresis_gets_the_usual_one():
    assert Pipeline(smoothing=Smoothing(threshold=0.97)).smoothing == Smoothing(5, 0.97, 0.02)
    with pytest.raises(StreamgazeError, match="never change both ways"):
        Pipeline(smoothing={"threshold": 0.97, "hysteresis": 0.05})


def test_an_object_keeps_what_a_recording_or_a_running_pipeline_has():
    had = {"smoothing": {"seconds": 3, "hysteresis": 0.1}, "trigger": {"refractory": 9}}
    given = {"smoothing": Smoothing(threshold=0.6), "trigger": TriggerSettings(dwell=2)}
    pipeline = Pipeline(**had)
    pipeline.configure(**given)
    assert pipeline.smoothing == Smoothing(3, 0.6, 0.1)
    assert asdict(pipeline.trigger.settings) == asdict(TriggerSettings(8, 2, 9))
    table = streamgaze.predict(replace(GAZE, journal=[Entry(0, "start", had)]), **given)
    (summary,) = table.attrs["summary"].values()
    assert summary[0] == "as recorded: smoothing 3, hysteresis 0.1, refractory 9"
