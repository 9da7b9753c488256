from dataclasses import replace

import numpy as np
import pytest
from support.audience import reading_model, viewer

import streamgaze
from streamgaze import Gaze, Marker, StreamgazeError
from streamgaze.training import reference as module

QUICK = {"windows": 8, "step": 4, "arch": "explicit", "epochs": 2, "dictated": "answer"}


def person(k):
    """Their eyes are as lively throughout, but after 45 s they no longer follow the video."""
    samples = np.vstack([viewer(k).samples[:2700], viewer(k, video=10 + k).samples[2700:]])
    labels = np.repeat(["external", "internal"], 2700).astype(object)
    return Gaze(viewer(k).time + 50, samples, [Marker(50, "video/film")], labels)


PEOPLE = {f"P{k}": person(k) for k in range(6)}


@pytest.fixture(scope="module")
def against():
    viewers = {f"P{k}": viewer(k) for k in range(9)}
    return {
        "reference": streamgaze.gather_reference(viewers, stimulus="film").reference,
        "stimulus_marker": "video/*",
    }


def test_folds_learn_from_a_reference_that_holds_no_test_person(against, monkeypatch):
    seen, follower = [], module._follower

    def watch(viewing, others, *rest):
        own = np.isclose(others.frames[:400], viewing.frames[:400, None], equal_nan=True)
        assert not own.all(axis=(0, 2)).any()
        seen.append((viewing.participant, others.frames[100:400], bool(others.tags[0])))
        return follower(viewing, others, *rest)

    monkeypatch.setattr(module, "_follower", watch)
    found = streamgaze.evaluate(PEOPLE, folds=2, jobs=1, **QUICK, **against)
    assert found["balanced_accuracy"] > 0.9
    assert found["settings"][0]["referenced"] > 0.8 and "% of answers" in found["reference"]
    first_test = [testing for *_, testing in seen].index(True)
    everyone = against["reference"].stimuli["film"].frames[100:400]
    for name in found["folds"][0]["test"]["people"]:
        theirs = everyone[:, int(name[1]), None]
        for _, frames, _ in seen[:first_test]:
            assert not np.isclose(frames, theirs, equal_nan=True).all(axis=(0, 2)).any()


def test_a_trained_model_answers_live_as_it_was_scored(against, tmp_path):
    streamgaze.train(PEOPLE, out=tmp_path / "m.safetensors", **QUICK, **against)
    options = {"step": 4, **against}
    late = {"P0": replace(PEOPLE["P0"], labels=np.repeat(["", "internal"], 2700).astype(object))}
    scored = streamgaze.evaluate(late, tmp_path / "m.safetensors", **options)
    records = scored["settings"][0]["predictions"]
    live = streamgaze.predict(late, tmp_path / "m.safetensors", **options | {"step": 1})
    live = live.set_index(live.time.round(3)).loc[[round(r["time"], 3) for r in records]]
    assert list(live.basis) == [r["basis"] for r in records] and "reference" in set(live.basis)
    chances = [record["probabilities"]["internal"] for record in records]
    assert list(live.p_internal) == pytest.approx(chances, abs=1e-3)


def test_a_study_is_its_own_group():
    options = {"reference": "group", "stimulus": "film", "windows": 8}
    found = streamgaze.evaluate(PEOPLE, reading_model(), **options)
    assert found["reference"].startswith("the study's other viewers")
    assert found["settings"][0]["referenced"] > 0.5


def test_what_cannot_work_is_refused(against):
    with pytest.raises(StreamgazeError, match="to know what was showing"):
        streamgaze.train(PEOPLE, reference=against["reference"], **QUICK)
    with pytest.raises(StreamgazeError, match="Too little of the training gaze follows"):
        streamgaze.train(PEOPLE, reference=against["reference"], stimulus="film@60", **QUICK)
    with pytest.raises(StreamgazeError, match="default-1 was not trained"):
        streamgaze.evaluate(PEOPLE, "default-1", **against)
    with pytest.raises(StreamgazeError, match="needs a reference"):
        streamgaze.train(PEOPLE, stimulus="film", **QUICK)
