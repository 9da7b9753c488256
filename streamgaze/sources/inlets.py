"""Finding LSL streams, and reading one without losing its last samples."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import socket
import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from streamgaze import liblsl
from streamgaze.devices.ordering import Rows
from streamgaze.devices.streams import Stream
from streamgaze.sources.address import Selector
from streamgaze.sources.clock import OFF_CLOCK

ROUND = 0.6
"""Seconds for one search. liblsl asks its known peers half a second after the rest."""
PATIENCE = 2.0
"""Seconds that an outlet has to answer."""

_BUFFERED = 100_000
_BLOCK = 2048
_JOINABLE = 0.45
"""Seconds into a search until which it has yet to ask again, and so finds what opened since."""

_lock = threading.Lock()
_searches: dict[tuple[float, str], tuple[float, Future[list[Offer]]]] = {}
_header = functools.lru_cache(1024)(Stream.from_xml)


class Offer(NamedTuple):
    """A stream that answered a search. Until it is ``described``, its channels have no labels."""

    info: liblsl.StreamInfo
    stream: Stream
    uid: str
    header: str = ""
    """The full description as XML, once ``described``."""

    @property
    def is_local(self) -> bool:
        return self.stream.host == socket.gethostname()

    def matches(self, selector: Selector) -> bool:
        stream = self.stream
        return (
            selector.name in ("", stream.name)
            and selector.host.lower() in ("", stream.host.lower())
            and selector.id in ("", stream.source_id)
            and selector.uid in ("", self.uid)
        )

    def described(self) -> Offer:
        """With the full description, which only the outlet itself gives."""
        info = liblsl.StreamInlet(self.info, max_buflen=1, recover=False).info(PATIENCE)
        return self._replace(stream=Stream.from_xml(info.as_xml()), header=info.as_xml())

    def selector(self, among: list[Offer]) -> Selector:
        """The shortest address that tells this stream from the others."""
        name, host, source_id = self.stream.name, self.stream.host, self.stream.source_id
        for selector in (Selector(name), Selector(name, host), Selector(name, host, source_id)):
            if sum(other.matches(selector) for other in among) == 1:
                return selector
        return Selector(name, uid=self.uid)


def gone() -> tuple[type[Exception], type[Exception]]:
    """What an inlet raises when its outlet has closed or does not answer."""
    return liblsl.util.LostError, liblsl.util.TimeoutError


def search(seconds: float = ROUND, predicate: str = "true()") -> list[Offer]:
    """Every stream that answers within ``seconds``, in a stable order.

    Every outlet answers every search, so sources that look at the same time share one.
    """
    with _lock:
        began, result = _searches.get((seconds, predicate), (-math.inf, Future()))
        joining = time.monotonic() - began < min(seconds, _JOINABLE)
        if not joining:
            result = Future()
            _searches[seconds, predicate] = time.monotonic(), result
    if joining:
        return result.result()
    offers: list[Offer] = []
    try:
        for info in liblsl.resolve_bypred(f"({predicate})", 0, seconds):
            with contextlib.suppress(ValueError):  # one garbled header must not hide the others
                offers.append(Offer(info, _header(info.as_xml()), info.uid()))
        offers.sort(key=lambda offer: (offer.stream.name, offer.stream.host, offer.uid))
    finally:
        result.set_result(offers)
    return offers


def correction(inlet: liblsl.StreamInlet, offer: Offer, timeout: float, otherwise: float) -> float:
    """LSL's latest offset to the outlet's machine, which it measures every two seconds."""
    try:
        measured = inlet.time_correction(timeout)
    except gone():
        return otherwise
    # This machine has one clock, however a busy moment measures it. A namesake's is far off.
    return 0.0 if offer.is_local and abs(measured) < OFF_CLOCK else measured


class Numbers:
    """An inlet for a numeric stream. It never follows the stream to another outlet."""

    def __init__(self, offer: Offer) -> None:
        # The buffer's length is in seconds or, with no nominal rate, in hundreds of samples.
        length = int(min(max(_BUFFERED / (offer.stream.rate or 100), 10), 1e5))
        self.inlet = liblsl.StreamInlet(offer.info, max_buflen=length, recover=False)
        self._stamps = np.zeros(_BLOCK)
        self._values = np.zeros((_BLOCK, offer.stream.count), self.inlet.np_dtype)
        self._pointers = [ctypes.c_void_p(a.ctypes.data) for a in (self._values, self._stamps)]
        self._error = ctypes.c_int()

    def pull(self, timeout: float, *, gather: bool) -> Rows:
        """Wait for a sample or, to ``gather``, for the whole timeout, and return all there is."""
        liblsl.util.handle_error(self._error)
        count = self._pull(_BLOCK if gather else 1, timeout)
        rows = self._take(count)
        if gather or not count or self._error.value or not self.inlet.samples_available():
            return rows
        stamps, values = self._take(self._pull(_BLOCK, 0.0))
        return np.concatenate([rows[0], stamps]), np.concatenate([rows[1], values])

    def _pull(self, most: int, timeout: float) -> int:
        # pull_chunk discards what it has gathered when the outlet closes during the wait. Its C
        # function leaves that in our arrays.
        elements = self.inlet.do_pull_chunk(
            self.inlet.obj,
            *self._pointers,
            ctypes.c_size_t(most * self._values.shape[1]),
            ctypes.c_size_t(most),
            ctypes.c_double(timeout),
            ctypes.byref(self._error),
        )
        if self._error.value:
            return int(np.count_nonzero(self._stamps))
        return elements // self._values.shape[1]

    def _take(self, count: int) -> Rows:
        rows = self._stamps[:count].copy(), self._values[:count].astype(float)
        self._stamps[:count] = 0.0
        return rows
