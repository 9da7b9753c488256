"""The plugin's worker talks in lines of JSON: orders come in on stdin, reports go out on stdout."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import sys
import threading
import webbrowser
from collections import deque
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from streamgaze import threads
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Entry
from streamgaze.live.capture.journal import CaptureJournal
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
        self.waiting: deque[dict[str, Any]] = deque()
        self._stopped = threading.Event()
        self._parent = os.getppid()
        # On Windows, loading a library stalls while a thread waits on standard input itself.
        pipe = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        threads.spawn(functools.partial(self._read, pipe), "Taking orders from Capture")

    @property
    def ended(self) -> bool:
        # A process that Capture forked can keep the pipe open after Capture was killed.
        return self._stopped.is_set() or os.getppid() != self._parent

    def _read(self, pipe: int) -> None:
        with contextlib.suppress(OSError, ValueError), open(pipe, "rb", buffering=0) as lines:
            for line in lines:
                if (order := json.loads(line))["do"] == "stop":
                    break
                self.waiting.append(order)
        self._stopped.set()
        threading.Event().wait(_STOP_SECONDS)
        os._exit(0)


def monitor_for(
    source: str, signal: dict[str, str | None], resume: dict[str, Any] | None, **settings: Any
) -> Monitor:
    """The monitor of Capture's gaze, or of the surface that ``signal`` names.

    ``resume`` is the baseline that an earlier worker reported, and ``settings`` are ``Monitor``'s.
    """
    from streamgaze.devices import Layout
    from streamgaze.live.monitoring import Monitor
    from streamgaze.models import load_model
    from streamgaze.pipeline import Baseline

    if resume and resume["model"] == load_model(settings.get("model", "default")).sha256:
        settings["baseline"] = Baseline(**resume)
    if signal["surface"]:
        if not (signal["screen"] and signal["distance"]):
            raise StreamgazeError("Give the surface's size and distance, such as 53x30cm and 60cm.")
        source += f"?surface={quote(signal['surface'])}"
    layout = Layout(screen=signal["screen"], distance=signal["distance"])
    monitor = Monitor(source, layout=layout, **settings)
    if resume and "baseline" not in settings:  # it is of another model
        monitor.drop_baseline()
    return monitor


class Link(Output):
    """Reports to the plugin. ``attend`` is to be called several times a second.

    ``signal`` says which gaze is read: the ``surface``, ``screen`` and ``distance``, or None each.
    """

    def __init__(
        self, monitor: Monitor, orders: Orders, dashboard: str | None, signal: dict[str, str | None]
    ) -> None:
        self._monitor, self._orders, self._dashboard = monitor, orders, dashboard
        self._signal = signal
        self._refusal = ("", 0.0)
        self._fault: str | None = None
        self._writer = Worker("Reporting to Capture", _write, self.failures)
        self._journal = CaptureJournal(monitor, signal, self._report_entry)
        monitor.add_output(self._journal)

    def prediction(self, prediction: Prediction) -> None:
        self._writer.put({"kind": "prediction", **prediction.to_dict()})
        before, self._fault = self._fault, self._monitor.pipeline().baseline_fault
        if self._fault and not before:  # a replay finds that by itself, so it has no time
            self._report_entry(Entry(-math.inf, "cancel_baseline", {}))

    def close(self) -> None:
        self._writer.close()

    def attend(self) -> bool:
        """Carry out orders and report the status. Returns whether it is time to stop."""
        while self._orders.waiting:
            try:
                self._obey(**self._orders.waiting.popleft())
            except StreamgazeError as error:
                self._refusal = (str(error), monotonic() + _REFUSAL_SECONDS)
        self._writer.put({"kind": "status", **self._status()})
        return self._orders.ended

    def _report_entry(self, entry: Entry) -> None:
        self._writer.put({"kind": "entry", **entry._asdict()})

    def _obey(self, do: str, **values: Any) -> None:
        if do == "start_baseline":
            self._monitor.start_baseline()
        elif do == "cancel_baseline":
            self._monitor.cancel_baseline()
        elif do == "drop_baseline":
            self._monitor.cancel_baseline()
            self._monitor.drop_baseline()
        elif do == "configure":
            self._configure(values)
        elif do == "checkpoint":
            self._journal.recording_started(values["since"])
        elif do == "open" and self._dashboard:
            threads.spawn(functools.partial(webbrowser.open, self._dashboard), "Opening a browser")

    def _configure(self, menu: dict[str, float | None]) -> None:
        """None stands for the default. A refusal is shown until the menu is mended."""
        from streamgaze.pipeline import Smoothing, TriggerSettings

        def given(**fields: str) -> dict[str, Any]:
            return {field: menu[name] for field, name in fields.items() if menu[name] is not None}

        smoothing = given(threshold="threshold", hysteresis="hysteresis")
        trigger = given(window="trigger_window", dwell="dwell", refractory="refractory")
        try:
            self._monitor.configure(
                smoothing=Smoothing.over(self._monitor.model.smoothing, smoothing),
                trigger=TriggerSettings().changed(trigger),
            )
            self._refusal = ("", 0.0)
        except StreamgazeError as error:
            self._refusal = (f"These settings are not in use. {error}", math.inf)

    def _status(self) -> dict[str, Any]:
        monitor, (refusal, until) = self._monitor, self._refusal
        status = monitor.status()[0]
        return {
            "problem": refusal if monotonic() < until else status.problem,
            "baseline": status.baseline,
            "baseline_remaining": status.baseline_remaining,
            "baseline_waiting": status.baseline_waiting,
            "advice": [  # the plugin names no wearer, and says itself whose model it is
                text for text in status.advice_beside_a_button if "--participant" not in text
            ],
            "participant": monitor.model.participant,
            "dashboard": self._dashboard,
            "windows": monitor.windows,
            "settings": {
                "model": monitor.model.name,
                "surface": self._signal["surface"],
                "reference": monitor.settings["reference"],
                "trigger_window": monitor.trigger.window,
                "threshold": monitor.smoothing.threshold,
                "hysteresis": monitor.smoothing.hysteresis,
                "dwell": monitor.trigger.dwell,
                "refractory": monitor.trigger.refractory,
            },
        }


def _write(message: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # Capture is gone, which ends the orders too
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")
