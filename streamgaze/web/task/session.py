"""The guided task: it hands blocks to the page, and labels the recording with those done well."""

import logging
import math
import os
import threading
import webbrowser
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

from aiohttp import web

from streamgaze import threads
from streamgaze.errors import StreamgazeError
from streamgaze.live.acquisition import Acquisition
from streamgaze.live.outputs import Output
from streamgaze.sources import Chunk, Source
from streamgaze.web.rendering import render
from streamgaze.web.server import LocalServer, json_fields
from streamgaze.web.task.labelling import FAULTS, STREAM, TaskRecorder, opening_markers
from streamgaze.web.task.panel import COLUMNS
from streamgaze.web.task.problems import Problem, Problems, Task, plan
from streamgaze.web.task.texts import TaskTexts, load_texts
from streamgaze.web.task.tracking import RECENT, Tracking

log = logging.getLogger(__name__)

CUE_SECONDS = 3.0
"""For how long the problem is shown before its block starts."""
MAX_ANSWER = 80
_BETWEEN_BLOCKS = 12.0
"""Seconds allowed for the instruction and the answer, in saying how long it all takes."""


class Session(Output):
    """Serves the task at ``url``, for the one source of ``live``. ``invite`` is given that address.

    A block is labelled once its answer is in. One with a wrong answer or a poor signal stays
    unlabelled, and its task comes again at the end, up to half as many times as there are blocks.
    A pair of practice blocks comes first; each is repeated once if it fails.
    """

    def __init__(
        self,
        live: Acquisition,
        invite: Callable[[str], object],
        texts: TaskTexts,
        rounds: int,
        seconds: float,
        port: int | None = None,
    ) -> None:
        self.finished = threading.Event()
        self.labelled: Counter[str] = Counter()
        """How many blocks of each label count."""
        self._live, self._invite, self._texts, self._seconds = live, invite, texts, seconds
        random = Random()
        self._problems, self._tracking = Problems(texts, random), Tracking()
        self._waiting = deque(plan(rounds, random))
        self._practice = deque(sorted(plan(1, random)[:2]))
        self._practised: set[Task] = set()
        self._repeats = len(self._waiting) // 2
        self._done = self._issued = 0
        self._problem: Problem | None = None
        self._edges: list[float] = []
        blocks = len(self._practice) + len(self._waiting)
        minutes = math.ceil(blocks * (CUE_SECONDS + seconds + _BETWEEN_BLOCKS) / 60)
        page = render("task.html", texts=texts, minutes=minutes, longest=MAX_ANSWER)
        routes = [
            web.get("/status", self._status),
            web.post("/next", self._next),
            web.post("/start", self._start),
            web.post("/edge", self._edge),
            web.post("/answer", self._answer),
        ]
        self._server = LocalServer(page, routes, port, failures=self.failures)
        self.url = self._server.url

    def connected(self, source: Source) -> None:
        self._invite(self.url)

    def gaze(self, source: str, chunk: Chunk) -> None:
        self._tracking.add(chunk)

    def close(self) -> None:
        self._server.close()

    @property
    def _task(self) -> Task:
        return (self._practice or self._waiting)[0]

    async def _status(self, request: web.Request) -> web.Response:
        now = self._live.now()
        return web.json_response({"tracking": self._tracking.held(now - RECENT, now)})

    async def _next(self, request: web.Request) -> web.Response:
        """What the instruction screen shows. A page that is loaded again starts its block again."""
        self._forget_block()
        if not self._waiting:
            return web.json_response(None)
        return web.json_response(
            {
                "id": self._issued,
                "label": self._task.label,
                "practice": bool(self._practice),
                "number": self._done + 1,
                "of": self._done + len(self._waiting),
                "texts": self._texts.tasks[str(self._task)],
            }
        )

    async def _start(self, request: web.Request) -> web.Response:
        await self._about_this_block(request)
        self._problem = problem = self._problems.draw(self._task)
        return web.json_response(
            {
                "given": problem.given,
                "panel": problem.panel,
                "columns": COLUMNS,
                "cue_seconds": CUE_SECONDS,
                "seconds": self._seconds,
            }
        )

    async def _edge(self, request: web.Request) -> web.Response:
        """The cue has just gone, or the panel has."""
        await self._about_this_block(request)
        self._edges.append(self._live.now())
        self._tracking.keep_from = self._edges[0]
        return web.json_response({})

    async def _answer(self, request: web.Request) -> web.Response:
        kinds = {"number": str, "text": str, "gave_up": bool, "watched": bool}
        number, text, gave_up, watched = await self._about_this_block(request, **kinds)
        if self._problem is None or len(self._edges) != 2:
            raise StreamgazeError("This block has not been shown.")
        numbers = self._problems.numbers(number[:MAX_ANSWER])
        if number and not (numbers or gave_up):
            return web.json_response({"retype": "no_number"})
        failed = {
            "signal": not self._tracking.held(*self._edges),
            "hidden": not watched,
            "gave_up": gave_up,
            "wrong": not self._problem.accepts(numbers, text[:MAX_ANSWER]),
        }
        fault = next((name for name in failed if failed[name]), None)
        example = self._problem.example
        feedback = self._close_practice(fault) if self._practice else self._close_block(fault)
        self._forget_block()
        if not self._waiting:
            self.finished.set()
        return web.json_response(
            {"feedback": feedback, "answer": example, "last": not self._waiting}
        )

    async def _about_this_block(self, request: web.Request, **kinds: type) -> list[Any]:
        issued, *fields = await json_fields(request, id=int, **kinds)
        if issued != self._issued or not self._waiting:
            raise StreamgazeError(self._texts.screens["other_tab"])
        return fields

    def _close_practice(self, fault: str | None) -> list[str]:
        """Returns the names of the texts that tell the participant how it went."""
        task = self._task
        self._mark(f"practice {task}")
        log.info("Practice, %s: %s", task, FAULTS[fault].words if fault else "good")
        feedback = [fault or "good", *["example"] * (fault in ("wrong", "gave_up"))]
        if fault and task not in self._practised:
            self._practised.add(task)
            return [*feedback, "practice_again"]
        self._practice.popleft()
        return feedback if self._practice else [*feedback, "practice_over"]

    def _close_block(self, fault: str | None) -> list[str]:
        """Likewise."""
        task, feedback = self._waiting.popleft(), [fault or "good"]
        self._mark(*opening_markers(task, fault))
        self.labelled[task.label] += not fault
        if fault and self._repeats:
            self._repeats -= 1
            self._waiting.append(task)
            feedback.append("again")
        self._done += 1
        outcome = FAULTS[fault].words if fault else "good"
        log.info(
            "Block %d of %d, %s: %s", self._done, self._done + len(self._waiting), task, outcome
        )
        return feedback

    def _mark(self, *labels: str) -> None:
        start, end = self._edges
        for label, time in [*((label, start) for label in labels), ("end", end)]:
            self._live.mark(label, time=time, stream=STREAM)

    def _forget_block(self) -> None:
        self._issued += 1
        self._problem, self._edges, self._tracking.keep_from = None, [], math.inf


def open_task(
    live: Acquisition,
    recording: Path,
    browser: bool | Callable[[str], object],
    texts: str | os.PathLike[str] | None,
    rounds: int,
    seconds: float,
    port: int | None,
) -> Session:
    """Give ``live`` the task and its recorder, which it closes when it stops."""
    if not (rounds in range(1, 21) and 5 <= seconds <= 60):
        raise StreamgazeError("The task takes 1 to 20 rounds, of blocks from 5 to 60 s.")

    def invite(url: str) -> None:
        log.info("Calibration task: %s", url)
        if browser:
            show = browser if callable(browser) else webbrowser.open
            threads.spawn(lambda: show(url), "Opening the browser", session.failures)

    try:
        live.add_output(TaskRecorder(recording))
        session = Session(live, invite, load_texts(texts), int(rounds), seconds, port)
        live.add_output(session)
    except BaseException:
        live.stop()
        raise
    return session
