"""The HTCE family: networks that label a recording from several segments of it."""

import torch
from torch import Tensor, nn

from streamgaze.models.recipe import SIGNALS, Recipe

# Kernel size, filters, and whether each layer is followed by pooling.
_STAGES = ((5, 128, (0, 0, 1)), (5, 128, (0, 0, 1)), (5, 256, (0, 1, 1)), (3, 512, (0, 1, 1)))
_LIGHT_STAGES = ((5, 64, (0, 1)), (5, 128, (0, 1)), (5, 256, (1, 1)), (3, 512, (1, 1)))
_HEADS = 8


def build(recipe: Recipe) -> nn.Module:
    return Htce(recipe.arch, len(SIGNALS), len(recipe.classes), recipe.options.get("width", 1))


class Htce(nn.Module):
    """Encodes each segment, pools over the segments, and gives a logit for each label."""

    def __init__(self, arch: str, channels: int, labels: int, width: float = 1) -> None:
        super().__init__()
        # Angles, velocities and accelerations differ in size by orders of magnitude.
        self.encoder = nn.Sequential(nn.BatchNorm1d(channels, affine=False))
        for kernel, filters, pools in _LIGHT_STAGES if arch == "htcse" else _STAGES:
            filters = _HEADS * max(1, round(filters * width / _HEADS))
            self.encoder.append(Stage(channels, filters, kernel, pools))
            channels = filters
        self.pool = Attend(channels) if arch == "htcse" else Pool(arch == "htce-max")
        self.head = nn.Sequential(
            nn.Linear(channels, channels // 2), nn.ReLU(), nn.Linear(channels // 2, labels)
        )

    def forward(self, segments: Tensor, features: Tensor | None = None) -> Tensor:
        """``segments`` is (recordings, segments, channels, time). There are no features."""
        embeddings = self.encoder(segments.flatten(0, 1)).mean(dim=-1)
        return self.head(self.pool(embeddings.unflatten(0, segments.shape[:2])))


class Stage(nn.Sequential):
    def __init__(self, channels: int, filters: int, kernel: int, pools: tuple[int, ...]) -> None:
        super().__init__()
        for pooled in pools:
            self.append(nn.Conv1d(channels, filters, kernel, padding=kernel // 2))
            self.append(nn.BatchNorm1d(filters))
            if pooled:
                self.append(nn.MaxPool1d(2))
            self.append(nn.ReLU())
            channels = filters


class Pool(nn.Module):
    """The largest or the mean value over the segments."""

    def __init__(self, largest: bool = False) -> None:
        super().__init__()
        self.largest = largest

    def forward(self, embeddings: Tensor) -> Tensor:
        return embeddings.amax(dim=1) if self.largest else embeddings.mean(dim=1)


class Attend(Pool):
    """A class token that attends to the segments. Their order is random, so it is not encoded."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.token = nn.Parameter(0.02 * torch.randn(1, 1, size))
        layers = (
            nn.TransformerEncoderLayer(
                size, _HEADS, 2 * size, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(2)
        )
        self.layers = nn.Sequential(*layers, nn.LayerNorm(size))

    def forward(self, embeddings: Tensor) -> Tensor:
        token = self.token.expand(len(embeddings), -1, -1).to(embeddings.dtype)
        return self.layers(torch.cat([token, embeddings], dim=1))[:, 0]
