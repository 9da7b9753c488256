"""Gathering what the page of timelines shows, while recordings are predicted."""

import os
from collections.abc import Callable

from streamgaze.analysis.rerun import Rerun
from streamgaze.errors import StreamgazeError
from streamgaze.models import Prediction
from streamgaze.web.timeline import Timeline, write_timeline


class TimelineReport:
    """``command`` is the one that asked for it, if any did."""

    def __init__(self, path: str | os.PathLike[str], command: str | None = None) -> None:
        self._path, self._command = path, command
        self._runs: list[tuple[Rerun, Timeline]] = []

    def follow(self, name: str, rerun: Rerun | None) -> Callable[[list[Prediction]], object]:
        """What is to be called with each slice of this recording's predictions."""
        if rerun is None:
            raise StreamgazeError(
                "This model labels whole recordings, so --report has no timeline."
            )
        timeline = Timeline(name, rerun.gaze, rerun.pipeline)
        self._runs.append((rerun, timeline))
        return lambda predictions: timeline.add(predictions, rerun.pipeline)

    def write(self) -> None:
        for rerun, timeline in self._runs:
            timeline.notes = [*rerun.notes, *rerun.warnings()]
        if self._runs:
            write_timeline(self._path, [timeline for _, timeline in self._runs], self._command)
