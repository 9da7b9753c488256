"""Peak memory of `train` on a simulated study of the attention paper's size: memory.py FOLDER.

154 people have 96 trials of 12 s at 250 Hz each. They share one recording, through hard links, to
spare the disk; it is read and held once for each of them. Linux only.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path

import streamgaze
from streamgaze.formats import write_table

PEOPLE, TRIALS, SECONDS = 154, 96, 12


def main(folder: Path) -> None:
    folder.mkdir()
    write_table(streamgaze.simulate(TRIALS * SECONDS, 250, block=SECONDS), folder / "0.csv")
    for person in range(1, PEOPLE):
        os.link(folder / "0.csv", folder / f"{person}.csv")
    rows = "".join(f"{person}.csv,{person}\n" for person in range(PEOPLE))
    (folder / "study.csv").write_text(f"path,participant\n{rows}", encoding="utf-8")
    command = ["train", "study.csv", "--augment", "dynamic", "--epochs", "1"]
    subprocess.run([sys.executable, "-m", "streamgaze", *command], cwd=folder, check=True)
    print(f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
