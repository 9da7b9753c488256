"""`evaluate` and `train` with fixed settings, beside another checkout of streamgaze.

python -m benchmarks.studies --beside ../streamgaze-0.1.0 --data DATA

Both read the same tables of samples: `attention_bbbd` rendered once, and simulated trials. Each
has compiled its kernels on a small study first. Memory is the peak of all of a command's processes.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

import streamgaze
from benchmarks.rig import measured, streamgaze_command
from benchmarks.timing import Row, duration
from recipes.default_model.data import videos
from streamgaze.formats import write_table
from streamgaze.gaze import Gaze
from streamgaze.training.study import read_study

SETTINGS = ("--window", 8, "--rate", 60, "--epochs", 20, "--patience", 20, "--device", "cpu")
TRIALS_EACH, TRIAL_SECONDS, RATE = 100, 10, 120
_HERE = Path(__file__).parent.parent


def _study(folder: Path, recordings: Iterator[tuple[Gaze, dict[str, str]]]) -> Path:
    """Write a study, unless an earlier run has."""
    if not (study := folder / "study.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = []
        for number, (gaze, row) in enumerate(recordings):
            rounded = replace(gaze, time=gaze.time.round(4), samples=gaze.samples.round(3))
            write_table(rounded, folder / f"{number}.csv")
            rows.append({"path": f"{number}.csv", **row})
        pd.DataFrame(rows).to_csv(study, index=False)
    return study


def _rendered(data: Path, work: Path) -> Iterator[tuple[Gaze, dict[str, str]]]:
    for trial in read_study(videos(data, work)).trials:
        row = {"participant": trial.participant, "label": trial.labels[0]}
        yield Gaze(trial.time, trial.samples.astype(float)), row


def _simulated(people: int, trials: int) -> Iterator[tuple[Gaze, dict[str, str]]]:
    for seed in range(people):
        gaze = streamgaze.simulate(trials * TRIAL_SECONDS, RATE, seed=seed, block=TRIAL_SECONDS)
        yield gaze, {"participant": f"p{seed}"}


def _both(work: str, beside: Path, target: str, *arguments: object) -> Row:
    def run(checkout: Path) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as folder:  # `evaluate` would reuse finished folds
            out = Path(folder, "out" + ".safetensors" * (arguments[0] == "train"))
            return measured(streamgaze_command(*arguments, *SETTINGS, "--out", out), checkout)

    (ours, our_peak), (theirs, their_peak) = run(_HERE), run(beside)
    return Row(
        work,
        f"{duration(ours)}, {our_peak / 1e9:.2f} GB",
        f"{duration(theirs)}, {their_peak / 1e9:.2f} GB",
        f"{theirs / ours:.2f}x, in {our_peak / their_peak:.0%} of the memory",
        target,
    )


def rows(beside: Path, data: Path, work: Path) -> Iterator[Row]:
    _both("", beside, "", "train", _study(work / "small", _simulated(4, 10)))
    study = _study(work / "rendered", _rendered(data, work))
    yield _both("`evaluate` on `attention_bbbd`", beside, "2x", "evaluate", study)
    study = _study(work / "trials", _simulated(5000 // TRIALS_EACH, TRIALS_EACH))
    yield _both("`train` on 5,000 trials", beside, "2x, in 50%", "train", study)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beside", type=Path, required=True, help="the other checkout")
    parser.add_argument("--data", type=Path, required=True, help="holds attention_bbbd")
    parser.add_argument("--work", type=Path, help="keeps the studies for another run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for row in rows(options.beside, options.data, (options.work or Path(temporary)).resolve()):
            print(*row, sep=" | ", flush=True)
