"""Reading a table of fixations and blinks, which a study may list in place of samples."""

from pathlib import Path

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import MAX_ANGLE
from streamgaze.training.rendering import Scanpath

MAX_HOURS = 24
_EDGES = ("start_x", "start_y", "end_x", "end_y")
_NUMBERS = {
    "start": ("start", "start_time"),
    "end": ("end", "end_time"),
    **{name: name for name in ("x", "y", *_EDGES)},
}
_USUAL_SECONDS = (0.03, 10)
"""Where the median fixation lies, if times are in seconds."""


def read_scanpath(path: Path) -> Scanpath | None:
    """The events in a table with ``start``, ``end``, ``x`` and ``y``; None for any other file.

    With a ``kind`` column, as ``streamgaze events`` writes it, fixations and blinks are read and
    other rows are left out. Without one, every row is a fixation.
    """
    sheet = Sheet.find(path, "x", "y")
    columns = sheet.locate(_NUMBERS) if sheet else {}
    if sheet is None or sheet.has("time") or not {"start", "end"} <= set(columns):
        return None
    cells = sheet.read(columns, sheet.locate({"kind": "kind"}))
    kinds = np.char.lower(np.char.strip(np.asarray(cells.get("kind", "fixation"), str)))
    spans, places = (np.column_stack([cells[a], cells[b]]) for a, b in (("start", "end"), "xy"))
    timed = np.isfinite(spans).all(axis=1)
    names = [name if name in cells else name[-1] for name in _EDGES]
    edges = np.column_stack([cells[name] for name in names])
    ends = np.where(np.isnan(edges), np.tile(places, 2), edges)
    rows = np.column_stack([spans, places, ends])
    fixations = rows[timed & (kinds == "fixation") & np.isfinite(places).all(axis=1)]
    blinks = spans[timed & (kinds == "blink")]
    fixations = fixations[np.argsort(fixations[:, 0], kind="stable")]
    if fault := _fault(fixations):
        raise StreamgazeError(f"{path} is a table of events, but {fault}.")
    return Scanpath(fixations, blinks if len(blinks) else None)


def _fault(fixations: np.ndarray) -> str | None:
    if len(fixations) == 0:
        return "it has no fixation with a start, an end and a position"
    starts, ends = fixations[:, 0], fixations[:, 1]
    usual = np.median(ends - starts)
    if not _USUAL_SECONDS[0] <= usual <= _USUAL_SECONDS[1]:
        return f"its usual fixation lasts {usual:g}. Give start and end in seconds"
    if ends.max() - starts[0] > 3600 * MAX_HOURS:
        return f"it spans over {MAX_HOURS} hours. Give each recording a table of its own"
    if np.quantile(np.abs(fixations[:, 2:4]), 0.95) > MAX_ANGLE:
        return "its positions are not angles. Give x and y in degrees"
    if np.ptp(fixations[:, 2:4]) < 2 and len(fixations) > 20 and fixations[:, 2:4].min() >= 0:
        return "its positions look like fractions of a screen. Give x and y in degrees"
    if np.mean(starts[1:] < (starts[:-1] + ends[:-1]) / 2) > 0.05 and len(fixations) > 1:
        return "its fixations overlap. Give each recording, and each eye, a table of its own"
    return None
