"""The live loop: it connects, and takes each source's gaze to the outputs and to its pipeline."""

from __future__ import annotations

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from time import monotonic, perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from streamgaze import liblsl, threads
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.live import backlog
from streamgaze.live.feed import Feed
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.live.status import Status
from streamgaze.sources import Source, check_url, open_source

if TYPE_CHECKING:
    from streamgaze.pipeline import Pipeline

log = logging.getLogger(__name__)
Self = TypeVar("Self", bound="Acquisition")

_TICK = 0.05
"""The longest that the loop sleeps."""
_RETRY = 0.5
_PATIENCE = 0.25
"""Seconds for which gaze may wait in its source for the sample that completes a window."""


def wearers(
    sources: str | Sequence[str], participant: str | Sequence[str] | None
) -> dict[str, str | None]:
    """Who wears each source, in the order given. Mistakes are refused before anything connects."""
    urls = [sources] if isinstance(sources, str) else list(sources)
    names = [participant] if isinstance(participant, str) else list(participant or ())
    if not urls or len(set(urls)) < len(urls):
        raise StreamgazeError("Name at least one source, and each source only once.")
    for url in urls:
        check_url(url)
    if names and len(names) != len(urls):
        raise StreamgazeError(
            f"There are {len(urls)} sources and {len(names)} participants. "
            "Name one participant for each source, in the same order."
        )
    return dict(zip(urls, names)) if names else dict.fromkeys(urls)


class Acquisition:
    """Runs on threads of its own between ``start`` and ``stop``, or as a context manager.

    Args:
        sources: One address, or several.
        participant: The wearer's name, or one for each source.
        layout: How to read an LSL stream that does not describe itself.
        markers: LSL marker streams of other machines to follow.
        wait: Seconds that a source may take to appear.
        outputs: What gets the gaze and the predictions.
        pipelines: By source. Without them, gaze is only passed on.
    """

    def __init__(
        self,
        sources: str | Sequence[str],
        *,
        participant: str | Sequence[str] | None = None,
        layout: Layout | None = None,
        markers: Sequence[str] = (),
        wait: float = 10,
        outputs: Iterable[Output] = (),
        pipelines: Mapping[str, Pipeline] | None = None,
    ) -> None:
        named = wearers(sources, participant)
        self.sources = list(named)
        self.participants = {url: name for url, name in named.items() if name}
        self.layout = layout or Layout()
        self._failures: list[str] = []
        self._feeds = {
            url: Feed(url, name, (pipelines or {}).get(url), self._send, self._failures)
            for url, name in named.items()
        }
        self._opening = {"layout": self.layout, "markers": markers, "wait": wait}
        self._orders: deque[Callable[[], object]] = deque()
        self._ordering, self._ended = threading.Lock(), False
        self._wake = threading.Event()
        self._tried = threading.Event()
        self._stopping = threading.Event()
        self._adopting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._turned, self._swept, self._patience = math.inf, -math.inf, _PATIENCE
        self._complained: set[Output] = set()
        self.outputs: list[Output] = []
        for output in outputs:
            self.add_output(output)

    def add_output(self, output: Output) -> None:
        """It is closed by ``stop``, after the outputs that were added before it."""
        output.expect({url: self.participants.get(url) for url in self.sources}, self.layout)
        for feed in self._feeds.values():
            if feed.source and feed.announced:
                output.connected(feed.source)
        self.outputs = [*self.outputs, output]
        if output.shows_gaze:
            self._hurry_gaze()

    def start(self: Self) -> Self:
        """Return once a source is found; the others are looked for until they appear."""
        feeds = self._feeds.values()
        log.info("Connecting to %s", ", ".join(self.sources))
        try:
            for feed in feeds:
                self._spawn(partial(self._connect, feed), f"Connecting to {feed.url}")
            while not (any(feed.source for feed in feeds) or self._stopping.is_set()):
                if all(errors := [feed.error for feed in feeds]):
                    raise StreamgazeError("\n".join(map(str, errors))) from errors[0]
                self._tried.wait(_TICK)
                self._tried.clear()
            with self._adopting:
                if not self._stopping.is_set():
                    for feed in feeds:  # so that the tracker's clock is the run's from the start
                        feed.gather()
                    self._thread = self._spawn(self._run, "The live loop")
        except BaseException:
            self._failures.clear()  # this error says it all
            self.stop()
            raise
        return self

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep for so long, or until stopped. Returns whether it is still running."""
        end = monotonic() + (math.inf if seconds is None else seconds)
        # In short naps, because an untimed wait does not see Ctrl-C on Windows.
        while not self._stopping.wait(min(0.2, end - monotonic())) and monotonic() < end:
            pass
        return not self._stopping.is_set()

    def stop(self) -> None:
        """Close the sources, deliver everything they gave, and close the outputs.

        Raises if a file is incomplete, or if anything failed in the background meanwhile.
        """
        with self._adopting:
            self._stopping.set()
        self._wake.set()
        if self._thread:
            self._thread.join()
        self._take_no_orders()
        self._close_sources()
        outputs, self.outputs = self.outputs, []
        problems: list[str] = []
        with ExitStack() as closing:
            for output in reversed(outputs):
                closing.callback(_close, output, problems)
        parts: list[Source | Output] = [f.source for f in self._feeds.values() if f.source]
        parts += outputs
        for failures in (self._failures, *(part.failures for part in parts)):
            problems += failures
            failures.clear()
        if problems:
            raise StreamgazeError("\n".join(problems))

    def __enter__(self: Self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def status(self) -> list[Status]:
        """A snapshot of each source. Any thread may ask."""
        snapshot = [feed.status() for feed in self._feeds.values()]
        recorder = self._recorder()
        for status in snapshot:
            status.state = self.state(status.source)
            if recorder:
                status.recording, status.recording_problem = str(recorder.path), recorder.problem
        return snapshot

    def state(self, source: str | None = None) -> str:
        """The trigger's state, at once: a class of the model, or ``unknown``. It is never stale."""
        feed = self._feed(source)
        return feed.pipeline.state if feed.pipeline and self._is_current(feed) else "unknown"

    def now(self, source: str | None = None) -> float:
        """The time on the run's clock: the source's, run on through any jump."""
        return self._feed(source).present()

    def mark(
        self,
        label: object,
        source: str | None = None,
        time: float | None = None,
        stream: str = "notes",
    ) -> bool:
        """Add a marker for ``source``, or for all, now or at ``time`` on the run's clock.

        Returns whether the outputs will get it, which they do until the run has ended.
        """
        if time is not None and not math.isfinite(time):
            raise StreamgazeError(f"A marker's time is seconds on the clock of now(), not {time}.")
        feeds = [self._feed(source)] if source else list(self._feeds.values())
        times = [feed.present() if time is None else time for feed in feeds]
        return self._order(*(partial(f.mark, str(label), stream, t) for f, t in zip(feeds, times)))

    def mark_arrival(self, label: str, sources: Sequence[str], stream: str) -> bool:
        """``mark`` for a message from elsewhere, which waits for each source's own clock."""
        now, feeds = liblsl.local_clock(), list(map(self._feed, sources))
        return self._order(*(partial(f.at, now, partial(f.mark, label, stream)) for f in feeds))

    def command(self, source: str | None, name: str, /, **values: Any) -> None:
        """Have the source's pipeline carry out a command, and record it. Any thread may ask."""
        self._order(partial(self._feed(source).command, name, **values))

    def _order(self, *jobs: Callable[[], object]) -> bool:
        """Returns whether the loop will still carry them out."""
        with self._ordering:
            if self._ended:
                return False
            self._orders.extend(jobs)
        self._wake.set()
        return True

    def _take_no_orders(self) -> None:
        with self._ordering:
            self._ended = True

    def _hurry_gaze(self) -> None:
        """From now on, no gaze waits for a window."""
        with self._adopting:
            self._patience = 0.0
            for feed in self._feeds.values():
                if feed.source:
                    feed.source.patience = 0.0

    def _spawn(self, job: Callable[[], object], name: str) -> threading.Thread:
        return threads.spawn(job, name, self._failures)

    def _feed(self, source: str | None) -> Feed:
        """By address or by participant. With one source, None names it."""
        if source is None and len(self.sources) == 1:
            source = self.sources[0]
        named = [feed for feed in self._feeds.values() if feed.participant == (source or "")]
        if source not in self._feeds and len(named) != 1:
            raise StreamgazeError(f"Name one of the sources: {', '.join(self.sources)}.")
        return self._feeds.get(source or "") or named[0]

    def _is_current(self, feed: Feed) -> bool:
        keeping_up = perf_counter() - self._turned < backlog.MAX_WAIT
        return keeping_up and not self._stopping.is_set() and feed.is_fresh

    def _recorder(self) -> Recorder | None:
        return next((output for output in self.outputs if isinstance(output, Recorder)), None)

    def _connect(self, feed: Feed) -> None:
        options: dict[str, Any] = {**self._opening, "keep_unread": self._recorder() is not None}
        while not self._stopping.is_set():
            try:
                source = open_source(feed.url, **options)
            except Exception as error:
                expected = isinstance(error, StreamgazeError | OSError)
                if not expected and repr(error) != repr(feed.error and feed.error.__cause__):
                    threads.report(f"Connecting to {feed.url}", error, self._failures)
                feed.error = error if expected else _unexpected(feed.url, error)
                self._tried.set()
                self._stopping.wait(_RETRY)
                continue
            source.wake, source.due = self._wake, math.inf
            with self._adopting:
                if self._stopping.is_set():
                    source.close()
                else:
                    feed.source, source.patience = source, self._patience
            self._tried.set()
            self._wake.set()
            return

    def _close_sources(self) -> None:
        sources = [feed.source for feed in self._feeds.values() if feed.source]
        for closer in [self._spawn(s.close, f"Closing {s.url}") for s in sources]:
            closer.join()

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                self._turn()
                self._wake.wait(_TICK)
                self._wake.clear()
            self._drain()
            for feed in self._feeds.values():  # while the sources can still take an annotation
                feed.stop()
            self._close_sources()
            self._take_no_orders()
            self._drain()
            for feed in self._feeds.values():
                feed.stop_waiting()
                feed.warn()
        finally:
            self._take_no_orders()
            self._stopping.set()

    def _drain(self) -> None:
        self._turn(last=True)
        while any(feed.waiting for feed in self._feeds.values()):
            self._turn(last=True)

    def _turn(self, *, last: bool = False) -> None:
        now = perf_counter()
        stalled, self._turned = now - self._turned > backlog.MAX_WAIT, now
        while self._orders:
            try:
                self._orders.popleft()()
            except StreamgazeError as error:
                log.warning("%s", error)
            except Exception as error:  # a wrong command must not end a recording
                threads.report("A command", error, self._failures)
        pushes = {}
        if sweep := last or now - self._swept >= _TICK:  # for silence, which wakes nobody
            self._swept = now
        for feed in self._feeds.values():
            if stalled:
                feed.backlog.stalled()
            if not (feed.has_news or (sweep and (last or not feed.is_flowing))):
                continue
            with _on_its_own(feed):
                if (rows := feed.take(last=last)) and feed.pipeline:
                    pushes[feed] = (feed.pipeline, *rows)
            if feed.waiting:
                self._wake.set()
        if pushes:
            from streamgaze.pipeline.batches import push_together

            results = push_together(pushes.values())
            for feed, (pipeline, *_) in pushes.items():
                with _on_its_own(feed):
                    feed.finish(results[pipeline])

    def _send(self, method: str, *arguments: object) -> None:
        for output in self.outputs:
            try:
                getattr(output, method)(*arguments)
            except Exception as error:
                if output not in self._complained:  # the rest goes on
                    self._complained.add(output)
                    threads.report(type(output).__name__, error, self._failures)


@contextmanager
def _on_its_own(feed: Feed) -> Iterator[None]:
    """A fault with one source ends neither the others nor the recording."""
    try:
        yield
    except Exception as error:
        feed.reports.fail("Following", error)


def _close(output: Output, problems: list[str]) -> None:
    try:
        output.close()
    except StreamgazeError as error:
        problems.append(str(error))


def _unexpected(url: str, error: Exception) -> StreamgazeError:
    wrapped = StreamgazeError(f"Connecting to {url} failed: {error!r}.")
    wrapped.__cause__ = error
    return wrapped
