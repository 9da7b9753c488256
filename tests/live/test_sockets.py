"""Publishing without LSL, to real sockets that the tests open on this machine."""

import contextlib
import itertools
import json
import re
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from pythonosc.osc_message import OscMessage
from support.browser import browser_page
from support.live import Collector, Sender, by_name, started, until
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import streamgaze
from streamgaze import StreamgazeError
from streamgaze.cli import cli
from streamgaze.liblsl import local_clock
from streamgaze.live.outputs import Output, websocket
from streamgaze.live.outputs.datagrams import OscPublisher, UdpPublisher
from streamgaze.live.outputs.messages import target
from streamgaze.live.outputs.websocket import WebSocketPublisher

ROOT = Path(__file__).parents[2]
GAZE = streamgaze.simulate(120, 60, block=10)
QUICK = {"windows": 3, "smoothing": {"seconds": 0}, "trigger": {"dwell": 0, "refractory": 0}}


@pytest.fixture
def sender():
    with Sender(GAZE) as sender:
        yield sender


@pytest.fixture
def seen():
    return Collector()


@pytest.fixture
def monitor(sender, seen):
    monitor = streamgaze.Monitor(sender.url, participant="p01", outputs=[seen], **QUICK)
    yield monitor
    monitor.stop()


@pytest.fixture
def server(monitor):
    monitor.add_output(server := WebSocketPublisher(monitor, "ws://:0", "https://Lab.example.org/"))
    return server


@pytest.fixture
def inbox():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as inbox:
        inbox.bind(("127.0.0.1", 0))
        inbox.settimeout(60)
        yield inbox


def bare(url):
    return url.partition("?")[0]


def client(url, **options):
    return connect(url, proxy=None, max_queue=None, **options)


def markers(seen):
    return [marker for chunk in seen.chunks for marker in chunk.markers]


def run_until_triggered(monitor, sender, seen):
    with monitor:
        sender.play(4)
        until(lambda: seen.changes)


def assert_all_came(messages, seen):
    assert all(message.pop("sent") > 1e9 for message in messages)
    for kind, events in (("prediction", seen.predictions), ("change", seen.changes)):
        wanted = [{"type": kind, **event.to_dict()} for event in events]
        assert [message for message in messages if message["type"] == kind] == wanted
    assert seen.changes[-1].state == "unknown"


def test_addresses_default_to_this_machine():
    assert [str(target(text)) for text in ("ws", "UDP://:1", "osc://stage")] == [
        "ws://127.0.0.1:8766",
        "udp://127.0.0.1:1",
        "osc://stage:9000",
    ]


@pytest.mark.parametrize(
    "options",
    [
        *(["--publish", bad] for bad in ("tcp", "udp://:0", "ws://:99999", "ws://?token=short")),
        ["--allow-origin", "https://lab.example.org"],
    ],
)
def test_a_wrong_option_is_refused_before_anything_opens(options):
    done = CliRunner().invoke(cli, ["monitor", "lsl://nobody", *options])
    assert done.exit_code == 1
    assert "publish" in done.output


def test_a_websocket_gets_every_prediction_and_change(monitor, server, sender, seen):
    with client(bare(server.url)) as reader:
        run_until_triggered(monitor, sender, seen)
        assert_all_came([json.loads(message) for message in reader], seen)


def test_udp_gets_every_prediction_and_change(monitor, sender, seen, inbox):
    monitor.add_output(UdpPublisher(f"udp://:{inbox.getsockname()[1]}"))
    run_until_triggered(monitor, sender, seen)
    count = len(seen.predictions) + len(seen.changes)
    assert_all_came([json.loads(inbox.recv(9000)) for _ in range(count)], seen)


def test_osc_gets_the_main_values_and_then_the_json(monitor, sender, seen, inbox):
    monitor.add_output(OscPublisher(monitor, f"osc://localhost:{inbox.getsockname()[1]}", "booth"))
    run_until_triggered(monitor, sender, seen)
    came = [OscMessage(inbox.recv(9000)) for _ in range(len(seen.predictions + seen.changes))]
    assert_all_came([json.loads(message.params[-1]) for message in came], seen)
    values = {message.address: message.params[:-1] for message in came}
    last = seen.predictions[-1]
    chance = (last.probabilities or {"internal": -1})["internal"]
    assert values == {
        "/booth/prediction": pytest.approx([3, chance, last.quality, last.state, last.trigger]),
        "/booth/change": ["unknown", seen.changes[-1].previous, 0],
    }


def test_markers_are_stamped_on_the_gazes_clock_even_before_it_is_known(
    monitor, server, sender, seen
):
    sender.origin += 5000  # a clock of the tracker's own
    bounds = []
    with client(server.url) as writer, monitor:
        for label in ("early", 7):
            before = local_clock()
            writer.send(json.dumps({"marker": label, "source": "p01"}))
            while (reply := json.loads(writer.recv(60)))["type"] != "marker":
                assert reply["type"] != "error"
            bounds.append((before, local_clock()))
            if label == "early":
                sender.play()
                until(lambda: seen.samples)
        until(lambda: len(markers(seen)) == 2)
    offsets = [chunk.lsl_offset for chunk in seen.chunks if len(chunk.time)]
    assert [marker[1:] for marker in markers(seen)] == [("early", "websocket"), ("7", "websocket")]
    assert max(offsets) < -4900
    for marker, (before, after) in zip(markers(seen), bounds):
        assert before - max(offsets) <= marker.time <= after - min(offsets)


@pytest.mark.parametrize(
    ("origin", "token", "admitted"),
    [
        (None, "", True),
        ("https://lab.example.org", "", True),
        ("https://elsewhere.example", "printed", True),
        ("https://elsewhere.example", "", False),
        ("https://elsewhere.example", "?token=wr%C3%B6ng", False),
        ("https://lab.example.org.elsewhere.example", "", False),
        ("http://localhost:1", "", False),
        ("null", "", False),
    ],
)
def test_a_page_needs_the_token_or_a_named_origin(server, origin, token, admitted):
    url = server.url if token == "printed" else bare(server.url) + token
    assert urlsplit(url).hostname == "127.0.0.1"
    if admitted:
        with client(url, origin=origin) as page:
            assert page.ping().wait(60)
    else:
        with pytest.raises(InvalidStatus, match="403"), client(url, origin=origin):
            pass


def test_another_machine_always_needs_the_token(server, monkeypatch):
    monkeypatch.setattr("aiohttp.web.BaseRequest.remote", "192.0.2.1")
    with pytest.raises(InvalidStatus, match="403"), client(bare(server.url)):
        pass
    with client(server.url) as headset:
        assert headset.ping().wait(60)


def test_a_taken_port_and_a_vague_origin_are_refused(monitor, server):
    with pytest.raises(StreamgazeError, match="in use"):
        WebSocketPublisher(monitor, bare(server.url))
    for origin in ("*", "null", "lab.example.org"):
        with pytest.raises(StreamgazeError, match="--allow-origin"):
            WebSocketPublisher(monitor, "ws://:0", origin)


def test_malformed_messages_get_an_error_and_mark_nothing(monitor, server, seen, capfd):
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port)) as stranger:
        stranger.sendall(b"\x16\x03 not HTTP\r\n\r\n")
        assert b"400" in stranger.recv(100)
    bad = ["go", b"\xff", "[1]", "[" * 9000, '{"marker": {}}', '{"marker": "x", "source": "p9"}']
    with client(server.url) as writer:
        for message in bad:
            writer.send(message)
            assert json.loads(writer.recv(60))["type"] == "error"
        with pytest.raises(ConnectionClosed):
            writer.send("x" * 100_000)
            writer.recv(60)
    with client(server.url) as writer:
        writer.send('{"marker": "go"}')
        assert json.loads(writer.recv(60)) == {"type": "marker", "marker": "go"}
    assert "Traceback" not in capfd.readouterr().err


def test_a_client_that_stops_reading_holds_up_nobody(monitor, server, monkeypatch, caplog):
    monkeypatch.setattr(websocket, "MAX_BACKLOG", 20)
    address = urlsplit(server.url)
    stuck = socket.create_connection((address.hostname, address.port))
    stuck.sendall(
        b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    assert b"101" in stuck.recv(1000)
    large = streamgaze.Prediction.unknown("s", 0, 0, 3, "x" * 200_000)
    with stuck, client(server.url) as reader:
        for _ in range(500):
            server.prediction(large)
            assert json.loads(reader.recv(60))["reason"] == large.reason
            if "stopped reading" in caplog.text:
                break
    assert "stopped reading" in caplog.text


def test_the_jspsych_example_probes_at_a_change_and_its_markers_are_recorded(sender, tmp_path):
    packages = ROOT / "build" / "npm" / "node_modules"
    if not packages.is_dir():
        pytest.skip("jsPsych is not in build/npm; .ci/run shows how to install it")
    text = (ROOT / "examples" / "jspsych_thought_probe.html").read_text()
    local = re.sub(r"https://unpkg.com/(.+?)@[\d.]+/", rf"{packages.as_uri()}/\1/", text)
    (tmp_path / "task.html").write_text(local)
    options = ["--window", 3, "--smoothing", 0, "--dwell", 0.5, "--refractory", 0]
    options += ["--publish", "ws://:0", "--record", tmp_path / "p01.xdf"]
    with started("monitor", sender.url, *options) as child, browser_page() as page:
        url = next(line for line in child.stderr if "WebSocket" in line).split()[-1]
        page.goto(f"{(tmp_path / 'task.html').as_uri()}?streamgaze={bare(url)}")
        page.get_by_text("Cannot reach streamgaze").wait_for()
        page.on("dialog", lambda dialog: dialog.accept(url))
        page.goto((tmp_path / "task.html").as_uri())
        page.get_by_text("Your text").wait_for()
        sender.play(5)
        page.get_by_text("Where was your mind").wait_for()
        assert page.evaluate("jsPsych.data.get().first().values()[0].cued")
        sender.pause()
        page.keyboard.press("2")
        page.get_by_text("Your text").wait_for()
        page.wait_for_function("attention.state === 'unknown'")
        child.terminate()
        assert child.wait(60) == 0
    gaze = streamgaze.read(tmp_path / "p01.xdf")
    marked = [marker.label for marker in gaze.markers if marker.stream == "websocket"]
    assert marked == ["reading", "probe", "answer 2", "reading"]


@pytest.mark.parametrize("gaze_came", [True, False])
def test_every_marker_that_is_acknowledged_is_stored_up_to_the_end(sender, tmp_path, gaze_came):
    class SlowToClose(Output):
        def close(self):
            until(lambda: len(replies) > sent_before + 20 or not writing.is_alive())

    def write():
        for number in itertools.count():
            with contextlib.suppress(ConnectionClosed):
                writer.send(json.dumps({"marker": number}))
                while (reply := json.loads(writer.recv(60)))["type"] not in ("marker", "error"):
                    pass
                replies.append(reply)
                continue
            return

    replies = []
    monitor = streamgaze.Monitor(sender.url, record=tmp_path / "a.xdf", outputs=[SlowToClose()])
    monitor.add_output(server := WebSocketPublisher(monitor, "ws://:0"))
    with client(server.url) as writer:
        with monitor:
            if gaze_came:
                sender.play()
                until(lambda: monitor.status()[0].samples)
            (writing := threading.Thread(target=write)).start()
            until(lambda: len(replies) > 20)
            sent_before = len(replies)
        writing.join()
    acknowledged = [[reply["marker"]] for reply in replies if reply["type"] == "marker"]
    assert by_name(tmp_path / "a.xdf")["websocket"]["time_series"] == acknowledged
    assert all("has ended" in reply["message"] for reply in replies[len(acknowledged) :])
    assert monitor.mark("too late") is False
