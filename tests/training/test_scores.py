import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from streamgaze.training import scores


def test_chance_thresholds():
    assert scores.chance_threshold(20) == pytest.approx(0.700, abs=5e-4)
    assert scores.chance_threshold(96) == pytest.approx(0.598, abs=5e-4)
    assert scores.chance_threshold(5) == 1
    assert scores.effective_trials(np.array([48, 48])) == 96
    assert scores.effective_trials(np.array([5, 995])) == 20


def test_benjamini_hochberg():
    adjusted = scores.adjust([0.001, 0.011, 0.033, 0.079, 0.88])
    assert adjusted == pytest.approx([0.005, 0.0275, 0.055, 0.09875, 0.88])


@given(st.integers(0, 999), st.integers(2, 5))
def test_scores_match_scikit_learn(seed, classes):
    true, given = np.random.default_rng(seed).integers(0, classes, (2, 200))
    columns = np.eye(classes, dtype=bool)
    counts = scores.tally(columns[true], columns[given])
    f1 = scores.f1_scores(counts, False)
    assert scores.balanced_accuracy(counts) == pytest.approx(
        metrics.balanced_accuracy_score(true, given)
    )
    assert f1["macro_f1"] == pytest.approx(metrics.f1_score(true, given, average="macro"))
    if classes == 2:
        assert f1["positive_f1"] == pytest.approx(metrics.f1_score(true, given))
        assert f1["negative_f1"] == pytest.approx(metrics.f1_score(true, given, pos_label=0))


def test_several_labels_average_the_positive_and_negative_f1():
    truth, given = np.random.default_rng(0).random((2, 100, 4)) < 0.3
    f1 = scores.f1_scores(scores.tally(truth, given), True)
    assert f1["positive_f1"] == pytest.approx(metrics.f1_score(truth, given, average="macro"))
    assert f1["negative_f1"] == pytest.approx(metrics.f1_score(~truth, ~given, average="macro"))
    assert f1["macro_f1"] == pytest.approx((f1["positive_f1"] + f1["negative_f1"]) / 2)


def test_intervals_and_tests_match_scipy():
    interval = stats.binomtest(21, 28).proportion_ci(method="wilson")
    assert scores.wilson_interval(0.75, 28) == pytest.approx(list(interval), abs=1e-4)
    first, second = np.random.default_rng(0).random((2, 24))
    test, expected = scores.paired_test(first, second), stats.ttest_rel(first, second)
    assert (test["t"], test["p"], test["df"]) == pytest.approx((*expected, 23))
    assert scores.paired_test(first, first)["p"] == 1


def test_calibration():
    truth = np.array([[0, 1]] * 3 + [[1, 0]], bool)
    found = scores.calibration(truth, np.array([[0.05, 0.95]] * 4), False)
    assert found["bins"] == [pytest.approx({"stated": 0.95, "observed": 0.75, "count": 4})]
    assert found["expected_error"] == pytest.approx(0.2)
