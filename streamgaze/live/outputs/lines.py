"""Predictions as lines of JSON, in a file or to another program."""

from __future__ import annotations

import errno
import logging
import math
import sys
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import Output, Worker
from streamgaze.live.outputs.durable import DurableFile

if TYPE_CHECKING:
    from streamgaze.models import Prediction

log = logging.getLogger(__name__)

_READER_LEFT = (errno.EPIPE, errno.EINVAL)
"""What a write to a closed pipe gives; Windows gives the second."""


class JsonFile(Output):
    """One line for each prediction, in a file that replaces any at ``path`` once there is one."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).absolute()
        self._file: DurableFile | None = None
        self._worker: Worker[Prediction] = Worker(f"Writing {path}", self._write, self.failures)

    def prediction(self, prediction: Prediction) -> None:
        self._worker.put(prediction)

    def close(self) -> None:
        self._worker.close()
        if self._file:
            self._file.close()

    def _write(self, prediction: Prediction) -> None:
        self._file = self._file or DurableFile(self._path, replace=True)
        self._file.write(prediction.to_json().encode() + b"\n")


class JsonLines(Output):
    """One line for each prediction, flushed when made, to a reader that may block or leave."""

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file or sys.stdout
        self.reader_left = False
        self._lost, self._why = 0, ""
        self._closed_at, self._written_at = math.inf, -math.inf
        self._worker: Worker[Prediction] = Worker("Writing JSON lines", self._write, self.failures)

    def prediction(self, prediction: Prediction) -> None:
        if not self.reader_left:
            self._worker.put(prediction)

    def close(self) -> None:
        self._closed_at = monotonic()
        self._worker.close()
        self._closed_at = math.inf
        if lost := self._lost + self._worker.dropped:
            raise StreamgazeError(
                f"Up to {lost:,} lines of JSON are missing: {self._why or 'nobody read them'}."
            )

    @property
    def stuck_for(self) -> float:
        """Seconds for which ``close`` has been waiting on a reader that takes nothing."""
        return max(0.0, monotonic() - max(self._closed_at, self._written_at))

    def _write(self, prediction: Prediction) -> None:
        try:
            self._file.write(prediction.to_json() + "\n")
            self._file.flush()
            self._written_at = monotonic()
        except OSError as error:
            if isinstance(error, BrokenPipeError) or error.errno in _READER_LEFT:
                self.reader_left = True
                return
            if not self._lost:
                log.error("Cannot write the lines of JSON: %s.", error.strerror)
            self._lost, self._why = self._lost + 1, str(error.strerror)
