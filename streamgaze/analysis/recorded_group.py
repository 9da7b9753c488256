"""``--reference group`` for recordings that were not made as a live group."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.formats import xdf
from streamgaze.recording_parts import Recording
from streamgaze.recordings import Listed, Recordings
from streamgaze.reference.file import MIN_VIEWERS, Reference
from streamgaze.reference.group import GROUP
from streamgaze.reference.playlist import Order
from streamgaze.reference.viewings import (
    StimulusSchedule,
    Viewing,
    as_reference,
    is_on_screen,
    viewings,
)


class RecordedGroup:
    """Each of the recordings is read against the rest; one wearer's, against their file's others.

    Where nothing says when a stimulus played, the wearers of one XDF file are lined up by its
    clock, and separate files by their first samples.
    """

    def __init__(self, recordings: Recordings, stimulus: Any, stimulus_marker: Any) -> None:
        self._schedule = StimulusSchedule.parse(stimulus, stimulus_marker, [GROUP])
        listed = recordings.listed
        self._one_clock = len({one.name for one in listed}) == 1
        if len(listed) == 1:
            listed = _wearers(listed[0])
        self._origin: float | None = None
        found: list[Viewing] = []
        for recording in map(recordings.read, listed):
            if is_on_screen(recording.gaze.tracker):
                found += viewings(recording, self._schedule_of(recording))
        if len({viewing.participant for viewing in found}) < MIN_VIEWERS:
            raise StreamgazeError(
                f"--reference group needs on-screen gaze of at least {MIN_VIEWERS} people who "
                "watched the same thing: several recordings, a study, or a recording of several."
            )
        self._reference: Reference = as_reference(found)

    def choices(self, recording: Recording) -> dict[str, Any]:
        """What one of the recordings is to be predicted with."""
        people = [row.participant for row in recording.rows] + [recording.gaze.participant or ""]
        others = self._reference.without(people)
        return {"reference": others, "stimulus": self._schedule_of(recording)}

    def _schedule_of(self, recording: Recording) -> StimulusSchedule:
        gaze = recording.gaze
        if self._schedule or any(row.columns.get("stimulus") for row in recording.rows):
            return self._schedule
        start = float(gaze.time[0])
        if self._one_clock and len(gaze.offsets):
            offset = float(gaze.offsets[:, 1].mean())
            self._origin = start + offset if self._origin is None else self._origin
            start = self._origin - offset
        return replace(
            self._schedule, exact=(Order("start_stimulus", {"name": GROUP, "time": start}),)
        )


def _wearers(listed: Listed) -> list[Listed]:
    if not (isinstance(listed.place, Path) and listed.place.suffix.lower() == ".xdf"):
        return [listed]
    return [
        listed._replace(
            rows=[replace(listed.rows[0], participant=name, columns={"stream": stream})]
        )
        for stream, name in xdf.wearers(listed.place).items()
    ]
