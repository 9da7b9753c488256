"""XDF, as LabRecorder and ``streamgaze record`` write it: one gaze stream, and every marker.

Gaze keeps its recorded timestamps, unsmoothed and on its own clock, so that it gives the windows it
gave live. Markers are moved onto that clock.
"""

import io
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamgaze.devices import Layout, streams
from streamgaze.devices.ordering import Rows, join
from streamgaze.errors import StreamgazeError
from streamgaze.formats import recorded
from streamgaze.formats.assembly import Collector, nearest
from streamgaze.formats.xdf_chunks import Excerpt, Located, date_of, scan
from streamgaze.gaze import Floats, Gaze, Marker

_ROWS_A_BLOCK = 50_000
_LATER = "added"
_FAR = 3600.0
"""Seconds between markers and gaze that no late start of the tracker explains."""

# Damage is reported once, in our words; without a handler, logging would print pyxdf's tracebacks.
logging.getLogger("pyxdf").addHandler(logging.NullHandler())


def read(path: Path, layout: Layout) -> Gaze:
    with path.open("rb") as file:
        entries, lost = scan(file)
        if not entries:
            raise StreamgazeError("holds no stream. It is empty, or was cut off at its start.")
        runs = _runs(list(entries.values()))
        chosen = recorded.choose_wearer(runs, layout.stream) or streams.choose(list(runs), layout)
        others = [s for s in streams.usable(list(runs), layout) if s is not chosen]
        own = [
            entry
            for entry in entries.values()
            if len(entry.spans) > 1 and not _belongs_elsewhere(entry.stream, chosen, others)
        ]
        if wearer := recorded.wearer(chosen.source_id):
            gaze = _read_recorded(file, own, wearer, layout)
        else:
            gaze = _read_gaze(file, runs[chosen], layout)
        gaze.date = date_of(file)
        gaze.offsets = np.reshape([pair for part in runs[chosen] for pair in part.offsets], (-1, 2))
        for entry in own:
            if entry.stream.is_markers and entry.stream.name != recorded.JOURNAL:
                gaze.markers += (markers := _read_markers(file, entry, gaze.offsets))
                gaze.warnings += _on_another_clock(markers, gaze.time)
        if not len(gaze.offsets):  # its clock is the file's
            gaze.offsets = np.zeros((1, 2))
        if wearer:
            _read_journal(file, own, chosen, gaze)
        if recorded.was_in_group(gaze.journal):
            _read_neighbours(file, [e for e in entries.values() if e not in own], gaze)
    if lost:
        gaze.warnings.append(
            f"{path.name} is cut off or damaged ({lost:,} bytes unreadable). "
            f"Recovered {gaze.duration:.1f} s of gaze."
        )
    return gaze


def wearers(path: Path) -> dict[str, str]:
    """Everyone in a recording by streamgaze: what ``--stream`` takes for them, and their name."""
    with path.open("rb") as file:
        found = [entry.stream for entry in scan(file)[0].values() if len(entry.spans) > 1]
    return {
        stream.source_id: stream.recorded.get("participant") or stream.source_id
        for stream in found
        if stream.source_id == recorded.wearer(stream.source_id)
    }


def _runs(entries: list[Located]) -> dict[streams.Stream, list[Located]]:
    """Streams with samples. One that stopped and came back is a single stream in several parts."""
    runs: dict[streams.Stream, list[Located]] = {}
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
    """With several trackers in a file, a stream's source id may say whose it is."""
    if wearer := recorded.wearer(chosen.source_id):
        return recorded.wearer(markers.source_id) not in (None, wearer)
    owners = [
        s for s in (chosen, *others) if s.source_id and markers.source_id.startswith(s.source_id)
    ]
    return bool(owners) and max(owners, key=lambda s: len(s.source_id)) is not chosen


def _load(file: BinaryIO, entry: Located, on_chunk: Callable[..., Any] | None = None) -> Any:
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


def _read_gaze(file: BinaryIO, parts: list[Located], layout: Layout) -> Gaze:
    """Decode while pyxdf reads, so that the raw channels of a long file are never all in memory."""
    stream = parts[0].stream
    decoder, collector = streams.decoder(stream, layout), Collector()
    exact = stream.source_id == recorded.wearer(stream.source_id)  # decoded when it was recorded
    pending: list[Rows] = []
    nothing = np.empty(0)
    waiting, enough = 0, _ROWS_A_BLOCK

    def decode() -> None:
        if pending:
            with np.errstate(invalid="ignore"):
                stamps, values = join(pending)
                rows = stamps, values.astype(float)
                collector.add(*(rows if exact else decoder.push(*rows)))
        pending.clear()

    def take(values: Any, stamps: Floats, header: Any, number: int) -> tuple[Any, Floats, Any]:
        nonlocal waiting, enough
        pending.append((stamps, values))
        waiting += len(stamps)
        if waiting >= enough:
            try:
                decode()
                waiting = 0
            except StreamgazeError:  # later rows may settle it, and pyxdf would take it for damage
                enough = 2 * waiting
        return nothing, nothing, header

    for entry in parts:
        _load(file, entry, take)
    decode()
    collector.add(*decoder.flush())
    return collector.gaze(
        tracker=decoder.tracker, warnings=decoder.warnings(), read_as=decoder.read_as
    )


def _read_recorded(file: BinaryIO, own: list[Located], wearer: str, layout: Layout) -> Gaze:
    """A wearer's gaze. Rows that could not be read live join it once the user says how."""
    read = [entry for entry in own if entry.stream.source_id == wearer]
    unread = [entry for entry in own if entry.stream.source_id.startswith(wearer + recorded.UNREAD)]
    parts = [_read_gaze(file, read, Layout())] if read else []
    told = replace(layout, stream=None, assume_screen=False) != Layout()
    left_out = []
    for entry in unread:
        columns = layout.columns or entry.stream.recorded.get("columns")
        try:
            if read and not told:
                raise StreamgazeError("Give --unit, and for a screen --screen and --distance.")
            parts.append(_read_gaze(file, [entry], replace(layout, columns=columns)))
        except StreamgazeError as error:
            if not parts and entry is unread[-1]:
                raise
            count = len(_load(file, entry)["time_stamps"])
            left_out.append(f"{count:,} samples of unknown unit are left out. {error}")
    gaze = parts[0]
    if len(parts) > 1:
        time, samples = join([(part.time, part.samples) for part in parts])
        order = np.argsort(time, kind="stable")
        gaze.time, gaze.samples = time[order], samples[order]
    gaze.warnings += left_out
    if len(parts) > len(read):
        gaze.read_as[_LATER] = "rows that could not be read during the run"
    return gaze


def _read_journal(file: BinaryIO, own: list[Located], stream: streams.Stream, gaze: Gaze) -> None:
    gaze.participant = stream.recorded.get("participant")
    named = {entry.stream.name: entry for entry in own}
    if journal := named.get(recorded.JOURNAL):
        recorded.add_journal(gaze, (row[0] for row in _load(file, journal)["time_series"]))
    elif len(gaze.time):
        windows = np.empty((0, 8))
        if attention := named.get(recorded.ATTENTION):
            loaded = _load(file, attention)
            windows = np.column_stack([loaded["time_stamps"], loaded["time_series"]])
        gaze.journal = recorded.journal_from_notes(gaze, stream.recorded, windows)
    if _LATER in gaze.read_as:  # what was silence then is gaze now
        gaze.journal = list(recorded.without_silence(gaze.journal, gaze.time))


def _read_neighbours(file: BinaryIO, others: list[Located], gaze: Gaze) -> None:
    """One of a group was read against what the others shared, so that joins its journal."""
    theirs, end = Gaze(gaze.time, gaze.samples, warnings=gaze.warnings), gaze.journal[-1].time
    for entry in others:
        if entry.stream.name == recorded.JOURNAL and len(entry.spans) > 1:
            recorded.add_journal(theirs, (row[0] for row in _load(file, entry)["time_series"]))
    gaze.journal += [entry._replace(time=end) for entry in theirs.journal if entry.name == "share"]


def _on_another_clock(markers: list[Marker], time: Floats) -> list[str]:
    if not (markers and len(time)):
        return []
    first, last = time.min() - _FAR, time.max() + _FAR
    if any(first < marker.time < last for marker in markers):
        return []
    return [
        f"The markers of {markers[0].stream[:80]!r} lie hours from the gaze, and so mark none of "
        "it. One of the two programs did not stamp with the LSL clock."
    ]


def _read_markers(file: BinaryIO, entry: Located, gaze_offsets: Floats) -> list[Marker]:
    loaded, stream = _load(file, entry), entry.stream
    time = loaded["time_stamps"]
    if not recorded.wearer(stream.source_id):  # streamgaze records them on the gaze's clock
        when, offset = np.reshape(entry.offsets or [(0.0, 0.0)], (-1, 2)).T
        own = nearest(time, when, offset, np.inf)
        when, offset = (gaze_offsets if len(gaze_offsets) else np.zeros((1, 2))).T
        time = time + (own - nearest(time + own, when + offset, offset, np.inf))
    name, label = stream.marker_name, streams.MarkerLabels(stream)
    ours = stream.is_ours  # version 0.1.0 gave its own a second channel
    labels = (label(row[:1] if ours else row) for row in loaded["time_series"])
    return [Marker(float(at), text, name) for at, text in zip(time, labels) if text]
