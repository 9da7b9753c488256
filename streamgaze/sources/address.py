"""Source addresses, and what to say when nothing is at one."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from streamgaze.errors import StreamgazeError

NOTHING_FOUND = (
    "A firewall can hide a tracker, and campus Wi-Fi often blocks discovery: allow Python through "
    "the firewall, and connect by address (pupil://HOST, neon://HOST, or for LSL the tracker's "
    "address under KnownPeers in lsl_api.cfg)."
)
_RESERVED = '%?"$`!\\'
_DEFAULTS = {"pupil": ("127.0.0.1", 50020), "neon": ("neon.local", 8080)}


class Endpoint(NamedTuple):
    """Where Pupil Remote or a Companion phone listens."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Selector(NamedTuple):
    """What an LSL stream must be called and where it must come from. Empty matches anything."""

    name: str = ""
    host: str = ""
    id: str = ""
    uid: str = ""

    @property
    def url(self) -> str:
        """Safe to print, and to paste between double quotes."""
        name = "".join(quote(c) if c in _RESERVED or not c.isprintable() else c for c in self.name)
        pairs = zip(self._fields[1:], self[1:])
        query = "&".join(f"{key}={quote(value, safe='@/:')}" for key, value in pairs if value)
        return f"lsl://{name}{'?' if query else ''}{query}"


def parse(url: str) -> tuple[str, Endpoint | Selector]:
    """The protocol of a source address, and what follows it."""
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if separator and scheme == "lsl":
        return scheme, select(rest)
    if separator and scheme in _DEFAULTS:
        return scheme, _endpoint(scheme, url)
    raise StreamgazeError(
        f"{url} is not a live source. Use pupil://HOST[:PORT], neon://HOST[:PORT] or lsl://[NAME]. "
        "`streamgaze check` lists what is reachable, and `streamgaze predict` reads files."
    )


def _endpoint(scheme: str, url: str) -> Endpoint:
    surface_in(url)  # refuses any other query
    host, port = _DEFAULTS[scheme]
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or host, port if parts.port is None else parts.port
        if port and re.fullmatch(r"[\w.-]+", host) and not parts.path.strip("/"):
            return Endpoint(host, port)
    except ValueError:
        pass
    raise StreamgazeError(
        f"{url} is not a valid address. Use {scheme}://HOST or {scheme}://HOST:PORT, with a host "
        "name or an IPv4 address, and a port from 1 to 65535."
    )


def surface_in(url: str) -> str | None:
    """The name in ``pupil://HOST?surface=NAME``, or None for an address that names none."""
    query = url.partition("?")[2]
    key, _, name = query.partition("=")
    if query and not (url.lower().startswith("pupil:") and key == "surface" and name):
        raise StreamgazeError(
            f"{url}: cannot select by {query!r}. Use pupil://HOST?surface=NAME for one of Pupil "
            "Capture's surfaces. A Neon's gaze on a screen comes as an LSL stream."
        )
    return unquote(name) or None


def select(text: str) -> Selector:
    """From ``NAME?host=HOST&id=SOURCE_ID``, where every part is optional."""
    name, _, query = text.partition("?")
    fields = {"name": unquote(name)}
    for pair in filter(None, query.split("&")):
        key, _, value = pair.partition("=")
        key = {"source_id": "id", "hostname": "host"}.get(key, key)
        if key not in Selector._fields[1:] or not value:
            raise StreamgazeError(
                f"lsl://{text}: cannot select by {pair!r}. Use host=, id= or uid=, as in "
                '"lsl://NAME?host=HOST&id=SOURCE_ID". Write a ? in a name as %3F.'
            )
        fields[key] = unquote(value)
    return Selector(**fields)
