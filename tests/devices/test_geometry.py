import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from streamgaze import StreamgazeError
from streamgaze.devices import Layout, neon
from streamgaze.devices.geometry import degrees_vector, pinhole, vector_degrees


@given(st.floats(-45, 45), st.floats(-30, 30))
def test_a_camera_undoes_the_lens_model(azimuth, elevation):
    k1, k2, p1, p2, k3, k4, k5, k6 = lens = [-0.13, 0.109, -5e-4, 4e-4, 0, 0.17, 0.05, 0.025]
    vector = degrees_vector(np.array([azimuth]), np.array([elevation])).T
    x, y = vector[:2] / vector[2]
    r = x * x + y * y
    radial = (1 + k1 * r + k2 * r**2 + k3 * r**3) / (1 + k4 * r + k5 * r**2 + k6 * r**3)
    u = x * radial + 2 * p1 * x * y + p2 * (r + 2 * x * x)
    v = y * radial + 2 * p2 * x * y + p1 * (r + 2 * y * y)
    got = pinhole(890, 891, 810, 605, lens).degrees(890 * u + 810, 891 * v + 605)
    assert_allclose(np.ravel(got), [azimuth, elevation], atol=0.1)
    assert_allclose(np.ravel(vector_degrees(*vector)), [azimuth, elevation], atol=1e-9)


def test_angles_keep_growing_outside_the_picture():
    x = np.linspace(816, 2400, 50)
    assert (np.diff(neon.NEON_CAMERA.degrees(x, np.full(50, 600.0))[0]) > 0).all()


@pytest.mark.parametrize(
    ("folder", "camera"),
    [("neon_cloud", neon.NEON_CAMERA), ("invisible_cloud", neon.INVISIBLE_CAMERA)],
)
def test_typical_cameras_come_near_the_makers_own_angles(shared_data, folder, camera):
    path = shared_data / "formats" / "neon_export" / folder / "gaze.csv"
    rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(3, 4, 8, 9))
    error = neon.degrees(rows[:, :2], camera) - rows[:, 2:]
    assert np.abs(error.mean(axis=0)).max() < 2.5
    assert error.std(axis=0).max() < 0.2


@pytest.mark.parametrize(
    "screen",
    ["53x30cm,1920x1080px", "1920x1080, 530 X 300 mm", "0.53x0.3m:1920x1080", (53, 30, 1920, 1080)],
)
def test_a_screen_is_understood_however_it_is_written(screen):
    layout = Layout(screen=screen, distance="600 mm")
    assert (*layout.size_cm, *layout.pixels, layout.distance_cm) == pytest.approx(
        (53, 30, 1920, 1080, 60)
    )


@pytest.mark.parametrize(
    "hint",
    [
        {"screen": "24"},
        {"screen": "0.53x0.3"},
        {"screen": (53, 30, 1920)},
        {"distance": 600},
        {"distance": "0.6"},
        {"unit": "furlong"},
        {"time_unit": "frames"},
        {"columns": "eye=3"},
        {"columns": "x"},
    ],
)
def test_a_hint_that_cannot_be_right_names_its_option(hint):
    with pytest.raises(StreamgazeError, match="--" + next(iter(hint)).replace("_", "-")):
        Layout(**hint)
