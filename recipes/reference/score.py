"""Score reading against a reference: ``python -m recipes.reference.score DATA WORK``

Five folds by person, with the models that ``recipes.reference.build`` kept. Each test viewing is
read against viewers drawn at random from its fold's training people, and each figure is over
several such draws. Windows do not overlap, and those that a predictor would answer from the
viewer's own gaze count with that answer.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from recipes.reference.build import among, fold_models, held_out, taught, viewers, watched
from streamgaze.gaze import Floats
from streamgaze.models import Model, load_model
from streamgaze.reference.file import Stimulus
from streamgaze.reference.measuring.frames import to_frames
from streamgaze.reference.viewings import Viewing
from streamgaze.training import scores
from streamgaze.training.calibration import Unseen
from streamgaze.training.reference import Others, compare, read_against
from streamgaze.training.rendering import Setup, render
from streamgaze.training.study import Study, Trial

DRAWS = 3
Alteration = Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class Condition:
    """All of these are simulated on the same recordings."""

    viewers: int = 10
    inattentive: int = 0
    start: float = 0.0
    wrong: bool = False
    frames: Alteration | None = None
    """A change of the test gaze that the network does not see, or is blind to."""
    setup: Setup | None = None
    """A tracker through which the test gaze is rendered anew, for the network too."""


def _slip(frames: Floats, random: np.random.Generator) -> Floats:
    after = np.arange(len(frames))[:, None] > random.integers(len(frames))
    return frames + after * random.normal(0, 2, 2)


CONDITIONS = {
    "ten viewers": Condition(),
    "three viewers": Condition(viewers=3),
    "five viewers": Condition(viewers=5),
    "twenty viewers": Condition(viewers=20),
    "half of ten inattentive": Condition(inattentive=5),
    "start off by 0.3 s": Condition(start=0.3),
    "start off by 1 s": Condition(start=1),
    "calibration off by 3°": Condition(frames=lambda xy, random: xy + random.normal(0, 3, 2)),
    "calibration slips by 2°": Condition(frames=_slip),
    "screen 0.6 times as wide": Condition(setup=Setup(rate=60, scale=0.6)),
    "screen 1.6 times as wide": Condition(setup=Setup(rate=60, scale=1.6)),
    "30 Hz, 0.3° noise, losses": Condition(setup=Setup(rate=30, noise=0.3, losses=0.3)),
    "no blinks": Condition(setup=Setup(rate=60, blinks=False)),
    "wrong stimulus": Condition(wrong=True),
    "start off by 10 s": Condition(start=10),
    "up and down mirrored": Condition(frames=lambda xy, _: xy * [1, -1]),
    "x and y swapped": Condition(frames=lambda xy, _: xy[:, ::-1]),
    "head movement, not declared": Condition(setup=Setup(rate=60, head="dynamic", sway=5)),
}


def drawing(study: Study, people: list[str], how: Condition, random: np.random.Generator) -> Others:
    """Reads each viewing against some of these ``people``, of whom it is never one."""
    strangers = set(study.people) - set(people)
    attentive, absent = (viewers(study, label).without(strangers) for label in study.classes)

    def others(viewing: Viewing) -> tuple[Stimulus, float]:
        assert viewing.participant in strangers
        name = viewing.stimulus
        if how.wrong:  # the next longer video, so that it covers the viewing where one can
            by_length = sorted(attentive.stimuli, key=lambda n: attentive.stimuli[n].seconds)
            place = by_length.index(name)
            name = random.choice(by_length[place + 1 :] or by_length[-2:-1])
        frames = random.permutation(attentive.stimuli[name].frames, axis=1)[:, : how.viewers]
        strays = random.permutation(absent.stimuli[name].frames, axis=1)[: len(frames)]
        frames[: len(strays), : how.inattentive] = strays[:, : how.inattentive]
        return Stimulus(frames, ("",) * how.viewers), how.start * random.choice([-1, 1])

    return others


def altered(trial: Trial, how: Condition, random: np.random.Generator) -> Trial:
    (viewing,) = trial.viewings
    if how.setup:
        time, samples = render(trial.scanpath, trial.time[0], trial.time[-1], how.setup, random)
        trial = replace(trial, time=time, samples=samples.astype(np.float32))
        viewing = viewing._replace(frames=to_frames(time, samples, 0.0, 0, len(viewing.frames)))
    if how.frames:
        viewing = viewing._replace(frames=how.frames(viewing.frames, random))
    return replace(trial, viewings=(viewing,))


def read(
    study: Study, tested: Study, unseen: Unseen, model: Model, length: float, how: Condition
) -> Iterator[pd.DataFrame]:
    """For each draw, a row for each window of the people whom ``model`` has not seen."""
    own = among(unseen, np.flatnonzero(~np.isin(study.people, model.people)))
    others = drawing(study, model.people, how, np.random.default_rng(1))
    for _ in range(DRAWS):
        compared = compare(tested, own.trial, own.end, length, others)
        yield pd.DataFrame(
            {
                "person": study.people[own.trial],
                "internal": own.label == 1,
                "alone": own.logits[:, 1] > own.logits[:, 0],
                "p": read_against(model, length, own.logits, compared)[:, 1],
                "used": compared.used,
            }
        )


def figures(rows: pd.DataFrame) -> dict[str, float]:
    def counts(rows: pd.DataFrame, said: pd.Series) -> Floats:
        truth, given = rows.internal.to_numpy(), said.to_numpy()
        return scores.tally(np.column_stack([~truth, truth]), np.column_stack([~given, given]))

    people = np.array([counts(own, own.p > 0.5) for _, own in rows.groupby("person")])
    chances = np.column_stack([1 - rows.p, rows.p])
    truth = np.column_stack([~rows.internal, rows.internal])
    return {
        "accuracy": scores.balanced_accuracy(people.sum(axis=0), False),
        "no reference": scores.balanced_accuracy(counts(rows, rows.alone), False),
        **dict(zip(("low", "high"), scores.bootstrap_interval(people, False))),
        "calibration": scores.calibration(truth, chances, False)["expected_error"],
        "used, external": rows.used[~rows.internal].mean(),
        "used, internal": rows.used[rows.internal].mean(),
    }


def on_new_videos(
    study: Study, unseen: dict[float, Unseen], models: list[Model]
) -> dict[float, pd.DataFrame]:
    """With a second stage that has seen neither the person nor the video."""
    shown = np.array([trial.viewings[0].stimulus for trial in study.trials])
    rows: dict[float, list[pd.DataFrame]] = {length: [] for length in unseen}
    for model in models:
        for video in np.unique(shown):
            trials = np.flatnonzero(np.isin(study.people, model.people) & (shown != video))
            fresh = taught(model, study, unseen, trials)
            for length, own in unseen.items():
                own = among(own, np.flatnonzero(shown == video))
                rows[length] += read(study, study, own, fresh, length, Condition())
    return {length: pd.concat(own) for length, own in rows.items()}


def main(data: Path, work: Path, *only: str) -> None:
    study, models = watched(data, work), fold_models(work / "reference")
    plain, random, found = held_out(study, models), np.random.default_rng(2), {}

    def note(name: str, length: float, rows: pd.DataFrame) -> None:
        found[name, length] = figures(rows)
        print(name, length, round(found[name, length]["accuracy"], 4), file=sys.stderr)

    for name, how in CONDITIONS.items():
        if only and name not in only:
            continue
        tested = Study([altered(trial, how, random) for trial in study.trials])
        for length, unseen in (held_out(tested, models) if how.setup else plain).items():
            parts = (read(study, tested, unseen, model, length, how) for model in models)
            note(name, length, pd.concat(rows for part in parts for rows in part))
    if not only:
        strange = held_out(study, [load_model(work / "folds" / "without-videos.safetensors")])
        for name, unseen in (("new videos", plain), ("new videos, network saw none", strange)):
            for length, rows in on_new_videos(study, unseen, models).items():
                note(name, length, rows)
    print(pd.DataFrame(found).T.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
