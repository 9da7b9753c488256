"""Predictions and changes for web pages and game engines, and their markers in return."""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import json
import logging
import re
import secrets
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from aiohttp import web

from streamgaze import threads
from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import ENDED, Output
from streamgaze.live.outputs.messages import LOOPBACK, as_json, target
from streamgaze.sources.base import MAX_LABEL

if TYPE_CHECKING:
    from streamgaze.live.outputs import LiveRun
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Change

log = logging.getLogger(__name__)

STREAM = "websocket"
"""The marker stream that clients write to."""
MAX_CLIENTS = 64
MAX_BACKLOG = 4096
"""Messages that may wait for one client before it is disconnected."""
MAX_MESSAGE_BYTES = 65_536

_FAREWELL = 0.5
_USAGE = 'Send {"marker": "TEXT"}, with "source": an address or a participant to mark only one.'


class WebSocketPublisher(Output):
    """Serves at ``url`` on a thread of its own, so that no client holds up the run.

    Programs on this machine get in freely. A web page needs the token in ``url`` or one of the
    ``origins``, and anything on another machine needs the token.

    Args:
        monitor: Takes the markers.
        address: ``ws`` for port 8766 of this machine, or ``ws://HOST:PORT?token=TOKEN``, where
            each part is optional. Port 0 is any free one.
        origins: Sites whose pages need no token, such as ``https://lab.example.org``.
    """

    def __init__(
        self, monitor: LiveRun, address: str = "ws", origins: Iterable[str] | str = ()
    ) -> None:
        self._monitor, wanted = monitor, target(address)
        self._origins = set(map(_origin, [origins] if isinstance(origins, str) else origins))
        self._token = wanted.token or secrets.token_urlsafe(16)
        try:
            listener = socket.create_server((wanted.host, wanted.port))
        except (OSError, TypeError):
            raise StreamgazeError(
                f"Cannot serve {wanted}: the port is in use, or the host is not this machine. "
                f"Give another, as in --publish ws://:{wanted.port + 10}."
            ) from None
        port = listener.getsockname()[1]
        host = socket.gethostname() if wanted.host == "0.0.0.0" else wanted.host
        self.url = f"ws://{host}:{port}/?token={self._token}"
        # Some libraries name the server as their origin. No page has it, as none is served here.
        self._origins |= {f"http://{name}:{port}" for name in (LOOPBACK, "localhost")}
        self._clients: dict[asyncio.Queue[str | None], web.BaseRequest] = {}
        self._refused = False
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threads.spawn(lambda: self._run(listener), "The WebSocket", self.failures)
        log.info("WebSocket: %s", self.url)

    def prediction(self, prediction: Prediction) -> None:
        if self._clients:
            self._loop.call_soon_threadsafe(self._broadcast, as_json("prediction", prediction))

    def change(self, change: Change) -> None:
        if self._clients:
            self._loop.call_soon_threadsafe(self._broadcast, as_json("change", change))

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self, listener: socket.socket) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        quiet = logging.Logger(__name__, logging.CRITICAL)  # bytes that are not HTTP are no news
        server = web.Server(self._attend, access_log=None, logger=quiet)
        runner = web.ServerRunner(server, shutdown_timeout=_FAREWELL)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._closing.wait()
        self._broadcast(None)
        deadline = self._loop.time() + _FAREWELL
        while self._clients and self._loop.time() < deadline:
            await asyncio.sleep(0.01)
        for outbox in list(self._clients):
            self._disconnect(outbox)
        await runner.cleanup()

    def _broadcast(self, message: str | None) -> None:
        for outbox in list(self._clients):
            self._post(outbox, message)

    def _post(self, outbox: asyncio.Queue[str | None], message: str | None) -> None:
        if outbox.qsize() < MAX_BACKLOG:
            outbox.put_nowait(message)
        elif outbox in self._clients:
            log.warning("A WebSocket client stopped reading, and was disconnected.")
            self._disconnect(outbox)

    def _disconnect(self, outbox: asyncio.Queue[str | None]) -> None:
        if transport := self._clients.pop(outbox).transport:
            transport.abort()

    def _admits(self, request: web.BaseRequest) -> bool:
        token = request.query.get("token", "").encode(errors="replace")
        origin = request.headers.get("Origin")
        nearby = ipaddress.ip_address(request.remote or "0.0.0.0").is_loopback
        return secrets.compare_digest(token, self._token.encode()) or (
            nearby and (origin is None or origin in self._origins)
        )

    async def _attend(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self._admits(request):
            if not self._refused:
                log.warning(
                    "The WebSocket refused %s. Connect to %s, or name a page's site with "
                    "--allow-origin.",
                    ascii(request.headers.get("Origin", request.remote))[:100],
                    self.url,
                )
            self._refused = True
            return web.Response(status=403, text="Use the address that streamgaze printed.")
        if len(self._clients) >= MAX_CLIENTS:
            return web.Response(status=503, text=f"There are {MAX_CLIENTS} clients already.")
        client = web.WebSocketResponse(compress=False, max_msg_size=MAX_MESSAGE_BYTES)
        outbox: asyncio.Queue[str | None] = asyncio.Queue()
        await client.prepare(request)
        self._clients[outbox] = request
        sending = asyncio.create_task(_send_all(client, outbox))
        try:
            async for message in client:
                self._post(outbox, json.dumps(self._take(message.data)))
                await asyncio.sleep(0.001)  # a flood must leave the processor to the gaze
        finally:
            self._clients.pop(outbox, None)
            sending.cancel()
        return client

    def _take(self, data: Any) -> dict[str, Any]:
        """Mark the moment at which a client's message arrived, and return the reply."""
        try:
            message = json.loads(data)
            label, whose = message["marker"], message.get("source")
        except (ValueError, TypeError, LookupError, RecursionError):
            return {"type": "error", "message": _USAGE}
        urls, named = self._monitor.sources, self._monitor.participants
        sources = [url for url in urls if whose in (None, url, named.get(url, url))]
        if not (sources and isinstance(label, str | int | float) and str(label)):
            return {"type": "error", "message": _USAGE}
        label = str(label)[:MAX_LABEL].encode(errors="replace").decode()
        if not self._monitor.mark_arrival(label, sources, STREAM):
            return {"type": "error", "message": ENDED, "marker": label}
        return {"type": "marker", "marker": label}


async def _send_all(client: web.WebSocketResponse, outbox: asyncio.Queue[str | None]) -> None:
    with contextlib.suppress(ConnectionError):
        while (message := await outbox.get()) is not None:
            await client.send_str(message)
        await asyncio.shield(client.close())


def _origin(text: str) -> str:
    """As a browser writes it: with no path, and no port if that is the usual one."""
    site = re.match(r"(https?)://([\w.-]+)(:\d+)?(/|$)", text.strip().lower())
    if not site:
        raise StreamgazeError(
            f"{text!r} is not one site. Give --allow-origin as in https://lab.example.org or "
            "http://localhost:8000. A page opened from a file needs the token."
        )
    scheme, host, port, _ = site.groups("")
    return f"{scheme}://{host}{port * (port != {'http': ':80', 'https': ':443'}[scheme])}"
