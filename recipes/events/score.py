"""Score ``streamgaze.events`` and REMoDNaV against expert coders, in one run.

    python -m recipes.events.score DATA

DATA holds ``events_lund/lund.tar.xz`` and ``following_dots/dots.tar.xz``: plain tables with
``time``, ``x``, ``y`` and an ``event`` column for each coder. REMoDNaV runs with its defaults.
"""

import logging
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

import streamgaze

ARCHIVES = {"Lund": "events_lund/lund.tar.xz", "dots": "following_dots/dots.tar.xz"}
TUNING_DOTS = {"S1", "S3"}
"""With every second person of the Lund set, the people on whom the thresholds were set."""
SHORTEST = 2.0
"""Seconds. Shorter recordings are left out: REMoDNaV sets its thresholds from long stretches."""


class Coded(NamedTuple):
    data_set: str
    held_out: bool
    gaze: streamgaze.Gaze
    coders: list[np.ndarray]
    """Each sample's event. The last coder, RA where there are two, is the reference."""

    @property
    def step(self) -> float:
        return float(self.gaze.time[1] - self.gaze.time[0])

    def events(self, coder: int = -1) -> pd.DataFrame:
        """A coder's events, in the columns of ``streamgaze.events``."""
        names = self.coders[coder]
        starts = np.flatnonzero(np.r_[True, names[1:] != names[:-1]])
        edges = np.r_[self.gaze.time[starts], self.gaze.time[-1] + self.step]
        table = pd.DataFrame({"kind": names[starts], "start": edges[:-1], "end": edges[1:]})
        return table.assign(moving=table.kind == "pursuit").replace({"pursuit": "fixation"})


def load(data: Path) -> Iterator[Coded]:
    for data_set, archive in ARCHIVES.items():
        with tarfile.open(data / archive) as tar:
            files = [one for one in tar if one.isfile() and "study" not in one.name]
            tables = {Path(one.name).stem: pd.read_csv(tar.extractfile(one)) for one in files}
        people = sorted({name.split("_")[0] for name in tables})
        tuning = TUNING_DOTS if data_set == "dots" else set(people[::2])
        for name, table in sorted(tables.items()):
            samples = np.full((len(table), 6), np.nan)
            samples[:, :2] = table[["x", "y"]]
            gaze = streamgaze.Gaze(table.time.to_numpy(), samples)
            coders = [table[column].to_numpy(str) for column in table if "event" in column]
            if gaze.duration > SHORTEST:
                yield Coded(data_set, name.split("_")[0] not in tuning, gaze, coders)


def remodnav(gaze: streamgaze.Gaze) -> pd.DataFrame:
    from remodnav import EyegazeClassifier

    classifier = EyegazeClassifier(1.0, round(1 / (gaze.time[1] - gaze.time[0])))
    points = np.rec.fromarrays(gaze.samples[:, :2].T.copy(), names="x,y")
    if np.isnan(points.x[:40]).any() or np.isnan(points.x[-40:]).any():  # its filter would raise
        filled = pd.DataFrame(points).ffill().bfill().to_records(index=False)
        points[:40], points[-40:] = filled[:40], filled[-40:]
    found = pd.DataFrame(classifier(classifier.preproc(points)))
    kinds = {"SACC": "saccade", "ISAC": "saccade", "FIXA": "fixation", "PURS": "fixation"}
    columns = {"start": found.start_time, "end": found.end_time, "moving": found.label == "PURS"}
    return pd.DataFrame({"kind": found.label.map(kinds), **columns}).sort_values("start")


def matches(truth: pd.DataFrame, found: pd.DataFrame, kind: str) -> tuple[np.ndarray, int, int]:
    """The errors of start and end of events that overlap, one to one; and how many each has."""
    theirs, ours = (t.loc[t.kind == kind, ["start", "end"]].to_numpy() for t in (truth, found))
    errors, i, j = [], 0, 0
    while i < len(theirs) and j < len(ours):
        if min(theirs[i, 1], ours[j, 1]) - max(theirs[i, 0], ours[j, 0]) > 1e-5:
            errors.append(ours[j] - theirs[i])
            i, j = i + 1, j + 1
        elif theirs[i, 1] < ours[j, 1]:
            i += 1
        else:
            j += 1
    return np.reshape(errors, (-1, 2)), len(theirs), len(ours)


def agreement(coded: list[Coded], found: list[pd.DataFrame]) -> dict[str, float]:
    pairs = [(one.events(), table) for one, table in zip(coded, found)]
    scores = {}
    for kind in ("blink", "fixation", "saccade"):
        errors, theirs, ours = zip(*(matches(truth, table, kind) for truth, table in pairs))
        errors = np.concatenate(errors) * 1000
        scores[f"{kind} F1"] = 2 * len(errors) / max(sum(theirs) + sum(ours), 1)
    scores |= {"saccades": sum(theirs), "onset bias ms": errors[:, 0].mean()}
    scores |= dict(zip(("onset error ms", "end error ms"), np.abs(errors).mean(axis=0)))
    for name, still in (("fixation kappa", False), ("still kappa", True)):
        marks = [[_fixating(one, t, still) for t in pair] for one, pair in zip(coded, pairs)]
        scores[name] = cohen_kappa_score(*np.concatenate(marks, axis=1))
    return scores


def _fixating(coded: Coded, table: pd.DataFrame, still: bool) -> np.ndarray:
    rows = table[(table.kind == "fixation") & ~(table.moving & still)]
    marks = np.zeros(len(coded.gaze.time), bool)
    for first, last in np.searchsorted(coded.gaze.time, rows[["start", "end"]] - 1e-6):
        marks[first:last] = True
    return marks


def degraded(gaze: streamgaze.Gaze, rate: float | None, noise: float) -> streamgaze.Gaze:
    """As a slower tracker would have sampled it, with white noise of ``noise`` degrees."""
    rows = np.arange(len(gaze.time))
    if rate:
        rows = np.searchsorted(gaze.time, np.arange(0, gaze.time[-1], 1 / rate))
    shake = np.random.default_rng(0).normal(0, noise, (len(rows), 6))
    return streamgaze.Gaze(gaze.time[rows], gaze.samples[rows] + shake)


def timed(detect: Callable, coded: list[Coded]) -> tuple[list[pd.DataFrame], float]:
    detect(coded[0].gaze)
    began = time.process_time()
    return [detect(one.gaze) for one in coded], time.process_time() - began


def main(data: Path) -> None:
    logging.getLogger("remodnav").setLevel(logging.ERROR)
    coded = list(load(data))
    (ours, our_time), (theirs, their_time) = timed(streamgaze.events, coded), timed(remodnav, coded)
    groups = {
        f"{name}, {'held out' if held else 'tuning'}": [
            k for k, one in enumerate(coded) if (one.data_set, one.held_out) == (name, held)
        ]
        for held in (True, False)
        for name in ARCHIVES
    }
    both = [k for k in groups["Lund, held out"] if len(coded[k].coders) > 1]
    groups["Lund, held out, two coders"] = both
    rows = {
        (group, name): agreement([coded[k] for k in among], [found[k] for k in among])
        for group, among in groups.items()
        for name, found in (("streamgaze", ours), ("REMoDNaV", theirs))
    }
    twice = [coded[k] for k in both]
    rows["Lund, held out, two coders", "coder MN"] = agreement(twice, [c.events(0) for c in twice])
    held = [one for one in coded if one.held_out]
    for rate, noise in ((None, 0), (120, 0), (60, 0), (30, 0), (None, 0.15), (60, 0.15)):
        found = [streamgaze.events(degraded(one.gaze, rate, noise)) for one in held]
        rows["all held out", f"{rate or 'own'} Hz, noise {noise}°"] = agreement(held, found)
    print(pd.DataFrame(rows).T.round(3).to_string())
    minutes = sum(one.gaze.duration for one in coded) / 60
    print(
        f"{minutes:.0f} min of gaze in {our_time:.2f} s of CPU; REMoDNaV {their_time:.2f} s: "
        f"{their_time / our_time:.0f} times as fast"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
