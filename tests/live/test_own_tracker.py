"""A Pipeline, fed by hand."""

import numpy as np
import pytest

import streamgaze


def internal(predictions):
    return [p.probabilities["internal"] for p in predictions if p.status == "ok"]


def test_it_answers_glitchy_gaze_as_predict_does():
    gaze = streamgaze.simulate(20, 120)
    gaze.samples[50::40, [0, 3]] += 15
    pipeline = streamgaze.Pipeline(windows=3)
    pieces = zip(np.array_split(gaze.time, 70), np.array_split(gaze.samples, 70))
    made = [p for piece in pieces for p in pipeline.push(*piece)] + pipeline.silence()
    expected = streamgaze.predict(gaze, windows=3).p_internal.dropna()
    assert internal(made) == pytest.approx(list(expected), abs=1e-4)
    raw = streamgaze.Pipeline(windows=3, clean=False).push(gaze.time, gaze.samples)
    assert internal(raw) != pytest.approx(internal(made), abs=0.01)
    assert pipeline.state == "unknown"
