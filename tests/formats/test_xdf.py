import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.recordings import OWN_CHANNELS, stream_xml, wander, xdf_file, xdf_stream

from streamgaze import StreamgazeError, read

TIME, SAMPLES = wander(1000)


def gaze(number=1, time=TIME, samples=SAMPLES, offset=None, **header):
    return xdf_stream(number, stream_xml("gaze", OWN_CHANNELS, **header), time, samples, offset)


def markers(number, time, labels, offset=None, name="task", **header):
    xml = stream_xml(name, 1, "Markers", "string", **header)
    return xdf_stream(number, xml, time, labels, offset)


@pytest.fixture
def load(tmp_path):
    def load(data, **hints):
        (tmp_path / "a.xdf").write_bytes(data)
        return read(tmp_path / "a.xdf", **hints)

    return load


@pytest.mark.parametrize("rate", [0, 200, 600])
def test_timestamps_are_not_smoothed_onto_a_declared_rate(load, rate):
    time = TIME + 0.29 * (TIME > 102)
    events = [100.1, 100.15, 104.9]
    got = load(xdf_file(gaze(time=time, rate=rate), markers(2, events, "abc", rate=10_000)))
    assert_array_equal(got.time, time)
    assert_array_equal(got.samples, SAMPLES)
    assert [marker.time for marker in got.markers] == events


def test_markers_from_another_clock_land_on_the_gaze_clock(load):
    got = load(xdf_file(gaze(offset=-50), markers(2, [7.5], ["été"], offset=44)))
    assert got.time[0] == 100
    assert got.markers == [(101.5, "été", "task")]


def test_numeric_event_codes_are_markers(load):
    codes = xdf_stream(2, stream_xml("triggers", 1, "Markers"), [101.0], [[12]])
    assert load(xdf_file(gaze(), codes)).markers == [(101, "12", "triggers")]


def test_a_trigger_line_gives_one_marker_for_each_pulse(load):
    xml = stream_xml("line", 1, "Markers", rate=200)
    line = xdf_stream(2, xml, TIME[:6], [[0], [3], [3], [0], [3], [4]])
    found = load(xdf_file(gaze(), line)).markers
    assert [marker[:2] for marker in found] == [(TIME[1], "3"), (TIME[4], "3"), (TIME[5], "4")]


def test_our_own_markers_are_told_from_labels(load):
    ours = markers(2, [101.0], ["internal"], name="lab_markers", source_id="streamgaze:1")
    assert load(xdf_file(gaze(), ours)).markers[0].stream.startswith("streamgaze")


def test_a_file_cut_in_mid_chunk_gives_its_intact_part_and_says_how_much(load):
    got = load(xdf_file(gaze())[:-500])
    assert_array_equal(got.samples, SAMPLES[:950])
    assert "a.xdf is cut off" in got.warnings[0]
    assert "4.7 s" in got.warnings[0]


def test_reading_resumes_after_damage_in_the_middle(load):
    data = bytearray(xdf_file(gaze()))
    at = data.index(b"\x43\xa5\x46\xdc", 20_000) + 16
    data[at : at + 20] = bytes(20)
    got = load(data)
    assert len(got.time) == 950
    assert_array_equal(got.samples[-100:], SAMPLES[-100:])
    assert "damaged" in got.warnings[0]


def test_another_format_named_xdf_is_called_that(load):
    with pytest.raises(StreamgazeError, match=r"a\.xdf: is not an XDF file"):
        load(b"time,x,y\n0,1,2\n")


def test_a_stream_that_restarted_is_one_recording(load):
    got = load(xdf_file(gaze(1, TIME[:500], SAMPLES[:500]), gaze(2, TIME[500:], SAMPLES[500:])))
    assert_array_equal(got.samples, SAMPLES)


def test_of_two_trackers_one_is_chosen_with_its_own_markers(load):
    data = xdf_file(
        gaze(1, source_id="a:"),
        gaze(2, samples=SAMPLES + 1, source_id="b:"),
        markers(3, [101.0], ["a's"], source_id="a:events"),
        markers(4, [102.0], ["b's"], source_id="b:events"),
        markers(5, [103.0], ["shared"]),
    )
    with pytest.raises(StreamgazeError, match=r"(?s)--stream.*'a:'.*'b:'"):
        load(data)
    got = load(data, stream="b:")
    assert_allclose(got.samples, SAMPLES + 1)
    assert [marker.label for marker in got.markers] == ["b's", "shared"]


def test_undeclared_pixels_are_refused_and_not_taken_for_damage(load):
    data = xdf_file(xdf_stream(1, stream_xml("gaze", ["x", "y"]), TIME, SAMPLES[:, :2] + 500))
    with pytest.raises(StreamgazeError, match="--screen and --distance"):
        load(data)
    assert np.isfinite(load(data, screen="53x30,1920x1080", distance=60).samples[:, :2]).all()
