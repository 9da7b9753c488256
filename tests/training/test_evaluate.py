import json

import pandas as pd
import pytest
from support import studies
from support.studies import evaluated, invoke, write_study

from streamgaze import Gaze, Predictor, read, simulate
from streamgaze.formats import write_table

QUICK = ("--window", 3, "--epochs", 10)


@pytest.mark.parametrize("protocol", ["person-independent", "person-dependent", "task-independent"])
def test_a_planted_difference_is_found(planted, tmp_path, protocol):
    results = evaluated(planted, tmp_path, *QUICK, "--protocol", protocol, "--folds", 3)
    assert results["balanced_accuracy"] > 0.85 > results["chance"]["threshold"]
    assert results["chance"]["trials"] == 48 < results["settings"][0]["examples"]


@pytest.fixture(scope="module")
def styled(tmp_path_factory):
    return studies.styled(tmp_path_factory.mktemp("styled"))


@pytest.mark.parametrize("protocol", ["person-independent", "person-dependent"])
def test_the_style_of_a_recording_gives_nothing_away(styled, tmp_path, protocol):
    options = ("--arch", "explicit", "--protocol", protocol, "--folds", 4)
    results = evaluated(styled, tmp_path, *QUICK, *options)
    assert results["chance"]["trials"] == 64
    assert abs(results["balanced_accuracy"] - 0.5) < results["chance"]["threshold"] - 0.5


def test_settings_are_compared_on_the_same_folds(planted, tmp_path):
    options = ("--arch", "explicit,slim", "--window", "3,8", "--epochs", 2, "--folds", 2)
    results = evaluated(planted, tmp_path, *options, "--inner-folds", 2, "--importance")
    *entries, chosen = results["settings"]
    assert "balanced_accuracy" not in results
    assert len(entries) == len(results["comparisons"]) == 4
    assert all(test["p_adjusted"] >= test["p"] for test in results["comparisons"])
    for entry in entries:
        for held in entry["predictions"]:
            assert held["participant"] in results["folds"][held["fold"]]["test"]["people"]
        assert sum(map(sum, entry["confusion"])) == entry["answered"] * entry["examples"]
    assert {"gadf_x", "lid_rate"} < set(entries[1]["importance"])
    by_name = {entry["name"]: entry for entry in entries}
    for fold, name in enumerate(chosen["chosen"]):
        inner = {own: scores[fold] for own, scores in chosen["inner_macro_f1"].items()}
        assert inner[name] == max(inner.values())
        assert chosen["fold_scores"][fold] == by_name[name]["fold_scores"][fold]
    assert "Benjamini-Hochberg" in results["methods"]


def test_test_data_never_reaches_the_fit(planted, tmp_path):
    """Other gaze and labels for one test person change nothing for the others in that fold."""
    before = evaluated(planted, tmp_path / "before", *QUICK, "--folds", 2)
    changed, *others = before["folds"][0]["test"]["people"]
    rows = pd.read_csv(planted)
    rows["path"] = [planted.with_name(name) for name in rows["path"]]
    gaze = simulate(80, 60, seed=77, state="internal")
    write_table(Gaze(gaze.time, 2 * gaze.samples), tmp_path / "other.csv")
    rows.loc[rows["participant"] == changed, "path"] = tmp_path / "other.csv"
    after = evaluated(write_study(tmp_path, rows), tmp_path / "after", *QUICK, "--folds", 2)
    first, second = (
        [
            p["probabilities"]
            for p in run["settings"][0]["predictions"]
            if p["participant"] in others
        ]
        for run in (before, after)
    )
    assert len(first) == 48
    assert second == [pytest.approx(chances, abs=1e-6) for chances in first]


def test_a_confound_shows_and_names_stay_text(tmp_path):
    rows = []
    for k in range(24):
        gaze = simulate(7, 60, seed=k, state="external")
        write_table(
            Gaze(gaze.time, gaze.samples + k % 2 * pd.Series([30, 0, 0, 30, 0, 0]).values),
            tmp_path / f"{k}.csv",
        )
        rows.append(
            {"path": f"{k}.csv", "participant": f"<i>{k // 4}", "label": ["<s>a", "b"][k % 2]}
        )
    results = evaluated(write_study(tmp_path, rows), tmp_path / "out", "--epochs", 1)
    confounds = results["settings"][0]["confounds"]
    assert confounds["mean position"]["balanced_accuracy"] == 1
    assert not confounds["mean pupil"]["above_chance"]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Mean position alone scores 1.000" in page
    assert "&lt;i&gt;0" in page
    assert not any(text in page for text in ("<i>", "<s>", "http", "src="))


def test_a_model_is_scored_as_it_predicts(planted, tmp_path):
    results = evaluated(planted, tmp_path, "--model", "default")
    assert (results["window"], results["seen_in_training"]) == (8, [])
    gaze = read(planted.with_name("p0.csv"))
    live = Predictor("default", 8, step=8).push(gaze.time, gaze.samples)[0]
    held = results["settings"][1]["predictions"][0]
    assert held["probabilities"] == pytest.approx(live.probabilities, abs=1e-4)


def test_people_that_a_model_was_trained_on_are_flagged(planted, tmp_path):
    invoke("train", planted.with_name("p2.csv"), "--out", tmp_path / "m", *QUICK)
    results = evaluated(
        planted, tmp_path / "out", "--model", tmp_path / "m", "--test-augment", "none,dynamic"
    )
    plain, moved = results["settings"]
    assert results["seen_in_training"] == ["p2"]
    assert [person["seen_in_training"] for person in plain["people"]].count(True) == 1
    assert any("trained on" in text for text in results["warnings"])
    assert plain["predictions"] != moved["predictions"]


def test_one_recording_under_two_names_is_refused(planted, tmp_path):
    rows = [{"path": planted.with_name("p0.csv"), "participant": name} for name in "ab"]
    result = invoke("evaluate", write_study(tmp_path, rows), "--out", tmp_path / "out", ok=False)
    assert "listed twice" in result.stderr


def test_a_report_is_replaced_only_with_force(planted, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps("mine"))
    assert "--force" in invoke("evaluate", planted, "--out", tmp_path, ok=False).stderr
    assert json.loads((tmp_path / "results.json").read_text()) == "mine"


@pytest.mark.parametrize(
    "option",
    [
        *("--rate 100", "--width 2", "--batch 8", "--patience 2", "--learning-rate 0.1"),
        *("--segments 3", "--segment-length 99", "--folds 3", "--leave-one-out"),
        "--protocol person-dependent",
    ],
)
def test_an_option_for_training_is_refused_beside_a_model(option, planted, tmp_path):
    arguments = [planted, "--model", "default", "--out", tmp_path, *option.split()]
    assert f"{option.split()[0]} has no part" in invoke("evaluate", *arguments, ok=False).output
