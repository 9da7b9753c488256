"""Everything but the weights that it takes to get from samples to a label."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.features import Inputs
from streamgaze.gaze import CHANNELS
from streamgaze.windows import Preprocessing

WINDOW_ARCHITECTURES = ("slim", "simplenet", "explicit")
RECORDING_ARCHITECTURES = ("htce-max", "htce-mean", "htcse")
ANGLES = [0, 1, 3, 4]
SIGNALS = tuple(
    f"{CHANNELS[column]}{kind}" for kind in ("", "_velocity", "_acceleration") for column in ANGLES
)
"""What those take in, for each sample of a recording."""
OWN = "own"
"""Stands for the architecture of a classifier that the user brings."""


@dataclass(frozen=True)
class Recipe:
    """What a model is and what it reads: its architecture, classes, inputs and preprocessing."""

    arch: str = "slim"
    classes: tuple[str, ...] = ("external", "internal")
    windows: tuple[float, ...] = (3, 8)
    """Window lengths in seconds. Each has a network of its own."""
    inputs: Inputs = field(default_factory=Inputs)
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    options: dict[str, Any] = field(default_factory=dict)
    """Settings of the architecture."""

    def __post_init__(self) -> None:
        known = WINDOW_ARCHITECTURES + RECORDING_ARCHITECTURES
        if self.arch not in (*known, OWN):
            raise StreamgazeError(f"No architecture {self.arch!r}. There are: {', '.join(known)}.")
        if not self.classes or not all(isinstance(name, str) for name in self.classes):
            raise StreamgazeError(f"Classes must be names, not {self.classes!r}.")
        object.__setattr__(self, "windows", tuple(map(plain_length, self.windows)))

    @property
    def whole_recording(self) -> bool:
        """Whether the model labels a recording rather than a window."""
        return self.arch in RECORDING_ARCHITECTURES

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Recipe":
        return cls(
            arch=stored["arch"],
            classes=tuple(stored["classes"]),
            windows=tuple(stored["windows"]),
            inputs=Inputs(**{kind: tuple(names) for kind, names in stored["inputs"].items()}),
            preprocessing=Preprocessing(**stored["preprocessing"]),
            options=dict(stored["options"]),
        )


def plain_length(seconds: float) -> float:
    """8 for 8.0, so that a length prints the same wherever it came from."""
    return int(seconds) if float(seconds).is_integer() else float(seconds)


def lengths(windows: float | Iterable[float] | None) -> tuple[float, ...]:
    """One window length, several or none, each once and in order."""
    several = isinstance(windows, Iterable) and not isinstance(windows, str)
    given: Any = () if windows is None else windows if several else [windows]
    try:
        return tuple(sorted({plain_length(float(length)) for length in given}))
    except (TypeError, ValueError):
        raise StreamgazeError(f"Window lengths are seconds, not {windows!r}.") from None
