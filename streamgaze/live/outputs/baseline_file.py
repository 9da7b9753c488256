"""The file that keeps a run's baselines beside its predictions."""

import json
from pathlib import Path
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import Output, Worker
from streamgaze.models import Prediction
from streamgaze.paths import BASELINE_SUFFIX


class BaselineFile(Output):
    """``run.jsonl.baseline.json`` beside ``run.jsonl``, written once there is a baseline."""

    def __init__(self, predictions: str) -> None:
        self.path = Path(predictions + BASELINE_SUFFIX)
        self._cleared = False
        self._entries: list[dict[str, Any]] = []
        self._unsaved: OSError | None = None
        self._worker = Worker(f"Writing {self.path}", self._add, self.failures)

    def clear(self) -> None:
        """Remove the file of the predictions that are being replaced."""
        if not self._cleared:
            self._cleared = True
            self.path.unlink(missing_ok=True)

    def prediction(self, prediction: Prediction) -> None:
        self.clear()

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        self.clear()
        self._worker.put({"source": source, "time": time, "baseline": values})

    def close(self) -> None:
        self._worker.close()
        if self._unsaved:  # there may be room by now
            self._save()
        if self._unsaved:
            raise StreamgazeError(f"Cannot write {self.path}: {self._unsaved.strerror}.")

    def _add(self, entry: dict[str, Any]) -> None:
        self._entries.append(entry)
        self._save()

    def _save(self) -> None:
        try:
            self.path.write_text(json.dumps(self._entries, indent=1) + "\n", encoding="utf-8")
            self._unsaved = None
        except OSError as error:
            self._unsaved = error
