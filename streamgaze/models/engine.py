"""Running a model's networks on the CPU or an accelerator."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import nn

from streamgaze.errors import StreamgazeError
from streamgaze.features import expand
from streamgaze.models.model import Model
from streamgaze.models.networks import arrange_for_prediction

Singles = NDArray[np.float32]

log = logging.getLogger(__name__)

_FEW = 8
_OPENMP = ThreadpoolController().select(user_api="openmp").lib_controllers
_ENGINES: "WeakKeyDictionary[Model, dict[tuple[float, str], Engine]]" = WeakKeyDictionary()


def pick_device(name: str = "auto") -> torch.device:
    """The device of that name; for ``auto``, CUDA or MPS if one works, else the CPU."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = next(kind for kind, there in present.items() if there and not _fault(kind))
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not present.get(kind) or (index and not (index.isdecimal() and int(index) < count)):
        choices = ", ".join(kind for kind, there in present.items() if there)
        raise StreamgazeError(f"There is no device {name!r} here. Choose from: auto, {choices}.")
    if fault := _fault(name):
        raise StreamgazeError(f"The device {name} cannot be used: {fault} Pass --device cpu.")
    return torch.device(name)


@cache
def _fault(name: str) -> str | None:
    """Why a device that torch lists does not work, as when it is full or too old."""
    try:
        if name != "cpu":
            image = torch.ones(1, 1, 4, 4, device=name)
            nn.functional.conv2d(image, image).relu().item()
    except (RuntimeError, AssertionError) as error:
        log.info("Not using %s: %s", name, error)
        return str(error).strip().partition("\n")[0]
    return None


def placed(network: nn.Module, device: torch.device, channels_last: bool = False) -> nn.Module:
    """``network`` on ``device``. On MPS its weights are contiguous, as others have given wrong
    results there.
    """
    if device.type == "mps":
        for weights in network.parameters():
            weights.data = weights.data.contiguous()
    elif channels_last:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.to(device)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """For scoring: no gradients, and no TF32, which moves probabilities more than CPUs differ."""
    exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    with torch.inference_mode(), exact if device.type == "cuda" else nullcontext():
        yield


def use_one_thread() -> None:
    """Leave the other cores to the tracker and the stimulus. A live window needs no more."""
    torch.set_num_threads(1)


@contextmanager
def _on_this_thread() -> Iterator[None]:
    """Keep torch from sharing out small work: on a busy computer, waiting for a second thread
    takes a hundred times as long as the work. Unlike torch's own setting, this is cheap to undo.
    """
    before = [library.get_num_threads() for library in _OPENMP]
    for library in _OPENMP:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in zip(_OPENMP, before):
            library.set_num_threads(count)


def engine_for(model: Model, length: float, device: str) -> "Engine":
    """One engine for all predictors of a model, so that their windows can share a batch."""
    engines = _ENGINES.setdefault(model, {})
    if (length, device) not in engines:
        engines[length, device] = Engine(model, length, device)
    return engines[length, device]


class Engine:
    """One network. With ``auto`` and an accelerator, it times both and uses the faster."""

    def __init__(self, model: Model, length: float, device: str) -> None:
        devices = [pick_device(device)]
        if device == "auto" and devices[0].type != "cpu":
            devices.append(torch.device("cpu"))
        self._large = model.recipe.arch == "simplenet"
        self._networks: dict[torch.device, nn.Module] = {}
        self._chosen: dict[bool, torch.device] = {}
        for place in devices:
            network = arrange_for_prediction(model.network(length))
            try:
                self._networks[place] = placed(network, place)
            except RuntimeError as error:
                if place == devices[-1]:
                    raise
                log.info("Not using %s: %s", place, error)

    def logits(self, factors: Singles, features: Singles) -> list[list[float]]:
        first, *others = self._networks
        if not others:
            return self._run(first, factors, features)
        few = len(factors) <= _FEW
        try:
            if few not in self._chosen:
                self._chosen[few] = min(
                    self._networks, key=lambda device: self._seconds(device, factors, features)
                )
            return self._run(self._chosen[few], factors, features)
        except RuntimeError as error:  # another program has filled the card
            log.warning("%s failed, so the CPU takes over: %s", first, error)
            self._networks.pop(first, None)
            return self.logits(factors, features)

    def _seconds(self, device: torch.device, factors: Singles, features: Singles) -> float:
        taken = []
        for _ in range(4):
            start = time.perf_counter()
            self._run(device, factors, features)
            taken.append(time.perf_counter() - start)
        return min(taken)

    def _run(self, device: torch.device, factors: Singles, features: Singles) -> list[list[float]]:
        network = self._networks[device]
        if device.type == "cpu":
            # Asking also makes torch set this thread up, which would later undo our setting.
            as_it_is = torch.get_num_threads() == 1 or (self._large and len(factors) > _FEW)
            images = torch.from_numpy(expand(factors))
            with torch.inference_mode(), nullcontext() if as_it_is else _on_this_thread():
                return network.forward(images, torch.from_numpy(features)).tolist()
        first, second = torch.from_numpy(factors), torch.from_numpy(features)
        with full_precision(device):
            return network.forward(expand(first.to(device)), second.to(device)).tolist()
