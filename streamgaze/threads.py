"""Threads whose errors are never lost, and parallel work with bounded memory."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
log = logging.getLogger(__name__)

failures: list[str] = []
"""All that went wrong in the background of this process, for a command's exit status."""


def report(name: str, error: BaseException | None, owner: list[str] | None = None) -> None:
    """Tell the user now of an error that nobody is there to catch, and keep it for the end.

    ``owner`` holds the failures of one run, source or output. A run raises those when it stops.
    """
    failures.append(text := f"{name} failed: {error!r}.")
    if owner is not None:
        owner.append(text)
    log.error("%s", text)


def spawn(job: Callable[[], object], name: str, owner: list[str] | None = None) -> threading.Thread:
    """Run ``job`` in the background. If it raises, that is reported under ``name``."""

    def run() -> None:
        try:
            job()
        except BaseException as error:
            report(name, error, owner)

    thread = threading.Thread(target=run, name=f"streamgaze: {name}", daemon=True)
    thread.start()
    return thread


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """``map``, in order. Unlike an executor's, it runs only ``workers`` items ahead."""
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
