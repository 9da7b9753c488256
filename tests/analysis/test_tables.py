"""Predictions and features as tables, and the episodes, summaries and figures made of them."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import streamgaze
from streamgaze import StreamgazeError
from streamgaze.cli import cli
from streamgaze.formats import write_table


@pytest.fixture(scope="module")
def gaze():
    return streamgaze.simulate(40, 60, block=20)


def by_clock(window):
    """Internal for windows that end from 10 s to 30 s, and unknown for one of them."""
    return None if window.elapsed == 25 else float(10 <= window.elapsed < 30)


@pytest.fixture(scope="module")
def table(gaze):
    return streamgaze.predict({"p1": gaze, "p2": gaze}, by_clock, [2, 4], step=1, smoothing=0)


@pytest.fixture
def study(tmp_path, gaze):
    write_table(gaze, tmp_path / "a.csv")
    (tmp_path / "study.csv").write_text(
        "path,participant,label,start,end,dose\na.csv,P1,internal,3,19,2\na.csv,P1,external,21,37,5\n"
    )
    return tmp_path / "study.csv"


def test_the_table_is_what_the_command_writes_and_a_pipeline_gives(study, gaze):
    options = ["--window", "8", "--threshold", "0.6", "--dwell", "1", "--out", "-"]
    result = CliRunner().invoke(cli, ["predict", str(study), *options])
    written = pd.read_csv(io.StringIO(result.stdout))
    table = streamgaze.predict(study, windows=8, threshold=0.6, dwell=1)
    assert list(written) == list(table)
    for name in ("time", "p_internal", "dose"):
        np.testing.assert_allclose(written[name], table[name])
    assert list(written.trigger) == list(table.trigger)
    assert table.groupby("true_label").time.agg(["min", "max"]).to_numpy().tolist() == [
        [29, 37],
        [11, 19],
    ]
    assert "against the labels" in table.attrs["summary"]["a.csv"][-1]
    pipeline = streamgaze.Pipeline(windows=8, smoothing={"threshold": 0.6}, trigger={"dwell": 1})
    read = streamgaze.read(study.with_name("a.csv"))
    made = {one.time: one for one in pipeline.push(read.time, read.samples)}
    assert [made[time].trigger for time in table.time] == list(table.trigger)


def test_a_window_has_a_label_only_if_it_lies_within_it(table):
    rows = table[(table.window == 4) & (table.participant == "p1")].set_index("elapsed").true_label
    assert set(rows[:20.0]) == {"external"} and set(rows[24.0:]) == {"internal"}
    assert rows[21.0:23.0].isna().all()


def test_a_recording_shorter_than_the_window_gives_the_columns_and_a_warning(gaze, table, caplog):
    short = streamgaze.predict(streamgaze.simulate(2), by_clock)
    assert short.empty and list(short) == list(table) and "shorter than a window" in caplog.text
    assert streamgaze.episodes(short).empty


def test_a_misspelt_keyword_is_named(gaze):
    with pytest.raises(StreamgazeError, match="Did you mean windows"):
        streamgaze.predict(gaze, window=8)


def test_episodes_tile_the_time_from_the_first_window(table):
    found = streamgaze.episodes(table)
    own = found[found.participant == "p2"]
    assert own[["onset", "duration", "state"]].to_numpy().tolist() == [
        [4, 6, "external"],
        [10, 15, "internal"],
        [25, 1, "unknown"],
        [26, 4, "internal"],
        [30, 10, "external"],
    ]
    assert own.condition.fillna("both").tolist() == ["external", "both", *["internal"] * 3]
    assert streamgaze.episodes(table, window=2).onset[0] == 2
    assert len(streamgaze.episodes(table, by="condition")) == len(found) + 4


def test_no_episode_spans_what_a_study_leaves_out(study):
    found = streamgaze.episodes(streamgaze.predict(study, lambda window: 1, 4, step=1))
    assert found[["onset", "duration", "dose"]].to_numpy().tolist() == [[7, 13, 2], [25, 13, 5]]


def test_summaries_by_condition(table, gaze):
    summary = streamgaze.summarise(table).set_index(["participant", "condition", "window"])
    assert len(summary) == 8
    assert summary.loc["p1", "external", 4][["windows", "answered", "internal"]].tolist() == [
        17,
        1,
        pytest.approx(11 / 17),
    ]
    assert summary.loc["p1", "internal", 4].answered == pytest.approx(15 / 16)
    events = streamgaze.events(gaze)
    moves = streamgaze.summarise(events, "condition").set_index("condition")
    assert np.allclose(moves.minutes, 1 / 3, rtol=0.05)
    assert (moves.saccade_rate * moves.minutes).sum() == pytest.approx(
        sum(events.kind == "saccade")
    )
    features = streamgaze.window_features(gaze, 4)
    means = streamgaze.summarise(features).set_index("condition").fix_count
    assert means["internal"] == features[features.label == "internal"].fix_count.mean()


def test_features_are_cut_from_the_start_of_each_row_and_up_to_its_end(study):
    table = streamgaze.window_features(study)
    assert np.allclose(table.elapsed, [11, 19, 29, 37]) and list(table.dose) == [2, 2, 5, 5]
    assert list(table.label) == ["internal"] * 2 + ["external"] * 2
    assert len(streamgaze.window_features(streamgaze.simulate(16))) == 2


def test_a_model_s_features_are_those_that_it_reads(gaze):
    recipe = streamgaze.load_model().recipe
    table = streamgaze.window_features(gaze, model="default")
    window = streamgaze.WindowBuffer(8, 8, recipe.preprocessing).push(gaze.time, gaze.samples)[1]
    encoded = streamgaze.features.encode([window], recipe.inputs).features[0]
    np.testing.assert_allclose(
        table.loc[1, list(recipe.inputs.features)].astype(float), encoded, rtol=1e-5
    )


def test_figures_show_the_tables(table, gaze):
    timeline = streamgaze.plot_timeline(table.assign(condition="$x^$"))
    np.testing.assert_array_equal(
        timeline.axes[1].lines[0].get_ydata(),
        table[(table.window == 4) & (table.participant == "p2")].p_internal,
    )
    events = streamgaze.events(gaze)
    scanpath = streamgaze.plot_scanpath(events, end=10)
    fixations = events[(events.kind == "fixation") & (events.elapsed <= 10)]
    np.testing.assert_array_equal(
        scanpath.axes[0].collections[0].get_offsets(), fixations[["x", "y"]]
    )
    compared = streamgaze.plot_summary(streamgaze.summarise(table), "internal", "quality")
    assert [len(axes.lines) for axes in compared.axes] == [2, 2]
    for figure in (timeline, scanpath, compared):
        figure.savefig(io.BytesIO(), dpi=30)
        pyplot.close(figure)
    with pytest.raises(StreamgazeError, match="Give one from events"):
        streamgaze.plot_scanpath(table)


def test_check_gives_a_row_a_recording(study, gaze):
    lost = streamgaze.Gaze(gaze.time, gaze.samples * np.nan)
    table = streamgaze.check({"a": gaze, "b": lost})
    assert table[["participant", "usable"]].to_numpy().tolist() == [["a", True], ["b", False]]
    listed = streamgaze.check(study)
    assert list(listed.participant) == ["P1"] and listed.dose.isna().all()
    assert "person-independent" in listed.attrs["summary"]
