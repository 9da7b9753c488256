"""Settings that change only what they name, whether they come as an object or as a dict."""

from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Real
from typing import Any, ClassVar, TypeVar

from streamgaze.errors import StreamgazeError
from streamgaze.options import refuse_unknown

Self = TypeVar("Self", bound="NamedFields")


class NamedFields:
    """The base of a frozen dataclass that remembers which of its fields were given."""

    KEYWORD: ClassVar[str]
    """By which functions take it."""
    ALONE: ClassVar[str | None] = None
    """The field that a bare number sets."""
    __dataclass_fields__: ClassVar[dict[str, Any]]
    _named: tuple[str, ...]

    def __new__(cls: type[Self], *values: Any, **named: Any) -> Self:
        made = super().__new__(cls)
        leading = [field.name for field in fields(cls)[: len(values)]]
        object.__setattr__(made, "_named", (*leading, *named))
        return made

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.named(self).items())
        return f"{type(self).__name__}({given})"

    @classmethod
    def named(cls, given: object) -> dict[str, Any]:
        """The fields that an object or a mapping names. Mistakes are refused."""
        if isinstance(given, cls):
            return {name: getattr(given, name) for name in given._named}
        if cls.ALONE and isinstance(given, Real):
            return {cls.ALONE: given}
        if not isinstance(given, Mapping | None):
            raise StreamgazeError(
                f"Give {cls.KEYWORD} as a dict or a {cls.__name__}, not {given!r:.80}."
            )
        kinds = {field.name: str(field.type) for field in fields(cls)}
        refuse_unknown(given or (), kinds, f"The {cls.KEYWORD} has no")
        for name, value in (given or {}).items():
            left_out = value is None and "None" in kinds[name]
            if "float" in kinds[name] and not (isinstance(value, Real) or left_out):
                raise StreamgazeError(
                    f"The {cls.KEYWORD}'s {name} must be a number, not {value!r:.80}."
                )
        return dict(given or {})

    def changed(self: Self, given: object) -> Self:
        """These settings, with the fields that ``given`` names."""
        return replace(self, **self.named(given))
