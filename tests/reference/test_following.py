import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.audience import SECONDS, reference, transformed, viewer

import streamgaze
from streamgaze.reference.follower import TOO_FEW, Follower, GroupFollower
from streamgaze.reference.group import Group
from streamgaze.reference.measuring.comparison import MEASURES

NEARBY = MEASURES.index("nearby")
GAZE = viewer(100)


def readings(time, samples, name="film", start=0.0, against=None, orders=()):
    follower = Follower(against or reference(), 8)
    follower.playlist().start_stimulus(name, start)
    for verb, *values in orders:
        getattr(follower.playlist(), f"{verb}_stimulus")(*values)
    follower.push(time, samples)
    return {end: follower.read(time[0] + end, 8) for end in range(8, int(time[-1] - time[0]))}


def nearby(found, ends=range(40, SECONDS - 1)):
    assert [found[end].mismatch for end in ends] == [None] * len(ends)
    return np.mean([found[end].measures[NEARBY] for end in ends])


def test_an_absent_viewer_follows_the_video_but_less_closely():
    absent = viewer(101, state="internal")
    found = readings(absent.time, absent.samples)
    attentive = nearby(readings(GAZE.time, GAZE.samples))
    assert nearby(found, range(70, 89)) < attentive - 0.3


@pytest.mark.parametrize(
    ("scale", "offset", "start"),
    [(1, (4, -3), 0), (0.5, (0, 0), 0), (2, (0, 0), 0), (1, (0, 0), 0.3), (1, (0, 0), -1.2)],
)
def test_calibration_screen_size_and_a_wrong_start_are_allowed_for(scale, offset, start):
    moved = transformed(GAZE, np.eye(2) * scale, offset)
    plain = nearby(readings(GAZE.time, GAZE.samples))
    assert nearby(readings(GAZE.time, moved, start=start)) == pytest.approx(plain, abs=0.08)


@pytest.mark.parametrize(
    ("name", "start", "matrix", "said"),
    [
        ("lecture", 0, [[1, 0], [0, 1]], "does not follow"),
        ("film", -7, [[1, 0], [0, 1]], "out of step"),
        ("film", 0, [[1, 0], [0, -1]], "up and down are mirrored"),
        ("film", 0, [[-1, 0], [0, 1]], "left and right are mirrored"),
        ("film", 0, [[0, 1], [1, 0]], "turned or swapped"),
        ("film", 0, [[0.7, 0.7], [-0.7, 0.7]], "turned or swapped"),
    ],
)
def test_a_wrong_stimulus_or_wrong_axes_are_named_and_not_used(name, start, matrix, said):
    found = readings(GAZE.time, transformed(GAZE, matrix), name, start)
    assert all(found[end].mismatch for end in range(20, 80))
    assert said in found[80].mismatch


def test_a_viewer_is_not_compared_with_a_copy_of_their_own_gaze():
    member = viewer(3)
    within = nearby(readings(member.time, member.samples))
    without = nearby(readings(member.time, member.samples, against=reference().without(["p3"])))
    assert within == pytest.approx(without, abs=0.01)


def test_pausing_and_seeking_keep_the_viewer_in_step():
    # 30 s of the film, a pause of 10 s, then the film from 45 s on.
    rows = np.r_[: 30 * 60, 80 * 60 : 90 * 60, 45 * 60 : 90 * 60]
    time = 1000 + np.arange(len(rows)) / 60
    orders = [("pause", 1030), ("seek", 45, 1035), ("resume", 1040), ("stop", 1080)]
    found = readings(time, GAZE.samples[rows], start=1000, orders=orders)
    assert [found[end].stimulus for end in (30, 31, 40, 41, 80, 81)] == [
        "film",
        None,
        None,
        "film",
        "film",
        None,
    ]
    assert found[41].mismatch == TOO_FEW
    straight = nearby(readings(GAZE.time, GAZE.samples), range(55, 85))
    assert nearby(found, range(50, 80)) == pytest.approx(straight, abs=0.05)


def test_gaze_that_turns_with_a_head_is_noticed():
    turned = streamgaze.emulate(GAZE.time, GAZE.samples, "dynamic", seed=0, head_mounted=True)
    found = readings(GAZE.time, turned)
    assert all(found[end].mismatch for end in range(20, 89))
    assert "head turns" in found[80].mismatch


def test_a_video_that_stalls_unannounced_is_noticed():
    rows = np.r_[: 45 * 60, 40 * 60 : 85 * 60]
    found = readings(GAZE.time, GAZE.samples[rows])
    assert found[45].mismatch is None
    assert all("out of step" in found[end].mismatch for end in range(75, 89))


def test_a_stimulus_ends_with_its_reference_or_with_the_clock():
    long = viewer(100, seconds=SECONDS + 10)
    found = readings(long.time, long.samples)
    assert (found[SECONDS - 1].stimulus, found[SECONDS + 1].stimulus) == ("film", None)
    follower = Follower(reference(), 8)
    follower.playlist().start_stimulus("film", 0)
    for _ in range(2):
        follower.push(GAZE.time[:1800], GAZE.samples[:1800])
    assert follower.read(20, 8).stimulus is None


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 2400), max_size=30), st.integers(1, 2400), st.booleans())
def test_readings_do_not_depend_on_chunks_nor_on_a_snapshot(cuts, told, restored):
    def run(cuts, restored):
        follower, found, ends = Follower(reference(), 8), [], list(np.arange(8, 39, 0.7))
        edges = sorted({0, told, *cuts, 2400})
        for first, last in itertools.pairwise(edges):
            follower.push(GAZE.time[first:last], GAZE.samples[first:last])
            while ends and ends[0] <= GAZE.time[last - 1]:
                reading = follower.read(ends.pop(0), 8)
                found.append((*reading[:2], np.ravel(reading.measures).tolist()))
            if last == told:
                follower.playlist().start_stimulus("film", 0.03)
            if restored:
                kept, follower = json.dumps(follower.kept), Follower(reference(), 8)
                follower.kept = json.loads(kept)
        return found

    assert run(cuts, restored) == run([], False)


def test_the_groups_gaze_is_given_on_the_viewers_clock_and_calibration():
    follower, moved = Follower(reference(), 8), transformed(GAZE, np.eye(2) * 2, (5, 0))
    follower.playlist().start_stimulus("film", 500)
    follower.push(GAZE.time + 500, moved)
    follower.read(580, 8)
    assert follower.group_gaze(400, 490) is None
    group = follower.group_gaze(520, 580)
    assert group.positions.shape == (8, 600, 2)
    own = np.interp(group.time, GAZE.time + 500, moved[:, 0])
    assert abs(np.nanmedian(np.nanmean(group.positions[..., 0], axis=0) - own)) < 1
    assert np.nanstd(group.positions[..., 0]) == pytest.approx(np.nanstd(own), rel=0.15)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_a_group_replays_from_its_shares_however_late_they_came(seed):
    random, size = np.random.default_rng(seed), 5
    group, shares = Group(size), {k: [] for k in range(size)}

    def run(seats, turns):
        followers, found = [GroupFollower(seat, 8) for seat in seats], [[] for _ in seats]
        done = [0] * size
        for k, rows in turns:
            gaze, part = viewer(k), slice(done[k], done[k] + rows)
            followers[k].push(gaze.time[part], gaze.samples[part])
            done[k] += rows
            while (end := 8 + len(found[k])) <= min(29, (done[k] - 1) / 60):
                reading = followers[k].read(end, 8)
                found[k].append((reading.mismatch, np.ravel(reading.measures).tolist()))
        return found

    for seat in group.seats:
        seat.on_share = shares[seat.number].append
    turns = [(k, 15) for _ in range(130) for k in range(size)]
    order = np.argsort(np.arange(len(turns)) + random.exponential(25, len(turns)))
    live = run(group.seats, [turns[at] for at in order])
    assert any("missed" in share for theirs in shares.values() for share in theirs)
    assert all(found[-1][0] is None for found in live)
    stored = {k: json.loads(json.dumps(theirs, allow_nan=False)) for k, theirs in shares.items()}
    assert run(Group.recorded(size, stored).seats, [(k, 1950) for k in range(size)]) == live
