"""Live predictions as a plain loop."""

import logging
import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any

from streamgaze.live import backlog
from streamgaze.live.monitoring import Monitor
from streamgaze.live.outputs import MAX_QUEUED, Output
from streamgaze.models import Prediction
from streamgaze.models.own import ModelLike

log = logging.getLogger(__name__)


class _Mailbox(Output):
    """Holds predictions for a reader, who is spared those that went stale while it was busy."""

    def __init__(self) -> None:
        self._filled = threading.Event()
        self._waiting: deque[tuple[float, Prediction]] = deque(maxlen=MAX_QUEUED)

    def prediction(self, prediction: Prediction) -> None:
        self._waiting.append((monotonic(), prediction))
        self._filled.set()

    def get(self, timeout: float) -> Prediction | None:
        self._filled.clear()
        if not self._waiting:
            self._filled.wait(timeout)
        if not self._waiting:
            return None
        if monotonic() - self._waiting[0][0] > backlog.MAX_WAIT:
            self._skip()
        return self._waiting.popleft()[1]

    def _skip(self) -> None:
        waiting = [self._waiting.popleft()[1] for _ in range(len(self._waiting))]
        newest = {(p.source, p.window): p for p in waiting}
        kept = [p for p in waiting if newest[p.source, p.window] is p]
        self._waiting.extendleft((monotonic(), p) for p in reversed(kept))
        if len(kept) < len(waiting):
            log.warning(
                "The loop over monitor() skipped %d stale windows.", len(waiting) - len(kept)
            )


def monitor(
    source: str | Sequence[str],
    model: ModelLike = "default",
    *,
    duration: float | None = None,
    **options: Any,
) -> Iterator[Prediction]:
    """Loop over live predictions as they are made.

    Acquisition goes on while the caller is busy. A caller that falls behind gets the newest
    prediction of each source and window, and a warning.

    Args:
        source: An address, or several.
        model: A model, its file, the name of a bundled one, or a classifier of your own.
        duration: Seconds. Without it, until the loop is left.
        **options: Those of ``Monitor``.

    Returns:
        An iterator of each window's ``Prediction``.
    """
    mailbox = _Mailbox()
    live = Monitor(source, model, **options)
    live.add_output(mailbox)
    return _predictions(live, mailbox, duration)


def _predictions(live: Monitor, mailbox: _Mailbox, duration: float | None) -> Iterator[Prediction]:
    with live:
        end = monotonic() + (math.inf if duration is None else duration)
        while live.wait(0) and monotonic() < end:
            if prediction := mailbox.get(0.1):
                yield prediction
    while prediction := mailbox.get(0):
        yield prediction
