"""Samples from events, as many kinds of tracker would have measured them.

    python -m recipes.default_model.render EVENTS_FOLDER STUDY_FOLDER

writes a study of plain tables.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recipes.default_model.events import Viewing, load
from streamgaze import emulate
from streamgaze.gaze import Floats


@dataclass(frozen=True)
class Setup:
    """A tracker and a scene. The defaults are a good desktop tracker. None of it is real data."""

    rate: float = 200
    noise: float = 0.05
    """Degrees, for each sample and axis."""
    scale: float = 1
    drift: float = 0.5
    """0 holds each fixation at its mean; 1 runs it from one saccade's end to the next's start."""
    lid: float = 0
    """How much of the lid's movement around a blink is also lost."""
    head: str | None = None
    """An EMULATE preset."""
    sway: float = 0
    """Degrees a second of quicker head movement, as in walking."""
    losses: float = 0
    """Times a second that tracking is lost, for anything from a sample to seconds."""

    @classmethod
    def draw(cls, random: np.random.Generator, loses: float = 0.4) -> "Setup":
        """A setup that knows nothing of the label."""

        def sometimes(share: float, low: float, high: float) -> float:
            return random.uniform(low, high) if random.random() < share else 0.0

        return cls(
            rate=random.choice([30, 60, 60, 90, 120, 120, 200, 200, 250, 500]),
            noise=np.exp(random.uniform(np.log(0.01), np.log(0.3))),
            scale=np.exp(random.uniform(-0.2, 0.2) + sometimes(0.3, 0, 0.9)),
            drift=sometimes(0.6, 0, 1),
            lid=sometimes(0.4, 0, 1),
            head=[None, None, "static", "dynamic", "dynamic-high"][random.integers(5)],
            sway=sometimes(0.3, 0, 15),
            losses=sometimes(loses, 0, 1.2),
        )


def render(viewing: Viewing, setup: Setup, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Times and (n, 6) samples of one eye, with no pupil."""
    time = np.arange(0, viewing.fixations[-1, 1], 1 / setup.rate)
    position = _path(viewing, time, setup.drift) * setup.scale
    if setup.sway:
        position += _sway(time, setup.sway, random)
    samples = np.full((len(time), 6), np.nan)
    samples[:, :2] = position
    if setup.head:
        samples = emulate(time, samples, setup.head, seed=random, head_mounted=True)
    samples[:, :2] += setup.noise * random.standard_normal((len(time), 2))
    samples[_within(time, _closures(viewing, setup.lid))] = np.nan
    return time, lose(time, samples, setup.losses, random)


def lose(time: Floats, samples: Floats, losses: float, random: np.random.Generator) -> Floats:
    """``samples`` as from a slipping headset, with ``losses`` holes a second, 15 ms to 2 s long."""
    starts = random.uniform(time[0], time[-1], random.poisson(losses * (time[-1] - time[0])))
    lengths = 0.015 * 130 ** random.random(len(starts)) ** 1.7
    samples[_within(time, np.column_stack([starts, starts + lengths]))] = np.nan
    return samples


def _path(viewing: Viewing, time: Floats, drift: float) -> Floats:
    fixations, saccades = viewing.fixations, viewing.saccades
    knots, places = fixations[:, :2].ravel(), np.repeat(fixations[:, 2:], 2, axis=0)
    for side, edge in ((0, 1), (1, 0)):  # a fixation starts where a saccade ends, and the reverse
        nearest = np.searchsorted(saccades[:, edge], fixations[:, side] - 0.005)
        nearest = saccades[nearest.clip(max=len(saccades) - 1)]
        offset = np.nan_to_num(nearest[:, 2 + 2 * edge : 4 + 2 * edge] - fixations[:, 2:])
        offset[np.abs(nearest[:, edge] - fixations[:, side]) > 0.005] = 0
        places[side::2] += drift * offset.clip(-2, 2)
    count = np.arange(len(knots))
    progress = np.interp(time, knots, count)
    moving = progress.astype(int) % 2 == 1
    progress[moving] -= np.sin(2 * np.pi * progress[moving]) / (2 * np.pi)
    return np.column_stack([np.interp(progress, count, axis) for axis in places.T])


def _sway(time: Floats, speed: float, random: np.random.Generator) -> Floats:
    coarse = np.arange(0, time[-1] + 0.02, 0.02)
    turns = 2 * np.pi * random.uniform(0.2, 2.2, (2, 4, 1))
    waves = np.sin(turns * coarse + random.uniform(0, 2 * np.pi, turns.shape)) / turns
    return np.column_stack([np.interp(time, coarse, axis) for axis in speed / 2 * waves.sum(1)])


def _closures(viewing: Viewing, lid: float) -> Floats:
    blinks, saccades = viewing.blinks, viewing.saccades
    around = saccades[(np.searchsorted(saccades[:, 0], blinks[:, 0], "right") - 1).clip(0), :2]
    return blinks + lid * (around - blinks).clip([-0.06, 0], [0, 0.09])


def _within(time: Floats, spans: Floats) -> np.ndarray:
    edges = np.zeros(len(time) + 1, int)
    np.add.at(edges, np.searchsorted(time, spans[:, 0]), 1)
    np.add.at(edges, np.searchsorted(time, spans[:, 1]), -1)
    return edges.cumsum()[:-1] > 0


def write_study(viewings: list[Viewing], folder: Path, setup: Setup) -> Path:
    """A table for each viewing, and the ``study.csv`` that lists them, with videos as tasks."""
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), []
    for viewing in viewings:
        time, samples = render(viewing, setup, random)
        path = f"{viewing.participant}_{viewing.label}_{viewing.video}.csv"
        table = pd.DataFrame({"time": time, "x": samples[:, 0], "y": samples[:, 1]})
        table.round(4).to_csv(folder / path, index=False)
        rows.append((path, *viewing[:3]))
    study = folder / "study.csv"
    pd.DataFrame(rows, columns=["path", "participant", "label", "task"]).to_csv(study, index=False)
    return study


if __name__ == "__main__":
    print(write_study(load(Path(sys.argv[1])), Path(sys.argv[2]), Setup(rate=60)))
