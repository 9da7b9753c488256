"""Many replayed 200 Hz streams into one `monitor` at default settings.

python -m benchmarks.streams --streams 16 64 128 --seconds 60

The replays run on the same cores, and send 30 times a second, as Pupil Capture does. The peer is
given those cores whole, and no streaming to do.
"""

import argparse
import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import psutil

import streamgaze
from benchmarks.rig import cpu_seconds, monitoring, private_lsl, wait_for
from benchmarks.timing import Row, side_by_side
from streamgaze.live.replay import serve_lsl

STEP = 0.25


def peer_capacity() -> float:
    """How many streams the peer stack keeps up with: a 3 s and an 8 s window every step."""
    import torch

    from benchmarks import peer

    torch.set_num_threads(1)
    network = peer.PaperNet().eval()
    windows = peer.windows(4, 3) + peer.windows(4, 8)
    (seconds,) = side_by_side(lambda: [peer.classify(network, w) for w in windows], rounds=3)
    return (os.cpu_count() or 1) * STEP / (seconds / 4)


def hold(
    count: int,
    seconds: float,
    options: Sequence[object] = (),
    each: Callable[[dict[str, Any]], object] = lambda line: None,
) -> tuple[int, int, np.ndarray, float]:
    """Windows made and skipped, the latencies in ms, and the monitor's share of a core."""
    ends: dict[tuple[str, float], list[float]] = defaultdict(list)
    latencies: list[float] = []

    def note(line: dict[str, Any]) -> None:
        each(line)
        if line["latency_ms"] is not None:
            ends[line["source"], line["window"]].append(line["elapsed"])
            latencies.append(line["latency_ms"])

    with contextlib.ExitStack() as replays:
        urls = []
        for seat in range(count):
            gaze = replace(streamgaze.simulate(60, seed=seat, video=1), markers=[])
            replay = serve_lsl(gaze, name=f"seat{seat}", loop=True, wait=True)
            replay.interval = 1 / 30
            urls.append(replays.enter_context(replay).url)
        with monitoring(*urls, *options, each=note) as monitor:
            wait_for(lambda: len(ends) == 2 * count, "the first window of every stream", 60)
            latencies.clear()
            before = cpu_seconds(monitor)
            time.sleep(seconds)
            share, measured = (cpu_seconds(monitor) - before) / seconds, np.array(latencies)
    made = sum(map(len, ends.values()))
    due = sum(round((times[-1] - length) / STEP) + 1 for (_, length), times in ends.items())
    return made, due - made, measured, share


def prepare() -> None:
    private_lsl()
    if hasattr(psutil, "RLIMIT_NOFILE"):  # each LSL outlet takes a dozen sockets
        _, most = psutil.Process().rlimit(psutil.RLIMIT_NOFILE)
        psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (most, most))


def rows(counts: Sequence[int] = (16, 128), seconds: float = 8) -> Iterator[Row]:
    prepare()
    capacity = peer_capacity()
    for count in counts:
        made, skipped, latencies, share = hold(count, seconds)
        median, worst = np.percentile(latencies, [50, 99])
        yield Row(
            f"{count} live 200 Hz streams on {os.cpu_count()} cores",
            f"{skipped} of {made + skipped:,} windows skipped; {share:.0%} of a core; "
            f"latency {median:.1f} ms, p99 {worst:.0f} ms",
            f"at most {capacity:.1f} streams",
            "not held" if skipped else f"held, {count / capacity:.1f}x",
            "none skipped",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, nargs="+", default=[16, 64, 128])
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    for row in rows(options.streams, options.seconds):
        print(*row, sep=" | ", flush=True)
