import io
import json
import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support.audience import reading_model, reference, viewer

import streamgaze
from streamgaze import Group, Marker, Pipeline, Predictor, StreamgazeError
from streamgaze.analysis.rerun import Rerun
from streamgaze.cli import cli
from streamgaze.formats import write_table
from streamgaze.gaze import Tracker

GAZE = viewer(100)


def predictor(kind=Predictor, **options):
    return kind(reading_model(), 8, 1, **{"reference": reference(), **options})


def rerun(gaze, **choices):
    run = Rerun(gaze, model=reading_model(), windows=[8], step=1, **choices)
    return [prediction for made in run.predictions() for prediction in made], list(run.summary())


@pytest.fixture(scope="module")
def alone():
    return predictor(reference=None).push(GAZE.time, GAZE.samples)


def test_with_nothing_playing_the_answer_is_the_one_without_a_reference(alone):
    read = predictor()
    read.start_stimulus("FILM", 0.0)
    read.stop_stimulus(50)
    made = read.push(GAZE.time, GAZE.samples)
    assert {p.basis for p in alone} == {"own"}
    for prediction, without in zip(made, alone, strict=True):
        assert prediction.stimulus == ("film" if prediction.time <= 50 else None)
        assert (prediction.probabilities == without.probabilities) == (prediction.basis == "own")
    assert {p.basis for p in made if 20 < p.time <= 50} == {"reference"}
    assert {p.basis for p in made if p.time > 50} == {"own"}


def test_looking_elsewhere_with_lively_eyes_is_told_only_with_a_reference():
    samples = np.vstack([GAZE.samples[:3000], viewer(100, video=2).samples[3000:]])
    last = {}
    for against in (None, reference()):
        read = predictor(reference=against)
        if against:
            read.start_stimulus("film")
        last[bool(against)] = read.push(GAZE.time + 77, samples)[-1].state
    assert last == {False: "external", True: "internal"}


def test_a_wrong_stimulus_gives_the_answers_without_a_reference_and_advice(alone):
    read = predictor()
    read.start_stimulus("lecture", 0)
    assert [p.probabilities for p in read.push(GAZE.time, GAZE.samples)] == [
        p.probabilities for p in alone
    ]
    assert any("Check which stimulus is playing" in text for text in read.advice(Tracker()))


def test_mistakes_are_refused_with_the_remedy():
    with pytest.raises(StreamgazeError, match=r"no stimulus 'flim'\. It has 'film', 'lecture'"):
        predictor().start_stimulus("flim", 0)
    with pytest.raises(StreamgazeError, match="must be seconds"):
        predictor().start_stimulus("film", float("nan"))
    with pytest.raises(StreamgazeError, match="needs a reference"):
        predictor(reference=None).start_stimulus("film", 0)
    with pytest.raises(StreamgazeError, match="default-1 was not trained to read a reference"):
        Predictor("default-1", reference=reference())
    with pytest.raises(StreamgazeError, match="needs 3 to"):
        streamgaze.Monitor(["lsl://a", "lsl://b"], reading_model(), reference="group")


def test_a_named_wearer_is_left_out_of_their_own_reference():
    for name, viewers in ((None, 8), ("p2", 7)):
        read = predictor(participant=name)
        read.start_stimulus("film", 0)
        read.push(GAZE.time[:1200], GAZE.samples[:1200])
        assert len(read.group_gaze(0, 10).positions) == viewers


def test_a_pipeline_goes_on_from_a_snapshot_in_the_middle_of_a_stimulus():
    first, second = predictor(Pipeline), predictor(Pipeline)
    first.start_stimulus("film", 0)
    first.push(GAZE.time[:2000], GAZE.samples[:2000])
    second.resume(json.loads(json.dumps(first.snapshot())), GAZE.time[:2000], GAZE.samples[:2000])
    made = [each.push(GAZE.time[2000:], GAZE.samples[2000:]) for each in (first, second)]
    assert [p.smoothed for p in made[0]] == pytest.approx([p.smoothed for p in made[1]], abs=1e-6)
    assert made[1][0].basis == "reference"


def test_predictors_on_one_clock_form_a_group():
    predictors = [predictor(reference=seat) for seat in Group(4).seats]
    for at in range(0, 2400, 15):
        rows = slice(at, at + 15)
        for k, each in enumerate(predictors):
            for prediction in each.push(GAZE.time[rows], viewer(k).samples[rows]):
                assert prediction.time < 30 or prediction.basis == "reference"
    assert predictors[0].group_gaze(20, 30).positions.shape == (3, 100, 2)


def test_markers_start_stimuli_and_an_unknown_one_stops_the_last(caplog):
    gaze = replace(GAZE, markers=[Marker(0, "video/film"), Marker(60, "video/advert")])
    with caplog.at_level(logging.WARNING):
        made, _ = rerun(gaze, reference=reference(), stimulus_marker="video/*")
    assert [p.basis for p in made if p.time in (60, 61)] == ["reference", "own"]
    assert "no stimulus 'advert'" in caplog.text
    assert "nothing says when" in rerun(gaze, reference=reference(), stimulus_marker="x*")[1][0]


def test_gaze_that_turns_with_the_head_is_not_compared():
    worn = replace(GAZE, tracker=Tracker("Neon", head_mounted=True))
    made, summary = rerun(worn, reference=reference(), stimulus="film")
    assert {p.basis for p in made} == {"own"}
    assert any("relative to the head" in line for line in summary)


def test_predict_takes_a_file_and_a_start(tmp_path):
    paths = [str(tmp_path / name) for name in ("gaze.csv", "v.reference", "m.safetensors")]
    before = viewer(7, video=3).samples[:600]
    late = streamgaze.Gaze(np.arange(3600) / 60 + 900, np.vstack([before, GAZE.samples[:3000]]))
    write_table(late, paths[0])
    reference().save(paths[1])
    reading_model().save(paths[2])
    options = ["predict", paths[0], "--reference", paths[1], "--model", paths[2], "--step", "2"]
    result = CliRunner().invoke(cli, [*options, "--stimulus", "film@10", "--out", "-"])
    table = pd.read_csv(io.StringIO(result.stdout))
    assert set(table.basis[table.elapsed > 30]) == {"reference"}
    assert table.stimulus[table.elapsed <= 10].isna().all()
    assert "of answers read against the reference" in result.stderr
    result = CliRunner().invoke(cli, [*options, "--stimulus", "film@910"])
    assert result.exit_code and "give film@10" in result.stderr
    result = CliRunner().invoke(cli, [*options, "--out", paths[1], "--force"])
    assert result.exit_code and streamgaze.load_reference(paths[1]).stimuli


def test_a_study_says_what_played_and_its_people_can_be_each_others_group(tmp_path):
    for k in range(4):
        before = viewer(7, video=3).samples[: 120 * k]
        samples = np.vstack([before, viewer(k).samples[:2400]])
        write_table(streamgaze.Gaze(np.arange(len(samples)) / 60, samples), tmp_path / f"{k}.csv")
    paths = [str(tmp_path / f"{k}.csv") for k in range(4)]
    study = pd.DataFrame({"path": paths, "participant": list("abcd"), "stimulus": "film"})
    for against in (reference(), "group"):
        options = {"reference": against, "step": 2}
        table = streamgaze.predict(study.assign(start=[0, 2, 4, 6]), reading_model(), 8, **options)
        assert set(table.basis[table.elapsed > 30]) == {"reference"}
    with pytest.raises(StreamgazeError, match="at least 3 people"):
        streamgaze.predict(paths[:2], reading_model(), reference="group")


def first_shown(table):
    return table.elapsed[table.stimulus.notna()].min()


@pytest.mark.parametrize("clock", [-50, 0, 6, 900])
def test_a_start_counts_from_the_first_sample_whatever_the_clock(clock):
    gaze = replace(GAZE, time=GAZE.time + clock)
    table = streamgaze.predict(gaze, windows=3, step=1, reference=reference(), stimulus="film@10.5")
    assert first_shown(table) == 11


@pytest.mark.parametrize(("origin", "elapsed"), [("first", 11), ("clock", 5)])
def test_a_studys_origin_holds_for_its_onsets(origin, elapsed, tmp_path):
    write_table(replace(GAZE, time=GAZE.time + 6), tmp_path / "a.csv")
    row = {"path": str(tmp_path / "a.csv"), "participant": "a", "stimulus": "film", "onset": 10.5}
    study = pd.DataFrame([row | {"origin": origin}])
    assert first_shown(streamgaze.predict(study, None, 3, step=1, reference=reference())) == elapsed
