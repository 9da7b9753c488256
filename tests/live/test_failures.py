"""An error in the background is raised by the run that it befell, and by no other."""

import pytest
from support.live import Collector, Sender, until

import streamgaze
from streamgaze import StreamgazeError
from streamgaze.live.outputs import Output
from streamgaze.sources.lsl import LslSource

GAZE = streamgaze.simulate(60, 60)
QUICK = {"windows": 3, "trigger": {"dwell": 0}}


def fail(*_):
    raise RuntimeError("planted")


class Broken(Output):
    prediction = fail


@pytest.mark.parametrize("where", ["callback", "output", "command", "source"])
def test_of_two_monitors_only_the_one_with_the_fault_raises(where, caplog, monkeypatch):
    options = {"callback": {"on_change": fail}, "output": {"outputs": [Broken()]}}.get(where, {})
    seen = Collector()
    with Sender(GAZE).play(4) as first, Sender(GAZE).play(4) as second:
        faulty = streamgaze.Monitor(second.url, **QUICK, **options)
        with streamgaze.Monitor(first.url, outputs=[seen], **QUICK):
            if where == "source":
                monkeypatch.setattr(LslSource, "_watch", fail)
            if where == "command":
                faulty.command(None, "configure", planted=1)
            with pytest.raises(StreamgazeError, match=r"failed.*planted"), faulty:
                until(lambda: "planted" in caplog.text and seen.windows())
        faulty.stop()  # it has been told once
