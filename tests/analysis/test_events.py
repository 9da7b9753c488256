"""Eye events of whole recordings, on simulated gaze whose events are known, and against experts."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import streamgaze
from recipes.events import score
from streamgaze import Gaze, StreamgazeError
from streamgaze.cli import cli

ONSETS = np.arange(0.5, 9.6, 0.5)
AMPLITUDE, DURATION = 8.0, 0.04


def gaze_of(time, x, y=0.0):
    samples = np.full((len(time), 6), np.nan)
    samples[:, 0], samples[:, 1] = x, y
    return Gaze(time, samples)


def stepping(rate=500, noise=0.02, time=None):
    """Saccades to and fro at ``ONSETS``, with the velocity of half a cosine."""
    time = np.arange(0, 10, 1 / rate) if time is None else time
    progress = np.clip((time[:, None] - ONSETS) / DURATION, 0, 1)
    x = (1 - np.cos(np.pi * progress)) / 2 @ (AMPLITUDE * (-1.0) ** np.arange(len(ONSETS)))
    shake = np.random.default_rng(0).normal(0, noise, (2, len(time)))
    return gaze_of(time, x + shake[0], shake[1])


def kind(table, name):
    return table[table.kind == name]


@pytest.mark.parametrize("rate", [30, 60, 120, 250, 500, 1000, 2000])
@pytest.mark.parametrize("noise", [0, 0.02, 0.2])
def test_every_saccade_and_fixation_is_found_at_any_rate(rate, noise):
    table = streamgaze.events(stepping(rate, noise))
    saccades, fixations = kind(table, "saccade"), kind(table, "fixation")
    assert len(saccades) == len(ONSETS) and len(fixations) == len(ONSETS) + 1
    assert np.median(np.abs(saccades.start - ONSETS)) <= max(1 / rate, 0.008)
    assert np.median(saccades.amplitude) == pytest.approx(AMPLITUDE, abs=0.6 + noise)
    assert np.allclose(fixations.x, AMPLITUDE * (np.arange(len(fixations)) % 2), atol=0.2)
    assert not fixations.moving.any()
    if rate >= 250:
        peak = np.pi / 2 * AMPLITUDE / DURATION
        assert np.median(saccades.peak_velocity) == pytest.approx(peak, rel=0.08)


@pytest.mark.parametrize("rate", [60, 200, 1000])
def test_pursuit_and_head_turns_are_moving_fixations_and_no_saccades(rate):
    gaze = stepping(rate)
    gaze.samples[:, 1] += 20 * np.sin(2 * np.pi * 0.4 * gaze.time)  # up to 50° a second
    table = streamgaze.events(gaze)
    assert np.allclose(kind(table, "saccade").start, ONSETS, atol=0.02)
    assert kind(table, "fixation").moving.mean() > 0.8


def test_irregular_stamps_on_a_large_clock():
    time = np.cumsum(np.random.default_rng(1).uniform(0.001, 0.015, 1230))
    gaze = stepping(time=time)
    gaze.time = time + 1.7e9
    assert np.allclose(kind(streamgaze.events(gaze), "saccade").start - 1.7e9, ONSETS, atol=0.015)


def test_the_eyelid_makes_a_blink_and_no_saccades():
    time = np.arange(0, 3, 0.002)
    y = np.interp(time, [0.96, 1.0, 1.15, 1.2], [0, -12, -12, 0])
    y[(time >= 1) & (time < 1.15)] = np.nan
    table = streamgaze.events(gaze_of(time, 0.0, y))
    assert list(table.kind) == ["fixation", "blink", "fixation"]
    assert np.allclose(table.loc[1, ["start", "end"]].astype(float), [0.96, 1.2], atol=0.015)
    assert np.allclose(kind(table, "fixation").y, 0, atol=0.01)


def test_long_losses_and_missing_samples_are_no_blinks_and_dropouts_split_nothing():
    time = np.arange(0, 6, 0.005)
    x = np.where(((time > 1) & (time < 2)) | ((time > 5) & (time < 5.03)), np.nan, 1.0)
    arrived = ((time < 3) | (time > 3.2)) & ((time < 4) | (time > 4.08))
    table = streamgaze.events(gaze_of(time[arrived], x[arrived]))
    assert list(table.kind) == ["fixation"] * 3
    assert np.allclose(table[["start", "end"]], [[0, 1], [2, 3], [3.2, 6]], atol=0.011)


def test_a_lost_eye_and_a_stray_sample_make_no_saccade():
    gaze = gaze_of(np.arange(0, 4, 1 / 60), 0.0)
    gaze.samples[:, 3:5] = [3, 0]
    gaze.samples[60:120, :2] = np.nan
    gaze.samples[180, 1::3] = 9
    assert list(streamgaze.events(gaze).kind) == ["fixation"]


def test_no_event_crosses_a_jump_of_the_clock():
    one = stepping(120)
    gaze = Gaze(np.r_[one.time + 500, one.time], np.r_[one.samples, one.samples])
    saccades = kind(streamgaze.events(gaze), "saccade")
    assert np.allclose(saccades.start, np.r_[ONSETS + 500, ONSETS], atol=0.01)
    assert np.allclose(saccades.elapsed, np.r_[ONSETS, ONSETS + 10], atol=0.02)


@given(
    st.integers(0, 10**6), st.integers(1, 400), st.sampled_from([30, 200, 2000]), st.floats(0, 1)
)
def test_events_of_any_gaze_are_in_order_and_apart(seed, count, rate, lost):
    rng = np.random.default_rng(seed)
    x, y = np.cumsum(rng.standard_cauchy((2, count)) / 20, axis=1).clip(-89, 89)
    x[np.repeat(rng.random(count // 8 + 1) < lost, 8)[:count]] = np.nan
    gaze = gaze_of(np.arange(count) / rate, x, y)
    before = gaze.samples.copy()
    table = streamgaze.events(gaze)
    assert (table.duration > 0).all()
    assert (table.start.to_numpy()[1:] >= table.end.to_numpy()[:-1]).all()
    assert table[table.kind != "blink"][["x", "y"]].notna().all(axis=None)
    assert np.array_equal(before, gaze.samples, equal_nan=True)


def test_too_slow_a_tracker_is_refused():
    with pytest.raises(StreamgazeError, match="10 samples a second"):
        streamgaze.events(stepping(10))


def test_the_command_writes_the_same_table_and_replaces_no_recording(tmp_path):
    runner, recording = CliRunner(), tmp_path / "=p1.csv"
    streamgaze.formats.write_table(stepping(120), recording)
    written = pd.read_csv(io.StringIO(runner.invoke(cli, ["events", str(recording)]).stdout))
    table = streamgaze.events(recording)
    assert list(written) == list(table) and np.allclose(written.start, table.start)
    assert set(written.participant) == {"'=p1"}
    refused = runner.invoke(cli, ["events", str(recording), "--out", str(recording), "--force"])
    assert refused.exit_code == 1 and streamgaze.read(recording).duration > 9


def test_saccades_agree_with_experts_on_people_not_tuned_to(shared_data):
    held_out = [one for one in score.load(shared_data) if one.held_out]
    for data_set in score.ARCHIVES:
        coded = [one for one in held_out if one.data_set == data_set]
        scores = score.agreement(coded, [streamgaze.events(one.gaze) for one in coded])
        assert scores["saccade F1"] >= 0.94 and scores["onset error ms"] < 4
