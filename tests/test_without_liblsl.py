"""On ARM Linux and with an old glibc, importing pylsl raises."""

import os
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support.neon import Phone

import streamgaze
from streamgaze import liblsl
from streamgaze.cli import cli
from streamgaze.devices.streams import Stream
from streamgaze.gaze import Tracker
from streamgaze.live.outputs.streams import gaze_header
from streamgaze.sources import reachable

SAMPLE = os.path.join(os.path.dirname(__file__), "models", "stored", "format-1.xdf")
EVERY_MODULE = """
import importlib, pkgutil, streamgaze
for module in pkgutil.walk_packages(streamgaze.__path__, "streamgaze."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert not streamgaze.liblsl.is_available()
"""


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(liblsl, "_pylsl", lambda: None)
    return lambda *words: CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def test_every_module_imports(tmp_path):
    (tmp_path / "pylsl.py").write_text("raise RuntimeError('LSL binary library was not found.')")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    subprocess.run(
        [sys.executable, "-c", EVERY_MODULE], env={**os.environ, "PYTHONPATH": path}, check=True
    )


def test_files_are_predicted(command, tmp_path):
    assert command("predict", SAMPLE, "--out", tmp_path / "p.csv").exit_code == 0
    assert "internal" in (tmp_path / "p.csv").read_text()


def test_a_phone_is_recorded(command, tmp_path):
    with Phone() as phone:
        done = command("record", phone.url, tmp_path / "p.xdf", "--duration", 0.5)
    assert done.exit_code == 0, done.output
    assert len(streamgaze.read(tmp_path / "p.xdf").time) > 20


def test_the_search_for_trackers_leaves_lsl_out(command):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert reachable(0.1, pupil=f"127.0.0.1:{silent.getsockname()[1]}") == []


@pytest.mark.parametrize(
    "words",
    [
        ["monitor", "lsl://"],
        ["check", "lsl://"],
        ["replay", SAMPLE],
        ["demo"],
        ["monitor", "PHONE", "--publish", "lsl"],
        ["monitor", "PHONE", "--markers", "cues"],
    ],
)
def test_what_needs_lsl_says_how_to_get_it(command, words):
    with Phone() as phone:
        done = command(*(phone.url if word == "PHONE" else word for word in words))
    assert done.exit_code == 1
    assert "PYLSL_LIB" in done.output


def test_a_recording_describes_a_stream_as_liblsl_does():
    header = gaze_header("a <b> & é", "id", Tracker("T", pupil_mm=True), more={"x": [1, 2]})
    ours, theirs = (Stream.from_xml(xml) for xml in (header.as_xml(), header.info().as_xml()))
    assert vars(ours) == vars(theirs)
