import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.probed import ANSWERS, CLOCK, probes_of, psychopy_table, session, write_xdf

import streamgaze
from streamgaze.cli import cli
from streamgaze.errors import StreamgazeError
from streamgaze.formats import write_table
from streamgaze.training import ranking

LINEAR = make_pipeline(StandardScaler(), LogisticRegression())
PROBING = {"before": 8, "answer": ANSWERS}


def as_given(way, people, folder):
    """The data and the options for one of the three ways of giving probes."""
    if way == "markers":
        return people
    rows = []
    for name, gaze in people.items():
        path = folder / f"{name}.csv"
        if way == "columns":
            write_table(gaze, path, force=True)
            rows += [
                {"path": path, "participant": name, "probe": t, "answer": a}
                for t, a in probes_of(gaze)
            ]
        else:
            path = path.with_suffix(".xdf")
            write_xdf(replace(gaze, markers=[m for m in gaze.markers if "trial" in m.label]), path)
            psychopy_table(gaze).to_csv(table := folder / f"{name}-task.csv", index=False)
            rows.append({"path": path, "participant": name, "probe_table": table})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def sessions():
    return {
        differs: {f"p{seed}": session(seed, differs=differs) for seed in range(5)}
        for differs in ("before", "after")
    }


@pytest.mark.parametrize("way", ["markers", "columns", "table"])
def test_only_what_comes_before_a_probe_is_found(way, sessions, tmp_path):
    scores = {}
    for differs, people in sessions.items():
        data = as_given(way, people, tmp_path)
        scores[differs] = streamgaze.evaluate(data, LINEAR, windows=8, rate=60, **PROBING)
    assert scores["before"]["interval"][0] > 0.8
    assert scores["after"]["balanced_accuracy"] < scores["after"]["chance"]["threshold"]


def test_trials_csv_has_a_row_a_probe_with_the_studys_columns(sessions, tmp_path):
    study = as_given("columns", sessions["before"], tmp_path).assign(age=30, note="=1+1")
    study.to_csv(tmp_path / "study.csv", index=False)
    arguments = ["evaluate", tmp_path / "study.csv", "--model", "default", "--before", 10]
    arguments += ["--answer", ANSWERS[0], "--answer", ANSWERS[1], "--out", tmp_path / "out"]
    for more in ([], ["--force"]):
        result = CliRunner().invoke(cli, [*map(str, arguments), *more], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "out" / "trials.csv")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert [entry["window"] for entry in results["settings"]] == [3, 8, 10]
    np.testing.assert_allclose(table[["probe", "answer", "age"]], study[["probe", "answer", "age"]])
    np.testing.assert_allclose(table.time_on_task, study.probe - CLOCK, atol=1e-3)
    assert set(table.note) == {"'=1+1"}
    assert table.quality.between(0.7, 1).all()
    assert table[list(streamgaze.load_model("default").recipe.inputs.features)].notna().all().all()
    assert len(table.filter(like="p_internal").columns) == 3
    known = table.dropna(subset="p_internal")
    assert results["auc"] == pytest.approx(roc_auc_score(known.answer > 4, known.p_internal))
    assert results["auc_within"] > 0.8
    page = (tmp_path / "out" / "report.html").read_text()
    assert "AUC within people" in page
    assert "40 of 40 probes are used" in page


def test_a_longer_span_is_fine_tuned_from_the_default_model(sessions):
    model = streamgaze.train(
        sessions["before"], start_from="default", windows=12, epochs=2, before=12, answer=ANSWERS
    )
    assert model.recipe.windows == (12,)
    assert streamgaze.predict(sessions["before"]["p0"], model, step=20).p_internal.notna().any()


def test_answers_that_grow_with_time_are_flagged(sessions):
    def late(gaze):
        return [
            m._replace(label=f"answer {7 if m.time > CLOCK + 100 else 1}")
            if "answer" in m.label
            else m
            for m in gaze.markers
        ]

    people = {name: replace(gaze, markers=late(gaze)) for name, gaze in sessions["after"].items()}
    for data, flagged in ((people, True), (sessions["after"], False)):
        found = streamgaze.evaluate(data, "default", windows=8, **PROBING)
        assert found["settings"][0]["confounds"]["time on task"]["above_chance"] == flagged
        assert any("time_on_task" in text for text in found["warnings"]) == flagged


def test_a_baseline_is_read_as_predict_reads_it_and_is_not_scored():
    people = {name: streamgaze.simulate(100, 60, seed=k, block=50) for k, name in enumerate("ab")}
    found = streamgaze.evaluate(people, "default", windows=8, baseline=30).predictions
    assert (found.reason == "part of the baseline").tolist() == (found.time < 38).tolist()
    live = streamgaze.predict(people, windows=8, step=0.5, baseline=30)
    both = (
        found.dropna(subset="p_internal").round({"time": 3}).merge(live, on=["participant", "time"])
    )
    assert len(both) >= 14
    np.testing.assert_allclose(both.p_internal_x, both.p_internal_y, atol=0.02)
    with pytest.raises(StreamgazeError, match="no baseline for a, b"):
        streamgaze.evaluate(people, "default", windows=8, baseline=60)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 3))
def test_auc_is_scikit_learns_ties_included(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.eye(classes, dtype=bool)[np.r_[:classes, random.integers(classes, size=60)]]
    chances = (random.random(truth.shape) + 0.3 * truth).round(1)
    found = ranking.auc_across(truth, chances, random.integers(8, size=len(truth)), 60)
    assert found["auc"] == pytest.approx(roc_auc_score(truth, chances))
    assert found["auc_interval"][0] <= found["auc"] <= found["auc_interval"][1]


def test_a_curve_worked_out_by_hand():
    internal = np.array([0, 1, 0, 1], bool)
    chances = np.array([0.1, 0.4, 0.6, 0.9])
    curve = ranking.curves(internal[:, None], chances[:, None], ("internal",))["internal"]
    at = curve["threshold"].index
    assert [(curve["precision"][at(p)], curve["recall"][at(p)]) for p in (0.4, 0.5, 0.7)] == [
        (2 / 3, 1),
        (0.5, 0.5),
        (1, 0.5),
    ]
