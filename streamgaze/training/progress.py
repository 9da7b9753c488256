"""Progress on standard error: a bar in a terminal, and log lines anywhere else."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from streamgaze.text import printable

log = logging.getLogger(__name__)

_LOG_EVERY = 2.0


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call after each step, with a few words on it."""
    console = Console(stderr=True)
    columns = (
        TextColumn(title, markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    note = TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, note, console=console, disable=not console.is_terminal)
    task, done, logged = bar.add_task("", total=total), 0, -_LOG_EVERY

    def advance(words: str) -> None:
        nonlocal done, logged
        done, words = done + 1, printable(words)
        bar.update(task, completed=done, description=words)
        if bar.disable and (done == total or time.monotonic() - logged >= _LOG_EVERY):
            logged = time.monotonic()
            log.info("%s %d/%d: %s", title, done, total, words)

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
