"""Running a live command: until its time is up or Ctrl-C, whatever the console does."""

from __future__ import annotations

import contextlib
import math
import signal
import threading
from collections.abc import Callable, Iterator
from time import monotonic
from typing import TYPE_CHECKING

import click

from streamgaze.cli import INTERRUPTED, console
from streamgaze.cli.options import Seconds

if TYPE_CHECKING:
    from streamgaze.live.acquisition import Acquisition
    from streamgaze.live.outputs.lines import JsonLines
    from streamgaze.live.outputs.terminal import View

_GRACE_AFTER_SIGNAL = 30.0
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


duration_option = click.option("--duration", type=Seconds(), help="Stop after this long.")
wait_option = click.option(
    "--wait",
    type=Seconds(),
    default=10,
    show_default=True,
    help="How long to wait for a source to appear.",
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
    lines: JsonLines | None = None,
) -> None:
    """Start ``live`` and stop it again. Ctrl-C is an ordinary way to end.

    The reader of ``lines`` is waited for at the end, unless it is stuck and a signal has come.
    """
    with console.unblocked(), _showing(view), live, _signals() as signals:

        def hopeless() -> bool:
            stuck = lines is not None and lines.stuck_for > console.GRACE
            return bool(signals) and (stuck or monotonic() - signals[0] > _GRACE_AFTER_SIGNAL)

        if view:
            view.start()
        end = monotonic() + (math.inf if duration is None else duration)
        while live.wait(min(0.1, end - monotonic())) and monotonic() < end:
            if signals or until():
                break
        with console.exit_when(hopeless, INTERRUPTED):
            live.stop()


@contextlib.contextmanager
def _signals() -> Iterator[list[float]]:
    """Yields the times at which signals asked to end. None of them cuts any work short."""
    times: list[float] = []
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)):
                under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
                if not under_nohup:
                    before = signal.signal(number, lambda *_: times.append(monotonic()))
                    restore.callback(signal.signal, number, before)
        yield times


@contextlib.contextmanager
def _showing(view: View | None) -> Iterator[None]:
    try:
        yield
    finally:
        if view:
            with console.exit_after(console.GRACE):
                view.close()
