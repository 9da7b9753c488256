"""The model file: safetensors with the recipe as JSON metadata. Loading it runs no code."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.numpy

from streamgaze import __version__
from streamgaze.errors import StreamgazeError
from streamgaze.features import FEATURE_VERSION
from streamgaze.files import write_whole
from streamgaze.models.recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 2
MAX_BYTES = 1_000_000_000
LONGEST_SPAN = 60.0
"""Seconds up to which a slim model reads windows that are longer than its own."""
BUNDLED = {
    name: Path(__file__).with_name(f"{name}.safetensors") for name in ("default-1", "default-2")
}
"""The released models, oldest first. Their files never change."""
NEWEST = list(BUNDLED)[-1]
"""What ``default`` stands for."""
DEFAULT = BUNDLED[NEWEST]
_KEY = "streamgaze"
_FACTS = (
    "scores",
    "people",
    "participant",
    "baseline",
    "familiar",
    "notes",
    "reference",
    "smoothing",
)


@dataclass(eq=False)
class Model:
    """A recipe, a network for each window length, and what is known about them.

    ``load_model``, ``train`` and ``own_model`` give one.

    Attributes:
        recipe: Its architecture, ``classes``, ``windows`` in seconds, inputs and preprocessing.
        tensors: The weights, by name.
        scores: What was measured on held-out data.
        people: Who it was trained on.
        participant: Whose personal model this is.
        baseline: By window length, for each class after the first: the weight of a window's log
            odds, that of the baseline's, a constant, and the least and the most that the baseline
            itself may then read. The last two may be absent.
        familiar: By feature: the range that its running mean kept to in the training data.
        notes: How it was made.
        name: What reports and recordings call it.
        reference: By window length: the weight of each term when a window is read against other
            viewers.
        smoothing: The fields of ``Smoothing`` that suit it, where they differ from its defaults.
    """

    recipe: Recipe
    tensors: dict[str, np.ndarray] = field(repr=False)
    scores: dict[str, Any] = field(default_factory=dict)
    people: list[str] = field(default_factory=list)
    participant: str | None = None
    baseline: dict[str, list[float]] = field(default_factory=dict)
    familiar: dict[str, list[float]] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    name: str = "model"
    reference: dict[str, dict[str, float]] = field(default_factory=dict)
    smoothing: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_networks(
        cls, recipe: Recipe, networks: Mapping[float, "nn.Module"], **facts: Any
    ) -> "Model":
        tensors = {
            f"{length:g}s.{name}": tensor.detach().cpu().numpy().copy(order="C")
            for length, network in networks.items()
            for name, tensor in network.state_dict().items()
        }
        return cls(recipe, tensors, **facts)

    @cached_property
    def sha256(self) -> str:
        """The hash of the model's file."""
        return hashlib.sha256(self._bytes()).hexdigest()

    def network(self, length: float) -> "nn.Module":
        """A new copy of the network for windows of ``length`` seconds, ready to predict."""
        import torch

        from streamgaze.models.networks import build

        self.require(length)
        prefix = f"{length:g}s."
        weights = {
            name.removeprefix(prefix): torch.tensor(tensor)
            for name, tensor in self.tensors.items()
            if name.startswith(prefix)
        }
        try:
            # On the meta device nothing is allocated, and the caller's random state is left alone.
            with torch.device("meta"):
                network = build(self.recipe)
            network.load_state_dict(weights, assign=True)
        except (RuntimeError, TypeError, KeyError):
            raise StreamgazeError(
                f"The weights in {self.name} do not fit its recipe. The file is damaged: "
                "copy or train it again."
            ) from None
        return network.eval()

    def require(self, length: float) -> None:
        if length not in self.recipe.windows:
            known = " and ".join(f"{seconds:g}" for seconds in self.recipe.windows)
            spans = f", or a longer one up to {LONGEST_SPAN:g} s" * (self.recipe.arch == "slim")
            raise StreamgazeError(
                f"{self.name} has no network for {length:g} s windows, only for {known} s. "
                f"Choose from those with --window{spans}, or train a model for this length."
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file. An old one stays whole until the new one is."""
        write_whole(Path(path), self._bytes())

    def _bytes(self) -> bytes:
        header = {
            "format": FORMAT_VERSION,
            "features": FEATURE_VERSION,
            "written_by": __version__,
            "recipe": asdict(self.recipe),
        } | {name: getattr(self, name) for name in _FACTS}
        text = json.dumps(header)
        # One key: safetensors writes several in a random order, which would change the hash.
        header = {"checksum": _checksum(text, self.tensors)} | json.loads(text)
        return safetensors.numpy.save(self.tensors, {_KEY: json.dumps(header)})


def load_model(model: "str | os.PathLike[str] | Model" = "default") -> Model:
    """A bundled model by name, or the model in a file. It does not import torch.

    ``"default"`` is the newest bundled model; ``"default-1"`` and so on never change.
    """
    if isinstance(model, Model):
        return model
    name = NEWEST if model == "default" else model
    path = BUNDLED[name] if isinstance(name, str) and name in BUNDLED else Path(model)
    remedy = (
        "Pass a file written by `streamgaze train` or `streamgaze calibrate`, or a bundled model: "
        f"default, {', '.join(BUNDLED)}."
    )
    if not path.is_file():
        raise StreamgazeError(f"There is no model file at {path}. {remedy}")
    if path.stat().st_size > MAX_BYTES:
        raise StreamgazeError(f"{path} is over the limit of 1 GB for a model. {remedy}")
    try:
        loaded = _read(path)
    except StreamgazeError as error:
        raise StreamgazeError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError):
        raise StreamgazeError(
            f"{path} is not a streamgaze model, or is cut off. {remedy}"
        ) from None
    loaded.name = path.stem if path in BUNDLED.values() else path.name
    loaded.sha256 = _file_hash(path)
    return loaded


def bundled(sha256: str) -> Model | None:
    """The bundled model with this hash, as a recording or a baseline names it; else None."""
    names = (name for name, path in BUNDLED.items() if _file_hash(path) == sha256)
    return next(map(load_model, names), None)


def _file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _checksum(header: str, tensors: Mapping[str, np.ndarray]) -> str:
    found = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        found.update(f"{name}{tensor.shape}".encode() + tensor.tobytes())
    return found.hexdigest()


def _read(path: Path) -> Model:
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()[_KEY])
        if header["format"] > FORMAT_VERSION or header["features"] > FEATURE_VERSION:
            raise StreamgazeError(
                f"Written by streamgaze {header['written_by']}, in a form that {__version__} "
                "does not know. Upgrade streamgaze."
            )
        if header["features"] < FEATURE_VERSION:
            raise StreamgazeError(
                f"Its features are those of streamgaze {header['written_by']}, which "
                f"{__version__} no longer computes. Use that version, or train the model again."
            )
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if header["format"] > 1 and header.pop("checksum") != _checksum(json.dumps(header), tensors):
        raise StreamgazeError("It is damaged: its checksum is wrong. Copy or train it again.")
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise StreamgazeError("Some weights are not numbers. Copy or train the model again.")
    facts = {name: header[name] for name in _FACTS if name in header}
    return Model(Recipe.from_dict(header["recipe"]), tensors, **facts)
