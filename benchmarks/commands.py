"""Commands as users run them, from starting the process to its end."""

import os
import shutil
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


def run(*args: object, **variables: str) -> str:
    command, own = [sys.executable, *map(str, args)], os.environ | variables
    return subprocess.run(command, env=own, check=True, capture_output=True, text=True).stdout


def start(minute: Path) -> Iterator[Row]:
    """With an empty cache of compiled code, as after installing, and with a full one."""
    cache = minute.with_name("compiled")
    predict = ("-m", "streamgaze", "predict", minute, "--out", cache.with_suffix(".csv"), "--force")

    def later() -> None:
        run(*predict, NUMBA_CACHE_DIR=str(cache))

    def first() -> None:
        shutil.rmtree(cache, ignore_errors=True)
        later()

    def imports() -> None:
        run("-c", "import torch, numba")

    for name, job, rounds, most in (("first run", first, 3, 5), ("later runs", later, 5, 1.3)):
        ours, theirs = side_by_side(job, imports, rounds=rounds, warm=False)
        yield Row(
            f"`predict` on a minute, {name}",
            duration(ours),
            f"importing torch and numba: {duration(theirs)}",
            f"{ours / theirs:.2f}x its time",
            f"at most {most}x",
        )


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
        yield from start(minute)
        theirs = peer_step() * (3600 - 5.5) * 4
        ours = seconds_of("predict", hour, "--out", out, "--force", rounds=3)
        ratio = f"{theirs / ours:.1f}x"
        yield Row("`predict` on an hour", duration(ours), duration(theirs), ratio, "250x")
        (ours,) = side_by_side(
            lambda: streamgaze.Predictor().push(gaze.time, gaze.samples), rounds=2
        )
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
        ):
            yield Row(work, duration(seconds_of(*args)), "", "", target)
    first, *later = map(float, run("-c", _FIRST_WINDOWS).split())
    usual = f"{duration(sorted(later)[len(later) // 2])} for later ones"
    yield Row("The first prediction", duration(first), usual, "", "no compile stall")
