"""Gaze made by hand, so that the right answer is known."""

import numpy as np

from streamgaze import Preprocessing, WindowBuffer


def steady(seconds=8.1, rate=250, noise=0.0):
    """Both eyes on one point, a degree apart, with 4 mm pupils."""
    time = np.arange(round(seconds * rate)) / rate
    samples = np.tile([0.5, 0.0, 4.0, -0.5, 0.0, 4.0], (len(time), 1))
    return time, samples + np.random.default_rng(0).normal(0, noise, samples.shape)


def during(time, start, end):
    return (time >= start - 1e-9) & (time < end - 1e-9)


def first_window(time, samples, length=8, rate=250):
    return WindowBuffer(length, 100, Preprocessing(rate=rate)).push(time, samples)[0]
