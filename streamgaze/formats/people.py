"""One table may hold several people's rows, which are never one recording."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from streamgaze.devices import Layout
from streamgaze.devices.channels import listing, plain, resolve
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import median_step
from streamgaze.formats.cells import is_number, parse_number
from streamgaze.formats.parsing import Cells, ColumnRequest
from streamgaze.formats.sheet import Sheet

_PERSON = re.compile(
    "(participant|subject|subj|sbj|sub|user|person|observer|viewer|wearer|reader|patient|student"
    "|child|infant|driver|player|respondent|volunteer|pp|ppt|ppn|vp|vpn|versuchsperson|proband"
    "|teilnehmer|proefpersoon|sujet|sujeto|participante|soggetto)"
    "(id|name|nr|no|num|number|code|index|label)?|[pu]id|recording(id|name|sessionlabel)"
)
_ANYTHING = ("id", "sid", "name", "code", "recording", "file", "filename")
"""Headings of people, and as often of trials, fixations or stimuli."""
_PERSONS_CODE = re.compile(r"(p|pp|vp|sub|subj|subject|participant|user)\d+")
_BLANK = ("", "-")
_PAUSE = 1000
"""The usual steps of the clock that it takes, at least, to seat the next person."""
_FEW = 10


def one_recording(
    sheet: Sheet, request: ColumnRequest, layout: Layout, stated: Sequence[int] = ()
) -> Iterable[Cells]:
    """The blocks of the recording that ``--stream`` names, or of the only one.

    ``stated`` are the columns by which the table's maker tells recordings apart. The request's
    numbers include ``time``.
    """
    columns = _candidates(sheet, request, layout, stated)
    if not columns:
        return sheet.blocks(request)
    coded = {("who", column): column for column in columns}
    blocks = list(sheet.blocks(replace(request, coded={**request.coded, **coded})))
    keys = [
        key
        for key, column in coded.items()
        if columns[column] or _changes_with_the_person(blocks, key, sheet.names[column])
    ]
    for key in keys:
        if any(layout.stream in block[key].categories for block in blocks):
            chosen = [block[key].among(str(layout.stream)) for block in blocks]
            blocks = [{k: v[rows] for k, v in b.items()} for b, rows in zip(blocks, chosen)]
    for key in keys:
        if len(names := _values(blocks, key)) > 1:
            raise StreamgazeError(
                f"holds several recordings, by its column {listing([sheet.names[key[1]]])}. Choose "
                f"one with --stream: {listing(names)}. If it is one person's after all, pass "
                "--columns participant=none."
            )
    return [{key: v for key, v in block.items() if key not in coded} for block in blocks]


def names_people(sheet: Sheet, layout: Layout) -> bool:
    """Whether ``--stream`` may mean one of the people in this table."""
    return bool(_candidates(sheet, ColumnRequest({}), layout, ()))


def _candidates(
    sheet: Sheet, request: ColumnRequest, layout: Layout, stated: Sequence[int]
) -> dict[int, bool]:
    """The columns that may tell people apart, and whether each surely does."""
    if layout.people:
        return dict.fromkeys(resolve({"participant": layout.people}, sheet.names).values(), True)
    found = dict.fromkeys(stated, True)
    taken = {*found, *request.numbers.values(), *request.coded.values(), *request.raw.values()}
    x = next((request.numbers[key] for key in ("x", "left_x") if key in request.numbers), None)
    for column, name in enumerate(map(plain, sheet.names)):
        cells = [] if column in taken else sheet.successive(column)
        values = set(cells)
        if values.issubset(_BLANK) or len(values) > max(len(cells) / 2, 2):
            continue
        changing = sum(a != b for a, b in pairwise(cells)) > len(cells) / 2
        if _PERSON.fullmatch(name) or (
            changing and (name in ("eye", "eyeid") or _takes_turns(sheet, cells, x))
        ):
            found[column] = True
        elif name in _ANYTHING or all(_PERSONS_CODE.fullmatch(plain(cell)) for cell in values):
            found[column] = False
    return found


def _takes_turns(sheet: Sheet, cells: list[str], x: int | None) -> bool:
    """Whether gaze leaps from row to row, but is steady over the rows of each value."""
    places = [] if x is None else sheet.successive(x)
    rows = [(cell, parse_number(at)) for cell, at in zip(cells, places) if is_number(at)]
    apart = pairwise(sorted(rows, key=lambda row: row[0]))
    own = [abs(a[1] - b[1]) for a, b in apart if a[0] == b[0]]
    steps = [abs(a[1] - b[1]) for a, b in pairwise(rows)]
    return len(own) >= 2 * _FEW and bool(0 < 5 * np.median(own) < np.median(steps))


def _values(blocks: list[Cells], key: Any) -> list[str]:
    """The texts that occur among coded cells."""
    found = {text for block in blocks for text in block[key][block[key].starts()].texts()}
    return sorted(found.difference(_BLANK))


def _changes_with_the_person(blocks: list[Cells], key: Any, name: str) -> bool:
    """Whether the clock breaks at its changes, its values take turns, or an id has few."""
    if len(values := _values(blocks, key)) < 2:
        return False
    cells = np.concatenate([block[key].texts() for block in blocks])
    time = np.concatenate([block["time"] for block in blocks])
    filled = np.flatnonzero((cells != _BLANK[0]) & (cells != _BLANK[1]))
    changes = filled[1:][cells[filled[1:]] != cells[filled[:-1]]]
    steps = time[changes] - time[changes - 1]
    broken = (steps <= 0) | (steps > _PAUSE * median_step(time))
    few = plain(name) == "id" and len(values) == len(changes) + 1 <= _FEW
    in_turn = len(changes) > max(len(filled) / 4, 2 * _FEW * len(values))
    return len(filled) > len(cells) / 2 and bool(few or in_turn or broken.mean() > 0.4)
