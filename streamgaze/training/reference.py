"""Teaching a model to read a window against other viewers, and scoring it so.

The second stage is a logistic regression on the comparison's measures and the network's own
held-out log odds. Nobody is ever read against themselves, and a fold is trained with a reference
that holds none of its test people.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.models import Model
from streamgaze.reference.file import Reference, Stimulus
from streamgaze.reference.follower import Follower
from streamgaze.reference.group import GROUP
from streamgaze.reference.measuring.comparison import MEASURES, MIN_OTHERS
from streamgaze.reference.measuring.frames import RATE
from streamgaze.reference.measuring.matching import MISMATCHES, Match
from streamgaze.reference.viewings import (
    Viewing,
    as_reference,
    is_on_screen,
    schedule_for,
    viewings,
)
from streamgaze.reference.weights import OWN, REFERENCE, TERMS, Weights
from streamgaze.training.calibration import Unseen
from streamgaze.training.examples import Indices
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study, read_listed

DRAWS = 4
"""How many different references each training viewing is read against."""
_MOST_VIEWERS = 30
_STARTS = (0, 0, 0, 0, -0.1, 0.1, -0.2, 0.2, -0.3, 0.3)  # seconds by which one is made wrong
_INATTENTIVE = (0, 0, 0.25, 0.5)  # shares of a drawn reference
_WINDOWS_A_PERSON = 20  # a person's windows are far from independent, and count as so many
_LEAST_USED = 20
_NOT_SHOWN_WRONG = (None, MISMATCHES[Match.UNDECIDED], MISMATCHES[Match.UNRELATED])

Others = Callable[[Viewing], tuple[Stimulus, float] | None]
"""For a viewing: whom to read it against, and seconds by which its start is to be wrong."""


class Compared(NamedTuple):
    """A row for each window."""

    measures: Floats
    """(windows, measures). NaN where no stimulus played, or the set-up was found to be wrong."""
    used: NDArray[np.bool_]
    """Where a live answer would rest on the reference."""


def with_viewings(study: Study, settings: Settings) -> Study:
    """The study with what each recording's wearer was shown, if the settings need that."""
    schedule = schedule_for(settings.reference, settings.stimulus, settings.stimulus_marker)
    if settings.reference is None or any(trial.viewings for trial in study.trials):
        return study
    found: dict[tuple[str, str], list[Viewing]] = defaultdict(list)
    for listed in study.recordings.listed if study.recordings else ():
        assert study.recordings is not None
        recording, _ = read_listed(study.recordings, listed)
        for viewing in (
            viewings(recording, schedule) if is_on_screen(recording.gaze.tracker) else ()
        ):
            found[recording.rows[0].path, viewing.participant].append(viewing)
    if not found:
        raise StreamgazeError(
            "--reference needs gaze on a screen, and to know what was showing. Add a stimulus "
            "column to the study, or pass --stimulus-marker PATTERN or --stimulus NAME."
        )
    trials = [replace(t, viewings=tuple(found[t.path, t.participant])) for t in study.trials]
    return replace(study, trials=trials)


def reference_for(study: Study, settings: Settings) -> Reference:
    """The file that the settings name; or, as a group, all the study's viewings of any label."""
    if isinstance(settings.reference, Reference):
        return settings.reference
    return as_reference(_viewings_of(study, range(len(study.trials))))


def everyone_else(reference: Reference) -> Others:
    """Reads each viewing against all other people who saw its stimulus."""

    def others(viewing: Viewing) -> tuple[Stimulus, float] | None:
        try:
            name = reference.find(viewing.stimulus)
        except StreamgazeError:
            return None
        stimulus, own = reference.stimuli[name], reference.tag(viewing.participant)
        return stimulus.among([k for k, tag in enumerate(stimulus.tags) if tag != own]), 0.0

    return others


def compare(study: Study, trial: Indices, end: Floats, length: float, others: Others) -> Compared:
    """The windows of these trials that have these ends, as a predictor would compare them."""
    compared = Compared(np.full((len(trial), len(MEASURES)), np.nan), np.zeros(len(trial), bool))
    rows_of: dict[int, tuple[Viewing, list[Indices]]] = {}
    order = np.argsort(trial, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(trial[order])) + 1) if len(order) else ():
        for viewing in study.trials[trial[rows[0]]].viewings:
            rows_of.setdefault(id(viewing), (viewing, []))[1].append(rows)
    for viewing, parts in rows_of.values():
        rows = np.concatenate(parts)
        positions = viewing.positions(end[rows])
        if np.isfinite(positions).any() and (drawn := others(viewing)):
            follower = _follower(viewing, *drawn, length)
            for k in np.argsort(positions)[: np.isfinite(positions).sum()]:
                _, mismatch, measures = follower.read(positions[k], length)
                if measures is not None and mismatch in _NOT_SHOWN_WRONG:
                    compared.measures[rows[k]], compared.used[rows[k]] = measures, not mismatch
    return compared


def fit_reference(
    study: Study, unseen: Unseen, trials: Indices, reference: Reference, length: float, seed: int
) -> dict[str, float]:
    """The weights for one window length, as ``Model.reference`` holds them.

    ``unseen`` are held-out answers among the training ``trials``. Each viewing is read against
    several references of other sizes, some with inattentive viewers and a start that is off.
    """
    from sklearn.linear_model import LogisticRegression

    reference = reference.without(set(study.people) - set(study.people[trials]))
    first = {id(v) for v in _viewings_of(study, unseen.trial[unseen.label == 0])}
    second = _viewings_of(study, unseen.trial[unseen.label == 1])
    strays = [viewing for viewing in second if id(viewing) not in first]
    others = _drawing(reference, strays, np.random.default_rng(seed))
    draws = [compare(study, unseen.trial, unseen.end, length, others) for _ in range(DRAWS)]
    odds = np.tile(unseen.logits[:, 1] - unseen.logits[:, 0], DRAWS)
    terms = np.column_stack([np.concatenate([draw.measures for draw in draws]), odds])
    known = np.isfinite(terms).all(axis=1)
    label, weights = np.tile(unseen.label, DRAWS)[known], np.tile(unseen.weights, DRAWS)[known]
    if sum(draw.used.sum() for draw in draws) < _LEAST_USED * DRAWS or len(set(label)) < 2:
        raise StreamgazeError(
            "Too little of the training gaze follows the reference to learn from. Both labels need "
            f"stimuli that the reference has, with {MIN_OTHERS} or more viewers who are not being "
            "tested. Check the names and starts with `streamgaze predict STUDY --reference FILE`."
        )
    people = len(set(study.people[np.tile(unseen.trial, DRAWS)[known]]))
    weights *= _WINDOWS_A_PERSON * people / 2 / np.bincount(label, weights)[label]
    centre, scale = terms[known].mean(axis=0), terms[known].std(axis=0) + 0.01
    fitted = LogisticRegression(max_iter=500).fit((terms[known] - centre) / scale, label, weights)
    slopes = fitted.coef_[0] / scale
    return dict(zip(TERMS, [*slopes.tolist(), float(fitted.intercept_[0] - slopes @ centre)]))


def read_against(model: Model, length: float, logits: Floats, compared: Compared) -> Floats:
    """(windows, 2) probabilities, which rest on the reference wherever it is ``used``."""
    odds, weights = logits[:, 1] - logits[:, 0], Weights(model, length)
    for row in np.flatnonzero(compared.used):
        odds[row] = weights.log_odds(odds[row], compared.measures[row])
    return expit(np.column_stack([-odds, odds]))


def note_bases(entry: dict[str, Any], settings: Settings, trial: Indices, end: Floats) -> None:
    """Add to a setting's results that the windows with these ends were read against others."""
    referenced = set(zip(trial.tolist(), end.tolist()))
    answered = [record for record in entry["predictions"] if not record["reason"]]
    for record in answered:
        record["basis"] = REFERENCE if (record["trial"], record["time"]) in referenced else OWN
    file = settings.reference.path if isinstance(settings.reference, Reference) else None
    name = file.name if file else "the study's other viewers" if settings.reference == GROUP else ""
    entry["reference"] = name or "other viewers"
    entry["referenced"] = float(np.mean([record["basis"] == REFERENCE for record in answered]))


def _viewings_of(study: Study, trials: Iterable[int]) -> Iterator[Viewing]:
    """Those of these trials' recordings, each once."""
    return iter(
        {id(v): v for k in dict.fromkeys(trials) for v in study.trials[k].viewings}.values()
    )


def _follower(viewing: Viewing, others: Stimulus, start: float, length: float) -> Follower:
    """One that has been given the viewing's frames, as samples on the stimulus's clock."""
    follower = Follower(Reference({"": others}), length)
    follower.playlist().start_stimulus("", start)
    samples = np.full((len(viewing.frames) + 1, 6), np.nan)
    samples[:-1, :2] = viewing.frames
    follower.push(np.arange(len(samples)) / RATE, samples)
    return follower


def _drawing(reference: Reference, strays: list[Viewing], random: np.random.Generator) -> Others:
    """Reads each viewing against a random few, of whom some may be from ``strays``."""
    attentive = everyone_else(reference)
    inattentive = everyone_else(as_reference(strays))

    def others(viewing: Viewing) -> tuple[Stimulus, float] | None:
        found, absent = attentive(viewing), inattentive(viewing)
        if found is None or len(found[0].tags) < MIN_OTHERS:
            return None
        most = min(len(found[0].tags), _MOST_VIEWERS)
        size = round(np.exp(random.uniform(np.log(min(most, 2.5)), np.log(most))))
        frames = found[0].frames[:, random.permutation(len(found[0].tags))[:size]]
        if absent:
            picks = random.permutation(len(absent[0].tags))[
                : int(size * random.choice(_INATTENTIVE))
            ]
            both = min(len(frames), len(absent[0].frames))
            frames[:both, : len(picks)] = absent[0].frames[:both, picks]
        return Stimulus(frames, ("",) * size), float(random.choice(_STARTS))

    return others
