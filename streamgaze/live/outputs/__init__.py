"""What the live loop hands its results to. Nothing here makes the loop wait."""

from __future__ import annotations

import logging
import math
import queue
import threading
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Any, Generic, TextIO, TypeVar

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline.triggers import Change
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)
Item = TypeVar("Item")

MAX_QUEUED = 200_000
"""Items kept for a reader that has stalled: seven hours of one source's predictions."""


class Output:
    """Override what you need. Every method but ``close`` runs on the loop and must not block.

    ``source`` is the address that ``Prediction.source`` holds. Times are on that source's clock,
    and the ``lsl_offset`` of its last chunk takes them to this machine's LSL clock.
    """

    def connected(self, source: Source) -> None:
        """A source was found. This comes before its first chunk."""

    def gaze(self, source: str, chunk: Chunk) -> None:
        """Every sample and marker, also those of windows that were skipped."""

    def prediction(self, prediction: Prediction) -> None:
        """A window was classified, or a silent source has gone another step without one."""

    def change(self, change: Change) -> None:
        """The trigger's state changed. This comes before the prediction that changed it."""

    def note(self, source: str, time: float, text: str) -> None:
        """Something befell the signal: it fell silent, came back, or windows were skipped."""

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        """Windows are read against this baseline from now on."""

    def close(self) -> None:
        """Deliver what is left. This may wait."""


class Worker(Generic[Item]):
    """Hands items to ``deliver`` in order, on a thread of its own, where it may block or fail."""

    def __init__(self, name: str, deliver: Callable[[Item], object]) -> None:
        self._name = name
        self._deliver = deliver
        self._items: queue.SimpleQueue[Item | None] = queue.SimpleQueue()
        self._dropped = 0
        self._failure = ""
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        if self._items.qsize() < MAX_QUEUED:
            self._items.put(item)
        else:
            self._dropped += 1

    def close(self) -> None:
        """Wait until everything is delivered."""
        self._items.put(None)
        while self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(0.2)  # an untimed join does not see Ctrl-C on Windows

    def _run(self) -> None:
        while (item := self._items.get()) is not None:
            try:
                self._deliver(item)
            except Exception as error:
                if repr(error) != self._failure:
                    log.error("%s failed: %s. Monitoring goes on.", self._name, error)
                self._failure = repr(error)
            if self._dropped and self._items.empty():
                dropped, self._dropped = self._dropped, 0
                log.warning("%s stalled for so long that %d were dropped.", self._name, dropped)


class JsonLines(Output):
    """One line for each prediction, flushed when made."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.reader_left = False
        self._closed_at, self._written_at = math.inf, -math.inf
        self._worker = Worker("Writing JSON lines", self._write)

    def prediction(self, prediction: Prediction) -> None:
        if not self.reader_left:
            self._worker.put(prediction)

    def close(self) -> None:
        self._closed_at = monotonic()
        self._worker.close()
        self._closed_at = math.inf

    @property
    def stuck_for(self) -> float:
        """Seconds for which ``close`` has been waiting on a reader that takes nothing."""
        return max(0.0, monotonic() - max(self._closed_at, self._written_at))

    def _write(self, prediction: Prediction) -> None:
        try:
            self._file.write(prediction.to_json() + "\n")
            self._file.flush()
            self._written_at = monotonic()
        except BrokenPipeError:
            self.reader_left = True


class OnChange(Output):
    """Calls back on a thread of its own, so the callback may take its time."""

    def __init__(self, callback: Callable[[Change], object]) -> None:
        self._worker = Worker("The on_change callback", callback)

    def change(self, change: Change) -> None:
        self._worker.put(change)

    def close(self) -> None:
        self._worker.close()
