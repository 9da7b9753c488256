"""A few seconds of a live source, to be judged like a file."""

import time

from streamgaze.devices.cleaning import cleaned
from streamgaze.devices.ordering import join
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Gaze
from streamgaze.sources import Chunk, Source


def listen(source: Source, seconds: float) -> Gaze:
    deadline = time.monotonic() + seconds
    chunks: list[Chunk] = []
    while time.monotonic() < deadline:
        time.sleep(0.05)
        chunks += source.drain()
    problem = source.problem
    source.close()
    chunks += source.drain()
    if not any(len(chunk.time) for chunk in chunks):
        raise StreamgazeError(problem or f"{source.description} sent no gaze. Check its software.")
    gaze = Gaze(
        *join([(chunk.time, chunk.samples) for chunk in chunks]),
        markers=[marker for chunk in chunks for marker in chunk.markers],
        tracker=source.tracker,
        warnings=source.warnings(),
        read_as=source.read_as(),
    )
    if problem:
        gaze.warnings.append(f"The gaze stopped: {problem}")
    if any(chunk.restarted for chunk in chunks):
        gaze.warnings.append("The source was interrupted or its clock jumped. Check it once more.")
    if source.malformed:
        gaze.warnings.append(f"Messages that could not be read: {source.malformed}.")
    return cleaned(gaze)
