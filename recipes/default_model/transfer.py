"""How a bundled model reads gaze of kinds that it was not trained on.

python -m recipes.default_model.transfer DATA [MODEL]
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import streamgaze
from recipes.default_model import second_render
from recipes.default_model.data import unpacked
from streamgaze.gaze import Floats
from streamgaze.models.dictated import DICTATED
from streamgaze.training.study import read_study

Samples = tuple[Floats, Floats]

GOOD_SIGNAL = 0.8
TASKS = ("cross", "steps", "pursuit")
ARCHIVES = {
    "dots": "following_dots/dots.tar.xz",
    "desk": "desk_work_head_worn/desk.tar.xz",
    "shop": "everyday_head_worn/everyday.tar.xz",
}
HEAD_WORN = (
    *("pupil_native/v3_mono", "pupil_native/v1_mono", "pupil_export/binocular_3d"),
    *("pupil_export/old_header_mono_2d", "neon_export/neon_cloud", "neon_export/invisible_cloud"),
    *("neon_native/single_part", "neon_native/multi_part"),
)


def recordings(data: Path, name: str) -> Iterator[Samples]:
    """Of the shoppers, the time in the shop."""
    with TemporaryDirectory() as folder:
        for path in sorted(unpacked(data / ARCHIVES[name], Path(folder)).glob("*.csv")):
            if path.name != "study.csv":
                gaze = streamgaze.read(path)
                kept = gaze.labels == name if name == "shop" else slice(None)
                yield gaze.time[kept], gaze.samples[kept]


def simulated(task: str, count: int = 20, seconds: float = 40) -> Iterator[Samples]:
    random = np.random.default_rng(0)
    return (second_render.dictated(task, seconds, random) for _ in range(count))


def predict(
    gazes: Iterable[Samples], model: str = "default", step: float | None = None
) -> pd.DataFrame:
    """A row for each window; without a ``step``, the windows do not overlap."""
    loaded = streamgaze.load_model(model)
    rows = [
        (length, p.quality, (p.probabilities or {}).get("internal", np.nan))
        for time, samples in gazes
        for length in loaded.recipe.windows
        for p in streamgaze.Predictor(loaded, length, step or length).push(time, samples)
    ]
    return pd.DataFrame(rows, columns=["window", "quality", "p"])


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """By window length. A good window is at least 80% valid."""
    good, answered = rows[rows.quality >= GOOD_SIGNAL], rows.dropna()
    return pd.DataFrame(
        {
            "good": good.groupby("window").size(),
            "good, answered": good.p.notna().groupby(good.window).mean(),
            "good, internal": (good.p > 0.5).groupby(good.window).mean(),
            "answered": answered.groupby("window").size(),
            "answered, internal": (answered.p > 0.5).groupby(answered.window).mean(),
        }
    )


def amid_free_viewing(target: Samples, seed: int, model: str = "default") -> dict[str, float]:
    """What the trigger does when a target interrupts 40 s of simulated ``external`` gaze."""
    time, samples = target
    interval = float(np.median(np.diff(time)))
    free = streamgaze.simulate(55, 1 / interval, seed=seed, state="external").samples
    joined = np.insert(free, round(40 / interval), samples, axis=0)
    made = streamgaze.Pipeline(model, 8).push(np.arange(len(joined)) * interval, joined)
    aside = (p.elapsed - 40 for p in made if p.elapsed > 40 and p.reason == DICTATED)
    return {
        "noticed after": next(aside, np.inf),
        "turned internal": any(p.trigger == "internal" for p in made),
        "cued": any(p.cue for p in made),
    }


def interruptions(data: Path, model: str = "default", seconds: float = 20) -> pd.DataFrame:
    """By kind of target: the median time to notice it, and the shares that mislead the trigger."""
    targets = {task: list(simulated(task, seconds=seconds)) for task in TASKS}
    targets["dots"] = [
        (time[own], samples[own])
        for time, samples in recordings(data, "dots")
        for k in range(int((time[-1] - time[0]) // seconds))
        if (own := (time - time[0]) // seconds == k).any()
    ]
    rows = pd.DataFrame(
        {"target": name, **amid_free_viewing(target, seed, model)}
        for name, several in targets.items()
        for seed, target in enumerate(several)
    )
    return rows.groupby("target").agg(
        {"noticed after": ["size", "median"], "turned internal": "mean", "cued": "mean"}
    )


def unrest(path: Path, model: str = "default") -> pd.Series:
    """By window length, the median change in probability when the first sample is dropped."""
    gaze = streamgaze.read(path)
    whole, cut = (predict([(gaze.time[k:], gaze.samples[k:])], model, 0.25) for k in (0, 1))
    both = [
        rows.set_index(["window", rows.groupby("window").cumcount()]).p for rows in (whole, cut)
    ]
    return (both[0] - both[1]).abs().groupby(level=0).median()


def main(data: Path, model: str = "default") -> None:
    logging.disable(logging.WARNING)
    tables = {name: predict(recordings(data, name), model) for name in ARCHIVES}
    tables |= {task: predict(simulated(task), model) for task in TASKS}
    gazes = (streamgaze.read(data / "formats" / name) for name in HEAD_WORN)
    tables["makers' samples"] = predict(((g.time, g.samples) for g in gazes), model, 0.25)
    with TemporaryDirectory() as folder:
        study = read_study(
            unpacked(data / "mental_arithmetic/arithmetic.tar.xz", Path(folder)) / "study.csv"
        )
    for label in study.classes:
        trials = (trial for trial in study.trials if label in trial.labels)
        tables[label] = predict(((trial.time, trial.samples) for trial in trials), model)
    print(pd.concat({name: summary(rows) for name, rows in tables.items()}).round(3).to_string())
    print(interruptions(data, model).round(2).to_string())
    print(unrest(data / "formats" / HEAD_WORN[0], model).round(4).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
