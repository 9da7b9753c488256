"""Files that a release wrote, from simulated gaze. They are never rewritten, only added to."""

import json
from pathlib import Path

import pytest

import streamgaze

STORED = Path(__file__).parent / "stored"


def test_a_stored_recording_opens_whole():
    gaze = streamgaze.read(STORED / "format-1.xdf")
    assert (len(gaze.time), gaze.tracker.simulated) == (2160, True)
    assert [m.label for m in gaze.markers if "streamgaze" not in m.stream] == [
        "external",
        "internal",
    ]


@pytest.mark.parametrize("path", sorted(STORED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_stored_predictions(path):
    gaze = streamgaze.read(STORED / "format-1.xdf")
    predictions = streamgaze.Predictor(path, step=1, device="cpu").push(gaze.time, gaze.samples)
    chances = [p.probabilities and p.probabilities["internal"] for p in predictions]
    assert chances == pytest.approx(json.loads(path.with_suffix(".json").read_text()), abs=1e-4)
