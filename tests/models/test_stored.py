"""Files that a release wrote, from simulated gaze. They are never rewritten, only added to."""

import json
from pathlib import Path

import numpy as np
import pytest
import pyxdf
from support.live import predicted

import streamgaze
from streamgaze.formats import recorded
from streamgaze.gaze import Marker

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


@pytest.mark.parametrize(
    ("name", "wearer"), [("one-wearer", "p01"), ("two-wearers", "p01"), ("two-wearers", "p02")]
)
def test_a_stored_run_replays_to_the_answers_in_it(name, wearer):
    """The first has a threshold, a dwell, a step, a baseline, and a restart on a new clock."""
    path = STORED / f"format-1-{name}.xdf"
    (stored,) = (
        stream
        for stream in pyxdf.load_xdf(path, [{"type": "Attention"}], synchronize_clocks=False)[0]
        if stream["info"]["desc"][0]["streamgaze"][0]["participant"] == [wearer]
    )
    live = stored["time_series"][~np.isnan(stored["time_series"][:, 1])]
    lines = [line for line in predicted(path, "--stream", wearer) if line["status"] == "ok"]
    codes = {"external": 0, "internal": 1, "unknown": np.nan}
    replayed = [
        [x["probabilities"]["internal"], x["window"], codes[x["state"]], codes[x["trigger"]]]
        for x in lines
    ]
    assert len(live) > 10
    np.testing.assert_allclose(replayed, live[:, [1, 2, 4, 5]], atol=1e-4)


def test_a_stored_baseline_gives_the_answers_that_it_gave():
    path, saved = STORED / "format-1-one-wearer.xdf", STORED / "format-1.baseline.json"
    given, recorded = predicted(path, "--baseline", saved)[-1], predicted(path)[-1]
    assert given["baseline"] == json.loads(saved.read_text())[0]["baseline"]
    assert given["probabilities"] == pytest.approx(recorded["probabilities"], abs=1e-4)


@pytest.mark.parametrize(
    ("speed", "noted", "lost_until", "from_the_start"),
    [(60, 19, 0, True), (1, 15.01, 0, True), (1, 21.76, 16, True), (1, 16.51, 0, False)],
)
def test_a_stored_baseline_is_placed_whatever_the_speed(speed, noted, lost_until, from_the_start):
    gaze, ends = streamgaze.simulate(30, 20), np.arange(3, 30, 0.25)
    gaze.markers = [Marker(noted, 'baseline {"seconds": 15}', recorded.NOTES)]
    windows = np.zeros((len(ends), 8))
    windows[:, 0], windows[:, 3], windows[:, 7] = ends, 3, ends / speed
    windows[ends < lost_until, 1] = np.nan
    first, *_ = recorded.journal_from_notes(gaze, {"step": "0.25"}, windows)
    assert (first.name == "start_baseline") == from_the_start
