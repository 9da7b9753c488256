"""From the rows of any gaze table to gaze, once its columns have their roles."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np

from streamgaze.devices import Layout
from streamgaze.devices.channels import EYES, FLAGS, listing, plain
from streamgaze.devices.mapped import Mapped
from streamgaze.devices.scheme import Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.formats import clocks, dates, flags, people
from streamgaze.formats.assembly import NO_SAMPLES, ordered, require_room
from streamgaze.formats.cells import Coded, has_thousands
from streamgaze.formats.parsing import Cells, ColumnRequest
from streamgaze.formats.sheet import NOT_UTF8, Sheet
from streamgaze.formats.writing import unescaped
from streamgaze.gaze import Floats, Gaze, Marker
from streamgaze.text import folded

_ENOUGH = 5000


@dataclass
class RowPlan:
    """What to take from a sheet. Columns are numbers in ``Sheet.fields``."""

    scheme: Scheme
    """Its roles include ``time``, and may include ``label`` and a ``fine`` clock."""
    time_unit: str | None = None
    recordings: Sequence[int] = ()
    events: Sequence[Sequence[int]] = ()
    sample_rows: tuple[int, str] | None = None
    strict: bool = False
    remarks: bool = False
    every_row: bool = False


@dataclass
class LoadedRows:
    """One recording's rows, as blocks with a column for each role."""

    scheme: Scheme
    blocks: list[Cells]
    time_unit: str | None = None
    events: list[tuple[float, str]] = field(default_factory=list)
    """On the time column's own scale."""
    per_second: float = 1
    """Steps of that scale in a second, once it is decoded."""
    presumed: bool = False
    """Whether ``time_unit`` is only what the maker uses, which a script may have converted."""

    def column(self, role: str, every: int = 1) -> Floats:
        """A role's values; none if the table lacks it."""
        return np.concatenate([[], *(b[role][::every] for b in self.blocks if role in b)])

    def moves(self) -> bool:
        """Whether the columns hold gaze, whatever the flags say of it."""
        roles = [eye + axis for eye in EYES for axis in ("x", "dx")]
        return len(self.distinct(roles, 3)) > 5

    def distinct(self, roles: Sequence[str], every: int) -> Floats:
        """The different numbers among the first few thousand that these roles hold."""
        found = np.empty(0)
        for values in (b[role][::every] for role in roles for b in self.blocks if role in b):
            if len(found := np.append(found, values[np.isfinite(values)])) >= _ENOUGH:
                break
        return np.unique(found[:_ENOUGH])


def load(sheet: Sheet, plan: RowPlan, layout: Layout) -> LoadedRows:
    """The sample rows of the recording that was asked for, and its events."""
    roles = dict(plan.scheme.roles)
    names = {role: sheet.fields[column] or str(column) for role, column in roles.items()}
    texts: dict[Any, int] = {"label": roles.pop("label")} if "label" in roles else {}
    kinds = plan.sample_rows[:1] if plan.sample_rows else ()
    texts |= {n: n for group in (kinds, *plan.events) for n in group}
    dated = any(map(dates.is_date, sheet.cells(roles["time"])))
    columns = ColumnRequest(
        roles,
        coded=texts,
        strict=plan.strict,
        remarks=plan.remarks,
        every_row=plan.every_row,
        flags=[role for role in roles if role.endswith((*FLAGS, "fixating"))],
        truth=(plan.scheme.valid[0], -1) if plan.scheme.valid else (1, 0),
        dates=["time"] * dated,
    )
    blocks = list(people.one_recording(sheet, columns, layout, plan.recordings))
    unit = "date" if dated else layout.time_unit or plan.time_unit
    rows = LoadedRows(replace(plan.scheme, names=names), [], unit)
    held = [""] * len(plan.events)
    while blocks:
        block = blocks.pop(0)
        labels = [[block[column] for column in group] for group in plan.events]
        sample = _is_sample(block, plan, [group[0] for group in labels])
        for kind, group in enumerate(labels):
            found, held[kind] = _events(block["time"], group, sample, held[kind])
            rows.events += found
        block = {role: values for role, values in block.items() if isinstance(role, str)}
        rows.blocks.append(block if sample.all() else {r: v[sample] for r, v in block.items()})
    _refuse_thousands(rows)
    _refuse_coarse_directions(rows)
    if not any(role.endswith(FLAGS) for role in layout.mapping):
        flags.refuse_inverted(rows.scheme, rows.blocks)
    return rows


def _refuse_coarse_directions(loaded: LoadedRows) -> None:
    parts = loaded.distinct([eye + "dx" for eye in EYES], 7)
    if len(parts) > 2 and np.abs(parts).max() <= 1 and np.allclose(parts, parts.round(1), 0, 1e-9):
        raise StreamgazeError(
            "its directions have one decimal, which is steps of 6 degrees and hides most eye "
            'movements. Log them with more, as in Unity\'s ToString("F5").'
        )


def _refuse_thousands(loaded: LoadedRows) -> None:
    for block in loaded.blocks:
        points = [[eye + "x", eye + "y"] for eye in EYES if {eye + "x", eye + "y"} <= block.keys()]
        for group in [["time"], *points, *([role] for pair in points for role in pair)]:
            if has_thousands([block[role] for role in group]):
                names = listing([loaded.scheme.names[role] for role in group])
                raise StreamgazeError(
                    f"in {names}, whole numbers stand beside ones such as 1,021 or 1.021, which "
                    "seem to have a thousands separator. Save the table without it."
                )


def _is_sample(block: Cells, plan: RowPlan, events: list[Coded]) -> Any:
    """Events, the mouse and other sensors have rows of their own."""
    if plan.sample_rows:
        kinds, wanted = block[plan.sample_rows[0]], plain(plan.sample_rows[1])
        return kinds.among(*(kind for kind in kinds.categories if plain(kind) == wanted))
    if not events:
        return np.ones(len(block["time"]), bool)
    flagged, positions = (
        [~np.isnan(block[eye + part]) for eye in EYES for part in parts if eye + part in block]
        for parts in (["valid"], ["x", "dx"])
    )
    if np.any(flagged):
        return np.any([*flagged, *positions], axis=0)
    return np.any(positions, axis=0) | np.all([texts.among("") for texts in events], axis=0)


def _events(
    time: Floats, parts: list[Coded], sample: Any, held: str
) -> tuple[list[tuple[float, str]], str]:
    """Events with a row of their own, or where a text starts that is held over samples."""
    first = parts[0]
    if not len(first):
        return [], held
    opening, closing = first[[0, -1]].texts()
    starts = np.append(opening != held, first.codes[1:] != first.codes[:-1])
    rows = np.flatnonzero((starts | ~sample) & ~first.among("", "-"))
    labels = (" ".join(cells).strip() for cells in zip(*(part[rows].texts() for part in parts)))
    return list(zip(time[rows].tolist(), labels)), closing


def decode(rows: LoadedRows, layout: Layout) -> Gaze:
    """Gaze in degrees and seconds, with an account of how it was read. It empties ``rows``."""
    if not (count := sum(len(block["time"]) for block in rows.blocks)):
        raise StreamgazeError(NO_SAMPLES)
    require_room(count)
    mapped = Mapped(rows.scheme, layout)
    labels = _labels([block["label"] for block in rows.blocks if "label" in block])
    fine, time = rows.column("fine"), rows.column("time")
    samples = mapped.whole(rows.blocks)
    gaze = Gaze(time, samples, [], labels, mapped.tracker, mapped.warnings(), mapped.read_as())
    unit = "dates and times"
    if rows.time_unit == "date":
        dates.pass_midnight(gaze.time)
    else:
        unit = clocks.to_seconds(gaze, rows.time_unit, rows.presumed)
        rows.per_second = clocks.steps_a_second(unit)
    if len(fine):
        gaze.time = clocks.refined(gaze.time, fine)
    gaze.markers = [Marker(time / rows.per_second, label, "events") for time, label in rows.events]
    gaze.read_as["time"] = f"{rows.scheme.names.get('time', 'time')!r} in {unit}"
    return ordered(gaze)


def _labels(blocks: list[Coded]) -> Any:
    """Labels that differ only in case, Unicode form or a full stop take the commonest spelling."""
    if not blocks:
        return None
    runs = [texts[texts.starts()] for texts in blocks]
    lengths = [np.diff(texts.starts(), append=len(texts)) for texts in blocks]
    counts: dict[str, float] = {}
    for texts, rows in zip(runs, lengths):
        for cell, count in zip(texts.categories, np.bincount(texts.codes, rows)):
            counts[cell] = counts.get(cell, 0) + count
    spellings: dict[str, str] = {}
    renamed = {}
    for cell in sorted(counts, key=lambda cell: -counts[cell]):
        if "\ufffd" in cell:
            raise StreamgazeError(NOT_UTF8)
        label = normalize("NFC", unescaped(cell))
        renamed[cell] = spellings.setdefault(folded(label), label)
    named = [np.array([renamed.get(c) for c in run.categories], object)[run.codes] for run in runs]
    return np.repeat(np.concatenate(named), np.concatenate(lengths))
