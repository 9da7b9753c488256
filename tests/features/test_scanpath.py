import numpy as np
import pytest
from support.steady import during, first_window, steady

from streamgaze import explicit_features
from streamgaze.features import scanpath_features


def to_and_fro(rate=240, noise=0.0):
    """A shift of 4 degrees every half second, from 0.25 s on, right and left in turn."""
    time, samples = steady(rate=rate, noise=noise)
    samples[:, 0::3] += 4 * ((time[:, None] + 0.25) // 0.5 % 2)
    return time, samples


def test_features_worked_out_by_hand():
    features = scanpath_features(first_window(*to_and_fro(60), rate=60))
    expected = {
        "shift_rate": 2,
        "shift_median": np.log(4),
        "shift_std": 0,
        "shift_back": 15 / 16,
        "shift_level": 16 / 17,
        "kind_middle_right": 1,
        "kind_middle_up": 0,
        "hold_median": np.log(0.5),
        "hold_long": 7.5 / 8,
        "path_revisits": 15 / 16,
        "field_range_x": 4,
        "field_std_x": 2,
        "lid_rate": 0,
        "lost_share": 0,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("rate", "noise"), [(30, 0.02), (60, 0.2), (1000, 0.5)])
def test_shifts_are_found_through_head_movement_at_any_rate(rate, noise):
    time, samples = to_and_fro(rate, noise)
    samples[:, 1::3] += 12 * np.sin(2 * time)[:, None]  # up to 24 degrees a second
    features = scanpath_features(first_window(time, samples, rate=60))
    assert features["shift_rate"] == pytest.approx(2, abs=0.13)
    assert np.exp(features["shift_median"]) == pytest.approx(4, abs=0.3)
    assert features["hold_median"] == pytest.approx(np.log(0.5), abs=0.05)
    assert explicit_features(first_window(time, samples))["fix_duration_median"] < 0.3


def test_lost_tracking_changes_neither_the_blink_rate_nor_the_shift_rate():
    time, samples = to_and_fro(noise=0.01)
    for start in (0.9, 2.9, 4.9, 6.9):
        samples[during(time, start, start + 0.15)] = np.nan
    before = scanpath_features(first_window(time, samples, rate=60))
    samples[during(time, 4.05, 5.95)] = np.nan
    after = scanpath_features(first_window(time, samples, rate=60))
    assert after["lost_share"] == pytest.approx(0.25, abs=0.01)
    for name in ("lid_rate", "shift_rate"):
        assert after[name] == pytest.approx(before[name], rel=0.06)
