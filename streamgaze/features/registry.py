"""The families of features that a model can read, and the names of their values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.windows import Window


@dataclass(frozen=True)
class Family:
    """Features that are computed together.

    Attributes:
        name: what the family is called, such as ``scanpath``.
        features: the name of each value. No two families share one.
        values: gives a window's ``(len(features),)`` finite values, in that order.
    """

    name: str
    features: tuple[str, ...]
    values: Callable[[Window], Floats]

    def named(self, window: Window) -> dict[str, float]:
        """The window's values by name."""
        return dict(zip(self.features, map(float, self.values(window))))


FAMILIES: dict[str, Family] = {}
"""By name, in the order of registering."""
_OWNERS: dict[str, Family] = {}


def register(family: Family) -> Family:
    """Make a family's features available to models, and return it.

    Registering a name again replaces that family, as when a notebook cell is rerun.
    """
    for feature in family.features:
        owner = _OWNERS.get(feature, family)
        if owner.name != family.name or family.features.count(feature) > 1:
            raise StreamgazeError(
                f"The feature {feature!r} is already in the family {owner.name!r}. Rename it."
            )
    FAMILIES[family.name] = family
    _OWNERS.clear()
    _OWNERS.update({name: own for own in FAMILIES.values() for name in own.features})
    return family


def families_of(features: Iterable[str]) -> list[Family]:
    """The families that give these features, each once."""
    try:
        return list(dict.fromkeys(_OWNERS[name] for name in features))
    except KeyError as error:
        raise StreamgazeError(
            f"There is no feature called {error.args[0]!r}. If it is one of your own, register its "
            "function first, with streamgaze.register_feature."
        ) from None


def slots(features: Iterable[str]) -> ModuleType:
    """Each feature's position as an attribute, so that a kernel can write ``out[AT.lid_rate]``.

    It is a module because numba reads a module's attributes as constants, at no cost.
    """
    positions = ModuleType("slots")
    vars(positions).update({name: k for k, name in enumerate(features)})
    return positions
