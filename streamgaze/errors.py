"""The one exception that users are meant to see, in the words of the interface that they use.

Messages are written with the command line's flags. A program that calls the library reads them
with keywords: "pass --time-unit ms" becomes "pass time_unit='ms'".
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_KEYWORDS = {"from": "start_from", "window": "windows"}
"""Flags whose keyword is not the flag's own name."""
_CHOICES = "s|ms|us|ns|deg|rad|px|mm|cm|fraction|height|norm|centre|cpu|cuda|mps|default|group"
# What follows a flag is its value if it is a known choice, or looks like no word of a sentence.
_VALUE = rf"(?!--)(?:{_CHOICES}|[^\s`]*?(?:[\d=_-]|[A-Z]{{2}})[^\s`]*?)(?=[.,:;)]*(?:\s|$))"
# A whole command, in backticks, is quoted as it would be typed.
_FLAG = re.compile(
    rf"`[^`]*`|(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?![\w/-]|\.\w)(?: ({_VALUE}))?( (?=--))?"
)

_command_line = False


class StreamgazeError(ValueError):
    """Bad input or an unreachable tracker. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return worded(super().__str__())


@contextmanager
def naming_flags(on: bool = True) -> Iterator[None]:
    """While a command runs, the messages of every thread keep their flags."""
    global _command_line
    before, _command_line = _command_line, on
    try:
        yield
    finally:
        _command_line = before


def worded(message: str) -> str:
    """``message`` with its flags as keywords, unless the user is on the command line."""
    return message if _command_line else _FLAG.sub(_as_keyword, message)


def flag_for(keyword: str) -> str:
    """The flag by which a message names this keyword."""
    flags = {own: flag for flag, own in _KEYWORDS.items()}
    return "--" + flags.get(keyword, keyword.replace("_", "-"))


def _as_keyword(found: re.Match[str]) -> str:
    flag, value, another = found.groups()
    if flag is None:
        return found[0]
    keyword = _KEYWORDS.get(flag, flag.replace("-", "_"))
    if value and not re.fullmatch(r"-?\d+(\.\d+)?", value):
        value = repr(value)
    return f"{keyword}={value or ''}{', ' if another else ''}"
