"""States and eye events on the time axis of an EEG recording, for MNE-Python."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streamgaze.analysis.summaries import episodes, require
from streamgaze.errors import StreamgazeError

if TYPE_CHECKING:
    import mne


def mne_annotations(
    table: pd.DataFrame, time_stamps: ArrayLike | None = None, sfreq: float | None = None
) -> "mne.Annotations":
    """Turn one recording's states or eye events into annotations for ``raw.set_annotations``.

    Args:
        table: A table from ``predict``, ``episodes`` or ``events``.
        time_stamps: The EEG stream's ``time_stamps`` from ``pyxdf.load_xdf``, where gaze and EEG
            are in one XDF file; or only the first of them. Without them, onsets count from the
            first sample of gaze.
        sfreq: The rate that the ``Raw`` declares, in Hz. MNE counts time in samples at this rate,
            which an amplifier's clock drifts from, so each onset is put at its own sample.

    Returns:
        An annotation for each episode or event during the EEG, described by its state or kind.
    """
    try:
        import mne
    except ImportError:
        raise StreamgazeError(
            "Annotations need MNE. Install the mne extra of streamgaze."
        ) from None
    require(table, ["source", "elapsed"], "predict, episodes or events")
    if table.source.nunique() > 1:
        raise StreamgazeError("Annotations belong to one recording. Choose the rows of one source.")
    rows = table if "duration" in table else episodes(table)
    onsets, ends = rows.elapsed.to_numpy(), (rows.elapsed + rows.duration).to_numpy()
    if time_stamps is not None:
        onsets = rows["xdf_onset" if "xdf_onset" in rows else "xdf_start"].to_numpy(float)
        if np.isnan(onsets).any():
            raise StreamgazeError(
                "This table is not from an XDF file, so it shares no clock with the EEG. Leave "
                "out time_stamps, and shift the onsets by what you know."
            )
        onsets, ends = _on_eeg(np.array([onsets, onsets + rows.duration]), time_stamps, sfreq)
    during = ends > onsets
    if len(rows) and not during.any():
        raise StreamgazeError(
            "The EEG and the gaze share no time. Load both from one file, with pyxdf's "
            "synchronize_clocks left on."
        )
    descriptions = rows["kind" if "kind" in rows else "state"].to_numpy(str)
    return mne.Annotations(onsets[during], (ends - onsets)[during], descriptions[during])


def _on_eeg(time: np.ndarray, time_stamps: ArrayLike, sfreq: float | None) -> np.ndarray:
    stamps = np.ravel(time_stamps).astype(float)
    if len(stamps) == 1:
        return np.maximum(time - stamps[0], 0)
    if not (len(stamps) and sfreq and sfreq > 0):
        raise StreamgazeError("With the EEG's time_stamps, give its rate: raw.info['sfreq'].")
    return np.interp(time, np.maximum.accumulate(stamps), np.arange(len(stamps))) / sfreq
