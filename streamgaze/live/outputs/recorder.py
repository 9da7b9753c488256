"""Gaze, markers and predictions to an XDF file that is readable at every moment."""

from __future__ import annotations

import itertools
import json
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from streamgaze import __version__
from streamgaze.errors import StreamgazeError
from streamgaze.formats import xdf_writer as xdf
from streamgaze.gaze import Marker
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.track import Track
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline.triggers import Change
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)

MAX_UNWRITTEN = 200_000_000
"""Bytes kept in memory while the disk is full: over four hours of one 200 Hz source."""
_FLUSH = 0.25
_CHECKPOINT = 5.0
"""Seconds between recovery points, at which the file is also forced onto the disk."""


class Recorder(Output):
    """Writes four times a second, on a thread of its own. Any thread may hand it data.

    ``settings`` go into the file's header, and ``participants`` name the wearer of each source.
    Predictions are recorded when ``classes`` are given.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        *,
        classes: Sequence[str] = (),
        participants: Mapping[str, str] | None = None,
    ) -> None:
        self.path = Path(path)
        self.problem: str | None = None
        """Why the file is not being written, or None."""
        self._classes, self._participants = classes, participants or {}
        self._settings = dict(settings or {})
        self._tracks: dict[str, Track] = {}
        self._numbers = itertools.count(1)
        self._jobs: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._unwritten: deque[bytes] = deque()
        self._unwritten_size = 0
        self._overflowed = False
        self._written_at = self._checkpoint = monotonic()
        self._file = xdf.File(self.path)
        try:
            self._file.append(self._header())
        except OSError as error:
            self._discard()
            raise StreamgazeError(
                f"Cannot write {self.path}: {error.strerror}. Choose a place with room."
            ) from None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="streamgaze recorder", daemon=True)
        self._thread.start()

    def connected(self, source: Source) -> None:
        self._track(source.url).source = source

    def gaze(self, source: str, chunk: Chunk) -> None:
        self._jobs.append((self._track(source).add_chunk, (chunk,)))

    def mark(self, source: str, marker: Marker) -> None:
        """Record a marker that is on the clock of ``source``."""
        self._jobs.append((self._track(source).add_marker, (marker,)))

    def prediction(self, prediction: Prediction) -> None:
        if self._classes:
            track = self._track(prediction.source)
            row = track.attention.prediction(prediction)
            self._jobs.append((track.add_prediction, (prediction.time, row)))

    def change(self, change: Change) -> None:
        track = self._track(change.source)
        self._jobs.append((track.add_change, (change.time, track.attention.change(change))))

    def note(self, source: str, time: float, text: str) -> None:
        self._jobs.append((self._track(source).add_note, (time, text)))

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        self.note(source, time, f"baseline {json.dumps(values)}")

    def close(self) -> None:
        """Finish the file, or remove it if nothing came. Raises if it is incomplete."""
        if self._closing.is_set():
            return
        self._closing.set()
        self._thread.join()
        if not any(track.streams for track in self._tracks.values()):
            self._discard()
            return
        self._file.close()
        if self._unwritten or self._overflowed:
            lost = monotonic() - self._written_at
            what = f"its last {lost:.0f} s" if self._unwritten else "a stretch"
            raise StreamgazeError(
                f"{self.path} lacks {what}, because the disk was full or could not be written. "
                "The rest of it opens as usual. Free some space before the next recording."
            )

    def _header(self) -> bytes:
        fields = {
            "datetime": datetime.now().astimezone().isoformat(timespec="seconds"),
            "streamgaze_version": __version__,
            "participant": ", ".join(self._participants.values()) or None,
            **self._settings,
        }
        return xdf.file_header({k: printable(str(v)) for k, v in fields.items() if v is not None})

    def _discard(self) -> None:
        self._file.close()
        self.path.unlink(missing_ok=True)

    def _track(self, url: str) -> Track:
        if url not in self._tracks:
            about = {**self._settings, "source": url}
            if url in self._participants:
                about["participant"] = self._participants[url]
            track = Track(len(self._tracks) + 1, self._numbers, self._classes, about)
            self._tracks.setdefault(url, track)
        return self._tracks[url]

    def _run(self) -> None:
        while not self._closing.wait(_FLUSH):
            self._flush(last=False)
        self._flush(last=True)

    def _flush(self, *, last: bool) -> None:
        for _ in range(len(self._jobs)):
            job, arguments = self._jobs.popleft()
            if self._unwritten_size < MAX_UNWRITTEN:
                job(*arguments)
            else:
                self._overflowed = True
        chunks = b"".join(track.take(last) for track in list(self._tracks.values()))
        checkpoint = last or monotonic() - self._checkpoint > _CHECKPOINT
        if chunks:
            self._unwritten.append(xdf.boundary() + chunks if checkpoint else chunks)
            self._unwritten_size += len(self._unwritten[-1])
        try:
            while self._unwritten:
                self._file.append(self._unwritten[0])
                self._unwritten_size -= len(self._unwritten.popleft())
            self._written_at = monotonic()
            if checkpoint:
                self._checkpoint = monotonic()
                self._file.sync()
        except OSError as error:
            self._report(
                f"Cannot write {self.path}: {error.strerror}. Free some space now: what comes "
                "meanwhile is kept in memory, and written as soon as there is room."
            )
        else:
            self._report(None)

    def _report(self, problem: str | None) -> None:
        if problem and not self.problem:
            log.error("%s", problem)
        elif self.problem and not problem:
            log.warning("%s is being written again.", self.path)
        self.problem = problem
