"""Fitting a network: seeded, stopped early, and left with its best weights whatever happens."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamgaze.errors import StreamgazeError
from streamgaze.features import expand
from streamgaze.models.engine import full_precision, pick_device, placed
from streamgaze.threads import map_ahead
from streamgaze.training.examples import Examples, Indices, Singles
from streamgaze.training.mixing import Batch, dropout, mix
from streamgaze.training.optimiser import AdamW

FOCAL_GAMMA = 5
SMALLEST_BATCH = 16
WARM_UP_STEPS = 50
"""Weights this young are never kept over later ones: one odd validation person would pick them."""
_LARGE_NETWORK = 100_000


@dataclass(frozen=True)
class Schedule:
    epochs: int = 100
    patience: int = 10
    """Epochs without a lower validation loss after which fitting stops."""
    batch: int = 64
    """At most. A small training set gets smaller batches, for eight steps an epoch."""
    learning_rate: float = 2e-3
    weight_decay: float = 0.01
    focal: bool = False
    """Focal loss on each label, in place of cross-entropy with classes weighted equally."""
    augment: tuple[str, ...] = ()
    """Any of dropout, cutout, mixup and cutmix."""


@dataclass
class Fitted:
    epochs: int = 0
    best_epoch: int = 0
    validation_loss: float = math.inf
    interrupted: bool = False


def fit(
    network: nn.Module,
    train: Examples,
    validation: Examples | None = None,
    schedule: Schedule | None = None,
    *,
    seed: int = 0,
    device: str = "auto",
    on_epoch: Callable[[Fitted], None] = lambda _: None,
) -> Fitted:
    """Fit ``network`` in place.

    The network ends on the CPU, ready to predict, with the weights of its lowest validation loss
    (without validation, of its last whole epoch). Ctrl-C ends it the same way, as ``interrupted``.
    """
    schedule = schedule or Schedule()
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    fitted, best = Fitted(), _weights(network)
    try:
        learner = Learner(network, schedule, pick_device(device))
        while fitted.epochs < min(schedule.epochs, fitted.best_epoch + schedule.patience):
            learner.learn(train, rng)
            loss = learner.loss_on(validation) if validation else 0.0
            fitted.epochs += 1
            young = learner.steps <= WARM_UP_STEPS
            if loss < fitted.validation_loss or young or not validation:
                best = _weights(network)
                fitted.best_epoch, fitted.validation_loss = fitted.epochs, loss
            on_epoch(fitted)
    except KeyboardInterrupt:
        fitted.interrupted = True
    network.load_state_dict(best)
    network.cpu().eval()
    finite = all(tensor.isfinite().all() for tensor in best.values())
    if not (finite and (fitted.best_epoch or fitted.interrupted)):
        raise StreamgazeError("Training diverged. Try a lower --learning-rate.")
    return fitted


def batch_size(count: int, most: int) -> int:
    """For ``count`` examples: small enough for eight steps an epoch."""
    return min(most, max(SMALLEST_BATCH, count // 8))


def logits_of(network: nn.Module, examples: Examples, device: str = "auto") -> Singles:
    """The network's output for each example, in full precision, as it would be live."""
    place = pick_device(device)
    placed(network, place).eval()
    with full_precision(place):
        logits = [network(*batch[:2]) for batch in scoring_batches(examples, place)]
    return torch.cat(logits).cpu().numpy()


def scoring_batches(
    examples: Examples, device: torch.device, order: Indices | None = None
) -> Iterator[Batch]:
    rows = np.arange(len(examples)) if order is None else order
    for part in np.array_split(rows, math.ceil(len(rows) / (128 if examples.images else 16))):
        yield _on_device(examples, part, examples.take(part, None), device)


def focal_loss(logits: Tensor, targets: Tensor, alpha: Tensor | float) -> Tensor:
    chance = logits.sigmoid()
    present = alpha * targets * (1 - chance) ** FOCAL_GAMMA * functional.logsigmoid(logits)
    absent = (1 - alpha) * (1 - targets) * chance**FOCAL_GAMMA * functional.logsigmoid(-logits)
    return -(present + absent).mean()


class Learner:
    """A network with its optimiser, on a device."""

    def __init__(self, network: nn.Module, schedule: Schedule, device: torch.device) -> None:
        self.network = placed(network, device, channels_last=True)
        self.schedule, self.device = schedule, device
        self.optimiser = AdamW(network.parameters(), schedule.learning_rate, schedule.weight_decay)
        self.mixed = _gains_from_bfloat16(network, device)
        self.prevalence = torch.zeros(0)
        self.norms = [m for m in network.modules() if isinstance(m, nn.BatchNorm1d)]
        self.steps = min((int(norm.num_batches_tracked or 0) for norm in self.norms), default=0)

    def learn(self, examples: Examples, rng: np.random.Generator) -> None:
        """One epoch."""
        self.network.train()
        self.prevalence = torch.from_numpy(examples.targets.mean(axis=0)).to(self.device)
        count = len(examples)
        size = batch_size(count, self.schedule.batch)
        # Nearly equal batches: batch normalisation cannot learn from a last batch of one.
        parts = np.array_split(rng.permutation(count), min(math.ceil(count / size), count // 2))
        with ExitStack() as stack:
            if "dropout" in self.schedule.augment:
                stack.enter_context(dropout(self.network))
            for rows, inputs in zip(parts, _taken_ahead(examples, parts, rng)):
                batch = _on_device(examples, rows, inputs, self.device)
                self._step(mix(batch, self.schedule.augment, rng, images=examples.images))

    def loss_on(self, examples: Examples) -> float:
        self.network.eval()
        with full_precision(self.device):
            batches = scoring_batches(examples, self.device)
            return float(sum(self._loss(b) * len(b.targets) for b in batches)) / len(examples)

    def _step(self, batch: Batch) -> None:
        self.steps += 1
        for norm in self.norms:
            # A plain mean at first, or early validation would use the arbitrary initial statistics.
            norm.momentum = max(0.1, 1 / self.steps)
        self.optimiser.descend(self._loss(batch))

    def _loss(self, batch: Batch) -> Tensor:
        with torch.autocast(
            "cuda" if self.device.type == "cuda" else "cpu", torch.bfloat16, self.mixed
        ):
            logits = self.network(batch.signal, batch.features).float()
        if self.schedule.focal:
            return focal_loss(logits, batch.targets, 1 - self.prevalence)
        weights = 1 / (len(self.prevalence) * self.prevalence.clamp(min=1e-6))
        return functional.cross_entropy(logits, batch.targets, weights)


def _taken_ahead(
    examples: Examples, parts: list[Indices], rng: np.random.Generator
) -> Iterator[tuple[Singles, Singles]]:
    """The inputs of each part, prepared a little ahead. The thread count changes no value."""
    jobs = zip(parts, rng.spawn(len(parts)))
    workers = torch.get_num_threads()
    if workers == 1 or not examples.costly:
        return (examples.take(*job) for job in jobs)
    return map_ahead(lambda job: examples.take(*job), jobs, workers)


def _on_device(
    examples: Examples, rows: Indices, inputs: tuple[Singles, Singles], device: torch.device
) -> Batch:
    arrays = (*inputs, examples.targets[rows])
    signal, features, targets = (torch.from_numpy(array).to(device) for array in arrays)
    return Batch(expand(signal) if examples.images else signal, features, targets)


def _gains_from_bfloat16(network: nn.Module, device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    large = sum(weights.numel() for weights in network.parameters()) > _LARGE_NETWORK
    return device.type == "cpu" and native and large


def _weights(network: nn.Module) -> dict[str, Tensor]:
    return copy.deepcopy(network.state_dict())
