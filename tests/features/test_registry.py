import numpy as np
import pytest

from streamgaze import StreamgazeError, WindowBuffer, simulate
from streamgaze.features import FAMILIES, Family, Inputs, encode, register


def a_window():
    gaze = simulate(4)
    return WindowBuffer(3).push(gaze.time, gaze.samples)[0]


def test_every_family_gives_a_finite_value_for_each_name():
    for family in FAMILIES.values():
        values = family.values(a_window())
        assert values.shape == (len(family.features),)
        assert np.isfinite(values).all()


def test_a_registered_family_is_encoded_beside_the_others():
    register(Family("own", ("own_length",), lambda window: np.array([window.length])))
    inputs = Inputs((), (), ("own_length", "fix_count"))
    expected = [3, FAMILIES["explicit"].named(a_window())["fix_count"]]
    assert encode([a_window()], inputs).features.tolist() == [expected]


def test_a_feature_name_has_one_owner():
    with pytest.raises(StreamgazeError, match="'explicit'"):
        register(Family("twin", ("fix_count",), lambda _: np.zeros(1)))
    with pytest.raises(StreamgazeError, match="no feature called 'absent'"):
        Inputs(features=("absent",))
