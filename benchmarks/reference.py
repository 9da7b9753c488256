"""What reference gaze costs: one live window, and a live group that is then replayed.

python -m benchmarks.reference --streams 16 64 --seconds 60
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import streamgaze
from benchmarks.streams import hold, prepare
from benchmarks.timing import Row, duration, side_by_side

VIEWERS, WINDOWS, ROUNDS, SETTLING = 30, 16, 25, 30
_SECONDS = SETTLING + 1 + (ROUNDS + 1) * WINDOWS / 4


def live(length: float, reference: Any) -> Callable[[], None]:
    """A job that pushes a quarter of a second at a time, and gets a prediction for each."""
    gaze = streamgaze.simulate(_SECONDS, 250, seed=99, state="external", video=1)
    cuts = np.searchsorted(gaze.time, np.arange(SETTLING, gaze.time[-1], 0.25)) + 1
    chunks = zip(np.split(gaze.time, cuts), np.split(gaze.samples, cuts))
    predictor = streamgaze.Predictor(windows=length, device="cpu", reference=reference)
    if reference:
        predictor.start_stimulus("video", 0)
    predictor.push(*next(chunks))

    def job() -> None:
        for _ in range(WINDOWS):
            (prediction,) = predictor.push(*next(chunks))
            assert prediction.basis == ("reference" if reference else "own")

    return job


def replay_gap(path: Path, lines: dict[str, list[dict[str, Any]]]) -> float:
    """The largest difference in a probability between a run and `predict` on its recording."""
    gaps = []
    for source, live in lines.items():
        again = streamgaze.predict(path, stream=source).query("status == 'ok'")
        live = [line for line in live if line["status"] == "ok"]
        for name in ("window", "basis", "state"):
            assert list(again[name]) == [line[name] for line in live], (source, name)
        gaps += list(abs(again.p_internal - [line["probabilities"]["internal"] for line in live]))
    return max(gaps)


def group(count: int, seconds: float) -> Row:
    lines: dict[str, list[dict[str, Any]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "group.xdf")
        made, skipped, latencies, share = hold(
            count,
            seconds,
            ("--reference", "group", "--record", path),
            lambda line: lines[line["source"]].append(line),
        )
        gap = replay_gap(path, dict(list(lines.items())[:16]))
    last = [[line["basis"] for line in own if line["basis"]][-1] for own in lines.values()]
    return Row(
        f"{count} live 200 Hz streams as one group, recorded, on {os.cpu_count()} cores",
        f"{skipped} of {made + skipped:,} windows skipped; {share:.0%} of a core; p99 latency "
        f"{np.percentile(latencies, 99):.0f} ms; {last.count('reference')} read against the group",
        "`predict` on the recording",
        f"the same states, probabilities within {gap:.0e}",
        "none skipped",
    )


def rows(counts: Sequence[int] = (16, 64), seconds: float = 20) -> Iterator[Row]:
    prepare()
    torch.set_num_threads(1)
    viewers = [
        streamgaze.simulate(_SECONDS, 60, seed=seed, state="external", video=1)
        for seed in range(VIEWERS)
    ]
    reference = streamgaze.gather_reference(viewers, stimulus="video").reference
    for length in (8, 3):
        both = side_by_side(live(length, reference), live(length, None), rounds=ROUNDS)
        yield Row(
            f"One live window against {VIEWERS} viewers ({length} s)",
            *(duration(each / WINDOWS) for each in both),
            f"{both[0] / both[1]:.2f} times the cost",
            "at most 1.5",
        )
    for count in counts:
        yield group(count, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, nargs="*", default=[16, 64])
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    for row in rows(options.streams, options.seconds):
        print(*row, sep=" | ", flush=True)
