"""Commands as users run them, from starting the process to its end."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import streamgaze
from benchmarks import peer
from benchmarks.timing import Row, duration, side_by_side
from streamgaze.formats import write_table

SAMPLED = 20
_FIRST_WINDOWS = """
import time, streamgaze
gaze, predictor = streamgaze.simulate(20, 250), streamgaze.Predictor("default", 8)
predictor.warm()
predictor.push(gaze.time[:2000], gaze.samples[:2000])
for at in range(2000, 4500, 125):
    start = time.perf_counter()
    predictor.push(gaze.time[at : at + 63], gaze.samples[at : at + 63])
    print(time.perf_counter() - start)
    predictor.push(gaze.time[at + 63 : at + 125], gaze.samples[at + 63 : at + 125])
"""


def run(*args: object) -> str:
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds_of(*args: object, rounds: int = 5) -> float:
    return side_by_side(lambda: run("-m", "streamgaze", *args), rounds=rounds)[0]


def peer_step() -> float:
    """Seconds that the peer takes for one 3 s and one 8 s window."""
    network, total = peer.PaperNet().eval(), 0.0
    for length in (3, 8):
        arrays = peer.windows(SAMPLED, length)
        peer.classify(network, arrays[0])
        start = time.perf_counter()
        for samples in arrays:
            peer.classify(network, samples)
        total += (time.perf_counter() - start) / SAMPLED
    return total


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        minute, hour, out = (Path(folder, name) for name in ("minute.csv", "hour.csv", "out.csv"))
        for path, seconds in ((minute, 60), (hour, 3600)):
            gaze = streamgaze.simulate(seconds, peer.RATE, seed=12)
            gaze.samples = gaze.samples.round(4)
            write_table(gaze, path)
        step = peer_step()
        for name, path, seconds, target in (
            ("an hour", hour, 3600, "100x"),
            ("a minute", minute, 60, ""),
        ):
            ours = seconds_of("predict", path, "--out", out, "--force", rounds=3)
            theirs = step * (seconds - 5.5) * 4
            ratio = f"{theirs / ours:.1f}x"
            yield Row(f"`predict` on {name}", duration(ours), duration(theirs), ratio, target)
        (ours,) = side_by_side(
            lambda: streamgaze.Predictor().push(gaze.time, gaze.samples), rounds=2
        )
        theirs = step * (3600 - 5.5) * 4
        yield Row(
            "`Predictor.push` of an hour",
            duration(ours),
            duration(theirs),
            f"{theirs / ours:.1f}x",
            "",
        )
        for work, args, target in (
            ("`--help`", ["--help"], "0.3 s"),
            ("`check` on a minute", ["check", minute], "1.5 s"),
            ("`check` on an hour", ["check", hour], ""),
            ("`features` on an hour", ["features", hour, "--out", out, "--force"], ""),
        ):
            yield Row(work, duration(seconds_of(*args)), "", "", target)
    first, *later = map(float, run("-c", _FIRST_WINDOWS).split())
    usual = f"{duration(sorted(later)[len(later) // 2])} for later ones"
    yield Row("The first prediction", duration(first), usual, "", "no compile stall")
