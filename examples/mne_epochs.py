"""Cut EEG epochs by state, from a file with gaze and EEG: python mne_epochs.py p01.xdf"""

import sys

import mne
import pyxdf

import streamgaze

(eeg,), _ = pyxdf.load_xdf(sys.argv[1], select_streams=[{"type": "EEG"}])
rate, samples = float(eeg["info"]["nominal_srate"][0]), eeg["time_series"].T * 1e-6
raw = mne.io.RawArray(samples, mne.create_info(len(samples), rate, "eeg"))
states = streamgaze.predict(sys.argv[1], windows=8)
raw.set_annotations(streamgaze.mne_annotations(states, eeg["time_stamps"], rate))
epochs = mne.Epochs(raw, *mne.events_from_annotations(raw, chunk_duration=2), 0, 2, baseline=None)
