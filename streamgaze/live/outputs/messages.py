"""What the publishing outputs share: addresses, names, and the JSON that they send."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from streamgaze.errors import StreamgazeError

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Change

LOOPBACK = "127.0.0.1"
PORTS = {"ws": 8766, "udp": 8767, "osc": 9000}
SHORTEST_TOKEN = 16


class Target(NamedTuple):
    """Where a WebSocket listens, or where datagrams go."""

    scheme: str
    host: str
    port: int
    token: str | None = None

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"


def target(text: str) -> Target:
    """From ``ws``, ``udp`` or ``osc``, each with an optional ``://HOST:PORT``."""
    try:
        parts = urlsplit(text if "://" in text else f"{text}://")
        scheme, host = parts.scheme, parts.hostname or LOOPBACK
        port = PORTS[scheme] if parts.port is None else parts.port
        token = re.fullmatch(rf"token=([\w-]{{{SHORTEST_TOKEN},}})", parts.query, re.ASCII)
        allowed = True if scheme == "ws" and token else not parts.query
        plain = re.fullmatch(r"[\w.-]+", host) and not parts.path.strip("/")
        if scheme in PORTS and plain and allowed and (port or scheme == "ws"):
            return Target(scheme, host, port, token[1] if token else None)
    except (ValueError, KeyError):
        pass
    raise StreamgazeError(
        f"Cannot publish to {text!r}. Use lsl, pupil, ws, udp or osc. The last three take an "
        "address, as in udp://192.168.1.20:8767 or ws://:8800, and ws a ?token= of at least "
        f"{SHORTEST_TOKEN} letters and digits."
    )


def as_json(kind: str, event: Prediction | Change) -> str:
    """Its ``to_dict``, with its ``type`` and the Unix time at which it was ``sent``."""
    return json.dumps({"type": kind, **event.to_dict(), "sent": time.time()})


def numbered(name: str, sources: Sequence[str]) -> dict[str, str]:
    """What each source is published as: ``name`` or, among several, ``name_1`` and so on."""
    several = len(sources) > 1
    return {url: f"{name}_{k}" if several else name for k, url in enumerate(sources, 1)}
