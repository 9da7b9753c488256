"""The public data sets as studies: ``python -m recipes.default_model.data DATA WORK``"""

import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from streamgaze.gaze import Tracker
from streamgaze.training import targets
from streamgaze.training.study import Study, Trial, read_study

SIMULATED_TRIALS, SIMULATED_SECONDS, SIMULATED_PARTS = 1500, 24.1, 25
_TIMES = {"start_time": "start", "end_time": "end"}
_VIEWING = ["participant", "label", "video"]
_PAUSE = 0.5
"""Seconds between the trials of one person, which are laid end to end in one table."""


def videos(data: Path, work: Path) -> Path:
    """The Brain, Body, and Behaviour Dataset (Madsen, Kuppa and Parra; CC BY 4.0)."""
    folder = work / "videos"
    if (study := folder / "study.csv").exists():
        return study
    folder.mkdir(parents=True, exist_ok=True)
    fixations, saccades, blinks = (
        pd.read_csv(data / "attention_bbbd" / f"{name}.csv.xz").rename(columns=_TIMES)
        for name in ("fixations", "saccades", "blinks")
    )
    fixations = fixations.rename(columns={"vdx_pos": "x", "vdy_pos": "y"})
    # A fixation starts where a saccade ends, and the reverse.
    for own, other in (("start", "end"), ("end", "start")):
        names = {other: own, f"{other}_vdx": f"{own}_x", f"{other}_vdy": f"{own}_y"}
        ends = saccades[[*_VIEWING, *names]].rename(columns=names).sort_values(own)
        fixations = pd.merge_asof(
            fixations.sort_values(own), ends, own, by=_VIEWING, tolerance=0.005, direction="nearest"
        )
    events = pd.concat([fixations.assign(kind="fixation"), blinks.assign(kind="blink")])
    rows = []
    for viewing, table in events.sort_values("start").groupby(_VIEWING):
        path = f"{'_'.join(viewing)}.csv"
        table.drop(columns=_VIEWING).to_csv(folder / path, index=False)
        rows.append((path, *viewing, viewing[-1], 0, "videos"))
    columns = ["path", "participant", "label", "task", "stimulus", "start", "dataset"]
    pd.DataFrame(rows, columns=columns).to_csv(study, index=False)
    return study


def recall(data: Path, work: Path) -> Path:
    """Viewing and recalling pictures (Wynn, Ryan and Buchsbaum; MIT). A trial lasts 3 s."""
    return _trials(data / "recall_and_viewing", work / "recall", 3.06)


def wandering(data: Path, work: Path) -> Path:
    """The 30 s before thought probes (shiroyang/Mind-Wandering-Exp; MIT). For testing only."""
    return _trials(data / "mind_wandering_scenes", work / "wandering", 30.06)


def unpacked(archive: Path, work: Path) -> Path:
    """The folder that an archive of recordings holds."""
    with tarfile.open(archive) as packed:
        packed.extractall(work, filter="data")
        return work / Path(packed.getnames()[0]).parts[0]


def everyday() -> list[Trial]:
    """Simulated reading and searching, as ``external``. Neither public set has such tasks."""
    random, trials = np.random.default_rng(0), []
    tracker = Tracker("simulated", simulated=True, combined=True)
    for k in range(SIMULATED_TRIALS):
        eye = (targets.reading, targets.exploring)[k % 2]
        time, samples = targets.simulate_eye(eye, SIMULATED_SECONDS, random)
        facts = (f"simulated-{k % SIMULATED_PARTS}", ("external",), eye.__name__)
        trials.append(Trial("", *facts, time, samples.astype(np.float32), tracker, k, "simulated"))
    return trials


def training_study(data: Path, work: Path) -> Study:
    """All that the default model is trained on."""
    real = read_study([videos(data, work), recall(data, work)]).trials
    return Study(real + [replace(trial, group=len(real) + trial.group) for trial in everyday()])


def _trials(source: Path, folder: Path, seconds: float) -> Path:
    if (study := folder / "study.csv").exists():
        return study
    folder.mkdir(parents=True, exist_ok=True)
    table, parts = pd.read_csv(source / "fixations.csv.xz").rename(columns=_TIMES), []
    trials = table.groupby(["participant", "label", "trial"])
    # A few trials hold several fixations at once, and are left out.
    spoilt = (table.start < trials.end.shift() - 0.01).groupby(trials.ngroup()).transform("any")
    for person, own in table[~spoilt & (table.start < seconds)].groupby("participant"):
        onset = (seconds + _PAUSE) * own.groupby(["trial", "label"]).ngroup()
        events = own.assign(start=own.start + onset, end=own.end.clip(upper=seconds) + onset)
        # Gaze rests at a trial's edges, so that nothing of the next trial reaches into it.
        events.loc[events.groupby(onset).start.idxmin(), "start"] = onset
        events.loc[events.groupby(onset).end.idxmax(), "end"] = onset + seconds
        events[["start", "end", "x", "y"]].round(4).to_csv(folder / f"{person}.csv", index=False)
        rows = own.assign(path=f"{person}.csv", start=onset, end=onset + seconds)
        parts.append(
            rows.drop_duplicates("start")[["path", "participant", "label", "start", "end"]]
        )
    pd.concat(parts).round(4).assign(dataset=folder.name).to_csv(study, index=False)
    return study


if __name__ == "__main__":
    for prepare in (videos, recall, wandering):
        print(prepare(Path(sys.argv[1]), Path(sys.argv[2])))
