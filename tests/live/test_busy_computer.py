"""What the computer's own slowness must not be taken for."""

import threading

import numpy as np
import pytest
from support.live import Collector, until
from support.trackers import Capture, Outlet

import streamgaze
from streamgaze.gaze import SILENCE
from streamgaze.live.run_clock import RunClock
from streamgaze.sources import Chunk, base
from streamgaze.sources.clock import LslOffset


@pytest.mark.parametrize("tracker", [Outlet, Capture])
def test_a_reader_that_is_held_up_is_no_silent_tracker(tracker, monkeypatch):
    monkeypatch.setattr(base, "_HELD_UP", 600, raising=False)
    seen, entries, going, emit = Collector(), [], threading.Event(), base.Source._emit
    seen.entry = lambda _, entry: entries.append(entry.name)
    monkeypatch.setattr(base.Source, "_emit", lambda *given: going.wait() and emit(*given))
    going.set()
    with tracker() as sender, streamgaze.Monitor(sender.url, windows=3, outputs=[seen]) as monitor:
        until(seen.windows)
        del seen.notes[:], entries[:]
        going.clear()
        try:
            until(lambda: monitor.status()[0].silent_for > 2 * SILENCE)
            assert monitor.latest().reason == "no recent window"
        finally:
            going.set()
        until(lambda: "fall_behind" in entries)  # old windows fire nothing
    assert "silence" not in entries
    assert not any("silent" in note for note in seen.notes)


def test_a_reader_that_stays_held_up_is_lost_all_the_same(monkeypatch):
    seen, going, emit = Collector(), threading.Event(), base.Source._emit
    monkeypatch.setattr(base.Source, "_emit", lambda *given: going.wait() and emit(*given))
    going.set()
    with Outlet() as sender, streamgaze.Monitor(sender.url, windows=3, outputs=[seen]):
        until(seen.windows)
        going.clear()
        try:
            until(lambda: seen.predictions[-1].reason.startswith("no signal"))
        finally:
            going.set()


def test_late_arrivals_after_a_jump_do_not_shift_the_rest_of_the_run():
    def arrive(true, clock, late):
        """A sample, with the offset that the promptest arrival so far suggests."""
        made = Chunk(
            np.array([true + clock]), np.zeros((1, 6)), (), true + late, False, late - clock
        )
        return [chunk.time[0] for chunk in run.push([made], true + late)]

    run, true = RunClock(), np.arange(300) / 100
    placed = [arrive(t, 40 * (t >= 1), 0.03 * (1 <= t < 1.4)) for t in true]
    np.testing.assert_allclose(np.concatenate(placed), true, atol=1e-6)


def test_samples_that_wait_for_a_window_still_tell_the_offset_of_their_clock():
    offset = LslOffset()
    assert offset.update(np.array([500.0]), 10.02) == pytest.approx(-489.98)
    offset.glimpse(500.1, 10.1)
    assert offset.update(np.array([500.1, 500.25]), 10.27) == pytest.approx(-490, abs=1e-6)
