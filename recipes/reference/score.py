"""Score reading against a reference: ``python -m recipes.reference.score DATA WORK``

Five folds by person, with the models that ``recipes.reference.build`` kept. Each test viewing is
read against its own random draw of viewers from its fold's training people, which is the same in
every condition. Windows do not overlap, and those that a predictor would answer from the
viewer's own gaze count with that answer.
"""

import sys
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from recipes.reference.build import among, fold_models, held_out, taught, viewers, watched
from streamgaze.gaze import Floats
from streamgaze.models import Model, load_model
from streamgaze.reference.file import Stimulus
from streamgaze.reference.measuring.frames import RATE, to_frames
from streamgaze.reference.viewings import Viewing
from streamgaze.training import scores
from streamgaze.training.calibration import Unseen
from streamgaze.training.reference import Others, compare, read_against
from streamgaze.training.rendering import Setup, render
from streamgaze.training.study import Study, Trial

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


def _stall(frames: Floats, _: np.random.Generator) -> Floats:
    """After a minute the video falls ten seconds behind, and nothing says so."""
    return np.concatenate([frames[: 60 * RATE], frames[50 * RATE :]])[: len(frames)]


CONDITIONS = {
    "ten viewers": Condition(),
    "three viewers": Condition(viewers=3),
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
    "a stall of 10 s": Condition(frames=_stall),
    "up and down mirrored": Condition(frames=lambda xy, _: xy * [1, -1]),
    "x and y swapped": Condition(frames=lambda xy, _: xy[:, ::-1]),
    "head movement, not declared": Condition(setup=Setup(rate=60, head="dynamic", sway=5)),
}


def drawing(study: Study, people: list[str], how: Condition) -> Others:
    """Reads each viewing against some of these ``people``, of whom it is never one."""
    strangers = set(study.people) - set(people)
    attentive, absent = (viewers(study, label).without(strangers) for label in study.classes)

    def others(viewing: Viewing) -> tuple[Stimulus, float]:
        assert viewing.participant in strangers
        name, random = viewing.stimulus, np.random.default_rng(zlib.crc32(viewing.path.encode()))
        if how.wrong:  # a longer video, which covers the viewing, where there is one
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
) -> pd.DataFrame:
    """A row for each window of the people whom ``model`` has not seen."""
    own = among(unseen, np.flatnonzero(~np.isin(study.people, model.people)))
    compared = compare(tested, own.trial, own.end, length, drawing(study, model.people, how))
    return pd.DataFrame(
        {
            "trial": own.trial,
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
        **dict(
            zip(("low", "high"), scores.bootstrap_interval(people, False, rows.trial.nunique()))
        ),
        "calibration": scores.calibration(truth, chances, False)["expected_error"],
        "used, external": rows.used[~rows.internal].mean(),
        "used, internal": rows.used[rows.internal].mean(),
    }


def on_new_videos(
    study: Study, networks: dict[str, dict[float, Unseen]], models: list[Model]
) -> dict[tuple[str, float], list[pd.DataFrame]]:
    """With a second stage that has seen neither the person nor the video: every other video is
    trained on, and the rest tested. It is fitted on the first of the ``networks``' answers."""
    shown = np.unique([trial.task for trial in study.trials], return_inverse=True)[1] % 2
    rows = defaultdict(list)
    for model, half in product(models, (0, 1)):
        trials = np.flatnonzero(np.isin(study.people, model.people) & (shown != half))
        fresh = taught(model, study, next(iter(networks.values())), trials)
        for name, unseen in networks.items():
            for length, own in unseen.items():
                own = among(own, np.flatnonzero(shown == half))
                rows[name, length].append(read(study, study, own, fresh, length, Condition()))
    return rows


def main(data: Path, work: Path) -> None:
    study, models = watched(data, work), fold_models(work / "reference")
    plain, random, found = held_out(study, models), np.random.default_rng(2), {}

    def note(name: str, length: float, parts: list[pd.DataFrame]) -> None:
        found[name, length] = figures(pd.concat(parts))
        print(name, length, pd.Series(found[name, length]).round(4).tolist(), file=sys.stderr)

    for name, how in CONDITIONS.items():
        tested = Study([altered(trial, how, random) for trial in study.trials])
        for length, unseen in (held_out(tested, models) if how.setup else plain).items():
            note(name, length, [read(study, tested, unseen, m, length, how) for m in models])
    strange = held_out(study, [load_model(work / "folds" / "without-videos.safetensors")])
    networks = {"new videos": plain, "new videos, with a network that saw no video": strange}
    for (name, length), parts in on_new_videos(study, networks, models).items():
        note(name, length, parts)
    print(pd.DataFrame(found).T.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
