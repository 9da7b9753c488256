"""A recording served as an LSL gaze stream, with its markers beside it."""

import socket

from streamgaze import liblsl
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze, Marker
from streamgaze.live.outputs.streams import StreamHeader, gaze_info, open_outlet
from streamgaze.live.replay.player import Replay
from streamgaze.sources.address import Selector
from streamgaze.sources.markers import COMPANION

_BUFFERED = 2000
"""Hundreds of samples kept for a consumer that falls behind."""


def serve_lsl(
    gaze: Gaze, *, name: str = "gaze", speed: float = 1.0, loop: bool = False, wait: bool = False
) -> Replay:
    """Serve a recording as an LSL stream, in the background, with its first sample stamped now.

    Args:
        gaze: The recording. Its markers become the stream ``NAME_events``.
        name: The stream's name.
        speed: Times real time. Timestamps keep their spacing.
        loop: Start again at the end, with the clock running on.
        wait: Start only when someone has opened the stream.

    Returns:
        The running server, whose ``url`` is its address. Use it in a ``with``, or call ``stop``.
    """
    return _LslReplay(gaze, name, speed, loop, wait).start()


class _LslReplay(Replay):
    def __init__(self, gaze: Gaze, name: str, speed: float, loop: bool, wait: bool) -> None:
        super().__init__(gaze, speed, loop, wait)
        if not (name.strip() and name.isprintable()):
            raise StreamgazeError(f"--name {name!r}: use a printable name, such as gaze.")
        self.url = Selector(name).url
        source_id = f"replay:{socket.gethostname()}:{name}:"
        self._events: liblsl.StreamOutlet | None = None
        if self._markers:  # first, so that whoever finds the gaze finds these too
            desc = {"channels": {"channel": {"label": "marker", "type": "Marker"}}}
            own = source_id + COMPANION
            info = StreamHeader(f"{name}_events", "Markers", 1, "string", own, desc).info()
            self._events = open_outlet(info)
        info = gaze_info(name, source_id, gaze.tracker)
        self._outlet = open_outlet(info, max_buffered=_BUFFERED)

    def _subscribed(self) -> bool:
        found = self._outlet.wait_for_consumers(0.1)
        if found and self._events:  # a recorder opens its streams one after the other
            self._events.wait_for_consumers(0.5)
        return found

    def _origin(self) -> float:
        return liblsl.local_clock()

    def _send(self, stamps: Floats, samples: Floats) -> None:
        self._outlet.push_chunk(samples, stamps.tolist())

    def _mark(self, marker: Marker) -> None:
        assert self._events
        self._events.push_sample([marker.label], marker.time)

    def _close(self) -> None:
        del self._outlet, self._events
