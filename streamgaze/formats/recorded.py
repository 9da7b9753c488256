"""What streamgaze's own XDF recordings hold beside the gaze: wearers, and the run's journal."""

import contextlib
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from streamgaze.devices.streams import Stream
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_GAP, Entry, Floats, Gaze
from streamgaze.text import printable

PREFIX = "recorded:"
"""Source ids begin with this, the wearer's number and a colon."""
UNREAD = "unread:"
"""What follows in the ids of streams whose rows could not be turned into degrees."""
JOURNAL, NOTES, ATTENTION = "streamgaze_journal", "streamgaze_notes", "streamgaze_attention"

FILE_KEYS = ("model_file", "reference_file")
"""The values of a journal's entries that are paths."""
_TURN = 2.0
"""Seconds of gaze by which a note of version 0.1.0 may follow what it tells of."""
_AT_ONCE = 0.2
"""Seconds of the wall clock within which it sent the predictions of one turn."""


def wearer(source_id: str) -> str | None:
    """The start that the ids of all one wearer's streams share; None for another's stream."""
    found = re.match(rf"{PREFIX}\d+:", source_id)
    return found[0] if found else None


def choose_wearer(found: Collection[Stream], name: str | None) -> Stream | None:
    """One wearer's gaze, by participant, address, id or number. None if it is another's file."""
    wearers: dict[str, Stream] = {}
    for stream in sorted(found, key=lambda stream: stream.source_id):  # read gaze before unread
        if stream.type == "Gaze" and (own := wearer(stream.source_id)):
            wearers.setdefault(own, stream)
    people = {own: stream.recorded.get("participant", "") for own, stream in wearers.items()}
    numbers = {own: stream.number for own, stream in wearers.items()}  # as version 0.1.0 listed
    if any(stream.name == JOURNAL for stream in found):
        numbers = {own: own.split(":")[1] for own in wearers}
    fitting = list(wearers)
    if name is not None:
        fitting = [own for own in wearers if people[own].casefold() == name.casefold()] or [
            own
            for own, stream in wearers.items()
            if name in (own, stream.recorded.get("source"), stream.name, numbers[own])
        ]
    if len(fitting) == 1 or not wearers:
        return wearers[fitting[0]] if fitting else None
    listed = "".join(
        printable(f"  {own}  {people[own]}  {wearers[own].recorded.get('source', '')}")[:200] + "\n"
        for own in sorted(wearers, key=lambda own: (len(own), own))
    )
    several = "There are several gaze streams. Choose a wearer by name or id with --stream"
    cause = several if fitting else f"--stream {name} fits none of these wearers"
    raise StreamgazeError(f"{cause}:\n{listed.rstrip()}")


def was_in_group(journal: Iterable[Entry]) -> bool:
    """Whether the wearer was read live against the other wearers."""
    return any("seat" in entry.values for entry in journal)


def as_line(entry: Entry) -> str:
    """An entry as text. Its values may be NumPy's numbers, or not finite."""
    after = entry.time if math.isfinite(entry.time) else None
    return json.dumps({"after": after, "name": entry.name, "values": entry.values}, default=float)


def add_journal(gaze: Gaze, lines: Iterable[str]) -> None:
    """Fill ``gaze.journal`` and ``gaze.breaks`` from the samples of the journal stream."""
    damaged = 0
    for text in lines:
        try:
            line = json.loads(text)
            time = -math.inf if line["after"] is None else float(line["after"])
            entry = Entry(time, str(line["name"]), dict(line["values"]))
        except (ValueError, LookupError, TypeError):
            damaged += 1
            continue
        if entry.name == "flush":
            gaze.breaks.append(entry.time)
        else:
            gaze.journal.append(entry)
    if damaged:
        gaze.warnings.append(f"Damaged lines of the run's journal were left out: {damaged}.")


def without_silence(journal: list[Entry], time: Floats) -> Iterator[Entry]:
    """The journal for gaze at ``time``, some of which could not be read during the run."""
    for entry in journal:
        if entry.name == "interrupt":
            after = int(time.searchsorted(entry.time, "right"))
            ahead = float(np.ptp(time[max(after - 1, 0) : after + 1]))
            yield entry._replace(values={**entry.values, "ahead": ahead})
        elif entry.name not in ("silence", "fall_behind", "stop"):
            yield entry


def journal_from_notes(gaze: Gaze, about: Mapping[str, str], windows: Floats) -> list[Entry]:
    """The journal of a recording by version 0.1.0, which kept its settings and some notes.

    ``windows`` has a row for each of its predictions: the stamp, and then the channels.
    """
    entries = []
    with contextlib.suppress(KeyError, ValueError):  # `record` had no settings
        entries.append(Entry(-math.inf, "start", _settings(about)))
    notes = [(marker.time, marker.label) for marker in gaze.markers if marker.stream == NOTES]
    entries += _breaks(gaze.time, notes)
    with contextlib.suppress(KeyError, ValueError):
        entries += _baselines(gaze.time, notes, windows, float(about["step"]))
    return sorted(entries, key=lambda entry: entry.time)


def _settings(about: Mapping[str, str]) -> dict[str, Any]:
    def group(prefix: str) -> dict[str, float]:
        own = {key: text for key, text in about.items() if key.startswith(prefix)}
        return {key.removeprefix(prefix): float(text) for key, text in own.items()}

    return {
        "model": about["model"],
        "model_sha256": about["model_sha256"],
        "windows": [float(length) for length in about["windows"].split()],
        "step": float(about["step"]),
        "smoothing": group("smoothing_"),
        "trigger": group("trigger_"),
        "participant": about.get("participant"),
    }


def _before(time: Floats, moment: float) -> float:
    """The time of the last sample before ``moment``."""
    count = int(np.searchsorted(time, moment - 1e-6))
    return float(time[count - 1]) if count else -math.inf


def _breaks(time: Floats, notes: list[tuple[float, str]]) -> Iterator[Entry]:
    shifts = {at: float(text.split()[-2]) for at, text in notes if text.startswith("new clock")}
    set_back, shift = time[1:][np.diff(time) < 0], 0.0  # the stamps alone show these breaks
    for at, text in notes:
        if text.startswith("silent.") and at > time[0]:
            last = _before(time, at)
            reason = f"no signal.{text.removeprefix('silent.')}"
            yield Entry(last, "silence", {"reason": reason, "ahead": at - last})
        elif text.startswith("gap in the signal"):
            start, end = np.searchsorted(time, [at - _TURN, at], "right")
            recent = time[max(start - 1, 0) : end]
            if len(recent) < 2 or ((at - _TURN <= set_back) & (set_back <= at)).any():
                continue
            moved = [when for when in shifts if at - _TURN <= when <= at]
            first = moved[-1] if moved else float(recent[np.diff(recent).argmax() + 1])
            last, before, shift = _before(time, first), shift, shifts.get(first, shift)
            jumped = not 0 < (first - shift) - (last - before) <= MAX_GAP
            yield Entry(last, "set_clock", {"shift": shift})
            yield Entry(last, "interrupt", {"ahead": first - last, "new_clock": jumped})


def _baselines(
    time: Floats, notes: list[tuple[float, str]], windows: Floats, step: float
) -> Iterator[Entry]:
    """A note was made when a baseline was complete. Taking one dropped the one before."""
    ends = windows[:, 0]
    for at, text in notes:
        try:
            values = json.loads(text.removeprefix("baseline "))
            seconds = float(values["seconds"])
        except (ValueError, LookupError, TypeError):
            continue
        if at - time[0] < seconds:  # it was given as a file
            yield Entry(-math.inf, "use_baseline", {"baseline": values})
        elif _began_with_the_run(windows[ends <= at], time[0], seconds, step):
            yield Entry(-math.inf, "start_baseline", {"seconds": seconds})
        else:
            complete = float(ends[ends <= at].max(initial=time[0]))
            yield Entry(_before(time, complete - seconds), "use_baseline", {"baseline": None})
            yield Entry(_before(time, complete), "use_baseline", {"baseline": values})


def _began_with_the_run(windows: Floats, start: float, seconds: float, step: float) -> bool:
    """Whether a baseline from ``start`` on would be complete in the last turn of these windows."""
    ends, lengths, sent = windows[:, 0], windows[:, -5], windows[:, -1]
    complete = start + seconds - 1e-6
    for length in np.unique(lengths):
        answered = ends[(lengths == length) & np.isfinite(windows[:, 1])]
        needed = math.ceil(max(1, (seconds - length) / step / 2))
        complete = max(complete, answered[needed - 1] if len(answered) >= needed else math.inf)
    since = sent[ends >= complete]
    return bool(len(since)) and since[-1] - since[0] < _AT_ONCE
