"""Running a live command: until its time is up or Ctrl-C, whatever the console does."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from streamgaze.live.acquisition import Acquisition
    from streamgaze.live.terminal import View

_GRACE_AFTER_SIGNAL = 6.0
_GRACE_FOR_CONSOLE = 2.0
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


class Seconds(click.ParamType):
    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds = click.FLOAT.convert(value, param, ctx)
        if not 0 <= seconds < math.inf:
            self.fail(f"{value} is not a number of seconds, 0 or more.", param, ctx)
        return seconds


duration_option = click.option("--duration", type=Seconds(), help="Stop after this long.")
wait_option = click.option(
    "--wait", type=Seconds(), default=10, show_default=True, help="For a source to appear."
)
markers_option = click.option(
    "--markers",
    metavar="NAME",
    multiple=True,
    help="Follow this LSL marker stream too. Those of this machine always are.",
)


def run(
    live: Acquisition,
    duration: float | None = None,
    view: View | None = None,
    until: Callable[[], bool] = lambda: False,
) -> None:
    """Start ``live`` and stop it again. Ctrl-C is an ordinary way to end."""
    with _background_logging(view), live, _signals() as signalled:
        try:
            if view:
                view.start()
            end = monotonic() + (math.inf if duration is None else duration)
            while live.wait(min(0.1, end - monotonic())) and monotonic() < end:
                if signalled or until():
                    break
        finally:
            live.stop()


def _exit_after(seconds: float, code: int) -> threading.Timer:
    """A write to a blocked console cannot be interrupted, so the process leaves without it."""
    timer = threading.Timer(seconds, os._exit, [code])
    timer.daemon = True
    timer.start()
    return timer


@contextlib.contextmanager
def _signals() -> Iterator[list[threading.Timer]]:
    """Yields a list that is empty until a signal asks to end. Another cuts nothing short."""
    timers: list[threading.Timer] = []

    def end(number: int, _: object) -> None:
        timers.append(_exit_after(_GRACE_AFTER_SIGNAL, 128 + number))

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)):
                under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
                if not under_nohup:
                    restore.callback(signal.signal, number, signal.signal(number, end))
        try:
            yield timers
        finally:
            for timer in timers:
                timer.cancel()


@contextlib.contextmanager
def _background_logging(view: View | None) -> Iterator[None]:
    from streamgaze.live.outputs import Worker
    from streamgaze.text import printable

    def show(text: str) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.write("".join(f"{printable(line)}\n" for line in text.split("\n")))

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            worker.put(self.format(record))

    worker = Worker("Logging", show)
    log = logging.getLogger("streamgaze")
    handlers, log.handlers = log.handlers, [Handler()]
    try:
        yield
    finally:
        timer = _exit_after(_GRACE_FOR_CONSOLE, 1 if sys.exc_info()[0] else 0)
        log.handlers = handlers
        if view:
            view.close()
        worker.close()
        timer.cancel()
