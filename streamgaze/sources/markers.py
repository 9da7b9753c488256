"""LSL marker streams, followed for every source in the process by one search and one inlet each."""

from __future__ import annotations

import atexit
import logging
import threading
import time
from collections.abc import Callable, Sequence

from streamgaze import liblsl
from streamgaze.devices.streams import MarkerLabels, Stream
from streamgaze.gaze import Marker
from streamgaze.sources import inlets
from streamgaze.sources.address import Selector, select
from streamgaze.sources.inlets import Offer
from streamgaze.threads import report, spawn

COMPANION = "/markers"
"""A replay's markers have its gaze stream's source id with this ending, and no other source's."""

_LIKE_MARKERS = "channel_format='string' or type!='Gaze'"
_READING = "Reading LSL markers"
_UNSEEN = 5.0
"""Seconds for which another machine's stream may be missing before it is opened anew."""


class Listener:
    """One source's choice of marker streams: this machine's, the tracker's own, and any named.

    ``take`` gets each marker with the correction that brings it to this machine's LSL clock, or
    with None where it is on the gaze's clock already.
    """

    def __init__(
        self,
        names: Sequence[str],
        take: Callable[[Marker, float | None], None],
        note: Callable[[str, int], None],
        failures: list[str],
    ) -> None:
        self.gaze: Stream | None = None
        self.streams: dict[str, bool] = {}
        """The uid of each chosen stream, and whether it shares the gaze's clock."""
        self.take, self.failures = take, failures
        self._named = [select(name.removeprefix("lsl://")) for name in names]
        self._note = note
        self._said: set[str] = set()

    def start(self) -> None:
        if self._named:
            liblsl.require()
        if liblsl.is_available():
            _hub.add(self)
        else:
            self._say(f"no LSL markers are followed. {liblsl.MISSING}")

    def search(self) -> None:
        """Return when the streams that are open now are being read."""
        if liblsl.is_available():
            self.follow(inlets.search(predicate=_LIKE_MARKERS))

    def stop(self) -> None:
        _hub.listeners.discard(self)

    def follow(self, offers: list[Offer]) -> None:
        """Start reading the streams among these that belong to this source."""
        markers = [offer for offer in offers if offer.stream.is_markers]
        self._named = [self._pin(selector, markers) for selector in self._named]
        for offer in offers:
            stream = offer.stream
            own = stream.is_markers and self._is_companion(stream)
            named = any(selector.host and offer.matches(selector) for selector in self._named)
            unasked = not (own or named)
            is_gaze = stream.suggests_gaze and not stream.is_markers
            if unasked and (is_gaze or _is_ours_or_replayed(stream)):
                continue
            if not stream.is_markers:
                if offer.is_local:
                    self._say(f"leaving out the stream {stream}, which holds no markers")
            elif unasked and not offer.is_local:
                address = Selector(stream.name, stream.host).url
                self._say(
                    f'leaving out another machine\'s markers. To follow: --markers "{address}"'
                )
            else:
                self._say(f"following the markers of {stream}")
                self.streams[offer.uid] = own
                _hub.read(offer)

    def _say(self, text: str, level: int = logging.INFO) -> None:
        if text not in self._said:
            self._said.add(text)
            self._note(text, level)

    def _pin(self, selector: Selector, offers: list[Offer]) -> Selector:
        """Tie a name to the first host that has it: another lab may use the same name."""
        hosts = sorted({offer.stream.host for offer in offers if offer.matches(selector)})
        if len(hosts) == 1:
            return selector._replace(host=hosts[0])
        text = f"no marker stream {selector.name!r} is open; it will be read when it is"
        if hosts:
            text = (
                f"marker stream {selector.name!r} is on several hosts, {hosts}. Choose one, as in "
                f'--markers "{selector._replace(host=hosts[0]).url}"'
            )
        self._say(text, logging.WARNING)
        return selector

    def _is_companion(self, stream: Stream) -> bool:
        gaze = self.gaze
        return (
            gaze is not None
            and stream.host == gaze.host
            and (
                stream.source_id == gaze.source_id + COMPANION
                or stream.name == gaze.name.removesuffix("Gaze") + "Events"
            )
        )


def _is_ours_or_replayed(stream: Stream) -> bool:
    return stream.is_ours or stream.source_id.endswith(COMPANION)


class _Hub:
    """Its threads run for as long as anyone listens."""

    def __init__(self) -> None:
        self.listeners: set[Listener] = set()
        self._lock = threading.Lock()
        self._threads: dict[str, threading.Thread] = {}
        self._seen: dict[str, float] = {}

    def add(self, listener: Listener) -> None:
        with self._lock:
            self.listeners.add(listener)
            if "" not in self._threads:
                self._spawn("", self._search)

    def read(self, offer: Offer) -> None:
        """Return when the stream is being read, or has failed to open."""
        opened = threading.Event()
        with self._lock:
            self._seen[offer.uid] = time.monotonic()
            if offer.uid in self._threads:
                return
            self._spawn(offer.uid, lambda: self._read(offer, opened))
        opened.wait(inlets.PATIENCE)

    def shut_down(self) -> None:
        """No thread may be inside liblsl when the process unloads it."""
        self.listeners.clear()
        for thread in list(self._threads.values()):
            thread.join(2 * inlets.PATIENCE)

    def _spawn(self, key: str, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except Exception as error:  # the thread served every source
                report(_READING, error, told := list[str]())
                for listener in list(self.listeners):
                    listener.failures += told

        self._threads[key] = spawn(run, _READING)

    def _search(self) -> None:
        try:
            while True:
                listeners = set(self.listeners)
                offers = inlets.search(predicate=_LIKE_MARKERS)
                for listener in listeners & self.listeners:
                    listener.follow(offers)
                with self._lock:
                    if not self.listeners:
                        del self._threads[""]
                        return
        except Exception:
            del self._threads[""]  # so that the next source searches again
            raise

    def _read(self, offer: Offer, opened: threading.Event) -> None:
        try:
            inlet = liblsl.StreamInlet(offer.info, recover=False, as_numpy=True)
            inlet.open_stream(inlets.PATIENCE)
            opened.set()
            if not offer.stream.source_id.endswith(COMPANION):
                inlets.correction(inlet, offer, 0.0, 0.0)  # starts measuring ahead of time
            self._relay(offer, inlet)
        except inlets.gone():
            pass  # the search finds it again when it returns
        finally:
            opened.set()
            with self._lock:
                del self._threads[offer.uid], self._seen[offer.uid]
                for listener in list(self.listeners):
                    listener.streams.pop(offer.uid, None)

    def _relay(self, offer: Offer, inlet: liblsl.StreamInlet) -> None:
        stream = offer.stream
        labels, offset = MarkerLabels(stream), 0.0
        while any(offer.uid in listener.streams for listener in list(self.listeners)):
            values, stamp = inlet.pull_sample(0.25)
            if values is None:
                # A connection that an outage has cut can look like a quiet one for ever.
                if not offer.is_local and time.monotonic() - self._seen[offer.uid] > _UNSEEN:
                    return
                continue
            if not (label := labels(values)):
                continue
            for listener in list(self.listeners):
                if (own := listener.streams.get(offer.uid)) is None:
                    continue
                if not own:
                    offset = inlets.correction(inlet, offer, inlets.PATIENCE, offset)
                listener.take(Marker(stamp, label, stream.marker_name), None if own else offset)


_hub = _Hub()
atexit.register(_hub.shut_down)
