"""Gaze, markers and predictions to an XDF file that is readable at every moment."""

from __future__ import annotations

import contextlib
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

from streamgaze import __version__, liblsl, threads
from streamgaze.errors import StreamgazeError
from streamgaze.formats import xdf_writer as xdf
from streamgaze.formats.recorded import FILE_KEYS
from streamgaze.gaze import Entry
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.durable import DurableFile
from streamgaze.live.outputs.streams import CUE, Attention
from streamgaze.live.outputs.wearer_streams import WearerStreams
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.devices import Layout
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Change
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)

_FLUSH = 0.25
_CHECKPOINT = 5.0
"""Seconds between the points from which a reader can go on after damage."""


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
        self._classes, self._participants = classes, dict(participants or {})
        self._settings = dict(settings or {})
        self._columns: dict[str, str] = {}
        self._wearers: dict[str, WearerStreams] = {}
        self._numbers = itertools.count(1)
        self._jobs: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self._failure: str | None = None
        self._checkpoint = monotonic()
        self._file = DurableFile(Path(path))
        self._file.write(self._header())
        if self._file.problem:
            self._file.discard()
            raise StreamgazeError(f"Cannot write {path}. Choose a place with room.")
        self._closing = threading.Event()
        self._thread = threads.spawn(self._run, f"Recording to {path}", self.failures)

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def problem(self) -> str | None:
        """Why the file is not being written whole, or None."""
        ended = not (self._thread.is_alive() or self._closing.is_set())
        stopped = f"Recording to {self.path} has stopped. Start a new recording." if ended else None
        return stopped or self._file.problem or self._failure

    def expect(self, wearers: Mapping[str, str | None], layout: Layout) -> None:
        self._participants |= {url: name for url, name in wearers.items() if name}
        if layout.mapping:
            self._columns = {"columns": ",".join(map("=".join, layout.mapping.items()))}
        for url in wearers:
            self._wearer(url)

    def connected(self, source: Source) -> None:
        self._wearer(source.url).source = source

    def gaze(self, source: str, chunk: Chunk) -> None:
        self._jobs.append((self._wearer(source).add_chunk, (chunk,)))

    def prediction(self, prediction: Prediction) -> None:
        if self._classes:
            wearer = self._wearer(prediction.source)
            row = wearer.attention.prediction(prediction)
            self._jobs.append((wearer.add_prediction, (prediction.time + prediction.shift, row)))

    def change(self, change: Change) -> None:
        wearer = self._wearer(change.source)
        self._jobs.append((wearer.add_change, (change.time + change.shift, change.state)))
        if change.cue:
            cue = (change.time + change.shift, CUE, "streamgaze_cues")
            self._jobs.append((wearer.add_change, cue))

    def entry(self, source: str, entry: Entry) -> None:
        for key in FILE_KEYS:
            if file := entry.values.get(key):  # no more of this machine's folders than needed
                folder, relative = self.path.absolute().parent, Path(file).name
                with contextlib.suppress(ValueError):  # on another drive
                    relative = Path(os.path.relpath(file, folder)).as_posix()
                entry = entry._replace(values={**entry.values, key: relative})
        self._jobs.append((self._wearer(source).add_entry, (liblsl.local_clock(), entry)))

    def note(self, source: str, time: float, text: str) -> None:
        self._jobs.append((self._wearer(source).add_note, (time, text)))

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        self.note(source, time, f"baseline {json.dumps(values)}")

    def close(self) -> None:
        """Finish the file, or remove it if nothing came. Raises if it is incomplete."""
        if self._closing.is_set():
            return
        self._closing.set()
        self._thread.join()
        self._flush(last=True)
        if not (self._failure or any(wearer.has_data for wearer in self._wearers.values())):
            self._file.discard()
            return
        self._file.close()
        if self._failure:
            raise StreamgazeError(self._failure)

    def _header(self) -> bytes:
        fields = {
            "datetime": datetime.now().astimezone().isoformat(timespec="seconds"),
            "streamgaze_version": __version__,
            "participant": ", ".join(self._participants.values()) or None,
            **self._settings,
        }
        return xdf.file_header({k: printable(str(v)) for k, v in fields.items() if v is not None})

    def _wearer(self, url: str) -> WearerStreams:
        if url not in self._wearers:
            about = {**self._settings, **self._columns, "source": url}
            if url in self._participants:
                about["participant"] = self._participants[url]
            attention = Attention(self._classes, about)
            streams = WearerStreams(len(self._wearers) + 1, self._numbers, attention, about)
            self._wearers.setdefault(url, streams)
        return self._wearers[url]

    def _run(self) -> None:
        while not self._closing.wait(_FLUSH):
            self._flush(last=False)

    def _flush(self, *, last: bool) -> None:
        jobs = [self._jobs.popleft() for _ in range(len(self._jobs))]
        for job, arguments in jobs:
            self._attempt(job, *arguments)
        wearers = list(self._wearers.values())
        chunks = b"".join(self._attempt(wearer.take, last) or b"" for wearer in wearers)
        if checkpoint := last or monotonic() - self._checkpoint > _CHECKPOINT:
            self._checkpoint = monotonic()
        self._file.write(xdf.boundary() + chunks if checkpoint else chunks)

    def _attempt(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """One item that cannot be written must not cost the others."""
        try:
            return job(*arguments)
        except Exception as error:
            if not self._failure:
                self._failure = f"{self.path} lacks something that could not be stored: {error!r}."
                log.error("%s The rest is recorded.", self._failure)
