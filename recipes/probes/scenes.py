"""Thought probes while viewing pictures: ``python -m recipes.probes.scenes DATA WORK [SECONDS...]``

The data is shiroyang/Mind-Wandering-Exp (MIT). It goes through ``evaluate`` as a lab's own study
would, with every setting at its default. The seconds choose among the window lengths.
"""

import logging
import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import streamgaze
from recipes.default_model.data import wandering

BEFORE = 30


def probe_study(data: Path, work: Path) -> Path:
    """A row for each probe. The data does not tell their order, so none has a time on task."""
    trials = wandering(data, work)
    table = pd.read_csv(trials, dtype={"participant": str})
    probes = table.assign(probe=table.start + BEFORE, answer=table.label, time_on_task=0)
    columns = ["path", "participant", "probe", "answer", "time_on_task"]
    probes[columns].round(4).to_csv(study := trials.with_name("probes.csv"), index=False)
    return study


def other_confounds(data: Path) -> dict[str, float]:
    """The AUC of what the rendered gaze does not show: missing time, and the set of pictures."""
    table = pd.read_csv(data / "mind_wandering_scenes" / "fixations.csv.xz")
    seconds = (table.end_time - table.start_time).rename("seconds")
    trials = seconds.groupby([table.participant, table.trial, table.label]).sum().reset_index()
    internal = trials.label == "internal"
    alike = internal.groupby(trials.trial)
    among_others = (alike.transform("sum") - internal) / (alike.transform("size") - 1).clip(1)
    return {
        "few seconds fixated": roc_auc_score(internal, -trials.seconds),
        "others' answers to the same pictures": roc_auc_score(internal, among_others),
    }


def main(data: Path, work: Path, *windows: str) -> None:
    study = streamgaze.read_study(probe_study(data, work), before=BEFORE)
    lengths = [float(length) for length in windows] or None
    for model, name in ((None, "trained"), ("default", "default")):
        out = work / f"scenes-{name}"
        found = streamgaze.evaluate(study, model, windows=lengths, out=out, force=True, jobs=1)
        print(found)
        for entry in found["settings"]:
            print(entry["name"], "AUC", entry["auc_interval"], entry["auc_within_interval"])
            print(pd.DataFrame({cue: own for cue, own in entry["confounds"].items() if own}).T)
    rates = (found.trials.true_label == "internal").groupby(found.trials.participant).mean()
    print("Each person's share of off-task answers", rates.describe().round(2), sep="\n")
    print("AUC of", other_confounds(data))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
