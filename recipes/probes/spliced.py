"""Does a chosen precision hold for other people? ``python -m recipes.probes.spliced DATA WORK``

It runs after ``recipes.reference.build``, whose fold models predict the people that they never
saw. Each person's attentive and distracted viewings of a video are spliced, so that the video
plays on while the state switches every 30 to 90 s. The switches are made up; the gaze is real
events, rendered. The reference is ten of the fold's training people.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from recipes.reference.build import fold_models, viewers, watched
from streamgaze.analysis.precision.choice import Choice
from streamgaze.analysis.precision.pilot import Course
from streamgaze.analysis.precision.sweep import Sweep
from streamgaze.analysis.prediction_table import Predicting
from streamgaze.gaze import Gaze, Marker
from streamgaze.labels import sample_interval
from streamgaze.models import Model, load_model
from streamgaze.pipeline import Pipeline
from streamgaze.training.study import Study, Trial

PRECISION, WINDOW, STEP, VIEWERS = 0.8, 8, 0.5, 10
BLOCK_SECONDS = (30, 90)
SPLITS = 200


def spliced(trials: list[Trial], random: np.random.Generator) -> Gaze:
    """One person's videos end to end, with a marker at the start of each."""
    shown = {(trial.task, *trial.labels): trial for trial in trials}
    interval, pairs, markers, count = sample_interval(trials[0].time), [], [], 0
    for video in sorted({trial.task for trial in trials}):
        if all(both := [shown.get((video, label)) for label in ("external", "internal")]):
            length = min(len(trial.time) for trial in both)
            pairs.append(np.stack([trial.samples[:length] for trial in both]))
            markers.append(Marker(count * interval, f"video {video}", "task"))
            count += length
    time = np.arange(count) * interval
    state = np.searchsorted(np.cumsum(random.uniform(*BLOCK_SECONDS, 100)), time) % 2
    samples = np.concatenate(pairs, axis=1)[state, np.arange(count)].astype(float)
    labels = np.array(["external", "internal"], object)[state]
    return Gaze(time, samples, markers, labels, trials[0].tracker)


def courses(study: Study, models: list[Model], referenced: bool) -> Iterator[Course]:
    random, attentive = np.random.default_rng(0), viewers(study)
    everyone = sorted(set(study.people))
    for model in models:
        others = random.permutation([name for name in everyone if name in model.people])
        reference = attentive.without(set(everyone) - set(others[:VIEWERS]))
        options = {"reference": reference, "stimulus_marker": "video *"} if referenced else {}
        for name in (name for name in everyone if name not in model.people):
            gaze = spliced([trial for trial in study.trials if trial.participant == name], random)
            job = Predicting({name: gaze}, model, WINDOW, step=STEP, **options)
            yield Course.of(job.run(job.recordings.listed[0]))


def report(sweep: Sweep) -> None:
    print(Choice(sweep.figures(PRECISION)))
    print("at the usual threshold", sweep.expected(0))
    print("each person, chosen on the rest", sweep.on_others(PRECISION))
    random, count = np.random.default_rng(1), len(sweep.people)
    for pilot in (15, 8):
        tests = (random.permutation(count)[pilot:] for _ in range(SPLITS))
        came = pd.DataFrame(filter(None, (sweep.on_others(PRECISION, [test]) for test in tests)))
        within = came.precision.between(0.75, 0.9).mean()
        print(f"chosen on {pilot} people: reached in {len(came)}, from 0.75 to 0.9 in {within:.0%}")
        print(came[["precision", "cues_a_minute"]].quantile([0.05, 0.5, 0.95]).round(3))


def main(data: Path, work: Path) -> None:
    study, smoothing = watched(data, work), load_model("default").smoothing
    models = [replace(model, smoothing=smoothing) for model in fold_models(work / "reference")]
    usual = Pipeline(models[0], WINDOW, STEP)
    for referenced in (False, True):
        print("With a reference" if referenced else "Without a reference", flush=True)
        found, classes = list(courses(study, models, referenced)), usual.model.recipe.classes
        report(Sweep(found, classes, usual.smoothing, usual.trigger.settings, STEP))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
