"""A marker lands at the moment that it means, and no marker or command ends a recording."""

import math
import time

import numpy as np
import pylsl
import pytest
from support.live import Collector, Sender, assert_replays, by_name, predicted, until
from support.trackers import Capture, Outlet, datum, marker_outlet

import streamgaze
from streamgaze import StreamgazeError
from streamgaze.gaze import Marker
from streamgaze.live.acquisition import Acquisition
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.sources import Chunk

GAZE = streamgaze.simulate(30, 100)


def markers(seen):
    """Each label with its time on the LSL clock."""
    return {m.label: m.time + chunk.lsl_offset for chunk in seen.chunks for m in chunk.markers}


def test_markers_stamped_with_the_trackers_clock_or_their_own(caplog):
    cues, seen = marker_outlet(), Collector()
    with Outlet(offset=1.7e9) as tracker, Acquisition(tracker.url, outputs=[seen]):
        until(lambda: seen.samples > 50 and cues.have_consumers())
        now = pylsl.local_clock()
        for label, stamp in {"lsl": now - 20, "tracker": now + 1.7e9 - 20, "own": -5e4}.items():
            cues.push_sample([label], stamp)
        until(lambda: len(markers(seen)) == 3)
    found = markers(seen)
    assert now - 0.1 < found.pop("own") < pylsl.local_clock()
    assert found == pytest.approx({"lsl": now - 20, "tracker": now - 20}, abs=0.1)
    assert caplog.text.count("timed by their arrival") == 1


def test_the_trackers_own_marker_before_its_first_sample():
    seen, events = Collector(), marker_outlet(source_id="id/markers")
    with Outlet(offset=1e6, paused=True) as tracker, Acquisition(tracker.url, outputs=[seen]):
        until(events.have_consumers)
        events.push_sample(["begin"], tracker.clock(now := pylsl.local_clock()))
        time.sleep(0.2)
        tracker.paused = False
        until(lambda: seen.samples > 50)
    assert markers(seen) == pytest.approx({"begin": now}, abs=0.1)


def test_a_note_does_not_lag_with_the_gaze_even_right_after_the_start():
    seen, moments = Collector(), {}
    with (
        Capture(make=lambda t: datum(t - 0.6), offset=-5000.0) as tracker,
        Acquisition(tracker.url, outputs=[seen]) as live,
    ):
        for label in ("first", "later"):
            before, _, after = pylsl.local_clock(), live.mark(label), pylsl.local_clock()
            moments[label] = (before - 0.1, after + 0.1)
            until(lambda: seen.samples > 50)
        with pytest.raises(StreamgazeError, match="not nan"):
            live.mark("never", time=math.nan)
    assert all(low < markers(seen)[label] < high for label, (low, high) in moments.items())


def test_a_file_says_when_its_markers_are_on_another_clock(tmp_path):
    recorder = Recorder(tmp_path / "a.xdf")
    recorder.gaze("s", Chunk(GAZE.time, GAZE.samples, [Marker(1.7e9, "go", "task")]))
    recorder.close()
    assert "'task' lie hours from the gaze" in streamgaze.read(tmp_path / "a.xdf").warnings[0]


def test_numpys_numbers_are_recorded_and_a_wrong_command_ends_nothing(tmp_path):
    path, seen = tmp_path / "a.xdf", Collector()
    with Sender(GAZE) as sender:
        monitor = streamgaze.Monitor(sender.url, windows=3, record=path, outputs=[seen])
        with pytest.raises(StreamgazeError, match=r"^A command failed.*nonsense.*$"), monitor:
            monitor.command(None, "configure", nonsense=1)
            monitor.configure(smoothing={"threshold": np.float32(0.375)})
            sender.send(10)
            until(lambda: seen.samples == sender.sent or not monitor.wait(0))
    assert len(by_name(path)["streamgaze_gaze"]["time_stamps"]) == sender.sent
    assert "configure" in [entry.name for entry in streamgaze.read(path).journal]
    assert_replays(seen.predictions, predicted(path))
