"""All that a participant reads, from one file that a lab can translate."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamgaze.errors import StreamgazeError

ENGLISH = Path(__file__).with_name("texts.json")
FEWEST_WORDS = {"animals": 16, "things": 32, "to_sort": 10, "to_picture": 10}
"""A panel shows the first two lists' numbers of words, none of them twice."""
SHORTEST_WORD = 5
"""Different letters in a word to sort, and letters in a word to picture."""
_PLACEHOLDER = re.compile(r"\{\w+\}")


@dataclass(frozen=True)
class TaskTexts:
    """The contents of a file like ``texts.json``, with each list of ``words`` split up."""

    language: str
    direction: str
    screens: dict[str, str]
    tasks: dict[str, dict[str, str]]
    words: dict[str, list[str]]

    @property
    def straight_lines(self) -> dict[str, str]:
        """The digit that counts each capital's straight lines."""
        return {entry[:-1]: entry[-1] for entry in self.words["straight_lines"]}


def load_texts(path: str | os.PathLike[str] | None = None) -> TaskTexts:
    """The English texts, or a translation. What is amiss in it is said before anyone is seated."""
    path = Path(path or ENGLISH)
    try:
        found = json.loads(path.read_bytes())
    except ValueError as error:
        raise StreamgazeError(f"{path} is not JSON in UTF-8: {error}.") from None
    english = json.loads(ENGLISH.read_bytes())
    if not (flaws := _unlike(found, english, "")):
        words = {
            name: list(dict.fromkeys(found["words"][name].split())) for name in english["words"]
        }
        texts = TaskTexts(
            found["language"], found["direction"], found["screens"], found["tasks"], words
        )
        if not (flaws := _unfit_words(texts)):
            return texts
    raise StreamgazeError(
        f"{path}: {'; '.join(flaws[:5])}. `streamgaze calibrate --print-texts` gives the original."
    )


def _unlike(found: Any, original: Any, name: str) -> list[str]:
    """Where a translation lacks an entry of the original, or changes its placeholders."""
    if not found or not isinstance(found, type(original)):
        return [f"{name or 'everything'} is missing"]
    if isinstance(original, dict):
        return [
            flaw
            for key, part in original.items()
            for flaw in _unlike(found.get(key), part, f"{name}.{key}".lstrip("."))
        ]
    wanted = set(_PLACEHOLDER.findall(original))
    if set(_PLACEHOLDER.findall(found)) != wanted:
        return [f"{name} must hold {' and '.join(sorted(wanted)) or 'nothing in braces'}"]
    return []


def _unfit_words(texts: TaskTexts) -> list[str]:
    words, lines = texts.words, texts.straight_lines
    flaws = [
        f"words.{name} needs {fewest} different words"
        for name, fewest in FEWEST_WORDS.items()
        if len(words[name]) < fewest
    ]
    flaws += [
        f"{word} is an animal and a thing" for word in words["animals"] if word in words["things"]
    ]
    short = [word for word in words["to_sort"] if len(set(word.lower())) < SHORTEST_WORD]
    short += [word for word in words["to_picture"] if len(word) < SHORTEST_WORD]
    flaws += [f"{word} is too short to fill a block" for word in short]
    return flaws + [
        f"words.straight_lines has no count for {letter}"
        for letter in sorted(set("".join(words["to_picture"])))
        if not lines.get(letter, "").isdecimal()
    ]
