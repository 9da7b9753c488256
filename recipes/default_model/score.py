"""Score the outer folds through ``Predictor``, and write the scores into the default model.

python -m recipes.default_model.score DATA_FOLDER WORK_FOLDER
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import balanced_accuracy_score

from recipes.default_model import second_render
from recipes.default_model.events import FOLDS, Viewing, load
from recipes.default_model.fit import BASELINE_SECONDS, RECIPE, cut, log_odds
from recipes.default_model.render import Setup, render
from streamgaze.models import Model, load_model
from streamgaze.models.model import DEFAULT
from streamgaze.pipeline import Predictor

PLAIN = "200 Hz, 0.05° noise"
SETUPS = {
    PLAIN: Setup(),
    "30 Hz": Setup(rate=30),
    "1000 Hz": Setup(rate=1000),
    "60 Hz, 0.2° noise": Setup(rate=60, noise=0.2),
    "Dynamic head movement": Setup(head="dynamic"),
    "Walking (sway of 12°/s)": Setup(head="dynamic", sway=12),
    "A scene twice as wide": Setup(scale=2),
    "Blinks as long as the lid moves": Setup(lid=1),
    "Tracking lost 0.6 times a second": Setup(losses=0.6),
}
RENDERERS = {name: partial(render, setup=setup) for name, setup in SETUPS.items()}
RENDERERS["The second renderer"] = second_render.render
GROUPS = {
    "Gaze shifts: rate, size, direction": ("shift", "kind"),
    "Time between shifts": ("hold",),
    "Spread and revisits": ("path", "field", "course"),
    "Blinks": ("lid",),
    "Lost tracking": ("lost",),
}


def unseen_by(work: Path, people: list[str], pattern: str = "outer-*") -> dict[str, list[Model]]:
    """For each person, the models that were not trained on them."""
    models = [load_model(path) for path in sorted(work.glob(f"{pattern}.safetensors"))]
    return {person: [m for m in models if person not in m.people] for person in people}


def predict(viewings: list[Viewing], models: dict, renderer: Callable) -> pd.DataFrame:
    """A row for each window. Windows do not overlap."""
    random, rows = np.random.default_rng(3), []
    for viewing in viewings:
        time, samples = renderer(viewing, random=random)
        for length in RECIPE.windows:
            predictor = Predictor(models[viewing.participant][0], [length], length, "cpu")
            rows += [
                (*viewing[:3], length, p.probabilities["internal"] if p.probabilities else np.nan)
                for p in predictor.push(time, samples)
            ]
    return pd.DataFrame(rows, columns=["person", "label", "video", "window", "p"])


def with_baselines(viewings: list[Viewing], models: dict, plain: pd.DataFrame) -> pd.DataFrame:
    """The start of each attentive viewing is in turn the baseline for the other videos."""
    random, parts = np.random.default_rng(4), []
    for viewing in viewings:
        model = models[viewing.participant][0]
        time, samples = render(viewing, SETUPS[PLAIN], random)
        predictor = Predictor(model, device="cpu", baseline=BASELINE_SECONDS)
        predictor.push(time[time <= BASELINE_SECONDS + 1], samples[time <= BASELINE_SECONDS + 1])
        if viewing.label == "external" and predictor.baseline:
            rest = plain[(plain.person == viewing.participant) & (plain.video != viewing.video)]
            for length, rows in rest.groupby("window"):
                odds = predictor.baseline.adjust(model, length, logit(rows.p))
                parts.append(rows.assign(p=expit(odds)))
    return pd.concat(parts)


def measure(rows: pd.DataFrame) -> dict[str, float]:
    answered = rows.dropna()
    internal, called = answered.label == "internal", answered.p > 0.5
    tallies = pd.crosstab(answered.person, [internal, called]).to_numpy()
    drawn = tallies[np.random.default_rng(0).integers(len(tallies), size=(2000, len(tallies)))]
    kept, false, missed, found = drawn.sum(axis=1).T
    low, high = np.quantile((kept / (kept + false) + found / (found + missed)) / 2, [0.025, 0.975])
    errors = (answered.p - internal).groupby((answered.p * 10).astype(int)).sum()
    scores = {
        "balanced_accuracy": balanced_accuracy_score(internal, called),
        "low": low,
        "high": high,
        "answered": len(answered) / len(rows),
        "calibration_error": errors.abs().sum() / len(answered),
        "external_called_internal": called[~internal].mean(),
    }
    return {name: round(float(value), 4) for name, value in scores.items()}


def contributions(viewings: list[Viewing], work: Path) -> pd.Series:
    """The loss in balanced accuracy at 8 s when one kind of input is shuffled among windows."""
    windows = cut(viewings, 1, 5, varied=False)[8]
    order = np.random.default_rng(0).permutation(len(windows.person))
    variants = {"": windows, "ITS images": windows._replace(factors=windows.factors[order])}
    for name, stems in GROUPS.items():
        shuffled = [feature.startswith(stems) for feature in RECIPE.inputs.features]
        features = np.where(shuffled, windows.features[order], windows.features)
        variants[name] = windows._replace(features=features)
    called = {name: np.zeros(len(order), bool) for name in variants}
    for k in range(FOLDS):
        model = load_model(work / f"outer-{k}.safetensors")
        rows = windows.of(set(windows.person) - set(model.people))
        for name, variant in variants.items():
            called[name][rows] = log_odds(model.network(8), variant, rows) > 0
    scores = pd.Series({k: balanced_accuracy_score(windows.internal, c) for k, c in called.items()})
    return (scores.pop("") - scores).round(3)


def main(data: Path, work: Path) -> None:
    viewings = load(data / "attention_bbbd")
    models = unseen_by(work, [viewing.participant for viewing in viewings])
    tables = {name: predict(viewings, models, renderer) for name, renderer in RENDERERS.items()}
    tables["With a baseline"] = with_baselines(viewings, models, tables[PLAIN])
    scores = {
        (f"{length:g} s", name): measure(rows)
        for name, table in tables.items()
        for length, rows in table.groupby("window")
    }
    print(pd.DataFrame(scores).T.to_string())
    people = tables[PLAIN].dropna().query("window == 8").groupby("person")
    each = [balanced_accuracy_score(r.label == "internal", r.p > 0.5) for _, r in people]
    print("Per person at 8 s, from least to most:", np.sort(each).round(2))
    print(contributions(viewings, work).to_string())

    model = load_model(work / "default.safetensors")
    model.scores = {"protocol": "person-independent, 5 folds, rendered from recorded events"}
    model.scores |= {length: score for (length, name), score in scores.items() if name == PLAIN}
    model.save(DEFAULT)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
