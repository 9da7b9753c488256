"""Unpack the three public data sets as studies: python -m recipes.papers.prepare DATA WORK.

DATA holds mental_arithmetic, reading_dyslexia and attention_bbbd; docs/results.md says where each
comes from.
"""

import sys
from pathlib import Path

import pandas as pd

if not __package__:  # run as a script, beside an installed streamgaze
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from recipes.default_model.data import unpacked, videos

READING_SECONDS = 20
"""Slow readers have longer recordings, so that length would give the label away."""


def reading_study(folder: Path) -> None:
    rows = [
        (path.name, path.stem, "risk" if path.stem[-1] in "12" else "control", READING_SECONDS)
        for path in sorted(folder.glob("*.txt"))
    ]
    table = pd.DataFrame(rows, columns=["path", "participant", "label", "end"])
    table.to_csv(folder / "study.csv", index=False)


def main(data: Path, work: Path) -> None:
    unpacked(data / "mental_arithmetic" / "arithmetic.tar.xz", work)
    unpacked(data / "reading_dyslexia" / "recordings.tar.xz", work / "reading")
    reading_study(work / "reading" / "recordings")
    videos(data, work)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
