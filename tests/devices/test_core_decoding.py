from itertools import pairwise

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.recordings import capture, eye_frames, gaze_datum, wander

from streamgaze.devices.ordering import join
from streamgaze.devices.pupil_core import CoreDecoder, Relay, annotation


def decode(datums, cuts=()):
    decoder = CoreDecoder()
    edges = [0, *sorted(cuts), None]
    parts = [decoder.push(datums[a:b]) for a, b in pairwise(edges)]
    return (*join([*parts, decoder.flush()]), decoder)


def with_losses(rate):
    time, samples = wander(300, rate)
    samples[50:90, :3] = samples[150:200, 3:] = samples[240:260] = np.nan
    return time, samples


@pytest.mark.parametrize("rate", [30, 60, 120, 200])
def test_doubled_and_disordered_gaze_gives_each_frame_once(rate):
    time, samples = with_losses(rate)
    datums = capture(eye_frames(time, samples))
    assert {d["topic"] for d in datums} == {"gaze.3d.0.", "gaze.3d.1.", "gaze.3d.01."}
    assert np.diff([d["timestamp"] for d in datums]).min() < -8 / rate
    decoded = decode(datums)
    assert_array_equal(decoded[0], time)
    assert_array_equal(decoded[1], samples)
    assert decoded[2].warnings() == []


@pytest.mark.parametrize("phase", [0.1, 0.5, 0.9])
def test_cameras_out_of_phase_are_paired_at_the_camera_rate(phase):
    time, samples = wander()
    got_time, got, _ = decode(capture(eye_frames(time, samples, phase / 200)))
    assert_allclose(np.diff(got_time[1:-1]), 1 / 200, atol=1e-9)
    assert not np.isnan(got[1:-1]).any()
    assert_array_equal(got[~np.isnan(got[:, 3]), 3], samples[:, 3])


@given(st.lists(st.integers(0, 600)), st.sampled_from([0, 0.003, 0.007]), st.integers(0, 9))
def test_chunking_changes_nothing(cuts, phase, seed):
    frames = eye_frames(*with_losses(120), phase)
    rng = np.random.default_rng(seed)
    for frame in frames[400:]:
        frame["timestamp"] -= 1000
    datums = capture([frame for frame in frames if rng.random() > 0.05])
    for whole, pieces in zip(decode(datums)[:2], decode(datums, cuts)):
        assert_array_equal(whole, pieces)


def test_integer_and_text_keys_give_the_same_samples():
    time, samples = wander(40)
    for key in (int, str):
        packed = [msgpack.packb(d) for d in capture(eye_frames(time, samples), key)]
        assert_array_equal(decode(packed)[1], samples)


def test_a_camera_that_never_delivers_leaves_its_eye_missing():
    time, samples = wander(40)
    _, got, _ = decode(capture([f for f in eye_frames(time, samples) if f["id"] == 0]))
    assert np.isnan(got[:, :3]).all()
    assert_array_equal(got[:, 3:], samples[:, 3:])


def test_impossible_pupils_are_masked_and_their_positions_kept():
    time, samples = wander(40)
    samples[[5, 9], 2] = 15, 30
    _, got, decoder = decode(capture(eye_frames(time, samples)))
    assert decoder.tracker.pupil_mm
    assert np.flatnonzero(np.isnan(got).any(axis=1)).tolist() == [5, 9]
    assert_array_equal(got[:, :2], samples[:, :2])


def test_two_dimensional_gaze_is_one_point_with_pupils_in_pixels():
    bases = [{"id": e, "timestamp": 1.0, "confidence": 1, "diameter": 40 + e} for e in (0, 1)]
    datum = {"timestamp": 1.0, "confidence": 1, "norm_pos": [0.6, 0.7], "base_data": bases}
    _, (sample,), decoder = decode([datum])
    assert_allclose(sample, [9.4, 10.3, 41, 9.4, 10.3, 40], atol=0.15)
    assert not decoder.tracker.pupil_mm


junk = st.recursive(
    st.none()
    | st.floats()
    | st.integers(-5, 2**64 - 1)
    | st.text(max_size=3)
    | st.binary(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "0"]), inner)
    ),
)


@given(junk, st.sampled_from([None, "base_data", "gaze_normals_3d", "timestamp", "confidence"]))
def test_a_malformed_datum_spoils_no_other(value, field):
    time, samples = wander(20)
    datums = capture(eye_frames(time, samples))
    _, got, _ = decode([*datums, datums[-1] | {field: value} if field else value])
    assert_array_equal(got[:19], samples[:19])


def test_malformed_datums_are_counted():
    assert decode([b"\xc1", b"", {}, 7])[2].warnings() == ["Malformed gaze datums skipped: 4."]


def relay_rows(datums):
    rows = np.full((len(datums), len(Relay.CHANNELS)), np.nan)
    for row, datum in zip(rows, datums):
        row[:3] = datum["confidence"], *datum["norm_pos"]
        for base in datum["base_data"]:
            row[3 + 5 * base["id"] :][:5] = *base["normal"], base["diameter"], base["diameter_3d"]
    return np.array([datum["timestamp"] for datum in datums]), rows


def test_the_relay_stream_is_undoubled_too():
    time, samples = with_losses(120)
    stamps, rows = relay_rows(capture(eye_frames(time, samples, 0.002)))
    relay = Relay(list(Relay.CHANNELS))
    parts = [relay.push(stamps[i : i + 7], rows[i : i + 7]) for i in range(0, len(rows), 7)]
    got_time, got = join([*parts, relay.flush()])
    assert np.diff(got_time).min() > 0
    assert len(got) == pytest.approx(len(time), rel=0.03)
    for column in (0, 3):
        assert set(got[:, column][~np.isnan(got[:, column])]) == set(
            samples[:, column][~np.isnan(samples[:, column])]
        )


def test_a_datum_without_its_parts_takes_the_eye_from_its_topic():
    datum = gaze_datum(eye_frames([1.0], np.array([[1, 2, 4, 3, 4, 4]]))[:1])
    del datum["base_data"]
    assert_array_equal(decode([datum])[1], [[np.nan] * 3 + [3, 4, np.nan]])


def test_our_own_annotations_are_told_apart():
    assert annotation({"label": "streamgaze:internal", "timestamp": 1}).is_ours
    assert annotation({"label": "internal", "timestamp": 1}) == (1.0, "internal", "annotations")


@pytest.mark.parametrize("apart", [0.1, 0.5])
@pytest.mark.parametrize("stall", range(40, 44))
def test_a_decoder_that_is_told_of_a_stall_pairs_the_eyes_as_the_live_one_did(stall, apart):
    count = np.arange(100)
    frames = np.zeros((100, 9))
    frames[:, 0], frames[:, 1] = (count // 2 + apart * (count % 2)) / 30, count % 2
    frames[:, [2, 5]], frames[:, 3] = 1, count / 200
    live = CoreDecoder()
    before = join([live.push_frames(frames[:stall]), live.flush()])
    expected = join([before, live.push_frames(frames[stall:]), live.flush()])
    later = CoreDecoder(flushed=before[0][-1:])
    for found, wanted in zip(join([later.push_frames(frames), later.flush()]), expected):
        assert_array_equal(found, wanted)
