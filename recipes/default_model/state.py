"""Choose how ``state`` is smoothed, on recordings spliced between the two conditions.

    python -m recipes.default_model.state DATA_FOLDER WORK_FOLDER PLOT.png

A person's viewings are joined end to end, external and internal in turn. Settings are ranked on
each fold's inner models and people, and the outer models then give the figures.
"""

import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import softmax

from recipes.default_model.events import FOLDS, Viewing, load
from recipes.default_model.fit import RECIPE
from recipes.default_model.render import Setup, render
from streamgaze.analysis.trigger_scores import TriggerScore, score
from streamgaze.features import encode
from streamgaze.models import UNKNOWN, Model, Prediction, load_model
from streamgaze.models.engine import engine_for
from streamgaze.pipeline import Smoothing
from streamgaze.pipeline.smoothing import StateFilter
from streamgaze.pipeline.triggers import Trigger, TriggerSettings
from streamgaze.windows import WindowBuffer

LENGTH, STEP = 8, 0.5
LONGEST_DELAY = 15
SECONDS = (0, 2, 4, 6, 7, 8, 9, 10, 14, 20, 30)
HYSTERESES = (0.02, 0.05, 0.1)
"""Without any, the state would flicker whenever the mean stays near the threshold."""
SETTINGS = [Smoothing(seconds, 0.5, band) for seconds, band in product(SECONDS, HYSTERESES)]


class Spliced(NamedTuple):
    spans: list[tuple[float, float, str]]
    elapsed: np.ndarray
    """The ends of the answered windows."""
    internal: np.ndarray
    probabilities: list[list[float]]


def splice(viewings: list[Viewing], models: list[Model]) -> list[Spliced]:
    """One person's spliced recording, as each of the models sees it."""
    random = np.random.default_rng(6)
    buffer, spans, windows, start = WindowBuffer(LENGTH, STEP, RECIPE.preprocessing), [], [], 0.0
    for viewing in sorted(viewings, key=lambda viewing: (viewing.video, viewing.label)):
        time, samples = render(viewing, Setup(rate=120), random)
        windows += buffer.push(time + start, samples)
        spans.append((start, start := start + time[-1] + time[1], viewing.label))
    factors, features, reasons = encode(windows, RECIPE.inputs)
    ok = np.flatnonzero([reason is None for reason in reasons])
    elapsed = np.array([window.elapsed for window in windows])[ok]
    labels = np.array([label for *_, label in spans])
    internal = labels[np.searchsorted([end for _, end, _ in spans], elapsed)] == "internal"
    results = []
    for model in models:
        engine = engine_for(model, LENGTH, "cpu")
        parts = np.array_split(ok, len(ok) // 64)
        logits = [row for part in parts for row in engine.logits(factors[part], features[part])]
        results.append(Spliced(spans, elapsed, internal, softmax(logits, axis=1).tolist()))
    return results


def states(spliced: Spliced, smoothing: Smoothing) -> np.ndarray:
    push = StateFilter(2, smoothing).push
    return np.array(list(map(push, spliced.elapsed.tolist(), spliced.probabilities)), bool)


def measure(recordings: list[Spliced], smoothing: Smoothing) -> dict[str, float]:
    """Accuracy counts the time spent catching up. A delay counts if the state had to change."""
    right, internal, delays, changes = [], [], [], 0
    for spliced in recordings:
        state = states(spliced, smoothing)
        right.append(correct := state == spliced.internal)
        internal.append(spliced.internal)
        changes += np.count_nonzero(np.diff(state))
        for k in np.flatnonzero(np.diff(spliced.internal)):
            start, end, _ = next(s for s in spliced.spans if s[1] >= spliced.elapsed[k + 1])
            if correct[k]:
                followed = spliced.elapsed[correct & (spliced.elapsed > start)]
                delays.append(followed[0] - start if (followed[:1] < end).any() else np.inf)
    correct, truth = np.concatenate(right), np.concatenate(internal)
    return {
        "accuracy": (correct[truth].mean() + correct[~truth].mean()) / 2,
        "delay": float(np.median(delays)),
        "changes a minute": changes / (len(truth) * STEP / 60),
    }


def table(recordings: list[Spliced]) -> pd.DataFrame:
    rows = {(s.seconds, s.hysteresis): measure(recordings, s) for s in SETTINGS}
    return pd.DataFrame(rows).T.rename_axis(["seconds", "hysteresis"])


def triggers(
    recordings: list[Spliced], smoothing: Smoothing, settings: TriggerSettings
) -> TriggerScore:
    total = TriggerScore()
    for spliced in recordings:
        known = dict(zip(spliced.elapsed, np.take(RECIPE.classes, states(spliced, smoothing))))
        trigger, changes = Trigger(settings, STEP), []
        for now in np.arange(LENGTH, spliced.spans[-1][1], STEP):
            state = known.get(now, UNKNOWN)
            changes.append(
                trigger.update(Prediction("", now, now, LENGTH, "", "", "", {}, state, 1))
            )
        total += score([change for change in changes if change], spliced.spans)
    return total


def plot(outer: pd.DataFrame, chosen: tuple[float, float], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for hysteresis, rows in outer.groupby("hysteresis"):
        axes.plot(rows.delay, rows.accuracy, "o-", markersize=4, label=f"hysteresis {hysteresis:g}")
    for seconds, row in outer.xs(HYSTERESES[0], level="hysteresis").drop([7, 8, 9]).iterrows():
        place = {"xytext": (-4, 5), "textcoords": "offset points", "ha": "right", "fontsize": 8}
        axes.annotate(f"{seconds:g} s", (row.delay, row.accuracy), **place)
    axes.plot(*outer.loc[chosen, ["delay", "accuracy"]], "k*", markersize=14, label="default")
    axes.axvline(LONGEST_DELAY, color="grey", linestyle=":")
    axes.set(xlabel="Median delay in following a switch (s)", ylabel="Balanced accuracy of state")
    axes.set_title("Held-out people, 8 s windows; each point is a smoothing time", fontsize=10)
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=110)


def main(data: Path, work: Path, picture: Path) -> None:
    viewings = load(data / "attention_bbbd")
    models = {path.stem: load_model(path) for path in work.glob("*-*.safetensors")}
    sets: dict[str, list[Spliced]] = defaultdict(list)
    for person in sorted({viewing.participant for viewing in viewings}):
        unseen = {}
        for name, model in models.items():
            kind, fold = name.split("-")[:2]
            tested = person not in models[f"outer-{fold}"].people
            if person not in model.people and tested == (kind == "outer"):
                unseen["outer" if tested else fold] = model
        own = [viewing for viewing in viewings if viewing.participant == person]
        for name, spliced in zip(unseen, splice(own, list(unseen.values()))):
            sets[name].append(spliced)
    inner = sum(table(sets[str(fold)]) for fold in range(FOLDS)) / FOLDS
    chosen = inner[inner.delay <= LONGEST_DELAY].accuracy.idxmax()
    outer = table(sets["outer"])
    print(pd.concat({"inner": inner, "outer": outer}, axis=1).round(3).to_string())
    print("Chosen (seconds, hysteresis):", chosen)
    plot(outer, chosen, picture)
    smoothing = Smoothing(chosen[0], 0.5, chosen[1])
    for name, recordings in (("inner", sets["0"]), ("outer", sets["outer"])):
        for dwell, refractory in product((0, 1, 2, 4), (0, 5, 10)):
            result = triggers(recordings, smoothing, TriggerSettings(LENGTH, dwell, refractory))
            print(f"{name}, dwell {dwell} s, refractory {refractory} s: {result}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
