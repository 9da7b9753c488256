"""The guided task: it hands blocks to the page, and labels the recording with those done well."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from random import Random
from time import perf_counter
from typing import Any, NamedTuple

from aiohttp import web

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import SILENCE, Marker, is_valid
from streamgaze.live.outputs import Output
from streamgaze.sources import Chunk, Source
from streamgaze.web.server import LocalServer, json_fields
from streamgaze.web.task.problems import make_problem, plan

log = logging.getLogger(__name__)

STREAM = "calibration"
MIN_VALID = 0.5
_PAGE = Path(__file__).parent / "static" / "task.html"
_RECENT_SECONDS = 2.0


class _Reading(NamedTuple):
    """The signal up to one moment."""

    time: float
    """On the source's clock."""
    arrived: float
    samples: int
    valid: int
    restarts: int


class Session(Output):
    """Serves the task at ``url``. ``mark`` records a marker; ``invite`` runs once connected.

    A block is labelled once its answer is in. One with a wrong answer or a poor signal stays
    unlabelled, and its task comes again at the end, up to half as many times as there are blocks.
    """

    def __init__(
        self,
        mark: Callable[[Marker], object],
        invite: Callable[[], object],
        rounds: int,
        seconds: float,
        port: int | None = None,
    ) -> None:
        self._invite = invite
        self.finished = threading.Event()
        self._mark, self._seconds, self._random = mark, seconds, Random()
        self._waiting = deque(plan(rounds, self._random))
        self._repeats = len(self._waiting) // 2
        self._done = self._issued = 0
        self._trial = make_problem(*self._waiting[0], self._random)
        self._edges: list[_Reading] = []
        self._recent: deque[_Reading] = deque()
        self._result: list[str] | None = None
        self._result_seen = threading.Event()
        routes = [
            web.get("/status", self._status),
            web.post("/next", self._next),
            web.post("/edge", self._edge),
            web.post("/answer", self._answer),
        ]
        self._server = LocalServer(_PAGE, routes, port)
        self.url = self._server.url

    def connected(self, source: Source) -> None:
        self._invite()

    def gaze(self, source: str, chunk: Chunk) -> None:
        if not len(chunk.time):
            return
        last = self._recent[-1] if self._recent else _Reading(0, 0, 0, 0, 0)
        samples, valid = last.samples + len(chunk.time), int(is_valid(chunk.samples).sum())
        counts = (samples, last.valid + valid, last.restarts + chunk.restarted)
        self._recent.append(_Reading(float(chunk.time[-1]), chunk.arrived, *counts))
        while self._recent[0].arrived < chunk.arrived - _RECENT_SECONDS:
            self._recent.popleft()

    def show_result(self, lines: list[str]) -> None:
        """Give the page a moment to fetch the outcome."""
        self._result = lines
        self._result_seen.wait(3)

    def stop_serving(self) -> None:
        """The page outlives the recording, which is closed before the fitting."""
        self._server.close()

    async def _status(self, request: web.Request) -> web.Response:
        if self._result is not None:
            self._result_seen.set()
        recent = self._recent.copy()
        signal = _valid_share(recent[0], recent[-1]) if self._arriving() else None
        return web.json_response({"signal": signal, "needed": MIN_VALID, "result": self._result})

    async def _next(self, request: web.Request) -> web.Response:
        """A fresh trial each time, so that a page that is loaded again starts its block again."""
        if not self._waiting:
            return web.json_response(None)
        self._trial = trial = make_problem(*self._waiting[0], self._random)
        self._issued, self._edges = self._issued + 1, []
        shown = {
            name: getattr(trial, name) for name in ("panels", "hint", "instruction", "question")
        }
        progress = {"number": self._done + 1, "of": self._done + len(self._waiting)}
        return web.json_response(shown | progress | {"id": self._issued, "seconds": self._seconds})

    async def _edge(self, request: web.Request) -> web.Response:
        """The panels have just appeared, or just gone."""
        await self._about_this_trial(request)
        if self._recent:
            self._edges.append(self._recent[-1])
        return web.json_response({})

    async def _answer(self, request: web.Request) -> web.Response:
        answer, watched = await self._about_this_trial(request, answer=str, watched=bool)
        fault = self._fault(answer, watched)
        trial, task = self._trial, self._waiting.popleft()
        name = f"{trial.label}/{trial.kind}"
        if len(self._edges) == 2:
            start, end = self._edges
            for label in [f"rejected {name}: {fault}"] if fault else [name, trial.label]:
                self._mark(Marker(start.time, label, STREAM))
            self._mark(Marker(end.time, "end", STREAM))
        repeated = bool(fault and self._repeats)
        if repeated:
            self._repeats -= 1
            self._waiting.append(task)
        self._done, self._issued = self._done + 1, self._issued + 1
        total = self._done + len(self._waiting)
        log.info("Block %d of %d, %s: %s", self._done, total, name, fault or "good")
        if not self._waiting:
            self.finished.set()
        return web.json_response({"fault": fault, "repeated": repeated})

    async def _about_this_trial(self, request: web.Request, **kinds: type) -> list[Any]:
        issued, *fields = await json_fields(request, id=int, **kinds)
        if issued != self._issued or not self._waiting:
            raise StreamgazeError("The task has gone on in another tab. Close this one.")
        return fields

    def _arriving(self) -> bool:
        return bool(self._recent) and perf_counter() - self._recent[-1].arrived < SILENCE

    def _fault(self, answer: str, watched: bool) -> str | None:
        if len(self._edges) != 2 or not self._tracked(*self._edges):
            return "the tracker lost the eyes"
        if not watched:
            return "the page was hidden"
        return None if self._trial.accepts(answer) else "the answer was off"

    def _tracked(self, start: _Reading, end: _Reading) -> bool:
        whole = start.restarts == end.restarts and end.time - start.time >= self._seconds - SILENCE
        return whole and _valid_share(start, end) >= MIN_VALID


def _valid_share(start: _Reading, end: _Reading) -> float:
    return (end.valid - start.valid) / max(end.samples - start.samples, 1)
