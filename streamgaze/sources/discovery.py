"""What can be reached from this machine."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from streamgaze import liblsl
from streamgaze.sources import inlets
from streamgaze.sources.address import Endpoint


class Found(NamedTuple):
    """A tracker or stream that answers."""

    url: str
    kind: str
    """``gaze``, ``markers`` or ``other``."""
    description: str


def reachable(wait: float = 1.0, pupil: str = "127.0.0.1:50020") -> list[Found]:
    """Pupil Capture at ``pupil``, and the Companion phones and LSL streams on the network.

    The environment variable ``STREAMGAZE_NO_MDNS`` leaves out the search for phones.
    Without liblsl there are no LSL streams.
    """
    host, _, port = pupil.rpartition(":")
    with ThreadPoolExecutor() as pool:
        searches = [pool.submit(_capture, Endpoint(host, int(port)))]
        if not os.environ.get("STREAMGAZE_NO_MDNS"):
            searches.append(pool.submit(asyncio.run, _phones(wait)))
        if liblsl.is_available():
            searches.append(pool.submit(_streams, wait))
    return [found for search in searches for found in search.result()]


def _capture(address: Endpoint) -> list[Found]:
    from streamgaze.sources.pupil_remote import Remote

    remote = Remote(address)
    version = remote.backbone() and remote.ask(b"v")
    remote.close()
    return [Found(f"pupil://{address}", "gaze", f"Pupil Capture {version}")] if version else []


async def _phones(wait: float) -> list[Found]:
    from pupil_labs.realtime_api import discover_devices

    try:
        phones = [phone async for phone in discover_devices(wait) if phone.addresses]
    except (OSError, RuntimeError):  # no network interface can send multicast
        return []
    names = {f"neon://{p.addresses[0]}:{p.port}": p.name.split(":")[1] for p in phones}
    return [Found(url, "gaze", f"Companion phone {name!r}") for url, name in names.items()]


def _streams(wait: float) -> list[Found]:
    offers = inlets.search(wait)
    return [Found(o.selector(offers).url, _kind(o), f"LSL stream {o.stream}") for o in offers]


def _kind(offer: inlets.Offer) -> str:
    if offer.stream.is_markers:
        return "markers"
    return "gaze" if offer.stream.suggests_gaze else "other"
