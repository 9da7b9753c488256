"""A participant who does as the calibration page says, and knows only what it shows."""

import re

STRAIGHT_LINES = {"L": 2, "T": 2, "V": 2, "E": 4, "M": 4, "W": 4}
ANIMALS = {"cat", "dog", "cow", "pig", "fox", "owl", "hen", "rat", "bee", "ant"}


def solve(instruction, panels):
    cells = [cell for panel in panels for cell in panel]
    if start := re.search(r"from (\d+) in sevens", instruction):
        return str(int(start[1]) - 35)
    if word := re.search("“(.+)”", instruction):
        return " ".join(sorted(word[1].upper()))
    if word := re.search("the word ([A-Z]+)", instruction):
        return str(sum(STRAIGHT_LINES.get(letter, 3) for letter in word[1]))
    if "odd numbers" in instruction:
        return str(sum(cell[-1] in "13579" for cell in cells))
    wanted = ANIMALS if "animals" in instruction else {"←"}
    return str(sum(cell in wanted for cell in cells))
