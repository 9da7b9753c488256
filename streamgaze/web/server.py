"""A web server for this machine's own browser, and for no other site's pages."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web

from streamgaze.errors import StreamgazeError
from streamgaze.threads import spawn
from streamgaze.web.rendering import STATIC

_LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 65_536
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Windows takes these from the registry, where scripts are often plain text.
_TYPES = {".css": "text/css", ".js": "text/javascript"}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class LocalServer:
    """Serves the HTML ``page`` at ``url``, with the styles and scripts, on a thread of its own.

    ``port`` must be free; without one, ``usual_port`` is tried and then any other. ``failures``
    are those of the output that it serves.
    """

    def __init__(
        self,
        page: str,
        routes: Iterable[web.RouteDef],
        port: int | None = None,
        usual_port: int = 0,
        failures: list[str] | None = None,
    ) -> None:
        listener = _listen(port, usual_port)
        self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        app = web.Application(middlewares=[_guard], client_max_size=_MAX_REQUEST_BYTES)
        for path in STATIC.iterdir():
            if path.suffix in _TYPES:
                app.router.add_get(
                    f"/{path.name}", _text(path.read_text("utf-8"), _TYPES[path.suffix])
                )
        app.add_routes([web.get("/", _text(page, "text/html")), *routes])
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = spawn(lambda: self._run(app, listener), f"Serving {self.url}", failures)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _run(self, app: web.Application, listener: socket.socket) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._serve(app, listener))

    async def _serve(self, app: web.Application, listener: socket.socket) -> None:
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._closing.wait()
        await runner.cleanup()


async def json_fields(request: web.Request, **kinds: type) -> list[Any]:
    """The named fields of a JSON request, each of its given type."""
    try:
        body = await request.json()
        if all(isinstance(body[name], kind) for name, kind in kinds.items()):
            return [body[name] for name in kinds]
    except (ValueError, LookupError, TypeError):
        pass
    raise StreamgazeError(f"Send a JSON object with {', '.join(kinds)}.")


def _listen(port: int | None, usual_port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, usual_port if port is None else port))
    except (OSError, OverflowError):
        if port is None:
            return _listen(0, usual_port)
        raise StreamgazeError(
            f"Port {port} is in use or not allowed. Choose another, or 0 for any free one."
        ) from None


def _text(text: str, content_type: str) -> Handler:
    async def serve(request: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type)

    return serve


def _is_our_own(request: web.Request) -> bool:
    """The host name gives away a rebound domain; the other two, a request from another page."""
    own = f"http://{request.headers.get('Host', '')}"
    try:
        host = urlsplit(own).hostname
    except ValueError:
        return False
    return (
        host in (_LOOPBACK, "localhost")
        and request.headers.get("Origin", own) == own
        and request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    )


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _is_our_own(request):
        raise web.HTTPForbidden(
            text="streamgaze refuses requests from other sites. "
            "Paste the address it printed into the address bar."
        )
    try:
        response = await handler(request)
    except StreamgazeError as error:
        response = web.Response(status=400, text=str(error))
    response.headers.update(_HEADERS)
    return response
