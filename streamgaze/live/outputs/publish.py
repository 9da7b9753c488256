"""Predictions for other programs, as LSL outlets."""

from __future__ import annotations

import logging
import socket
import time
from typing import TYPE_CHECKING

from streamgaze import liblsl
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import OUR_LABELS
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.messages import numbered
from streamgaze.live.outputs.streams import CUE, Attention, gaze_info, open_outlet
from streamgaze.sources import inlets

if TYPE_CHECKING:
    from streamgaze.live.outputs import MonitoredRun
    from streamgaze.models import Prediction
    from streamgaze.pipeline.triggers import Change
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)

_LINGER = 0.3
"""Seconds for which outlets outlive their last sample, since closing one drops what is unsent."""


class _Outlets:
    def __init__(self, name: str, attention: Attention) -> None:
        self.name, self.attention = name, attention
        self.id = f"{OUR_LABELS}{socket.gethostname()}:{name}:"
        self.offset = 0.0
        self.predictions = open_outlet(
            attention.prediction_header(f"{name}_attention", f"{self.id}p").info()
        )
        self.changes = open_outlet(attention.change_header(f"{name}_markers", f"{self.id}m").info())
        self.cues = open_outlet(attention.change_header(f"{name}_cues", f"{self.id}c").info())
        self.gaze: liblsl.StreamOutlet | None = None


class LslPublisher(Output):
    """Opens ``NAME_attention``, ``NAME_markers`` and ``NAME_cues``; ``NAME_gaze`` on request.

    Several sources are ``NAME_1``, ``NAME_2`` and so on. liblsl sends on threads of its own, so a
    slow consumer never holds up the loop.
    """

    def __init__(
        self, monitor: MonitoredRun, name: str = "streamgaze", *, gaze: bool = False
    ) -> None:
        if not name.strip():
            raise StreamgazeError("The published streams need a name, such as streamgaze.")
        self.shows_gaze = gaze
        self._outlets: dict[str, _Outlets] = {}
        for url, own in numbered(name, monitor.sources).items():
            whose = {"source": url, "participant": monitor.participants.get(url)}
            attention = Attention(monitor.model.recipe.classes, {**whose, **monitor.settings})
            self._outlets[url] = _Outlets(own, attention)
        self._refuse_twins()
        for url, outlets in self._outlets.items():
            who, own = monitor.participants.get(url, url), outlets.name
            log.info("%s: publishing %s_attention and %s_markers on LSL", who, own, own)

    def _refuse_twins(self) -> None:
        """Two people's streams under one name could not be told apart. The older one keeps it."""
        infos = [outlets.predictions.get_info() for outlets in self._outlets.values()]
        born = {info.source_id(): (info.created_at(), info.uid()) for info in infos}
        for offer in inlets.search(predicate="type='Attention'"):
            ours = born.get(offer.stream.source_id)
            if ours and (offer.info.created_at(), offer.uid) < ours:
                self._outlets.clear()
                raise StreamgazeError(
                    f"Another streamgaze on this machine publishes {offer.stream.name}. Give this "
                    "one a name of its own, as in --name booth2."
                )

    def connected(self, source: Source) -> None:
        if self.shows_gaze:  # not sooner: its units come from the tracker
            own = self._outlets[source.url]
            own.gaze = open_outlet(gaze_info(f"{own.name}_gaze", own.id, source.tracker))

    def gaze(self, source: str, chunk: Chunk) -> None:
        own = self._outlets[source]
        if len(chunk.stamps) or chunk.markers:
            own.offset = chunk.lsl_offset
            if own.gaze and len(chunk.time):
                own.gaze.push_chunk(chunk.samples, (chunk.time + own.offset).tolist())

    def prediction(self, prediction: Prediction) -> None:
        own = self._outlets[prediction.source]
        row = own.attention.prediction(prediction)
        own.predictions.push_sample(row, prediction.time + prediction.shift + own.offset)

    def change(self, change: Change) -> None:
        own = self._outlets[change.source]
        stamp = change.time + change.shift + own.offset
        own.changes.push_sample([change.state], stamp)
        if change.cue:
            own.cues.push_sample([CUE], stamp)

    def close(self) -> None:
        time.sleep(_LINGER)
        self._outlets.clear()
