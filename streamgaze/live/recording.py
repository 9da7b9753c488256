"""Recording one source to a file, without a model."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamgaze.errors import StreamgazeError
from streamgaze.live.acquisition import Acquisition
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.options import split_options
from streamgaze.paths import claim

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from streamgaze.options import Options


def record(
    source: str,
    path: str | os.PathLike[str],
    duration: float | None = None,
    *,
    participant: str | None = None,
    markers: str | Sequence[str] = (),
    wait: float = 10,
    **options: "Unpack[Options]",
) -> Path:
    """Record gaze and markers to an XDF file, written as they come.

    To record while your own code runs, use ``Monitor(source, record=path)``.

    Args:
        source: ``pupil://HOST[:PORT]``, ``neon://HOST[:PORT]`` or ``lsl://[NAME]``.
        path: The file to write. One that exists is never replaced.
        duration: Seconds. Without it, until Ctrl-C or the notebook's stop button.
        participant: The wearer, saved in the file.
        markers: LSL marker streams to follow. Those of this machine always are.
        wait: Seconds that the source may take to appear.
        **options: How to read a stream that does not describe itself; see
            ``streamgaze.options.Options``.

    Returns:
        The file, which every other verb takes.
    """
    markers = [markers] if isinstance(markers, str) else markers
    layout, _ = split_options(options)
    live = Take(source, path, participant=participant, markers=markers, wait=wait, layout=layout)
    with live, contextlib.suppress(KeyboardInterrupt):
        live.wait(duration)
    live.samples_saved()
    return live.path


class Take(Acquisition):
    """One source on its way to a new file. ``options`` are those of ``Acquisition``."""

    def __init__(self, source: str, path: str | os.PathLike[str], **options: Any) -> None:
        super().__init__(source, **options)
        self.path = claim(Path(path))
        self.add_output(Recorder(self.path, participants=self.participants))

    def samples_saved(self) -> int:
        """How many the file holds, once it is stopped. Raises if there are none."""
        status = self.status()[0]
        if not status.samples:
            raise StreamgazeError(f"No gaze came, so none was recorded. {status.problem or ''}")
        return status.samples
