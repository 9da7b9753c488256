"""The Brain, Body, and Behaviour Dataset's eye events (Madsen, Kuppa and Parra; CC BY 4.0)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from streamgaze.gaze import Floats

FOLDS = 5
_KEY = ["participant", "label", "video"]


class Viewing(NamedTuple):
    """One person watching one video. Seconds and degrees."""

    participant: str
    label: str
    video: str
    fixations: Floats
    """Rows of start, end, x, y."""
    saccades: Floats
    """Rows of start, end, start x, start y, end x, end y. A blink lies inside a saccade."""
    blinks: Floats
    """Rows of start, end: any loss of the pupil."""


def load(folder: Path) -> list[Viewing]:
    """Read ``fixations.csv.xz``, ``saccades.csv.xz`` and ``blinks.csv.xz``."""
    fixations, saccades, blinks = (
        {key: rows.drop(columns=_KEY).to_numpy() for key, rows in table.groupby(_KEY)}
        for name in ("fixations", "saccades", "blinks")
        for table in [pd.read_csv(folder / f"{name}.csv.xz")]
    )
    return [
        Viewing(*key, rows, saccades[key], blinks.get(key, np.empty((0, 2))))
        for key, rows in fixations.items()
    ]


def folds(people: list[str], count: int = FOLDS) -> list[list[str]]:
    """The same split of people on every run."""
    shuffled = np.random.default_rng(0).permutation(sorted(set(people))).tolist()
    return [sorted(shuffled[k::count]) for k in range(count)]
