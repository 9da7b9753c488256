"""What the bundled model's trainer does for every study."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.studies import write_study

from streamgaze import Gaze, Predictor, StreamgazeError, load_model, simulate
from streamgaze.formats import write_table
from streamgaze.models.pupil_unit import OTHER_UNIT
from streamgaze.training.calibration import Unseen, confidence
from streamgaze.training.dataset import Cut, make_dataset
from streamgaze.training.evaluation import evaluate
from streamgaze.training.folds import Protocol
from streamgaze.training.learning import learn
from streamgaze.training.personal.blocks import labelled_blocks
from streamgaze.training.personal.fitting import fit_personal
from streamgaze.training.recipe_choice import recipe_for
from streamgaze.training.rendering import Scanpath, Setup, render
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study, read_study
from streamgaze.training.trainer import train
from streamgaze.training.weighting import window_weights

QUICK = Settings(windows=3, epochs=4)


@pytest.fixture(scope="module")
def study(planted):
    return read_study(planted)


def relabelled(study, names):
    return Study([replace(t, labels=(names[k % len(names)],)) for k, t in enumerate(study.trials)])


def events(seconds, fixation, seed):
    random = np.random.default_rng(seed)
    ends = np.cumsum(random.lognormal(np.log(fixation), 0.4, int(seconds / fixation)))
    x, y = random.normal(0, 4, (2, len(ends)))
    table = pd.DataFrame(
        {"kind": "fixation", "start": [0, *ends[:-1] + 0.04], "end": ends, "x": x, "y": y}
    )
    return pd.concat([table, pd.DataFrame({"kind": ["blink"], "start": [5.0], "end": [5.2]})])


def test_the_default_recipe_is_the_bundled_models_with_pupil_and_vergence(study):
    bundled, full = load_model().recipe, recipe_for(study, Settings())
    one_point = [
        replace(t, samples=t.samples * np.float32([1, 1, *[np.nan] * 4])) for t in study.trials
    ]
    assert recipe_for(Study(one_point), Settings()) == bundled
    added = set(full.inputs.features) - set(bundled.inputs.features)
    assert {name.partition("_")[0] for name in added} == {"pupil", "verg"}


def test_a_study_of_events_is_rendered_through_many_trackers(tmp_path):
    rows = []
    for k in range(8):
        label = ("external", "internal")[k % 2]
        events(40, 0.25 + 0.3 * (k % 2), k).to_csv(tmp_path / f"{k}.csv", index=False, sep=";")
        rows.append({"path": f"{k}.csv", "participant": k // 2, "label": label})
    study = read_study(write_study(tmp_path, rows))
    trial = study.trials[0]
    assert np.ptp(trial.time[np.isnan(trial.samples[:, 0])]) == pytest.approx(0.2, abs=0.02)
    dataset = make_dataset(study, Cut.of(recipe_for(study, QUICK), QUICK))
    assert len(dataset.variants.trial) > 6 * len(dataset.trial)
    lost = dataset.recipe.inputs.features.index("lost_share")
    assert dataset.variants.features[:, lost].any() and not dataset.features[:, lost].any()
    results = evaluate(study, replace(QUICK, epochs=15), Protocol(folds=2))
    assert results["balanced_accuracy"] > 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(start=t.start * 1000, end=t.end * 1000), "in seconds"),
        (lambda t: t.assign(x=960 + 40 * t.x), "in degrees"),
        (lambda t: pd.concat([t, t]), "overlap"),
        (lambda t: t.assign(kind="saccade"), "no fixation"),
    ],
)
def test_events_that_cannot_be_right_are_refused(tmp_path, change, message):
    change(events(20, 0.3, 0)).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(StreamgazeError, match=message):
        read_study(write_study(tmp_path, [{"path": "a.csv", "participant": "p", "label": "x"}]))


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_gaps_between_fixations_are_never_lost_tracking(seed):
    random = np.random.default_rng(seed)
    spans = np.cumsum(random.uniform(0.01, 0.6, 16)).reshape(-1, 2)
    setup = replace(Setup.draw(random), losses=0, added_blinks=0)
    _, samples = render(Scanpath.of_places(spans, random.normal(0, 4, (8, 2))), 0, 6, setup, random)
    assert np.isfinite(samples[:, :2]).all()


def test_data_sets_and_their_classes_weigh_as_stated_whatever_their_size(study):
    named = Study([replace(t, dataset="ab"[k > 40]) for k, t in enumerate(study.trials)])
    trial = np.repeat(np.arange(48), 1 + 2 * (np.arange(48) % 2))
    lost = np.random.default_rng(0).uniform(0, 0.3, len(trial))
    weights = window_weights(named, {"b": 0.25}, trial, trial % 2, lost)
    assert np.bincount(2 * (trial > 40) + trial % 2, weights) == pytest.approx([0.4, 0.4, 0.1, 0.1])
    with pytest.raises(StreamgazeError, match="'c', but the study has a, b"):
        train(named, Settings(weights={"c": 1}))


def test_held_out_answers_cannot_learn_labels_that_gaze_does_not_show(study):
    labels = np.random.default_rng(0).choice(["a", "b"], 48).tolist()
    shuffled, own = relabelled(study, labels), Settings(windows=3, epochs=30, patience=30)
    dataset = make_dataset(shuffled, Cut.of(recipe_for(shuffled, own), own))
    unseen = learn(dataset, own, np.arange(48), np.arange(0)).unseen
    assert len(unseen.trial) == len(dataset.rows(np.arange(48)))
    assert np.mean(unseen.logits.argmax(1) == unseen.label) < 0.65


def test_overconfident_logits_are_scaled_back():
    random, count = np.random.default_rng(0), 5000
    odds = random.normal(0, 1.5, count)
    label = (random.random(count) < 1 / (1 + np.exp(-odds))).astype(int)
    logits = np.column_stack([0 * odds, 3 * odds])
    unseen = Unseen(np.arange(count), odds, label, np.full(count, 1 / count), logits)
    assert confidence(unseen) == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("options", "classes"),
    [
        ({}, ("external", "internal")),
        ({"arch": "explicit"}, ("external", "internal")),
        ({"like": "default-1", "fine_tune": True}, ("external", "internal")),
        ({}, ("rest", "arithmetic")),
        ({}, ("external", "counting", "external", "recall")),
    ],
)
def test_every_trained_model_takes_a_baseline_and_reads_it_as_the_resting_class(
    study, options, classes
):
    model = train(relabelled(study, classes), Settings(windows=3, epochs=12, **options))
    gaze = simulate(70, 60, seed=50, state="internal")
    predictor = Predictor(model, step=1, baseline=30)
    labels = [p.label for p in predictor.push(gaze.time, gaze.samples) if p.elapsed > 31]
    assert np.mean(np.array(labels) == classes[0]) > 0.6


def test_settings_take_short_forms_and_a_models_architecture(study):
    short = Settings(windows=8, augment="emulate+cutmix", like="default-1")
    assert (short.windows, short.augment, short.like.name) == (
        (8,),
        ("dynamic", "cutmix"),
        "default-1",
    )
    small = {"width": 0.02, "segments": 2, "segment_length": 64, "rate": 50, "epochs": 1}
    tuned = Settings(like=train(study, Settings("htce-max", **small)), fine_tune=True).to_dict()
    assert (tuned["arch"], tuned["focal"], tuned["learning_rate"]) == ("htce-max", True, 1e-4)


def test_settings_that_differ_in_anything_get_their_own_names(study):
    wanted = [replace(QUICK, epochs=count) for count in (1, 2, 2)]
    results = evaluate(study, wanted, Protocol(folds=2))
    names = [entry["name"] for entry in results["settings"]]
    assert names == ["slim, 3 s, epochs 1", "slim, 3 s, epochs 2"]
    assert "balanced_accuracy" not in results


@pytest.mark.parametrize("fine_tune", [True, False])
def test_a_personal_model_is_a_start_for_other_classes(study, fine_tune):
    personal = fit_personal(labelled_blocks(simulate(60, 60, block=10)), "p").model
    model = train(relabelled(study, "abc"), replace(QUICK, like=personal, fine_tune=fine_tune))
    gaze = simulate(4)
    assert list(Predictor(model).push(gaze.time, gaze.samples)[0].probabilities) == list("abc")


@pytest.mark.parametrize("arch", ["slim", "explicit", "simplenet"])
def test_a_model_knows_its_pupil_unit(study, arch):
    model, gaze = train(study, replace(QUICK, arch=arch, width=0.1)), simulate(10, 60)
    for factor, reason in ((1.5, None), (9, OTHER_UNIT), (0.001, OTHER_UNIT)):
        predictions = Predictor(model, step=3).push(gaze.time, gaze.samples * ([1, 1, factor] * 2))
        assert {p.reason for p in predictions} == {reason}


def test_pupils_in_two_units_are_not_compared(study):
    pixels = np.float32([1, 1, 10] * 2)
    mixed = Study(
        [replace(t, samples=t.samples * pixels) if t.path == "p0.csv" else t for t in study.trials]
    )
    assert "pupil_left_mean" not in recipe_for(mixed, Settings()).inputs.features
    with pytest.raises(StreamgazeError, match="different units"):
        recipe_for(mixed, Settings("explicit"))


def test_a_copy_of_a_recording_under_another_name_is_refused(tmp_path):
    gaze, other = simulate(60, 60, block=10), simulate(60, 60, block=10, seed=1)
    copy = Gaze(gaze.time[200:] + 500, gaze.samples[200:], labels=gaze.labels[200:])
    for name, own in zip("abc", (gaze, other, copy)):
        write_table(own, tmp_path / f"{name}.csv")
    rows = [{"path": f"{name}.csv", "participant": name} for name in "abc"]
    assert read_study(write_study(tmp_path, rows[:2])).conflict is None
    with pytest.raises(StreamgazeError, match=r"c.csv \(c\) holds the same gaze as a.csv"):
        evaluate(read_study(write_study(tmp_path, rows)))
