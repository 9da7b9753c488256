"""The six tasks: numerical, verbal and visuospatial, each with attention outward and inward.

Every block shows the same kind of panels, drawn without regard to its task, so that neither
brightness nor layout tells the two conditions apart.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

LABELS = ("external", "internal")
KINDS = ("numerical", "verbal", "visuospatial")
PANELS = 3
EACH_SORT = 5
"""Numbers, words and arrows on a panel."""

ANIMALS = ("cat", "dog", "cow", "pig", "fox", "owl", "hen", "rat", "bee", "ant")
THINGS = ("cup", "box", "pen", "hat", "bed", "key", "map", "car", "bag", "net")
ARROWS = ("←", "←", "←", "↑", "↓", "→", "→")
SORTED_WORDS = ("garden", "planet", "silver", "monkey", "bridge", "castle", "winter", "pencil")
PICTURED_WORDS = ("WEALTH", "HAMLET", "ANTHEM", "MANTLE", "TWELVE", "HEAVEN", "TALENT", "ENZYME")
STROKES = dict(zip("AEHLMNTVWYZ", (3, 4, 3, 2, 4, 3, 2, 2, 4, 3, 3)))

_LOOK = "Search the screen. It changes twice: keep one running total."
_THINK = "Do it in your head. Keep your eyes open and on the screen, but ignore what it shows."
_TARGETS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "numerical": ("odd numbers", lambda cell: cell.isdecimal() and int(cell) % 2 == 1),
    "verbal": ("animals", lambda cell: cell in ANIMALS),
    "visuospatial": ("arrows that point left", lambda cell: cell == ARROWS[0]),
}

Check = Callable[[str], bool]


@dataclass(frozen=True)
class Problem:
    label: str
    kind: str
    panels: list[list[str]]
    hint: str
    instruction: str
    question: str
    accepts: Check
    """Whether an answer shows that the task was done. A slip of one in a count passes."""


def plan(rounds: int, random: Random) -> list[tuple[str, str]]:
    """Label and kind of each block. Each pair holds both labels, so that drift favours neither."""
    order = []
    for _ in range(rounds):
        kinds = {label: random.sample(KINDS, len(KINDS)) for label in LABELS}
        for _ in KINDS:
            order += [(label, kinds[label].pop()) for label in random.sample(LABELS, len(LABELS))]
    return order


def make_problem(label: str, kind: str, random: Random) -> Problem:
    panels = [_panel(random) for _ in range(PANELS)]
    if label == "internal":
        return Problem(label, kind, panels, _THINK, *_INTERNAL[kind](random))
    name, is_target = _TARGETS[kind]
    count = sum(is_target(cell) for panel in panels for cell in panel)
    question = f"How many {name} did you count?"
    return Problem(label, kind, panels, _LOOK, f"Count the {name}.", question, _near(count))


def _panel(random: Random) -> list[str]:
    cells = [str(number) for number in random.sample(range(10, 100), EACH_SORT)]
    cells += random.sample(ANIMALS + THINGS, EACH_SORT) + random.choices(ARROWS, k=EACH_SORT)
    return random.sample(cells, len(cells))


def _among(numbers: range) -> Check:
    return lambda answer: answer.strip() in map(str, numbers)


def _near(count: int) -> Check:
    return _among(range(count - 1, count + 2))


def _subtract(random: Random) -> tuple[str, str, Check]:
    start = random.randrange(150, 500)
    return (
        f"Count down from {start} in sevens, until the screen clears.",
        "Which number did you reach?",
        _among(range(start - 14, 0, -7)),
    )


def _sort_letters(random: Random) -> tuple[str, str, Check]:
    word = random.choice(SORTED_WORDS)
    start = "".join(sorted(word)[:3])
    return (
        f"Put the letters of “{word}” in alphabetical order. If you finish, check it again.",
        "Type the letters in that order, at least the first three.",
        lambda answer: re.sub(r"[\s,]", "", answer).lower().startswith(start),
    )


def _count_strokes(random: Random) -> tuple[str, str, Check]:
    word = random.choice(PICTURED_WORDS)
    return (
        f"Picture the word {word} in capitals, and count its straight lines (F has three). "
        "If you finish, count again.",
        "How many straight lines did you count?",
        _near(sum(STROKES[letter] for letter in word)),
    )


_INTERNAL = dict(zip(KINDS, (_subtract, _sort_letters, _count_strokes)))
