import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pyxdf import load_xdf
from rich.console import Console
from support.live import Collector, Sender, by_name, started, until
from support.studies import invoke
from support.trackers import free_port

import streamgaze
from streamgaze.gaze import Marker
from streamgaze.live.outputs.terminal import View
from streamgaze.live.status import Status
from streamgaze.models import Prediction

GAZE = streamgaze.simulate(600, 100)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def recorded(path):
    """How many samples a file that is still being written holds."""
    with contextlib.suppress(Exception):
        return len(by_name(path)["streamgaze_gaze"]["time_stamps"])
    return 0


def full_pipe():
    """The two ends of a pipe that takes no more."""
    read, write = os.pipe()
    os.set_blocking(write, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(write, b"\n" * 512)
    os.set_blocking(write, True)
    return read, write


@posix
def test_a_blocked_console_holds_up_nothing_and_loses_no_line(tmp_path):
    path, (read, write) = tmp_path / "séance 1.xdf", full_pipe()
    options = ("--jsonl", "-", "--record", path, "--participant", "p1")
    talkative = tmp_path / "lsl_api.cfg"  # liblsl writes to the console too, as without a network
    talkative.write_text(
        Path(os.environ["LSLAPICFG"]).read_text().replace("level = -2", "level = 0")
    )
    blocked = {"stdout": write, "stderr": write, "env": {**os.environ, "LSLAPICFG": str(talkative)}}
    with (
        Sender(streamgaze.simulate(30, 100)) as sender,
        started("monitor", sender.url, *options, **blocked) as child,
        open(read, encoding="utf-8") as console,
    ):
        os.close(write)
        for second in (10, 20, 30):
            sender.send(second)
            until(lambda: recorded(path) == sender.sent)
            if second == 10:
                until(lambda: "streamgaze_attention" in by_name(path))
        child.send_signal(signal.SIGINT)
        printed = console.read()
        assert child.wait(60) == 0
    lines = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    live = [line for line in lines if line["latency_ms"] is not None]
    offline = [json.loads(x) for x in invoke("predict", path, "--jsonl", "-").stdout.splitlines()]
    expected = {(line["window"], line["elapsed"]): line["probabilities"] for line in offline}
    assert len(live) == 196 or "stale windows" in printed
    assert [line["trigger"] for line in lines] == [line["trigger"] for line in offline]
    for line in live:
        assert line["probabilities"] == pytest.approx(
            expected[line["window"], line["elapsed"]], abs=1e-4
        )

    header = load_xdf(path)[1]["info"]
    assert header["model_sha256"] == [streamgaze.load_model().sha256]
    assert header["streamgaze_version"] == [streamgaze.__version__]
    assert (header["participant"], header["step"]) == (["p1"], ["0.25"])
    since_gaze = [line for line in lines if line["elapsed"]]
    assert len(by_name(path)["streamgaze_attention"]["time_stamps"]) == len(since_gaze)


def test_a_killed_recorder_leaves_all_that_it_had_written(tmp_path):
    path = tmp_path / "a.xdf"
    (tmp_path / "torch.py").write_text("raise SystemExit('record must not import torch')")
    with Sender(GAZE).play(4) as sender, started("record", sender.url, path, cwd=tmp_path) as child:
        had = until(lambda: (count := recorded(path)) > 300 and count)
        child.kill()
        child.wait()
    gaze = streamgaze.read(path)
    assert len(gaze.time) >= had
    first = int(GAZE.time.searchsorted(gaze.time[0] - sender.origin - 1e-6))
    np.testing.assert_array_equal(gaze.samples, GAZE.samples[first : first + len(gaze.time)])


@posix
def test_a_full_disk_is_reported_while_monitoring_goes_on(tmp_path):
    path = tmp_path / "a.xdf"
    limited = (
        "import resource, streamgaze.cli;"
        "streamgaze.Predictor().warm();"  # numba writes its cache before the disk fills
        "resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000));"
        "streamgaze.cli.main()"
    )
    with Sender(GAZE).play(8) as sender:
        arguments = ["monitor", sender.url, "--record", path, "--jsonl", "-", "--duration", "100"]
        with subprocess.Popen(
            [sys.executable, "-c", limited, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as child:
            next(line for line in child.stdout if "Cannot write" in line and "a.xdf" in line)
            for _ in range(10):
                next(line for line in child.stdout if '"status": "ok"' in line)
            child.terminate()
            last_words = child.stdout.read()
    assert child.returncode == 1
    assert "lacks its last" in last_words
    assert "Traceback" not in last_words
    assert 0 < len(streamgaze.read(path).time) < sender.sent
    assert path.stat().st_size <= 60_000


@posix
def test_ctrl_c_finishes_the_recording_though_nobody_reads_the_lines(tmp_path):
    path, (read, write) = tmp_path / "a.xdf", full_pipe()
    options = ("--jsonl", "-", "--record", path, "--window", 3)
    with Sender(GAZE) as sender, started("monitor", sender.url, *options, stdout=write) as child:
        sender.send(4)
        until(lambda: recorded(path) == sender.sent)
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 130
        assert "Traceback" not in child.stderr.read()
    os.close(read)
    os.close(write)
    assert "footer" in by_name(path)["streamgaze_gaze"]


def test_demo_ends_quietly_when_its_reader_leaves():
    with started("demo", "--jsonl", "-", "--window", 3) as child:
        line = next(json.loads(line) for line in child.stdout if '"status": "ok"' in line)
        child.stdout.close()
        said = child.stderr.read()
        assert child.wait(60) == 0
    assert line["source"].startswith("lsl://simulated")
    assert "Simulated gaze" in said
    assert "Traceback" not in said
    assert "Exception" not in said


def test_record_for_a_set_time(tmp_path):
    with Sender(GAZE).play() as sender:
        said = invoke("record", sender.url, tmp_path / "a.xdf", "--duration", 1.2).stdout
    assert f"Recorded {recorded(tmp_path / 'a.xdf'):,} samples" in said


def test_no_tracker_replaces_no_file(tmp_path):
    earlier = [tmp_path / "a.jsonl", tmp_path / "a.jsonl.baseline.json"]
    for path in earlier:
        path.write_text("{}")
    invoke("monitor", "lsl://absent", "--wait", 0, "--jsonl", earlier[0], "--force", ok=False)
    assert [path.read_text() for path in earlier] == ["{}", "{}"]


def test_no_tracker_leaves_no_files(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    files = ("--record", tmp_path / "a.xdf", "--jsonl", tmp_path / "a.jsonl")
    assert address in invoke("monitor", f"pupil://{address}", "--wait", 0, *files, ok=False).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["record", "lsl://", "old.xdf"], "old-2.xdf"),
        (["monitor", "lsl://", "--record", "old.xdf", "--force"], "old-2.xdf"),
        (["monitor", "lsl://", "--record", "new.xdf", "--jsonl", "new.xdf"], "named twice"),
        (["monitor", "old.xdf"], "pupil://"),
        (["monitor", "lsl://", "--publish", "pupil"], "needs a pupil://"),
        (["monitor", "lsl://", "--publish-gaze"], "--publish lsl"),
        (["monitor", "lsl://", "--duration", "nan"], "seconds"),
        (["monitor", "lsl://", "--model", "old.xdf"], "not a streamgaze model"),
        (["monitor", "lsl://", "--window", "3", "--trigger-window", "8"], "Choose 3"),
    ],
)
def test_mistakes_name_the_remedy(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.xdf").write_text("kept")
    assert message in invoke(*arguments, ok=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_the_view_shows_state_trouble_and_offers_and_keeps_text_as_text():
    chances = {"external": 0.25, "internal": 0.75}
    answer = Prediction("a", 9, 9, 8, "ok", None, "internal", chances, "internal", 0.97, 1.2)
    marker = Marker(1, "[red]trial\x1b[2J")
    good = Status("lsl://a", "", False, None, 0, 170.2, 9, marker, predictions={8: answer})
    good.state, good.unfamiliar = "internal", True
    gone = Status("lsl://b", "", False, "It is gone.", 4, None, 0, None)

    class Live:
        status = staticmethod(lambda: [good, gone])

    view, screen = View(Live, None, (3, 8), ("external", "internal")), io.StringIO()
    Console(file=screen, width=80).print(view.table())
    shown = screen.getvalue()
    assert " ".join(shown.splitlines()[1].split()) == (
        "1 a internal filling █████░░ 0.75 97% 170 Hz 1.2 ms"
    )
    for text in ("lsl://b: silent for 4 s. It is gone.", "[red]trial [2J", "--baseline 30"):
        assert text in " ".join(shown.split())
    assert "8 s: internal 0.75  170 Hz" in view.line(good)
    assert "\x1b" not in shown + view.line(good)


def test_the_view_marks_cues():
    options = {"windows": 3, "smoothing": {"seconds": 0}, "trigger": {"dwell": 0, "refractory": 0}}
    seen = Collector()
    with (
        Sender(streamgaze.simulate(600, 60, block=5)) as sender,
        streamgaze.Monitor(sender.url, outputs=[seen], **options) as monitor,
    ):
        view, screen = View(monitor, None, (3,), ("external", "internal")), io.StringIO()
        assert "cue" not in view.line(monitor.status()[0])
        sender.play(5)
        until(lambda: any(change.cue for change in seen.changes))
    Console(file=screen, width=80).print(view.table())
    count = sum(change.cue for change in seen.changes)
    for shown in (screen.getvalue(), view.line(monitor.status()[0])):
        assert re.search(rf"cue {count}: internal, \d+ s ago", shown)
