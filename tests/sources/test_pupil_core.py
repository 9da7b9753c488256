import itertools
import time

import numpy as np
import pylsl
import pytest
from support.trackers import Capture, Reader, datum, free_port, marker_outlet, until

from streamgaze import StreamgazeError
from streamgaze.sources import base, open_source, pupil_remote, reachable

ROW = [5, 0, 4, 10, 0, 3]


@pytest.fixture
def capture():
    with Capture(offset=-700) as capture:
        yield capture


@pytest.fixture
def got(capture):
    with open_source(capture.url) as source:
        yield Reader(source).more()


def test_every_topic_and_key_type_is_one_gaze_stream():
    kinds = itertools.cycle([("01", str), ("01", int), ("01", str), ("0", str), ("1", str)])
    with Capture(make=lambda t: datum(t, *next(kinds))) as capture:
        with open_source(capture.url) as source:
            got = Reader(source).more(40)
        assert all(not request.startswith(b"T") and request for request in capture.requests)
    assert f"3.6.14 at 127.0.0.1:{capture.port}" in source.description
    assert source.tracker.pupil_mm
    assert (np.diff(got.time) > 0).all()
    assert np.nanmax(np.abs(got.samples - ROW)) < 1e-6
    assert np.isfinite(got.samples).all(axis=1).mean() > 0.5


def test_nothing_listening_names_the_address():
    port = free_port()
    with pytest.raises(StreamgazeError, match=rf"127.0.0.1:{port}.*firewall"):
        open_source(f"pupil://127.0.0.1:{port}", wait=0)


def test_an_unknown_host_is_named(monkeypatch):
    def unknown(host):
        raise OSError("no such host")

    monkeypatch.setattr(pupil_remote, "gethostbyname", unknown)
    with pytest.raises(StreamgazeError, match=r"booth-9:50020.*IP address"):
        open_source("pupil://booth-9", wait=0)


def test_gaze_goes_on_after_a_message_past_the_limit(capture, got):
    capture.outbox.append([b"gaze.3d.01.", bytes(pupil_remote.MAX_MESSAGE + 1)])
    until(lambda: not capture.outbox)
    since = capture.clock()
    until(lambda: got.time[-1] > since)
    assert np.abs(got.samples - ROW).max() < 1e-6


def test_no_calibration_is_said_and_gaze_is_read_once_it_comes():
    with Capture(paused=True) as capture, open_source(capture.url) as source:
        until(lambda: "Calibrate" in (source.problem or ""))
        capture.paused = False
        assert Reader(source).more().restarts == 0


def test_killed_then_restarted_with_a_new_port_and_clock(capture, got):
    capture.close()
    until(lambda: "does not answer" in (got.source.problem or ""))
    assert got.time[-1] >= capture.stamps[-8], "what was held for ordering comes out"
    with Capture(capture.port, offset=40) as second:
        got.more()
        assert got.restarts == 1
        assert got.time[-1] in second.stamps
        until(lambda: abs(got.source.to_lsl(second.clock()) - pylsl.local_clock()) < 0.005)


def test_a_stall_is_an_outage_and_loses_nothing(capture, got):
    capture.frozen = True
    until(lambda: "does not answer" in (got.source.problem or "") and got.source.silent_for > 1.5)
    capture.frozen = False
    got.more(40)
    assert got.restarts == 1
    first = capture.stamps.index(got.time[0])
    assert got.time.tolist() == capture.stamps[first : first + len(got.time)]


def test_a_pause_in_gaze_is_only_a_gap(capture, got):
    capture.paused = True
    until(lambda: got.source.silent_for > 1.2)
    assert got.source.problem
    capture.paused = False
    got.more()
    assert got.restarts == 0


def test_malformed_messages_are_counted_and_gaze_goes_on(capture, got, caplog):
    good = datum(capture.clock())
    capture.outbox += [
        [b"gaze.3d.01.", b"\xc1 not msgpack"],
        [b"gaze.3d.01."],
        [b"gaze.\xff", b"\x93\x01"],
        [b"gaze.3d.01.", b"\x07"],
        [b"annotation", b"\x80"],
    ]
    capture.send({"topic": "gaze.3d.01."})
    capture.send({**good, "gaze_normals_3d": {"0": "left", "1": None}})
    capture.send({"topic": "annotation", "label": "when", "timestamp": float("nan")})
    until(lambda: got.source.malformed == 8)
    got.more()
    assert got.restarts == 0
    assert np.abs(got.samples - ROW).max() < 1e-6
    assert "dropped a malformed" in caplog.text


@pytest.mark.parametrize("jump", [-1000, 3, 0.03])
def test_lsl_time_follows_a_clock_that_drifts_and_jumps(capture, got, jump):
    capture.drift = 3e-4
    got.more(30)
    before = len(got.chunks)
    capture.offset += jump
    got.more(70)
    for chunk in (got.chunks[before - 1], got.chunks[-1]):
        since = jump * (chunk is not got.chunks[-1])
        on_its_clock = capture.clock(chunk.time[-1] + chunk.lsl_offset) - since
        assert on_its_clock == pytest.approx(chunk.time[-1], abs=0.005)
    assert got.restarts == (jump < 0)
    if abs(jump) > 1:
        stamped = np.concatenate([chunk.time + chunk.lsl_offset for chunk in got.chunks])
        assert np.abs(np.diff(stamped)).max() < 1, "no sample has the other clock's offset"


def test_marker_streams_are_read_from_the_moment_it_is_open(capture, monkeypatch):
    monkeypatch.undo()
    outlet = marker_outlet()
    with open_source(capture.url):
        assert outlet.have_consumers()


def test_annotations_and_lsl_markers_land_on_pupil_time(capture, got):
    outlet = marker_outlet("stimuli")
    assert outlet.wait_for_consumers(30)
    capture.send({"topic": "annotation", "label": "streamgaze:internal", "timestamp": 1.0})
    capture.send({"topic": "annotation", "label": "key", "timestamp": 12.5, "duration": 0})
    until(lambda: got.markers)
    now = pylsl.local_clock()
    outlet.push_sample(["trial ä"], now)
    until(lambda: len(got.markers) == 2)
    assert got.markers == [
        (12.5, "key", "annotations"),
        (pytest.approx(capture.clock(now), abs=0.005), "trial ä", "stimuli"),
    ]


@pytest.mark.parametrize("running", [False, True])
def test_annotations_are_recorded_without_resetting_a_running_plugin(capture, got, running):
    capture.records_annotations = running
    got.source.annotate("streamgaze:internal", 12.5, window=8)
    got.source.close()
    assert capture.recorded[-1] == {
        "topic": "annotation",
        "label": "streamgaze:internal",
        "timestamp": 12.5,
        "duration": 0.0,
        "window": 8,
    }
    assert sum(m.get("subject") == "start_plugin" for m in capture.forwarded) == (not running)


def test_a_suspend_restarts_the_signal(got, monkeypatch):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 600)
    until(lambda: got.restarts)
    assert got.more().restarts == 1


def test_a_caller_that_never_drains_costs_bounded_memory(got, monkeypatch, caplog):
    monkeypatch.setattr(base, "MAX_QUEUED", 50)
    time.sleep(1)
    chunks = until(got.source.drain)
    assert sum(len(chunk.time) for chunk in chunks) <= 50
    assert chunks[0].restarted
    assert "samples that were not read in time" in caplog.text


def test_reachable_lists_capture_and_streams(capture, monkeypatch):
    monkeypatch.setenv("STREAMGAZE_NO_MDNS", "1")
    outlet = marker_outlet("cues")
    found = reachable(pupil=f"127.0.0.1:{capture.port}")
    assert found[0] == (capture.url, "gaze", "Pupil Capture 3.6.14")
    assert ("lsl://cues", "markers") in [entry[:2] for entry in found]
    del outlet
