"""A console that may block, as a paused terminal or a full pipe does, and holds up nothing."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from time import monotonic
from typing import TextIO, cast

from streamgaze import threads
from streamgaze.text import printable

GRACE = 3.0
"""Seconds for which a blocked console is waited for at the end."""


class _Queued(logging.Handler):
    def __init__(self, put: Callable[[str], None]) -> None:
        super().__init__()
        self._put = put

    def emit(self, record: logging.LogRecord) -> None:
        self._put(self.format(record))


@contextlib.contextmanager
def unblocked() -> Iterator[None]:
    """Show the log, and what libraries such as liblsl write, from a thread of their own."""
    from streamgaze.live.outputs import Worker

    def show(text: str) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.write("".join(f"{printable(line)}\n" for line in text.split("\n")))

    log = logging.getLogger("streamgaze")
    if any(isinstance(handler, _Queued) for handler in log.handlers):
        yield
        return
    worker = Worker("Logging", show)
    handlers, log.handlers = log.handlers, [_Queued(worker.put)]
    with _libraries_to(worker.put):
        try:
            yield
        finally:
            log.handlers = handlers
            with exit_after(GRACE):
                worker.close()


@contextlib.contextmanager
def _libraries_to(put: Callable[[str], None]) -> Iterator[None]:
    """Native code writes to descriptor 2, which becomes a pipe that is always read."""
    console = sys.stderr
    if console is not cast(TextIO, sys.__stderr__):
        yield
        return
    read, write = os.pipe()

    def relay() -> None:
        with open(read, errors="replace") as lines:
            for line in lines:
                put(line.rstrip("\n"))

    with open(os.dup(2), "w", 1, console.encoding, console.errors) as sys.stderr:
        os.dup2(write, 2)
        os.close(write)
        threads.spawn(relay, "Relaying messages")
        try:
            yield
        finally:
            os.dup2(sys.stderr.fileno(), 2)
            sys.stderr = console


@contextlib.contextmanager
def exit_when(condition: Callable[[], bool], code: int) -> Iterator[None]:
    """A write to a blocked console cannot be interrupted, so the process leaves without it."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            if condition():
                os._exit(code)

    threads.spawn(watch, "Watching the console")
    try:
        yield
    finally:
        done.set()


def exit_after(seconds: float) -> contextlib.AbstractContextManager[None]:
    """``exit_when`` so long has passed, with the status that the run has earned so far."""
    end = monotonic() + seconds
    return exit_when(lambda: monotonic() > end, 1 if sys.exc_info()[0] or threads.failures else 0)
