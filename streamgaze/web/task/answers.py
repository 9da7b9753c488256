"""Answers as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_LIKENESS = 0.7
"""How alike a typed word must be to a known one: plurals and small slips pass."""


def numbers_in(typed: str, number_words: Sequence[str]) -> set[int]:
    """What may be meant by ``6.``, ``six``, ``8 animals``, ``1,792``, or a list that ends in it."""
    spelt = {word.casefold(): str(value) for value, word in enumerate(number_words)}
    tokens = re.findall(r"\d+|[^\W\d]+", re.sub(r"[.,]0\b", "", typed.casefold()))
    digits = [spelt.get(token, token) for token in tokens if token.isdecimal() or token in spelt]
    return {int(digits[-1]), int("".join(digits))} if digits else set()


def word_in(typed: str, known: Sequence[str]) -> str | None:
    """The word of ``known`` that the answer ends with, or is closest to."""
    plain = {_plain(word): word for word in known}
    for token in reversed(re.findall(r"[^\W\d]+", _plain(typed))):
        for close in {token} & set(plain) or difflib.get_close_matches(token, plain, 1, _LIKENESS):
            return plain[close]
    return None


def letters_in(typed: str) -> list[str]:
    """Each letter once, whatever its case or accent and whatever stands between."""
    return list(dict.fromkeys(filter(str.isalpha, _plain(typed))))


def digits_in(typed: str) -> list[int]:
    """Each digit by itself, whatever stands between."""
    return [int(digit) for digit in re.findall(r"\d", typed)]


@lru_cache(1024)
def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
