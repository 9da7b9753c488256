"""One fold of one setting: the unit of work that is sent to a process and kept on disk."""

import hashlib
import json
import threading
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch

from streamgaze import __version__
from streamgaze.features import FEATURE_VERSION
from streamgaze.models import Recipe
from streamgaze.models.engine import pick_device
from streamgaze.training.dataset import Dataset
from streamgaze.training.folds import Fold
from streamgaze.training.importance import importance
from streamgaze.training.settings import Settings
from streamgaze.training.trainer import fit_rows, probabilities_of

# torch's seed and thread count belong to the process, and a Dask worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass
class Outcome:
    """The test trials' answerable examples; none if the fold had nothing to learn from."""

    rows: list[int] = field(default_factory=list)
    probabilities: list[list[float]] = field(default_factory=list)
    epochs: int = 0
    best_epoch: int = 0
    importance: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    settings: Settings
    fold: Fold
    trains: bool = True
    """Otherwise ``settings.like`` is scored as it is."""
    explains: bool = False

    def key(self, study_digest: str) -> str:
        """A name that changes with anything that could change the outcome."""
        parts: list[Any] = [__version__, FEATURE_VERSION, study_digest, asdict(self.recipe)]
        parts += [self.settings.to_dict() | {"device": None}, self.trains, self.explains]
        parts += [trials.tolist() for trials in self.fold[1:]]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def run_job(dataset: Dataset, job: Job) -> Outcome:
    """Run on one thread, so that the outcome is the same however many run beside it."""
    with _ONE_AT_A_TIME:
        threads = torch.get_num_threads()
        if job.trains and pick_device(job.settings.device).type == "cpu":
            torch.set_num_threads(1)
        try:
            return _run(dataset, job)
        finally:
            torch.set_num_threads(threads)


def _run(dataset: Dataset, job: Job) -> Outcome:
    settings, recipe = job.settings, job.recipe
    train, validation, test = (dataset.rows(trials) for trials in job.fold[1:])
    outcome = Outcome()
    if not len(test):
        return outcome
    if job.trains:
        if np.count_nonzero(dataset.targets[train].any(axis=0)) < 2 or len(train) < 2:
            return outcome
        network, fitted = fit_rows(dataset, settings, train, validation)
        if fitted.interrupted:
            raise KeyboardInterrupt
        outcome.epochs, outcome.best_epoch = fitted.epochs, fitted.best_epoch
    else:
        assert settings.like is not None
        network = settings.like.network(recipe.windows[0])
    examples = dataset.examples(test, settings.test_augment)
    outcome.rows = test.tolist()
    outcome.probabilities = probabilities_of(network, recipe, examples, settings.device).tolist()
    if job.explains:
        outcome.importance = importance(network, recipe, examples, settings.device)
    return outcome
