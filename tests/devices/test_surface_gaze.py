"""Capture's gaze on a surface: from the socket, its recordings and Player's exports."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import recordings as built
from support.recordings import SCREEN, on_surface
from support.trackers import Capture, Reader, until

from streamgaze import StreamgazeError, read
from streamgaze.devices import Layout
from streamgaze.devices.ordering import join
from streamgaze.devices.pupil_surface import SurfaceDecoder
from streamgaze.sources import open_source

BLINK, WEAK_EYE = slice(100, 130), slice(200, 240)


def scanpath(rate=120, phase=0.0):
    time, samples = built.wander(300, rate)
    samples[:, 3:] = samples[:, :3]
    truth = samples[:, :2].copy()
    samples[BLINK] = samples[WEAK_EYE, :3] = truth[BLINK] = np.nan
    return time, truth, built.capture(built.eye_frames(time, samples, phase / rate))


def decode(datums, cuts=()):
    decoder = SurfaceDecoder("screen", Layout(**SCREEN))
    points = decoder.gaze_in(on_surface(datums, 0))
    parts = [decoder.push(points[a:b]) for a, b in pairwise([0, *sorted(cuts), None])]
    return join([*parts, decoder.flush()])


TIME, TRUTH, DATUMS = scanpath()


@pytest.mark.parametrize("rate", [30, 120, 200])
def test_degrees_are_on_the_screens_axes_and_only_a_blink_is_lost(rate):
    time, truth, datums = scanpath(rate)
    got_time, got = decode(datums)
    assert (np.diff(got_time) > 0).all()
    frames = np.arange(len(time)) != WEAK_EYE.stop - 1  # Capture never maps that one by itself
    assert_allclose(got[np.isin(got_time, time[frames]), :2], truth[frames], atol=1e-6)
    assert np.isnan(got[:, 2:]).all()


@given(st.lists(st.integers(0, 600)), st.sampled_from([0, 0.2, 0.5, 0.9]))
def test_a_weak_eye_is_no_loss_whatever_the_chunking(cuts, phase):
    time, _, datums = scanpath(phase=phase)
    got_time, got = decode(datums, cuts)
    lost = got_time[np.isnan(got[:, 0])]
    assert time[BLINK.start] <= lost.min() < time[BLINK.start + 1]
    assert time[BLINK.stop - 1] <= lost.max() < time[BLINK.stop]
    assert_array_equal(got, decode(datums)[1])


@pytest.fixture
def recording(tmp_path):
    """Two surfaces that Capture tracked, and one that was defined afterwards in Player."""
    parts = [DATUMS[at : at + 8] for at in range(0, len(DATUMS), 8)]
    messages = [on_surface(part, 0, name) for part in parts for name in ("screen 2", "screen")]
    (tmp_path / "surfaces.pldata").write_bytes(built.pldata(messages))
    (tmp_path / "gaze.pldata").write_bytes(built.pldata(DATUMS))
    note = {"topic": "annotation", "label": "film", "timestamp": 100.5}
    (tmp_path / "annotation.pldata").write_bytes(built.pldata([note]))
    export = tmp_path / "exports" / "000"
    (export / "surfaces").mkdir(parents=True)
    (export / "gaze_positions.csv").write_text(built.player_export(DATUMS)[0])
    (export / "annotations.csv").write_text("index,timestamp,label,duration\n3,100.5,film,0\n")
    for name in ("later", "other"):
        path = export / "surfaces" / f"gaze_positions_on_surface_{name}.csv"
        path.write_text(built.surface_export(on_surface(DATUMS, 0)))
    return tmp_path


@pytest.mark.parametrize(
    ("path", "stream"),
    [
        ("", "screen"),
        ("gaze.pldata", "screen"),
        ("surfaces.pldata", "screen 2"),
        ("", "later"),
        ("exports/000", "later"),
        ("exports/000/surfaces", "later"),
        ("exports/000/surfaces/gaze_positions_on_surface_later.csv", None),
    ],
)
def test_recordings_and_exports_give_the_same_gaze(recording, path, stream):
    gaze = read(recording / path, stream=stream, **SCREEN)
    time, samples = decode(DATUMS)
    assert_allclose(gaze.time, time, atol=1e-9, rtol=0)
    assert_allclose(gaze.samples, samples, atol=1e-6)
    assert (gaze.tracker.head_mounted, gaze.tracker.distance) == (False, 0.65)
    assert [marker.label for marker in gaze.markers] == ["film"]


@pytest.mark.parametrize("path", ["", "exports/000"])
def test_without_a_surfaces_name_gaze_is_relative_to_the_head(recording, path):
    assert read(recording / path, **SCREEN).tracker.head_mounted


@pytest.mark.parametrize(
    ("path", "options", "advice"),
    [
        ("", {"stream": "screen"}, "--screen and --distance"),
        ("", {"stream": "Screen", **SCREEN}, "'screen 2', 'screen', 'later', 'other'"),
        ("surfaces.pldata", SCREEN, "--stream from 'screen 2', 'screen'"),
        ("exports/000/surfaces", SCREEN, "--stream from 'later', 'other'"),
        ("exports/000/gaze_positions.csv", {"stream": "later", **SCREEN}, "export's folder"),
    ],
)
def test_what_is_missing_is_named(recording, path, options, advice):
    with pytest.raises(StreamgazeError, match=advice):
        read(recording / path, **options)


def facing(name, azimuth, elevation):
    frame = {"id": 0, "confidence": 0.9, "normal": built.normal(azimuth, elevation)}
    return lambda t: on_surface([built.gaze_datum([frame | {"timestamp": t}])], t, name)


def test_a_live_source_takes_its_own_surface_alone():
    with Capture(make=facing("left screen", 10, -5)) as capture:
        url = f"{capture.url}?surface=left%20screen"
        with open_source(url, layout=Layout(**SCREEN)) as source:
            got = Reader(source).more()
            capture.send(facing("left screen 2", 0, 0)(capture.clock() + 0.005))
            capture.send({"topic": "surfaces.left screen"})
            until(lambda: source.malformed == 1)
            got.more(30)
    assert np.abs(got.samples[:, :2] - [10, -5]).max() < 1e-6
    assert source.tracker.head_mounted is False


def test_a_live_source_names_the_surfaces_there_are_and_the_geometry_it_lacks():
    with Capture(make=facing("Surface 1", 0, 0)) as capture:
        url = f"{capture.url}?surface=screen"
        with pytest.raises(StreamgazeError, match="--screen and --distance"):
            open_source(url)
        with open_source(url, layout=Layout(**SCREEN)) as source:
            until(lambda: "it sees 'Surface 1'" in (source.problem or ""))
