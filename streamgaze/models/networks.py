"""The networks that classify a window. Each takes images and features, and gives logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamgaze.models.recipe import Recipe

FEATURE_LIMIT = 4
"""Standard deviations at which the slim network cuts a feature off."""
_PLAIN_CONVOLUTION = torch._C._nn.thnn_conv2d  # type: ignore[attr-defined]


def build(recipe: Recipe) -> nn.Module:
    """An untrained network."""
    if recipe.whole_recording:
        from streamgaze.models import htce

        return htce.build(recipe)
    images, features = len(recipe.inputs.images), len(recipe.inputs.features)
    if recipe.arch == "simplenet":
        return SimpleNet(images, features, len(recipe.classes), **recipe.options)
    images *= recipe.arch != "explicit"
    return Slim(images, features, len(recipe.classes), **recipe.options)


def arrange_for_prediction(network: nn.Module) -> nn.Module:
    """Make a network of windows quicker for one at a time. It can then no longer be trained."""
    if isinstance(network, SimpleNet):
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in network.modules():
        if isinstance(layer, _LinearAfterReLU if isinstance(network, SimpleNet) else nn.Linear):
            layer.weight.data = layer.weight.data.T.contiguous().T
    if isinstance(network.norm, nn.BatchNorm1d):
        network.norm = _FixedNorm(network.norm)
    return network.requires_grad_(False)


class _FixedNorm(nn.Module):
    """A trained batch normalisation, as the one multiplication and addition that it amounts to."""

    scale: Tensor
    shift: Tensor

    def __init__(self, norm: nn.BatchNorm1d) -> None:
        super().__init__()
        assert norm.running_mean is not None and norm.running_var is not None
        weight, bias = (norm.weight.data, norm.bias.data) if norm.affine else (1, 0)
        self.register_buffer("scale", weight * (norm.running_var + norm.eps).rsqrt())
        self.register_buffer("shift", bias - norm.running_mean * self.scale)

    def forward(self, input: Tensor) -> Tensor:
        return torch.addcmul(self.shift, input, self.scale)


class _LinearAfterReLU(nn.Linear):
    """For one window, the time goes into reading the weights: those of zero inputs are skipped."""

    def forward(self, input: Tensor) -> Tensor:
        by_input = self.weight.T
        if len(input) > 1 or not (input.is_cpu and by_input.is_contiguous()):
            return super().forward(input)
        active = input[0].nonzero()[:, 0]
        start = active.new_zeros(1)
        return self.bias + functional.embedding_bag(
            active, by_input, start, mode="sum", per_sample_weights=input[0, active]
        )


class _SmallConv(nn.Conv2d):
    """For one window, choosing and setting up a backend takes longer than the plain convolution."""

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[0] > 1 or not input.is_cpu:
            return super().forward(input)
        return _PLAIN_CONVOLUTION(input, self.weight, self.kernel_size, self.bias, self.stride)


class SimpleNet(nn.Module):
    """The attention paper's network; without features, its images-only form."""

    def __init__(
        self, images: int = 18, features: int = 75, classes: int = 2, width: float = 1
    ) -> None:
        super().__init__()
        a, b, c, d, e, f = (max(2, round(size * width)) for size in (60, 120, 500, 300, 120, 20))
        # Pooling before the ReLU gives the same values for a quarter of the work.
        self.images = nn.Sequential(
            nn.Conv2d(images, a, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Conv2d(a, b, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Dropout2d(0.5),
            nn.Flatten(),
            _LinearAfterReLU(b * 9 * 9, c),
            nn.ReLU(),
        )
        self.norm = nn.BatchNorm1d(features) if features else None
        self.head = nn.Sequential(
            nn.Linear(c + features, d),
            nn.Tanh(),
            nn.Linear(d, e),
            nn.Tanh(),
            nn.Dropout(0.5),
            nn.Linear(e, f),
            nn.Tanh(),
            nn.Linear(f, classes),
        )

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        if images.device.type != "mps":
            images = images.contiguous(memory_format=torch.channels_last)
        hidden = self.images(images)
        if self.norm is not None:
            hidden = torch.cat([hidden, self.norm(features).to(hidden.dtype)], 1)
        return self.head(hidden)


class Slim(nn.Module):
    """A small CNN over the images, beside the explicit features; either may be absent.

    The feature maps are averaged over the image, as it does not matter when in a window
    something happens. The last ``personal`` features bypass the hidden layer, so that a person's
    own weights can be added to a trained network.
    """

    def __init__(
        self,
        images: int,
        features: int,
        classes: int,
        width: float = 1,
        dropout: float = 0.3,
        personal: int = 0,
        units: int = 96,
    ) -> None:
        super().__init__()
        filters, hidden = max(2, round(16 * width)), max(2, round(units * width))
        self.dropout, self.shared = dropout, features - personal
        self.patches = _SmallConv(images, filters, 4, stride=4) if images else None
        self.shapes = _SmallConv(filters, filters, 3, stride=2) if images else None
        self.norm = nn.BatchNorm1d(features, affine=False) if features else None
        self.hidden = nn.Linear(filters * bool(images) + self.shared, hidden)
        self.out = nn.Linear(hidden, classes)
        self.personal = nn.Linear(personal, classes, bias=False) if personal else None

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        parts, patches, shapes, norm = [], self.patches, self.shapes, self.norm
        if patches is not None and shapes is not None:
            parts.append(shapes(patches(images).relu_()).relu_().mean((2, 3)))
        if norm is not None:
            # Features have long tails, and one wild value must not decide a window.
            features = norm(features.asinh()).clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)
            parts.append(features if self.personal is None else features[:, : self.shared])
        hidden = self.hidden(torch.cat(parts, 1)).relu_()
        if self.training:
            hidden = functional.dropout(hidden, self.dropout)
        logits = self.out(hidden)
        if self.personal is not None:
            logits = logits + self.personal(features[:, self.shared :])
        return logits
