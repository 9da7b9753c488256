"""Make the tables of docs/results.md: run.py WORK [TABLE...], after prepare.py.

Each table is one `streamgaze evaluate` command. Its report goes to WORK/reports/TABLE.
"""

import subprocess
import sys
from pathlib import Path

_ARITHMETIC = "arithmetic/study.csv --skip 1 --step 10 --folds 3"
_SIMPLENET = (
    f"{_ARITHMETIC} --arch simplenet-mtf,simplenet-gasf,simplenet-gadf,simplenet-images,simplenet "
    "--width 0.25 --epochs 40 --learning-rate 0.001"
)
_LECTURES = "videos/study.csv --like default-1 --window 8 --epochs 20 --patience 5"
_READING = (
    "reading/recordings/study.csv --time-unit ms --unit 0.1deg "
    "--columns time=T,left_x=LX,left_y=LY,right_x=RX,right_y=RY "
    "--arch htce-max,htce-mean,htcse "
    "--augment none,static,dynamic,dynamic-high,dropout,cutout,mixup,cutmix "
    "--rate 50 --segments 8 --segment-length 128 --width 0.125 "
    "--epochs 30 --learning-rate 0.002 --folds 3"
)
TABLES = {
    "defaults": f"{_ARITHMETIC} --arch slim,explicit",
    "full-width": f"{_ARITHMETIC} --arch simplenet",
    "independent": _SIMPLENET,
    "dependent": f"{_SIMPLENET} --protocol person-dependent",
    "videos": f"{_LECTURES} --protocol task-independent",
    "head": f"{_LECTURES} --folds 3 --augment none,dynamic --test-augment none,dynamic",
    "reading": f"{_READING} --inner-folds 2",
    "reading-3": f"{_READING} --inner-folds 3",
}


def main(work: Path, names: list[str]) -> None:
    for name in names or TABLES:
        arguments = ["evaluate", *TABLES[name].split(), "--out", f"reports/{name}", "--force"]
        print("streamgaze", *arguments, flush=True)
        subprocess.run([sys.executable, "-m", "streamgaze", *arguments], cwd=work, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
