"""Live gaze from a tracker's socket, a file a protocol. `devices` says what the data means."""

from collections.abc import Sequence
from importlib import import_module

from streamgaze import liblsl
from streamgaze.devices import Layout
from streamgaze.sources.address import NOTHING_FOUND, parse
from streamgaze.sources.base import Source
from streamgaze.sources.chunk import Chunk
from streamgaze.sources.discovery import Found, reachable

__all__ = [
    "NOTHING_FOUND",
    "Chunk",
    "Found",
    "Source",
    "check_url",
    "is_source",
    "open_source",
    "reachable",
]

# Loaded on demand: the Neon client alone takes most of a second to import.
_PROTOCOLS = {
    "pupil": ("pupil_core", "PupilSource"),
    "neon": ("neon", "NeonSource"),
    "lsl": ("lsl", "LslSource"),
}


def is_source(text: str) -> bool:
    """Whether ``text`` is meant as an address rather than as a file."""
    return "://" in text


def check_url(url: str) -> None:
    """Raise if ``url`` is no source address that works here, without connecting to it."""
    if parse(url)[0] == "lsl":
        liblsl.require()


def open_source(
    url: str,
    *,
    layout: Layout | None = None,
    markers: Sequence[str] = (),
    wait: float = 10.0,
    keep_unread: bool = False,
) -> Source:
    """Connect to ``pupil://HOST[:PORT]``, ``neon://HOST[:PORT]`` or ``lsl://[NAME]``.

    ``layout`` says how to read an LSL stream that does not describe itself. ``markers`` names LSL
    marker streams to follow, beside those of this machine. The tracker has ``wait`` seconds to
    appear. A stream that cannot be turned into degrees is refused, unless ``keep_unread`` asks
    for its rows as they are.
    """
    check_url(url)
    scheme, address = parse(url)
    module, name = _PROTOCOLS[scheme]
    protocol = getattr(import_module(f"{__name__}.{module}"), name)
    source = protocol(url, address, layout or Layout(), markers)
    source.keeps_unread = keep_unread
    return source.start(wait)
