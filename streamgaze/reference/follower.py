"""One source's gaze beside a reference: what is showing, and how the two compare."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamgaze.gaze import MAX_STEP_BACK, Floats
from streamgaze.reference.file import Reference
from streamgaze.reference.group import DELAY, GROUP, KEPT_FRAMES, Seat
from streamgaze.reference.measuring.comparison import Comparison
from streamgaze.reference.measuring.frames import RATE, frame_at, to_frames
from streamgaze.reference.measuring.matching import MISMATCHES, Match
from streamgaze.reference.playlist import Playlist, Showing

ON_SCREEN_REMEDY = (
    "Use gaze that is mapped onto the screen, such as that of a Capture surface or of Neon's "
    "marker mapper."
)
OFF_SCREEN = "the gaze is relative to the head, not the screen"
TOO_FEW = "too few viewers to compare with"
_CHECK_AXES = "Check the columns and the origin of the gaze."
_CHECK_START = "Check which stimulus is playing, and when it started."
REMEDIES = {
    OFF_SCREEN: ON_SCREEN_REMEDY,
    MISMATCHES[Match.WANDERING]: f"Is the tracker worn on the head? {ON_SCREEN_REMEDY}",
    MISMATCHES[Match.UNRELATED]: f"{_CHECK_START} A very absent viewer looks the same.",
    MISMATCHES[Match.OUT_OF_STEP]: _CHECK_START,
    MISMATCHES[Match.MIRRORED_X]: _CHECK_AXES,
    MISMATCHES[Match.MIRRORED_Y]: _CHECK_AXES,
    MISMATCHES[Match.TURNED]: _CHECK_AXES,
}
"""For each mismatch that does not pass by itself."""
_LONGEST_GAP = 60.0  # seconds without a sample, after which the comparison starts afresh
_EDGE = 1e-5  # a window ends just before its end, and shows what was showing then


class Reading(NamedTuple):
    """What the reference says of one window."""

    stimulus: str | None = None
    mismatch: str | None = None
    """Why a stimulus that is playing cannot be used."""
    measures: Floats | None = None
    """The means of ``MEASURES``, wherever there was enough to compare."""


class GroupGaze(NamedTuple):
    """Where the others looked, moved and scaled onto one viewer's calibration."""

    time: Floats
    """(m,) seconds on the viewer's clock, at ten a second."""
    positions: Floats
    """(viewers, m, 2) degrees. NaN where a viewer was lost, or nothing was playing."""


class Follower:
    """Follows a viewer through the stimuli of a ``Reference``, for windows of up to ``longest`` s.

    Push samples, then ``read`` the windows that they completed, in order. The readings depend on
    the samples and commands alone, however they are split over calls.
    """

    KEPT = ("kept",)

    def __init__(self, reference: Reference, longest: float) -> None:
        self.reference, self._longest = reference, longest
        self.on_screen = True
        self._playlist = Playlist()
        self._time, self._samples = np.empty(0), np.empty((0, 6))
        self._latest = self._until = -math.inf  # the last sample, and the end of what is compared
        self._showing, self._next = Showing(-math.inf), 0  # and its next frame to compare
        self._comparison: Comparison | None = None
        self._comparisons: dict[tuple[str | None, float], Comparison] = {}  # by viewing

    @property
    def latest(self) -> float:
        """The time of the last sample."""
        return self._latest

    @property
    def due(self) -> float:
        """The time from which samples should not be held back."""
        return math.inf

    @property
    def lag(self) -> float:
        """Seconds by which the viewer was found to be behind the others."""
        return self._comparison.lag if self._comparison else 0.0

    def playlist(self) -> Playlist:
        """The playlist, to be changed. The samples so far stay compared as they were."""
        self._compare_until(self._latest)
        return self._playlist

    def push(self, time: Floats, samples: Floats) -> None:
        """Add ``time`` (n,) and ``samples`` (n, 6)."""
        if self._latest - self._until > 1:  # no window has asked
            self._compare_until(self._latest)
        if len(time) and not (time[0] > self._latest and _rising(time)):
            time, samples = self._in_order(time, samples)
        if len(time):
            if time[0] - self._latest > _LONGEST_GAP:
                self._compare_until(self._latest)
                self._turn_to(Showing(-math.inf))
                self._until = float(time[0])
            self._time = np.concatenate([self._time, time])
            self._samples = np.concatenate([self._samples, samples])
            self._latest = float(time[-1])

    def read(self, end: float, length: float) -> Reading:
        """The window of ``length`` seconds up to ``end``."""
        self._compare_until(min(end, self._latest))
        showing, comparison = self._playlist.at(end - _EDGE), self._comparison
        if not showing.playing or self._is_over(showing, end):
            return Reading()
        if not self.on_screen:
            return Reading(showing.stimulus, OFF_SCREEN)
        if comparison is None or showing != self._showing:
            return Reading(showing.stimulus, MISMATCHES[Match.UNDECIDED])
        measures = comparison.measures(length)
        mismatch = TOO_FEW if measures is None else MISMATCHES.get(comparison.match)
        return Reading(showing.stimulus, mismatch, measures)

    def group_gaze(self, start: float, end: float) -> GroupGaze | None:
        """The others' gaze from ``start`` to ``end``; None if nothing was compared there."""
        parts = []
        for showing, since, until in self._playlist.between(start, min(end, self._latest)):
            comparison = self._comparisons.get(showing.viewing)
            onset = self._onset(showing)
            first, last = self._clip(showing, frame_at(since - onset), frame_at(until - onset))
            if comparison and last > first:
                time = onset + (np.arange(first, last + 1) + 0.5) / RATE
                parts.append((time, comparison.onto_viewer(self._look(showing, first, last))))
        if not parts:
            return None
        time, at = np.maximum.accumulate(np.concatenate([time for time, _ in parts])), 0
        positions = np.full((max(places.shape[1] for _, places in parts), len(time), 2), np.nan)
        for _, places in parts:  # a frame of NaN follows each, so that no line joins them
            positions[: places.shape[1], at : at + len(places)] = places.swapaxes(0, 1)
            at += len(places) + 1
        return GroupGaze(time[:-1], positions[:, :-1])

    @property
    def kept(self) -> dict[str, Any]:
        """The whole state, as JSON values."""
        return {
            "showings": self._playlist.showings,
            "rows": np.column_stack([self._time, self._samples]).tolist(),
            "place": [self._latest, self._until, self._showing, self._next, self.on_screen],
            "comparison": self._comparison and self._comparison.to_dict(),
        }

    @kept.setter
    def kept(self, kept: dict[str, Any]) -> None:
        self._playlist, rows = Playlist(kept["showings"]), np.array(kept["rows"], float)
        self._time, self._samples = rows.reshape(-1, 7)[:, 0].copy(), rows.reshape(-1, 7)[:, 1:]
        self._latest, self._until, showing, self._next, self.on_screen = kept["place"]
        self._comparison = None
        self._turn_to(Showing(*showing))
        if self._comparison and kept["comparison"]:
            self._comparison.restore(kept["comparison"])

    def move(self, seconds: float) -> None:
        """Go on with samples that are stamped by a clock so far ahead."""

        def moved(showing: Showing) -> Showing:
            return showing._replace(time=showing.time + seconds, began=showing.began + seconds)

        self._playlist = Playlist(map(moved, self._playlist.showings))
        self._time, self._showing = self._time + seconds, moved(self._showing)
        self._latest, self._until = self._latest + seconds, self._until + seconds
        self._comparisons = {(n, t + seconds): c for (n, t), c in self._comparisons.items()}

    def _in_order(self, time: Floats, samples: Floats) -> tuple[Floats, Floats]:
        """Without late samples. On a new clock, the times of all stimuli mean nothing."""
        time, samples = time[np.isfinite(time)], samples[np.isfinite(time)]
        jumps = np.flatnonzero(np.diff(time, prepend=self._latest) < -MAX_STEP_BACK)
        if len(jumps):
            self._forget()
            time, samples = time[jumps[-1] :], samples[jumps[-1] :]
        later = time > np.maximum.accumulate(np.append(self._latest, time))[:-1]
        return time[later], samples[later]

    def _forget(self) -> None:
        self._playlist, self._latest, self._until = Playlist(), -math.inf, -math.inf
        self._time, self._samples = self._time[:0], self._samples[:0]

    def _compare_until(self, end: float) -> None:
        if end <= self._until:
            return
        for showing, since, until in self._playlist.between(self._until, end):
            onset = self._onset(showing)
            if showing != self._showing:
                self._turn_to(showing)
                self._next = -frame_at(onset - since)  # the first whole frame
            first, last = self._clip(showing, self._next, frame_at(until - onset) - self._delay)
            first = max(first, last - KEPT_FRAMES)
            if last > first and self._comparison:
                own = self._frames(onset, first, last)
                self._comparison.push(own, self._take(showing, first, last))
                self._next = last
        self._until = end
        done = self._time.searchsorted(end - (self._delay + 4) / RATE)
        self._time, self._samples = self._time[done:], self._samples[done:]

    def _frames(self, onset: float, first: int, last: int) -> Floats:
        rows = self._time.searchsorted(onset + (last + 1) / RATE)
        return to_frames(self._time[:rows], self._samples[:rows], onset, first, last - first)

    def _turn_to(self, showing: Showing) -> None:
        before, self._showing = self._showing, showing
        if not showing.playing:
            self._comparison = None
        elif self._comparison and showing.viewing == before.viewing:
            self._comparison.skip()
        else:
            self._comparison = Comparison(self._viewers(showing), self._longest)
            self._comparisons[showing.viewing] = self._comparison

    # Where the others' frames come from.

    _delay = 0

    def _stored(self, showing: Showing) -> np.ndarray:
        return self.reference.stimuli[showing.stimulus or ""].frames

    def _viewers(self, showing: Showing) -> int:
        return self._stored(showing).shape[1]

    def _onset(self, showing: Showing) -> float:
        return showing.onset

    def _is_over(self, showing: Showing, time: float) -> bool:
        return frame_at(time - showing.onset) > len(self._stored(showing))

    def _clip(self, showing: Showing, first: int, last: int) -> tuple[int, int]:
        return max(first, 0), min(last, len(self._stored(showing)))

    def _look(self, showing: Showing, first: int, last: int) -> Floats:
        return self._stored(showing)[first:last].astype(np.float64, order="C")

    def _take(self, showing: Showing, first: int, last: int) -> Floats:
        return self._look(showing, first, last)


class GroupFollower(Follower):
    """Follows a viewer beside the others of a live ``Group``, with whom it shares its frames.

    Frames count on the group's clock, so a stimulus only says when the group is watching. Until
    one is stopped, it always is.
    """

    _delay = DELAY

    def __init__(self, seat: Seat, longest: float) -> None:
        super().__init__(Reference({}), longest)
        self._seat, self._offset = seat, 0.0
        self._shared: int | None = None  # the next frame to share
        self._forget()

    @property
    def due(self) -> float:
        return self._latest + 0.25

    def set_offset(self, offset: float) -> None:
        """Say what leads from the gaze's clock to the group's."""
        self._compare_until(self._latest)
        if abs(offset - self._offset) > 1 / RATE and self._comparison:
            self._comparison.skip()
            self._next = max(self._next, frame_at(self._latest + offset))
        self._offset = offset

    def push(self, time: Floats, samples: Floats) -> None:
        super().push(time, samples)
        if not (len(self._time) and self._seat.sharing and self.on_screen):
            return
        last = frame_at(self._latest + self._offset)
        first = max(frame_at(self._time[0] + self._offset), last - KEPT_FRAMES)
        first = first if self._shared is None else max(first, self._shared)
        if last > first:
            self._seat.share(first, self._frames(-self._offset, first, last))
            self._shared = last

    def _forget(self) -> None:
        super()._forget()
        self._playlist = Playlist([Showing(-math.inf, GROUP)])

    def _viewers(self, showing: Showing) -> int:
        return self._seat.viewers

    def _onset(self, showing: Showing) -> float:
        return -self._offset

    def _is_over(self, showing: Showing, time: float) -> bool:
        return False

    def _clip(self, showing: Showing, first: int, last: int) -> tuple[int, int]:
        return max(first, last - len(self._seat.group.places)), last

    def _look(self, showing: Showing, first: int, last: int) -> Floats:
        return self._seat.look(range(first, last))

    def _take(self, showing: Showing, first: int, last: int) -> Floats:
        return self._seat.take(first, last)


def _rising(time: Floats) -> bool:
    return bool(time[-1] < math.inf and (time[1:] > time[:-1]).all())
