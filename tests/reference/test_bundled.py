import re
from pathlib import Path

import numpy as np
import pandas as pd

import streamgaze

MANUAL = Path(__file__).parents[2] / "docs" / "reference-gaze.md"


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.endswith("internal reference\n")


def test_real_viewers_are_told_apart_better_with_a_reference(shared_data):
    table = pd.read_csv(shared_data / "attention_bbbd" / "fixations.csv.xz")
    random, time, gazes = np.random.default_rng(0), np.arange(0, 140, 1 / 60), {}
    for key, rows in table[table.video == "stim05"].groupby(["label", "participant"]):
        knots = rows[["start_time", "end_time"]].to_numpy().ravel()
        samples = np.full((len(time), 6), np.nan)
        for axis, name in enumerate(("vdx_pos", "vdy_pos")):
            samples[:, axis] = np.interp(time, knots, np.repeat(rows[name].to_numpy(), 2))
        gazes[key] = streamgaze.Gaze(time, samples + random.normal(0, 0.05, samples.shape))
    people = sorted({person for label, person in gazes if label == "external"})
    pilots = {person: gazes["external", person] for person in people[:10]}
    reference = streamgaze.gather_reference(pilots, stimulus="video").reference

    def accuracy(**options):
        recalls = []
        for label in ("external", "internal"):
            own = [gaze for key, gaze in gazes.items() if key[0] == label and key[1] not in pilots]
            said = streamgaze.predict(own, windows=8, step=8, **options).label.dropna()
            recalls.append((said == label).mean())
        return np.mean(recalls)

    assert accuracy(reference=reference, stimulus="video") > accuracy() + 0.03
