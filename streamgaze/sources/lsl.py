"""Gaze from an LSL stream."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from streamgaze.devices import Layout, streams
from streamgaze.devices.ordering import Ordering, Rows, join
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import SILENCE, Floats
from streamgaze.liblsl import local_clock
from streamgaze.sources import inlets
from streamgaze.sources.address import NOTHING_FOUND, Selector
from streamgaze.sources.base import RETRY, TICK, Source, Unavailable
from streamgaze.sources.chunk import Unread
from streamgaze.sources.clock import LslOffset
from streamgaze.sources.inlets import Offer

FIRST_SEARCH = 0.8
"""Seconds. Longer than a later search, so as not to miss a second stream of the same name."""


class LslSource(Source):
    """Takes the one stream that fits the address, and afterwards only that stream's successor.

    A successor has the same name and host. It may have a new source id, unless the address gives
    one or it was open beside the stream it would replace.
    """

    _finds_markers = True

    def __init__(self, url: str, selector: Selector, layout: Layout, markers: Sequence[str]):
        super().__init__(url, markers)
        self._selector, self._layout = selector, layout
        self._offer: Offer | None = None
        self._rivals: set[str] = set()
        self._offset = LslOffset()
        self._stale = threading.Event()
        self._successor: Offer | None = None
        self._reading = False
        self._gathered: list[Rows] = []
        self._gathered_from = self._pulled = -math.inf  # on the LSL clock
        self._raw = Ordering()
        self._why_unread = Unread("", "")
        """With a reason while the rows cannot be understood, and are passed on as they are."""

    def _session(self) -> None:
        first = self._offer is None
        offer = self._choose() if first else self._await_successor()
        try:
            offer = offer.described()
            self._prepare(offer, strict=first and not self.keeps_unread)
            reader = inlets.Numbers(offer)
            self._correct(reader, offer, inlets.PATIENCE if first and not offer.is_local else 0.0)
            reader.inlet.open_stream(inlets.PATIENCE)
        except inlets.gone():
            # A search may still list a stream that has just closed. No firewall is to blame then.
            was_open = self._offer and self._offer.uid == offer.uid
            raise (self._gone() if was_open else _unreachable(offer)) from None
        self._offer, self._markers.gaze = offer, offer.stream
        self._connect(f"LSL stream {offer.stream}", "Check the tracker and its LSL app.")
        if first:
            self._spawn(self._watch)
        try:
            self._stale.clear()
            self._reading = True
            self._read(reader, offer)
        except inlets.gone():
            raise self._gone() from None
        finally:
            self._reading = False
            self._decode_gathered()

    def _read(self, reader: inlets.Numbers, offer: Offer) -> None:
        corrected, now = -math.inf, local_clock()
        while not self._stale.is_set():
            closing = self._closing.is_set()
            settling = self._offset.is_settling(now)
            spare = 0.0 if settling else self._spare()
            stamps, values = reader.pull(0.0 if closing else spare or TICK, gather=spare > 0)
            self._tick(len(stamps) > 0)
            now = local_clock()
            if len(stamps):
                if now > corrected + 0.5:
                    self._correct(reader, offer, 0.0)
                    corrected = now
                self._gathered_from = self._gathered_from if self._gathered else now
                self._gathered.append((stamps, values))
                self._pulled = now
            if self._gathered and (settling or not self._may_wait(now)):
                self._decode_gathered()
            elif len(stamps) and stamps[-1] < (self.due or 0.0):
                self._offset.glimpse(float(stamps[-1]), now)
            if closing:
                return

    def _may_wait(self, now: float) -> bool:
        """Whether the caller has no use for the rows yet. Each decoding has a fixed cost."""
        due, last = self.due, self._last
        if due is None or last is None or now - self._gathered_from >= self.patience:
            return False
        newest = self._gathered[-1][0][-1]
        return last < newest and due < math.inf and (newest < due or bool(self._queue))

    def _decode_gathered(self) -> None:
        if gathered := self._gathered:
            self._gathered = []
            self._decode(*join(gathered), self._pulled)

    def _prepare(self, offer: Offer, *, strict: bool) -> None:
        self._raw = Ordering(offer.stream.count)
        self._decoder, self._why_unread = None, Unread(offer.header, "")
        try:
            self._decoder = streams.decoder(offer.stream, self._layout)
            self.tracker = self._decoder.tracker
        except StreamgazeError as error:
            if strict:
                raise
            self._why_unread = Unread(offer.header, str(error))

    def _decode(self, stamps: Floats, values: Floats, now: float) -> None:
        """Rows that cannot be understood go on as they are, so that they are still recorded."""
        rows: Rows | None = None
        reason = self._why_unread.reason
        try:
            if self._decoder:
                rows, reason = self._decoder.push(stamps, values), ""
        except StreamgazeError as error:
            reason = str(error)
        if self._why_unread.reason and not reason:
            self._emit(*self._raw.flush(), self._why_unread)
        elif reason and not self._why_unread.reason:
            super()._flush()
        if reason != self._why_unread.reason:
            self._why_unread = self._why_unread._replace(reason=reason)
        rows = rows or self._raw.push(stamps, values)
        if len(rows[0]):  # only now, since a stray stamp would pass for another clock
            self._clock.set(self._offset.update(rows[0], now), now)
        self._emit_rejected(self._raw.rejected)
        self._emit(*rows, self._why_unread if reason else None)

    def _flush(self) -> None:
        self._decode_gathered()
        if self._why_unread.reason:
            self._emit(*self._raw.flush(), self._why_unread)
        else:
            super()._flush()

    def _correct(self, reader: inlets.Numbers, offer: Offer, timeout: float) -> None:
        known = self._offset.correction
        self._offset.correction = inlets.correction(reader.inlet, offer, timeout, known)

    def _choose(self) -> Offer:
        """The one gaze stream that fits the address."""
        offers = inlets.search(FIRST_SEARCH)
        wanted = self._layout.stream
        fitting = [
            offer
            for offer in offers
            if offer.matches(self._selector)
            and wanted in (None, offer.stream.name, offer.stream.host, offer.stream.source_id)
        ]
        named = bool(self._selector.name or self._selector.id or self._selector.uid or wanted)
        described = _describe(fitting, named)
        usable = streams.usable([offer.stream for offer in described], self._layout, named=named)
        gaze = [offer for offer in described if offer.stream in usable]
        if len(gaze) > 1:
            raise StreamgazeError(_several(self.url, gaze, offers))
        if not gaze:
            raise self._none_usable(described, offers, named)
        self._rivals = {offer.uid for offer in offers} - {gaze[0].uid}
        self._markers.gaze = gaze[0].stream
        self._markers.follow(offers)
        return gaze[0]

    def _none_usable(self, fitting: list[Offer], offers: list[Offer], named: bool) -> Exception:
        near = [
            offer.stream
            for offer in fitting
            if named or (offer.stream.suggests_gaze and not offer.stream.is_markers)
        ]
        if near:
            try:
                streams.choose(near, replace(self._layout, stream=None), named=True)
            except StreamgazeError as error:
                return error if named else Unavailable(str(error))
        theirs = [offer for offer in offers if not offer.stream.is_ours]
        others = f"\nOpen streams:{_listing(theirs, offers)}" if theirs else ""
        return Unavailable(
            f"No gaze stream was found at {self.url}. Start the tracker's LSL app; names are "
            f"case-sensitive. {NOTHING_FOUND}{others}"
        )

    def _await_successor(self) -> Offer:
        offer, self._successor = self._successor, None
        if offer is None:
            offers = inlets.search()
            offer = self._find_again(offers)
            self._markers.follow(offers)
        return offer

    def _find_again(self, offers: list[Offer]) -> Offer:
        """The stream that was being read, or else its successor."""
        assert self._offer
        old = self._offer.stream
        pinned = Selector(old.name, old.host, self._selector.id)
        alike = [o for o in offers if o.matches(pinned) and not o.stream.is_markers]
        heirs = (
            [offer for offer in alike if offer.uid == self._offer.uid]
            or [offer for offer in alike if self._succeeds(offer, old.source_id)]
            or [offer for offer in alike if self._succeeds(offer, None)]
        )
        if len(heirs) > 1:
            raise Unavailable(_several(self.url, heirs, offers))
        if not heirs:
            raise self._gone()
        return heirs[0]

    def _succeeds(self, offer: Offer, source_id: str | None) -> bool:
        assert self._offer
        if offer.uid in self._rivals:
            return False
        if source_id:
            return offer.stream.source_id == source_id
        fell_silent = local_clock() - self.silent_for - self._offset.correction
        return not self._offer.info.created_at() < offer.info.created_at() < fell_silent - 1.0

    def _watch(self) -> None:
        """While an open connection is silent, learn whether it is paused, cut or replaced."""
        misses = 0
        while not self._closing.wait(RETRY):
            while self._reading and self.silent_for > SILENCE / 2 and not self._closing.is_set():
                reading, since = self._offer, time.perf_counter()
                offers = inlets.search()
                if self._offer is not reading or self._heard > since:
                    break
                try:
                    offer = self._find_again(offers)
                except Unavailable as error:
                    misses += 1
                    self._cause = str(error) if misses > 1 else None
                    self._interrupted |= misses > 1
                    continue
                # After an outage the old connection can take minutes to resume, or to fail.
                if misses > 1 or (reading and offer.uid != reading.uid):
                    self._successor = offer
                    self._markers.follow(offers)
                    self._stale.set()
                break
            misses = 0

    def _gone(self) -> Unavailable:
        return Unavailable(
            f"{self.description} is gone. Start it again on the same host, and check the network."
        )


def _describe(offers: list[Offer], named: bool) -> list[Offer]:
    described = []
    for offer in offers:
        try:
            described.append(offer if offer.stream.is_markers else offer.described())
        except (*inlets.gone(), ValueError):
            if named or offer.stream.suggests_gaze:  # it may be the one that was meant
                raise _unreachable(offer) from None
    return described


def _unreachable(offer: Offer) -> Unavailable:
    return Unavailable(
        f"LSL stream {offer.stream} is announced but cannot be opened. Restart its app, and allow "
        "it through the firewall on its host (TCP and UDP ports 16571 to 16604)."
    )


def _several(url: str, gaze: list[Offer], among: list[Offer]) -> str:
    return f"Several gaze streams fit {url}. Choose one by its address:{_listing(gaze, among)}"


def _listing(offers: list[Offer], among: list[Offer]) -> str:
    return "".join(f'\n  "{offer.selector(among).url}"  {offer.stream}' for offer in offers)
