"""One fold of one setting: the unit of work that is sent to a process and kept on disk."""

import hashlib
import json
import threading
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from streamgaze import __version__
from streamgaze.features import FEATURE_VERSION, Encoded
from streamgaze.models import Model, Recipe
from streamgaze.models.classify import BATCH, classify_encoded
from streamgaze.models.dictated import TargetWatch
from streamgaze.models.engine import pick_device
from streamgaze.models.own import OwnModel
from streamgaze.models.recordings import label_probabilities
from streamgaze.training import own
from streamgaze.training.baselines import against_baselines
from streamgaze.training.dataset import Dataset
from streamgaze.training.examples import Indices
from streamgaze.training.fitting import logits_of
from streamgaze.training.folds import Fold
from streamgaze.training.importance import importance
from streamgaze.training.learning import learn
from streamgaze.training.reference import compare, everyone_else, read_against, reference_for
from streamgaze.training.settings import Settings

# torch's seed and thread count belong to the process, and a Dask worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass
class Outcome:
    """The test trials' answerable examples; none if the fold had nothing to learn from."""

    rows: list[int] = field(default_factory=list)
    probabilities: list[list[float]] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    """Where the model has set a row aside, why; else empty."""
    referenced: list[int] = field(default_factory=list)
    """The rows whose answers rest on a reference."""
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
    settings, fold = job.settings, job.fold
    train, test = dataset.rows(fold.train), dataset.rows(fold.test)
    if not len(test):
        return Outcome()
    if not job.trains:
        assert settings.like is not None
        return score(settings.like, dataset, test, settings, job.explains)
    if np.count_nonzero(dataset.targets[train].any(axis=0)) < 2 or len(train) < 2:
        return Outcome()
    if settings.estimator is not None:
        chances = own.held_out(dataset, settings, np.union1d(fold.train, fold.validation), test)
        return Outcome(test.tolist(), chances.tolist())
    model, fitted, _ = learn(dataset, settings, fold.train, fold.validation)
    if fitted.interrupted:
        raise KeyboardInterrupt
    outcome = score(model, dataset, test, settings, job.explains)
    outcome.epochs, outcome.best_epoch = fitted.epochs, fitted.best_epoch
    return outcome


def score(
    model: Model, dataset: Dataset, rows: Indices, settings: Settings, explains: bool = False
) -> Outcome:
    """A model's answers to some answerable rows, as it would give them live in each trial."""
    recipe, (length,), device = dataset.recipe, dataset.recipe.windows, settings.device
    examples, outcome = dataset.examples(rows, settings.test_augment), Outcome(rows.tolist())
    if isinstance(model, OwnModel):
        chances, outcome.reasons = own.answers(model, dataset, rows, settings.test_augment)
        outcome.probabilities = chances.tolist()
        return outcome
    if explains:
        outcome.importance = importance(model.network(length), recipe, examples, device)
    if recipe.whole_recording:
        logits = logits_of(model.network(length), examples, device)
        outcome.probabilities = label_probabilities(logits, recipe).tolist()
        return outcome
    answers = []
    for some in np.array_split(np.arange(len(rows)), len(rows) // BATCH + 1):
        encoded = Encoded(*examples.take(some, None), [None] * len(some))
        answers += classify_encoded(model, length, encoded, device)
    answers = against_baselines(model, dataset, rows, answers, settings)
    outcome.probabilities = softmax([answer.logits for answer in answers], axis=1).tolist()
    watches: dict[int, TargetWatch] = defaultdict(lambda: TargetWatch(length))
    for trial, end, answer in zip(
        dataset.trial[rows].tolist(), dataset.end[rows].tolist(), answers
    ):
        outcome.reasons.append(watches[trial].judge(end, answer.reason, answer.dictated) or "")
    if settings.reference is not None:
        others = everyone_else(reference_for(dataset.study, settings))
        compared = compare(dataset.study, dataset.trial[rows], dataset.end[rows], length, others)
        alone = np.array([answer.logits for answer in answers], float)
        outcome.probabilities = read_against(model, length, alone, compared).tolist()
        outcome.referenced = rows[compared.used].tolist()
    return outcome
