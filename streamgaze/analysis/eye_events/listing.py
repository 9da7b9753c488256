"""A recording's fixations, saccades and blinks as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from streamgaze.analysis.eye_events.saccades import Thresholds, find_movements
from streamgaze.analysis.eye_events.trace import Indices, Mask, Points, Trace, covered, runs, traces
from streamgaze.analysis.tables import Columns, Context, as_frame, joined
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze
from streamgaze.recordings import Data, Recordings

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from streamgaze.options import Options

LOWEST_RATE = 20.0
"""Samples a second below which a short fixation cannot be told from a saccade."""
BLINK = (0.03, 0.5)
"""The seconds for which a blink loses the position. A longer loss is lost tracking."""
MOVING = 1.0
"""Degrees that a fixation drifts, from which on it follows something."""

_KINDS = np.array(["fixation", "saccade", "blink"], object)
_NOWHERE = complex(np.nan, np.nan)
_THRESHOLDS = Thresholds()
_BLANK = Trace(0.0, 0.0, 1.0, np.zeros(2, complex), np.zeros(2, bool), np.zeros(2, bool))


def events(
    data: Data,
    *,
    min_fixation: float = 0.05,
    participant: str | None = None,
    **options: "Unpack[Options]",
) -> "pd.DataFrame":
    """List the fixations, saccades and blinks of recordings of any length.

    Args:
        data: A recording's path, a ``Gaze``, several of them, or a study.
        min_fixation: Seconds. Shorter fixations are left out.
        participant: The wearer of the recordings that no study names.
        **options: How to read and label the recordings; see ``streamgaze.options.Options``.

    Returns:
        A row for each event, in order of time within each ``source``. ``kind`` is fixation,
        saccade or blink. ``start`` and ``end`` are seconds on the gaze's clock; the start is also
        given as ``elapsed`` from the first sample, and as ``xdf_start`` on pyxdf's clock. ``x``
        and ``y`` are a fixation's mean position or where a saccade lands, in degrees right and up,
        as are ``start_x`` to ``end_y``. Saccades have an ``amplitude`` in degrees and a
        ``peak_velocity`` in degrees a second. Fixations have a ``drift`` in degrees a second, and
        are ``moving`` if they pursue a target or make up for a turn of the head. The participant,
        condition, label, task and the study's own columns are those at the middle of the event.
    """
    if not 0 <= min_fixation < np.inf:
        raise StreamgazeError(f"--min-fixation must be 0 s or more, not {min_fixation}.")
    recordings, tables = Recordings(data, participant, **options), []
    for recording in recordings:
        try:
            found = find_events(recording.gaze, min_fixation)
        except StreamgazeError as error:
            raise StreamgazeError(f"{recording.name}: {error}") from None
        context, middle = Context(recording, recordings), found["elapsed"] + found["duration"] / 2
        found["xdf_start"] = context.xdf_time(found["start"], middle)
        tables.append(context.attach(found, middle, middle))
    return as_frame(tables)


def find_events(gaze: Gaze, min_fixation: float = 0.05) -> Columns:
    """The columns of ``events`` that the gaze alone gives."""
    stretches = list(traces(gaze.time, gaze.samples))
    usable = [trace for trace in stretches if trace.step <= 1 / LOWEST_RATE]
    if stretches and not usable:
        raise StreamgazeError(
            f"has {1 / stretches[0].step:.3g} samples a second, and eye events need "
            f"{LOWEST_RATE:g}. Raise the tracker's rate, or check --time-unit."
        )
    if not usable:  # the same columns, and no rows
        return _of_trace(_BLANK, np.inf)
    return joined([_of_trace(trace, min_fixation) for trace in usable])


def _of_trace(trace: Trace, min_fixation: float) -> Columns:
    position = trace.position
    moves = find_movements(trace, _THRESHOLDS)
    taken = covered(moves.starts, moves.settled, len(position)) | moves.hidden
    fixations = _fixations(trace, taken, moves.hidden, min_fixation)
    blinks = _blinks(trace, moves.hidden)
    spans = (fixations, (moves.starts, moves.ends), blinks)
    kinds = np.repeat(np.arange(3), [len(starts) for starts, _ in spans])
    starts, ends = np.concatenate(spans, axis=1)

    def column(kind: int, values: Any, others: Any = np.nan) -> Any:
        cells = np.full(len(kinds), others)
        cells[kinds == kind] = values
        return cells

    centres, drift = _lines(trace, *fixations)
    first, last = (
        np.where(kinds == 2, _NOWHERE, position.take(at, mode="clip")) for at in (starts, ends)
    )
    place = np.where(kinds == 0, column(0, centres, _NOWHERE), last)
    durations = (ends - starts) * trace.step
    columns = {
        "kind": _KINDS[kinds],
        "start": trace.start + starts * trace.step,
        "end": trace.start + ends * trace.step,
        "duration": durations,
        "elapsed": trace.elapsed + starts * trace.step,
        "x": place.real,
        "y": place.imag,
        "start_x": first.real,
        "start_y": first.imag,
        "end_x": last.real,
        "end_y": last.imag,
        "amplitude": np.where(kinds == 1, np.abs(last - first), np.nan),
        "peak_velocity": column(1, moves.peaks),
        "drift": column(0, drift),
        "moving": column(0, drift * durations[kinds == 0] > MOVING, False),
    }
    order = np.argsort(starts, kind="stable")
    return {
        name: values[order].round(6) if values.dtype == float else values[order]
        for name, values in columns.items()
    }


def _fixations(trace: Trace, taken: Mask, hidden: Mask, shortest: float) -> tuple[Indices, Indices]:
    """What saccades and losses leave, from its first sample to its last."""
    starts, ends = runs(~taken)
    ends = ends - ((ends == len(taken)) | hidden.take(ends, mode="clip"))
    long = (ends - starts) * trace.step >= max(shortest - 1e-9, trace.step / 2)
    return starts[long], ends[long]


def _blinks(trace: Trace, hidden: Mask) -> tuple[Indices, Indices]:
    """Short losses with gaze on both sides, through which the tracker went on reporting."""
    starts, ends = runs(hidden)
    lost, absent = (
        np.diff(np.searchsorted(np.flatnonzero(mask), [starts, ends]), axis=0)[0] * trace.step
        for mask in (trace.lost, trace.absent)
    )
    whole = (starts > 0) & (ends < len(hidden))
    blink = whole & (absent == 0) & (lost >= BLINK[0]) & (lost <= BLINK[1] + 1e-9)
    return starts[blink], ends[blink]


def _lines(trace: Trace, starts: Indices, ends: Indices) -> tuple[Points, Floats]:
    """The mean position of each span, and its speed from the first half to the second."""
    total = np.concatenate([[0], np.cumsum(trace.position)])
    stops = ends + 1
    half = (stops - starts) // 2
    moved = (total[stops] - total[stops - half]) - (total[starts + half] - total[starts])
    seconds = (stops - starts - half) * trace.step
    return (total[stops] - total[starts]) / (stops - starts), np.abs(moved) / half / seconds
