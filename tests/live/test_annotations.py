"""`--publish pupil`: state changes in the tracker's own recording."""

import pytest
from support.neon import Phone
from support.trackers import Capture, Reader, until

from streamgaze.live.outputs.annotations import Annotator
from streamgaze.pipeline.triggers import Change
from streamgaze.sources import open_source


@pytest.fixture
def capture():
    with Capture(offset=5000, records_annotations=True) as capture:
        yield capture


@pytest.fixture
def change_to(capture):
    with open_source(capture.url) as source:
        Reader(source).more()
        output = Annotator()
        output.connected(source)
        yield lambda state, time: output.change(Change(capture.url, time, 0, 8, state, "", 1, None))


def states(capture):
    """As Player shows them: in the order of their stamps."""
    recorded = sorted(capture.recorded, key=lambda annotation: annotation["timestamp"])
    return [a["label"].removeprefix("streamgaze:") for a in recorded if " " not in a["label"]]


def start_recording(capture):
    capture.recorded.clear()
    capture.send({"topic": "notify.recording.started", "subject": "recording.started"})
    until(lambda: states(capture), timeout=10)


def test_a_recording_that_starts_later_opens_with_the_state(capture, change_to):
    change_to("internal", capture.clock())
    until(lambda: "internal" in states(capture))
    started = capture.clock()
    start_recording(capture)
    assert states(capture) == ["internal"]
    assert started - 0.05 < capture.recorded[0]["timestamp"] < capture.clock() + 0.05


@pytest.mark.parametrize("jump", [0, -9000, 9000])
def test_a_change_that_was_on_its_way_is_not_hidden_by_the_opening_state(capture, change_to, jump):
    change_to("internal", capture.clock())
    until(lambda: "internal" in states(capture))
    window_end = capture.clock()
    capture.offset += jump
    start_recording(capture)
    change_to("external", window_end)
    until(lambda: len(states(capture)) == 2)
    assert states(capture) == ["internal", "external"]
    assert all(abs(a["timestamp"] - capture.clock()) < 30 for a in capture.recorded)


def test_a_neon_gets_the_state_once_for_each_recording():
    with Phone() as phone, open_source(phone.url) as source:
        Reader(source).more()
        output = Annotator()
        output.connected(source)
        output.change(Change(phone.url, phone.now(), 0, 8, "internal", "", 1, None, cue=True))
        until(lambda: phone.listeners)
        for recording in "aab":
            phone.tell({"model": "Recording", "data": {"action": "START", "id": recording}})
        until(lambda: len(phone.events) >= 5)
    names = [event["name"].removeprefix("streamgaze:") for event in phone.events]
    assert names == ["unknown", "internal", "cue", "internal", "internal"]
