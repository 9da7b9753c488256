import errno
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import pyxdf
from hypothesis import given
from hypothesis import strategies as st
from support.live import by_name, until

import streamgaze
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Marker
from streamgaze.live.outputs import durable
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.live.run_clock import RunClock
from streamgaze.sources import Chunk

GAZE = streamgaze.simulate(30, 100)


def chunk(start, end, clock=0.0, **fields):
    """A stretch of GAZE, from a tracker whose clock is ``clock`` ahead of LSL's."""
    return Chunk(GAZE.time[start:end] + clock, GAZE.samples[start:end], lsl_offset=-clock, **fields)


@given(st.lists(st.integers(1, 2999), max_size=6, unique=True), st.text(max_size=300))
def test_any_chunks_and_any_marker_read_back(cuts, label):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "séance 1.xdf")
        recorder = Recorder(path, {"model": label}, participants={"s": label})
        edges = [0, *sorted(cuts), 3000]
        for start, end in pairwise(edges):
            recorder.gaze("s", chunk(start, end))
        recorder.gaze("s", chunk(0, 0, markers=[Marker(1.5, label, "task")]))
        recorder.close()
        streams = by_name(path)
    np.testing.assert_array_equal(streams["streamgaze_gaze"]["time_stamps"], GAZE.time)
    np.testing.assert_array_equal(streams["streamgaze_gaze"]["time_series"], GAZE.samples)
    assert streams["task"]["time_series"] == [[label]]


def test_clock_jumps_leave_gaze_and_markers_right_on_the_lsl_clock(tmp_path):
    recorder, clock = Recorder(tmp_path / "a.xdf"), RunClock()
    for made in (
        chunk(0, 1000, 5000, arrived=10),
        chunk(0, 0, -70, markers=[Marker(12 - 70, "early", "task")], arrived=12),
        chunk(1200, 2000, -70, restarted=True, arrived=20),
        chunk(2000, 3000, 1.7e9, restarted=True, arrived=30),
        chunk(0, 0, 1.7e9, markers=[Marker(25 + 1.7e9, "late", "task")], arrived=30),
    ):
        for placed in clock.push([made], made.arrived + 1):
            recorder.gaze("s", placed)
    recorder.close()
    streams = by_name(tmp_path / "a.xdf")
    true = np.delete(GAZE.time, slice(1000, 1200))
    np.testing.assert_allclose(streams["streamgaze_gaze"]["time_stamps"], true, atol=1e-4)
    np.testing.assert_allclose(streams["task"]["time_stamps"], [12, 25], atol=1e-4)
    gaze = streamgaze.read(tmp_path / "a.xdf")
    since_start = [m.time - gaze.time[0] for m in gaze.markers if m.stream == "task"]
    assert since_start == pytest.approx([12, 25], abs=1e-4)


def test_each_source_has_its_own_streams(tmp_path):
    recorder = Recorder(tmp_path / "a.xdf")
    for number, url in enumerate("ab"):
        recorder.gaze(url, chunk(0, 100 + number, markers=[Marker(0.5, url, "task")]))
    recorder.close()
    second = streamgaze.read(tmp_path / "a.xdf", stream="recorded:2:")
    assert (len(second.time), [marker.label for marker in second.markers]) == (101, ["b"])


def test_it_overwrites_nothing_and_leaves_no_empty_recording(tmp_path):
    Recorder(tmp_path / "a.xdf").close()
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.xdf").write_text("kept")
    with pytest.raises(FileExistsError):
        Recorder(tmp_path / "a.xdf")


@pytest.fixture
def disk(monkeypatch, tmp_path):
    """While ``disk["full"]``, every write fails but those under the folder ``disk["room"]``."""
    state, append = {"full": False, "room": None}, durable.DurableFile._append

    def limited(file, at, piece):
        if state["full"] and state["room"] not in Path(file.name).parents:
            raise OSError(errno.ENOSPC, "No space left on device")
        append(file, at, piece)

    monkeypatch.setattr(durable.DurableFile, "_append", staticmethod(limited))
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    (tmp_path / "home").mkdir()
    return state


def test_nothing_is_lost_when_space_is_freed_in_time(tmp_path, disk):
    recorder = Recorder(tmp_path / "a.xdf")
    disk["full"] = True
    recorder.gaze("s", chunk(0, 1000))
    assert "No space left" in until(lambda: recorder.problem)
    recorder.gaze("s", chunk(1000, 3000))
    disk["full"] = False
    until(lambda: not recorder.problem)
    recorder.close()
    np.testing.assert_array_equal(streamgaze.read(tmp_path / "a.xdf").time, GAZE.time)


def test_memory_is_bounded_while_the_disk_is_full(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(durable, "MAX_UNWRITTEN", 1000)
    recorder = Recorder(tmp_path / "a.xdf")
    disk["full"] = True
    recorder.gaze("s", chunk(0, 1000))
    until(lambda: recorder.problem)
    recorder.gaze("s", chunk(1000, 2000))
    until(lambda: recorder._file._overflowed)
    disk["full"] = False
    with pytest.raises(StreamgazeError, match="lacks a stretch"):
        recorder.close()
    assert len(pyxdf.load_xdf(tmp_path / "a.xdf")[0][0]["time_stamps"]) == 1000


def test_a_disk_that_is_still_full_at_the_end_loses_nothing_if_another_has_room(tmp_path, disk):
    recorder = Recorder(tmp_path / "a.xdf")
    recorder.gaze("s", chunk(0, 1000))
    until(lambda: (tmp_path / "a.xdf").stat().st_size > 10_000)
    disk.update(full=True, room=tmp_path / "home")
    recorder.gaze("s", chunk(1000, 3000))
    with pytest.raises(StreamgazeError, match="Nothing is lost") as raised:
        recorder.close()
    (rescued,) = (tmp_path / "home").glob("*/a.xdf")
    assert str(rescued) in str(raised.value)
    np.testing.assert_array_equal(streamgaze.read(rescued).time, GAZE.time)
