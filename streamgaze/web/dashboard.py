"""The live dashboard: an output of the loop, and the routes that its page asks."""

from __future__ import annotations

import asyncio
import base64
import itertools
import threading
import uuid
from typing import TYPE_CHECKING, Any

import numpy as np
from aiohttp import web

from streamgaze.errors import StreamgazeError
from streamgaze.features import IMAGE_SIZE, Inputs, its_images
from streamgaze.live.outputs import Output
from streamgaze.web.history import MAX_LABEL, History
from streamgaze.web.server import STATIC, LocalServer, json_fields

if TYPE_CHECKING:
    from streamgaze.live.monitoring import Monitor
    from streamgaze.live.status import Status
    from streamgaze.models import Prediction
    from streamgaze.pipeline.triggers import Change
    from streamgaze.sources import Chunk, Source
    from streamgaze.windows import Window

USUAL_PORT = 8765
_SHADES = np.array([[11, 14, 20, 255], [88, 72, 170, 255], [255, 240, 170, 255]])
"""RGBA for image values of -1, 0 and 1."""


class Dashboard(Output):
    """Serves the page at ``url`` until it is closed. Without ``port``, 8765 or any free one."""

    def __init__(self, monitor: Monitor, port: int | None = None) -> None:
        self._monitor = monitor
        self._run = uuid.uuid4().hex
        self._serials = itertools.count(1)
        self._adding = threading.Lock()
        self._histories = {source: History(self._serials) for source in monitor.sources}
        self._pupil_mm: dict[str, bool] = {}
        self._classes = monitor.model.recipe.classes
        routes = [
            web.get("/news", self._news),
            web.get("/images", self._images),
            web.post("/baseline", self._baseline),
        ]
        self._server = LocalServer(STATIC / "dashboard.html", routes, port, USUAL_PORT)
        self.url = self._server.url

    def connected(self, source: Source) -> None:
        self._pupil_mm[source.url] = source.tracker.pupil_mm

    def gaze(self, source: str, chunk: Chunk) -> None:
        with self._adding:
            self._histories[source].add_gaze(chunk)

    def prediction(self, prediction: Prediction) -> None:
        odds = prediction.probabilities
        row = (prediction.time, odds and round(odds[self._classes[-1]], 3), prediction.window)
        with self._adding:
            self._histories[prediction.source].add("predictions", *row)

    def change(self, change: Change) -> None:
        with self._adding:
            self._histories[change.source].add("states", change.time, change.state)

    def close(self) -> None:
        self._server.close()

    async def _news(self, request: web.Request) -> web.Response:
        after = request.query.get("after", "0")
        if not (after.isdecimal() and len(after) < 18):
            raise StreamgazeError("`after` must be the cursor of an earlier answer, or 0.")
        with self._adding:  # so that every entry with a lower number is in its history
            cursor = next(self._serials)
        monitor = self._monitor
        settings = {
            "model": monitor.model_name,
            "window": monitor.trigger.window,
            "threshold": monitor.smoothing.threshold,
            "step": monitor.step,
            "classes": self._classes,
        }
        sources = [
            self._describe(status) | self._histories[status.source].news(int(after), cursor)
            for status in monitor.status()
        ]
        return web.json_response(
            {"run": self._run, "cursor": cursor, "settings": settings, "sources": sources}
        )

    def _describe(self, status: Status) -> dict[str, Any]:
        lengths = sorted(status.predictions, key=lambda length: length == status.window)
        latest = status.predictions[lengths[-1]] if lengths else None
        owner = self._monitor.model.participant
        return vars(status) | {
            "latest": latest and latest.to_dict(),
            "marker": status.marker and status.marker.label[:MAX_LABEL],
            "owner": owner if owner != self._monitor.participants.get(status.source) else None,
            "pupil_mm": self._pupil_mm.get(status.source, False),
        }

    async def _images(self, request: web.Request) -> web.Response:
        windows = self._monitor.last_windows(self._known(request.query.get("source", "")))
        if not windows:
            raise StreamgazeError("There is no full window yet.")
        return web.json_response(await asyncio.to_thread(_pictures, windows[max(windows)]))

    async def _baseline(self, request: web.Request) -> web.Response:
        (source,) = await json_fields(request, source=str)
        self._monitor.start_baseline(self._known(source))
        return web.json_response({})

    def _known(self, source: str) -> str:
        if source not in self._histories:
            raise StreamgazeError(f"There is no source {source!r}.")
        return source


def _pictures(window: Window) -> list[dict[str, Any]]:
    images = its_images(window)
    shaded = np.stack([np.interp(images, (-1, 0, 1), shade) for shade in _SHADES.T], axis=-1)
    return [
        {"name": name, "size": IMAGE_SIZE, "rgba": base64.b64encode(pixels.tobytes()).decode()}
        for name, pixels in zip(Inputs().images, shaded.astype(np.uint8))
    ]
