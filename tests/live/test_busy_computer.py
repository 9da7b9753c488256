"""What the computer's own slowness must not be taken for."""

import threading

import pytest
from support.live import Collector, until
from support.trackers import Capture, Outlet

import streamgaze
from streamgaze.gaze import SILENCE
from streamgaze.sources import base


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
