"""Scores and tests. Predictions are boolean or probability arrays with a column for each class."""

from typing import Any

import numpy as np
import scipy  # which loads its slow `stats` on first use
from numpy.typing import NDArray

from streamgaze.gaze import Floats

Bools = NDArray[np.bool_]
Z = 1.96
RESAMPLES = 2000
FEW_PEOPLE = 5
"""With fewer, independent trials are resampled instead."""
FEW_UNITS = 20
CALIBRATION_BINS = 10


def decide(probabilities: Floats, multilabel: bool) -> Bools:
    """The labels given: each that reaches one half, or else the most probable."""
    if multilabel:
        return probabilities >= 0.5
    return np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(axis=1)]


def tally(truth: Bools, given: Bools) -> Floats:
    """Hits, misses, false alarms and correct rejections of each class: (4, classes)."""
    outcomes = [truth & given, truth & ~given, ~truth & given, ~truth & ~given]
    return np.sum(outcomes, axis=1, dtype=float)


def balanced_accuracy(counts: Floats, multilabel: bool = False) -> Floats:
    """Mean recall over the classes that occur, from (..., 4, classes) tallies.

    With several labels at once, the presence and the absence of each label count as classes.
    """
    hits, misses, alarms, rejections = np.moveaxis(counts, -2, 0)
    if multilabel:
        hits, misses = np.concatenate([hits, rejections], -1), np.concatenate([misses, alarms], -1)
    return _mean_ratio(hits, hits + misses)


def f1_scores(counts: Floats, multilabel: bool) -> dict[str, float]:
    """Positive F1 finds a label and negative F1 its absence; macro F1 is over all classes.

    Of two exclusive classes, the second is the positive one.
    """
    hits, misses, alarms, rejections = counts
    errors = misses + alarms
    part = slice(1, 2) if len(hits) == 2 and not multilabel else slice(None)
    positive = _mean_ratio(2 * hits[part], (2 * hits + errors)[part])
    negative = _mean_ratio(2 * rejections[part], (2 * rejections + errors)[part])
    macro = (positive + negative) / 2 if multilabel else _mean_ratio(2 * hits, 2 * hits + errors)
    return {
        "macro_f1": float(macro),
        "positive_f1": float(positive),
        "negative_f1": float(negative),
    }


def chance_threshold(trials: int, classes: int = 2) -> float:
    """The score that guessing exceeds in 2.5% of studies with this many independent trials."""
    chance = 1 / classes
    if chance**trials > 0.025:
        return 1.0  # even a perfect score could be luck
    return chance + Z * (chance * (1 - chance) / (trials + 4)) ** 0.5


def effective_trials(per_class: NDArray[np.integer]) -> int:
    """The size of a balanced study whose balanced accuracy would be as certain as this one's."""
    present = per_class[per_class > 0]
    return round(len(present) * scipy.stats.hmean(present)) if len(present) else 0


def wilson_interval(score: float, trials: int) -> list[float]:
    """The 95% interval of a proportion."""
    centre = score + Z**2 / (2 * trials)
    spread = Z * (score * (1 - score) / trials + Z**2 / (4 * trials**2)) ** 0.5
    return [(centre + side * spread) / (1 + Z**2 / trials) for side in (-1, 1)]


def resampled(units: int) -> NDArray[np.int64]:
    """(resamples, units): how often each unit is drawn. Every call draws alike."""
    return np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), RESAMPLES)


def bootstrap_interval(counts: Floats, multilabel: bool, trials: int) -> list[float]:
    """The 95% interval of balanced accuracy, resampling the (units, 4, classes) tallies."""
    drawn = balanced_accuracy(np.tensordot(resampled(len(counts)), counts, 1), multilabel)
    score = float(balanced_accuracy(counts.sum(axis=0), multilabel))
    return share_interval(score, drawn, len(counts), trials)


def share_interval(score: float, drawn: Floats, units: int, trials: int) -> list[float]:
    """The 95% interval of a score from 0 to 1, from what resampling so many units made of it.

    Plain percentiles are too narrow for few units, so they are expanded as a t interval is. Few may
    also agree by luck, so it is then no narrower than that of so many independent ``trials``. And
    no resample holds an outcome that was never seen, so it allows for the share of them that those
    trials could have missed.
    """
    tail, edges = 0.025, []
    if 1 < units < FEW_UNITS:
        tail = scipy.stats.norm.cdf(
            scipy.stats.t.ppf(tail, units - 1) * (units / (units - 1)) ** 0.5
        )
        edges += np.clip(wilson_interval(score, trials), 0, 1).tolist()
    edges += np.nanquantile(drawn, [tail, 1 - tail]).tolist()
    seen = wilson_interval(1, trials)[0]
    return [min(*edges, score * seen), max(*edges, 1 - (1 - score) * seen)]


def calibration(truth: Bools, probabilities: Floats, multilabel: bool) -> dict[str, Any]:
    """How often a stated probability comes true: of each label, or else of the label given."""
    given = np.ones_like(truth) if multilabel else decide(probabilities, False)
    stated, true = probabilities[given], truth[given]
    bins = np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    points = [
        {
            "stated": float(stated[bins == index].mean()),
            "observed": float(true[bins == index].mean()),
            "count": int(count),
        }
        for index, count in zip(*np.unique(bins, return_counts=True))
    ]
    error = sum(abs(p["stated"] - p["observed"]) * p["count"] for p in points) / len(stated)
    brier = float(np.mean((probabilities - truth) ** 2))
    return {"expected_error": error, "brier": brier, "bins": points}


def paired_test(first: Floats, second: Floats) -> dict[str, float]:
    """A two-sided t-test on scores paired by person."""
    difference = first - second
    mean, df = float(difference.mean()), len(difference) - 1
    error = max(float(difference.std()) / df**0.5, 1e-12)
    p = float(2 * scipy.stats.t.sf(abs(mean) / error, df))
    means = {"first_mean": float(first.mean()), "second_mean": float(second.mean())}
    return means | {"difference": mean, "t": mean / error, "df": df, "p": p}


def adjust(p_values: list[float]) -> list[float]:
    """Benjamini-Hochberg adjusted p-values."""
    return scipy.stats.false_discovery_control(p_values).tolist() if p_values else []


def _mean_ratio(part: Floats, whole: Floats) -> Floats:
    """The mean of ``part / whole`` over the last axis, leaving out each empty whole."""
    shares = part / np.maximum(whole, 1)
    return shares.sum(axis=-1) / np.maximum((whole > 0).sum(axis=-1), 1)
