"""The stack that one would assemble without streamgaze: pyts, pymovements and eager torch.

It is given every advantage: its windows arrive cut, evenly sampled and free of blinks, and of the
explicit features it computes only the fixations.
"""

import numpy as np
import pymovements
import torch
from pyts.image import GramianAngularField, MarkovTransitionField
from torch import Tensor, nn

import streamgaze
from streamgaze.gaze import Floats

RATE = 250
_TRANSFORMS = (
    MarkovTransitionField(image_size=48),
    GramianAngularField(image_size=48, method="summation"),
    GramianAngularField(image_size=48, method="difference"),
)


class PaperNet(nn.Module):
    """SimpleNet, layer by layer as the paper lists it."""

    def __init__(self) -> None:
        super().__init__()
        self.images = nn.Sequential(
            *(nn.Conv2d(18, 60, 5), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(60, 120, 5), nn.ReLU(), nn.Dropout2d(0.5), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(9720, 500), nn.ReLU()),
        )
        self.norm = nn.BatchNorm1d(75)
        self.head = nn.Sequential(
            *(nn.Linear(575, 300), nn.Tanh(), nn.Linear(300, 120), nn.Tanh(), nn.Dropout()),
            *(nn.Linear(120, 20), nn.Tanh(), nn.Linear(20, 2)),
        )

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        return self.head(torch.cat([self.images(images), self.norm(features)], 1))


def images(samples: Floats) -> Floats:
    """(18, 48, 48) from (n, 6) samples without NaN."""
    stack = np.concatenate([transform.transform(samples.T) for transform in _TRANSFORMS])
    low, high = stack.min((1, 2), keepdims=True), stack.max((1, 2), keepdims=True)
    return 2 * (stack - low) / (high - low) - 1


def fixations(samples: Floats) -> pymovements.Events:
    # pymovements adds the two ranges where the paper averages them, hence 2 degrees.
    milliseconds = np.arange(len(samples)) * (1000 // RATE)
    position = (samples[:, :2] + samples[:, 3:5]) / 2
    return pymovements.events.idt(position, milliseconds, 100, dispersion_threshold=2)


def classify(network: nn.Module, samples: Floats) -> list[float]:
    """One window, from samples to probabilities."""
    features = torch.zeros(1, 75)
    features[0, 0] = len(fixations(samples))
    with torch.inference_mode():
        logits = network(torch.from_numpy(images(samples)).float()[None], features)
    return logits.softmax(1)[0].tolist()


def windows(count: int, length: float = 8, seed: int = 11) -> list[Floats]:
    """Simulated windows at 250 Hz, with blinks removed."""
    gaze = streamgaze.simulate(count * length + 1, RATE, seed=seed, block=length)
    cut = streamgaze.WindowBuffer(length, length).push(gaze.time, gaze.samples)
    return [window.samples[np.isfinite(window.samples).all(axis=1)] for window in cut]
