"""The task's markers: how they are recorded, and what they say when too few blocks counted."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Marker
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.sources import Chunk
from streamgaze.web.task.problems import LABELS, Task

STREAM = "calibration"


class Fault(NamedTuple):
    words: str
    remedy: str


_EXPLAIN = "Go through the instructions with the participant"
FAULTS = {
    "signal": Fault(
        "the tracker lost the eyes", "Adjust the tracker until `streamgaze check` finds it usable"
    ),
    "hidden": Fault("the page was hidden", "Keep the page in front on the participant's screen"),
    "wrong": Fault("the answer was off", _EXPLAIN),
    "gave_up": Fault("the participant lost track", _EXPLAIN),
}
"""Why a block does not count, by the name of the text that tells the participant so."""


class TaskRecorder(Recorder):
    """Only the task labels blocks: another program's `internal` is kept as `other: internal`."""

    def gaze(self, source: str, chunk: Chunk) -> None:
        markers = [
            marker._replace(label=f"other: {marker.label}")
            if marker.label.strip().lower() in LABELS and marker.stream != STREAM
            else marker
            for marker in chunk.markers
        ]
        super().gaze(source, chunk._replace(markers=markers))


def opening_markers(task: Task, fault: str | None) -> list[str]:
    return [f"rejected {task}: {FAULTS[fault].words}"] if fault else [str(task), task.label]


def enough(labelled: Counter[str], fewest: int) -> bool:
    return all(labelled[label] >= fewest for label in LABELS)


def require_blocks(markers: Iterable[Marker], fewest: int) -> None:
    """Refuse a recording of the task in which under ``fewest`` of a label counted, and say why."""
    own = Counter(marker.label for marker in markers if marker.stream == STREAM)
    if not any(label.startswith(("practice ", "rejected ")) for label in own) or enough(
        own, fewest
    ):
        return
    lost = Counter(
        fault
        for label in own.elements()
        for fault in FAULTS.values()
        if label.endswith(fault.words)
    )
    causes = "; ".join(f"in {count}, {fault.words}" for fault, count in lost.most_common())
    remedy = lost.most_common(1)[0][0].remedy if lost else "Let the task run to its end"
    raise StreamgazeError(
        f"No model was fitted, because too few blocks counted: {own['external']} external and "
        f"{own['internal']} internal, where {fewest} of each are needed. "
        + (f"Of the other {lost.total()}: {causes}. " if lost else "")
        + f"{remedy}, and calibrate again."
    )
