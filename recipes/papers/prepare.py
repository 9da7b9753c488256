"""Unpack the three public data sets as studies: prepare.py DATA WORK.

DATA holds mental_arithmetic, reading_dyslexia and attention_bbbd; docs/results.md says where each
comes from.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd

RENDERER = Path(__file__).parents[1] / "default_model" / "render.py"
READING_SECONDS = 20
"""Slow readers have longer recordings, so that length would give the label away."""


def unpack(archive: Path, work: Path) -> None:
    with tarfile.open(archive) as files:
        files.extractall(work, filter="data")


def reading_study(folder: Path) -> None:
    rows = [
        (path.name, path.stem, "risk" if path.stem[-1] in "12" else "control", READING_SECONDS)
        for path in sorted(folder.glob("*.txt"))
    ]
    table = pd.DataFrame(rows, columns=["path", "participant", "label", "end"])
    table.to_csv(folder / "study.csv", index=False)


def main(data: Path, work: Path) -> None:
    unpack(data / "mental_arithmetic" / "arithmetic.tar.xz", work)
    unpack(data / "reading_dyslexia" / "recordings.tar.xz", work / "reading")
    reading_study(work / "reading" / "recordings")
    subprocess.run([sys.executable, RENDERER, data / "attention_bbbd", work / "bbbd"], check=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
