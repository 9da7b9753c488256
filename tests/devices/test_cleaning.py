"""Simulated gaze with each fault of real trackers put in, against the same gaze without it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.live import Collector, Sender, by_name, until

import streamgaze
from streamgaze import Gaze, simulate
from streamgaze.analysis.checking.listening import listen
from streamgaze.analysis.checking.signal import inspect
from streamgaze.devices.cleaning import Cleaner
from streamgaze.devices.ordering import join
from streamgaze.features import detect_events
from streamgaze.features.inputs import FROZEN, LOW_QUALITY, LOW_RATE
from streamgaze.gaze import CHANNELS
from streamgaze.sources import open_source
from streamgaze.windows import WindowBuffer

XY = [0, 1, 3, 4]


def gaze(seconds=20, rate=120, seed=1):
    made = simulate(seconds, rate, seed=seed, block=10)
    return made.time + 100, made.samples


def clean(time, samples, cuts=()):
    cleaner = Cleaner()
    parts = [cleaner.push(*part) for part in zip(np.split(time, cuts), np.split(samples, cuts))]
    return *join([*parts, cleaner.flush()]), cleaner.warnings()


def in_bursts(time, samples, every=120, size=20, apart=1e-4):
    time = time.copy()
    for end in range(every, len(time) + 1, every):
        time[end - size : end] = time[end - 1] + apart * np.arange(size)
    return time, samples


def logged_at(time, samples, rate):
    ticks = time[0] + np.arange(round((time[-1] - time[0]) * rate)) / rate
    return ticks, samples[np.searchsorted(time, ticks + 1e-9) - 1]


def with_glitches(time, samples, share=0.02, length=1, columns=XY, seed=0):
    random, samples = np.random.default_rng(seed), samples.copy()
    places = np.arange(10, len(time) - 10, 4 * length)
    for at in random.choice(places, round(share * len(time)), replace=False):
        turn = random.uniform(0, 2 * np.pi)
        leap = random.uniform(10, 30) * np.array([np.cos(turn), np.sin(turn)] * 2)
        samples[at : at + length, columns] += leap[: len(columns)]
    return time, samples


@pytest.mark.parametrize("seed", range(12))
def test_long_blocks_are_cleaned_as_a_live_streams_chunks_are(seed):
    """Gaze that repeats itself now and then, and is slow for a while near the end of a block."""
    random, (time, samples) = np.random.default_rng(seed), gaze(60, 250, seed)
    held = random.random(len(time)) < [0, 0.002, 0.02][seed % 3]
    start = 9000 - 7 * seed
    held[start : start + 300] = np.arange(300) % 3 > 0
    samples = samples[np.maximum.accumulate(np.where(held, 0, np.arange(len(time))))]
    long, short = (clean(time, samples, range(size, len(time), size)) for size in (3000, 100))
    assert len(short[0]) < len(time)
    assert_array_equal(long[0], short[0])
    assert_array_equal(long[1], short[1])


@pytest.mark.parametrize("length", [1, 3, 6])
def test_many_glitches_at_once_are_bridged_as_they_are_one_by_one(length):
    time, samples = with_glitches(*gaze(120, 120), share=0.02, length=length)
    long, short = (clean(time, samples, range(size, len(time), size)) for size in (4999, 100))
    assert np.count_nonzero(np.abs(short[1] - samples) > 5) > 100
    assert_array_equal(long[1], short[1])


def predict(time, samples):
    return streamgaze.Predictor("default", step=1, device="cpu").push(time, samples)


def chances(time, samples):
    return [prediction.probabilities["internal"] for prediction in predict(time, samples)]


def table(path, time, samples, labels=None):
    labels = ["task"] * len(time) if labels is None else labels
    rows = (",".join(map(str, (t, *row, label))) for t, row, label in zip(time, samples, labels))
    path.write_text("\n".join([",".join(["time", *CHANNELS, "label"]), *rows]))
    return path


@pytest.mark.parametrize("rate", [30, 60, 120, 200, 1000])
@pytest.mark.parametrize("kind", ["plain", "rounded", "coarse", "jittery", "gaps", "noiseless"])
def test_good_gaze_passes_bit_for_bit(rate, kind):
    time, samples = gaze(30, rate)
    random = np.random.default_rng(0)
    if kind in ("rounded", "coarse"):
        samples = samples[:, [0, 1, 2] * 2].round(2 if kind == "rounded" else 1)
    elif kind == "jittery":
        time = time + random.uniform(-0.3, 0.3, len(time)) / rate
    elif kind == "gaps":
        sent = ~np.isnan(samples[:, 0]) & (random.random(len(time)) > 0.2)
        time, samples = time[sent], samples[sent]
    elif kind == "noiseless":
        ends = np.cumsum(0.3 * random.lognormal(0, 0.5, 200)) + 100
        samples = random.uniform(1, 9, (200, 6))[np.searchsorted(ends, time)]
    after = clean(time, samples)
    assert_array_equal(after[0], time)
    assert_array_equal(after[1], samples)
    assert after[2] == []


@pytest.mark.parametrize(("rate", "share"), [(60, 0.03), (200, 0), (1000, 0)])
def test_good_gaze_hardly_waits(rate, share):
    time, samples = gaze(2000 / rate, rate)
    cleaner = Cleaner()
    out = [len(cleaner.push(t[None], row[None])[0]) for t, row in zip(time, samples)]
    waiting = np.arange(1, len(time) + 1) - np.cumsum(out)
    assert (waiting > 0).mean() <= share
    assert waiting.max() <= 3


@given(st.integers(0, 10**6), st.sets(st.integers(0, 5)), st.sampled_from([1, 3, 40]))
def test_chunking_changes_nothing_and_time_keeps_rising(seed, faults, size):
    random = np.random.default_rng(seed)
    time, samples = gaze(3, random.choice([30, 60, 200]), seed)
    if 0 in faults:
        time, samples = with_glitches(time, samples, 0.05, random.integers(1, 4), [0, 1], seed)
        time, samples = with_glitches(time, samples, 0.05, random.integers(1, 4), [3, 4], seed + 1)
    if 1 in faults:
        samples[30:70, :2] = random.uniform(-20, 20, (40, 2))
    if 2 in faults:
        at = random.integers(60)
        samples[at : at + 25] = samples[at]
    if 3 in faults:
        time, samples = logged_at(time, samples, random.choice([90, 144, 240]))
    if 4 in faults:
        every = random.integers(2, 40)
        time, samples = in_bursts(time, samples, every, random.integers(2, every + 1))
    if 5 in faults:
        sent = np.repeat(random.random(len(time)) > 0.1, 7)[: len(time)]
        time, samples = time[sent], samples[sent].round(1)
    given_time, given_samples = time.copy(), samples.copy()
    cuts = np.cumsum(random.integers(0, size + 1, 3 * len(time)))
    whole, split = clean(time, samples), clean(time, samples, cuts[cuts < len(time)])
    for one, other in zip(whole, split):
        assert_array_equal(one, other)
    assert (np.diff(whole[0]) > 0).all()
    assert time[0] == whole[0][0] and whole[0][-1] <= time[-1]
    assert_array_equal(time, given_time)
    assert_array_equal(samples, given_samples)


def test_after_a_flush_it_is_as_good_as_new():
    first, second = in_bursts(*logged_at(*gaze(3, 30), 120)), with_glitches(*gaze(3))
    cleaner = Cleaner()
    cleaner.push(*first)
    cleaner.flush()
    assert cleaner.flush()[1].shape == (0, 6)
    for one, other in zip(join([cleaner.push(*second), cleaner.flush()]), clean(*second)):
        assert_array_equal(one, other)


def test_times_that_make_no_sense_pass_as_they_are():
    time, samples = gaze(2)
    time[[20, 50, 51, 90]] = np.nan, time[49], np.inf, 3.0
    assert_array_equal(clean(time, samples)[0], time)


def test_stamps_in_bursts_give_the_rate_and_the_saccades_of_even_stamps(tmp_path):
    even = gaze()
    read = streamgaze.read(table(tmp_path / "bursts.csv", *in_bursts(*even)))
    report = inspect(read, streamgaze.load_model("default"), source="", model_name="")
    assert (report.rate, report.gaps) == (pytest.approx(120, abs=0.2), 0)
    assert any("come in bursts" in warning for warning in report.warnings)
    found, wanted = (
        detect_events(WindowBuffer(19).push(*rows)[0]).saccades
        for rows in ((read.time, read.samples), even)
    )
    assert_allclose(found, wanted, atol=0.009)
    assert_allclose(chances(read.time, read.samples), chances(*even), atol=0.03)


@pytest.mark.parametrize(
    ("size", "apart"), [(2, 1e-5), (4, 1e-4), (8, 1e-3), (24, 1e-3), (120, 1e-5)]
)
def test_chunks_stamped_on_arrival_are_spread_out(size, apart):
    time, samples = gaze()
    after, _, warnings = clean(*in_bursts(time, samples, size, size, apart))
    assert_allclose(after[8 * size :], time[8 * size :] + (size - 1) * apart, atol=1e-6)
    assert "bursts" in warnings[0]


def test_samples_lost_in_the_pause_stay_a_gap():
    time, samples = gaze(3)
    sent = np.r_[:160, 220:360]
    after = clean(in_bursts(time, samples)[0][sent], samples[sent])[0]
    assert_allclose(after, time[sent], atol=0.004)


@pytest.mark.parametrize(("true", "logged"), [(30, 120), (60, 90), (60, 1000), (120, 144)])
def test_a_slow_signal_on_a_fast_clock_is_read_at_its_true_rate(true, logged, tmp_path):
    slow = gaze(20, true)
    read = streamgaze.read(table(tmp_path / "held.csv", *logged_at(*slow, logged)))
    report = inspect(read, streamgaze.load_model("default"), source="", model_name="")
    assert report.rate == pytest.approx(true, rel=0.02)
    assert f"logged at {logged} Hz but changes at only {true} Hz" in read.warnings[0]
    seen, wanted = (rows[~np.isnan(rows[:, 0])] for rows in (read.samples, slow[1]))
    assert_array_equal(seen, wanted[: len(seen)])
    assert len(seen) >= len(wanted) - 2
    differences = np.subtract(chances(read.time, read.samples), chances(*slow))
    assert np.abs(differences).mean() < (0.005 if logged % true == 0 else 0.05)


def test_repeats_of_uneven_length_are_dropped_too():
    time, samples = gaze(20, 57)
    lengths = np.random.default_rng(0).choice([1, 1, 1, 2, 2, 3], len(time))
    held = np.repeat(samples, lengths, axis=0)
    after = clean(np.linspace(time[0], time[-1], len(held)), held)[1]
    assert len(after) == pytest.approx(len(time), rel=0.03)


@pytest.mark.parametrize("true", [2, 10, 15])
def test_a_signal_too_slow_to_answer_is_unknown_on_any_clock(true):
    time, samples, _ = clean(*logged_at(*gaze(20, true), 200))
    assert {prediction.reason for prediction in predict(time, samples)} <= {LOW_RATE, LOW_QUALITY}


@pytest.mark.parametrize("logged", [60, 240])
def test_frozen_gaze_is_still_frozen(logged):
    time, samples = gaze(24, 60)
    samples[600:] = [1, 2, 4, 1, 2, 4]
    after = clean(*logged_at(time, samples, logged))
    assert len(after[0]) == pytest.approx(len(time), abs=3)
    assert predict(*after[:2])[-1].reason == FROZEN


@pytest.mark.parametrize(
    ("rate", "length", "columns"), [(30, 1, XY), (60, 2, XY), (200, 1, [3, 4]), (500, 8, XY)]
)
def test_glitches_give_the_clean_answer(rate, length, columns):
    good = gaze(30, rate)
    time, samples, warnings = clean(*with_glitches(*good, 0.01, length, columns))
    assert (np.abs(samples - good[1]) > 5).any(axis=1).mean() < 0.001 * length
    assert np.abs(np.subtract(chances(time, samples), chances(*good))).mean() < 0.02
    assert "glitches" in warnings[0]


def test_gaze_that_only_leaps_is_lost():
    time, samples = gaze()
    samples[:, XY] = np.random.default_rng(0).uniform(-20, 20, (len(time), 4))
    time, samples, warnings = clean(time, samples)
    assert {prediction.reason for prediction in predict(time, samples)} == {LOW_QUALITY}
    assert "counts as lost" in warnings[-1]


def test_labels_follow_their_samples(tmp_path):
    time, samples = logged_at(*gaze(40, 50), 500)
    labels = np.where(time % 2 < 1, "even", "odd")
    read = streamgaze.read(table(tmp_path / "held.csv", time, samples, labels))
    assert len(read.time) == pytest.approx(2000, abs=2)
    assert_array_equal(read.labels, np.where(read.time % 2 < 1, "even", "odd"))


def faulty(seconds):
    time, samples = logged_at(*with_glitches(*gaze(seconds, 30)), 120)
    return Gaze(*in_bursts(time - time[0], samples))


def test_a_live_check_gives_the_true_rate_and_the_causes():
    with Sender(faulty(10)) as sender, open_source(sender.url) as source:
        sender.send(10)
        until(source.wake.is_set)
        heard = listen(source, 1)
    assert (len(heard.time) - 1) / heard.duration == pytest.approx(30, rel=0.02)
    assert all(cause in " ".join(heard.warnings) for cause in ("bursts", "only 30 Hz"))


def test_a_recording_of_faulty_gaze_gives_the_answers_that_it_gave_live(tmp_path):
    seen, path = Collector(), tmp_path / "run.xdf"
    options = {"windows": 3, "record": path, "outputs": [seen]}
    with Sender(faulty(9)) as sender, streamgaze.Monitor(sender.url, **options):
        sender.play(3)
        until(lambda: seen.samples == len(sender.gaze.time))
    live = {p.elapsed: p.probabilities["internal"] for p in seen.windows() if p.probabilities}
    again = streamgaze.predict(path).dropna(subset="p_internal")
    assert len(live) > 10
    assert dict(zip(again.elapsed, again.p_internal)) == pytest.approx(live, abs=1e-5)
    assert len(by_name(path)["streamgaze_gaze"]["time_stamps"]) == len(sender.gaze.time)
