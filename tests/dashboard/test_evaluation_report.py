import re
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from support import studies
from support.browser import OVERFLOWING, printed

from streamgaze.text import sentences
from streamgaze.training import scores
from streamgaze.training.evaluation import _facets
from streamgaze.training.methods import methods_paragraph
from streamgaze.training.recipe_choice import recipe_for
from streamgaze.training.settings import Settings
from streamgaze.training.study import read_study

settings = st.builds(
    Settings,
    arch=st.sampled_from(["slim", "simplenet", "simplenet-gadf", "explicit", "htce-max"]),
    step=st.sampled_from([None, 1]),
    skip=st.sampled_from([0, 1]),
    augment=st.sampled_from([(), ("mixup",), ("dynamic", "mixup")]),
    test_augment=st.sampled_from([None, "static"]),
    epochs=st.sampled_from([1, 100]),
    width=st.sampled_from([1, 0.5]),
) | st.builds(Settings, like=st.just("default"), fine_tune=st.booleans())


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    table = studies.planted(folder)
    options = ("--arch", "explicit", "--window", "2,3,4", "--epochs", 1, "--folds", 2, "--jobs", 1)
    return studies.evaluated(table, folder / "out", *options), folder / "out", read_study(table)


def test_it_says_what_it_is_of_fits_a_phone_and_prints_its_closed_sections(evaluation, page):
    results, folder, _ = evaluation
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("Evaluation of study.csv")
    expect(page.locator("body > header")).to_contain_text(results["date"][:4])
    expect(page.locator("body > header code")).to_contain_text("--window 2,3,4 --epochs 1")
    for paper in ("A4", "Letter"):
        text = printed(page, paper)
        assert text.count("Brier score") == 3
        assert "Test Validation Training" in text
        assert text.count(" of 3 significant") == 1
    page.evaluate("document.querySelectorAll('details').forEach((part) => { part.open = true; })")
    for width in (390, 820):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING) == []
    for test in results["comparisons"]:
        assert test["first_mean"] - test["second_mean"] == pytest.approx(test["difference"])


def test_the_methods_are_whole_sentences_said_once(evaluation):
    results, _, study = evaluation

    @given(st.lists(settings, min_size=1, max_size=3), st.sampled_from([(3,), (3, 8)]))
    def check(wanted, lengths):
        check_methods(results, study, wanted, lengths)

    check()


def check_methods(results, study, wanted, lengths):
    entries = []
    for number, own in enumerate(wanted):
        for length in (None,) if own.whole_recording else lengths:
            recipe = recipe_for(study, replace(own, windows=length or ()))
            facets = _facets(own, recipe, True) | {"number": f"no {number}"}
            told = {"settings": own.to_dict(), "recipe": asdict(recipe), "window": length}
            name = ", ".join(filter(None, facets.values()))
            entries.append(results["settings"][0] | told | {"facets": facets, "name": name})
    text = methods_paragraph(results | {"settings": entries})
    said = sentences(text)
    assert len(said) == len(set(said))
    assert all(re.fullmatch(r"[A-Z].{20,}\.", sentence) for sentence in said)
    assert not re.search(r"None|\(\)|“”|  | [,.]|,[,.]| 1 (epoch|trial|fold|image)s", text), text
    assert all(words in text for words in ("under 20 Hz", "frozen", "confounds", "mean position"))
    assert ("EMULATE" in text) == any(own.preset or own.test_augment for own in wanted)


def test_the_methods_count_each_exclusion(evaluation):
    results, _, _ = evaluation
    reasons = ["sampling rate under 20 Hz"] * 2 + ["eyes closed", None]
    entry = results["settings"][0] | {
        "examples": 4,
        "predictions": [{"reason": r} for r in reasons],
    }
    assert (
        "Of 4 test windows, 3 went unanswered (sampling rate under 20 Hz: 2; eyes closed: 1)."
        in methods_paragraph(results | {"settings": [entry]})
    )


def interval(right):
    """``right`` is (people, trials, 2 classes): whether each trial was classified rightly."""
    hits, misses = right.sum(axis=1), (~right).sum(axis=1)
    counts = np.stack([hits, misses, misses[:, ::-1], hits[:, ::-1]], axis=1).astype(float)
    return scores.bootstrap_interval(counts, False, right.size)


def test_eighteen_right_trials_leave_room_for_doubt():
    assert interval(np.ones((9, 1, 2), bool)) == pytest.approx([0.824, 1], abs=1e-3)


def test_five_people_who_happen_to_score_alike_give_no_narrow_interval():
    right = np.tile([[True, False], [False, True]], (5, 1, 1))
    assert interval(right) == pytest.approx([0.299, 0.701], abs=1e-3)


@pytest.mark.parametrize("accuracy", [0.6, 0.8, 0.95])
@pytest.mark.parametrize("shape", [(9, 1, 2), (5, 6, 2)])
def test_small_studies_get_intervals_that_hold_the_truth(shape, accuracy):
    random = np.random.default_rng(0)
    found = np.array([interval(random.random(shape) < accuracy) for _ in range(150)])
    assert np.mean((found[:, 0] <= accuracy) & (accuracy <= found[:, 1])) >= 0.9
