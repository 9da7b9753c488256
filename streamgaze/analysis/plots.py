"""Figures of the tables, to look at in a notebook or to save for a paper."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from streamgaze.analysis.summaries import classes_of, episodes, one_window, require
from streamgaze.errors import StreamgazeError
from streamgaze.models import UNKNOWN

MAX_PANELS = 60
_STATES = {"external": "#4d9fe0", "internal": "#f0a030", UNKNOWN: "#c8ccd2"}
_OTHERS = ("#009e73", "#cc79a7", "#7a5cc4", "#8c6d31", "#d55e00", "#17becf", "#bcbd22")
_INK = "#1c2330"


def plot_timeline(predictions: pd.DataFrame, *, window: float | None = None) -> Figure:
    """Draw each recording's probability over time, on the colour of its state.

    Args:
        predictions: A table from ``predict``.
        window: Seconds. Whose predictions to draw; by default the longest window's.

    Returns:
        A figure with a panel for each ``source``. A strip above it shows the condition.
    """
    require(predictions, ["source", "state", "elapsed", "window"], "predict")
    rows, classes = one_window(predictions, window), classes_of(predictions)
    panels = _panels(rows)
    drawn = classes[-1:] if len(classes) == 2 else classes
    conditions = list(rows.condition.dropna().unique()) if "condition" in rows else []
    colours = _colours([*classes, UNKNOWN, *conditions])
    figure, grid = _figure(len(panels), 1, (10, 1.0 + 1.05 * len(panels)), sharex=True)
    for axes, (title, own) in zip(grid, panels):
        for state, spans in episodes(own).groupby("state"):
            _bars(axes, spans, (0, 1), colours[state], alpha=0.45)
        if conditions:
            for name, spans in episodes(own.assign(state=own.condition)).groupby("state"):
                _bars(axes, spans, (1.05, 0.12), colours[name])
        gap = own.elapsed.diff() > 1.5 * own.elapsed.diff().median()
        for name in drawn:
            colour = _INK if len(drawn) == 1 else colours[name]
            axes.plot(own.elapsed, own[f"p_{name}"].mask(gap), color=colour, linewidth=0.8)
        axes.set(ylim=(0, 1.18 if conditions else 1), yticks=[0, 0.5, 1])
        axes.set_title(title, loc="left", fontsize=9, pad=2, parse_math=False)
    grid[-1].set(xlabel="Seconds from the first sample", xlim=(0, None))
    what = f"P({drawn[0]})" if len(drawn) == 1 else "Probability"
    figure.supylabel(what, fontsize=10, parse_math=False)
    keys = [Patch(color=colour, label=_plain(name)) for name, colour in colours.items()]
    figure.legend(handles=keys, loc="outside upper right", ncols=min(len(keys), 7), frameon=False)
    return figure


def plot_scanpath(events: pd.DataFrame, *, start: float = 0, end: float = math.inf) -> Figure:
    """Draw fixations where they were, joined by their saccades.

    Args:
        events: A table from ``events``.
        start: Seconds from the first sample at which to begin.
        end: Seconds from the first sample at which to stop.

    Returns:
        A figure with a panel for each ``source``, in degrees. A fixation's area shows how long it
        lasted, and its colour when it began.
    """
    require(events, ["source", "kind", "elapsed", "x", "start_x"], "events")
    rows = events[events.elapsed.between(start, end)]
    panels = _panels(rows)
    across = math.ceil(math.sqrt(len(panels)))
    down, side = math.ceil(len(panels) / across), 6 if len(panels) == 1 else 3.2
    size = (side * across + 1, 0.8 * side * down + 0.4)
    figure, grid = _figure(down, across, size, sharex=True, sharey=True)
    scale = {"vmin": rows.elapsed.min(), "vmax": rows.elapsed.max()}
    for axes, (title, own) in zip(grid, panels):
        fixations, saccades = (own[own.kind == kind] for kind in ("fixation", "saccade"))
        paths = [
            saccades[[f"start_{axis}", f"end_{axis}"]].assign(lift=np.nan).to_numpy().ravel()
            for axis in "xy"
        ]
        axes.plot(*paths, color=_INK, linewidth=0.5, alpha=0.4, zorder=1)
        areas = fixations.duration * 7 * side**2
        dots = axes.scatter(
            fixations.x, fixations.y, areas, fixations.elapsed, alpha=0.7, linewidths=0, **scale
        )
        axes.set_aspect("equal")
        axes.set_title(title, loc="left", fontsize=9, parse_math=False)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    figure.supxlabel("Degrees right", fontsize=10)
    figure.supylabel("Degrees up", fontsize=10)
    figure.colorbar(dots, ax=grid, label="Seconds from the first sample", shrink=0.7)
    return figure


def plot_summary(summary: pd.DataFrame, *columns: str, by: str = "condition") -> Figure:
    """Compare conditions, with a line for each participant and a bar at the median.

    Args:
        summary: A table from ``summarise``. Of several window lengths, the longest is drawn.
        *columns: What to draw, such as ``"internal"`` or ``"blink_rate"``.
        by: The column to compare.

    Returns:
        A figure with a panel for each of ``columns``.
    """
    require(summary, [by, "participant", *columns], "summarise")
    if not columns or summary.empty:
        raise StreamgazeError("There is nothing to draw. Name a column of a summary that has rows.")
    if "window" in summary and by != "window":
        summary = summary[summary.window == summary.window.max()]
    figure, grid = _figure(1, len(columns), (3.2 * len(columns) + 0.4, 3.6))
    for axes, name in zip(grid, columns):
        wide = summary.groupby([by, "participant"])[name].mean().unstack()
        places = np.arange(len(wide))
        axes.plot(places, wide.to_numpy(), "o-", color=_STATES["external"], alpha=0.6, linewidth=1)
        axes.hlines(wide.median(axis=1), places - 0.2, places + 0.2, _INK, linewidth=3, zorder=3)
        axes.set_xticks(places, [_plain(level) for level in wide.index])
        axes.set(xlim=(-0.5, len(wide) - 0.5), xlabel=_plain(by), ylabel=_plain(name))
    return figure


def _panels(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    panels = []
    for source, own in rows.groupby("source", sort=False):
        who = str(own.participant.iloc[0]) if "participant" in own else ""
        file = "/".join(str(source).replace("\\", "/").split("/")[-2:])
        panels.append((file if who in (source, "") or who in file else f"{who}: {file}", own))
    if not 0 < len(panels) <= MAX_PANELS:
        raise StreamgazeError(
            f"A figure takes 1 to {MAX_PANELS} recordings, and these rows are from {len(panels)}. "
            "Choose rows first, as in table[table.participant == 'p01']."
        )
    return panels


def _figure(
    down: int, across: int, size: tuple[float, float], **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = pyplot.figure(figsize=size, layout="constrained")
    grid = list(figure.subplots(down, across, squeeze=False, **sharing).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _colours(names: list[str]) -> dict[str, str]:
    others = [name for name in dict.fromkeys(names) if name not in _STATES]
    return {name: _STATES.get(name) or _OTHERS[others.index(name) % len(_OTHERS)] for name in names}


def _bars(
    axes: Axes, spans: pd.DataFrame, height: tuple[float, float], colour: str, alpha: float = 1
) -> None:
    bars = list(zip(spans.elapsed, spans.duration))
    axes.broken_barh(bars, height, color=colour, alpha=alpha, linewidth=0)


def _plain(text: object) -> str:
    """Text that matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")
