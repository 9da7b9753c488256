"""Scoring held-out people against baselines of their own, as a live run would read them."""

from dataclasses import replace

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.models import Model
from streamgaze.models.classify import Answer
from streamgaze.pipeline.baseline import Baseline, BaselineCollector
from streamgaze.pipeline.predictor import Predictor
from streamgaze.training.calibration import resting_class
from streamgaze.training.dataset import Dataset
from streamgaze.training.examples import Indices
from streamgaze.training.settings import Settings
from streamgaze.training.study import Opening, Study, Trial, read_listed

IN_BASELINE, NO_BASELINE = "part of the baseline", "the baseline has no usable signal"
_STEP = 0.5
_MORE = 0.1
"""Seconds of gaze beyond a baseline's end, which complete its last window."""


def with_baselines(study: Study, wanted: list[Settings]) -> Study:
    """The study with each person's opening gaze on their trials, if any setting takes a baseline.

    That is the start of their first recording that begins with no other class than the resting
    one; failing that, the start of their first trial of that class which is long enough.
    """
    seconds = max((settings.baseline or 0 for settings in wanted), default=0)
    if not seconds:
        return study
    like = wanted[0].like
    classes = like.recipe.classes if like and len(study.classes) < 2 else study.classes
    resting = classes[resting_class(classes, wanted[0].baseline_class)]
    openings = _recording_starts(study, resting, seconds)
    for trial in study.trials:
        if trial.labels == (resting,) and (
            found := _opening(trial, trial.time, trial.samples, seconds)
        ):
            openings.setdefault(trial.participant, found)
    if lacking := sorted(set(study.people.tolist()) - set(openings)):
        raise StreamgazeError(
            f"There is no baseline for {', '.join(lacking[:10])}: no recording of theirs begins "
            f"with {seconds:g} s that are {resting} or unlabelled, and no {resting} trial is that "
            "long. Shorten --baseline, or leave it out."
        )
    trials = [replace(trial, opening=openings[trial.participant]) for trial in study.trials]
    return replace(study, trials=trials)


def against_baselines(
    model: Model, dataset: Dataset, rows: Indices, answers: list[Answer], settings: Settings
) -> list[Answer]:
    """The answers to these rows, each read against its person's baseline, which is not scored."""
    if settings.baseline is None:
        return answers
    (length,), seconds = dataset.recipe.windows, settings.baseline
    BaselineCollector(model, (length,), _STEP, 0, seconds)  # refuses what is no person's fault
    predictor = Predictor(model, length, _STEP, settings.device, participant=model.participant)
    baselines: dict[str, Baseline | None] = {}
    read = []
    for row, answer in zip(rows, answers):
        trial = dataset.study.trials[dataset.trial[row]]
        assert trial.opening is not None
        if trial.participant not in baselines:
            baselines[trial.participant] = _measured(predictor, trial.opening, seconds)
        start, end = trial.opening.time[0], dataset.end[row]
        if trial.path == trial.opening.path and start < end < start + seconds + length - 1e-6:
            read.append(answer._replace(reason=IN_BASELINE))
        elif baseline := baselines[trial.participant]:
            read.append(answer._replace(logits=baseline.adjust(model, length, answer.logits)))
        else:
            read.append(answer._replace(reason=NO_BASELINE))
    return read


def _recording_starts(study: Study, resting: str, seconds: float) -> dict[str, Opening]:
    found: dict[str, Opening] = {}
    for listed in study.recordings.listed if study.recordings else ():
        assert study.recordings is not None
        own = [trial for trial in study.trials if trial.path == listed.rows[0].path]
        if len({trial.participant for trial in own}) != 1 or own[0].participant in found:
            continue
        gaze = read_listed(study.recordings, listed)[0].gaze
        early = (trial for trial in own if trial.time[0] < gaze.time[0] + seconds)
        opening = _opening(own[0], gaze.time, gaze.samples, seconds)
        if opening and all(trial.labels == (resting,) for trial in early):
            found[own[0].participant] = opening
    return found


def _opening(trial: Trial, time: Floats, samples: np.ndarray, seconds: float) -> Opening | None:
    if time[-1] - time[0] < seconds - _MORE:
        return None
    count = np.argmax(np.r_[time, np.inf] > time[0] + seconds + _MORE)
    return Opening(trial.path, time[:count].copy(), samples[:count].astype(float))


def _measured(predictor: Predictor, opening: Opening, seconds: float) -> Baseline | None:
    kept = opening.time <= opening.time[0] + seconds + _MORE
    time = np.r_[opening.time[kept], opening.time[0] + seconds + 2 * _MORE]
    try:
        return predictor.measure_baseline(time, np.vstack([opening.samples[kept], [np.nan] * 6]))
    except StreamgazeError:
        return None
