import importlib.util
import socket
from pathlib import Path

import numpy as np
import pylsl
import pytest
from support.live import Collector, Sender, by_name, until
from support.trackers import Capture, datum, unique

import streamgaze
from streamgaze.live.monitoring import Monitor
from streamgaze.live.outputs.annotations import Annotator
from streamgaze.live.outputs.publish import LslPublisher
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.pipeline import Smoothing, TriggerSettings

EAGER = {
    "model": "default-1",  # which answers steady gaze too
    "windows": 3,
    "smoothing": Smoothing(threshold=1e-9, hysteresis=0),
    "trigger": TriggerSettings(dwell=0, refractory=0),
}


class Inlet:
    """Plain pylsl, as in another program."""

    def __init__(self, name):
        self.inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=60)[0])
        self.info = self.inlet.info(60)
        self.inlet.open_stream(60)
        self.rows, self.stamps = [], []

    def pull(self):
        rows, stamps = self.inlet.pull_chunk(max_samples=4096)
        self.rows += rows
        self.stamps += stamps
        return self.rows


def test_stamps_follow_a_clock_that_is_offset_drifts_and_jumps(tmp_path, patient):
    """The truth is the mock's own clock, run backwards."""
    noise = np.random.default_rng(0)

    def moving(t):
        message = datum(t)
        for normal in message["gaze_normals_3d"].values():
            normal[1] = noise.normal(0, 0.002)
        return message

    name, seen = unique(), Collector()
    with Capture(make=moving, offset=-86400.0, drift=4e-4) as capture:
        monitor = Monitor(capture.url, participant="p1", outputs=[seen, Annotator()], **EAGER)
        monitor.add_output(Recorder(tmp_path / "a.xdf", classes=monitor.model.recipe.classes))
        monitor.add_output(LslPublisher(monitor, name))
        chances, markers = Inlet(f"{name}_attention"), Inlet(f"{name}_markers")
        with monitor:
            until(lambda: len(seen.windows()) >= 4 and monitor.state() == "internal")
            capture.offset = 5e5
            until(lambda: seen.windows()[-1].time > 0 and monitor.state() == "internal")
            until(lambda: len(capture.recorded) >= 3)
            made, changes = list(seen.predictions), list(seen.changes)
            until(lambda: len(chances.pull()) >= len(made) and len(markers.pull()) >= len(changes))

    def local(t):
        born = capture.clock(0.0) - capture.offset
        return (t - born - (5e5 if t > 2e5 + pylsl.local_clock() else -86400)) / (1 + capture.drift)

    labels = ["external", "internal", "window", "quality", "state", "trigger", "sent"]
    assert chances.info.get_channel_labels()[:7] == labels
    assert chances.info.desc().child("streamgaze").child_value("participant") == "p1"
    assert socket.gethostname() in chances.info.source_id()
    for prediction, row, stamp in zip(made, chances.rows, chances.stamps):
        assert stamp == pytest.approx(local(prediction.time), abs=0.005)
        if prediction.status == "ok":
            assert row[:5] == [*prediction.probabilities.values(), 3, prediction.quality, 1]
            assert row[6] > stamp
        else:
            assert np.isnan([*row[:2], *row[4:6]]).all()

    assert markers.info.type() == "Markers"
    assert markers.rows[:3] == [["internal"], ["unknown"], ["internal"]]
    true = [local(change.time) for change in changes]
    assert markers.stamps[: len(true)] == pytest.approx(true, abs=0.005)
    recorded = by_name(tmp_path / "a.xdf")["streamgaze_markers"]["time_stamps"]
    assert recorded[: len(true)] == pytest.approx(true, abs=0.005)
    opening, first = capture.recorded[:2]
    assert opening["label"] == "streamgaze:unknown"
    assert (first["label"], first["timestamp"]) == ("streamgaze:internal", changes[0].time)


def test_each_source_has_its_own_outlets_and_gaze_goes_out_on_request():
    name, gaze = unique(), streamgaze.simulate(2)
    with Sender(gaze) as a, Sender(gaze) as b:
        monitor = Monitor([a.url, b.url], windows=3)
        monitor.add_output(LslPublisher(monitor, name, gaze=True))
        with monitor:
            inlet = Inlet(f"{name}_2_gaze")
            until(b.outlet.have_consumers)
            b.origin = pylsl.local_clock()  # stamps from long ago would pass for another clock
            b.send(2)
            until(lambda: len(inlet.pull()) == b.sent)
            assert pylsl.resolve_byprop("name", f"{name}_1_markers", timeout=60)
    np.testing.assert_array_equal(inlet.rows, gaze.samples)
    np.testing.assert_allclose(inlet.stamps, gaze.time + b.origin, atol=0.005, rtol=0)


@pytest.fixture(scope="module")
def example():
    path = Path(__file__).parents[2] / "examples" / "psychopy_thought_probe.py"
    spec = importlib.util.spec_from_file_location("example", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_psychopy_example_follows_the_monitor_and_goes_stale(example):
    name = unique()
    attention = example.Attention(f"{name}_attention")
    assert attention.state() == "unknown"
    with Sender(streamgaze.simulate(600, 60)).play(4) as sender:
        monitor = Monitor(sender.url, **EAGER)
        publisher = LslPublisher(monitor, name)
        monitor.add_output(publisher)
        with monitor:
            until(lambda: attention.state() == "internal")
            monitor.outputs = []  # as if it hung: the outlets are open and nothing comes
            until(lambda: attention.state() == "unknown")
    attention.close()
    publisher.close()


def test_the_psychopy_example_probes_on_turning_inward_and_at_random(example, monkeypatch):
    monkeypatch.setattr(example.random, "expovariate", lambda rate: 50)
    probes = example.Probes(0)
    frames = [(10, True), (25, False), (31, True), (40, False), (70, False)]
    due = [(now, kind) for now, cue in frames if (kind := probes.due(now, cue))]
    assert due == [(31, "triggered"), (70, "control")]
    yoked = example.Probes(0, onsets=[24, 39.5])
    assert [now for now, cue in frames if yoked.due(now, cue) == "triggered"] == [25, 40]


def test_a_cue_reaches_lsl_the_recording_and_the_psychopy_example(example, tmp_path, patient):
    name, seen = unique(), Collector()
    attention = example.Attention(f"{name}_attention", stale_after=600)
    lapse = [float("inf")]

    def model(window):
        return float(window.elapsed > lapse[0])

    with Sender(streamgaze.simulate(600, 60)).play(4) as sender:
        settings = EAGER | {"smoothing": {"seconds": 0}, "record": tmp_path / "a.xdf"}
        monitor = Monitor(sender.url, outputs=[seen], **settings | {"model": model})
        monitor.add_output(LslPublisher(monitor, name))
        cues = Inlet(f"{name}_cues")
        with monitor:
            until(lambda: attention.state() == "external")
            assert not attention.cue()
            lapse[0] = seen.predictions[-1].elapsed + 4
            until(attention.cue)
            assert not attention.cue()
            until(cues.pull)
    attention.close()
    assert cues.rows == [["cue"]]
    assert by_name(tmp_path / "a.xdf")["streamgaze_cues"]["time_series"] == [["cue"]]
    (cue,) = [change for change in seen.changes if change.cue]
    assert streamgaze.cues(tmp_path / "a.xdf", model=model).elapsed.tolist() == [cue.elapsed]
