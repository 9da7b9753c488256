import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from streamgaze import StreamgazeError, emulate
from streamgaze.training.head_movement import (
    PRESETS,
    Head,
    draw_pose,
    quaternion,
    turn_head,
    vergence_depth,
)

NAN = np.nan
angles = st.floats(-20, 20)
poses = st.tuples(angles, angles, angles).map(np.array)
heads = st.builds(Head, st.floats(0.058, 0.068), st.floats(0.08, 0.10))
depths = st.floats(0.3, 10)


def looking_at(point, head):
    """One binocular sample of eyes that converge on a point."""
    row = []
    for side in (-1, 1):
        x, y, z = point - np.array([side * head.separation / 2, 0, head.offset])
        row += [np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(y, np.hypot(x, z))), 3.0]
    return np.array([row])


def point_ahead(azimuth, elevation, depth, head):
    x, y = depth * np.tan(np.radians([azimuth, elevation]))
    return np.array([x, y, depth + head.offset])


def rotation(pose):
    return Rotation.from_euler("YXZ", pose * [1, -1, 1], degrees=True)


def test_worked_example():
    pose = np.array([10.0, 5, 3])
    assert quaternion(pose) == pytest.approx([0.994806, -0.041159, 0.088180, 0.029853], abs=1e-6)
    both = np.array([[12.407419, 4.652879, 3, 6.465932, 4.733478, 4]])
    expected = [0.952746, -0.922033, 3, -5.059283, -0.918568, 4]
    assert turn_head(both, pose, Head(), distance=0.6)[0] == pytest.approx(expected, abs=2e-6)
    assert turn_head(both, pose, Head())[0] == pytest.approx(expected, abs=2e-6)
    one = np.array([[9.462322, 4.699119, 3, NAN, NAN, NAN]])
    assert turn_head(one, pose, Head())[0, :2] == pytest.approx([-2.058933, -0.921565], abs=2e-6)


@pytest.mark.parametrize(("distance", "azimuth"), [(1e9, -10), (0.6, -11.488668)])
def test_turning_right_moves_gaze_left(distance, azimuth):
    ahead = np.array([[0, 0, 3, NAN, NAN, NAN]])
    turned = turn_head(ahead, np.array([10.0, 0, 0]), Head(), distance=distance)
    assert turned[0, :2] == pytest.approx([azimuth, 0], abs=1e-6)


@given(st.lists(st.floats(-60, 60), min_size=6, max_size=6), heads, depths, st.booleans())
def test_no_rotation_changes_nothing(row, head, depth, head_mounted):
    samples = np.array([row])
    turned = turn_head(samples, np.zeros(3), head, head_mounted=head_mounted, distance=depth)
    assert turned == pytest.approx(samples, abs=1e-10)


@given(angles, angles, depths, poses, heads)
def test_rays_still_meet_where_scipy_puts_the_target(azimuth, elevation, depth, pose, head):
    point = point_ahead(azimuth, elevation, depth, head)
    turned = turn_head(looking_at(point, head), pose, head, distance=depth)
    assert turned == pytest.approx(looking_at(rotation(pose).inv().apply(point), head), abs=1e-10)


@given(angles, angles, depths, poses, heads)
def test_the_inverse_rotation_undoes_it(azimuth, elevation, depth, pose, head):
    point = point_ahead(azimuth, elevation, depth, head)
    samples = looking_at(point, head)
    back = rotation(pose).inv().as_euler("YXZ", degrees=True) * [1, -1, 1]
    new_depth = rotation(pose).inv().apply(point)[2] - head.offset
    turned = turn_head(samples, pose, head, distance=depth)
    assert turn_head(turned, back, head, distance=new_depth) == pytest.approx(samples, abs=1e-9)


@given(angles, angles, depths, heads)
def test_vergence_gives_the_depth(azimuth, elevation, depth, head):
    samples = looking_at(point_ahead(azimuth, elevation, depth, head), head)
    assert vergence_depth(samples, head.separation) == pytest.approx(depth)
    assert vergence_depth(samples[:, [3, 4, 5, 0, 1, 2]], head.separation) == 10


def test_screen_gaze_is_never_triangulated():
    samples = np.array([[6.0, 0, 3, 0, 0, 3]])
    pose = np.array([10.0, 0, 0])
    turned = turn_head(samples, pose, Head(), head_mounted=False)
    assert (turned == turn_head(samples, pose, Head(), head_mounted=False, distance=0.6)).all()
    x, _, z = rotation(pose).inv().apply([0, 0, 0.69]) - [0.032, 0, 0.09]
    assert turned[0, 3] == pytest.approx(np.degrees(np.arctan2(0.032 + 0.6 * x / z, 0.6)))


@given(st.integers(0, 2**32), st.sampled_from(list(PRESETS)), st.booleans())
def test_pupils_and_gaps_pass_through_and_a_seed_repeats(seed, preset, head_mounted):
    rng = np.random.default_rng(seed)
    samples = rng.uniform(-10, 10, (200, 6))
    samples[rng.random(200) < 0.2, :3] = samples[rng.random(200) < 0.2, 3:] = NAN
    time, before = 500 + np.arange(200) / 50, samples.copy()
    turned = emulate(time, samples, preset, seed=seed, head_mounted=head_mounted, distance=0.6)
    np.testing.assert_array_equal(samples, before)
    np.testing.assert_array_equal(np.isnan(turned), np.isnan(samples))
    np.testing.assert_array_equal(turned[:, [2, 5]], samples[:, [2, 5]])
    assert np.nanmax(np.abs(turned - samples)) > 0.01
    again = emulate(time, samples, preset, seed=seed, head_mounted=head_mounted, distance=0.6)
    np.testing.assert_array_equal(turned, again)


@given(st.integers(0, 2**32), st.sampled_from(list(PRESETS)))
def test_poses_keep_to_the_preset(seed, preset):
    pose = draw_pose(np.arange(0, 40, 0.05), preset, np.random.default_rng(seed))
    initial, amplitude = PRESETS[preset]
    assert np.abs(pose[:, 0]).max() <= initial
    assert np.abs(pose - pose[:, :1]).max() <= amplitude
    assert (np.ptp(pose, axis=1) > 0).all() == (preset != "static")


def test_oblique_rays_are_lost():
    samples = np.array([[86.0, 0, 3, NAN, NAN, NAN]])
    assert np.isnan(turn_head(samples, np.zeros(3), Head())[0, :2]).all()


def test_bad_arguments_are_named():
    with pytest.raises(StreamgazeError, match="dynamic-high"):
        emulate(np.zeros(1), np.zeros((1, 6)), "wild")
    with pytest.raises(StreamgazeError, match=r"\(n, 6\)"):
        emulate(np.zeros(2), np.zeros((2, 4)))
    assert emulate(np.zeros(0), np.zeros((0, 6))).shape == (0, 6)
