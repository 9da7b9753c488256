"""A table's header, and what its first rows show of each column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from streamgaze.devices.channels import plain, split_unit
from streamgaze.formats import cells
from streamgaze.formats.cells import split

_VECTOR_NAME = re.compile(r"(forward|direction|area|gaze|point)\W*$", re.IGNORECASE)


def _joined(line: str) -> str:
    return cells.join_vectors(line.encode()).decode()


@dataclass
class Header:
    """A table in a text file, whose header is line ``top``, counting from 0."""

    path: Path
    lines: list[str]
    top: int
    separator: str
    names: list[str]

    @cached_property
    def index(self) -> dict[str, int]:
        """Column numbers by name, without case, spaces or punctuation."""
        return {plain(name): number for number, name in reversed(list(enumerate(self.names)))}

    @cached_property
    def has_loose_vectors(self) -> bool:
        """Whether cells such as (x, y) lack the quotes that would keep their commas in."""
        lines = self.lines[self.top + 1 :] if self.separator == "," else []
        line = next((line for line in lines if "(" in line), "")
        widths = [len(split(text, ",")) for text in (line, _joined(line))]
        return widths[0] > len(self.names) and widths[0] > widths[1] <= len(self.names) + 1

    @cached_property
    def body(self) -> list[str]:
        """The lines below the header, as far as they were read."""
        lines = self.lines[self.top + 1 :]
        return list(map(_joined, lines)) if self.has_loose_vectors else lines

    @cached_property
    def first_rows(self) -> list[list[str]]:
        """The cells of a dozen rows from near the top."""
        return [split(line, self.separator) for line in self.body[:: len(self.body) // 12 + 1]]

    @cached_property
    def _top_rows(self) -> list[list[str]]:
        return [split(line, self.separator) for line in self.body[:60] if line.strip()]

    def successive(self, column: int) -> list[str]:
        """A column's cells in the very first rows."""
        return [row[column].strip() for row in self._top_rows if column < len(row)]

    def cells(self, column: int) -> list[str]:
        """A column's cells in ``first_rows``."""
        return [row[column] for row in self.first_rows if column < len(row)]

    @cached_property
    def parts(self) -> list[tuple[int, int]]:
        """For each number in cells such as (x, y): its column, and its place in the cell."""
        vectors = [n for n, name in enumerate(self.names) if _VECTOR_NAME.search(name)]
        if any(mark in line for line in self.body[:20] for mark in "(["):
            vectors = list(range(len(self.names)))
        texts = {column: list(filter(str.strip, self.cells(column))) for column in vectors}
        return [
            (column, place)
            for column, found in texts.items()
            if any(map(cells.is_tuple, found))
            or (not found and _VECTOR_NAME.search(self.names[column]))
            for place in range(3)
        ]

    @cached_property
    def fields(self) -> list[str]:
        """The names, then one for each of ``parts``: ``gaze`` gives ``gaze_x`` and so on."""
        named = []
        for column, place in self.parts:
            stem = split_unit(name := self.names[column])[0]
            named.append(f"{stem}_{'xyz'[place]}{name.removeprefix(stem)}")
        return self.names + named

    def place(self, field: int) -> tuple[int, int | None]:
        """The column of one of ``fields``, and the place in its cell if it is a part."""
        return (field, None) if field < len(self.names) else self.parts[field - len(self.names)]

    def is_there(self, field: int) -> bool:
        """Whether one of ``fields`` is a column, or a part of cells that were seen."""
        column, place = self.place(field)
        return place is None or any(map(cells.is_tuple, self.cells(column)))

    def has(self, *names: str) -> bool:
        return all(plain(name) in self.index for name in names)

    def locate(self, choices: Mapping[Any, str | Sequence[str]]) -> dict[Any, int]:
        """For each key, the number of the first of its names that the table has."""
        found: dict[Any, int] = {}
        for key, names in choices.items():
            for name in [names] if isinstance(names, str) else names:
                if plain(name) in self.index:
                    found.setdefault(key, self.index[plain(name)])
        return found
