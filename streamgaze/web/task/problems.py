"""The six tasks: numerical, verbal and visuospatial, each with attention outward and inward.

Each goes on until the screen clears, and is checked by how far the participant says they got.
A small slip passes, since the label is true of anyone who tried. A guess seldom does.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from streamgaze.web.task.answers import digits_in, letters_in, numbers_in, word_in
from streamgaze.web.task.panel import Cell, along_arrows, draw_panel
from streamgaze.web.task.texts import TaskTexts

LABELS = ("external", "internal")
KINDS = ("numerical", "verbal", "visuospatial")
_FEWEST_STEPS = 2
_DOUBLING_SLIP = 0.02
"""As a share of the number, because an early slip is doubled too."""


class Task(NamedTuple):
    label: str
    kind: str

    def __str__(self) -> str:
        return f"{self.label}/{self.kind}"


@dataclass(frozen=True)
class Problem:
    panel: list[Cell]
    given: str
    """The number or word to work on, which is shown only after Start."""
    accepts: Callable[[set[int], str], bool]
    """Whether the numbers and the text of an answer show that the task was done."""
    example: str
    """A right answer."""


def plan(rounds: int, random: Random) -> list[Task]:
    """The task of each block. Each pair holds both labels, so that drift favours neither."""
    order = []
    for _ in range(rounds):
        kinds = {label: random.sample(KINDS, len(KINDS)) for label in LABELS}
        for _ in KINDS:
            order += [Task(label, kinds[label].pop()) for label in random.sample(LABELS, 2)]
    return order


class Problems:
    """Draws one participant's problems. None comes again until all of its kind have been used."""

    def __init__(self, texts: TaskTexts, random: Random) -> None:
        self._texts, self._random = texts, random
        self._decks = {
            "numerical": _dealt([str(odd) for odd in range(13, 100, 2)], random),
            "verbal": _dealt(texts.words["to_sort"], random),
            "visuospatial": _dealt(texts.words["to_picture"], random),
        }

    def draw(self, task: Task) -> Problem:
        panel = draw_panel(self._texts, self._random)
        if task.label == "external":
            return self._search(task.kind, panel)
        given = next(self._decks[task.kind])
        if task.kind == "numerical":
            return _doubling(panel, given)
        if task.kind == "verbal":
            return _sorting(panel, given)
        return _picturing(panel, given, self._texts.straight_lines)

    def numbers(self, typed: str) -> set[int]:
        return numbers_in(typed, self._texts.words["numbers"])

    def _search(self, kind: str, panel: list[Cell]) -> Problem:
        """The answer is a count of steps, and the word met at that step or at one next to it."""
        slips = [-1, 0, 1]
        if kind == "numerical":
            met = sorted(panel)
        elif kind == "verbal":
            met = [cell for cell in panel if cell.word in self._texts.words["animals"]]
        else:
            first, *others = along_arrows(panel)
            met, slips = [*others, first], [-2, *slips]  # some count the corner as a step

        def accepts(steps: set[int], text: str) -> bool:
            near = [step + slip for step in steps for slip in slips if step + slip >= _FEWEST_STEPS]
            words = {met[(step - 1) % len(met)].word for step in near}
            return (
                word_in(text, self._texts.words["animals"] + self._texts.words["things"]) in words
            )

        return Problem(panel, "", accepts, f"5, {met[4].word}")


def _dealt(cards: Sequence[str], random: Random) -> Iterator[str]:
    while True:
        yield from random.sample(cards, len(cards))


def _doubling(panel: list[Cell], start: str) -> Problem:
    reached = [int(start) * 2**steps for steps in range(_FEWEST_STEPS, 30)]

    def accepts(numbers: set[int], _: str) -> bool:
        pairs = itertools.product(numbers, reached)
        return any(abs(typed - right) <= _DOUBLING_SLIP * right for typed, right in pairs)

    return Problem(panel, start, accepts, str(reached[1]))


def _sorting(panel: list[Cell], word: str) -> Problem:
    right = sorted(letters_in(word))

    def accepts(_: set[int], text: str) -> bool:
        """The first three; or more, with one left out or one out of place."""
        typed = letters_in(text)
        misplaced = sum(one > other for one, other in itertools.pairwise(typed))
        nearly = len(typed) > 3 and set(typed) <= set(right[: len(typed) + 1]) and misplaced <= 1
        return typed[:3] == right[:3] or (nearly and typed != letters_in(word))

    return Problem(panel, word, accepts, " ".join(right))


def _picturing(panel: list[Cell], word: str, straight_lines: dict[str, str]) -> Problem:
    counts = " ".join(straight_lines[letter] for letter in word)

    def accepts(_: set[int], text: str) -> bool:
        """Four right counts, and at most one wrong."""
        right = [typed == count for typed, count in zip(digits_in(text), digits_in(counts))]
        return sum(right) >= max(4, len(right) - 1)

    return Problem(panel, word, accepts, counts)
