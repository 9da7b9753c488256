"""Public recordings from each tracker give the facts that were measured on them."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamgaze import StreamgazeError, read
from streamgaze.gaze import is_valid

SCREEN = {"screen": "53x30cm,1920x1080px", "distance": "60cm"}
nan = np.nan
EYELINK = np.sqrt(np.array([223, 269]) * 4 / np.pi)

# samples, seconds, 1 / median step, lost samples, median pupils, markers. Two Core cameras give
# one sample for two datums, and a Neon blink is lost while the lids are shut, or else by its event.
FACTS = {
    "pupil_native/v3_mono": (1771, 14.996, 124.7, 123, (nan, 4.704), 0),
    "pupil_native/v1_binocular_2d": (1860, 14.996, 123.9, 8, (40.03, 34.8), 0),
    "pupil_native/binocular_3d_short": (333, 1.662, 199.7, 0, (5.743, 6.502), 0),
    "pupil_native/v1_mono": (625, 20.352, 31.2, 341, (nan, 6.14), 0),
    "pupil_export/v3_mono": (1755, 14.860, 124.7, 123, (nan, 4.708), 0),
    "pupil_export/binocular_3d": (1211, 6.932, 199.7, 190, (nan, nan), 0),
    "pupil_export/old_header_mono_2d": (1010, 16.968, 62.4, 7, (nan, nan), 0),
    "xdf/tobii_4c": (1679, 18.821, 90.9, 0, (nan, nan), 0),
    "xdf/neon": (4087, 20.529, 200, 0, (3.609, 3.725), 0),
    "xdf/beam": (275, 10.488, 29.5, 102, (nan, nan), 0),
    "xdf/pico_tobii": (2192, 30.507, 71.9, 62, (nan, nan), 46),
    "neon_export/neon_cloud": (3996, 19.999, 200, 101, (3.193, 3.287), 4),
    "neon_export/invisible_cloud": (2995, 14.992, 248.8, 124, (nan, nan), 2),
    "neon_native/single_part": (1788, 8.963, 200, 36, (3.715, 3.351), 2),
    "neon_native/multi_part": (4200, 58.775, 200, 300, (2.084, 1.826), 2),
    "smi/begaze_short": (15, 0.056, 250, 0, (nan, nan), 1),
    "smi/iview_short": (15, 0.233, 60, 0, (nan, 42.99), 0),
    "eyelink/mono_remote_500hz": (8981, 17.960, 500, 28, (EYELINK[0], nan), 9),
    "eyelink/bino_remote_250hz": (5125, 25.148, 250, 0, (EYELINK[1], 17.44), 41),
    "eyelink/bino_duo_1000hz_short": (368, 0.367, 1000, 80, (19.05, 20.0), 16),
    "tobii/pro_lab_all_columns": (1298, 21.981, 58.8, 557, (3.26, 3.35), 5),
    "tobii/pro_lab_few_columns": (1106, 18.404, 58.8, 10, (2.72, 2.83), 0),
}
NEED_A_SCREEN = ("xdf/tobii_4c", "xdf/beam", "smi/begaze_short", "tobii/pro_lab_few_columns")


@pytest.fixture
def files(shared_data):
    return shared_data / "formats"


@pytest.mark.parametrize("name", FACTS)
def test_each_sample_gives_its_facts(files, name):
    count, seconds, rate, lost, pupils, markers = FACTS[name]
    gaze = read(files / name, **(SCREEN if name in NEED_A_SCREEN else {}))
    steps = np.diff(gaze.time)
    assert (len(gaze.time), (~is_valid(gaze.samples)).sum()) == (count, lost)
    assert gaze.duration == pytest.approx(seconds, abs=0.01)
    assert steps.min() > 0
    assert 1 / np.median(steps) == pytest.approx(rate, rel=0.005)
    medians = np.ma.median(np.ma.masked_invalid(gaze.samples[:, 2::3]), axis=0)
    assert_allclose(medians.filled(nan), pupils, rtol=0.005)
    assert (len(gaze.markers), gaze.warnings) == (markers, [])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pupil_native/v3_uncalibrated", "without a calibration"),
        ("pupil_native/v3_uncalibrated/gaze.pldata", "without a calibration"),
        ("pupil_export/annotations_only", "annotations and no gaze"),
        ("pupil_export/v3_mono/pupil_positions.csv", "gaze_positions.csv"),
        ("pupil_export/binocular_3d/fixations.csv", "gaze_positions.csv"),
        ("neon_export/neon_cloud/3d_eye_states.csv", "gaze.csv"),
        ("xdf/no_gaze", "(?s)no gaze stream.*SendDataC"),
        *((name, "--screen and --distance") for name in NEED_A_SCREEN),
    ],
)
def test_samples_that_give_no_degrees_say_why(files, name, message):
    with pytest.raises(StreamgazeError, match=message):
        read(files / name)


def test_a_recording_and_its_export_give_the_same_samples(files):
    native, export = read(files / "pupil_native/v3_mono"), read(files / "pupil_export/v3_mono")
    assert_allclose(native.time[16:], export.time, rtol=0, atol=1e-9)
    assert_array_equal(native.samples[16:], export.samples)


@pytest.mark.parametrize(
    "name",
    [
        "pupil_native/v1_binocular_2d/gaze.pldata",
        "pupil_export/v3_mono/gaze_positions.csv",
        "neon_export/neon_cloud/gaze.csv",
        "eyelink/mono_remote_500hz/monoRemote500.asc",
        "tobii/pro_lab_all_columns/data_export.tsv",
        "xdf/neon/fixations.xdf",
    ],
)
def test_a_file_renamed_and_without_siblings_gives_the_same_gaze(files, name, tmp_path):
    alone, whole = read(shutil.copy(files / name, tmp_path / "José 1.bak")), read(files / name)
    both = is_valid(alone.samples) & is_valid(whole.samples)
    assert both.sum() >= is_valid(whole.samples).sum() - 1  # a blink id is only as fine as a row
    assert_array_equal(alone.samples[both][:, [0, 1, 3, 4]], whole.samples[both][:, [0, 1, 3, 4]])


def test_tobii_directions_move_as_its_pixels_do(files):
    path = files / "tobii/pro_lab_all_columns"
    by_direction, by_pixel = read(path).samples, read(path, screen="34.5x19.4").samples
    seen = ~np.isnan(by_direction[:, 3] + by_pixel[:, 3])
    for axis in (3, 4):
        assert np.corrcoef(by_direction[seen, axis], by_pixel[seen, axis])[0, 1] > 0.8


def test_neon_over_lsl_is_its_gaze_point_and_not_another_channel(files):
    gaze = read(files / "xdf/neon")
    assert_allclose(gaze.samples[0, :2], [-7.0, 26.7], atol=0.3)


def test_markers_fall_within_gaze_that_has_a_clock_offset(files):
    gaze = read(files / "xdf/pico_tobii")
    assert all(gaze.time[0] < marker.time < gaze.time[-1] for marker in gaze.markers)
