"""What streamgaze's plugin left in a Capture recording: the journal of its run."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamgaze.gaze import MAX_STEP_BACK, OUR_LABELS, Entry, Floats, Gaze

Datum = Mapping[str, Any]

_AFTER = 2e-6
"""Seconds added to an entry's time, which may have lost its last digits between two clocks."""
_LATE = 2.0
"""Seconds by which something may be written after its time."""
_START_UP = 30.0
"""Seconds of gaze that a worker may miss while it starts, without that being worth a word."""


def line(datum: Datum) -> Entry:
    """One of the plugin's ``streamgaze.journal`` datums."""
    return Entry(float(datum["time"]), str(datum["name"]), dict(datum["values"]))


def signal(lines: Iterable[Entry]) -> dict[str, str | None]:
    """The ``surface`` that the plugin read first, with its ``screen`` and ``distance``."""
    return next((entry.values for entry in lines if entry.name == "capture"), {})


def first_samples(lines: Iterable[Entry]) -> list[float]:
    """The times of samples that the plugin had, one from the start of each of its runs."""
    return [entry.time for entry in lines if entry.name == "capture"]


def flushes(lines: Iterable[Entry]) -> list[float]:
    """The times of the last samples before the plugin's gaze fell silent."""
    return [entry.time for entry in lines if entry.name == "flush"]


def add_journal(gaze: Gaze, lines: list[Entry], surface: str | None) -> None:
    """Fill ``gaze.journal`` and ``gaze.breaks`` with the runs that read this ``surface``."""
    lines = _mend_clock(gaze, [entry._replace(time=entry.time + _AFTER) for entry in lines])
    gaze.journal = list(_runs(lines, surface, gaze.time))
    if not gaze.journal:
        if signal(lines):
            gaze.warnings.append("The plugin read other gaze than this, so its run is left out.")
        return
    gaze.breaks = flushes(lines)
    edges = [entry.time for entry in gaze.journal if entry.name in ("resume", "stop")]
    edges += [gaze.time[-1]] * (len(edges) % 2)
    if (missed := gaze.duration - np.diff(edges)[::2].sum()) > _START_UP:
        gaze.warnings.append(
            f"The plugin did not run for {missed:.0f} s of it, which are replayed as such. To "
            "predict them too, export the recording with Pupil Player and give that export."
        )


def _runs(lines: list[Entry], surface: str | None, time: Floats) -> Iterator[Entry]:
    """Each run from its last checkpoint to its stop. Earlier windows reach outside the file."""
    starts = [at for at, entry in enumerate(lines) if entry.name == "capture"]
    for start, end in zip(starts, [*starts[1:], len(lines)]):
        run = [entry for entry in lines[start:end] if entry.name != "flush"]
        names = [entry.name for entry in run]
        if "stop" in names:
            del run[names.index("stop") + 1 :], names[names.index("stop") + 1 :]
        elif end < len(lines):
            run.append(Entry(max(lines[end].time, run[-1].time), "stop", {}))
        # A run can begin on the clock that was left just before the recording started.
        inside = time[0] - _LATE <= run[0].time <= time[-1]
        if inside and "resume" in names and run[0].values.get("surface") == surface:
            checkpoint = max(at for at, name in enumerate(names) if name == "resume")
            yield run[checkpoint]
            yield from (entry for entry in run[:checkpoint] if entry.name == "set_clock")
            yield from run[checkpoint + 1 :]


def _mend_clock(gaze: Gaze, lines: list[Entry]) -> list[Entry]:
    """Where Pupil time was set back, run the longest stretch's clock through the whole recording.

    A journal cannot say which moment it means on a clock that passes the same time twice.
    """
    cuts = np.flatnonzero(np.diff(gaze.time) < -MAX_STEP_BACK) + 1
    if not len(cuts) or not signal(lines):
        return lines
    spans = np.column_stack([gaze.time[np.append(0, cuts)], gaze.time[np.append(cuts - 1, -1)]])
    shifts = np.append(0, np.cumsum(spans[:-1, 1] - spans[1:, 0] + MAX_STEP_BACK))
    shifts -= shifts[np.diff(spans).argmax()]
    moved = ", ".join(f"{shift:+.6f} s" for shift in shifts[:10])
    gaze.warnings.append(f"Pupil time was set back, so its stretches were moved by {moved}.")
    for stretch, shift in zip(np.split(gaze.time, cuts), shifts):
        stretch += shift
    moves = shifts[list(_stretches((marker.time for marker in gaze.markers), spans))].tolist()
    gaze.markers = [m._replace(time=m.time + shift) for m, shift in zip(gaze.markers, moves)]
    mended = []
    for entry, at in zip(lines, _stretches((entry.time for entry in lines), spans)):
        shift = float(shifts[at])
        mended.append(entry.moved(shift))
        if entry.name == "capture":
            mended.append(Entry(entry.time + shift, "set_clock", {"shift": shift}))
    return mended


def _stretches(stamps: Iterable[float], spans: Floats) -> Iterator[int]:
    """For stamps in the order they were written, which of the (k, 2) ``spans`` each is on."""
    at, before = 0, -math.inf
    for stamp in stamps:
        outside = np.maximum(spans[:, 0] - stamp, stamp - spans[:, 1]).clip(0)
        outside[: at + (stamp < before - _LATE)] = np.inf
        if outside.min() <= _LATE and (outside[at] > MAX_STEP_BACK):
            at = int(outside.argmin())
        before = stamp
        yield at


def journal_from_predictions(
    time: Floats, predictions: Sequence[Datum], annotations: Sequence[Datum]
) -> list[Entry]:
    """The journal of the plugin of version 0.1.0, which kept only its windows and baselines."""
    changes = [
        (float(note["timestamp"]), json.loads(note.get("baseline", "null")))
        for note in annotations
        if note["label"] in (f"{OUR_LABELS}baseline", f"{OUR_LABELS}baseline dropped")
    ]
    models = [{"model_sha256": values["model"]} for _, values in changes if values]
    windows = sorted({prediction["window"] for prediction in predictions})
    entries, origin = [], math.inf
    for prediction in predictions:
        end, elapsed = prediction["time"], prediction["elapsed"]
        last = int(time.searchsorted(end - 1e-6)) - 1
        if prediction["status"] != "ok" or last < 0 or abs(end - elapsed - origin) < 1e-3:
            continue
        origin = end - elapsed
        now = round(exactly := float(time[last] - origin) * 1e6)
        grid = {"elapsed": now, "last": now, "rounded_off": exactly - now, "segment": 0}
        grid["until_next"] = round(elapsed * 1e6) - now
        held = [values for at, values in changes if at <= end]
        state = {"grids": [grid] * len(windows), "baseline": held[-1] if held else None}
        settings = {"windows": windows, **(models[0] if models else {})}
        entries.append(Entry(float(time[last]), "resume", settings | state))
    entries += [Entry(at, "use_baseline", {"baseline": values}) for at, values in changes]
    return sorted(entries, key=lambda entry: entry.time)
