"""From a row a window or an event to a row an episode, or a row a person and condition."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from streamgaze.errors import StreamgazeError

_BETWEEN_EVENTS = 0.15
"""Seconds between two events that still count as tracked: the eye's wobble after a saccade."""


def episodes(
    predictions: pd.DataFrame,
    *,
    of: Literal["state", "trigger"] = "state",
    window: float | None = None,
    by: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Join consecutive predictions of one state.

    An episode begins when its state is first given, which is the end of that window. The gaze
    that led to it lies before.

    Args:
        predictions: A table from ``predict``.
        of: The column to follow: the smoothed ``state``, or the ``trigger``.
        window: Seconds. Whose predictions to follow; by default the longest window's.
        by: Columns, such as ``"condition"``, at whose every change an episode is split.

    Returns:
        A row for each episode: ``source``, ``onset`` on the gaze's clock, ``duration`` in seconds,
        ``state``, the onset as ``elapsed`` and ``xdf_onset``, and each carried column that has one
        value throughout.
    """
    require(predictions, [of, "source", "time", "elapsed", "window", *names(by)], "predict")
    rows = one_window(predictions, window).reset_index(drop=True)
    keys = rows[["source", of, *names(by)]].astype(object).fillna("")
    ahead, step = rows.elapsed.diff(-1).mul(-1), _step(rows)
    same_clock = (rows.time.diff(-1).mul(-1) - ahead).abs() < 1e-3
    goes_on = (rows.source == rows.source.shift(-1)) & same_clock & ahead.between(0, 1.5 * step)
    number = ((keys != keys.shift()).any(axis=1) | ~goes_on.shift(fill_value=False)).cumsum()
    first = rows.groupby(number).head(1).set_index(number.unique())
    table = pd.DataFrame(
        {
            "source": first.source,
            "onset": first.time,
            "duration": ahead.where(goes_on, step).groupby(number).sum().round(6),
            "state": first[of],
            "elapsed": first.elapsed,
            "xdf_onset": first.get("xdf_time", np.nan),
        }
    )
    carried = rows[[name for name in _carried(rows) if name not in table]].groupby(number)
    return table.join(carried.first().where(carried.nunique() == 1)).reset_index(drop=True)


def summarise(
    table: pd.DataFrame, by: str | Sequence[str] = ("participant", "condition")
) -> pd.DataFrame:
    """Sum up predictions, eye events or window features for each group.

    Args:
        table: A table from ``predict``, ``events`` or ``window_features``.
        by: The columns that make the groups. Rows that have no value in one are left out, unless
            no row has. Windows of different lengths are always kept apart.

    Returns:
        A row for each group. For predictions: the number of ``windows``, the share ``answered``,
        the share of those that each class is the ``label`` of, its mean ``p_CLASS``, and the mean
        ``quality``. The smoothed ``state`` is not used, since it carries one condition over into
        the next. For events: the ``minutes`` that they cover, each kind's rate a minute and
        median duration in seconds, and the median ``amplitude`` and ``peak_velocity``. For
        features: the number of usable ``windows`` and the mean of each feature.
    """
    require(table, names(by), "predict, events or window_features")
    keys = [name for name in names(by) if table[name].notna().any()] or ["source"]
    if "kind" in table and "peak_velocity" in table:
        return _of_events(table, keys).reset_index()
    require(table, ["window", "quality"], "predict, events or window_features")
    if table.window.notna().any():
        keys = list(dict.fromkeys([*keys, "window"]))
    summary = _of_predictions(table, keys) if "state" in table else _of_features(table, keys)
    return summary.reset_index()


def one_window(predictions: pd.DataFrame, window: float | None) -> pd.DataFrame:
    """The predictions from windows of this length; for None, of each source's longest."""
    if len(predictions) and predictions.window.isna().all():
        raise StreamgazeError("This table labels whole recordings, so it has no course in time.")
    if window is None:
        longest = predictions.groupby("source").window.transform("max")
        return predictions[predictions.window == longest]
    if window not in set(predictions.window):
        lengths = ", ".join(f"{length:g}" for length in sorted(set(predictions.window)))
        raise StreamgazeError(f"The table has windows of {lengths} s, not of {window:g} s.")
    return predictions[predictions.window == window]


def classes_of(predictions: pd.DataFrame) -> list[str]:
    own = predictions.columns.difference(_carried(predictions), sort=False)
    return [name[2:] for name in own if name.startswith("p_")]


def names(by: str | Sequence[str]) -> list[str]:
    return [by] if isinstance(by, str) else list(by)


def require(table: pd.DataFrame, columns: Sequence[str], verbs: str) -> None:
    """Raise unless ``table`` has these columns, as one from ``verbs`` would."""
    if not isinstance(table, pd.DataFrame):
        raise StreamgazeError(f"Expected a table from {verbs}, not a {type(table).__name__}.")
    if missing := [name for name in columns if name not in table]:
        raise StreamgazeError(
            f"The table has no column {missing[0]!r}. Give one from {verbs}; this has "
            f"{', '.join(map(str, table.columns[:40]))}."
        )


def _carried(table: pd.DataFrame) -> list[str]:
    """What a table carries from the study stands last, from the participant on."""
    columns = list(table.columns)
    return columns[columns.index("participant") :] if "participant" in columns else []


def _step(rows: pd.DataFrame) -> float:
    steps = rows.groupby("source").elapsed.diff()
    return float(steps[steps > 0].median()) if (steps > 0).any() else 0.0


def _of_predictions(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    classes, known = classes_of(table), table.status == "ok"
    columns = {
        "answered": known,
        **{name: (table.label == name).astype(float).where(known) for name in classes},
        **{f"p_{name}": table[f"p_{name}"] for name in classes},
        "quality": table.quality,
    }
    groups = pd.DataFrame(columns).groupby([table[key] for key in keys])
    return groups.size().to_frame("windows").join(groups.mean())


def _of_features(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    facts = ["time", "elapsed", "xdf_time", *keys, *_carried(table)]
    usable = table[table.reason.isna()]
    values = usable.drop(columns=facts, errors="ignore").select_dtypes("number")
    groups = values.groupby([usable[key] for key in keys])
    return groups.size().to_frame("windows").join(groups.mean())


def _of_events(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    gap = table.groupby("source").start.shift(-1) - table.end
    seconds = table.duration + gap.where(gap.between(0, _BETWEEN_EVENTS), 0)
    groups = [table[key] for key in keys]
    summary = (seconds.groupby(groups).sum() / 60).to_frame("minutes")
    for kind in ("fixation", "saccade", "blink"):
        own = table.duration.where(table.kind == kind).groupby(groups)
        summary[f"{kind}_rate"] = own.count() / summary.minutes
        summary[f"{kind}_duration"] = own.median()
    return summary.join(table[["amplitude", "peak_velocity"]].groupby(groups).median())
