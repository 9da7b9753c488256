"""Where a baseline comes from, and the file that keeps it beside the predictions."""

import json
import os
from pathlib import Path
from typing import Any

from streamgaze import formats
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import Output, Worker
from streamgaze.pipeline import Baseline, Predictor

BaselineSpec = Baseline | float | str | os.PathLike[str] | None
"""A baseline, seconds from the first sample, a recording, or a file written by ``BaselineFile``."""

SUFFIX = ".baseline.json"


def is_one_persons(baseline: BaselineSpec) -> bool:
    return not (baseline is None or isinstance(baseline, int | float))


def apply(predictor: Predictor, baseline: BaselineSpec, layout: Layout) -> None:
    if isinstance(baseline, int | float):
        predictor.start_baseline(baseline)
    elif isinstance(baseline, Baseline):
        baseline.check(predictor.model, predictor.windows, predictor.participant)
        predictor.baseline = baseline
    elif baseline is not None and os.fspath(baseline).endswith(SUFFIX):
        apply(predictor, _load(Path(baseline)), layout)
    elif baseline is not None:
        gaze = formats.read_with(Path(baseline), layout)
        predictor.take_baseline(gaze.time, gaze.samples)


def _load(path: Path) -> Baseline:
    try:
        entries = json.loads(path.read_bytes())
        sources = {entry["source"] for entry in entries}
        baseline = Baseline(**entries[-1]["baseline"])
    except (ValueError, LookupError, TypeError):
        raise StreamgazeError(
            f"{path} is not a baseline that streamgaze saved. Give a recording or seconds."
        ) from None
    if len(sources) > 1:
        raise StreamgazeError(
            f"{path} holds the baselines of {len(sources)} sources. "
            "Give a recording of this participant instead."
        )
    return baseline


class BaselineFile(Output):
    """``run.jsonl.baseline.json`` beside ``run.jsonl``, written once there is a baseline."""

    def __init__(self, predictions: str) -> None:
        self.path = Path(predictions + SUFFIX)
        self.path.unlink(missing_ok=True)  # it belonged to the predictions that are replaced
        self._entries: list[dict[str, Any]] = []
        self._worker = Worker(f"Writing {self.path}", self._write)

    def baseline(self, source: str, time: float, values: dict[str, Any]) -> None:
        self._worker.put({"source": source, "time": time, "baseline": values})

    def close(self) -> None:
        self._worker.close()

    def _write(self, entry: dict[str, Any]) -> None:
        self._entries.append(entry)
        self.path.write_text(json.dumps(self._entries, indent=1) + "\n", encoding="utf-8")
