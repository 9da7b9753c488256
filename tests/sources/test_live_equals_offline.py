"""Real recordings, through replay and the monitor, give what they give offline."""

import math

import pytest
from support.trackers import unique, until

import streamgaze
from streamgaze.live import backlog
from streamgaze.live.outputs import Output
from streamgaze.live.replay import serve_lsl, serve_pupil

RECORDINGS = [
    "pupil_native/v3_mono",
    "pupil_native/v1_binocular_2d",
    "pupil_native/v1_mono",
    "pupil_native/binocular_3d_short",
    "pupil_export/v3_mono",
    "pupil_export/binocular_3d",
    "pupil_export/old_header_mono_2d",
]


class Collector(Output):
    def __init__(self):
        self.samples, self.predictions = 0, []

    def gaze(self, source, chunk):
        self.samples += len(chunk.time)

    def prediction(self, prediction):
        if not (prediction.reason or "").startswith("no signal"):  # before and after the replay
            self.predictions.append(prediction)


def essence(p):
    """Live, a restart is told of when it is seen; a plain file tells when a window was due."""
    return p.window, p.status, p.state, p.trigger, p.reason == "the signal restarted" or p.elapsed


def compare(recordings, protocol, speed, monkeypatch):
    """Returns how many windows were answered."""
    monkeypatch.setattr(backlog, "MAX_WAIT", math.inf)  # a busy test machine must not skip windows
    replays = [
        serve_lsl(gaze, name=unique(), speed=speed, wait=True)
        if protocol == "lsl"
        else serve_pupil(gaze, port=0, speed=speed, wait=True)
        for gaze in recordings
    ]
    monkeypatch.setattr(backlog, "_CATCH_UP", -math.inf)
    got = Collector()
    try:
        with streamgaze.Monitor([replay.url for replay in replays], outputs=[got]):
            until(lambda: got.samples == sum(len(gaze.time) for gaze in recordings), 120)
    finally:
        for replay in replays:
            replay.stop()
    answered = 0
    for gaze, replay in zip(recordings, replays):
        offline = streamgaze.Pipeline(clean=False).push(gaze.time, gaze.samples)
        live = [prediction for prediction in got.predictions if prediction.source == replay.url]
        for ours, theirs in zip(live, offline):
            # A decoder may hold the last samples until the trigger has been lost to the silence.
            if ours.elapsed > offline[-1].elapsed - 0.6 and ours.trigger == "unknown":
                theirs.trigger = "unknown"
        assert list(map(essence, live)) == list(map(essence, offline))
        for ours, theirs in zip(live, offline):
            assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-4)
        answered += sum(prediction.status == "ok" for prediction in live)
    return answered


@pytest.mark.parametrize("protocol", ["lsl", "pupil"])
def test_real_pupil_recordings(protocol, shared_data, monkeypatch):
    recordings = [streamgaze.read(shared_data / "formats" / name) for name in RECORDINGS]
    assert compare(recordings, protocol, 20, monkeypatch) >= 100


@pytest.mark.parametrize("protocol", ["lsl", "pupil"])
def test_simulated_gaze_with_a_gap_and_a_clock_set_back(protocol, monkeypatch):
    gaze = streamgaze.simulate(30, rate=100)
    gaze.time[500:] += 1.5
    gaze.time[1800:] -= 1000
    assert compare([gaze], protocol, 50, monkeypatch) >= 80
