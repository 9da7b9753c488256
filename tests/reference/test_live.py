import contextlib

import pytest
from support.audience import reading_model, reference, viewer
from support.live import Collector, Sender, by_name, until

import streamgaze
from streamgaze import Monitor
from streamgaze.analysis.rerun import Rerun
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.recordings import Recordings
from streamgaze.reference.viewings import StimulusSchedule, viewings
from streamgaze.sources.clock import LslOffset


@pytest.fixture(autouse=True)
def one_clock(monkeypatch):
    """Gaze is sent faster than it would come, so its arrival must not be taken for its time."""
    monkeypatch.setattr(LslOffset, "update", lambda *_: 0.0)


def monitor_of(senders, path, **options):
    seen = Collector()
    names = [f"viewer {k}" for k in range(len(senders))]
    urls = [sender.url for sender in senders]
    monitor = Monitor(urls, reading_model(), participant=names, outputs=[seen], **options)
    monitor.add_output(Recorder(path, monitor.settings, classes=reading_model().recipe.classes))
    return monitor, seen


def assert_replays(path, name, live):
    gaze = streamgaze.read(path, stream=name)
    run = Rerun(gaze, folder=path.parent, model=reading_model())
    again = [prediction for made in run.predictions() for prediction in made]
    again, live = ([p for p in each if p.status == "ok"] for each in (again, live))
    words = [
        [(p.time, p.window, p.basis, p.stimulus, p.mismatch, p.state) for p in each]
        for each in (again, live)
    ]
    assert words[0] == words[1]
    chances = [[p.probabilities["internal"] for p in each] for each in (again, live)]
    assert chances[0] == pytest.approx(chances[1], abs=1e-5)


def send(sender, upto, monitor):
    """Up to that second, once the monitor has taken the rest in."""
    sender.send(upto)
    place = monitor.sources.index(sender.url)
    until(lambda: monitor.status()[place].samples == sender.sent)


def test_markers_and_commands_are_followed_live_and_replayed(tmp_path):
    reference().save(tmp_path / "videos.reference")
    options = {"reference": tmp_path / "videos.reference", "stimulus_marker": "video/*"}
    with Sender(viewer(100)) as sender:
        monitor, seen = monitor_of([sender], tmp_path / "run.xdf", **options)
        events = {
            2: lambda: monitor.mark("video/film", time=sender.origin),
            30: lambda: monitor.pause_stimulus(sender.origin + 29.5),
            34: lambda: monitor.mark("video/seek 35", time=sender.origin + 34),
            35: lambda: monitor.mark("video/resume", time=sender.origin + 35),
            50: lambda: monitor.stop_stimulus(sender.origin + 52),
        }
        with monitor:
            for second in range(1, 57):
                send(sender, second, monitor)
                events.get(second, lambda: None)()
    live = seen.windows()
    for start, end, basis in ((22, 29, "reference"), (32, 35, "own"), (42, 52, "reference")):
        assert {p.basis for p in live if start < p.elapsed < end and p.window == 8} == {basis}
    assert live[-1].stimulus is None
    assert_replays(tmp_path / "run.xdf", None, live)
    (seen_once,) = viewings(next(iter(Recordings(tmp_path / "run.xdf"))), StimulusSchedule.parse())
    assert (seen_once.stimulus, len(seen_once.frames)) == ("film", 520)
    (tmp_path / "videos.reference").rename(tmp_path / "moved away")
    with pytest.raises(streamgaze.StreamgazeError, match="--reference none"):
        streamgaze.predict(tmp_path / "run.xdf", reading_model())
    flags = by_name(tmp_path / "run.xdf")["streamgaze_attention"]["time_series"][:, 11]
    assert flags.sum() == sum(p.basis == "reference" for p in live)


def test_a_group_waits_for_nobody_and_replays_to_the_same_answers(tmp_path):
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(Sender(viewer(k))) for k in range(6)]
        for sender in senders:
            sender.origin = senders[0].origin
        monitor, seen = monitor_of(senders, tmp_path / "class.xdf", reference="group", step=0.5)
        *prompt, late, lost = senders
        with monitor:
            for half in range(1, 65):
                for sender in prompt:
                    sender.send(half / 2)
                if half % 6 == 0:
                    send(late, half / 2, monitor)
                if half < 20:
                    lost.send(half / 2)
                for sender in prompt:
                    send(sender, half / 2, monitor)
    for k, sender in enumerate(senders):
        assert_replays(tmp_path / "class.xdf", f"viewer {k}", seen.windows(sender.url))
    for sender in prompt:
        last = seen.windows(sender.url)[-1]
        assert (last.basis, last.stimulus) == ("reference", "group") and last.elapsed > 31
    journal = streamgaze.read(tmp_path / "class.xdf", stream="viewer 0").journal
    assert any("missed" in entry.values for entry in journal)


def test_a_class_that_was_only_recorded_is_a_group_afterwards(tmp_path):
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(Sender(viewer(k))) for k in range(4)]
        for k, sender in enumerate(senders):
            sender.origin, sender.sent = senders[0].origin, 180 * k  # each joins 3 s later
        monitor, _ = monitor_of(senders, tmp_path / "class.xdf", step=5)
        with monitor:
            for sender in senders:
                sender.send(45)
            until(lambda: all(s.samples == 2701 - 180 * k for k, s in enumerate(monitor.status())))
    options = {"stream": "viewer 2", "reference": "group"}
    table = streamgaze.predict(tmp_path / "class.xdf", reading_model(), **options)
    assert list(table.basis[table.status == "ok"])[-1] == "reference"
