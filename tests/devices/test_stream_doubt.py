"""A stream's unit and its lost samples come from the data or the user, and are never guessed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support.recordings import stream_xml, wander

from streamgaze import StreamgazeError
from streamgaze.devices import Layout, streams
from streamgaze.gaze import Tracker

TIME, SAMPLES = wander(1200)
PATH = SAMPLES[:, :2]
CROSS = np.random.default_rng(1).normal(0, 0.1, (1200, 2))
BLINKS = np.r_[100:130, 500:530, 900:930]
SCREEN = {"screen": "48x27cm,1920x1080px", "distance": 57}


def decoder(labels="xy", about="", **hints):
    header = streams.Stream.from_xml(stream_xml("gaze", list(labels), about=about))
    return streams.decoder(header, Layout(**hints))


def push(decoding, rows, size=20, start=0):
    """The left eye's positions that were passed on, and the refusals."""
    passed, refusals = [np.empty((0, 2))], []
    for at in range(0, len(rows), size):
        chunk = rows[at : at + size]
        try:
            passed.append(decoding.push(start + TIME[at : at + size], chunk)[1][:, :2])
        except StreamgazeError as error:
            refusals.append(str(error))
    return np.concatenate(passed), refusals


def blinking(path, code):
    path = path.copy()
    path[BLINKS] = code
    return path


@pytest.mark.parametrize(
    "rows",
    [np.radians(PATH), PATH / 50 + 0.5, PATH / 12, CROSS, PATH * 40 + 900, PATH * 2 + 50],
    ids=["radians", "fractions", "norm", "a cross", "pixels", "percent"],
)
def test_values_of_an_unknown_unit_are_never_passed_on(rows):
    passed, refusals = push(decoder(), blinking(rows, -999))
    assert not len(passed)
    assert all("--unit" in refusal for refusal in refusals)


def test_degrees_are_passed_on_once_they_are_plain_and_from_then_on():
    decoding = decoder()
    assert not len(push(decoding, CROSS)[0])
    assert_array_equal(push(decoding, PATH, start=10)[0][-1000:], PATH[-1000:])
    assert_array_equal(push(decoding, CROSS, start=20)[0], CROSS)


def test_what_seemed_degrees_is_refused_for_good_once_it_cannot_be():
    decoding = decoder(**SCREEN)
    assert len(push(decoding, CROSS * 40)[0]) > 1000
    assert "--unit" in push(decoding, PATH * 40, start=10)[1][-1]
    assert not len(push(decoding, CROSS * 40, start=20)[0])


def test_fractions_that_roam_over_a_given_screen_are_fractions():
    fractions = np.tan(np.radians(PATH)) * 57 / [48, -27] + 0.5
    assert_allclose(push(decoder(**SCREEN), fractions)[0][-900:], PATH[-900:], atol=0.2)


@pytest.mark.parametrize("code", [(0, 0), (-1, -1), (9, 9), (-32768, -32768)])
def test_a_usual_code_is_lost_gaze(code):
    assert_array_equal(push(decoder(), blinking(PATH, code))[0], blinking(PATH, np.nan))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(2, 400), st.sampled_from([(0, 0), (-23.8, 14.0)]))
def test_any_fixed_code_is_learnt_whatever_the_chunking(size, code):
    got = push(decoder(unit="deg"), blinking(PATH, code), size)[0]
    assert_array_equal(got, push(decoder(unit="deg"), blinking(PATH, code), 1200)[0])
    assert_array_equal(got[104:], blinking(PATH, np.nan)[104:])


def test_coarsely_rounded_gaze_may_rest_on_zero():
    rounded = np.r_[[[0.1, 0.1]], CROSS[1:].round(1)]
    assert (rounded == 0).all(axis=1).mean() > 0.1
    assert_array_equal(push(decoder(unit="deg"), rounded, 7)[0], rounded)


@pytest.mark.parametrize(
    ("label", "good", "bad"),
    [("valid", 1, 0), ("confidence", 0.9, 0.2), ("confidence", 90, 20), ("blink", 0, 1)],
)
def test_a_flag_is_honoured(label, good, bad):
    rows = np.c_[PATH, blinking(np.full(1200, good, float), bad)]
    assert_array_equal(push(decoder(["x", "y", label]), rows)[0], blinking(PATH, np.nan))


def test_our_own_stream_is_read_back_exactly_whatever_the_options():
    desc = streams.describe_gaze(Tracker())
    about = "<acquisition><streamgaze_version>1</streamgaze_version></acquisition>"
    rows = np.c_[blinking(CROSS, 0), np.full((1200, 4), np.nan)]
    own = decoder(desc["channels"]["channel"], about, unit="rad", origin="centre")
    assert_array_equal(push(own, rows)[0], rows[:, :2])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("xyz", "point in space"),
        ([{"label": axis, "unit": "meters"} for axis in ("x", "y", "other")], "in 'meters'"),
    ],
)
def test_lengths_that_look_like_degrees_are_not_taken_for_them(labels, cause):
    passed, refusals = push(decoder(labels), SAMPLES[:, :3])
    assert not len(passed)
    assert cause in refusals[-1]
    assert_allclose(push(decoder(labels, unit="deg"), SAMPLES[:, :3])[0], PATH)
