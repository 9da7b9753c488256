import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.steady import first_window, steady

from streamgaze import simulate
from streamgaze.features import FAMILIES

flow = FAMILIES["flow"].named


def moving(x):
    time, samples = steady(noise=0.01)
    samples[:, 0::3] += x(time)[:, None]
    return flow(first_window(time, samples, rate=60))


def test_jumps_are_counted_and_pursuit_is_not():
    steps, pursuit = moving(lambda t: 6 * ((t + 0.25) // 0.5 % 2)), moving(lambda t: 8 * t - 30)
    assert steps["jump_rate_2"] ** 2 == pytest.approx(2, rel=0.5)
    assert steps["jump_level_2"] > 0.8 and steps["turn_mean_2"] < -0.7
    assert pursuit["jump_rate_2"] < 0.01
    assert pursuit["glide_2"] == pytest.approx(64 / 68, abs=0.02)
    assert abs(steps["glide_2"]) < 0.1


@settings(max_examples=25)
@given(seed=st.integers(0, 999), lost=st.floats(0, 1), length=st.sampled_from([0.1, 1, 3]))
def test_any_window_gives_finite_values_that_ignore_position(seed, lost, length):
    gaze = simulate(3.1, 60, seed=seed)
    gaze.samples[gaze.time < 3 * lost] = np.nan
    here, there = (
        list(flow(first_window(gaze.time, gaze.samples + shift, length, 60)).values())
        for shift in (0, np.array([9, -5, 0, 9, -5, 0]))
    )
    assert np.isfinite(here).all()
    assert there == pytest.approx(here, abs=1e-5)
