"""Write the simulated recordings: ``python -m recipes.recordings recordings``"""

import sys
from pathlib import Path

import pandas as pd

from streamgaze import simulate
from streamgaze.formats import write_table

PEOPLE = 6


def main(folder: Path) -> None:
    names = [f"simulated_{k + 1:02d}" for k in range(PEOPLE)]
    for seed, name in enumerate(names):
        gaze = simulate(100, 50, seed=seed, block=25)
        gaze.samples = gaze.samples.round(2)
        write_table(gaze, folder / f"{name}.csv", force=True)
    study = pd.DataFrame({"path": [f"{name}.csv" for name in names], "participant": names})
    study.to_csv(folder / "study.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
