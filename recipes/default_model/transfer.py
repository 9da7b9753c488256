"""How the default model reads real samples, from trackers that it was not trained on.

python -m recipes.default_model.transfer DATA_FOLDER
"""

import logging
import re
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import streamgaze
from recipes.default_model.events import Viewing
from recipes.default_model.render import Setup, render
from streamgaze.gaze import Floats, Gaze

GOOD_SIGNAL = 0.8
HEAD_WORN = (
    *("pupil_native/v3_mono", "pupil_native/v1_binocular_2d", "pupil_native/v1_mono"),
    *("pupil_export/binocular_3d", "pupil_export/old_header_mono_2d", "xdf/neon/fixations.xdf"),
    *("neon_export/neon_cloud", "neon_export/invisible_cloud"),
    *("neon_native/single_part", "neon_native/multi_part"),
)


def predict(time: Floats, samples: Floats, step: float | None = None, **options) -> pd.DataFrame:
    """A row for each window; without a ``step``, the windows do not overlap."""
    rows = [
        (length, p.elapsed, p.quality, (p.probabilities or {}).get("internal", np.nan))
        for length in (3, 8)
        for p in streamgaze.Predictor("default", length, step or length, **options).push(
            time, samples
        )
    ]
    return pd.DataFrame(rows, columns=["window", "elapsed", "quality", "p"])


def summary(rows: pd.DataFrame) -> pd.Series:
    good = rows[rows.quality >= GOOD_SIGNAL]
    return pd.Series(
        {
            "good windows": len(good),
            "of them answered": good.p.notna().mean(),
            "answered windows": rows.p.count(),
            "of them internal": (rows.p.dropna() > 0.5).mean(),
        }
    )


def shops(archive: Path) -> Iterator[pd.DataFrame]:
    """Every second person was looked at while the model was designed; the others never were."""
    with TemporaryDirectory() as folder, tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
        for k, path in enumerate(sorted(Path(folder).rglob("*.csv"))):
            gaze = streamgaze.read(path)
            shop = gaze.labels == "shop"
            rows = predict(gaze.time[shop], gaze.samples[shop])
            yield rows.assign(people="held out" if k % 2 else "seen in design")


def tracker_events(path: Path) -> tuple[Floats, Floats]:
    """The starts and ends of the tracker's own fixations and blinks, in seconds."""
    if path.suffix == ".asc":
        text = path.read_text(encoding="latin-1")
        found = (re.findall(rf"{kind} L\s+(\d+)\s+(\d+)", text) for kind in ("EFIX", "EBLINK"))
        return tuple(np.array(spans, float).reshape(-1, 2) / 1e3 for spans in found)
    columns = ["start timestamp [ns]", "end timestamp [ns]"]
    tables = (pd.read_csv(path / name) for name in ("fixations.csv", "blinks.csv"))
    return tuple(table[columns].to_numpy() / 1e9 for table in tables)


def rerendered(gaze: Gaze, spans: Floats, blinks: Floats) -> tuple[Floats, Floats]:
    means = pd.DataFrame(gaze.samples[:, :2])
    places = [means[(gaze.time >= start) & (gaze.time <= end)].mean() for start, end in spans]
    fixations = np.column_stack([spans - gaze.time[0], places])
    fixations = fixations[np.isfinite(fixations).all(axis=1)]
    before, after = fixations[:-1], fixations[1:]
    saccades = np.column_stack([before[:, 1], after[:, 0], before[:, 2:], after[:, 2:]])
    viewing = Viewing("", "", "", fixations, saccades, blinks - gaze.time[0])
    return render(viewing, Setup(), np.random.default_rng(0))


def agreement(path: Path) -> pd.DataFrame:
    gaze = streamgaze.read(
        path,
    )
    raw = predict(gaze.time, gaze.samples, 0.25)
    rendered = predict(*rerendered(gaze, *tracker_events(path)), 0.25)
    both = raw.merge(rendered, on=["window", "elapsed"]).dropna()
    both["same label"] = (both.p_x > 0.5) == (both.p_y > 0.5)
    both["mean difference"] = (both.p_x - both.p_y).abs()
    return both.groupby("window")[["p_x", "p_y", "same label", "mean difference"]].mean()


def main(data: Path) -> None:
    logging.disable(logging.WARNING)
    rows = pd.concat(shops(data / "everyday_head_worn" / "everyday.tar.xz"))
    print(rows.groupby(["people", "window"]).apply(summary).round(2).to_string())
    recordings = {name: streamgaze.read(data / "formats" / name) for name in HEAD_WORN}
    rows = pd.concat({k: predict(g.time, g.samples, 0.25) for k, g in recordings.items()})
    print(rows.groupby(level=0).apply(summary).round(2).to_string())
    print(summary(rows).round(2).to_string())
    names = ("eyelink/mono_remote_500hz/monoRemote500.asc", *HEAD_WORN[6:8])
    print(pd.concat({name: agreement(data / "formats" / name) for name in names}).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
