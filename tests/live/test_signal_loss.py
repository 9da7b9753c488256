"""Whatever befalls a source, the trigger does not stand by a state that nothing supports."""

import threading
import time

import numpy as np
import pylsl
import pytest
from support.live import Collector, Sender, predicted, until
from support.trackers import marker_outlet

import streamgaze
from streamgaze import Smoothing, TriggerSettings
from streamgaze.errors import StreamgazeError
from streamgaze.formats import write_table
from streamgaze.live import acquisition
from streamgaze.live.monitoring import Monitor
from streamgaze.windows import WindowBuffer

GAZE = streamgaze.simulate(600, 110)
EAGER = {
    "windows": 3,
    "smoothing": Smoothing(threshold=1e-9, hysteresis=0),
    "trigger": TriggerSettings(dwell=0.5, refractory=0),
}
"""Every answered window is internal, whatever the model."""


def keep_up(action, condition, seconds=8):
    """Do something at frame rate until the condition holds. Returns whether it came to."""
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        action()
        time.sleep(0.01)
    return condition()


def test_markers_are_no_sign_of_life():
    seen, frames = Collector(), marker_outlet()
    with Sender(GAZE).play(4) as sender, Monitor(sender.url, outputs=[seen], **EAGER) as monitor:
        until(lambda: monitor.state() == "internal" and frames.have_consumers())
        sender.pause()
        lost = keep_up(lambda: frames.push_sample(["frame"]), lambda: seen.changes[-1].reason)
    assert lost, "the trigger stayed internal"
    assert lost.startswith("no signal")


def test_stamps_that_stand_still_are_no_sign_of_life():
    seen = Collector()
    with Sender(GAZE).play(4) as sender, Monitor(sender.url, outputs=[seen], **EAGER) as monitor:
        until(lambda: monitor.state() == "internal")
        sender.pause()
        row, stamp = GAZE.samples[0], GAZE.time[sender.sent - 1] + sender.origin
        lost = keep_up(
            lambda: sender.outlet.push_sample(row, stamp), lambda: seen.changes[-1].reason
        )
        assert lost, "the trigger stayed internal"
        until(lambda: "do not advance" in (monitor.status()[0].problem or ""), timeout=20)


def test_no_window_covers_a_time_that_was_published_as_silent():
    seen = Collector()
    with Sender(GAZE) as sender, Monitor(sender.url, windows=3, outputs=[seen]):
        sender.send(4)
        until(lambda: seen.predictions and seen.predictions[-1].elapsed > 5.2)
        sender.sent = int(GAZE.time.searchsorted(5))
        sender.send(12)
        until(lambda: seen.windows()[-1].elapsed == 12)
    assert np.diff([p.elapsed for p in seen.predictions if p.elapsed]).min() > 0


def test_a_tracker_whose_clock_paused_with_it_is_answered_again_at_once():
    seen = Collector()
    with Sender(GAZE) as sender, Monitor(sender.url, windows=3, outputs=[seen]):
        sender.send(4)
        until(lambda: seen.predictions and seen.predictions[-1].elapsed > 8)
        before = len(seen.windows())
        sender.play()
        until(lambda: len(seen.windows()) > before)
    assert seen.windows()[before].elapsed < 7


@pytest.mark.parametrize("gap", [2, 60])
def test_a_trigger_does_not_survive_a_gap_in_a_file(tmp_path, gap):
    gaze = streamgaze.simulate(30, 100)
    gaze.time[1500:] += gap
    write_table(gaze, tmp_path / "a.csv")
    options = ("--window", 8, "--threshold", 1e-9, "--hysteresis", 0, "--out", tmp_path / "out.csv")
    predicted(tmp_path / "a.csv", *options)
    table = np.genfromtxt(
        tmp_path / "out.csv", delimiter=",", names=True, dtype=None, encoding=None
    )
    assert table["trigger"][table["elapsed"] < 15][-1] == "internal"
    assert table["trigger"][table["elapsed"] > 15 + gap][0] == "unknown"
    assert table["trigger"][-1] == "internal"


@pytest.mark.parametrize("stage", ["cutting", "encoding"])
def test_a_source_whose_windows_raise_costs_its_neighbour_nothing(monkeypatch, patient, stage):
    """The faulty source is known by its pupils, and fails only once both have a state."""
    seen, broken, cut = Collector(), threading.Event(), WindowBuffer._cut
    odd = streamgaze.simulate(600, 110, seed=1)
    odd.samples[:, 2::3] = 77

    def faulty(self):
        window = cut(self)
        if broken.is_set() and np.nanmax(window.samples) > 70:
            if stage == "cutting":
                raise RuntimeError("broken")
            window.samples = None
        return window

    monkeypatch.setattr(WindowBuffer, "_cut", faulty)
    with Sender(GAZE).play(6) as a, Sender(odd).play(6) as b:
        monitor = Monitor([a.url, b.url], outputs=[seen], **EAGER)
        with pytest.raises(StreamgazeError, match=f"Predicting for {b.url} failed"), monitor:
            until(lambda: monitor.state(a.url) == monitor.state(b.url) == "internal")
            broken.set()
            start = a.sent
            until(lambda: a.sent > start + 1100)
            assert monitor.state(b.url) == "unknown"
    assert any("cannot predict" in (p.reason or "") for p in seen.predictions if p.source == b.url)
    healthy = [p.elapsed for p in seen.predictions if p.source == a.url and p.latency_ms]
    assert healthy[-1] > start / 110 + 5
    assert set(np.diff(healthy)) == {0.25} or monitor.status()[0].skipped


def test_an_unexpected_error_while_connecting_is_raised(monkeypatch):
    def faulty(*arguments, **options):
        raise KeyError("surprise")

    def start():
        with pytest.raises(Exception, match="surprise"):
            monitor.start()
        raised.set()

    monkeypatch.setattr(acquisition, "open_source", faulty)
    monitor, raised = Monitor("lsl://any", windows=3, wait=0), threading.Event()
    threading.Thread(target=start, daemon=True).start()
    assert raised.wait(10), "start() blocks"


def test_a_thread_that_dies_is_raised_by_stop(monkeypatch, caplog):
    def faulty(*arguments):
        raise RuntimeError("search broke")

    with Sender(GAZE).play() as sender:
        monitor = Monitor(sender.url, windows=3).start()
        monkeypatch.setattr(pylsl, "resolve_bypred", faulty)
        until(lambda: "search broke" in caplog.text, timeout=20)
        with pytest.raises(StreamgazeError, match="search broke"):
            monitor.stop()


def test_a_baseline_stays_in_use_until_its_retake_is_complete(patient):
    poor = streamgaze.simulate(60, 100)
    poor.samples[2000:] = np.nan
    with Sender(poor) as sender, Monitor(sender.url, windows=3, baseline=15) as monitor:
        sender.send(20)
        until(lambda: monitor.status()[0].baseline)
        monitor.start_baseline()
        until(lambda: monitor.status()[0].baseline_remaining)
        assert monitor.status()[0].baseline, "the working baseline was dropped"
        sender.send(30)
        until(lambda: monitor.status()[0].baseline_waiting)
        monitor.cancel_baseline()
        until(lambda: monitor.status()[0].baseline_remaining is None)
        assert monitor.status()[0].baseline
