"""What the live loop hands its results to. Nothing here makes the loop wait."""

from __future__ import annotations

import logging
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from streamgaze import threads

if TYPE_CHECKING:
    from streamgaze.devices import Layout
    from streamgaze.gaze import Entry
    from streamgaze.live.status import Status
    from streamgaze.models import Model, Prediction
    from streamgaze.pipeline.triggers import Change
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)
Item = TypeVar("Item")

MAX_QUEUED = 200_000
"""Items kept for a reader that has stalled: seven hours of one source's predictions."""
ENDED = "The run has ended, so this was not stored."
"""The answer to a marker that came too late."""


class LiveRun(Protocol):
    """What an output may ask of the ``Acquisition`` that it serves."""

    sources: list[str]
    participants: dict[str, str]

    def status(self) -> list[Status]: ...

    def mark_arrival(self, label: str, sources: Sequence[str], stream: str) -> bool: ...


class MonitoredRun(LiveRun, Protocol):
    """The same of a ``Monitor``."""

    model: Model

    @property
    def settings(self) -> dict[str, Any]: ...


class Output:
    """Override what you need. Every method but ``close`` runs on the loop and must not block.

    ``source`` is the address that ``Prediction.source`` holds. Times are on the run's clock, which
    is the source's own, run on through any jump; the ``lsl_offset`` of the last chunk takes them
    to this machine's LSL clock. A prediction or a change is on it at ``time + shift``.
    """

    shows_gaze = False
    """Whether somebody watches the gaze as it comes. Otherwise it may wait for the next window."""

    @cached_property
    def failures(self) -> list[str]:
        """What went wrong on its own threads. The run raises this when it stops."""
        return []

    def expect(self, wearers: Mapping[str, str | None], layout: Layout) -> None:
        """The sources in the order that they were given, with their wearers. This comes first."""

    def connected(self, source: Source) -> None:
        """A source was found. This comes before its first chunk."""

    def gaze(self, source: str, chunk: Chunk) -> None:
        """Every sample and marker, also those of windows that were skipped."""

    def prediction(self, prediction: Prediction) -> None:
        """A window was classified, or a silent source has gone another step without one."""

    def change(self, change: Change) -> None:
        """The trigger's state changed. This comes before the prediction that changed it."""

    def entry(self, source: str, entry: Entry) -> None:
        """A line of the journal: all beside the samples that it takes to replay the run."""

    def note(self, source: str, time: float, text: str) -> None:
        """Something befell the signal: it fell silent, came back, or windows were skipped."""

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        """Windows are read against this baseline from now on."""

    def close(self) -> None:
        """Deliver what is left. This may wait, and raises StreamgazeError if anything is lost."""


class Worker(Generic[Item]):
    """Hands items to ``deliver`` in order, on a thread of its own, where it may block or fail."""

    def __init__(
        self, name: str, deliver: Callable[[Item], object], failures: list[str] | None = None
    ) -> None:
        self._name, self._failures = name, failures
        self._deliver = deliver
        self._items: queue.SimpleQueue[Item | None] = queue.SimpleQueue()
        self.dropped = 0
        """Items that found the queue full."""
        self._failed = False
        self._thread = threads.spawn(self._run, name, failures)

    def put(self, item: Item) -> None:
        if self._items.qsize() < MAX_QUEUED:
            self._items.put(item)
        else:
            self.dropped += 1

    def close(self) -> None:
        """Wait until everything is delivered."""
        self._items.put(None)
        while self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(0.2)  # an untimed join does not see Ctrl-C on Windows

    def _run(self) -> None:
        told = 0
        while (item := self._items.get()) is not None:
            try:
                self._deliver(item)
            except Exception as error:
                if not self._failed:  # the later items still get their turn
                    threads.report(self._name, error, self._failures)
                self._failed = True
            if self.dropped > told and self._items.empty():
                log.warning("%s stalled, and %d were dropped.", self._name, self.dropped - told)
                told = self.dropped


class OnChange(Output):
    """Calls back on a thread of its own, so the callback may take its time."""

    def __init__(self, callback: Callable[[Change], object]) -> None:
        self._worker = Worker("The on_change callback", callback, self.failures)

    def change(self, change: Change) -> None:
        self._worker.put(change)

    def close(self) -> None:
        self._worker.close()
