import csv
import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import streamgaze
from streamgaze.cli import cli
from streamgaze.formats import write_table


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(streamgaze.simulate(20, 100, block=10), "a.csv")


def predict(*arguments, ok=True):
    result = CliRunner().invoke(cli, ["predict", *map(str, arguments)], catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def lines(*arguments):
    return [json.loads(line) for line in predict(*arguments, "--jsonl", "-").stdout.splitlines()]


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_lines_table_and_python_agree():
    gaze = streamgaze.read("a.csv")
    direct = streamgaze.Pipeline(source="a.csv").push(gaze.time, gaze.samples)
    printed = lines("a.csv", "--out", "résultats 1/a.csv")
    assert printed == [prediction.to_dict() for prediction in direct]
    rows = table("résultats 1/a.csv")
    assert len(rows) == len(printed) == 68 + 48
    assert [float(row["p_internal"]) for row in rows] == [
        line["probabilities"]["internal"] for line in printed
    ]


def test_window_and_step():
    printed = lines("a.csv", "--window", 8, "--step", 4)
    assert [(line["window"], line["elapsed"]) for line in printed] == [(8, 8), (8, 12), (8, 16)]


def test_trigger_options_shape_the_trigger_column_and_the_score():
    always_internal = ("--threshold", 1e-9, "--hysteresis", 0, "--trigger-window", 3)
    said = predict("a.csv", "--out", "o.csv", "--dwell", 2, *always_internal).stdout
    first = next(row for row in table("o.csv") if row["trigger"] != "unknown")
    assert (first["elapsed"], first["window"], first["trigger"]) == ("5.0", "3", "internal")
    wrong = int(streamgaze.read("a.csv").labels[500] != "internal")
    assert f"{3 * wrong:.2f} false triggers a minute" in said


@pytest.mark.parametrize(("seconds", "missing"), [(2, ["3 s", "8 s"]), (5, ["8 s"])])
def test_a_short_recording_says_so(caplog, seconds, missing):
    write_table(streamgaze.simulate(seconds), "short.csv")
    predict("short.csv")
    said = [text for text in caplog.messages if "shorter than a window" in text]
    assert len(said) == len(missing)
    assert all(f"window of {length}" in text for text, length in zip(said, missing))


def test_one_eye_is_used_and_said_once(caplog):
    gaze = streamgaze.simulate(250, 100)
    gaze.samples[:, :3] = np.nan
    write_table(gaze, "one.csv")
    assert {line["status"] for line in lines("one.csv", "--step", 10)} == {"ok"}
    assert sum("one eye" in text for text in caplog.messages) == 1


def test_a_bad_file_among_several_costs_only_itself(tmp_path, caplog):
    (tmp_path / "0.csv").write_text("")
    result = predict("*.csv", "--jsonl", "o.jsonl", ok=False)
    assert "1 of 2 files" in result.stderr
    assert any(r.levelno == logging.ERROR and "0.csv" in r.message for r in caplog.records)
    assert len((tmp_path / "o.jsonl").read_text().splitlines()) == 116


def test_nothing_is_replaced_by_mistake(tmp_path):
    (tmp_path / "old.csv").write_text("kept")
    (tmp_path / "empty.csv").write_text("")
    recording = (tmp_path / "a.csv").read_bytes()
    assert "old-2.csv" in predict("a.csv", "--out", "old.csv", ok=False).stderr
    predict("empty.csv", "--out", "old.csv", "--force", ok=False)
    predict("a.csv", "--out", "old.csv", "--force", "--window", 5, ok=False)
    predict("a.csv", "--out", "./a.csv", "--force", ok=False)
    assert (tmp_path / "old.csv").read_text() == "kept"
    assert (tmp_path / "a.csv").read_bytes() == recording


def test_a_file_name_stays_text_in_a_spreadsheet(tmp_path):
    (tmp_path / "a.csv").rename("=1+1.csv")
    predict("=1+1.csv", "--out", "o.csv")
    assert table("o.csv")[0]["source"] == "'=1+1.csv"


def test_report(tmp_path):
    predict("a.csv", "--report", "r.html")
    assert "a.csv" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.fixture
def relative():
    """A model that reads each window wholly against the baseline."""
    weights = {"3": [1.0, -1.0, 0.0], "8": [1.0, -1.0, 0.0]}
    replace(streamgaze.load_model(), baseline=weights).save("m.safetensors")
    return ("--model", "m.safetensors", "--window", 3)


def internal(printed):
    return np.array([line["probabilities"]["internal"] for line in printed])


def test_a_baseline_is_used_saved_and_kept_to_its_participant(relative):
    plain = internal(lines("a.csv", *relative))
    own = ("--participant", "p1", *relative)
    predict("a.csv", "--baseline", 15, "--out", "o.csv", *own)
    timed = np.array([float(row["p_internal"]) for row in table("o.csv")])
    np.testing.assert_array_equal(timed[:48], plain[:48])
    assert not np.allclose(timed[50:], plain[50:])
    saved = internal(lines("a.csv", "--baseline", "o.csv.baseline.json", *own))
    np.testing.assert_allclose(saved[50:], timed[50:])
    other = predict("a.csv", "--baseline", "o.csv.baseline.json", *relative, ok=False)
    assert "participant p1" in other.stderr


def test_a_recording_as_the_baseline(relative):
    against_itself = internal(lines("a.csv", "--baseline", "a.csv", *relative))
    assert np.log(against_itself / (1 - against_itself)).mean() == pytest.approx(0, abs=1e-4)
    write_table(streamgaze.simulate(20, 100, seed=1), "b.csv")
    refused = predict("a.csv", "b.csv", "--baseline", "a.csv", *relative, ok=False)
    assert "--participant" in refused.stderr
