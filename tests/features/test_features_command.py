import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import streamgaze
from streamgaze.cli import cli
from streamgaze.features import FEATURES
from streamgaze.formats import write_table


def features(*args):
    return CliRunner().invoke(cli, ["features", *map(str, args)])


@pytest.fixture
def recording(tmp_path):
    gaze = streamgaze.simulate(25, 120)
    gaze.samples[(gaze.time > 9) & (gaze.time < 15)] = np.nan
    write_table(gaze, tmp_path / "gaze é.csv")
    return tmp_path / "gaze é.csv"


def test_table_array_and_picture_agree_with_python(recording, tmp_path):
    table, array, picture = (tmp_path / name for name in ("f.csv", "i.npy", "i.png"))
    assert features(recording, "--out", table, "--images", array).exit_code == 0
    assert features(recording, "--images", picture, "--at", 9).exit_code == 0
    gaze = streamgaze.read(recording)
    window = streamgaze.WindowBuffer(8, 8).push(gaze.time, gaze.samples)[2]
    rows, images = pd.read_csv(table), np.load(array)
    assert rows.loc[2, list(FEATURES)].to_dict() == pytest.approx(
        streamgaze.explicit_features(window)
    )
    np.testing.assert_allclose(images[2], streamgaze.its_images(window), atol=1e-6)
    assert rows.reason[1] == "too little valid gaze"
    assert rows.loc[1, list(FEATURES)].isna().all() and np.isnan(images[1]).all()
    assert imread(picture).std() > 0.1


def test_what_the_tracker_lacks_is_empty_and_not_zero(tmp_path):
    gaze = streamgaze.simulate(9)
    gaze.samples[:, 2:] = np.nan
    write_table(gaze, tmp_path / "one eye.csv")
    rows = pd.read_csv(io.StringIO(features(tmp_path / "one eye.csv").stdout))
    assert rows.filter(regex="verg_|pupil_").isna().all(axis=None)
    assert rows.fix_count[0] > 10


def test_refusals_lose_nothing(recording):
    before = recording.read_bytes()
    assert "named twice" in features(recording, "--out", recording, "--force").stderr
    assert "shorter --window" in features(recording, "--window", 30).stderr
    assert recording.read_bytes() == before


def test_python_gives_nan_where_the_command_leaves_a_cell_empty():
    gaze = streamgaze.simulate(9)
    gaze.samples[:, 2:] = np.nan
    (window, *_) = streamgaze.WindowBuffer(8, 8).push(gaze.time, gaze.samples)
    missing = {
        name for name, value in streamgaze.explicit_features(window).items() if value != value
    }
    assert missing == {name for name in FEATURES if name.startswith(("verg_", "pupil_"))}
