"""The plugin's worker talks in lines of JSON: orders come in on stdin, reports go out on stdout."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import webbrowser
from collections import deque
from time import monotonic
from typing import TYPE_CHECKING, Any

from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import Output, Worker

if TYPE_CHECKING:
    from streamgaze.live.monitoring import Monitor
    from streamgaze.models import Prediction

_STOP_SECONDS = 4.0
_REFUSAL_SECONDS = 8.0
"""For how long the reason for refusing an order is shown."""


class Orders:
    """What the plugin asks. When it says stop, or is gone, this process ends whatever it is at."""

    def __init__(self) -> None:
        self.waiting: deque[str] = deque()
        self._stopped = threading.Event()
        self._parent = os.getppid()
        # On Windows, loading a library stalls while a thread waits on standard input itself.
        pipe = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    @property
    def ended(self) -> bool:
        # A process that Capture forked can keep the pipe open after Capture was killed.
        return self._stopped.is_set() or os.getppid() != self._parent

    def _read(self, pipe: int) -> None:
        with contextlib.suppress(OSError, ValueError), open(pipe, "rb", buffering=0) as lines:
            for line in lines:
                if (order := json.loads(line)["do"]) == "stop":
                    break
                self.waiting.append(order)
        self._stopped.set()
        threading.Event().wait(_STOP_SECONDS)
        os._exit(0)


class Link(Output):
    """Reports to the plugin. ``attend`` is to be called several times a second."""

    def __init__(self, monitor: Monitor, orders: Orders, dashboard: str | None) -> None:
        self._monitor, self._orders, self._dashboard = monitor, orders, dashboard
        self._refusal = ("", 0.0)
        self._writer = Worker("Reporting to Capture", _write)

    def prediction(self, prediction: Prediction) -> None:
        self._writer.put({"kind": "prediction", **prediction.to_dict()})

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        self._writer.put({"kind": "baseline", "baseline": values})

    def close(self) -> None:
        self._writer.close()

    def attend(self) -> bool:
        """Carry out orders and report the status. Returns whether it is time to stop."""
        while self._orders.waiting:
            try:
                self._obey(self._orders.waiting.popleft())
            except StreamgazeError as error:
                self._refusal = (str(error), monotonic() + _REFUSAL_SECONDS)
        self._writer.put({"kind": "status", **self._status()})
        return self._orders.ended

    def _obey(self, order: str) -> None:
        if order == "baseline":
            self._monitor.start_baseline()
        elif order == "open" and self._dashboard:
            threading.Thread(target=webbrowser.open, args=(self._dashboard,), daemon=True).start()

    def _status(self) -> dict[str, Any]:
        monitor, (refusal, until) = self._monitor, self._refusal
        status = monitor.status()[0]
        return {
            "problem": refusal if monotonic() < until else status.problem,
            "baseline": status.baseline,
            "baseline_remaining": status.baseline_remaining,
            "unfamiliar": status.unfamiliar,
            "participant": monitor.model.participant,
            "dashboard": self._dashboard,
            "windows": monitor.windows,
            "trigger_window": monitor.trigger.window,
            "threshold": monitor.smoothing.threshold,
            "hysteresis": monitor.smoothing.hysteresis,
            "dwell": monitor.trigger.dwell,
            "refractory": monitor.trigger.refractory,
        }


def _write(message: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # Capture is gone, which ends the orders too
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")
