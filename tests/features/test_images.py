import warnings

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from streamgaze import StreamgazeError, WindowBuffer, its_images, simulate
from streamgaze.features import Inputs, encode, expand

KINDS = {
    "walk": lambda noise: noise.cumsum(axis=0),
    "noise": lambda noise: noise,
    "ties": lambda noise: noise.round(),
    "mostly zeros": lambda noise: np.where(
        np.arange(len(noise))[:, None] < len(noise) // 8, noise, 0
    ),
    "far from zero": lambda noise: 1e3 + noise.cumsum(axis=0).round(1),
}


@pytest.fixture(scope="module")
def pyts_images():
    from benchmarks.peer import images

    return images


@pytest.mark.timeout(600)  # pyts compiles all of itself on import
@given(n=st.integers(48, 2100), kind=st.sampled_from(list(KINDS)), seed=st.integers(0, 999))
@example(n=48, kind="ties", seed=0)
@example(n=208, kind="walk", seed=0)
@example(n=392, kind="noise", seed=0)
@example(n=784, kind="ties", seed=0)
@example(n=1544, kind="mostly zeros", seed=0)
def test_images_equal_pyts(pyts_images, n, kind, seed):
    samples = KINDS[kind](np.random.default_rng(seed).normal(size=(n, 6)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pyts warns of tied quantiles, and flat images give 0 / 0
        expected = np.nan_to_num(pyts_images(samples))
    np.testing.assert_allclose(its_images(samples), expected, atol=1e-6)


@given(value=st.floats(-80, 80))
def test_a_constant_channel_gives_flat_images(value):
    samples = np.random.default_rng(0).normal(size=(2000, 6))
    samples[:, 2] = value
    images = its_images(samples)
    assert images.shape == (18, 48, 48)
    assert not images[2::6].any()
    np.testing.assert_allclose(np.ptp(images[::6], axis=(1, 2)), 2)


def test_blinks_are_closed_up_and_a_missing_pupil_costs_no_rows():
    samples = simulate(8, 250, state="internal").samples
    whole = its_images(samples[np.isfinite(samples[:, 0])])
    np.testing.assert_array_equal(its_images(samples), whole)
    samples[:, 2::3] = np.nan
    np.testing.assert_array_equal(its_images(samples)[::3], whole[::3])


@pytest.mark.parametrize("samples", [np.ones((47, 6)), np.full((99, 6), np.nan), np.ones((6, 99))])
def test_too_little_or_the_wrong_shape_is_an_error(samples):
    with pytest.raises(StreamgazeError):
        its_images(samples)


def test_the_network_sees_the_same_images():
    gaze = simulate(10, 250)
    windows = WindowBuffer(8, 1).push(gaze.time, gaze.samples)
    seen = expand(torch.from_numpy(encode(windows, Inputs()).factors))
    np.testing.assert_allclose(seen, [its_images(window) for window in windows], atol=1e-5)
    only = encode(windows, Inputs(channels=("right_x",), algorithms=("gadf",))).factors
    np.testing.assert_allclose(expand(only)[:, 0], seen[:, 15], atol=1e-5)
