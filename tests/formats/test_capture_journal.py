"""The plugin's run in a Capture recording, replayed. The live side here is a bare pipeline."""

import json

import numpy as np
import pytest
from support import recordings as built
from support.capture_host import headset

from streamgaze import Pipeline, read, simulate
from streamgaze.analysis.rerun import Rerun
from streamgaze.devices.cleaning import Cleaner
from streamgaze.devices.layout import Layout
from streamgaze.devices.pupil_core import CoreDecoder
from streamgaze.devices.pupil_surface import SurfaceDecoder

DATUMS = headset(simulate(40, 30, block=12))
START = 1001
"""The first datum that is recorded. From there, the cameras would be paired the other way."""


def line(time, name, **values):
    stamps = {"timestamp": float(time), "time": float(time)}
    return {"topic": "streamgaze.journal", "name": name, "values": values, **stamps}


def live(time, samples, since, **signal):
    """The journal that the plugin writes for a recording that begins at ``since``, and answers."""
    time, samples = Cleaner().push(time, samples)
    pipeline = Pipeline(baseline=15, smoothing={"threshold": 0.3})
    first = time.searchsorted(since + 0.1)
    whole = time.searchsorted(time[first] + 8)
    pipeline.push(time[:whole], samples[:whole])
    lines = [line(time[first], "capture", **{"surface": None, **signal})]
    lines.append(line(time[whole - 1], "resume", **pipeline.snapshot()))
    return lines, pipeline.push(time[whole:], samples[whole:])


def save(folder, **files):
    for name, datums in files.items():
        (folder / f"{name}.pldata").write_bytes(built.pldata(datums))
    return folder


def replayed(gaze, **choices):
    return [p for batch in Rerun(gaze, **choices).predictions() for p in batch]


def assert_same(got, wanted, states=True):
    assert len(got) >= len(wanted) > 50
    for now, was in zip(got, wanted):
        assert (now.time, now.window) == (pytest.approx(was.time, abs=1e-5), was.window)
        assert now.probabilities == pytest.approx(was.probabilities, abs=1e-4)
        assert not states or (now.state, now.trigger) == (was.state, was.trigger)


@pytest.fixture(scope="module")
def run():
    return live(*CoreDecoder().push(DATUMS), DATUMS[START]["timestamp"])


@pytest.mark.parametrize("start", [START, START + 1])
def test_the_eyes_are_paired_as_they_were_live(tmp_path, run, start):
    assert_same(replayed(read(save(tmp_path, gaze=DATUMS[start:], streamgaze=run[0]))), run[1])


def moved(datums, by):
    return [
        built.gaze_datum([base | {"timestamp": base["timestamp"] + by} for base in d["base_data"]])
        for d in datums
    ]


@pytest.mark.parametrize("before", [6, 1900])
def test_a_clock_that_was_set_back_in_the_recording_confuses_nothing(tmp_path, run, before):
    notes = [{"topic": "annotation", "label": "", "timestamp": t} for t in (5000.05, 30.0)]
    datums = moved(DATUMS[:before], 5000) + DATUMS[START:]
    gaze = read(save(tmp_path, gaze=datums, streamgaze=run[0], annotation=notes))
    assert (np.diff(gaze.time) > 0).all()
    early, late = (marker.time for marker in gaze.markers)
    assert (early - gaze.time[0], gaze.time[-1] - late) == pytest.approx((0.05, 10), abs=0.1)
    assert_same(replayed(gaze), run[1])


def test_other_windows_are_predicted_from_the_first_sample(tmp_path, run):
    lines = [*run[0], line(30, "fall_behind", late_until=30.0, skip_until=30.0)]
    gaze = read(save(tmp_path, gaze=DATUMS[START:], streamgaze=lines))
    ends = [prediction.time for prediction in replayed(gaze, windows=[3])]
    assert ends[0] == pytest.approx(gaze.time[0] + 3)
    assert np.diff(ends) == pytest.approx(0.25)


def test_a_run_on_a_surface_is_replayed_on_it_with_no_options(tmp_path):
    message, decoder = built.on_surface(DATUMS, 0), SurfaceDecoder("screen", Layout(**built.SCREEN))
    rows = decoder.push(decoder.gaze_in(message))
    lines, answers = live(*rows, DATUMS[START]["timestamp"], surface="screen", **built.SCREEN)
    surfaces = [built.on_surface(DATUMS[START:], 0, name) for name in ("desk", "screen")]
    save(tmp_path, gaze=DATUMS[START:], surfaces=surfaces, streamgaze=lines)
    assert_same(replayed(read(tmp_path)), answers)
    for other in (read(tmp_path / "gaze.pldata"), read(tmp_path, stream="desk", **built.SCREEN)):
        assert not other.journal
        assert "left out" in other.warnings[0]


def test_a_recording_by_the_first_plugin_keeps_its_windows_and_baseline(tmp_path):
    pipeline = Pipeline("default-1", baseline=15)
    answers = pipeline.push(*Cleaner().push(*CoreDecoder().push(DATUMS)))
    since = DATUMS[START + 1]["timestamp"]
    fields = ("time", "elapsed", "window", "status", "probabilities", "state", "trigger")
    published = [
        {"topic": "streamgaze.prediction", **{name: getattr(p, name) for name in fields}}
        for p in answers
        if p.time > since - 0.3
    ]
    note = {"topic": "annotation", "label": "streamgaze:baseline", "timestamp": since + 0.05}
    note["baseline"] = json.dumps(pipeline.baseline.to_dict())
    gaze = read(save(tmp_path, gaze=DATUMS[START + 1 :], streamgaze=published, annotation=[note]))
    whole = [p for p in answers if p.time - p.window > since + 0.1]
    got = [p for p in replayed(gaze) if p.time - p.window > since + 0.1]
    assert_same(got, whole, states=False)
