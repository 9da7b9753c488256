"""A recording holds the whole run, whatever the tracker sent."""

import shutil
import time
from dataclasses import replace
from unittest import mock

import numpy as np
import pylsl
import pytest
import pyxdf
from support.live import (
    Collector,
    Sender,
    assert_replays,
    by_name,
    predicted,
    recording,
    until,
)
from support.studies import invoke
from support.trackers import Outlet, Reader, marker_outlet, unique

import streamgaze
from streamgaze import Smoothing
from streamgaze.gaze import Marker
from streamgaze.live.acquisition import Acquisition
from streamgaze.live.backlog import Backlog
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.sources import open_source

GAZE = streamgaze.simulate(90, 100, block=20)
SCREEN = ("--screen", "53x30cm,1920x1080px", "--distance", "60cm")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run with a model file, a threshold, a baseline and a restart: its file and predictions."""
    folder, seen = tmp_path_factory.mktemp("run"), Collector()
    replace(streamgaze.load_model(), notes={"lab": "ours"}).save(folder / "lab.safetensors")
    options = {"smoothing": Smoothing(threshold=0.6), "baseline": 15, "participant": "p01"}
    model = folder / "lab.safetensors"
    with (
        mock.patch.object(Backlog, "skip_until", return_value=None),  # so that triggers fire
        Sender(GAZE) as sender,
        recording(sender.url, folder / "a.xdf", seen, model=model, **options),
    ):
        sender.send(40)
        until(lambda: seen.samples == sender.sent)
        sender.close()
        sender.open()
        sender.sent += 50
        sender.send(70)
        until(lambda: seen.samples == sender.sent - 50)
    return folder / "a.xdf", seen.predictions


def test_predict_gives_what_was_seen_live_and_says_what_it_used(run):
    path, live = run
    assert_replays(live, predicted(path))
    said = invoke("predict", path).stdout
    for text in ("(p01)", "lab.safetensors", "threshold 0.6", "1 baseline", "1 break"):
        assert text in said


@pytest.mark.parametrize("options", [("--baseline", "none"), ("--model", "default-1")])
def test_the_recorded_baseline_is_left_out_on_request_or_for_another_model(run, options):
    assert not any(line["baseline"] for line in predicted(run[0], *options))
    assert "baseline is left out" in invoke("predict", run[0], *options).stdout


def test_an_option_overrules_its_own_setting_and_no_other(run):
    lines = predicted(run[0], "--threshold", 1e-9, "--hysteresis", 0, "--window", 8)
    answered = [line for line in lines if line["status"] == "ok"]
    assert {(line["window"], line["state"]) for line in answered} == {(8, "internal")}
    assert answered[-1]["baseline"]["participant"] == "p01"


def test_a_recorded_model_is_found_by_its_hash_or_asked_for(run, tmp_path):
    moved = shutil.copy(run[0], tmp_path)
    assert "lab.safetensors" in invoke("predict", moved, ok=False).stderr
    shutil.copy(run[0].with_name("lab.safetensors"), tmp_path / "renamed.safetensors")
    assert_replays(run[1], predicted(moved))


def test_a_run_exported_as_bids_replays_as_it_was_live(run, tmp_path):
    (exported,) = streamgaze.export_bids(run[0], tmp_path / "bids")
    assert_replays(run[1], predicted(exported, "--model", run[0].with_name("lab.safetensors")))


def test_a_monitor_that_recorded_nothing_says_so(tmp_path):
    with Sender(GAZE) as silent:
        options = ("--record", tmp_path / "a.xdf", "--window", 3, "--duration", 0)
        assert "was not written" in invoke("monitor", silent.url, *options, ok=False).stderr


def test_wearers_are_numbered_as_given_and_chosen_by_name(tmp_path):
    path, seen, late = tmp_path / "a.xdf", Collector(), unique()
    with Sender(GAZE) as second:
        urls = [f"lsl://{late}", second.url]
        with recording(urls, path, seen, participant=["Ann", "Bo"], windows=3, wait=60):
            second.send(4)
            until(lambda: seen.samples)
            with Sender(GAZE, late) as first:
                first.send(5)
                until(lambda: seen.samples == first.sent + second.sent)
    assert len(streamgaze.read(path, stream="recorded:1:").time) == first.sent
    assert len(streamgaze.read(path, stream="bo").time) == second.sent
    assert [streamgaze.read(path, stream=number).participant for number in "12"] == ["Ann", "Bo"]
    assert "fits none" in invoke("predict", path, "--stream", 3, ok=False).stderr
    assert {line["participant"] for line in predicted(path, "--stream", "Ann")} == {"Ann"}
    listed = invoke("predict", path, ok=False).stderr
    assert listed.index("recorded:1:  Ann") < listed.index("recorded:2:  Bo")


def test_one_stray_stamp_moves_no_other(tmp_path):
    cues, seen = marker_outlet("cues"), Collector()
    with (
        Outlet() as tracker,
        Acquisition(tracker.url, outputs=[seen, Recorder(tmp_path / "a.xdf")]),
    ):
        until(lambda: seen.samples > 50 and cues.have_consumers())
        tracker.paused = True
        time.sleep(0.3)
        tracker.outlet.push_sample([7, 7, 7, 7, 7, 7], stray := pylsl.local_clock() + 5)
        time.sleep(0.3)
        tracker.paused = False
        before = seen.samples
        until(lambda: seen.samples > before + 600)
        cues.push_sample(["cue"], cued := pylsl.local_clock())
        until(lambda: any(chunk.markers for chunk in seen.chunks))
    streams = by_name(tmp_path / "a.xdf")
    assert streams["cues"]["time_stamps"] == pytest.approx([cued], abs=0.005)
    stamps = streams["streamgaze_gaze"]["time_stamps"]
    assert np.abs(stamps[:, None] - tracker.stamps).min(axis=1).max() < 1e-4
    rejected = streams["streamgaze_rejected"]
    assert rejected["time_series"].tolist() == [[7, 7, 7, 7, 7, 7, stray]]
    assert rejected["info"]["type"] != ["Gaze"]


def test_a_note_made_before_the_first_sample_keeps_its_time(tmp_path):
    seen, recorder = Collector(), Recorder(tmp_path / "a.xdf")
    with (
        Outlet(offset=1e6, paused=True) as tracker,
        Acquisition(tracker.url, outputs=[seen, recorder]) as live,
    ):
        live.mark("seated", time=(noted := live.now()))
        time.sleep(0.6)
        tracker.paused = False
        until(lambda: seen.samples > 200)
    streams = by_name(tmp_path / "a.xdf")
    assert streams["notes"]["time_stamps"] == pytest.approx([noted], abs=0.005)
    first = streams["streamgaze_gaze"]["time_stamps"][0]
    assert first == pytest.approx(tracker.stamps[0] - 1e6, abs=0.005)


class Bare(Sender):
    """Two channels, x and y, with no unit."""

    def open(self):
        info = pylsl.StreamInfo(self.name, "Gaze", 2, 0, "double64", self.name)
        info.set_channel_labels(["x", "y"])
        self.outlet = pylsl.StreamOutlet(info)


def gaze_streams(path):
    return [s for s in pyxdf.load_xdf(path)[0] if s["info"]["type"] == ["Gaze"]]


def test_fractions_of_no_stated_unit_are_recorded_and_read_once_the_user_says_how(tmp_path):
    fractions, path = 0.5 + GAZE.samples[:, :2] / 40, tmp_path / "a.xdf"
    fractions[:1000] = 0.5 + (fractions[:1000] - 0.5) / 100  # a fixation cross
    with (
        Bare(replace(GAZE, samples=fractions)) as sender,
        Acquisition(sender.url, outputs=[Recorder(path)]) as live,
    ):
        for seconds in (10, 30):
            sender.send(seconds)
            until(lambda: live.status()[0].samples == sender.sent or not live.wait(0))
    (stream,) = gaze_streams(path)
    np.testing.assert_array_equal(stream["time_series"], fractions[: sender.sent])
    assert "degrees" not in str(stream["info"]["desc"])
    assert "--" in invoke("predict", path, ok=False).stderr
    assert predicted(path, "--unit", "fraction", *SCREEN)[-1]["status"] == "ok"


def test_a_tracker_that_restarts_in_pixels_is_unknown_and_still_recorded(tmp_path):
    path, seen = tmp_path / "a.xdf", Collector()
    samples = GAZE.samples[:, :2].copy()
    samples[2001:] = samples[2001:] * [35, -35] + [960, 540]
    with Bare(replace(GAZE, samples=samples)) as sender:
        with recording(sender.url, path, seen, windows=3) as monitor:
            sender.send(20)
            until(lambda: monitor.status()[0].samples == sender.sent)
            sender.close()
            sender.open()
            sender.play(8)
            until(lambda: "pixels" in (seen.predictions[-1].reason or "") or not monitor.wait(0))
            until(lambda: sender.sent > 3000)
            sender.pause()
            until(lambda: monitor.status()[0].samples == sender.sent)
        assert sum(len(stream["time_stamps"]) for stream in gaze_streams(path)) == sender.sent
    assert_replays(seen.predictions, predicted(path))
    assert len(streamgaze.read(path, screen=SCREEN[1], distance=60).time) == sender.sent
    last = predicted(path, *SCREEN)[-1]
    assert (last["status"], last["elapsed"]) == ("ok", pytest.approx(sender.sent / 100, abs=0.3))


def test_a_restart_among_unread_rows_is_replayed_where_it_was(tmp_path):
    path, pixels = tmp_path / "a.xdf", GAZE.samples[:, :2] * [35, -35] + [960, 540]
    with (
        Bare(replace(GAZE, samples=pixels)) as sender,
        Acquisition(sender.url, outputs=[Recorder(path)]) as live,
    ):
        for seconds in (10, 20):
            sender.send(seconds)
            until(lambda: live.status()[0].samples == sender.sent)
            sender.close()
            sender.open()
    lines = predicted(path, "--window", 3, *SCREEN)
    assert [line["elapsed"] for line in lines if line["status"] != "ok"] == [10.01]
    assert not [line for line in lines if 10.01 < line["elapsed"] < 13]


@pytest.mark.parametrize(
    ("kind", "rate", "rows", "labels"),
    [
        ("Markers", 0, [[1, 2], [0, 0]], ["1 2", "0 0"]),
        ("stim", 0, [[4]], ["4"]),
        ("stim", 100, [[0, 0], [3, 0], [3, 0], [0, 0], [3, 1]], ["3 0", "3 1"]),
    ],
)
def test_streams_of_codes_are_followed_and_others_named(caplog, kind, rate, rows, labels):
    caplog.set_level("INFO", "streamgaze")
    codes = pylsl.StreamOutlet(pylsl.StreamInfo("codes", kind, len(rows[0]), rate, "int32", "c"))
    eeg = pylsl.StreamOutlet(pylsl.StreamInfo("amplifier", "EEG", 8, 500, "float32", "e"))
    with Outlet() as tracker, open_source(tracker.url) as source:
        assert codes.wait_for_consumers(10), "it is not followed"
        codes.push_chunk(rows)
        got = Reader(source)
        until(lambda: len(got.markers) == len(labels))
    assert [marker.label for marker in got.markers] == labels
    assert "following the markers of 'codes'" in caplog.text
    assert "leaving out the stream 'amplifier'" in caplog.text
    assert not eeg.have_consumers()


def test_eeglab_finds_one_event_a_change_and_offsets_in_every_footer(run):
    streams = by_name(run[0])
    changes = streams["streamgaze_markers"]
    assert {tuple(row) for row in changes["time_series"]} <= {
        ("external",),
        ("internal",),
        ("unknown",),
    }
    for stream in streams.values():
        (listed,) = stream["footer"]["info"]["clock_offsets"]
        assert [float(offset["value"][0]) for offset in listed["offset"]] == stream["clock_values"]


@pytest.mark.parametrize(
    ("marker", "ours"),
    [
        (Marker(0, "streamgaze:internal", "events"), True),
        (Marker(0, "streamgaze:internal", "annotations"), True),
        (Marker(0, "internal", "streamgaze_markers"), True),
        (Marker(0, "internal", "events"), False),
        (Marker(0, "streamgaze pilot begins", "task"), False),
    ],
)
def test_our_own_markers_are_known_in_any_stream(marker, ours):
    assert marker.is_ours == ours
