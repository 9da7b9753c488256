import numpy as np
import pytest
from support.studies import invoke, write_study

from streamgaze import Gaze, Marker, StreamgazeError, simulate
from streamgaze.formats import write_table
from streamgaze.labels import Labelling, Rule, stretches
from streamgaze.training.inspection import check_study
from streamgaze.training.study import read_study


def marked(*markers):
    time = 100 + np.arange(600) / 10
    return Gaze(time, np.zeros((600, 6)), [Marker(100 + t, *rest) for t, *rest in markers])


def spans(gaze, *rules, **ending):
    found = stretches(gaze, Labelling(tuple(map(Rule.parse, rules)), **ending))
    edges = [(gaze.time[rows][[0, -1]] - 100, label) for rows, label, *_ in found]
    return [(round(start), round(end), label) for (start, end), label in edges]


def test_patterns_give_classes_and_tasks_and_the_rest_is_unlabelled():
    gaze = marked(
        (5, "trial_start/internal/verbal"), (7, "response"), (15, "trial_end"),
        (20, "trial_start/practice/verbal"), (25, "trial_end"),
        (30, "Trial_Start/external/numerical"), (40, "trial_end"),
    )  # fmt: skip
    rules = ("trial_start/internal/*=internal:*", "trial_start/external/*=external:sums")
    assert spans(gaze, *rules, end="trial_end") == [(5, 15, "internal"), (30, 40, "external")]
    found = stretches(gaze, Labelling(tuple(map(Rule.parse, rules)), "trial_end"))
    assert [stretch.task for stretch in found] == ["verbal", "sums"]


def test_integer_codes_with_a_duration():
    gaze = marked((5, "11.0"), (20, "111"), (30, "12"), (34, "11"))
    assert spans(gaze, "11=a", "12=b", duration=8) == [(5, 13, "a"), (30, 34, "b"), (34, 42, "a")]


def test_without_an_ending_any_next_marker_of_the_stream_ends_a_trial():
    gaze = marked((0, "external", "x"), (4, "beep", "y"), (10, "break", "x"), (50, "internal", "x"))
    assert spans(gaze) == [(0, 10, "external"), (50, 60, "internal")]


def test_a_trial_whose_end_marker_is_lost_is_left_out():
    gaze = marked((0, "a"), (20, "b"), (30, "a"), (30, "stop"), (40, "stop"))
    assert spans(gaze, "a=a", "b=b", end="stop") == [(20, 30, "b"), (30, 40, "a")]
    assert "no end marker" in gaze.warnings[0]


def test_own_markers_are_never_labels():
    gaze = marked((0, "internal", "streamgaze_markers"), (9, "streamgaze:internal", "Capture"))
    assert spans(gaze) == spans(gaze, "*internal=internal") == []


@pytest.mark.parametrize("text", ["internal", "=a", "11=", "11=a:*"])
def test_a_bad_rule_shows_the_form(text):
    with pytest.raises(StreamgazeError, match="PATTERN=CLASS"):
        Rule.parse(text)


@pytest.fixture
def folder(tmp_path):
    write_table(simulate(40, 60, block=10), tmp_path / "a.csv")
    return tmp_path


def summary(study):
    return [(t.participant, t.labels, round(t.time[0], 1), round(t.seconds)) for t in study.trials]


def test_a_label_column_is_cut_to_the_row(folder):
    study = read_study(
        write_study(folder, [{"path": "a.csv", "participant": "07", "start": 15, "end": 30}])
    )
    assert summary(study) == [("07", ("internal",), 15, 5), ("07", ("external",), 20, 10)]


def test_one_recording_is_a_study(folder):
    assert summary(read_study(folder / "a.csv"))[-1] == ("a", ("internal",), 30, 10)


def test_a_study_as_a_spreadsheet_saves_it(folder):
    text = "Pilot\r\n\r\nPath;Participant;Label;Start;End\r\na.csv;P1;Internal;0,5;9,5\r\n;;;;\r\n"
    (folder / "study.csv").write_text(text + "a.csv; p1 ;B | a;20;\r\n", encoding="utf-8-sig")
    study = read_study(folder / "study.csv")
    assert summary(study) == [("P1", ("internal",), 0.5, 9), ("P1", ("B", "a"), 20, 20)]
    assert study.multilabel


@pytest.mark.parametrize("start", [5010, 10])
def test_times_are_on_the_clock_or_from_the_first_sample(tmp_path, start):
    gaze = simulate(30, 60)
    write_table(Gaze(gaze.time + 5000, gaze.samples), tmp_path / "a.csv")
    row = {"path": "a.csv", "participant": "p", "label": "x", "start": start, "end": start + 5}
    assert summary(read_study(write_study(tmp_path, [row]))) == [("p", ("x",), 5010, 5)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"path": "b.csv"}, "row 1: there is no .*b.csv"),
        ({"participant": ""}, "participant is empty"),
        ({"start": "soon"}, "'soon'"),
        ({"start": 9, "end": 3}, "after the start"),
        ({"start": 90, "end": 99}, "no samples from 90 s"),
    ],
)
def test_a_bad_row_is_named(folder, change, message):
    with pytest.raises(StreamgazeError, match=message):
        read_study(write_study(folder, [{"path": "a.csv", "participant": "p"} | change]))


def test_a_study_without_labels_says_how_to_give_them(tmp_path):
    gaze = simulate(10, 60)
    write_table(Gaze(gaze.time, gaze.samples), tmp_path / "a.csv")
    with pytest.raises(StreamgazeError, match="--marker"):
        read_study(write_study(tmp_path, [{"path": "a.csv", "participant": "p"}]))


def test_check_counts_people_minutes_and_rejected_windows(tmp_path):
    rows = []
    for person in range(2):
        gaze = simulate(48, 60, seed=person, block=24)
        gaze.samples[: 8 * 60] = np.nan
        write_table(gaze, tmp_path / f"{person}.csv")
        rows.append({"path": f"{person}.csv", "participant": person})
    study = write_study(tmp_path, rows)
    found = check_study(study).to_dict()
    assert found["classes"]["internal"] == pytest.approx(
        {"people": 2, "trials": 2, "minutes": 0.8}, abs=0.01
    )
    assert found["windows"]["8 s windows"]["external"] == {
        "windows": 6,
        "rejected": 2,
        "reasons": {"too little valid gaze": 2},
    }
    assert found["protocols"]["person-independent"] is None
    assert "two independent trials" in found["protocols"]["person-dependent"]
    assert "external: 6, of which 2 rejected" in invoke("check", study).stdout


def test_a_table_that_is_no_study_names_the_columns(folder):
    with pytest.raises(StreamgazeError, match="path and participant"):
        read_study(write_study(folder, [{"path": "a.csv", "person": "p"}]))
