"""The live loop without a model: it connects, hands gaze to outputs and notices silence."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import TypeVar

from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.live.feed import Feed, Status
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.sources import Chunk, check_url, open_source

log = logging.getLogger(__name__)
Self = TypeVar("Self", bound="Acquisition")

_TICK = 0.05
"""The longest that the loop sleeps."""
_RETRY = 0.5


class Acquisition:
    """Runs on threads of its own between ``start`` and ``stop``, or as a context manager."""

    def __init__(
        self,
        sources: str | Sequence[str],
        *,
        layout: Layout | None = None,
        markers: Sequence[str] = (),
        wait: float = 10,
        outputs: Iterable[Output] = (),
    ) -> None:
        self.sources = [sources] if isinstance(sources, str) else list(sources)
        if not self.sources or len(set(self.sources)) < len(self.sources):
            raise StreamgazeError("Name at least one source, and each source only once.")
        for url in self.sources:
            check_url(url)
        self.outputs = list(outputs)
        self._feeds = {url: Feed(url) for url in self.sources}
        self._opening = {"layout": layout or Layout(), "markers": markers, "wait": wait}
        self._wake = threading.Event()
        self._tried = threading.Event()
        self._stopping = threading.Event()
        self._adopting = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="streamgaze loop", daemon=True)
        self._failure: Exception | None = None
        self._complained: set[Output] = set()

    def add_output(self, output: Output) -> None:
        """It is closed by ``stop``, after the outputs that were added before it."""
        for feed in self._feeds.values():
            if feed.source and feed.announced:
                output.connected(feed.source)
        self.outputs = [*self.outputs, output]

    def start(self: Self) -> Self:
        """Return once a source is found; the others are looked for until they appear."""
        feeds = self._feeds.values()
        log.info("Connecting to %s", ", ".join(self.sources))
        try:
            for feed in feeds:
                threading.Thread(target=self._connect, args=(feed,), daemon=True).start()
            while not any(feed.source for feed in feeds):
                if all(feed.error for feed in feeds):
                    raise StreamgazeError("\n".join(str(feed.error) for feed in feeds))
                self._tried.wait(_TICK)
                self._tried.clear()
            self._thread.start()
        except BaseException:
            self.stop()
            raise
        return self

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep for so long, or until stopped. Returns whether it is still running."""
        end = monotonic() + (math.inf if seconds is None else seconds)
        # In short naps, because an untimed wait does not see Ctrl-C on Windows.
        while not self._stopping.wait(min(0.2, end - monotonic())) and monotonic() < end:
            pass
        if self._failure:
            raise self._failure
        return not self._stopping.is_set()

    def stop(self) -> None:
        """Close the sources, deliver everything they gave, and close the outputs."""
        with self._adopting:
            self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._close_sources()
        outputs, self.outputs = self.outputs, []
        with ExitStack() as closing:
            for output in reversed(outputs):
                closing.callback(output.close)

    def __enter__(self: Self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def status(self) -> list[Status]:
        """A snapshot of each source. Any thread may ask."""
        snapshot = [feed.status() for feed in self._feeds.values()]
        for output in self.outputs:
            if isinstance(output, Recorder):
                for status in snapshot:
                    status.recording, status.recording_problem = str(output.path), output.problem
        return snapshot

    def _connect(self, feed: Feed) -> None:
        while not self._stopping.is_set():
            try:
                source = open_source(feed.url, **self._opening)  # type: ignore[arg-type]
            except (StreamgazeError, OSError) as error:
                feed.error = error
                self._tried.set()
                self._stopping.wait(_RETRY)
                continue
            source.wake, source.due = self._wake, math.inf
            with self._adopting:
                if self._stopping.is_set():
                    source.close()
                else:
                    feed.source = source
            self._tried.set()
            self._wake.set()
            return

    def _close_sources(self) -> None:
        sources = [feed.source for feed in self._feeds.values() if feed.source]
        closers = [threading.Thread(target=source.close, daemon=True) for source in sources]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                self._wake.wait(_TICK)
                self._wake.clear()
                self._turn()
                self._check_failure()
            self._turn()
            self._wind_down()
            self._close_sources()
            self._turn()
            while any(feed.waiting for feed in self._feeds.values()):
                self._turn()
            for feed in self._feeds.values():
                feed.warn()
        except Exception as error:
            self._failure = error
            self._stopping.set()

    def _turn(self) -> None:
        taken = {}
        for feed in self._feeds.values():
            if feed.source and not feed.announced:
                feed.announced = True
                log.info("%s: %s", feed.url, feed.source.description)
                feed.warn()
                self._send("connected", feed.source)
            if feed.announced and (chunks := feed.take()):
                taken[feed] = chunks
                self._pass_on(feed, chunks)
            elif not feed.silent and (feed.source or feed.error) and not self._stopping.is_set():
                self._check_silence(feed)
        self._process(taken)

    def _pass_on(self, feed: Feed, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            self._send("gaze", feed.url, chunk)
        if feed.silent and not feed.problem:
            feed.silent = False
            self._note(feed, "gaze is arriving")
        if chunks[0].restarted:
            self._note(feed, "gap in the signal, or a new clock: a new segment starts")
        if feed.waiting:
            self._wake.set()

    def _check_silence(self, feed: Feed) -> None:
        if problem := feed.problem:
            feed.silent = True
            self._note(feed, f"silent. {problem}")

    def _check_failure(self) -> None:
        """Stop when no source can ever give gaze again."""
        if all(feed.source and feed.source.failure for feed in self._feeds.values()):
            problems = (str(feed.problem) for feed in self._feeds.values())
            self._failure = StreamgazeError("\n".join(problems))
            self._stopping.set()

    def _process(self, taken: dict[Feed, list[Chunk]]) -> None:
        """Where a subclass works on each turn's chunks."""

    def _wind_down(self) -> None:
        """Where a subclass has its last word while the sources are still open."""

    def _note(self, feed: Feed, text: str) -> None:
        log.warning("%s: %s", feed.url, text)
        self._send("note", feed.url, feed.now(), text)

    def _send(self, method: str, *arguments: object) -> None:
        for output in self.outputs:
            try:
                getattr(output, method)(*arguments)
            except Exception as error:
                if output not in self._complained:
                    self._complained.add(output)
                    log.error("%s failed: %r. The rest goes on.", type(output).__name__, error)
