import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from support.live import Collector, Sender, until

import streamgaze
from streamgaze.errors import StreamgazeError
from streamgaze.live import backlog
from streamgaze.live.monitoring import Monitor
from streamgaze.live.outputs import Output
from streamgaze.pipeline import Smoothing, TriggerSettings

GAZE = streamgaze.simulate(600, 110)
EAGER = {
    "smoothing": Smoothing(threshold=1e-9, hysteresis=0),
    "trigger": TriggerSettings(3, dwell=0.5, refractory=0),
}
"""Every answered window is internal, whatever the model."""


def offline(gaze, count, **options):
    return streamgaze.Predictor(**options).push(gaze.time[:count], gaze.samples[:count])


def assert_same(live, expected):
    assert [(p.window, p.elapsed, p.status) for p in live] == [
        (p.window, p.elapsed, p.status) for p in expected
    ]
    for ours, theirs in zip(live, expected):
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-4)


def test_a_burst_that_did_not_wait_gives_every_window(monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAIT", 10)  # less than the burst, more than any load
    seen = Collector()
    with Sender(GAZE) as sender, Monitor(sender.url, outputs=[seen]):
        sender.send(20)
        until(lambda: seen.samples == sender.sent)
    assert_same(seen.windows(), offline(GAZE, sender.sent))
    assert all(p.latency_ms > 0 for p in seen.windows())


def test_several_sources_each_get_their_own_predictions(patient):
    other, seen = streamgaze.simulate(20, 200, seed=1), Collector()
    with Sender(GAZE) as a, Sender(other) as b, Monitor([a.url, b.url], outputs=[seen]):
        for second in range(1, 16):
            a.send(second)
            b.send(second)
        until(lambda: seen.samples == a.sent + b.sent)
    assert_same(seen.windows(a.url), offline(GAZE, a.sent))
    assert_same(seen.windows(b.url), offline(other, b.sent))


def test_an_absent_source_leaves_the_other_running_and_joins_later():
    seen, late = Collector(), "late-for-class"
    with Sender(GAZE).play(4) as a, Monitor([a.url, f"lsl://{late}"], outputs=[seen], wait=3) as m:
        until(lambda: seen.windows(a.url))
        absent = until(lambda: [p for p in seen.predictions if p.source != a.url])[0]
        assert absent.status == "unknown"
        assert late in m.status()[1].problem
        with Sender(GAZE, late).play(4) as b:
            until(lambda: seen.windows(b.url))


def test_no_source_at_all_is_an_error():
    with pytest.raises(StreamgazeError, match="nobody-here"):
        Monitor("lsl://nobody-here", wait=0).start()


def test_silence_is_unknown_every_step_and_a_return_refills_the_window():
    seen, called = Collector(), []
    with (
        Sender(GAZE).play(2) as sender,
        Monitor(sender.url, outputs=[seen], on_change=called.append, **EAGER) as monitor,
    ):
        until(lambda: monitor.state() == monitor.latest().state == "internal")
        sender.close()
        until(lambda: "no signal" in (seen.predictions[-1].reason or ""))
        mark = len(seen.predictions)
        until(lambda: len(seen.predictions) > mark + 8)
        silent = [p for p in seen.predictions[mark:] if p.window == 3]
        assert {(p.status, p.state, p.probabilities) for p in silent} == {
            ("unknown", "unknown", None)
        }
        assert np.diff([p.elapsed for p in silent]).mean() > 0.2
        assert (monitor.state(), monitor.latest().status) == ("unknown", "unknown")
        assert monitor.status()[0].problem
        assert seen.changes[-1].state == "unknown"

        before = len(seen.windows())
        sender.open()
        sender.play(2)
        until(lambda: monitor.state() == "internal")
        back = next(chunk for chunk in seen.chunks if chunk.restarted).time[0]
        assert seen.windows()[before].time >= back + 3 - 1e-5
        assert seen.changes[-1].time >= back + 3.5 - 1e-5
    assert called == seen.changes
    assert called[-1].state == "unknown"
    assert any(note.startswith("silent") for note in seen.notes)


def test_a_clock_set_back_starts_a_new_segment(patient):
    seen = Collector()
    with Sender(GAZE) as sender, Monitor(sender.url, windows=3, outputs=[seen]):
        sender.send(20)
        sender.origin -= 1000
        sender.send(30)
        until(lambda: seen.samples == sender.sent)
    after = [p for p in seen.windows() if p.elapsed > 20]
    assert after[0].elapsed == 23
    assert after[0].time == pytest.approx(sender.origin + 23, abs=0.01)
    assert len(after) == 28
    assert any("new segment" in note for note in seen.notes)


def test_a_stalled_loop_keeps_every_sample_skips_stale_windows_and_fires_nothing():
    class Stall(Output):
        def prediction(self, prediction):
            if not stalled.is_set():
                stalled.set()
                resume.wait()

    seen, stalled, resume = Collector(), threading.Event(), threading.Event()
    with (
        Sender(GAZE) as sender,
        Monitor(sender.url, windows=3, outputs=[seen, Stall()], **EAGER) as monitor,
    ):
        sender.send(3.1)
        until(stalled.is_set)
        sender.send(13.1)
        time.sleep(2)
        assert monitor.latest().status == "unknown"
        resume.set()
        until(lambda: seen.samples == sender.sent)
    skipped = monitor.status()[0].skipped
    assert skipped > 0
    assert skipped + len(seen.windows()) == 41
    assert seen.windows()[-1].elapsed == 13
    assert seen.changes == []
    assert any("stale windows" in note for note in seen.notes)


def test_a_callback_or_an_output_that_fails_or_hangs_stops_nothing_and_is_raised_at_the_end(caplog):
    class Broken(Output):
        def gaze(self, source, chunk):
            raise RuntimeError("broken")

    seen, entered, leave = Collector(), threading.Event(), threading.Event()

    def hang(change):
        entered.set()
        leave.wait()
        raise RuntimeError("callback")

    with (
        pytest.raises(StreamgazeError, match=r"(?s)broken.*callback"),
        Sender(GAZE).play(4) as sender,
        Monitor(sender.url, outputs=[Broken(), seen], on_change=hang, **EAGER),
    ):
        try:
            until(entered.is_set)
            before = len(seen.windows())
            until(lambda: len(seen.windows()) > before + 5)
        finally:
            leave.set()
    assert sum("failed" in text for text in caplog.messages) == 2


def test_the_rate_shown_is_measured():
    with Sender(streamgaze.simulate(600, 170)).play(4) as sender, Monitor(sender.url) as monitor:
        assert until(lambda: monitor.status()[0].rate) == pytest.approx(170, abs=2)


def test_a_baseline_on_request_is_announced_to_outputs(patient):
    model, seen = replace(streamgaze.load_model(), baseline={"3": [1, -1, 0]}), Collector()
    with (
        Sender(GAZE) as sender,
        Monitor(sender.url, model, windows=3, participant="p7", outputs=[seen]) as monitor,
    ):
        with pytest.raises(StreamgazeError, match="at least"):
            monitor.start_baseline(seconds=1)
        monitor.start_baseline(seconds=20)
        until(lambda: monitor.status()[0].baseline_remaining)
        sender.send(25)
        until(lambda: seen.baselines)
        assert monitor.status()[0].baseline
    assert [(b["participant"], b["seconds"]) for b in seen.baselines] == [("p7", 20)]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["lsl://a", "lsl://a"], {}, "only once"),
        (["lsl://a", "lsl://b"], {"participant": "p1"}, "one participant for each"),
        (["lsl://a", "lsl://b"], {"baseline": "p1.xdf"}, "one person's"),
        (["lsl://a", "pupl://b"], {}, "pupil://"),
    ],
)
def test_mistakes_are_refused_before_connecting(sources, options, message):
    with pytest.raises(StreamgazeError, match=message):
        Monitor(sources, **options)


def test_the_iterator_gives_a_slow_reader_the_newest_and_ends_with_its_loop(caplog):
    with Sender(GAZE).play(4) as sender:
        made, newest = Collector(), None
        for prediction in streamgaze.monitor(sender.url, windows=3, outputs=[made]):
            if newest:
                assert prediction.elapsed >= newest.elapsed
                assert any("skipped" in text for text in caplog.messages)
                break
            if prediction.status == "ok":
                time.sleep(1.2)
                until(lambda: len(made.windows()) > 8)
                newest = made.predictions[-2]  # the last may not have reached the reader yet
        until(lambda: not sender.outlet.have_consumers())


def test_the_iterator_gives_a_prompt_reader_everything(patient):
    with Sender(streamgaze.simulate(12)).play(20) as sender:
        made = []
        for prediction in streamgaze.monitor(sender.url):
            made += [prediction] * (prediction.latency_ms is not None)
            if len(made) == 52:
                break
    assert_same(made, offline(sender.gaze, None))
