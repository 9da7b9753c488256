"""Fitting the slim network as a committee, each member of which never sees one part of the people.

The hidden layer is shared out among the members, so they train at once for the cost of one
network, and their mean is again one slim network. Every window is thereby held out from some
member. That stops the training, and calibrates it, on everyone instead of on a few.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.models.networks import FEATURE_LIMIT, Slim
from streamgaze.training.examples import Examples, Indices, Singles
from streamgaze.training.fitting import WARM_UP_STEPS, Fitted, Schedule, batch_size, fit
from streamgaze.training.mixing import Batch, mixup
from streamgaze.training.optimiser import AdamW

MEMBERS = 5
FEATURE_DROPOUT = 0.05
MIXUP_ALPHA = 0.5
OFFSET_GAIN = 7.0
"""How much faster than a weight a person's offset is learnt."""
MEAN_EPOCHS = 3
"""The weights that are scored and kept are a running mean over about this many epochs."""
IMAGE_STEPS, IMAGE_BATCH = 80, 64
"""At most. The images take thirty times as long as the features, and so join last."""
_PROGRESS = 2e-4
"""The least fall in the held-out loss that counts."""


class WindowRows(NamedTuple):
    """Windows, as the committee sees them."""

    features: Singles
    targets: Singles
    weights: Floats
    """The share of the loss that each has. They sum to 1."""
    part: Indices
    """The member that must not learn from each; -1 for none."""
    person: Indices
    """Counts from 1 the people who get an offset of their own; 0 for the others."""


def fit_committee(
    network: Slim,
    train: WindowRows,
    validation: WindowRows | None,
    schedule: Schedule,
    *,
    seed: int = 0,
    fresh: Callable[[np.random.Generator], Singles] | None = None,
    mix: bool = True,
    on_epoch: Callable[[Fitted], None] = lambda _: None,
) -> tuple[Fitted, Singles]:
    """Fit the part of ``network`` that reads features, in place, on the CPU.

    An epoch draws as many of ``train`` as there are rows in ``validation``, which are the same
    trials as they were recorded. ``fresh`` gives other features for ``train`` in each epoch, and
    ``mix`` blends neighbouring rows.
    Returns how it went, and the logits of each validation row by the member that never saw it.
    Ctrl-C ends it with the best weights so far, as ``interrupted``.
    """
    torch.manual_seed(seed)
    rng, fitted = np.random.default_rng(seed), Fitted()
    _set_scaling(network, train)
    count = len((validation or train).targets)
    size = batch_size(count, schedule.batch)
    steps = math.ceil(count / size)
    committee = _Committee(network, int(train.part.max()) + 1, int(train.person.max()) + 1)
    mean, best = copy.deepcopy(committee), copy.deepcopy(committee)
    optimiser = AdamW(committee.parameters(), schedule.learning_rate, schedule.weight_decay)
    inputs = _scaled(network, train.features)
    held = None if validation is None else _scaled(network, validation.features)
    lesson = _Lesson(train, committee, size, mix)
    try:
        while fitted.epochs < min(schedule.epochs, fitted.best_epoch + schedule.patience):
            if fresh is not None:
                inputs = _scaled(network, fresh(rng))
            for step, rows in enumerate(lesson.draw(steps, rng), fitted.epochs * steps):
                optimiser.descend(lesson.loss(inputs, rows, rng))
                mean.follow(committee, max(1 / (MEAN_EPOCHS * steps), 4 / (step + 4)))
            fitted.epochs += 1
            loss = 0.0 if validation is None else mean.loss(held, validation)
            better = (
                loss < fitted.validation_loss - _PROGRESS or fitted.epochs * steps <= WARM_UP_STEPS
            )
            if better or validation is None:
                best = copy.deepcopy(mean)
                fitted.best_epoch, fitted.validation_loss = fitted.epochs, loss
            on_epoch(fitted)
    except KeyboardInterrupt:
        fitted.interrupted = True
    if not all(weights.isfinite().all() for weights in best.parameters()):
        raise StreamgazeError("Training diverged. Try a lower --learning-rate.")
    best.merge_into(network)
    network.eval()
    if validation is None:
        return fitted, train.targets[:0]
    return fitted, best.held_out(held, validation.part).numpy()


def fit_images(
    network: Slim, examples: Examples, weights: Floats, schedule: Schedule, seed: int, device: str
) -> bool:
    """Let the images correct a network that has learnt its features. False after Ctrl-C."""
    assert network.patches is not None and network.shapes is not None and network.norm is not None
    draws = min(IMAGE_STEPS * IMAGE_BATCH, 2 * len(examples))
    drawn = np.random.default_rng(seed).choice(len(examples), draws, p=weights / weights.sum())
    lesson = replace(
        examples,
        take=lambda rows, rng: examples.take(drawn[rows], rng),
        targets=examples.targets[drawn],
    )
    scaling, filters = copy.deepcopy(network.norm.state_dict()), network.shapes.out_channels
    joined = torch.arange(network.hidden.in_features) < filters
    network.requires_grad_(False)
    for part in (network.patches, network.shapes, network.hidden.weight):
        part.requires_grad_()
    brief = replace(
        schedule,
        epochs=1,
        batch=IMAGE_BATCH,
        learning_rate=schedule.learning_rate / 20,
        weight_decay=0,
    )
    with network.hidden.weight.register_hook(lambda slope: slope * joined.to(slope.device)):
        fitted = fit(network, lesson, None, brief, seed=seed, device=device)
    network.norm.load_state_dict(scaling)
    return not fitted.interrupted


class _Committee(nn.Module):
    def __init__(self, network: Slim, members: int, people: int) -> None:
        super().__init__()
        classes, units = network.out.weight.shape
        self.members, self.dropout = max(members, 1), network.dropout
        self.units = max(units // self.members, 1)
        self.hidden = nn.Linear(network.shared, self.members * self.units)
        spread = 0.5 / self.units**0.5
        self.out = nn.Parameter(spread * torch.randn(self.members, self.units, classes))
        self.bias = nn.Parameter(torch.zeros(self.members, 1, classes))
        self.offsets = nn.Parameter(torch.zeros(people, classes))

    def forward(self, features: Tensor, kept: Tensor | None = None) -> Tensor:
        """(members, rows, classes) logits. ``kept`` is a dropout mask for the hidden layer."""
        hidden = self.hidden(features).relu_()
        hidden = hidden if kept is None else hidden * kept
        by_member = hidden.view(len(hidden), self.members, self.units).transpose(0, 1)
        return torch.baddbmm(self.bias, by_member, self.out)

    def personal(self) -> Tensor:
        """Offsets that sum to nothing, so that the network learns what changes within a person."""
        own = self.offsets[1:] - self.offsets[1:].sum(0) / max(len(self.offsets) - 1, 1)
        return OFFSET_GAIN * functional.pad(own, (0, 0, 1, 0))

    @torch.no_grad()
    def follow(self, other: "_Committee", share: float) -> None:
        for mine, theirs in zip(self.parameters(), other.parameters()):
            mine.lerp_(theirs, share)

    @torch.no_grad()
    def held_out(self, features: Tensor | None, part: Indices) -> Tensor:
        return self(features)[torch.from_numpy(part), torch.arange(len(part))]

    def loss(self, features: Tensor | None, rows: WindowRows) -> float:
        logits, targets = self.held_out(features, rows.part), torch.from_numpy(rows.targets)
        losses = functional.cross_entropy(logits, targets, reduction="none")
        return float(losses.numpy() @ rows.weights)

    @torch.no_grad()
    def merge_into(self, network: Slim) -> None:
        used = self.members * self.units
        for weights in (*network.hidden.parameters(), network.out.weight):
            weights.zero_()
        network.hidden.weight[:used, -network.shared :] = self.hidden.weight
        network.hidden.bias[:used] = self.hidden.bias
        network.out.weight[:, :used] = self.out.flatten(0, 1).T / self.members
        network.out.bias.copy_(self.bias.mean((0, 1)))


class _Lesson:
    """Batches of training rows, and their loss."""

    def __init__(self, rows: WindowRows, committee: _Committee, size: int, mix: bool) -> None:
        self._rows, self._committee, self._size, self._mix = rows, committee, size, mix
        self._targets, self._person = torch.from_numpy(rows.targets), torch.from_numpy(rows.person)
        self._learns = torch.from_numpy(np.arange(committee.members)[:, None] != rows.part)
        self._shares = np.cumsum(rows.weights)
        # Drawing new dropout masks would take longer than the step, so slices of these serve.
        self._masks = [
            functional.dropout(torch.ones(4 * size + 1024, width), share)
            for width, share in (
                (committee.hidden.in_features, FEATURE_DROPOUT),
                (committee.hidden.out_features, committee.dropout),
            )
        ]

    def draw(self, steps: int, rng: np.random.Generator) -> Tensor:
        """(steps, size) rows by weight. Each batch is in order of part, as neighbours are mixed."""
        drawn = np.searchsorted(self._shares[:-1], rng.random((steps, self._size)))
        order = np.argsort(self._rows.part[drawn], kind="stable")
        return torch.from_numpy(np.take_along_axis(drawn, order, 1))

    def loss(self, inputs: Tensor, rows: Tensor, rng: np.random.Generator) -> Tensor:
        offsets = self._committee.personal()[self._person[rows]]
        batch = Batch(offsets, inputs[rows], self._targets[rows])
        offsets, features, targets = mixup(batch, rng, MIXUP_ALPHA) if self._mix else batch
        seen, kept = (
            mask[rng.integers(len(mask) - len(rows)) :][: len(rows)] for mask in self._masks
        )
        logits = self._committee(features * seen, kept) + offsets
        learns = self._learns[:, rows]
        # With the classes first, the softmax runs along memory and is ten times as quick.
        chances = logits.permute(2, 0, 1).contiguous().log_softmax(0)
        return -((chances * targets.T[:, None]).sum(0) * (learns & learns.roll(1, 1))).mean()


def _set_scaling(network: Slim, rows: WindowRows) -> None:
    assert network.norm is not None
    squashed, weights = np.arcsinh(rows.features), rows.weights.astype(np.float32)
    mean = weights @ squashed
    squashed -= mean
    network.norm.running_mean = torch.from_numpy(mean)
    network.norm.running_var = torch.from_numpy(weights @ np.square(squashed, out=squashed))
    network.norm.num_batches_tracked = torch.tensor(WARM_UP_STEPS)


@torch.no_grad()
def _scaled(network: Slim, features: Singles) -> Tensor:
    assert network.norm is not None
    scaled = network.norm.eval()(torch.from_numpy(features).asinh())
    return scaled.clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)
