"""Features of the user's own, in the registry that the built-in families use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.features.registry import FAMILIES, Family, families_of, register
from streamgaze.gaze import Floats
from streamgaze.windows import Window

FeatureFunction: TypeAlias = Callable[[Window], Any]
Features: TypeAlias = str | FeatureFunction | Iterable[str | FeatureFunction]
"""Names of features or of their families, such as ``"explicit"``, or feature functions."""
Function = TypeVar("Function", bound=FeatureFunction)


@dataclass(frozen=True)
class _Values:
    """A user's function, with what it returns checked."""

    function: FeatureFunction
    names: tuple[str, ...]

    def __call__(self, window: Window) -> Floats:
        given = self.function(window.copy())
        try:
            found = [given[name] for name in self.names] if isinstance(given, Mapping) else given
            values = np.full(len(self.names), np.nan) if found is None else found
            return np.asarray(values, np.float64).reshape(len(self.names))
        except (KeyError, TypeError, ValueError):
            raise StreamgazeError(
                f"The function for {', '.join(self.names)} returned {given!r:.80}. Return one "
                "number, or register it with names=[...] and return one for each name."
            ) from None


@overload
def register_feature(function: Function, *, names: str | Sequence[str] = ()) -> Function: ...
@overload
def register_feature(*, names: str | Sequence[str]) -> Callable[[Function], Function]: ...
def register_feature(function: Any = None, *, names: str | Sequence[str] = ()) -> Any:
    """Make a function of a window a feature for ``train``, ``evaluate`` and ``window_features``.

    A model file stores only the feature's name, so register it again before loading the model.
    Registering the same name again replaces the function. It also works as a decorator.

    Args:
        function: Takes a ``Window`` and returns a number. NaN or None says that the window does
            not give it, and makes the prediction ``unknown``.
        names: The feature's name, by default the function's. With several, the function returns
            a value for each, in that order or in a dict.

    Returns:
        The function, unchanged.
    """
    if function is None:
        return lambda function: register_feature(function, names=names)
    own = (names,) if isinstance(names, str) else tuple(names)
    own = own or (getattr(function, "__name__", ""),)
    if not callable(function) or not all(name.isidentifier() for name in own):
        raise StreamgazeError(
            "A feature is a function with a name of letters, digits and underscores. Define it "
            "with def, or name it: register_feature(function, names='my_index')."
        )
    if own[0] == "default" or (own[0] in FAMILIES and not is_own(FAMILIES[own[0]])):
        raise StreamgazeError(f"{own[0]} is the name of built-in features. Choose another.")
    register(Family(own[0], own, _Values(function, own)))
    return function


def is_own(family: Family) -> bool:
    return isinstance(family.values, _Values)


def feature_names(features: Features, default: Sequence[str] = ()) -> tuple[str, ...]:
    """Each feature that ``features`` stand for, once. A new function is registered on the way."""
    names: list[str] = []
    for one in [features] if isinstance(features, str) or callable(features) else features:
        if callable(one):
            if not _registered(one):
                register_feature(one)
            names += _registered(one)
        elif one == "default":
            names += default
        elif one in FAMILIES and one not in FAMILIES[one].features:
            names += FAMILIES[one].features
        else:
            families_of([one])
            names.append(one)
    return tuple(dict.fromkeys(names))


def _registered(function: FeatureFunction) -> tuple[str, ...]:
    own = (family.values for family in FAMILIES.values())
    return next((v.names for v in own if isinstance(v, _Values) and v.function is function), ())
