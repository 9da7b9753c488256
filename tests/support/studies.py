"""Studies of simulated people, written to disk."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from streamgaze import simulate
from streamgaze.cli import cli
from streamgaze.formats import write_table
from streamgaze.gaze import Gaze

STATES = ("external", "internal")
RATE = 60


def write_study(folder, rows):
    pd.DataFrame(rows).to_csv(folder / "study.csv", index=False)
    return folder / "study.csv"


def planted(folder, people=6, blocks=8, block=10):
    """Each person alternates between the states, with two tasks for each."""
    rows = []
    for person in range(people):
        write_table(
            simulate(blocks * block, RATE, seed=person, block=block), folder / f"p{person}.csv"
        )
        rows += [
            {
                "path": f"p{person}.csv",
                "participant": f"p{person}",
                "label": STATES[k % 2],
                "task": f"task{k % 4}",
                "start": k * block,
                "end": (k + 1) * block,
            }
            for k in range(blocks)
        ]
    return write_study(folder, rows)


def styled(folder, people=8, recordings=8, rows_each=3):
    """Labels have nothing to do with gaze, but no two recordings look alike."""
    rng, rows = np.random.default_rng(5), []
    for person in range(people):
        for k, label in enumerate(rng.permutation(STATES * (recordings // 2))):
            gaze = simulate(8 * rows_each, RATE, seed=100 * person + k, state=rng.choice(STATES))
            noise = (
                rng.uniform(0, 0.3) * rng.normal(size=gaze.samples.shape) * [1, 1, 0.1, 1, 1, 0.1]
            )
            samples = gaze.samples * rng.uniform(0.5, 1.5, 6) + rng.uniform(0, 2, 6) + noise
            write_table(Gaze(gaze.time, samples), folder / f"p{person}-{k}.csv")
            rows += [
                {
                    "path": f"p{person}-{k}.csv",
                    "participant": f"p{person}",
                    "label": label,
                    "start": 8 * row,
                    "end": 8 * row + 7,
                }
                for row in range(rows_each)
            ]
    return write_study(folder, rows)


def invoke(*args, ok=True):
    """Run a command in this process. Anything but a clean exit or a message fails the test."""
    result = CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def evaluated(study, out, *options):
    invoke("evaluate", study, "--out", out, "--jobs", 1, *options)
    return json.loads((out / "results.json").read_text(encoding="utf-8"))
