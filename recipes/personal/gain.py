"""What personal fitting gains over the default model, on gaze that neither has seen.

    python -m recipes.personal.gain attention STUDY.csv FOLDS_FOLDER
    python -m recipes.personal.gain arithmetic STUDY.csv

Each person is fitted on as much as the guided task records: nine short blocks of each label.
FOLDS_FOLDER is where recipes.default_model.score left the models that have not seen some people,
and the first study is that of the videos, from recipes.default_model.data.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from streamgaze import StreamgazeError, WindowBuffer, load_model
from streamgaze.models import Model
from streamgaze.training.personal.blocks import SKIP, Block, read_windows
from streamgaze.training.personal.fitting import fit_personal
from streamgaze.training.study import read_study
from streamgaze.web.task.problems import LABELS

BLOCKS = 9
SECONDS = 12


class Split(NamedTuple):
    person: str
    base: Model
    fitting: list[Block]
    test: list[Block]


def attention(study: str, folds: str) -> Iterator[Split]:
    """Fit on the start of one video, in both conditions, and test on the other videos; in turn."""
    models = [load_model(path) for path in sorted(Path(folds).glob("outer-*.safetensors"))]
    viewings = read_study(study).trials
    for person in sorted({viewing.participant for viewing in viewings}):
        base = next(model for model in models if person not in model.people)
        videos = defaultdict(list)
        for viewing in viewings:
            if viewing.participant == person:
                videos[viewing.task].append(Block(*viewing.labels, viewing.time, viewing.samples))
        for video, both in videos.items():
            test = [block for other in videos if other != video for block in videos[other]]
            if len(both) == len({block.label for block in test}) == 2:
                yield Split(person, base, [part for block in both for part in _start(block)], test)


def arithmetic(study: str) -> Iterator[Split]:
    """Fit on a person's first intervals and test on the rest. Arithmetic stands for internal."""
    trials, base = read_study(study).trials, load_model()
    for person in sorted({trial.participant for trial in trials}):
        fitting, test = [], []
        for task, label in zip(("rest", "arithmetic"), LABELS):
            own = [t for t in trials if t.participant == person and t.labels == (task,)]
            blocks = [Block(label, t.time, t.samples) for t in sorted(own, key=lambda t: t.time[0])]
            fitting += blocks[:BLOCKS]
            test += blocks[BLOCKS:]
        yield Split(person, base, fitting, test)


def _start(block: Block) -> list[Block]:
    parts = (block.time // SECONDS == number for number in range(BLOCKS))
    return [Block(block.label, block.time[at], block.samples[at]) for at in parts if at.any()]


def scores(split: Split, model: Model, length: float) -> tuple[float, float, float]:
    """Balanced accuracy of the base and of ``model`` on the same windows; the share answered."""
    preprocessing = model.recipe.preprocessing
    windows = [
        WindowBuffer(length, length, preprocessing, SKIP).push(block.time, block.samples)
        for block in split.test
    ]
    before = read_windows(split.test, windows, split.base, model.recipe.inputs.features)
    after = read_windows(split.test, windows, model, ())
    default, personal = (
        np.mean([np.mean((rows.log_odds[rows.internal == truth] > 0) == truth) for truth in (0, 1)])
        for rows in (before, after)
    )
    return default, personal, len(after.block) / sum(map(len, windows))


def main(name: str, *paths: str) -> None:
    results, gains = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for split in {"attention": attention, "arithmetic": arithmetic}[name](*paths):
        try:
            calibration = fit_personal(split.fitting, split.person, split.base)
        except StreamgazeError as error:
            print(f"A fit of {split.person} is left out. {error}")
            continue
        for length in calibration.scores:
            results[length][split.person].append(scores(split, calibration.model, length))
        longest = max(calibration.scores)
        own, (default, personal, _) = (
            calibration.scores[longest],
            results[longest][split.person][-1],
        )
        gains[own.beats_chance and own.beats_default].append(personal - default)
    print("| Window | People | Default | Personal | Gain (95% interval) | Gained | Answered |")
    for length, people in sorted(results.items()):
        default, personal, answered = np.transpose([np.mean(own, 0) for own in people.values()])
        low, high = stats.ttest_rel(personal, default).confidence_interval()
        print(
            f"| {length} s | {len(people)} | {default.mean():.3f} | {personal.mean():.3f} "
            f"| {(personal - default).mean():+.3f} ({low:+.3f} to {high:+.3f}) "
            f"| {(personal > default).sum()} | {answered.mean():.0%} |"
        )
    for better, own in gains.items():
        print(f"Called better than both: {better}. {len(own)} fits, gain {np.mean(own):+.3f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
