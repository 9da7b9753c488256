"""State changes in the tracker's own recording: annotations in Pupil Capture, events on a Neon."""

from __future__ import annotations

import functools
import math
import threading
from typing import TYPE_CHECKING, Any

from streamgaze import liblsl
from streamgaze.gaze import OUR_LABELS
from streamgaze.live.outputs import Output

if TYPE_CHECKING:
    from streamgaze.pipeline import Change
    from streamgaze.sources import Source

_DETAILS = ("window", "probability", "basis", "cue")
_APART = 0.01
"""Seconds between two annotations: more than the offset between two clocks is in doubt."""


class Annotator(Output):
    """Sends each change of state, and the present one whenever the tracker starts to record."""

    SCHEMES = ("pupil://", "neon://")

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}
        self._states: dict[str, str] = {}
        self._stamped: dict[str, float] = {}  # the last annotation, on the LSL clock
        self._lock = threading.Lock()

    def connected(self, source: Source) -> None:
        if source.url.lower().startswith(self.SCHEMES):
            self._sources[source.url] = source
            self._states[source.url], self._stamped[source.url] = "unknown", -math.inf
            source.on_recording = functools.partial(self._repeat, source)
            self._repeat(source)  # it may be recording already

    def change(self, change: Change) -> None:
        if source := self._sources.get(change.source):
            with self._lock:
                self._states[source.url] = change.state
                details = {name: getattr(change, name) for name in _DETAILS}
                self._send(source, change.state, change.time, **details)
                if change.cue and source.url.lower().startswith("neon"):  # its events are bare
                    self._send(source, "cue", change.time)

    def _repeat(self, source: Source) -> None:
        with self._lock:
            if (offset := source.lsl_offset) is not None:
                self._send(source, self._states[source.url], liblsl.local_clock() - offset)

    def _send(self, source: Source, label: str, time: float, **details: Any) -> None:
        """On the tracker's present clock, and after the last one, since readers sort by time."""
        local = source.to_lsl(time)
        self._stamped[source.url] = stamp = max(local, self._stamped[source.url] + _APART)
        present = stamp - (source.lsl_offset or 0.0)
        time = time if abs(present - time) < _APART / 10 else present
        source.annotate(OUR_LABELS + label, time, **details)
