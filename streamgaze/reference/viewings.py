"""What was showing during a recording, from a study's rows, from markers or from options."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_STEP_BACK, Floats, Gaze, Tracker
from streamgaze.labels import experiment_markers, sample_interval
from streamgaze.recording_parts import Recording
from streamgaze.recordings import Spelling
from streamgaze.reference.file import MAX_SECONDS, Reference
from streamgaze.reference.group import GROUP, Seat
from streamgaze.reference.measuring.frames import RATE, frame_at, to_frames
from streamgaze.reference.playlist import (
    COMMANDS,
    NEEDS_REFERENCE,
    Order,
    Playlist,
    StimulusMarkers,
    parse_stimulus,
)
from streamgaze.study_rows import Row, origin_of, seconds_in

Texts: TypeAlias = str | Iterable[str] | None
"""An option that may be given once, several times or not at all."""


@dataclass(frozen=True)
class StimulusSchedule:
    """The options that say when which stimulus plays."""

    stimuli: tuple[tuple[str, float | None], ...]
    """Each name, and its seconds from the first sample, if any were given."""
    markers: StimulusMarkers
    exact: tuple[Order, ...] = ()
    """Commands that are already on the recording's clock."""

    @classmethod
    def parse(
        cls,
        stimulus: Texts = None,
        stimulus_marker: Texts = None,
        known: Sequence[str] = (),
    ) -> "StimulusSchedule":
        """From ``NAME[@SECONDS]`` and ``PATTERN[=MEANING]``, each one or several.

        Beside markers, a name with no time only says which stimulus a plain marker starts, as the
        only one that is ``known`` also does.
        """
        given = [parse_stimulus(text) for text in several(stimulus)]
        untimed = [name for name, seconds in given if seconds is None]
        if len(untimed) > 1:
            raise StreamgazeError("Say when each stimulus starts, as in --stimulus NAME@SECONDS.")
        only = next(iter(untimed or (known if len(known) == 1 else ())), None)
        markers = StimulusMarkers(several(stimulus_marker), only)
        return cls(tuple(each for each in given if each[1] is not None or not markers), markers)

    def __bool__(self) -> bool:
        return bool(self.stimuli or self.markers or self.exact)

    def starts(self, first: float) -> list[Order]:
        """The starts that were given in seconds from the first sample, which is at ``first``."""
        return [_start(name, first + (at or 0.0)) for name, at in self.stimuli]

    def orders(self, gaze: Gaze, rows: Sequence[Row] = ()) -> list[Order]:
        """Every command for a recording, in time order. Rows with a stimulus overrule options."""
        if any(row.columns.get("stimulus") for row in rows):
            orders = _from_rows(gaze, rows)
        else:
            self._refuse_stamps(float(gaze.time[0]), float(gaze.time[-1]))
            marked = (self.markers.order(m.label, m.time) for m in experiment_markers(gaze))
            orders = [*self.exact, *self.starts(float(gaze.time[0])), *filter(None, marked)]
        if orders and (np.diff(gaze.time) < -MAX_STEP_BACK).any():
            raise StreamgazeError(
                "The clock jumps back, so a stimulus's start could mean two moments. Split the "
                "recording at the jump."
            )
        return sorted(orders, key=lambda order: order.values["time"])

    def _refuse_stamps(self, first: float, last: float) -> None:
        """Starts that all come after the recording, but lie on its clock, were read off that."""
        if self.stimuli and all(
            at and at > last - first and first - 1 <= at <= last for _, at in self.stimuli
        ):
            name, at = self.stimuli[0]
            raise StreamgazeError(
                f"--stimulus counts seconds from the first sample, and the recording lasts "
                f"{last - first:.0f} s. For that time on its clock, give "
                f"{name}@{round((at or 0.0) - first, 3):.10g}."
            )


def schedule_for(
    reference: Reference | Seat | str | None,
    stimulus: Texts | StimulusSchedule,
    stimulus_marker: Texts,
) -> StimulusSchedule:
    """What those two options say. They are refused if they do not suit the reference."""
    if isinstance(stimulus, StimulusSchedule):
        return stimulus
    known = list(reference.stimuli) if isinstance(reference, Reference) else [GROUP]
    schedule = StimulusSchedule.parse(stimulus, stimulus_marker, known)
    if reference is None and schedule:
        raise StreamgazeError(NEEDS_REFERENCE)
    for name, _ in schedule.stimuli:
        if isinstance(reference, Reference):
            reference.find(name)
    return schedule


class Viewing(NamedTuple):
    """One person watching one stimulus once, through any pauses and seeks."""

    path: str
    participant: str
    stimulus: str
    frames: Floats
    """(m, 2) degrees, from the stimulus's beginning. NaN where it was not seen."""
    times: Floats
    """(m,) when each frame ended, on the recording's clock. NaN where it was not shown."""

    def positions(self, times: Floats) -> Floats:
        """Seconds into the stimulus at these times, to the last whole frame; else NaN."""
        order = np.argsort(self.times)[: np.isfinite(self.times).sum()]
        frame = order[(self.times[order].searchsorted(times + 1e-5) - 1).clip(0)]
        since = times + 1e-5 - self.times[frame]
        return np.where((since >= 0) & (since < 1 / RATE), (frame + 1) / RATE, np.nan)


def viewings(recording: Recording, schedule: StimulusSchedule) -> list[Viewing]:
    """Everything that a recording's wearer was shown; failing all else, as a live run was told."""
    gaze, playlist = recording.gaze, Playlist()
    told = [Order(entry.name, entry.values) for entry in gaze.journal if entry.name in COMMANDS]
    try:
        for order in schedule.orders(gaze, recording.rows) or ([] if schedule else told):
            playlist.apply(order)
    except StreamgazeError as error:
        raise StreamgazeError(f"{recording.name}: {error}") from None
    parts: dict[tuple[str | None, float], list[tuple[float, int, int]]] = {}
    end = float(gaze.time[-1]) + sample_interval(gaze.time)
    for showing, since, until in playlist.between(float(gaze.time[0]), end):
        onset, name = showing.onset, showing.stimulus or ""
        first, last = max(0, -frame_at(onset - since)), frame_at(until - onset)
        if last > MAX_SECONDS * RATE:
            raise StreamgazeError(
                f"{recording.name}: {name} runs to {last / RATE:.0f} s, and the limit is "
                f"{MAX_SECONDS // 3600} hours. Is its start on the recording's clock?"
            )
        if last > first:
            parts.setdefault(showing.viewing, []).append((onset, first, last))
    found = []
    for (stimulus, began), played in parts.items():
        whole = np.full((max(last for *_, last in played), 3), np.nan)
        for onset, first, last in reversed(played):  # what was seen twice counts the first time
            whole[first:last, :2] = to_frames(gaze.time, gaze.samples, onset, first, last - first)
            whole[first:last, 2] = onset + np.arange(first + 1, last + 1) / RATE
        person = _wearer(recording, began)
        frames, times = whole[:, :2].copy(), whole[:, 2].copy()
        found.append(Viewing(recording.name, person, stimulus or "", frames, times))
    return found


def as_reference(found: Iterable[Viewing]) -> Reference:
    """These viewings as a reference. A stimulus's name may be written in any letter case."""
    spelling, viewers = Spelling(), defaultdict(list)
    for viewing in found:
        viewers[spelling("stimulus", viewing.stimulus)].append(
            (viewing.participant, viewing.frames)
        )
    return Reference.from_viewers(viewers)


def is_on_screen(tracker: Tracker) -> bool:
    """Whether the gaze may be on a screen's axes. A head-worn tracker's turns with the head."""
    return not tracker.head_mounted or tracker.simulated


def _wearer(recording: Recording, time: float) -> str:
    rows = recording.rows
    if len({row.participant for row in rows}) > 1:
        origin = origin_of(recording.gaze, rows)
        rows = sorted(rows, key=lambda row: (origin + row.end <= time, row.start))
    return rows[0].participant


def _from_rows(gaze: Gaze, rows: Sequence[Row]) -> list[Order]:
    """A row spans its stimulus, unless an ``onset`` says that it is only a part of one."""
    origin, first = origin_of(gaze, rows), float(gaze.time[0])
    onsets = [seconds_in(row.columns, "onset", math.nan) for row in rows]
    if all(row.is_whole for row in rows):
        timed = [replace(row, start=at) for row, at in zip(rows, onsets) if math.isfinite(at)]
        origin = origin_of(gaze, timed, "onsets")
    starts: dict[tuple[float, str], None] = {}
    stops = []
    for row, onset in zip(rows, onsets):
        if not (name := row.columns.get("stimulus")):
            continue
        if math.isfinite(onset):
            starts[origin + onset, name] = None
            continue
        starts[origin + row.start if math.isfinite(row.start) else first, name] = None
        if math.isfinite(row.end):
            stops.append(Order("stop_stimulus", {"time": origin + row.end}))
    times = sorted(time for time, _ in starts)
    if twice := [time for time, later in pairwise(times) if time == later]:
        raise StreamgazeError(f"two stimuli start at {twice[0]:g} s. Give each row its start.")
    return stops + [_start(name, time) for time, name in starts]


def _start(name: str, time: float) -> Order:
    return Order("start_stimulus", {"name": name, "time": time})


def several(texts: Texts) -> list[str]:
    """The values of an option."""
    return [texts] if isinstance(texts, str) else list(texts or ())
