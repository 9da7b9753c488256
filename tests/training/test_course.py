from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgaze import WindowBuffer, simulate
from streamgaze.features.course import COURSE_FEATURES, course_values


def window_of(samples):
    gaze = simulate(9, 100)
    return replace(WindowBuffer().push(gaze.time, gaze.samples)[0], samples=samples)


def test_values_worked_out_by_hand():
    samples = np.tile([0.0, 0, 4], (2000, 2))
    samples[1000:, [0, 3]] = 3
    samples[1600:, [2, 5]] = 5
    found = dict(zip(COURSE_FEATURES, course_values(window_of(samples)), strict=True))
    assert found["course_x_reach_q95"] == pytest.approx(np.log(1.5 + 0.05))
    assert (
        found["course_x_apart_under_4"]
        == found["course_x_apart_under_0.5"]
        == pytest.approx(0.5**0.5)
    )
    assert found["course_y_apart_under_0.5"] == 1
    assert found["course_level_move_1000ms_q90"] == pytest.approx(np.log(3.05 / 0.05))
    assert (found["pupil_part_4"], found["pupil_part_5"], found["pupil_swing"]) == (0, 2.5, 2.5)


@given(st.integers(0, 999), st.sampled_from([0, 0.5, 0.999, 1]))
def test_finite_and_free_of_position_and_pupil_unit(seed, lost):
    rng = np.random.default_rng(seed)
    samples = rng.uniform(1, 9, (2000, 6))
    samples[rng.random(2000) < lost] = np.nan
    values = course_values(window_of(samples))
    assert np.isfinite(values).all()
    moved = samples * [1, 1, 30, 1, 1, 30] + [5, -3, 0, 5, -3, 0]
    assert course_values(window_of(moved)) == pytest.approx(values, abs=1e-9)
