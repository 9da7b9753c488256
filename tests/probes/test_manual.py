import re
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support.live import Sender
from support.probed import psychopy_table, session, write_xdf
from support.studies import invoke

import streamgaze

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def follow(page, command=invoke):
    """Run a page's Python and commands in order, and return what the commands printed."""
    names, said = {}, []
    for kind, text in blocks(page):
        if kind == "python":
            exec(text, names)
        elif kind == "sh":
            lines = text.replace("\\\n", "").splitlines()
            said += [command(*shlex.split(line)[1:]).output for line in lines]
    return said


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_page_on_probes_runs_as_written():
    Path("psychopy.csv").write_text(dict(blocks("probes.md"))["csv"])
    Path("marked.csv").write_text("path,participant\nm1.xdf,a\nm2.xdf,b\n")
    for number in (1, 2):
        write_xdf(gaze := session(number, probes=4), Path(f"m{number}.xdf"))
        trials = [marker for marker in gaze.markers if "trial" in marker.label]
        write_xdf(replace(gaze, markers=trials), Path(f"p0{number}.xdf"))
        psychopy_table(gaze).to_csv(f"p0{number}-task.csv", index=False)
    said = follow("probes.md")
    assert re.search(r"of 30 probes are used; left out: \d+ answered with no class", said[0])
    assert all("8 of 8 probes are used" in text for text in said[-4:])
    trials = pd.read_csv("evaluation/trials.csv")
    assert ((trials.p_internal > 0.5) == (trials.answer > 4)).mean() > 0.8
    assert streamgaze.load_model("lab.safetensors").recipe.windows == (20,)


def test_the_page_on_cues_runs_as_written():
    def command(*words):
        if words[0] != "monitor":
            return invoke(*words)
        with Sender(streamgaze.simulate(600, 60)).play(10) as sender:
            live = [sender.url if word.startswith("lsl://") else word for word in words]
            return invoke(*live, "--duration", 6, "--wait", 120)

    said = follow("cues.md", command)
    assert "For a precision of 0.8" in said[0]
    saved = streamgaze.load_settings("cue-settings.json")
    (start,) = [entry for entry in streamgaze.read("p01.xdf").journal if entry.name == "start"]
    assert (start.values["smoothing"], start.values["windows"]) == (saved["smoothing"], [8])
    assert streamgaze.load_settings("evaluation/cue-settings.json")["model"].is_file()
    assert "to internal: followed 5 of 5" in said[3]
    assert "onset" in pd.read_csv("p01-cues.csv")
