"""Changes of the trigger as annotations in the tracker's own recording."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamgaze.gaze import OUR_LABELS
from streamgaze.live.outputs import Output

if TYPE_CHECKING:
    from streamgaze.pipeline import Change
    from streamgaze.sources import Source


class Annotator(Output):
    """Sends state changes to Pupil Capture as annotations, and to a Neon as events."""

    SCHEMES = ("pupil://", "neon://")

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def connected(self, source: Source) -> None:
        if source.url.lower().startswith(self.SCHEMES):
            self._sources[source.url] = source

    def change(self, change: Change) -> None:
        if source := self._sources.get(change.source):
            details = {"window": change.window, "probability": change.probability}
            source.annotate(OUR_LABELS + change.state, change.time, **details)
