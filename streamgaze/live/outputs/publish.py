"""Predictions for other programs: LSL outlets, and annotations in the tracker's recording."""

from __future__ import annotations

import logging
import socket
import time
from typing import TYPE_CHECKING

import pylsl

from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.streams import Attention, gaze_info, open_outlet

if TYPE_CHECKING:
    from streamgaze.live.monitoring import Monitor
    from streamgaze.models import Prediction
    from streamgaze.pipeline.triggers import Change
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)

_LINGER = 0.3
"""Seconds for which outlets outlive their last sample, since closing one drops what is unsent."""


class _Outlets:
    def __init__(self, name: str, attention: Attention) -> None:
        self.name, self.attention = name, attention
        self.id = f"streamgaze:{socket.gethostname()}:{name}:"
        self.offset = 0.0
        self.predictions = open_outlet(
            attention.prediction_info(f"{name}_attention", f"{self.id}p")
        )
        self.changes = open_outlet(attention.change_info(f"{name}_markers", f"{self.id}m"))
        self.gaze: pylsl.StreamOutlet | None = None


class LslPublisher(Output):
    """Opens ``NAME_attention`` and ``NAME_markers`` at once, and ``NAME_gaze`` on request.

    Several sources are ``NAME_1``, ``NAME_2`` and so on. liblsl sends on threads of its own, so a
    slow consumer never holds up the loop.
    """

    def __init__(self, monitor: Monitor, name: str = "streamgaze", *, gaze: bool = False) -> None:
        if not name.strip():
            raise StreamgazeError("The published streams need a name, such as streamgaze.")
        self._with_gaze = gaze
        self._outlets: dict[str, _Outlets] = {}
        for number, url in enumerate(monitor.sources, 1):
            whose = {"source": url, "participant": monitor.participants.get(url)}
            attention = Attention(monitor.model.recipe.classes, {**whose, **monitor.settings})
            own = name if len(monitor.sources) == 1 else f"{name}_{number}"
            self._outlets[url] = _Outlets(own, attention)
            log.info("%s: publishing %s_attention and %s_markers on LSL", url, own, own)

    def connected(self, source: Source) -> None:
        if self._with_gaze:  # not sooner: its units come from the tracker
            own = self._outlets[source.url]
            own.gaze = open_outlet(gaze_info(f"{own.name}_gaze", own.id, source.tracker))

    def gaze(self, source: str, chunk: Chunk) -> None:
        own = self._outlets[source]
        if len(chunk.time):
            own.offset = chunk.lsl_offset
            if own.gaze:
                own.gaze.push_chunk(chunk.samples, (chunk.time + own.offset).tolist())

    def prediction(self, prediction: Prediction) -> None:
        own = self._outlets[prediction.source]
        row = own.attention.prediction(prediction)
        own.predictions.push_sample(row, prediction.time + own.offset)

    def change(self, change: Change) -> None:
        own = self._outlets[change.source]
        own.changes.push_sample(own.attention.change(change), change.time + own.offset)

    def close(self) -> None:
        time.sleep(_LINGER)
        self._outlets.clear()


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
            source.annotate(f"streamgaze:{change.state}", change.time, **details)
