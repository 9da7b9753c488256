"""Times on pyxdf's clock, and MNE annotations, from a file whose three clocks all differ."""

import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import pyxdf
from support.recordings import chunk, stream_xml, xdf_file, xdf_stream

import streamgaze
from streamgaze import StreamgazeError
from streamgaze.gaze import CHANNELS

ROOT = Path(__file__).parents[2]
EEG_RATE, DRIFT = 500, 4e-4


def offsets(number, own, true):
    """Measured every 5 s, with noise and one measurement that is far off."""
    at = np.arange(0, len(own), round(5 / (true[1] - true[0])))
    noise = np.random.default_rng(number).normal(0, 2e-4, len(at))
    noise[2] += 0.05
    pairs = zip(own[at], true[at] - own[at] + noise)
    return b"".join(chunk(4, struct.pack("<dd", *pair), number) for pair in pairs)


def write(path, reset_at=None):
    """The EEG's one channel holds the true time, in microvolts."""
    gaze = streamgaze.simulate(90, 60, block=30)
    true = 1000 + gaze.time
    own = 70 + gaze.time * (1 - DRIFT) - 60 * (gaze.time >= (reset_at or np.inf))
    eeg = 997 + np.arange(96 * EEG_RATE) / EEG_RATE * (1 + DRIFT)
    streams = (
        xdf_stream(
            1,
            stream_xml("eyes", [{"label": name, "unit": "degrees"} for name in CHANNELS]),
            own,
            gaze.samples,
        ),
        offsets(1, own, true),
        xdf_stream(
            2, stream_xml("amp", ["Cz"], "EEG", rate=EEG_RATE), eeg - 900, eeg[:, None], rows=5000
        ),
        offsets(2, eeg - 900, eeg),
    )
    path.write_bytes(xdf_file(*streams))
    return path


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write(tmp_path_factory.mktemp("eeg") / "both.xdf")


@pytest.mark.parametrize("reset_at", [None, 47])
def test_tables_carry_the_time_that_pyxdf_gives(tmp_path, reset_at):
    path = write(tmp_path / "both.xdf", reset_at)
    (stream,), _ = pyxdf.load_xdf(path, select_streams=1, dejitter_timestamps=False)
    elapsed = streamgaze.gaze.elapsed_seconds(streamgaze.read(path).time)
    tables = {
        "xdf_start": streamgaze.events(path).query("abs(elapsed - 47) > 0.1"),
        "xdf_time": streamgaze.predict(path, lambda window: 0.5).query("status == 'ok'"),
    }
    for column, table in [*tables.items(), ("xdf_time", streamgaze.window_features(path))]:
        expected = np.interp(table.elapsed, elapsed, stream["time_stamps"])
        assert np.abs(table[column] - expected).max() < 2e-4


def test_the_example_cuts_epochs_by_state_within_five_milliseconds(recording, monkeypatch):
    pytest.importorskip("mne")
    monkeypatch.setattr(sys, "argv", ["mne_epochs.py", str(recording)])
    epochs = runpy.run_path(str(ROOT / "examples" / "mne_epochs.py"))["epochs"]
    episodes = streamgaze.episodes(streamgaze.predict(recording, windows=8))
    long = episodes[episodes.duration > 2.01]
    assert {"external", "internal"} <= set(long.state) and long.elapsed.max() > 50
    for state, own in long.groupby("state"):
        begins = epochs[state].get_data()[:, 0, 0] * 1e6
        true = 1000 + own.elapsed.to_numpy() / (1 - DRIFT)
        assert np.abs(begins[:, None] - true).min(axis=0).max() < 0.002


def test_annotations_of_events_and_of_gaze_alone(recording):
    pytest.importorskip("mne")
    events = streamgaze.events(recording)
    alone, beside = streamgaze.mne_annotations(events), streamgaze.mne_annotations(events, 997)
    assert list(alone.description) == list(events.kind) and np.allclose(alone.onset, events.elapsed)
    assert np.allclose(beside.onset, 3 + events.elapsed / (1 - DRIFT), atol=0.001)
    with pytest.raises(StreamgazeError, match="not from an XDF"):
        streamgaze.mne_annotations(streamgaze.events(streamgaze.simulate(3)), 997)
    with pytest.raises(StreamgazeError, match="share no time"):
        streamgaze.mne_annotations(events, np.arange(10.0), 1)
