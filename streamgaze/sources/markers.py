"""LSL marker streams, followed for every source in the process by one search and one inlet each."""

import atexit
import threading
import time
from collections.abc import Callable, Sequence

import pylsl

from streamgaze.devices.streams import Stream, marker_label
from streamgaze.gaze import Marker
from streamgaze.sources import inlets
from streamgaze.sources.address import Selector, select
from streamgaze.sources.inlets import Offer

COMPANION = "/markers"
"""A replay's markers have its gaze stream's source id with this ending, and no other source's."""

_LIKE_MARKERS = "channel_format='string' or channel_count=1"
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
        note: Callable[[str], None],
    ) -> None:
        self.gaze: Stream | None = None
        self.streams: dict[str, bool] = {}
        """The uid of each chosen stream, and whether it shares the gaze's clock."""
        self.take = take
        self._named = [select(name.removeprefix("lsl://")) for name in names]
        self._note = note
        self._said: set[str] = set()

    def start(self) -> None:
        _hub.add(self)

    def search(self) -> None:
        """Return when the streams that are open now are being read."""
        self.follow(inlets.search(predicate=_LIKE_MARKERS))

    def stop(self) -> None:
        _hub.listeners.discard(self)

    def follow(self, offers: list[Offer]) -> None:
        """Start reading the streams among these that belong to this source."""
        offers = [offer for offer in offers if offer.stream.is_markers]
        self._named = [self._pin(selector, offers) for selector in self._named]
        for offer in offers:
            own = self._is_companion(offer.stream)
            named = any(selector.host and offer.matches(selector) for selector in self._named)
            if own or named or (not _is_ours(offer.stream) and offer.is_local):
                self.streams[offer.uid] = own
                _hub.read(offer)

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
        if text not in self._said:
            self._said.add(text)
            self._note(text)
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


def _is_ours(stream: Stream) -> bool:
    """streamgaze's own output, or part of a replay."""
    return stream.source_id.startswith("streamgaze") or stream.source_id.endswith(COMPANION)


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
        self._threads[key] = threading.Thread(target=job, name="streamgaze markers", daemon=True)
        self._threads[key].start()

    def _search(self) -> None:
        while True:
            listeners = set(self.listeners)
            offers = inlets.search(predicate=_LIKE_MARKERS)
            for listener in listeners & self.listeners:
                listener.follow(offers)
            with self._lock:
                if not self.listeners:
                    del self._threads[""]
                    return

    def _read(self, offer: Offer, opened: threading.Event) -> None:
        try:
            inlet = pylsl.StreamInlet(offer.info, recover=False, as_numpy=True)
            inlet.open_stream(inlets.PATIENCE)
            opened.set()
            if not offer.stream.source_id.endswith(COMPANION):
                inlets.correction(inlet, 0.0, 0.0)  # starts measuring, ahead of the first marker
            self._relay(offer, inlet)
        except inlets.GONE:
            pass  # the search finds it again when it returns
        finally:
            opened.set()
            with self._lock:
                del self._threads[offer.uid], self._seen[offer.uid]
                for listener in list(self.listeners):
                    listener.streams.pop(offer.uid, None)

    def _relay(self, offer: Offer, inlet: pylsl.StreamInlet) -> None:
        stream = offer.stream
        level, offset = "0", 0.0
        while any(offer.uid in listener.streams for listener in list(self.listeners)):
            values, stamp = inlet.pull_sample(0.25)
            if values is None:
                # A connection that an outage has cut can look like a quiet one for ever.
                if not offer.is_local and time.monotonic() - self._seen[offer.uid] > _UNSEEN:
                    return
                continue
            label, before = marker_label(values), level
            level = label
            if not label or (stream.is_trigger_line and label in ("0", before)):
                continue
            for listener in list(self.listeners):
                if (own := listener.streams.get(offer.uid)) is None:
                    continue
                if not own:
                    offset = inlets.correction(inlet, inlets.PATIENCE, offset)
                listener.take(Marker(stamp, label, stream.name), None if own else offset)


_hub = _Hub()
atexit.register(_hub.shut_down)
