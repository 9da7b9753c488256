import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgaze.devices.ordering import Ordering, join


def through(time, horizon=0.0, cuts=()):
    ordering = Ordering(1)
    time = np.array(time, float)
    rows = np.arange(len(time), dtype=float)[:, None]
    pieces = zip(np.split(time, cuts), np.split(rows, cuts))
    time, rows = join([*(ordering.push(*piece, horizon) for piece in pieces), ordering.flush()])
    return time.tolist(), rows[:, 0].tolist(), ordering


def test_slightly_late_samples_are_dropped_and_counted_and_are_no_new_clock():
    time = np.arange(4000) / 200
    time[100::200] -= 0.008
    kept, _, ordering = through(time)
    assert len(kept) == 3980
    assert np.diff(kept).min() > 0
    assert (ordering.late, ordering.jumps) == (20, 0)
    assert ordering.warnings() == ["Samples dropped for a timestamp before the previous one: 20."]


def test_a_horizon_reorders_what_comes_within_it():
    kept, rows, ordering = through([1.0, 1.05, 1.02, 1.05, 1.3, 1.1], horizon=0.1)
    assert (kept, rows) == ([1.0, 1.02, 1.05, 1.3], [0, 2, 1, 4])
    assert (ordering.reordered, ordering.repeated, ordering.late) == (1, 1, 1)


@pytest.mark.parametrize("horizon", [0.0, 0.1])
def test_a_clock_set_back_loses_nothing(horizon):
    time = np.arange(8000) / 200
    time[4000:] -= 1000
    kept, _, ordering = through(time, horizon)
    assert kept == time.tolist()
    assert "new segment: 1" in ordering.warnings()[0]


@pytest.mark.parametrize(
    ("off", "horizon"), [(0.3, 0.0), *itertools.product([2, 8, 1e6, -2, -1e6], [0.0, 0.1])]
)
def test_stray_stamps_cost_no_other_sample(off, horizon):
    time = np.arange(400) / 100
    strays = [100, 200, 201, 202] if abs(off) > 1 else [100]
    sent = time + off * np.isin(np.arange(400), strays)
    kept, _, ordering = through(sent, horizon, cuts=range(400))
    assert (ordering.stray, ordering.jumps) == (len(strays), 0)
    assert kept == np.delete(time, strays).tolist()
    assert [t for stamps, _ in ordering.rejected for t in stamps] == [*sent[strays]]


steps = st.sampled_from([0.01, 0.01, 0.01, 0, -0.02, -0.2, -3, 20, np.nan, np.inf])


@given(st.lists(steps, max_size=80), st.lists(st.integers(0, 80)), st.sampled_from([0, 0.05]))
def test_chunking_changes_nothing(steps, cuts, horizon):
    steps = np.array(steps, float)
    time = np.where(np.isfinite(steps), np.cumsum(np.nan_to_num(steps, posinf=0)), steps)
    whole, pieces = through(time, horizon), through(time, horizon, sorted(cuts))
    assert whole[:2] == pieces[:2]
    assert whole[2].warnings() == pieces[2].warnings()
    assert (np.diff(whole[0]) <= 0).sum() <= whole[2].jumps
