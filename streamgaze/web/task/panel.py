"""What the screen shows during a block: the same for every task, and it never moves."""

from random import Random
from typing import NamedTuple

from streamgaze.web.task.texts import FEWEST_WORDS, TaskTexts

COLUMNS, ROWS = 8, 6
_ARROWS = {1: "→", -1: "←", COLUMNS: "↓", -COLUMNS: "↑"}
"""By the step through the cells, which are numbered row by row."""
_STEPS = {arrow: step for step, arrow in _ARROWS.items()}


class Cell(NamedTuple):
    number: int
    arrow: str
    word: str


def draw_panel(texts: TaskTexts, random: Random) -> list[Cell]:
    """The cells row by row. No number or word is there twice, and the arrows form one loop."""
    count = COLUMNS * ROWS
    words = [
        word
        for name in ("animals", "things")
        for word in random.sample(texts.words[name], FEWEST_WORDS[name])
    ]
    numbers, following = random.sample(range(1, count + 1), count), _loop(random)
    arrows = [_ARROWS[following[at] - at] for at in range(count)]
    return list(map(Cell, numbers, arrows, random.sample(words, count)))


def along_arrows(panel: list[Cell]) -> list[Cell]:
    """The cells in the order in which the arrows lead from the top left."""
    path, at = [], 0
    for _ in panel:
        path.append(panel[at])
        at += _STEPS[panel[at].arrow]
    return path


def _loop(random: Random) -> dict[int, int]:
    """Each cell's successor: small clockwise loops of four, joined at random into one."""
    corners = [
        row * COLUMNS + column for row in range(0, ROWS, 2) for column in range(0, COLUMNS, 2)
    ]
    following: dict[int, int] = {}
    seams = []
    for at in corners:
        square = [at, at + 1, at + COLUMNS + 1, at + COLUMNS]
        following |= dict(zip(square, square[1:] + square[:1]))
        if at % COLUMNS + 2 < COLUMNS:
            seams.append((at + 1, at + COLUMNS + 2))
        if at + 2 * COLUMNS in corners:
            seams.append((at + COLUMNS + 1, at + 2 * COLUMNS))
    for one, other in random.sample(seams, len(seams)):
        at = following[one]
        while at not in (one, other):
            at = following[at]
        if at == one:  # they lie on different loops, which swapping their successors joins
            following[one], following[other] = following[other], following[one]
    return following
