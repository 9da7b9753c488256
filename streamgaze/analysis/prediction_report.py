"""Gathering what the page of timelines shows, while recordings are predicted."""

import os
from collections.abc import Callable

from streamgaze.analysis.predicting import Rerun
from streamgaze.errors import StreamgazeError
from streamgaze.models import Prediction


class Report:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self._runs: list[tuple[str, Rerun, list[Prediction]]] = []

    def follow(self, name: str, rerun: Rerun | None) -> Callable[[list[Prediction]], object]:
        """What is to be called with each slice of this recording's predictions."""
        if rerun is None:
            raise StreamgazeError(
                "This model labels whole recordings, so --report has no timeline."
            )
        self._runs.append((name, rerun, []))
        return self._runs[-1][2].extend

    def write(self) -> None:
        from streamgaze.web.timeline import write_timeline

        if self._runs:
            pipeline = self._runs[-1][1].pipeline
            write_timeline(
                self._path,
                [(name, rerun.gaze, made) for name, rerun, made in self._runs],
                window=pipeline.trigger.settings.window,
                threshold=pipeline.smoothing.threshold,
            )
