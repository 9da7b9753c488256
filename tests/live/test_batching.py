"""Gaze waits in its source for the sample that completes a window, unless somebody watches it."""

import numpy as np
import pytest
from support.live import Sender, until

import streamgaze
from streamgaze.live import acquisition
from streamgaze.live.outputs import Output
from streamgaze.sources import base, open_source
from streamgaze.sources.clock import LslOffset

GAZE = streamgaze.simulate(10, 100)


@pytest.fixture(autouse=True)
def endless_patience(monkeypatch):
    """So that only the reason under test lets the gaze go."""
    monkeypatch.setattr(acquisition, "_PATIENCE", 600)
    monkeypatch.setattr(LslOffset, "update", lambda *_: 0.0)


@pytest.mark.parametrize("ending", ["due", "closed", "outlet gone", "silence"])
def test_rows_before_the_due_one_make_one_chunk_and_none_is_lost(ending, monkeypatch):
    with Sender(GAZE) as sender, open_source(sender.url) as source:
        monkeypatch.setattr(base, "SILENCE", 600)
        sender.send(1)
        chunks = []
        until(lambda: chunks.extend(source.drain()) or sum(len(c.time) for c in chunks) == 101)
        source.due, source.patience = sender.origin + 3, 600
        for upto in (1.5, 2, 2.5):
            sender.send(upto)
            until(lambda: sum(len(time) for time, _ in source._gathered) == sender.sent - 101)
        assert not source.drain()
        if ending == "due":
            sender.send(3)
        elif ending == "silence":
            monkeypatch.setattr(base, "SILENCE", 0)
        else:
            (source if ending == "closed" else sender).close()
        (chunk,) = until(source.drain)
    np.testing.assert_array_equal(chunk.samples, GAZE.samples[101 : sender.sent])


@pytest.mark.parametrize(
    ("sharing", "waits"),
    [
        ({"publish": "lsl"}, True),
        ({"publish": "lsl", "publish_gaze": True}, False),
        ({"web_port": 0}, False),
    ],
)
def test_gaze_that_is_shown_does_not_wait(sharing, waits):
    class Sources(Output):
        connected = (found := []).append

    with Sender(GAZE) as sender, streamgaze.Monitor(sender.url, outputs=[Sources()]) as monitor:
        (source,) = until(lambda: Sources.found)
        streamgaze.share(monitor, **sharing)
        assert bool(source.patience) == waits
