"""When the cues of a run came, so that a control group can be given the same times."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from streamgaze.analysis.prediction_table import Predicting, PredictOptions, Run
from streamgaze.analysis.tables import Columns, as_frame
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.labels import experiment_markers, markers_found, match_marker
from streamgaze.models.own import ModelLike
from streamgaze.recordings import Data

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

log = logging.getLogger(__name__)


def cues(
    data: Data,
    model: ModelLike | None = None,
    windows: float | Iterable[float] | None = None,
    *,
    since: str | None = None,
    **options: "Unpack[PredictOptions]",
) -> "pd.DataFrame":
    """List the cues of recordings. One that ``monitor`` recorded gives those that it gave live.

    Args:
        data: A recording's path, a ``Gaze``, several of them, or a study.
        model: As for ``predict``.
        windows: As for ``predict``.
        since: A marker from which onsets count, with ``*`` for any text. By default they count
            from the first sample.
        **options: As for ``predict``.

    Returns:
        A row for each cue: its ``source`` and ``participant``; its ``onset`` in seconds from the
        latest such ``marker``, NaN before the first; its ``time`` on the gaze's clock and
        ``elapsed``; and the ``state`` that began, with its ``probability`` and ``basis`` in
        that window.
    """
    job = Predicting(data, model, windows, **options)
    if job.labels_whole:
        raise StreamgazeError("This model labels whole recordings, so it gives no cues.")
    return as_frame([_listed(job.run(listed), since) for listed in job.recordings.listed])


def _listed(run: Run, since: str | None) -> Columns:
    assert run.rerun is not None
    starts, names = _starts(run, since)
    for _ in run.slices():
        pass
    found = [change for change in run.rerun.changes if change.cue]
    log.info("%s, cues: %d", run.heading, len(found))
    time = np.array([cue.time + cue.shift for cue in found])
    elapsed = np.array([cue.elapsed for cue in found])
    latest = np.searchsorted(starts, time, "right")
    return {
        "source": np.full(len(found), run.name, object),
        "participant": np.full(len(found), run.context.throughout()["participant"], object),
        "onset": np.round(time - np.r_[np.nan, starts][latest], 4) if since else elapsed,
        "marker": np.array([None, *names], object)[latest],
        "time": time,
        "elapsed": elapsed,
        "state": np.array([cue.state for cue in found], object),
        "probability": np.array([cue.probability for cue in found], float),
        "basis": np.array([cue.basis for cue in found], object),
    }


def _starts(run: Run, since: str | None) -> tuple[Floats, list[str]]:
    markers = experiment_markers(run.gaze)
    fitting = [marker for marker in markers if since and match_marker(since, marker.label)]
    if since and not fitting:
        found = markers_found(marker.label for marker in markers)
        raise StreamgazeError(f"{run.name} has no marker {since!r} for --since. {found}")
    return np.array([marker.time for marker in fitting]), [marker.label for marker in fitting]
