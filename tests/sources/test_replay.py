import socket
import subprocess
import sys
from dataclasses import replace

import msgpack
import numpy as np
import pylsl
import pytest
import zmq
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.trackers import Reader, unique, until

from streamgaze import Gaze, Marker, StreamgazeError, simulate
from streamgaze.cli import cli
from streamgaze.devices.ordering import join
from streamgaze.devices.pupil_core import CoreDecoder
from streamgaze.formats import write_table
from streamgaze.live.replay import serve_lsl, serve_pupil
from streamgaze.live.replay.capture_gaze import GazeMapper
from streamgaze.sources import open_source


def serve(protocol, gaze, **pace):
    if protocol == "lsl":
        return serve_lsl(gaze, name=unique(), **pace)
    return serve_pupil(gaze, port=0, **pace)


def winking(seconds=10):
    """Simulated gaze in which the right eye is lost for a while."""
    gaze = simulate(seconds, rate=120)
    gaze.samples[100:140, 3:] = np.nan
    return replace(gaze, markers=[Marker(gaze.time[0], "start"), Marker(gaze.time[500], "cue ü")])


@pytest.mark.parametrize("protocol", ["lsl", "pupil"])
def test_every_sample_and_marker_arrives_with_its_spacing(protocol):
    gaze = winking()
    gaze.time[800:] += 2.5
    gaze.markers.append(Marker(gaze.time[9], "internal", "streamgaze_markers"))
    with serve(protocol, gaze, speed=20, wait=True) as replay, open_source(replay.url) as source:
        got = Reader(source)
        until(lambda: len(got.time) == len(gaze.time) and len(got.markers) == 2)
    shift = got.time[0] - gaze.time[0]
    np.testing.assert_allclose(got.time - shift, gaze.time, atol=1e-9, rtol=0)
    np.testing.assert_allclose(got.samples, gaze.samples, atol=1e-7, rtol=0)
    assert [(pytest.approx(m.time - shift, abs=1e-9), m.label) for m in got.markers] == [
        marker[:2] for marker in gaze.markers[:2]
    ]
    assert got.restarts == 0


@pytest.mark.parametrize("protocol", ["lsl", "pupil"])
def test_a_loop_keeps_the_clock_running(protocol):
    gaze = Gaze(np.arange(100) / 100, np.tile(np.arange(100.0)[:, None] / 10 + 1, 6))
    replay = serve(protocol, gaze, speed=10, loop=True, wait=True)
    with replay, open_source(replay.url) as source:
        got = Reader(source).more(350)
        assert not replay.join(0)
    np.testing.assert_allclose(np.diff(got.time), 0.01, atol=1e-9)
    np.testing.assert_allclose(got.samples[200:300], gaze.samples, atol=1e-7)


def test_two_replays_keep_their_markers_apart():
    one, other = (replace(winking(), markers=[Marker(1.0, label)]) for label in ("one", "other"))
    replay = serve("lsl", one, speed=50, wait=True)
    with replay, serve("lsl", other, speed=50, loop=True), open_source(replay.url) as source:
        assert replay.join(60)
    assert [marker.label for marker in Reader(source).markers] == ["one"]


@given(st.integers(0, 10**6), st.sampled_from([30, 60, 200, 1000]), st.floats(0, 0.5))
def test_capture_datums_decode_to_the_recording_whatever_is_lost(seed, rate, loss):
    random = np.random.default_rng(seed)
    steps = random.uniform(0.7, 1.3, 300) / rate + (random.random(300) < 0.01) * 0.7
    samples = random.uniform(2, 8, (300, 6))
    for channels in ([0, 1], [2], [3, 4, 5], [0, 1, 2]):
        samples[np.ix_(np.repeat(random.random(15) < loss, 20), channels)] = np.nan
    gaze = Gaze(np.cumsum(steps), samples)
    mapper, decoder = GazeMapper(gaze), CoreDecoder()
    datums = [*mapper.push(gaze.time, samples), *mapper.flush()]
    time, decoded = join([decoder.push(map(msgpack.packb, datums)), decoder.flush()])
    np.testing.assert_array_equal(time, gaze.time)
    np.testing.assert_allclose(decoded, samples, atol=1e-7, rtol=0)


def test_it_speaks_pupil_remote_with_doubling_and_disorder():
    gaze = winking()
    with serve("pupil", gaze, speed=20, wait=True) as replay, zmq.Context() as context:
        remote, backbone = context.socket(zmq.REQ), context.socket(zmq.SUB)
        remote.rcvtimeo = backbone.rcvtimeo = 30_000
        remote.connect(replay.url.replace("pupil", "tcp"))

        def ask(*frames):
            remote.send_multipart(frames)
            return remote.recv_string()

        assert [ask(b""), ask(b"what"), ask(b"R name")] == ["Unknown command."] * 2 + ["OK"]
        assert float(ask(b"t")) >= gaze.time[0] and ask(b"PUB_PORT").isdecimal()
        backbone.connect(f"tcp://127.0.0.1:{ask(b'SUB_PORT')}")
        backbone.subscribe("notify.")
        backbone.subscribe("gaze.")
        datums = [msgpack.unpackb(backbone.recv_multipart()[1]) for _ in range(1500)]
        assert ask(b"notify.hello", b"\x80") == "Message forwarded."
        while backbone.recv_multipart()[0] != b"notify.hello":
            pass
        context.destroy(linger=0)
    stamps = np.array([datum["timestamp"] for datum in datums])
    assert {d["topic"] for d in datums} == {"gaze.3d.01.", "gaze.3d.0.", "gaze.3d.1."}
    assert len(stamps) / np.ptp(stamps) == pytest.approx(240, rel=0.05)
    assert -0.1 < np.diff(stamps).min() < -0.05


def test_bad_options_are_refused():
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(StreamgazeError, match="--port"):
        serve_pupil(winking(), port=taken.getsockname()[1])
    with pytest.raises(StreamgazeError, match="--speed"):
        serve_lsl(winking(), speed=float("nan"))
    with pytest.raises(StreamgazeError, match="--name"):
        serve_lsl(winking(), name="")
    result = CliRunner().invoke(cli, ["replay", "missing.csv"])
    assert result.exit_code == 1 and "missing.csv" in result.output


def test_the_command_serves_a_plain_inlet_and_never_loads_torch(tmp_path):
    gaze, path, name = simulate(5), tmp_path / "é gaze.csv", unique("my gaze")
    write_table(gaze, path, force=True)
    command = [sys.executable, "-X", "importtime", "-m", "streamgaze", "replay", str(path)]
    with (tmp_path / "log").open("w") as log:
        options = ["--name", name, "--speed", "20", "--wait"]
        process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, stderr=log)
    try:
        assert process.stdout.readline().decode().strip() == f"lsl://{name}"
        inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=30)[0])
        assert inlet.info(30).channel_format() == pylsl.cf_double64
        values, _ = inlet.pull_chunk(30, max_samples=len(gaze.time))
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.communicate()
    np.testing.assert_allclose(values, gaze.samples, atol=1e-3)
    assert "torch" not in (tmp_path / "log").read_text(errors="replace")
