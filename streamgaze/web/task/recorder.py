"""The task's recording, in which only the task labels blocks."""

from streamgaze.live.outputs.recorder import Recorder
from streamgaze.sources import Chunk
from streamgaze.web.task.problems import LABELS


class TaskRecorder(Recorder):
    """Another program's marker `internal` is kept as `other: internal`."""

    def gaze(self, source: str, chunk: Chunk) -> None:
        markers = [
            marker._replace(label=f"other: {marker.label}")
            if marker.label.strip().lower() in LABELS
            else marker
            for marker in chunk.markers
        ]
        super().gaze(source, chunk._replace(markers=markers))
