"""The whole flow, with a program in the page's place."""

import json
import logging
import shlex
import signal
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from support.participant import solve

import streamgaze
from streamgaze import Marker, StreamgazeError
from streamgaze.cli import cli
from streamgaze.live.replay import serve_lsl
from streamgaze.sources import Chunk
from streamgaze.web.task.labelling import STREAM, require_blocks
from streamgaze.web.task.problems import KINDS, LABELS
from streamgaze.web.task.session import Session
from streamgaze.web.task.texts import load_texts


def post(url, path, **fields):
    with urllib.request.urlopen(url + path, json.dumps(fields).encode()) as answer:
        return json.load(answer)


def do_block(url, meanwhile, **otherwise):
    block = post(url, "next")
    problem = post(url, "start", id=block["id"])
    post(url, "edge", id=block["id"])
    meanwhile()
    post(url, "edge", id=block["id"])
    number, text = solve(block["texts"]["cue"].format(**problem), problem["panel"])
    answer = {"number": number, "text": text, "gave_up": False, "watched": True}
    return post(url, "answer", id=block["id"], **answer | otherwise)


class Driver:
    """Takes the tracker's part too, on a clock that it moves itself. The practice is done."""

    def __init__(self):
        self.markers, self.clock = [], 100.0
        live = SimpleNamespace(now=lambda: self.clock, mark=self._mark)
        self.session = Session(live, print, load_texts(), rounds=1, seconds=12)
        self.url = self.session.url
        self.block(), self.block()

    def _mark(self, label, time, stream):
        self.markers.append(Marker(time, label, stream))

    def feed(self, missing=lambda t: t < 0, value=1.0, restarted=False):
        t = np.arange(1, 721) / 60
        stamps, self.clock = self.clock + t[~missing(t)], self.clock + 12
        self.session.gaze("", Chunk(stamps, np.full((len(stamps), 6), value), restarted=restarted))

    def block(self, signal=None, **answer):
        return do_block(self.url, lambda: self.feed(**signal or {}), **answer)["feedback"]


@pytest.fixture
def driver():
    driver = Driver()
    yield driver
    driver.session.close()


@pytest.mark.parametrize(
    ("mishap", "fault"),
    [
        ({"number": "1", "text": "no idea"}, "wrong"),
        ({"gave_up": True}, "gave_up"),
        ({"watched": False}, "hidden"),
        ({"signal": {"value": np.nan}}, "signal"),
        ({"signal": {"restarted": True}}, "signal"),
        ({"signal": {"missing": lambda t: (t > 2) & (t < 10)}}, "signal"),
        ({"signal": {"missing": lambda t: t > 9}}, "signal"),
        ({"signal": {"missing": lambda t: t % 1 > 0.3}}, "signal"),
    ],
)
def test_a_spoilt_block_stays_unlabelled_and_comes_again(driver, mishap, fault):
    assert driver.block(**mishap) == [fault, "again"]
    assert not {marker.label for marker in driver.markers} & set(LABELS)
    for _ in range(6):
        assert not driver.session.finished.is_set()
        assert driver.block({"missing": lambda t: t % 2 < 0.3}) == ["good"]  # with blinks
    assert driver.session.finished.is_set()
    tasks = {f"{label}/{kind}" for label in LABELS for kind in KINDS}
    assert {marker.label for marker in driver.markers} > tasks


def test_the_task_ends_even_if_no_block_counts_and_the_researcher_is_told_why(driver):
    feedback = [driver.block({"value": np.nan}) for _ in range(8)] + [driver.block(gave_up=True)]
    assert ["again" in own for own in feedback] == [True] * 3 + [False] * 6
    assert post(driver.url, "next") is None
    with pytest.raises(StreamgazeError) as refused:
        require_blocks(driver.markers, 2)
    assert "in 8, the tracker lost the eyes; in 1, the participant lost track" in str(refused.value)
    assert "Adjust the tracker" in str(refused.value)


def test_a_reloaded_page_starts_its_block_again_and_the_old_one_is_refused(driver):
    old = post(driver.url, "next")
    post(driver.url, "edge", id=old["id"])
    driver.feed()
    assert driver.block() == ["good"]
    assert [marker.time for marker in driver.markers[-3:]] == pytest.approx([136, 136, 148])
    with pytest.raises(urllib.error.HTTPError, match="400"):
        post(driver.url, "start", id=old["id"])


@pytest.fixture
def command(tmp_path, monkeypatch, caplog):
    """Runs a command line, in which the participant does so many blocks before Ctrl-C."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "streamgaze")

    def command(line, blocks=0):
        def take_part(url):
            for _ in range(blocks):
                if do_block(url, lambda: time.sleep(0.6))["last"]:
                    return
            time.sleep(0.3)
            signal.raise_signal(signal.SIGINT)

        opening = lambda url: threading.Thread(target=take_part, args=(url,)).start()  # noqa: E731
        monkeypatch.setattr("webbrowser.open", opening)
        caplog.clear()
        result = CliRunner().invoke(cli, shlex.split(line)[1:])
        return result.exit_code, "\n".join([*caplog.messages, result.stdout]).strip()

    gaze = streamgaze.simulate(600, 60, state="external")
    with serve_lsl(gaze, name=uuid.uuid4().hex, speed=10, loop=True) as replay:
        command.source = replay.url
        yield command


def test_every_suggested_command_works_as_printed(command, tmp_path):
    first = f"streamgaze calibrate {command.source} --participant 'Zoë 1' --any-scene --rounds 1"
    code, said = command(f"{first} --record a.xdf --wait 90", blocks=3)
    assert (code, "too few blocks" in said) == (130, True)
    code, said = command(said.splitlines()[-1], blocks=6)
    assert (code, "To fit the blocks that are done" in said) == (130, True)
    code, said = command(said.splitlines()[-1])
    assert code == 0, said
    model = streamgaze.load_model("Zoë_1.safetensors")
    assert (model.participant, model.familiar) == ("Zoë 1", {})

    code, said = command(f"{first} --wait 90", blocks=20)
    assert code == 0, said
    verdict, *_, again = said[said.index("Fitting the model.") :].splitlines()[1:]
    assert verdict.startswith(("Do not use this model.", "Keep using `default`."))
    assert shlex.split(again) == shlex.split(f"{first} --wait 90.0")
    names = ["Zoë_1-2.safetensors", "Zoë_1-2.xdf", "Zoë_1.safetensors", "Zoë_1.xdf", "a.xdf"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    markers = Counter(m.label for m in streamgaze.read("Zoë_1-2.xdf").markers if m.stream == STREAM)
    assert (markers["external"], markers["internal"], markers["end"]) == (3, 3, 8)
    assert streamgaze.calibrate("Zoë_1-2.xdf", out="b").model.participant == "Zoë 1"


def test_the_texts_can_be_printed_and_given_back(tmp_path):
    (tmp_path / "own.json").write_bytes(
        CliRunner().invoke(cli, ["calibrate", "--print-texts"]).stdout_bytes
    )
    assert load_texts(tmp_path / "own.json") == load_texts()
