"""Probes in a study's own ``probe`` and ``answer`` columns."""

import math
from collections.abc import Sequence

from streamgaze.labels import Probe
from streamgaze.probes.answers import plain_answer
from streamgaze.study_rows import Row, seconds_in


def lists_probes(rows: Sequence[Row]) -> bool:
    """Whether a study gives the probes of this recording in its own ``probe`` column."""
    return any(row.columns.get("probe") for row in rows)


def listed_probes(rows: Sequence[Row]) -> list[tuple[int, Probe]]:
    """The number of each row that has a probe, and that probe, with the study's times."""
    times = (seconds_in(row.columns, "probe", math.nan) for row in rows)
    return [
        (number, Probe(time, plain_answer(row.columns.get("answer", "")), start=row.start))
        for number, (row, time) in enumerate(zip(rows, times))
        if not math.isnan(time)
    ]
