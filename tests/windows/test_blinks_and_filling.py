import numpy as np
import pytest
from support.steady import during, first_window, steady

from streamgaze import explicit_features


def test_a_blink_is_removed_with_the_lid_movement_around_it():
    time, samples = steady(noise=0.01)
    samples[during(time, 3.96, 4.192), 1::3] -= 8
    samples[during(time, 4, 4.152)] = np.nan
    window = first_window(time, samples)
    np.testing.assert_allclose(window.blinks, [[4, 4.152]])
    assert np.flatnonzero(np.isnan(window.samples[:, 0]))[[0, -1]].tolist() == [988, 1050]
    features = explicit_features(window)
    assert (features["blink_count"], features["sac_count"]) == (1, 0)


@pytest.mark.parametrize(
    ("holes", "blinks"),
    [
        ([(2, 2.04)], []),
        ([(2, 4)], []),
        ([(0, 0.1), (7.9, 8.1)], [[0, 0.1], [7.9, 8]]),
        ([(2, 2.1), (2.12, 2.2)], [[2, 2.2]]),
        ([(2 + k / 10, 2.08 + k / 10) for k in range(10)], []),
    ],
    ids=["flicker", "lost tracking", "cut by the edges", "one in two parts", "slipping headset"],
)
def test_what_counts_as_a_blink(holes, blinks):
    time, samples = steady(noise=0.01)
    for hole in holes:
        samples[during(time, *hole)] = np.nan
    np.testing.assert_allclose(first_window(time, samples).blinks, np.reshape(blinks, (-1, 2)))


def test_a_lost_eye_follows_the_other_without_a_jump():
    time, samples = steady()
    samples[:, 0::3] += time[:, None]
    whole = samples.copy()
    samples[during(time, 2, 3), :3] = np.nan
    samples[during(time, 7, 9), 3:] = np.nan
    window = first_window(time, samples)
    np.testing.assert_allclose(window.samples, whole[:2000])
    assert (window.quality, len(window.blinks), window.binocular.sum()) == (1, 0, 1500)


@pytest.mark.parametrize("other", [np.nan, "copy"])
def test_one_gaze_point_is_no_blink_and_has_no_vergence(other):
    time, samples = steady(noise=0.01)
    samples[:, :3] = samples[:, 3:] if other == "copy" else other
    window = first_window(time, samples)
    np.testing.assert_array_equal(window.samples[:, :3], samples[:2000, 3:])
    assert (window.quality, len(window.blinks), window.binocular.any()) == (1, 0, False)


def test_only_short_holes_in_pupil_size_are_bridged():
    time, samples = steady(noise=0.001)
    samples[during(time, 1, 1.3), 2::3] = 0
    samples[during(time, 4, 6), 2::3] = np.nan
    window = first_window(time, samples)
    assert np.isnan(window.samples).sum(axis=0).tolist() == [0, 0, 500, 0, 0, 500]
    assert np.nanmin(window.samples[:, 2]) > 3.9
