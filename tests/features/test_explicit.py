import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from support.steady import during, first_window, steady

from streamgaze import explicit_features, simulate
from streamgaze.features import detect_events, scanpath_features
from streamgaze.features.explicit import EXPLICIT
from streamgaze.features.summaries import summarise
from streamgaze.features.vergence import enclosing_circle


def test_features_worked_out_by_hand():
    """Two saccades of 200 deg/s, 8 deg right at 2 s and 4 deg up at 5 s; a blink at 6 s."""
    time, samples = steady()
    samples[:, 0::3] += np.interp(time, [2, 2.04], [0, 8])[:, None]
    samples[:, 1::3] += np.interp(time, [5, 5.02], [0, 4])[:, None]
    samples[:, 2] = np.where(time < 4, 3, 5)
    samples[during(time, 6, 6.2)] = np.nan
    features = explicit_features(first_window(time, samples))
    # A saccade moves 0.8 deg a sample, and I-DT allows the two ranges 2 deg between them, so the
    # first three fixations each take in 1.6 deg of a saccade. The blink and its margins blank
    # samples 1488 to 1562.
    fixations = np.array([503, 1251 - 508, 1488 - 1253, 2000 - 1563]) / 250
    # Speed over five samples passes 40 deg/s from one sample before a saccade to one after.
    saccades = np.array([13, 8]) / 250
    expected = {
        "fix_count": 4,
        "fix_total": fixations.sum(),
        "fix_duration_median": (2.012 + 1.748) / 2,
        "fix_duration_min": 0.94,
        "fix_duration_max": 2.972,
        "sac_count": 2,
        "sac_total": saccades.sum(),
        "sac_duration_std": 0.01,
        "sac_amplitude_mean": 6,
        "sac_amplitude_range": 4,
        "sac_amplitude_skew": 0,
        "sac_peak_velocity_max": 200,
        "fix_sac_ratio": fixations.sum() / (fixations.sum() + saccades.sum()),
        "blink_count": 1,
        "blink_total": 0.2,
        "blink_duration_std": 0,
        "pupil_left_mean": (1000 * 3 + 925 * 5) / 1925,
        "pupil_left_median": 3,
        "pupil_left_range": 2,
        "pupil_right_kurtosis": 0,
        "verg_disparity_mean": 1,
        "verg_horizontal_mean": 1,
        "verg_horizontal_std": 0,
        "verg_tilt_mean": 0,
        "verg_centroid_mean": 1,
        "verg_circle_mean": 1,
        # The radii sum to 1.6 in three fixations, and to the floor of 0.01 in the last.
        "verg_circle_norm_mean": (3 / 1.6 + 100) / 4,
    }
    assert len(features) == 75
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_vergence_of_eyes_that_are_apart_on_both_axes():
    time, samples = steady()
    samples[:, :2], samples[:, 3:5] = (-3, 0), (0, 4)
    features = explicit_features(first_window(time, samples))
    names = ("disparity", "horizontal", "tilt", "centroid", "circle", "circle_norm")
    assert [features[f"verg_{name}_mean"] for name in names] == pytest.approx(
        [5, -3, 53.130102, 5, 5, 500]
    )


@given(arrays(float, st.integers(3, 60), elements=st.integers(-20, 20)).filter(np.std))
def test_summaries_equal_scipy(values):
    out = np.zeros(8)
    summarise(values.copy(), out)
    functions = (np.mean, np.std, np.median, np.max, np.min, np.ptp, stats.kurtosis, stats.skew)
    np.testing.assert_allclose(out, [function(values) for function in functions], atol=1e-9)


@given(arrays(float, st.tuples(st.just(2), st.integers(1, 9)), elements=st.integers(-4, 4)))
def test_the_circle_encloses_every_point_and_no_smaller_one_does(points):
    *centre, radius = enclosing_circle(*points)
    assert np.hypot(*(points.T - centre).T).max() == pytest.approx(radius, abs=1e-6)
    for nudge in itertools.product((-1e-3, 0, 1e-3), repeat=2):
        assert np.hypot(*(points.T - centre - nudge).T).max() >= radius - 1e-6


@given(
    runs=st.lists(
        st.tuples(st.integers(1, 150), arrays(float, 6, elements=st.floats() | st.floats(-9, 9))),
        min_size=1,
        max_size=20,
    ),
    source=st.sampled_from([2, 30, 250]),
    rate=st.sampled_from([10, 60, 250]),
)
def test_features_are_finite_for_every_input(runs, source, rate):
    time, samples = steady(4, source)
    samples = np.resize(np.concatenate([np.tile(row, (n, 1)) for n, row in runs]), samples.shape)
    window = first_window(time, samples, 3, rate)
    values = EXPLICIT.named(window) | scanpath_features(window)
    assert np.isfinite(np.float32(list(values.values()))).all()


@pytest.mark.parametrize("rate", [30, 60, 120])
def test_slow_trackers_give_the_same_fixations_and_no_empty_events(rate):
    slow, fast = (simulate(9, r, seed=2) for r in (rate, 250))
    events = detect_events(first_window(slow.time, slow.samples, rate=rate))
    expected = detect_events(first_window(fast.time, fast.samples))
    assert len(events.fixations) == pytest.approx(len(expected.fixations), abs=3)
    assert all((np.diff(spans) > 0).all() for spans in events)
    assert len(events.saccades) > 10
