import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.steady import during, first_window, steady

from streamgaze import Preprocessing, StreamgazeError, WindowBuffer, simulate


def troubled(seed):
    """Jitter, repeats, late samples, gaps, clock jumps, lost eyes and impossible values."""
    random = np.random.default_rng(seed)
    gaze = simulate(20, random.choice([30, 120, 500]), seed=seed)
    n = len(gaze.time)
    time = gaze.time + random.normal(0, 0.002, n) + random.choice([0, -3e3, 1.7e9])
    for at in random.integers(n, size=3):
        time[at:] += random.choice([-1000, -0.2, 0.3, 4, 15])
    time[random.integers(n, size=2)] = np.nan
    for at in random.integers(n, size=12):
        bad = random.choice([np.nan, np.inf, 1e300])
        gaze.samples[at : at + random.integers(40), random.integers(6)] = bad
    return time, gaze.samples


@given(
    seed=st.integers(0, 10_000),
    cuts=st.lists(st.floats(0, 1), max_size=40),
    rate=st.sampled_from([60, 250]),
    step=st.sampled_from([0.1, 0.25, 3, 5]),
)
def test_chunking_never_changes_a_window(seed, cuts, rate, step):
    time, samples = troubled(seed)
    whole = WindowBuffer(3, step, Preprocessing(rate=rate)).push(time, samples)
    buffer = WindowBuffer(3, step, Preprocessing(rate=rate))
    at = sorted(round(cut * len(time)) for cut in cuts)
    chunks = zip(np.split(time, at), np.split(samples, at))
    parts = [window for chunk in chunks for window in buffer.push(*chunk)]
    assert len(parts) == len(whole) > 0
    for a, b in zip(whole, parts):
        np.testing.assert_equal(astuple(a), astuple(b))
    assert np.all(np.diff([window.elapsed for window in whole]) > 0)


def test_single_samples_and_empty_chunks_are_taken():
    time, samples = steady(3.01)
    buffer = WindowBuffer(3)
    assert buffer.push([], []) == []
    assert sum(len(buffer.push(t, list(row))) for t, row in zip(time, samples)) == 1


def test_a_window_uses_nothing_from_its_end_on():
    gaze = simulate(9, 170)
    before = first_window(gaze.time, gaze.samples)
    gaze.samples[gaze.time >= 8] = 50
    np.testing.assert_equal(astuple(first_window(gaze.time, gaze.samples)), astuple(before))


def test_samples_on_the_grid_pass_unchanged_and_the_input_is_left_alone():
    time, samples = steady(noise=0.1)
    samples[2010] = np.inf
    np.testing.assert_array_equal(first_window(time + 1.7e9, samples).samples, samples[:2000])
    assert np.isinf(samples[2010]).all()


@pytest.mark.parametrize("rate", [30, 60, 170, 1000])
def test_resampling_follows_the_timestamps(rate):
    time, samples = steady(rate=rate)
    samples[:, 0] = time
    window = first_window(time, samples)
    assert (window.quality, window.source_rate) == pytest.approx((1, rate), rel=1e-3)
    np.testing.assert_allclose(window.samples[:-10, 0], np.arange(1990) / 250, atol=1e-3)


def test_a_faster_source_is_averaged_not_aliased():
    window = first_window(*steady(rate=1000, noise=1), rate=60)
    assert window.samples[:, 1].std() == pytest.approx((60 / 1000) ** 0.5, rel=0.15)


def test_the_first_sample_anchors_the_grid_even_if_lost():
    time, samples = steady(5)
    samples[:100] = np.nan
    windows = WindowBuffer(3, 0.5, skip=1).push(time + 100, samples)
    assert [(w.time, w.elapsed) for w in windows] == [(104, 4), (104.5, 4.5)]


def test_samples_stamped_a_little_early_are_dropped_and_counted():
    time, samples = steady(20, 200)
    time[100::200] -= 0.008
    buffer = WindowBuffer(8, 1)
    assert [w.elapsed for w in buffer.push(time, samples)] == list(range(8, 20))
    assert (buffer.dropped, buffer.segment) == (20, 0)


@pytest.mark.parametrize(("jump", "resumes"), [(-1000, 27.996), (60, 88)])
def test_a_clock_jump_starts_a_new_segment(jump, resumes):
    time, samples = steady(30)
    time[time >= 20] += jump
    windows = WindowBuffer(8, 1).push(time, samples)
    after = next(window for window in windows if window.segment == 1)
    assert (after.time, after.elapsed) == pytest.approx((28 + jump, resumes))
    assert [window.quality for window in windows] == [1] * 14


def test_a_gap_keeps_the_grid_and_is_neither_bridged_nor_a_blink():
    time, samples = steady(noise=0.01)
    kept = ~during(time, 2, 2.4)
    window = first_window(time[kept], samples[kept])
    assert (window.elapsed, window.quality, len(window.blinks)) == (8, 0.95, 0)
    assert np.isnan(window.samples[500:600]).all()


def test_reset_waits_for_a_whole_new_window_on_the_same_grid():
    time, samples = steady(20)
    buffer = WindowBuffer(3, 1)
    buffer.push(time[:1000], samples[:1000])
    buffer.reset()
    first = buffer.push(time[1600:], samples[1600:])[0]
    assert (first.elapsed, first.quality, first.segment) == (10, 1, 1)


def test_memory_is_bounded():
    time, samples = steady(10, 1000)
    buffer = WindowBuffer(8, 5)
    buffer.push(time, samples)
    tracemalloc.start()
    for k in range(1, 60):
        buffer.push(time + 10 * k, samples)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2_000_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WindowBuffer(0), "window"),
        (lambda: WindowBuffer(float("nan")), "window"),
        (lambda: WindowBuffer(8, 0), "step"),
        (lambda: WindowBuffer().push([0, 1], np.zeros((2, 3))), r"\(n, 6\)"),
        (lambda: WindowBuffer().push(*steady(1, 100_000)), "samples a second"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(StreamgazeError, match=message):
        call()
