"""XDF, as LabRecorder and ``streamgaze record`` write it: one gaze stream, and every marker.

Gaze keeps its recorded timestamps, unsmoothed and on its own clock, so that it gives the windows it
gave live. Markers are moved onto that clock.
"""

import io
import logging
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamgaze.devices import Layout, streams
from streamgaze.devices.ordering import Rows, join
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import Collector, nearest
from streamgaze.formats.xdf_chunks import Entry, Excerpt, scan
from streamgaze.gaze import Floats, Gaze, Marker

_ROWS_A_BLOCK = 50_000

# Damage is reported once, in our words; without a handler, logging would print pyxdf's tracebacks.
logging.getLogger("pyxdf").addHandler(logging.NullHandler())


def read(path: Path, layout: Layout) -> Gaze:
    with path.open("rb") as file:
        entries, lost = scan(file)
        if not entries:
            raise StreamgazeError("holds no stream. It is empty, or was cut off at its start.")
        runs = _runs(list(entries.values()))
        chosen = streams.choose(list(runs), layout)
        gaze = _read_gaze(file, runs[chosen], layout)
        offsets = [offset for entry in runs[chosen] for offset in entry.offsets]
        others = [s for s in streams.usable(list(runs), layout) if s is not chosen]
        for entry in entries.values():
            if entry.stream.is_markers and not _belongs_elsewhere(entry.stream, chosen, others):
                gaze.markers += _read_markers(file, entry, offsets)
    if lost:
        gaze.warnings.append(
            f"{path.name} is cut off or damaged ({lost:,} bytes unreadable). "
            f"Recovered {gaze.duration:.1f} s of gaze."
        )
    return gaze


def _runs(entries: list[Entry]) -> dict[streams.Stream, list[Entry]]:
    """Streams with samples. One that stopped and came back is a single stream in several parts."""
    runs: dict[streams.Stream, list[Entry]] = {}
    for entry in [entry for entry in entries if len(entry.spans) > 1] or entries:
        for first, parts in runs.items():
            same = all(
                getattr(first, name) == getattr(entry.stream, name)
                for name in ("name", "host", "source_id", "channels")
            )
            if same and parts[-1].spans[-1] < entry.spans[min(1, len(entry.spans) - 1)]:
                parts.append(entry)
                break
        else:
            runs[entry.stream] = [entry]
    return runs


def _belongs_elsewhere(
    markers: streams.Stream, chosen: streams.Stream, others: list[streams.Stream]
) -> bool:
    """With several trackers in a file, a marker stream's source id may say whose it is."""
    owners = [
        s for s in (chosen, *others) if s.source_id and markers.source_id.startswith(s.source_id)
    ]
    return bool(owners) and max(owners, key=lambda s: len(s.source_id)) is not chosen


def _load(file: BinaryIO, entry: Entry, on_chunk: Callable[..., Any] | None = None) -> Any:
    import pyxdf

    try:
        (stream,), _ = pyxdf.load_xdf(
            io.BufferedReader(Excerpt(file, entry.spans), 2**20),
            on_chunk=on_chunk,
            synchronize_clocks=False,
            dejitter_timestamps=False,
        )
    except Exception as error:  # pyxdf raises whatever the damage leads to
        raise StreamgazeError(
            f"stream {entry.stream} is damaged ({type(error).__name__}). Use another copy."
        ) from None
    return stream


def _read_gaze(file: BinaryIO, parts: list[Entry], layout: Layout) -> Gaze:
    """Decode while pyxdf reads, so that the raw channels of a long file are never all in memory."""
    decoder, collector = streams.decoder(parts[0].stream, layout), Collector()
    pending: list[Rows] = []
    failures: list[StreamgazeError] = []
    nothing = np.empty(0)
    waiting = 0

    def decode() -> None:
        try:
            if pending and not failures:
                with np.errstate(invalid="ignore"):
                    stamps, values = join(pending)
                    collector.add(*decoder.push(stamps, values.astype(float)))
        except StreamgazeError as error:  # pyxdf would take it for damage
            failures.append(error)
        pending.clear()

    def take(values: Any, stamps: Floats, header: Any, number: int) -> tuple[Any, Floats, Any]:
        nonlocal waiting
        pending.append((stamps, values))
        waiting += len(stamps)
        if waiting >= _ROWS_A_BLOCK:
            waiting = 0
            decode()
        return nothing, nothing, header

    for entry in parts:
        _load(file, entry, take)
    decode()
    if failures:
        raise failures[0]
    collector.add(*decoder.flush())
    return collector.gaze(tracker=decoder.tracker, warnings=decoder.warnings())


def _read_markers(
    file: BinaryIO, entry: Entry, gaze_offsets: list[tuple[float, float]]
) -> list[Marker]:
    if len(entry.spans) == 1:
        return []
    loaded, stream = _load(file, entry), entry.stream
    time = loaded["time_stamps"]
    if not stream.source_id.startswith("recorded:"):  # streamgaze records them on the gaze's clock
        when, offset = np.reshape(entry.offsets or [(0.0, 0.0)], (-1, 2)).T
        own = nearest(time, when, offset, np.inf)
        when, offset = np.reshape(gaze_offsets or [(0.0, 0.0)], (-1, 2)).T
        time = time + (own - nearest(time + own, when + offset, offset, np.inf))
    ours = "streamgaze" in (stream.source_id[:10], stream.name[:10])
    name = f"streamgaze_{stream.name.removeprefix('streamgaze_')}" if ours else stream.name
    rows = (row[:1] if ours else row for row in loaded["time_series"])
    labels = [streams.marker_label(row) for row in rows]
    if stream.is_trigger_line:
        labels = ["" if now in ("0", before) else now for before, now in pairwise(["0", *labels])]
    return [Marker(float(at), label, name) for at, label in zip(time, labels) if label]
