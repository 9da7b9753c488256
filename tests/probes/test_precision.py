import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.audience import reference
from support.studies import invoke

import streamgaze
from streamgaze.analysis.precision.pilot import Course
from streamgaze.analysis.precision.sweep import Sweep, at_rate
from streamgaze.cli.analysis import tell_of_settings
from streamgaze.errors import StreamgazeError
from streamgaze.models import Prediction
from streamgaze.models.dictated import DICTATED
from streamgaze.pipeline.smoothing import Smoothing, StateFilter
from streamgaze.pipeline.triggers import Trigger, TriggerSettings

CLASSES = ("external", "internal")
QUICK = {"windows": 3, "step": 1, "smoothing": 1, "refractory": 0}


def course(seed, minutes=30, signal=0.5, gaps=0.0):
    """Blocks of a minute, in turn. The evidence is a wandering noise that leans their way."""
    random = np.random.default_rng(seed)
    time = np.arange(60.0 * minutes)
    lean = signal * (2 * (time // 60 % 2) - 1) + random.normal(0, 2, len(time))
    smoothed = 1 / (1 + np.exp(-np.convolve(lean, np.ones(6) / 6)[: len(time)]))
    smoothed[random.random(len(time)) < gaps] = np.nan
    spans = [(60 * k, 60 * k + 60, CLASSES[k % 2]) for k in range(minutes)]
    return Course(f"p{seed}", 60 * minutes, time, time, smoothed, spans, True)


def sweep(seeds, cue=None, **options):
    courses = [course(seed, **options) for seed in seeds]
    return Sweep(courses, CLASSES, Smoothing(), TriggerSettings(8, 1, 5, cue), 1)


@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(0.3, 0.8), st.sampled_from([None, 0.5]), st.integers(0, 9))
def test_passing_over_steady_windows_loses_no_cue(seed, threshold, undecided, wait):
    own, smoothing = course(seed, 5, gaps=0.02), Smoothing(4, threshold, 0.03, undecided)
    own.new_baselines = tuple(range(seed % 40, 300, 47))
    own.on_target = frozenset(np.flatnonzero(np.isnan(own.smoothed))[::2].tolist())
    chosen = TriggerSettings(8, wait % 3, wait)
    state, trigger, every = StateFilter(2, smoothing), Trigger(chosen, 1), []
    for time, chance in zip(own.time, own.smoothed):
        if time in own.new_baselines:
            state.reset()
            trigger.disarm(smoothing.seconds)
        decided = None if np.isnan(chance) else state.decide([1 - chance, chance])
        why = DICTATED if time in own.on_target else None
        name = "unknown" if decided is None else CLASSES[decided]
        every.append(trigger.update(Prediction("", time, time, 8, "ok", why, None, None, name, 1)))
    found = [cue.elapsed for cue in own.cues(CLASSES, smoothing, chosen, 1)]
    assert found == [change.elapsed for change in every if change and change.cue]


@pytest.mark.parametrize("cue", CLASSES)
def test_a_chosen_threshold_holds_for_other_people(cue):
    pilot, others = sweep(range(6), cue), sweep(range(6, 12), cue)
    chosen = pilot.choose(0.85)
    expected, came = pilot.expected(chosen), others.expected(chosen)
    assert pilot.expected(0)["precision"] < 0.7
    assert (expected["threshold"] > 0.5) == (cue == "internal")
    assert came["precision"] == pytest.approx(0.85, abs=0.05)
    assert pilot.on_others(0.85)["precision"] == pytest.approx(0.85, abs=0.03)
    for name in ("precision", "cues_a_minute", "delay"):
        low, high = expected[f"{name}_interval"]
        assert low - (high - low) / 2 <= came[name] <= high + (high - low) / 2


def test_thresholds_that_cue_too_late_do_not_hide_a_good_one():
    time = np.arange(1200.0)
    ramp = np.interp(time % 60, [0, 28, 32, 36, 60], [0.45, 0.6, 0.99, 0.1, 0.1])
    spans = [(30 * k, 30 * k + 30, CLASSES[1 - k % 2]) for k in range(40)]
    late = Course("p", 1200, time, time, ramp, spans, True)
    found = Sweep([late], CLASSES, Smoothing(), TriggerSettings(8, 1, 5), 1)
    assert found.curve()["precision"][-10] == 0
    assert found.choose(0.9) == 0


def test_noise_reaches_no_precision():
    assert sweep(range(6), signal=0).choose(0.8) is None


def test_precision_at_another_rate_worked_out_by_hand():
    assert at_rate(0.8, 0.5, 0.2) == pytest.approx(0.5)
    assert at_rate(0.7, 0.2, 0.2) == pytest.approx(0.7)


@pytest.fixture(scope="module")
def pilot():
    return {f"p{k}": streamgaze.simulate(200, 60, seed=k, block=20) for k in range(3)}


def test_the_saved_settings_give_the_cues_that_were_reported(pilot, tmp_path):
    model = shutil.copy(streamgaze.models.model.DEFAULT, tmp_path / "copy.safetensors")
    (changed := streamgaze.load_model(model)).notes = {"a": "copy"}
    changed.save(model)
    choice = streamgaze.choose_threshold(pilot, 0.95, model, out=tmp_path / "s.json", **QUICK)
    moved = shutil.move(tmp_path, tmp_path.with_name("moved"))
    saved = streamgaze.load_settings(moved / "s.json")
    cues, expected = streamgaze.cues(pilot, **saved), choice.figures["expected"]
    assert len(cues) == expected["cues"]
    assert (cues.time // 20 % 2).mean() == pytest.approx(expected["precision"])
    assert expected["precision"] >= 0.95
    monitor = streamgaze.Monitor("lsl://unused", **saved)
    assert (monitor.smoothing.threshold, monitor.windows) == (expected["threshold"], (3,))
    assert streamgaze.load_settings(moved / "s.json", trigger={"dwell": 2})["trigger"] == {
        **saved["trigger"],
        "dwell": 2,
    }
    with pytest.raises(StreamgazeError, match="chosen for another model"):
        streamgaze.load_settings(moved / "s.json", model="default")
    (moved / "s.json").write_text(json.dumps([1]))
    with pytest.raises(StreamgazeError, match="not a file of settings"):
        streamgaze.load_settings(moved / "s.json")


def test_the_reference_is_saved_with_the_threshold(tmp_path):
    reference(4).save(path := tmp_path / "videos.reference")
    pilot = {f"p{k}": streamgaze.simulate(90, 60, seed=k, block=10, video=1) for k in range(4)}
    options = {"reference": path, "stimulus": "film", "out": tmp_path / "s.json", **QUICK}
    choice = streamgaze.choose_threshold(pilot, 0.6, **options)
    saved = streamgaze.load_settings(tmp_path / "s.json", stimulus="film")
    table = streamgaze.predict(pilot, **saved)
    assert (table.basis == "reference").any()
    assert table.cue.sum() == choice.figures["expected"]["cues"]


def test_a_pilot_that_cannot_reach_it_says_so_and_saves_nothing(pilot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, gaze in pilot.items():
        streamgaze.write_table(replace(gaze, labels=np.roll(gaze.labels, 1200)), f"{name}.csv")
    (tmp_path / "cue-settings.json").write_text("{}")
    arguments = ["--window", 3, "--step", 1, "--smoothing", 1, "--force"]
    result = invoke("predict", "p?.csv", "--precision", 0.8, *arguments, ok=False)
    assert "cannot reach a precision of 0.8" in result.output
    assert not (tmp_path / "cue-settings.json").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 80}, "between 0 and 1"),
        ({"precision": 0.8, "protocol": "person-dependent"}, "folds by person"),
        ({"precision": 0.8, "cue": "asleep"}, "no class 'asleep'"),
        ({"dwell": 2}, "No --precision"),
    ],
)
def test_evaluate_refuses_before_it_trains(options, message, pilot):
    with pytest.raises(StreamgazeError, match=message):
        streamgaze.evaluate(pilot, **options)


def test_evaluate_chooses_on_held_out_people_and_leaves_a_model_of_all(pilot, tmp_path, caplog):
    options = {"arch": "explicit", "windows": 3, "rate": 60, "epochs": 8, "jobs": 1, "folds": 2}
    found = streamgaze.evaluate(pilot, precision=0.8, smoothing=2, out=tmp_path, **options)
    assert found["cues"]["reached"]
    assert "same name" not in caplog.text
    saved = streamgaze.load_settings(tmp_path / "cue-settings.json")
    assert streamgaze.load_model(saved["model"]).people == list(pilot)
    assert "cues a minute" in (tmp_path / "report.html").read_text()


def test_the_command_that_uses_the_settings_can_be_typed_as_printed(capsys):
    tell_of_settings(True, "cue-settings.json")
    assert capsys.readouterr().err.endswith(
        ": streamgaze monitor SOURCE --settings cue-settings.json\n"
    )


def test_python_gets_the_table_that_the_command_writes(pilot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, gaze in pilot.items():
        streamgaze.write_table(gaze, f"{name}.csv")
    invoke(
        "predict", "p?.csv", "--precision", 0.95, "--step", 1, "--smoothing", 1, "--out", "t.csv"
    )
    choice = streamgaze.choose_threshold("p?.csv", 0.95, step=1, smoothing=1)
    table, columns = choice.predict(), ["elapsed", "window", "state", "trigger", "cue"]
    pd.testing.assert_frame_equal(table[columns], pd.read_csv("t.csv")[columns], check_dtype=False)
    assert table.cue.sum() == choice.figures["expected"]["cues"] and set(table.window) == {3, 8}
    assert "Give both" in invoke("predict", "p0.csv", "--save-settings", "s", ok=False).output


@pytest.fixture(scope="module")
def viewers():
    return {f"p{k}": streamgaze.simulate(90, 60, seed=k, block=10 + k, video=1) for k in range(4)}


@pytest.mark.parametrize("against", ["group", "a reference that has no file"])
def test_settings_for_any_reference_can_be_used(against, viewers, tmp_path):
    options = {"reference": "group"}
    if against != "group":
        options = {"reference": replace(reference(4), path=None), "stimulus": "film"}
    choice = streamgaze.choose_threshold(viewers, 0.5, out=tmp_path / "s.json", **options, **QUICK)
    saved = streamgaze.load_settings(tmp_path / "s.json", stimulus=options.get("stimulus"))
    assert streamgaze.predict(viewers, **saved).cue.sum() == choice.figures["expected"]["cues"]
    for keywords in (saved, choice.settings):
        monitor = streamgaze.Monitor([f"lsl://unused-{k}" for k in range(3)], **keywords)
        assert (monitor.settings["reference"] == "group") == (against == "group")


def test_a_run_cannot_leave_out_the_reference_that_its_threshold_is_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference(4).save("v.reference")
    streamgaze.write_table(streamgaze.simulate(300, 60, seed=9, block=10, video=1), "p.csv")
    options = ["--window", 3, "--step", 1, "--smoothing", 1, "--reference", "v.reference"]
    done = invoke("predict", "p.csv", "--precision", 0.5, "--stimulus", "film", *options)
    assert "--settings cue-settings.json --stimulus-marker PATTERN" in done.stderr
    done = invoke(
        "monitor", "lsl://unused", "--settings", "cue-settings.json", "--wait", 0, ok=False
    )
    assert "Say when which stimulus plays" in done.stderr
