import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.recordings import OWN_CHANNELS, stream_xml

from streamgaze import StreamgazeError
from streamgaze.devices import Layout, streams
from streamgaze.devices.pupil_core import Relay
from streamgaze.gaze import CHANNELS, Tracker

nan = np.nan
SCREEN = Layout(screen="48x27cm,1920x1080px", distance="48cm")
RIGHT = np.degrees(np.arctan(0.25))  # three quarters of the way across that screen
UP = np.degrees(np.arctan(27 / 4 / 48))
LOST = [nan] * 6


def stream(*args, **fields):
    return streams.Stream.from_xml(stream_xml(*args, **fields))


def decode(header, rows, layout=SCREEN):
    decoder = streams.decoder(header, layout)
    return decoder.push(np.arange(len(rows)) / 100, np.array(rows, float))[1]


def described(labels, **fields):
    return [{"label": label, **fields} for label in labels]


SMI = [
    {"label": f"{label}_{eye}", "eye": eye, "type": kind, "unit": unit}
    for eye in ("left", "right")
    for label, kind, unit in (
        ("Screen_X", "ScreenX", "pixels"),
        ("Screen_Y", "ScreenY", "pixels"),
        ("Diameter_X", "DiameterX", "pixels"),
        ("Diameter_Y", "DiameterY", "pixels"),
        ("Confidence", "Confidence", "normalized"),
    )
]
CONVENTION = [
    {"label": f"c{n}", "eye": "right", "type": kind, "unit": "mm"}
    for n, kind in enumerate(
        ["PositionX", "PositionY", "DirectionX", "DirectionY", "DirectionZ", "Radius"]
    )
]
EYELINK = [
    *["leftEyeX", "leftEyeY", "rightEyeX", "rightEyeY", "leftPupilArea", "rightPupilArea"],
    *["pixelsPerDegreeX", "pixelsPerDegreeY", "eyelink_timestamp", "LSL_timestamp"],
]
NEON = [
    *described("xy", eye="both", unit="pixels"),
    *(
        {"label": label, "eye": eye, "type": kind, "unit": "mm"}
        for eye in ("left", "right")
        for label, kind in (
            ("PupilDiameter", "Diameter"),
            ("EyeballCenterX", "PositionX"),
            ("EyeballCenterY", "PositionY"),
            ("EyelidAperture", "Aperture"),
        )
    ),
]
APPS = {
    "Tobii Pro": (
        stream("Tobii", described(CHANNELS, unit="screencoords"), rate=600),
        [[0.75, 0.5, 3, 0.5, 0.25, 4], LOST],
        [[RIGHT, 0, 3, 0, UP, 4], LOST],
    ),
    "Tobii Stream Engine": (
        stream("desk_gaze", described("xy", unit="normalized"), "gaze"),
        [[0.75, 0.5]],
        [[RIGHT, 0, nan, nan, nan, nan]],
    ),
    "SMI": (
        stream("iViewX", SMI),
        [[1440, 540, 20, 21, 1, 960, 270, 22, 23, 0], [0] * 10],
        [[RIGHT, 0, 20, nan, nan, nan], LOST],
    ),
    "Gazepoint fixations": (
        stream("Gazepoint", described(["FPOGX", "FPOGY", "FPOGV"], unit="percent"), "gaze"),
        [[0.75, 0.5, 1], [0.75, 0.5, 0]],
        [[RIGHT, 0, nan, nan, nan, nan], LOST],
    ),
    "Gazepoint eyes": (
        stream("GP3", [*(f"{point}POG{part}" for point in "FLR" for part in "XYV"), "LPD", "LPMM"]),
        [[0.1, 0.1, 0, 0.75, 0.5, 1, 0.3, 0.3, 0, 20, 4]],
        [[RIGHT, 0, 4, nan, nan, nan]],
    ),
    "Beam": (
        stream("BeamEyeTracker", ["gaze_conf_int", "gaze_por_x", "gaze_por_y"], "GazeHead"),
        [[3, 1440, 540], [0, 0, 0]],
        [[RIGHT, 0, nan, nan, nan, nan], LOST],
    ),
    "Neon": (
        stream("phone_Neon Gaze", NEON),
        [[816, 600, 3, -30, 9, 7, 4, 30, 9, 0.1], [816, 600, 3, -30, 9, 0.1, 4, 30, 9, 0.1]],
        [[0, 0, 3, nan, nan, 4], LOST],
    ),
    "Invisible relay": (
        stream("pupil_invisible_Gaze", described("xy", unit="pixels", metatype="ScreenX")),
        [[544, 566]],
        [[0, 0, nan, nan, nan, nan]],
    ),
    "the convention": (
        stream("anything", CONVENTION),
        [[30, 9, 0, 1, 1, 2], [30, 9, 0, 0, 0, 0]],
        [[nan, nan, nan, 0, 45, 4], LOST],
    ),
}


@pytest.mark.parametrize("app", APPS)
def test_each_app_is_recognised_and_decoded(app):
    header, rows, expected = APPS[app]
    assert streams.choose([stream("EEG", 8, "EEG"), header], SCREEN) is header
    assert_allclose(decode(header, rows), expected, atol=1e-6)


def test_eyelink_needs_no_screen_and_its_repeats_are_dropped():
    rows = [
        [1000, 500, 0, 0, np.pi, 0, 40, 20, 7000, 1],
        [1000, 500, 0, 0, np.pi, 0, 40, 20, 7000, 2],
        [-32768, -32768, 0, 0, 0, 0, 41, 21, 7002, 3],
    ]
    got = decode(stream("EyeLink", EYELINK), rows, Layout())
    assert_allclose(got, [[1, 2, 2, nan, nan, nan], LOST])


def test_screen_coordinates_without_geometry_stop_and_name_the_options():
    header = APPS["Tobii Pro"][0]
    with pytest.raises(StreamgazeError, match="--screen and --distance"):
        streams.decoder(header, Layout())
    assert "assume" in streams.decoder(header, Layout(assume_screen=True)).warnings()[0]


def test_a_stream_without_labels_asks_for_a_mapping_and_takes_one():
    header = stream("mine", 3)
    with pytest.raises(StreamgazeError, match=r"no channel labels.*--columns"):
        streams.choose([header], Layout())
    got = decode(header, [[9, 1.5, -2]], Layout(columns="right_x=1,right_y=2"))
    assert_allclose(got, [[nan, nan, nan, 1.5, -2, nan]])


def test_twins_are_listed_with_what_tells_them_apart():
    twins = [stream("gaze", OWN_CHANNELS, hostname=host, source_id="1") for host in ("a", "b")]
    with pytest.raises(StreamgazeError, match=r"(?s)several.*host 'a'.*host 'b'"):
        streams.choose(twins, Layout())
    assert streams.choose(twins, Layout(stream="b")) is twins[1]


def test_markers_with_the_same_source_id_are_not_gaze():
    markers = stream("gaze events", 1, form="string", source_id="1")
    gaze = stream("gaze", OWN_CHANNELS, source_id="1")
    assert streams.choose([markers, gaze], Layout()) is gaze
    with pytest.raises(StreamgazeError, match="holds text"):
        streams.choose([markers, gaze], Layout(stream="gaze events"))


def test_of_the_relays_streams_only_its_gaze_counts():
    names = ("pupil_capture_pupillometry_only", "pupil_capture_fixations", "pupil_capture")
    headers = [stream(name, Relay.CHANNELS) for name in names]
    assert streams.choose(headers, Layout()) is headers[2]


def test_a_mouse_is_gaze_only_when_named():
    mouse = stream("Mouse", ["x", "y"], "Position")
    with pytest.raises(StreamgazeError, match="no gaze stream"):
        streams.choose([mouse], Layout())
    assert streams.choose([mouse], Layout(), named=True) is mouse


@pytest.mark.parametrize("header", [stream("gaze", 10**9), stream("gaze", ["x", "y"], rate=48000)])
def test_streams_past_the_limits_are_refused(header):
    assert "limits" in streams.refusal(header, Layout())


def test_our_own_description_carries_the_tracker():
    tracker = Tracker("Neon", True, pupil_mm=True, distance=0.6, simulated=True, combined=True)
    desc = streams.describe_gaze(tracker)
    about = "".join(f"<{name}>{text}</{name}>" for name, text in desc["acquisition"].items())
    header = stream("x", desc["channels"]["channel"], about=f"<acquisition>{about}</acquisition>")
    assert streams.decoder(header, Layout()).tracker == tracker
    assert_allclose(decode(header, [[0.1, 0.2, 3, 0, 0, 4]]), [[0.1, 0.2, 3, 0, 0, 4]])
