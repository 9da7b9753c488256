"""The BIDS export, under the official validator and read back."""

import json
import os
import shutil
import subprocess
import sysconfig
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support.audience import reference

import streamgaze
from streamgaze import Marker, StreamgazeError
from streamgaze.cli import cli
from streamgaze.formats import write_table
from streamgaze.gaze import CLOSED, Entry

STORED = Path(__file__).parents[1] / "models" / "stored" / "format-1.xdf"


@pytest.fixture(scope="module")
def one_eye():
    gaze = streamgaze.simulate(12, 60, seed=3, block=5)
    gaze.samples[:, :3], gaze.samples[:, 5] = np.nan, np.nan
    gaze.samples[400:560], gaze.samples[400:560, 0] = np.nan, CLOSED
    return replace(
        gaze, time=gaze.time + 1.7e9, markers=[Marker(1.7e9 + 1, '=go\t"now"\n', "task")]
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory, one_eye):
    """Made in two goes: a study by the command, and more people from Python."""
    root = tmp_path_factory.mktemp("bids")
    for name in "ab":
        write_table(streamgaze.simulate(20, 120, seed=ord(name), block=10), root / f"{name}.csv")
    (root / "study.csv").write_text(
        "path,participant,task,start,end,duration\n"
        "a.csv,Zoë_1,free view,0,9,x\na.csv,Zoë_1,free view,11,20,y\nb.csv,Zoë_1,free view,,,\n"
    )
    result = CliRunner().invoke(
        cli, ["export", str(root / "study.csv"), "--bids", str(root / "set")]
    )
    assert result.exit_code == 0, result.output
    originals = [root / "a.csv", root / "b.csv", one_eye, STORED]
    written = sorted((root / "set").glob("sub-Zoe1/beh/*task-freeview*eye1_physio.tsv.gz"))
    written += streamgaze.export_bids({"2": one_eye, "3": STORED}, root / "set")
    return root / "set", list(zip(originals, written, strict=True))


def test_the_official_validator_finds_no_error(exported):
    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    if validator is None:
        pytest.skip("bids-validator-deno is not installed")
    done = subprocess.run(
        [validator, "--format", "json", "--recursive", exported[0]],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
    )
    result = json.loads(done.stdout)
    assert [one for one in result["issues"]["issues"] if one["severity"] == "error"] == []
    assert sorted(result["summary"]["subjects"]) == ["2", "3", "Zoe1"] and done.returncode == 0


def test_it_reads_back_to_the_same_predictions(exported):
    columns = ["time", "window", "status", "reason", "p_internal", "state", "trigger", "quality"]
    for original, written in exported[1]:
        before, after = streamgaze.predict(original), streamgaze.predict(written)
        assert (before.status == "ok").any()
        pd.testing.assert_frame_equal(after[columns], before[columns])
        stem = written.name.split("_recording")[0]
        (stored,) = exported[0].glob(f"derivatives/streamgaze/*/beh/{stem}_*.tsv")
        table = pd.read_csv(stored, sep="\t").sort_values(["time", "duration"])
        np.testing.assert_allclose(table.p_internal, before.p_internal)


def test_a_data_set_is_read_as_a_study(exported):
    table = streamgaze.events(exported[0])
    sources = table.groupby(["participant", "task"]).source.nunique().to_dict()
    assert sources == {("2", "gaze"): 1, ("3", "gaze"): 1, ("Zoe1", "freeview"): 2}


def test_a_run_keeps_its_settings_and_baseline_but_no_other_name_or_path(tmp_path):
    start = {"participant": "Anna", "model_file": "/home/anna/x", "smoothing": {"threshold": 0.7}}
    journal = [Entry(-np.inf, "start", start), Entry(1, "start_baseline", {"seconds": 15})]
    journal += [Entry(2, "fall_behind", {"late_until": 0, "skip_until": -np.inf})]
    gaze = replace(streamgaze.simulate(30, 60), participant="Anna", journal=journal)
    (written,) = streamgaze.export_bids({"p1": gaze}, tmp_path)
    before, after = streamgaze.predict(gaze), streamgaze.predict(written)
    assert after.baseline.any() and "threshold 0.7" in after.attrs["summary"][str(written)][0]
    pd.testing.assert_frame_equal(after.loc[:, "time":"baseline"], before.loc[:, "time":"baseline"])
    assert not any("anna" in path.read_text("utf-8").lower() for path in tmp_path.rglob("*.json"))


def test_markers_labels_and_eye_events_are_kept(exported, one_eye):
    written = exported[1][2][1]
    gaze = streamgaze.read(written)
    assert list(gaze.labels) == list(one_eye.labels)
    assert [(m.time, m.label) for m in gaze.markers] == [(1.7e9 + 1, '=go "now"')]
    path = written.with_name(written.name.replace("physio", "physioevents"))
    rows, events = pd.read_csv(path, sep="\t", header=None), streamgaze.events(one_eye)
    assert list(rows[0]) == list(events.start) and list(rows[2]) == list(events.kind)


def test_nothing_is_replaced_or_left_half_done(exported, one_eye, tmp_path):
    folder = exported[0]
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    for people, message in (
        ({"4": one_eye, "2": one_eye}, "never replaced"),
        ({"a-1": one_eye, "a_1": one_eye}, "both be sub-a1"),
    ):
        with pytest.raises(StreamgazeError, match=message):
            streamgaze.export_bids(people, folder)
    assert before == {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    (tmp_path / "notes.txt").touch()
    with pytest.raises(StreamgazeError, match="holds other files"):
        streamgaze.export_bids(one_eye, tmp_path)


def test_predictions_say_which_kind_of_answer_they_are(tmp_path):
    gaze = streamgaze.simulate(90, 60, seed=50, video=1)
    options = {"reference": reference(), "stimulus": "film", "step": 1, "windows": 3}
    streamgaze.export_bids({"p1": gaze}, tmp_path, **options)
    (stored,) = tmp_path.glob("derivatives/streamgaze/*/beh/*.tsv")
    table, wanted = pd.read_csv(stored, sep="\t"), streamgaze.predict({"p1": gaze}, **options)
    assert set(table.basis) == {"own", "reference"} and table.cue.any()
    for name in ("cue", "basis", "stimulus", "mismatch", "baseline", "unfamiliar"):
        assert list(table[name].fillna("")) == list(wanted[name].fillna(""))
    assert set(table.columns[2:]) <= set(json.loads(stored.with_suffix(".json").read_text()))
