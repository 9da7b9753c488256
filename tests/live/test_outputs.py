"""Outputs say the same things, and lose nothing without saying so."""

import csv
import errno
import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pylsl
import pytest
from support.live import Sender, by_name, predicted, until
from support.studies import invoke
from support.trackers import unique

import streamgaze
from streamgaze.errors import StreamgazeError
from streamgaze.formats import write_table
from streamgaze.gaze import Marker
from streamgaze.live.monitoring import Monitor
from streamgaze.live.outputs.lines import JsonLines
from streamgaze.live.outputs.publish import LslPublisher
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.models import Prediction
from streamgaze.sources import Chunk

GAZE = streamgaze.simulate(600, 100)
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and prlimit")


def chunk(start, end):
    return Chunk(GAZE.time[start:end], GAZE.samples[start:end])


def test_a_label_that_is_a_number_is_recorded_as_text(tmp_path):
    recorder = Recorder(tmp_path / "a.xdf")
    recorder.gaze("s", chunk(0, 120))
    recorder.gaze("s", chunk(0, 0)._replace(markers=[Marker(1.0, 11, "task")]))
    recorder.gaze("s", chunk(120, 702))
    recorder.close()
    gaze = streamgaze.read(tmp_path / "a.xdf")
    assert (len(gaze.time), gaze.markers) == (702, [(1.0, "11", "task")])


def test_what_cannot_be_stored_is_reported_and_costs_nothing_else(tmp_path):
    recorder = Recorder(tmp_path / "a.xdf")
    recorder.gaze("s", chunk(0, 1)._replace(markers=[Marker("noon", "lunch")]))
    assert "could not be stored" in until(lambda: recorder.problem, timeout=10)
    recorder.gaze("s", chunk(1, 702))
    with pytest.raises(StreamgazeError, match="could not be stored"):
        recorder.close()
    assert len(streamgaze.read(tmp_path / "a.xdf").time) == 702


@pytest.mark.skipif(os.name != "posix", reason="Windows does not delete an open file")
def test_a_recording_that_is_deleted_while_open_is_written_again(tmp_path):
    path = tmp_path / "a.xdf"
    recorder = Recorder(path)
    recorder.gaze("s", chunk(0, 300))
    until(lambda: path.stat().st_size > 10_000)
    path.unlink()
    recorder.gaze("s", chunk(300, 702))
    recorder.close()
    np.testing.assert_array_equal(streamgaze.read(path).time, GAZE.time[:702])


@linux
def test_no_line_and_no_sample_is_lost_to_a_disk_that_is_full_for_a_while(tmp_path):
    import resource

    path, lines = tmp_path / "a.xdf", tmp_path / "a.jsonl"
    with Sender(GAZE).play(8) as sender:
        arguments = ["monitor", sender.url, "--record", path, "--jsonl", lines]
        command = [sys.executable, "-m", "streamgaze", *arguments]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
            until(lambda: lines.exists() and b'"ok"' in lines.read_bytes())
            unlimited = resource.RLIM_INFINITY
            resource.prlimit(
                child.pid, resource.RLIMIT_FSIZE, (lines.stat().st_size + 99, unlimited)
            )
            full_since = sender.sent
            until(lambda: sender.sent > full_since + 2500)
            resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
            child.terminate()
            said = child.stderr.read()
    assert child.returncode == 0, said
    written = [line for line in map(json.loads, lines.read_text().splitlines()) if line["elapsed"]]
    assert len(written) == len(by_name(path)["streamgaze_attention"]["time_stamps"])


@linux
def test_a_result_that_cannot_be_written_is_named(tmp_path):
    write_table(streamgaze.simulate(20), tmp_path / "a.csv")
    assert (
        "/dev/full" in invoke("predict", tmp_path / "a.csv", "--out", "/dev/full", ok=False).stderr
    )


@pytest.mark.parametrize("number", [errno.EPIPE, errno.EINVAL, errno.ENOSPC])
def test_a_reader_may_leave_but_lost_lines_are_an_error(number):
    class Pipe(io.StringIO):
        def flush(self):
            raise OSError(number, os.strerror(number))

    lines = JsonLines(Pipe())
    lines.prediction(Prediction.unknown("s", 0, 0, 3, "why"))
    if number == errno.ENOSPC:
        with pytest.raises(StreamgazeError, match="missing"):
            lines.close()
    else:
        lines.close()
    assert lines.reader_left == (number != errno.ENOSPC)


def test_a_second_monitor_cannot_publish_under_the_same_name():
    name, monitor = unique(), Monitor("lsl://any", windows=3)
    first = LslPublisher(monitor, name)
    with pytest.raises(StreamgazeError, match="--name"):
        LslPublisher(monitor, name)
    until(lambda: len(pylsl.resolve_byprop("name", f"{name}_attention", 2, 1)) == 1)
    first.close()


def test_every_output_has_the_same_fields_and_lines_alone_keep_the_baseline(tmp_path):
    write_table(streamgaze.simulate(30), gaze := tmp_path / "a.csv")
    lines = predicted(gaze, "--baseline", 15, "--out", tmp_path / "out.csv")
    assert {"trigger", "unfamiliar", "baseline"} <= set(lines[-1])
    with (tmp_path / "out.csv").open() as file:
        columns = {re.sub("^p_.*", "probabilities", name) for name in next(csv.reader(file))}
    assert columns >= set(lines[-1])

    name, monitor = unique(), Monitor("lsl://any", windows=3)
    publisher = LslPublisher(monitor, name)
    info = pylsl.StreamInlet(pylsl.resolve_byprop("name", f"{name}_attention", 1, 60)[0]).info(60)
    publisher.close()
    assert {"trigger", "unfamiliar", "baseline", "smoothed"} <= set(info.get_channel_labels())

    (saved := tmp_path / "kept.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
    assert predicted(gaze, "--baseline", saved)[0]["baseline"] == lines[-1]["baseline"]
