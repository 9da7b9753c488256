"""Paths, gaze and studies as recordings, and the columns that tables carry from them."""

import numpy as np
import pandas as pd
import pytest

import streamgaze
from streamgaze import Marker, StreamgazeError
from streamgaze.errors import worded
from streamgaze.formats import write_table


@pytest.fixture(scope="module")
def gaze():
    return streamgaze.simulate(20, 60, block=10)


@pytest.fixture
def folder(tmp_path, gaze):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        write_table(gaze, tmp_path / name / "gaze.csv")
    (tmp_path / "study.csv").write_text(
        "Path;Participant;Condition;start;end;Age;code;kind\n"
        "a/gaze.csv;P1;Dark;0;5;31;007;x\n"
        "a/gaze.csv;p1;light;12;20;31;008;y\n"
        "b/gaze.csv;P2;dark;;;24,5;009;\n"
    )
    return tmp_path


def test_a_study_lends_its_columns_to_the_rows_that_it_covers(folder):
    table = streamgaze.events(folder / "study.csv")
    facts = table[["participant", "condition", "label", "age", "code"]].drop_duplicates()
    assert facts.to_numpy().tolist() == [
        ["P1", "Dark", "external", 31, "007"],
        ["P1", "light", "internal", 31, "008"],
        ["P2", "Dark", "external", 24.5, "009"],
        ["P2", "Dark", "internal", 24.5, "009"],
    ]
    first = table[table.participant == "P1"]
    assert not (first.start + first.duration / 2).between(5.02, 11.98).any()
    assert set(first.study_kind) == {"x", "y"} and table.age.dtype == float


def test_a_study_may_be_a_data_frame_or_already_read(folder):
    expected = streamgaze.events(folder / "study.csv")
    pd.testing.assert_frame_equal(
        streamgaze.events(streamgaze.read_study(folder / "study.csv")), expected
    )
    frame = pd.DataFrame({"Path": [folder / "b/gaze.csv"], "participant": [2], "end": [np.nan]})
    assert set(streamgaze.events(frame).participant) == {"2"}


def test_recordings_that_nothing_names_are_told_apart(folder, gaze):
    for data in (str(folder / "*/gaze.csv"), folder.glob("*/gaze.csv"), [gaze, gaze]):
        table = streamgaze.events(data)
        assert table.source.nunique() == table.participant.nunique() == 2
    table = streamgaze.events({"Ann": [gaze, gaze], "Bo": folder / "b/gaze.csv"})
    assert table.groupby("participant").source.nunique().to_dict() == {"Ann": 2, "Bo": 1}
    assert set(streamgaze.events([gaze, gaze], participant="Cy").participant) == {"Cy"}


def test_markers_label_by_keyword(gaze):
    marked = streamgaze.Gaze(gaze.time, gaze.samples, [Marker(2, "11"), Marker(12, "12")])
    table = streamgaze.events(
        marked, marker={"11": "internal:sums", 12: "external"}, trial_duration=4
    )
    middle = table.start + table.duration / 2
    assert set(table[middle.between(2, 6)].task) == {"sums"}
    assert set(table[middle.between(12, 16)].condition) == {"external"}
    assert table[middle.between(6.1, 11.9)].label.isna().all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "No recording"),
        (np.zeros((5, 6)), {}, r"Gaze\(time, samples\)"),
        (pd.DataFrame({"time": [0]}), {}, "taken as a study"),
        (streamgaze.Gaze(np.zeros(3), np.zeros((3, 2))), {}, r"\(n, 6\)"),
        ("nothing*.csv", {}, "no such file"),
        ("recordings/study.csv", {"timeunit": "ms"}, "Did you mean time_unit"),
        ("recordings/study.csv", {"time_unit": "h"}, "^time_unit="),
    ],
)
def test_bad_input_is_named(data, options, message, keywords):
    with pytest.raises(StreamgazeError, match=message):
        streamgaze.events(data, **options)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("looks like --time-unit ms.", "looks like time_unit='ms'."),
        ("pass --screen and --distance, as", "pass screen= and distance=, as"),
        (
            "in --screen 53x30cm,9x9px --distance 60cm.",
            "in screen='53x30cm,9x9px', distance='60cm'.",
        ),
        ("(or --protocol person-dependent)", "(or protocol='person-dependent')"),
        ("with --marker PATTERN=CLASS. So", "with marker='PATTERN=CLASS'. So"),
        ("with --jobs 1; a shorter --window.", "with jobs=1; a shorter windows=."),
        ("run `streamgaze check --json`", "run `streamgaze check --json`"),
        ("a--b.csv, --old.csv or --x/y", "a--b.csv, --old.csv or --x/y"),
    ],
)
def test_python_users_read_keywords_for_flags(written, read, keywords):
    assert worded(written) == str(StreamgazeError(written)) == read


def test_the_command_line_keeps_its_flags(keywords):
    from click.testing import CliRunner

    from streamgaze.cli import cli

    result = CliRunner().invoke(cli, ["events", "recordings/study.csv", "--time-unit", "h"])
    assert "--time-unit h" in result.stderr
