"""The time and memory that `predict` takes as a 250 Hz table grows.

python -m benchmarks.long_file --hours 1 10
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import streamgaze
from benchmarks.rig import measured, streamgaze_command
from benchmarks.timing import Row, duration
from streamgaze.formats import write_table

RATE = 250
_LAP = 300


def write_long(path: Path, hours: float) -> None:
    """Five simulated minutes over and over, with the time running on."""
    write_table(streamgaze.simulate(_LAP, RATE), path, force=True)
    header, *lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    values = [line.partition(",")[2] for line in lines]
    with path.open("w", encoding="utf-8") as file:
        file.write(header)
        samples = range(round(hours * 3600 * RATE))
        file.writelines(f"{n / RATE:.3f},{values[n % len(values)]}" for n in samples)


def rows(lengths: Sequence[float] = (0.25, 1)) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gaze.csv")
        out = "--out", path.with_name("out.csv"), "--force"
        for hours in lengths:
            write_long(path, hours)
            seconds, peak = measured(streamgaze_command("predict", path, *out))
            yield Row(
                f"`predict --out` on {hours:g} h at 250 Hz, {path.stat().st_size / 1e6:.0f} MB",
                f"{duration(seconds)}, {peak / 1e9:.2f} GB",
                "",
                f"{seconds / hours:.1f} s an hour",
                "linear, under 2 GB",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    for row in rows(parser.parse_args().hours):
        print(*row, sep=" | ", flush=True)
