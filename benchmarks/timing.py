"""What every benchmark shares: a result row, and timing two things side by side."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One line of the speed table, with units written into the strings."""

    work: str
    ours: str
    peer: str
    result: str
    target: str


def side_by_side(*jobs: Callable[[], object], rounds: int = 7, warm: bool = True) -> list[float]:
    """Median seconds of each job. They take turns, so that they share the machine's moods.

    With ``warm``, a first round is not counted.
    """
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + warm):
        for job, taken in zip(jobs, seconds):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[warm:]) for taken in seconds]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
