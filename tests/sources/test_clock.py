from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgaze.sources import inlets
from streamgaze.sources.clock import Clock, LslOffset

offsets = st.floats(-2e9, 2e9)
drifts = st.floats(-4e-4, 4e-4)


@given(offsets, drifts, st.floats(-1000, 1000), st.integers(0, 99))
def test_probes_follow_offset_drift_and_a_jump_through_slow_replies(offset, drift, jump, seed):
    random, clock = np.random.default_rng(seed), Clock()
    for n in range(600):
        now = n * 0.15
        true = offset + drift * now + jump * (n >= 300)
        there, back = random.uniform(0, 0.001, 2) + (n % 3 == 1) * random.uniform(0, 0.2, 2)
        clock.probe(now - there, now - true, now + back)
        assert clock.offset == pytest.approx(true, abs=0.002)


def test_samples_from_before_a_jump_keep_the_old_offset():
    clock = Clock()
    clock.set(100, now=110)
    clock.set(1100, now=111)
    assert clock.offset_at(10.9, now=111.1) == 100
    assert clock.offset_at(-989, now=111.1) == 1100


def arrivals(stamp, seconds=30):
    """The offset after each 10 ms, with a latency of 1 to 20 ms."""
    offset, latency = LslOffset(), np.random.default_rng(0)
    for n, made in enumerate(np.arange(5000, 5000 + seconds, 0.01)):
        late = 0.001 if n % 5 == 0 else latency.uniform(0.001, 0.009)
        yield made, offset.update(np.array([stamp(made)]), made + late)


@given(offsets.filter(lambda offset: abs(offset) > 3), drifts)
def test_stamps_on_another_clock_are_placed_by_arrival(offset, drift):
    def stamp(t):
        return t + offset + drift * (t - 5000) + np.sign(offset) * 500 * (t > 5001.995)

    for made, found in arrivals(stamp, seconds=4):
        assert stamp(made) + found == pytest.approx(made, abs=0.002)


@pytest.mark.parametrize("speed", [0.5, 1, 50])
def test_stamps_that_start_on_the_lsl_clock_are_trusted(speed):
    assert {found for _, found in arrivals(lambda t: 5000 + (t - 5000) * speed)} == {0}


def test_a_jump_away_from_the_lsl_clock_is_noticed():
    *_, (_, found) = arrivals(lambda t: t - 1000 * (t > 5010))
    assert found == pytest.approx(1000, abs=0.002)


def test_a_stall_or_an_outage_does_not_pass_for_another_clock():
    offset = LslOffset()
    prompt = [(made, 0.001) for made in np.arange(5000, 5001, 0.01)]
    for made, late in [*prompt, (5001, 1.4), (5002.5, 0.001), (5060, 0.02), (5060.01, 0.01)]:
        found = offset.update(np.array([made + 1e5]), made + late)
        assert found == pytest.approx(-1e5, abs=0.002)
    set_back = offset.update(np.array([5070 + 1e5 - 3]), 5070.001)
    assert set_back == pytest.approx(3 - 1e5, abs=0.002)


@pytest.mark.parametrize(
    ("local", "measured", "used"), [(True, 0.26, 0), (True, 900, 900), (False, 0.26, 0.26)]
)
def test_this_machine_has_no_offset_to_itself(local, measured, used):
    inlet = SimpleNamespace(time_correction=lambda timeout: measured)
    assert inlets.correction(inlet, SimpleNamespace(is_local=local), 0, 7) == used
