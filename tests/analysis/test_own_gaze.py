"""Arrays, keywords and file names as a notebook's user really gives them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import streamgaze
from streamgaze import Gaze, StreamgazeError

GAZE = streamgaze.simulate(12, 120, block=6)
TIME, SAMPLES = GAZE.time, GAZE.samples


def test_a_gaze_of_ones_own_is_mended_as_its_file_would_be(tmp_path):
    glitchy = SAMPLES.copy()
    glitchy[50::60, [0, 3]] += 25
    own = Gaze(TIME, glitchy.copy())
    streamgaze.write_table(own, tmp_path / "a.csv")
    found, expected = streamgaze.events(own), streamgaze.events(tmp_path / "a.csv")
    assert list(found.kind) == list(expected.kind)
    assert found.amplitude.max() < 20
    assert_allclose(own.samples, glitchy)


@pytest.mark.parametrize(
    ("gaze", "options", "cause"),
    [
        (Gaze(TIME * 1000, SAMPLES), {}, "time is in seconds"),
        (Gaze(TIME, SAMPLES * 40 + 500), {}, "positions are degrees"),
        (Gaze(TIME, np.radians(SAMPLES)), {"unit": "rad"}, "are for files"),
    ],
)
def test_a_gaze_in_other_units_is_refused(gaze, options, cause):
    with pytest.raises(StreamgazeError, match=cause):
        streamgaze.events(gaze, **options)


def test_times_may_be_dates_and_markers_tuples():
    dates = pd.to_datetime(TIME + 1000, unit="s").to_numpy()
    table = streamgaze.events(Gaze(dates, SAMPLES, [(1000, 11)]), marker={11: "internal"})
    assert_allclose(table.start, streamgaze.events(GAZE).start + 1000, atol=1e-4)
    assert set(table.label) == {"internal"}


def test_labels_may_be_numbers_and_missing():
    labels = np.where(TIME < 2, np.nan, TIME > 6)
    table = streamgaze.events(replace(GAZE, labels=labels, markers=[]))
    assert list(table.label.fillna("none").unique()) == ["none", "0", "1"]


def test_a_file_that_is_named_twice_counts_once(tmp_path):
    streamgaze.write_table(GAZE, tmp_path / "a.csv")
    once = len(streamgaze.events(GAZE))
    assert len(streamgaze.events([tmp_path / "a.csv", tmp_path / "a*"])) == once
    (tmp_path / "study.csv").write_text("path,participant\na.csv,Ann\n")
    assert list(streamgaze.events(tmp_path / "*.csv").participant) == ["Ann"] * once


def test_a_table_replaces_no_file_unless_forced(tmp_path):
    (path := tmp_path / "p01.csv").write_text("a participant's only session")
    with pytest.raises(StreamgazeError, match="exists"):
        streamgaze.write_table(GAZE, path)
    assert path.read_text() == "a participant's only session"
    streamgaze.write_table(GAZE, path, force=True)
    assert len(streamgaze.read(path).time) == len(TIME)


def test_keywords_of_another_type_are_taken_or_refused():
    assert streamgaze.Layout(stream=2).stream == "2"
    assert streamgaze.Layout(columns=["time=T", "x=A"]).mapping == {"time": "T", "x": "A"}
    for options in ({"screen": 53}, {"columns": ["time", "x", "y"]}):
        with pytest.raises(StreamgazeError):
            streamgaze.Layout(**options)
    with pytest.raises(StreamgazeError, match="takes one"):
        streamgaze.calibrate([GAZE, GAZE])


def test_features_and_images_come_for_a_classifier_of_ones_own(tmp_path):
    table = streamgaze.window_features(GAZE, 3, model=lambda window: 0.5, images=tmp_path / "a.npy")
    assert "fix_count" in table
    assert np.load(tmp_path / "a.npy").shape == (len(table), 18, 48, 48)


def test_a_fitted_classifier_knows_the_unit_of_its_pupil_sizes():
    from sklearn.tree import DecisionTreeClassifier

    people = {"a": GAZE, "b": streamgaze.simulate(12, 120, seed=1, block=6)}
    model = streamgaze.train(people, DecisionTreeClassifier(), windows=3)
    assert set(streamgaze.predict(GAZE, model, step=3).status) == {"ok"}
    in_pixels = Gaze(TIME, SAMPLES * [1, 1, 15, 1, 1, 15])
    reasons = streamgaze.predict(in_pixels, model, step=3).reason
    assert reasons.str.contains("another unit").all()
