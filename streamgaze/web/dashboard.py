"""The live dashboard: an output of the loop, and the routes that its page asks."""

from __future__ import annotations

import asyncio
import base64
import itertools
import math
import threading
import uuid
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
from aiohttp import web

from streamgaze.errors import StreamgazeError
from streamgaze.features import IMAGE_SIZE, Inputs, its_images
from streamgaze.gaze import LEFT_X, RIGHT_X, Tracker
from streamgaze.live.outputs import ENDED, Output
from streamgaze.web.glance import glance
from streamgaze.web.history import MAX_LABEL, History
from streamgaze.web.rendering import render
from streamgaze.web.server import LocalServer, json_fields
from streamgaze.web.traces import TRACE_RATE, chart_settings, traces

if TYPE_CHECKING:
    from streamgaze.live.monitoring import Monitor
    from streamgaze.live.status import Status
    from streamgaze.models import Prediction
    from streamgaze.sources import Chunk, Source
    from streamgaze.windows import Window

USUAL_PORT = 8765
_PAUSE = 0.15
"""Seconds for which an answer is held back, which sets the pace of the page."""
_TRACED_FOR = 2.0
_SHADES = np.array([[11, 14, 20, 255], [88, 72, 170, 255], [255, 240, 170, 255]])
"""RGBA for image values of -1, 0 and 1."""


class Dashboard(Output):
    """Serves the page at ``url`` until it is closed. Without ``port``, 8765 or any free one."""

    shows_gaze = True

    def __init__(self, monitor: Monitor, port: int | None = None) -> None:
        self._monitor = monitor
        self._run = uuid.uuid4().hex
        self._serials = itertools.count(1)
        self._adding = threading.Lock()
        self._histories = {source: History(self._serials) for source in monitor.sources}
        self._sources: dict[str, Source] = {}
        self._traced: dict[str, float] = {}  # when a page last asked for each source's gaze
        routes = [
            web.get("/news", self._news),
            web.get("/images", self._images),
            web.post("/baseline", self._baseline),
            web.post("/note", self._note),
        ]
        page = render("dashboard.html", longest_note=MAX_LABEL)
        self._server = LocalServer(page, routes, port, USUAL_PORT, self.failures)
        self.url = self._server.url

    def connected(self, source: Source) -> None:
        self._sources[source.url] = source

    def gaze(self, source: str, chunk: Chunk) -> None:
        with self._adding:
            self._histories[source].add_gaze(chunk)

    def prediction(self, prediction: Prediction) -> None:
        pipeline = self._monitor.pipeline(prediction.source)
        traced = monotonic() - self._traced.get(prediction.source, -math.inf) < _TRACED_FOR
        with self._adding:
            self._histories[prediction.source].add_prediction(prediction, pipeline, traced)

    def close(self) -> None:
        self._server.close()

    async def _news(self, request: web.Request) -> web.Response:
        """What has happened since the cursor ``after``, with the gaze of the source ``traced``."""
        after = request.query.get("after", "0")
        if not (after.isdecimal() and len(after) < 18):
            raise StreamgazeError("`after` must be the cursor of an earlier answer, or 0.")
        await asyncio.sleep(_PAUSE)
        with self._adding:  # so that every row with a lower number is in its history
            cursor = next(self._serials)
        monitor, statuses = self._monitor, self._monitor.status()
        wearers = [
            self._describe(status)
            | self._describe_gaze(status.source, status.source == request.query.get("traced"))
            | self._histories[status.source].news(int(after), cursor)
            for status in statuses
        ]
        recording, first = statuses[0].recording, monitor.pipeline(monitor.sources[0])
        return web.json_response(
            {
                "run": self._run,
                "cursor": cursor,
                "model": monitor.model_name,
                "reference": first.settings.get("reference"),
                "takes_baseline": bool(monitor.model.baseline),
                "recording": recording and Path(recording).name,
                "unwritten": statuses[0].recording_problem,
                "settings": chart_settings(first),
                "wearers": wearers,
            }
        )

    def _describe(self, status: Status) -> dict[str, Any]:
        monitor, source = self._monitor, status.source
        origin = self._histories[source].origin
        classes = monitor.model.recipe.classes
        return glance(
            status, monitor.latest(source), classes, monitor.pipeline(source).smoothing
        ) | {
            "source": source,
            "name": status.participant or source,
            "description": " · ".join(dict.fromkeys(filter(None, [source, status.description]))),
            "simulated": status.simulated,
            "trigger": status.state,
            "rate": status.rate,
            "skipped": status.skipped,
            "marker": status.marker and status.marker.label[:MAX_LABEL],
            "now": 0.0 if origin is None else monitor.now(source) - origin,
        }

    def _describe_gaze(self, source: str, traced: bool) -> dict[str, Any]:
        tracker = self._sources[source].tracker if source in self._sources else Tracker()
        time, samples = self._histories[source].recent_gaze()
        both = len(time) and not tracker.combined
        eyes = np.isfinite(samples[:, [LEFT_X, RIGHT_X]]).mean(axis=0).tolist() if both else None
        if not traced:
            return {"eyes": eyes}
        self._traced[source] = monotonic()
        group = {"group": self._histories[source].group}
        return {"eyes": eyes, "traces": traces(time, samples, tracker, TRACE_RATE) | group}

    async def _images(self, request: web.Request) -> web.Response:
        windows = self._monitor.last_windows(self._known(request.query.get("source", "")))
        if not windows:
            raise StreamgazeError("There is no full window yet.")
        return web.json_response(await asyncio.to_thread(_pictures, windows[max(windows)]))

    async def _baseline(self, request: web.Request) -> web.Response:
        source, cancel = await json_fields(request, source=str, cancel=bool)
        act = self._monitor.cancel_baseline if cancel else self._monitor.start_baseline
        act(self._known(source))
        return web.json_response({})

    async def _note(self, request: web.Request) -> web.Response:
        """A marker for one source, or for all where none is named."""
        source, text = await json_fields(request, source=str, text=str)
        if not 0 < len(text.strip()) <= MAX_LABEL:
            raise StreamgazeError(f"A note has 1 to {MAX_LABEL} characters.")
        if not self._monitor.mark(f"note: {text.strip()}", self._known(source) if source else None):
            raise StreamgazeError(ENDED)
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
