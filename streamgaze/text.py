"""Text from files and trackers, made safe to show."""

import os
import re
import shlex
import unicodedata
from collections.abc import Iterable


def printable(text: str) -> str:
    """Without the control characters that break XML or steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def folded(name: str) -> str:
    """What names share that differ only in letter case, Unicode form or a last full stop."""
    return unicodedata.normalize("NFKC", name).strip().casefold().rstrip(".")


def sentences(text: str) -> list[str]:
    """``text`` cut after each full stop."""
    return re.split(r"(?<=\.)\s+", text)


def headline(text: str) -> str:
    """The first sentence, without its full stop."""
    return sentences(text)[0].rstrip(".")


def command_line(words: Iterable[object]) -> str:
    """The streamgaze command with these arguments, quoted for this system's shell."""
    quote = _quoted_for_windows if os.name == "nt" else shlex.quote
    return " ".join(["streamgaze", *(quote(str(word)) for word in words)])


def _quoted_for_windows(word: str) -> str:
    """Double quotes are the ones that both cmd and PowerShell take."""
    return word if re.fullmatch(r"[\w./\\:=-]+", word) else '"{}"'.format(word.replace('"', '""'))
