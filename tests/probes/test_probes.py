from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support.live import Collector, Sender, until
from support.probed import ANSWERS, CLOCK, probes_of, psychopy_table, session

import streamgaze
from streamgaze.cli import cli
from streamgaze.errors import StreamgazeError
from streamgaze.formats import write_table
from streamgaze.gaze import Marker
from streamgaze.probes.alignment import align
from streamgaze.probes.spans import probe_line

GAZE = session(0, probes=6)
EXPECTED = [(time, "internal" if rating > 4 else "external") for time, rating in probes_of(GAZE)]


def found(data, before=8, answer=ANSWERS, **options):
    study = streamgaze.read_study(data, before=before, answer=answer, **options)
    return [(pytest.approx(one.probe.time, abs=0.003), *one.labels) for one in study.trials]


def marked(*labels):
    """Markers 20 s, 21 s, 40 s, 41 s... into the recording, and so on."""
    markers = [
        Marker(CLOCK + 20 * (k + 1) + place, label, "task")
        for k, group in enumerate(labels)
        for place, label in enumerate(group.split(";"))
    ]
    return replace(GAZE, markers=markers)


@pytest.fixture
def listed(tmp_path):
    write_table(GAZE, tmp_path / "p.csv")
    rows = [(tmp_path / "p.csv", "p", *probe) for probe in probes_of(GAZE)]
    return pd.DataFrame(rows, columns=["path", "participant", "Probe", "Answer"])


def test_markers_columns_and_a_table_give_the_same_trials(listed, tmp_path):
    psychopy_table(GAZE).to_csv(tmp_path / "t.csv", index=False, encoding="utf-8-sig")
    only_trials = replace(GAZE, markers=[m for m in GAZE.markers if "trial" in m.label])
    assert found(GAZE) == EXPECTED
    assert found(listed) == EXPECTED
    assert found(listed.assign(Probe=listed.Probe - CLOCK)) == EXPECTED
    assert found(only_trials, probe_table=tmp_path / "t.csv") == EXPECTED


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["probe control;answer external", "Probe_2;answer internal"], {"answer": None}),
        (
            ["probe;probe_response/f", "probe;probe_response/J"],
            {"answer": {"f": "external", "j": "internal"}},
        ),
        (
            ["20;21", "20;22.0;21"],
            {"probe_marker": "20", "answer": {21: "external", 22: "internal"}},
        ),
        (
            ["q;x;said:-2", "q;said:2;said:-2"],
            {
                "probe_marker": "q",
                "answer_marker": "said:*",
                "answer": ["-3--1=external", "1-3=internal"],
            },
        ),
        (["probe 1", "probe 6"], {"probe_marker": "probe *", "answer_marker": "probe *"}),
        (["rating_onset;rating 1", "rating_onset;rating 6"], {"probe_marker": "rating_on*"}),
        (["probe;probe_answer 1", "probe;probe_answer 6"], {"probe_marker": "probe*"}),
        (["probe;1", "probe;6"], {"answer_marker": "*"}),
        (["probe;on", "probe;off"], {"answer": None, "marker": ["on=external", "off=internal"]}),
        (["on", "off"], {"answer": None, "marker": ["on=external", "off=internal"]}),
        (
            ["probe_on;probe_off;answer 1", "probe_on;probe_off;answer 7"],
            {"probe_marker": "probe_on"},
        ),
    ],
)
def test_markers_as_labs_write_them(labels, options):
    assert found(marked(*labels), **options) == [(CLOCK + 20, "external"), (CLOCK + 40, "internal")]


def test_the_rest_are_left_out_and_counted():
    gaze = marked("probe;answer 4", "probe;trial;6", "probe;answer 6", "probe;answer None")
    gaze.markers += [Marker(CLOCK + 66, "probe"), Marker(CLOCK + 67, "answer 1")]
    gaze.markers += [Marker(CLOCK + 900, "probe"), Marker(CLOCK + 901, "answer 1")]
    study = streamgaze.read_study(gaze, before=8, answer=ANSWERS)
    assert [trial.seconds for trial in study.trials] == [8, 5]
    assert probe_line(study.probes) == (
        "2 of 6 probes are used, 1 of them with a shorter span; left out: "
        "2 not answered, 1 answered with no class's value, 1 without gaze before them"
    )


def test_a_median_is_each_persons_own_over_all_their_recordings():
    def rated(seed, *ratings):
        markers = marked(*(f"probe;answer {rating}" for rating in ratings)).markers
        return replace(session(seed, probes=3), markers=markers)

    people = {"a": [rated(1, 1, 2), rated(2, 3, 4, 5)], "b": rated(3, 5, 6, 7)}
    rules = ["below-median=external", ">median=internal"]
    assert [label[0] for _, label in found(people, answer=rules)] == list("eeiiei")


@pytest.mark.parametrize(
    ("gaze", "options", "message"),
    [
        (GAZE, {"before": None}, "--before 10"),
        (GAZE, {"answer": None}, "answers are numbers"),
        (GAZE, {"answer": ["1-4=external", "4-7=internal"]}, "both external and internal"),
        (GAZE, {"answer": ["<4=external"]}, "Cannot read --answer"),
        (GAZE, {"answer": ["8-9=external"]}, "0 of 6 probes are used"),
        (GAZE, {"probe_marker": "ask"}, "has no probes.*trial 0"),
        (GAZE, {"probe_table": "absent.csv"}, "no table of probes"),
        (marked("probe_on;probe_off;answer 1"), {}, "--probe-marker"),
    ],
)
def test_doubt_is_refused_with_the_remedy(gaze, options, message):
    with pytest.raises(StreamgazeError, match=message):
        found(gaze, **options)


def test_labelling_forwards_from_an_answer_is_warned_of():
    study = streamgaze.read_study(GAZE, marker={"answer 1": "external", "answer 7": "internal"})
    assert "--before" in study.warnings[0]


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (
            lambda t: t.rename(columns={"trial.started": "text.started"}),
            {"sync": "text.started=trial*"},
        ),
        (
            lambda t: t.rename(columns={"trial.started": "time"}).assign(
                marker=[f"trial {k}" for k in range(6)]
            ),
            {},
        ),
        (lambda t: t.rename(columns={"probe.started": "Q"}), {"probe_column": "Q"}),
        (
            lambda t: t.assign(**{"slider.response": [f"['{r:g}']" for r in t["slider.response"]]}),
            {},
        ),
        (lambda t: t.assign(**{"sure.response": 1}), {"answer_column": "Slider.response"}),
        (lambda t: t.assign(probe=1).reindex(range(-1, 8)), {}),
    ],
)
@pytest.mark.parametrize("saved", [{}, {"sep": ";", "decimal": ","}])
def test_tables_as_labs_save_them(change, options, saved, tmp_path):
    change(psychopy_table(GAZE)).to_csv(tmp_path / "t.csv", index=False, **saved)
    gaze = replace(GAZE, markers=[m for m in GAZE.markers if "trial" in m.label][1:])
    assert found(gaze, probe_table=tmp_path / "t.csv", **options) == EXPECTED


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (psychopy_table(session(5, probes=6)).drop(columns="trial.started"), "of this session"),
        (psychopy_table(GAZE).add_prefix("a"), "--probe-column"),
        (psychopy_table(GAZE).assign(**{"sure.response": 1}), "--answer-column.*sure.response"),
    ],
)
def test_a_table_in_doubt_is_refused(table, message, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(StreamgazeError, match=message):
        found(GAZE, probe_table=tmp_path / "t.csv")


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.floats(-1e6, 1e6), st.floats(-1.5e-4, 1.5e-4))
def test_clocks_align_despite_drift_jitter_and_missing_markers(seed, offset, drift):
    random = np.random.default_rng(seed)
    own = np.cumsum(random.uniform(5, 40, 150))
    true = own * (1 + drift) + offset
    marked = (true + random.uniform(0, 0.02, 150))[30:][random.random(120) < 0.9]
    np.testing.assert_allclose(align([(own[:-10], marked)])(own), true, rtol=0, atol=0.03)


def test_even_events_with_one_missing_are_not_guessed_at():
    own = 30.0 * np.arange(20)
    assert align([(own, own + 7)])(own) == pytest.approx(own + 7)
    with pytest.raises(StreamgazeError, match="more than one way"):
        align([(own, own[1:] + 7)])


@pytest.mark.parametrize("way", ["markers", "columns"])
def test_windows_end_at_the_probe_and_tables_keep_its_label(way, listed):
    data, options = GAZE if way == "markers" else listed, {"before": 8, "answer": ANSWERS}
    table = streamgaze.window_features(data, [3, 8], **options)
    ends = [
        (pytest.approx(time - early, abs=1e-4), label)
        for time, label in EXPECTED
        for early in (3, 0)
    ]
    assert list(zip(*table[table.window == 3][["time", "label"]].T.values)) == ends
    assert table[table.window == 8].answer.tolist() == [rating for _, rating in probes_of(GAZE)]
    assert table.reason.isna().all()

    labelled = streamgaze.predict(data, windows=8, step=0.5, **options).dropna(subset="true_label")
    assert labelled.true_label.tolist() == [label for _, label in EXPECTED]
    assert (labelled.probe - labelled.time).between(0, 0.5).all()


def test_check_counts_the_probes(listed, tmp_path):
    listed.assign(Probe=listed.Probe.mask(listed.Answer == 7)).to_csv(
        tmp_path / "study.csv", index=False
    )
    arguments = ["check", str(tmp_path / "study.csv"), "--before", "8", "--answer", "1-2=external"]
    said = CliRunner().invoke(cli, [*arguments, "--answer", "5-7=internal"]).output
    assert (
        "4 of 6 probes are used; left out: 1 answered with no class's value, 1 without a time"
        in said
    )


def test_the_default_model_reads_a_longer_span_as_a_whole():
    gaze = streamgaze.simulate(121, 60, block=60)
    table = streamgaze.predict(gaze, windows=[30, 60], step=30).set_index(["window", "elapsed"])
    assert table.p_internal[30, 60] < 0.5 < table.p_internal[30, 120]
    assert table.p_internal[60, 60] < 0.5 < table.p_internal[60, 120]
    assert (
        streamgaze.Pipeline(windows=30).settings["model_sha256"]
        == streamgaze.load_model("default").sha256
    )
    with pytest.raises(StreamgazeError, match="up to 60 s"):
        streamgaze.Predictor(windows=61)


def test_a_longer_span_is_monitored_and_its_recording_replays(tmp_path):
    seen = Collector()
    with Sender(streamgaze.simulate(600, 60)).play(10) as sender:
        options = {"windows": 12, "outputs": [seen], "record": tmp_path / "a.xdf", "wait": 120}
        with streamgaze.Monitor(sender.url, **options):
            until(lambda: any(one.probabilities for one in seen.predictions))
    live = [one.probabilities["internal"] for one in seen.predictions if one.probabilities]
    table = streamgaze.predict(tmp_path / "a.xdf")
    assert set(table.window) == {12}
    np.testing.assert_allclose(table.p_internal.dropna(), live, atol=1e-5)
