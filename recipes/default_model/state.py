"""Choose how ``state`` follows the probabilities, on recordings spliced between the conditions.

    python -m recipes.default_model.state DATA WORK PLOT.png

It runs after ``recipes.reference.build``, and stores its choice in the bundled model. A person's
viewings are joined end to end, external and internal in turn, and go through ``Predictor`` with
their fold's model: once alone, and once against ten of that fold's training people. Three kinds of
filter are tried. Each fold's setting is chosen on the other folds' people.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numba import njit

from recipes.reference.build import fold_models, viewers, watched
from streamgaze.analysis.trigger_scores import score
from streamgaze.models import Model, Prediction, load_model
from streamgaze.models.classify import Answer, classify
from streamgaze.models.model import DEFAULT
from streamgaze.pipeline import Change, Pipeline, Smoothing
from streamgaze.reference.file import Reference
from streamgaze.training.study import Trial

LENGTH, STEP, VIEWERS = 8, 0.5, 10
LONGEST_DELAY = 11
"""Seconds. It leaves one to spare for other people, within the aim of twelve."""
MEAN, SEQUENTIAL, SWITCHING = KINDS = ("running mean", "sequential test", "switching states")
MODES = ("own gaze", "ten viewers")


class Filter(NamedTuple):
    kind: str
    memory: float
    """Seconds: a time constant, of evidence that is kept, or that a state is expected to last."""
    band: float
    """How far past its middle the evidence must go, as a probability or a share of its bound."""


FILTERS = [
    *(Filter(MEAN, *own) for own in product((1, 2, 3, 4, 5, 6, 8, 10, 14), (0.02, 0.05, 0.1))),
    *(Filter(SEQUENTIAL, *own) for own in product((0.5, 1, 2, 3, 4, 6, 9), (0.1, 0.5, 0.9))),
    *(Filter(SWITCHING, *own) for own in product((8, 15, 30, 60, 120, 300), (0.02, 0.1, 0.2))),
]


class Spliced(NamedTuple):
    """One person's answered windows."""

    fold: int
    spans: list[tuple[float, float, str]]
    elapsed: np.ndarray
    internal: np.ndarray
    probability: np.ndarray


def splice(
    trials: list[Trial], model: Model, reference: Reference, known: list[Answer]
) -> tuple[list[tuple[float, float, str]], list[list[Prediction]], list[list[Change]]]:
    """The labelled spans, and for each mode its predictions and changes.

    ``known`` keeps the network's answers, so that other smoothing costs no second pass.
    """
    changes: list[list[Change]] = [[], []]
    pipelines = [
        Pipeline(model, LENGTH, STEP, reference=against, on_change=own.append, clean=False)
        for against, own in zip((None, reference), changes)
    ]
    spans, made, start, done = [], [[], []], 0.0, 0
    for trial in sorted(trials, key=lambda trial: (trial.task, trial.labels)):
        time = trial.time + start
        pipelines[1].start_stimulus(trial.viewings[0].stimulus, start)
        windows, _ = (pipeline.cut(time, trial.samples) for pipeline in pipelines)
        if done == len(known):
            known += classify(model, windows, "cpu")
        for pipeline, own in zip(pipelines, made):
            own += pipeline.conclude(windows, known[done : done + len(windows)])
        spans.append((start, start := 2 * time[-1] - time[-2], trial.labels[0]))
        done += len(windows)
    return spans, made, changes


@njit
def _states(
    kind: int, memory: float, band: float, elapsed: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    states, level, weight, state = np.zeros(len(elapsed), np.bool_), 0.0, 0.0, chances[0] > 0.5
    for k in range(len(elapsed)):
        since, odds = elapsed[k] - elapsed[max(k - 1, 0)], np.log(chances[k] / (1 - chances[k]))
        if kind == 0:  # as StateFilter
            weight = weight * np.exp(-since / memory) + 1
            level += (chances[k] - 0.5 - level) / weight
        elif kind == 1:  # Page's test, both ways
            level = min(max(level + odds * STEP / memory, -1.0), 1.0)
        else:  # the forward pass of a hidden Markov model; a window counts as 3 s of evidence
            prior = 0.5 + level * np.exp(-2 * since / memory)
            level = 1 / (1 + (1 - prior) / prior * np.exp(-odds * STEP / 3)) - 0.5
        states[k] = state = level > 0 if abs(level) > band else state
    return states


def tally(spliced: Spliced, how: Filter) -> dict:
    """Accuracy counts the time spent catching up. A delay counts if the state had to change."""
    _, spans, elapsed, internal, chances = spliced
    state = _states(KINDS.index(how.kind), float(how.memory), how.band, elapsed, chances)
    correct, delays = state == internal, []
    for k in np.flatnonzero(np.diff(internal)):
        start, end, _ = next(span for span in spans if span[1] >= elapsed[k + 1])
        if correct[k]:
            followed = elapsed[correct & (elapsed > start)]
            delays.append(followed[0] - start if (followed[:1] < end).any() else np.inf)
    return {
        "fold": spliced.fold,
        "right": np.bincount(internal[correct], minlength=2),
        "windows": np.bincount(internal, minlength=2),
        "changes": np.count_nonzero(np.diff(state)),
        "delays": delays,
    }


def figures(tallies: list[dict]) -> dict[str, float]:
    right, windows, changes = (sum(t[name] for t in tallies) for name in list(tallies[0])[1:4])
    return {
        "accuracy": float((right / windows).mean()),
        "delay": float(np.median([delay for own in tallies for delay in own["delays"]])),
        "changes a minute": changes / (windows.sum() * STEP / 60),
    }


def best(tallies: dict[tuple[str, Filter], list[dict]], kind: str, without: int | None) -> Filter:
    """One setting serves both modes: the most accurate whose delays are both short enough."""

    def merit(how: Filter) -> tuple[float, float]:
        both = [figures([t for t in tallies[mode, how] if t["fold"] != without]) for mode in MODES]
        late = max(0, *(own["delay"] - LONGEST_DELAY for own in both))
        return -late, sum(own["accuracy"] for own in both)

    return max((how for how in FILTERS if how.kind == kind), key=merit)


def plot(tallies: dict[tuple[str, Filter], list[dict]], chosen: Filter, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for mode, (kind, colour) in product(MODES, zip(KINDS, ("C0", "C1", "C2"))):
        rows = pd.DataFrame(figures(tallies[mode, how]) for how in FILTERS if how.kind == kind)
        rows = rows.sort_values(["delay", "accuracy"], ascending=[True, False])
        rows = rows[rows.accuracy >= rows.accuracy.cummax()]
        label = kind if mode == MODES[0] else None
        axes.plot(rows.delay, rows.accuracy, "o-", color=colour, markersize=3, label=label)
    for mode in MODES:
        place = [figures(tallies[mode, chosen])[name] for name in ("delay", "accuracy")]
        axes.plot(*place, "k*", markersize=13, label="default" if mode == MODES[0] else None)
        axes.annotate(mode, place, xytext=(-8, 9), textcoords="offset points", ha="right")
    axes.axvline(LONGEST_DELAY, color="grey", linestyle=":")
    axes.set(xlabel="Median delay in following a switch (s)", ylabel="Balanced accuracy of state")
    axes.set_title("Held-out people, 8 s windows; each filter's best settings", fontsize=10)
    axes.legend(loc="lower right")
    axes.margins(y=0.1)
    figure.savefig(path, dpi=110)


def main(data: Path, work: Path, picture: Path) -> None:
    study, random = watched(data, work), np.random.default_rng(6)
    people, tallies = [], {key: [] for key in product(MODES, FILTERS)}
    for fold, model in enumerate(fold_models(work / "reference")):
        tested = sorted(set(study.people) - set(model.people))
        known = viewers(study).without(tested).stimuli
        for person in tested:
            drawn = {
                n: s.among(random.permutation(len(s.tags))[:VIEWERS]) for n, s in known.items()
            }
            trials = [trial for trial in study.trials if trial.participant == person]
            people.append((trials, model, Reference(drawn), []))
            spans, made, _ = splice(*people[-1])
            for mode, predictions in zip(MODES, made):
                rows = [(p.time, p.probabilities["internal"]) for p in predictions if p.label]
                elapsed, chances = np.array(rows).T
                span = np.searchsorted([end for _, end, _ in spans], elapsed)
                internal = np.array([label == "internal" for *_, label in spans])[span]
                spliced = Spliced(fold, spans, elapsed, internal, chances)
                for how in FILTERS:
                    tallies[mode, how].append(tally(spliced, how))
    rows = {}
    for kind, mode in product(KINDS, MODES):
        folds = {k: best(tallies, kind, k) for k in range(fold + 1)}
        own = [t for k, how in folds.items() for t in tallies[mode, how] if t["fold"] == k]
        rows[f"{kind}, chosen on other folds", mode] = figures(own)
    chosen = best(tallies, MEAN, None)
    for how, mode in product((chosen, Filter(MEAN, 1, 0.02), Filter(MEAN, 10, 0.02)), MODES):
        rows[f"{how.kind}, {how.memory:g} s, hysteresis {how.band:g}", mode] = figures(
            tallies[mode, how]
        )
    print(pd.DataFrame(rows).T.round(3).to_string())
    plot(tallies, chosen, picture)

    smoothing = {"seconds": float(chosen.memory), "hysteresis": chosen.band}
    runs = [splice(t, replace(m, smoothing=smoothing), *rest) for t, m, *rest in people]
    for k, mode in enumerate(MODES):
        scored = [score(changes[k], spans) for spans, _, changes in runs]
        print(f"Triggers, {mode}, {Smoothing(**smoothing)}: {sum(scored[1:], scored[0])}")
    replace(load_model(DEFAULT), smoothing=smoothing).save(DEFAULT)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
