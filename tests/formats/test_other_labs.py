"""Other labs' files give the figures of an independent reading."""

import tarfile

import numpy as np
import pytest
from support.exports import SCREEN

from streamgaze import StreamgazeError, read
from streamgaze.gaze import is_valid

VECTOR = ",".join(f"d{axis}=Combine Eye Gaze Vector. {axis}" for axis in "xyz")
# seconds, valid share, spread in degrees, options
FIGURES = {
    "vive": (12.64, 0.862, (6.05, 2.15), {}),
    "pico_neo3": (5.46, 0.988, (4.41, 2.35), {"columns": f"time=Timeline,{VECTOR}"}),
    "glasses3": (65.58, 0.937, (15.17, 12.36), {}),
    "varjo": (54.12, 0.985, (7.54, 8.68), {}),
    "hololens": (63.87, 0.928, (8.11, 2.58), {}),
    "aria": (52.37, 1.0, (14.82, 9.71), {}),
    "tobii_studio": (24.56, 0.981, (9.04, 8.50), SCREEN | {"screen": "34x27cm,1280x1024px"}),
    "eprime": (251.07, 0.414, (14.28, 4.29), SCREEN),
    "tobii_sdk": (5.03, 0.998, (7.55, 12.29), SCREEN),
    "gazepoint": (19.12, 0.974, (13.16, 7.77), SCREEN),
    "bids": (5.0, 1.0, (3.10, 4.05), SCREEN),
    "centre_origin": (
        *(21.67, 1.0, (9.68, 5.20)),
        {"screen": "47x30cm,1680x1050px", "distance": 65, "origin": "centre"},
    ),
}


@pytest.fixture(scope="module")
def files(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labs")
    with tarfile.open(shared_data / "more_formats" / "more_formats.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "more_formats"


@pytest.mark.parametrize("name", FIGURES)
def test_each_file_gives_its_figures(files, name):
    seconds, valid, spread, options = FIGURES[name]
    gaze = read(files / name, **options)
    seen = is_valid(gaze.samples)
    points = np.nanmean(gaze.samples[seen].reshape(-1, 2, 3)[:, :, :2], axis=1)
    assert gaze.duration == pytest.approx(seconds, abs=0.05)
    assert seen.mean() == pytest.approx(valid, abs=0.02)
    assert points.std(axis=0) == pytest.approx(spread, rel=0.05)


@pytest.mark.parametrize("name", ["varjo", "glasses3", "vive"])
def test_a_headsets_eyes_converge_as_they_would_not_if_x_were_mirrored(files, name):
    samples = read(files / name).samples
    assert np.nanmean(samples[:, 0] - samples[:, 3]) > 0


def test_pixels_from_the_centre_are_refused_until_the_origin_is_given(files):
    with pytest.raises(StreamgazeError, match="--origin"):
        read(files / "centre_origin", screen="47x30cm,1680x1050px", distance=65)


def test_one_of_clouds_three_recordings_is_chosen(files):
    with pytest.raises(StreamgazeError, match=r"--stream: '140c.*'7173.*'9a03"):
        read(files / "neon_surface", **SCREEN)
    gaze = read(files / "neon_surface", stream="7173e985-be36-429d-9926-e0f29904d037", **SCREEN)
    assert len(gaze.time) == 1257


def test_gazepoints_fixations_alone_lose_only_where_the_tracker_did(files):
    gaze = read(files / "gazepoint_fixations_only", **SCREEN)
    lost = ~is_valid(gaze.samples)
    assert len(lost) == 6953
    assert (lost[1:] & ~lost[:-1]).sum() < 30  # its flag falls 175 times
