"""Tobii Pro Lab's data export, whose axes depend on the tracker and the version."""

from dataclasses import replace

import numpy as np

from streamgaze.devices import Layout
from streamgaze.devices.catalogue import PRO_LAB, PRO_LAB_OWN, PRO_LAB_PIXELS
from streamgaze.devices.exports import find
from streamgaze.errors import StreamgazeError
from streamgaze.formats import exports, rows
from streamgaze.formats.assembly import median_step
from streamgaze.formats.rows import LoadedRows
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import Gaze

_SIDES = ("left_", "right_")


def recognises(sheet: Sheet, layout: Layout) -> bool:
    measures = ("gazepoint", "gazedirection", "pupildiameter")
    timed = find(PRO_LAB.needs, sheet.names) is not None
    return timed and any(name.startswith(measures) for name in sheet.index)


def read(sheet: Sheet, layout: Layout) -> Gaze:
    """By the columns that need no screen, unless the user gave one."""
    placed = all(
        find(f"eyeposition(left|right){axis}.*mm", sheet.names) is not None for axis in "xyz"
    )
    own = PRO_LAB_OWN if placed else PRO_LAB_OWN[:1]
    choices = [*PRO_LAB_PIXELS, *own] if layout.size_cm else [*own, *PRO_LAB_PIXELS]
    export = replace(PRO_LAB, gaze=choices)
    if not export.scheme(sheet.names):
        raise StreamgazeError(
            "has no gaze columns. Export it from Pro Lab with 'Gaze direction' or 'Gaze point' "
            "ticked."
        )
    loaded = exports.load(sheet, export, layout)
    loaded.time_unit = loaded.time_unit or (
        "us" if median_step(loaded.column("time")) > 200 else "ms"
    )
    if loaded.scheme.unit == "mm":
        _aim_from_the_eyes(loaded)
    if loaded.scheme.unit is None:
        _orient(loaded)
    return rows.decode(loaded, layout)


def _aim_from_the_eyes(loaded: LoadedRows) -> None:
    """Replace points on the screen by directions from where each eye usually was."""
    roles, names = dict(loaded.scheme.roles), dict(loaded.scheme.names)
    for eye in (side for side in _SIDES if side + "x" in roles):
        places = [loaded.column(eye + part) for part in ("eye_x", "eye_y", "distance")]
        usual = [np.median(v[np.isfinite(v)]) if np.isfinite(v).any() else np.nan for v in places]
        for block in loaded.blocks:
            point = [block[eye + "x"], block[eye + "y"], np.zeros(len(block["time"]))]
            block |= {f"{eye}d{axis}": at - start for axis, at, start in zip("xyz", point, usual)}
        for axis, source in zip("xyz", ("x", "y", "distance")):
            roles[f"{eye}d{axis}"] = roles.pop(eye + source, 0)
            names[f"{eye}d{axis}"] = names.get(eye + source, "")
    loaded.scheme = replace(loaded.scheme, roles=roles, names=names, unit=None, codes=False)


def _orient(loaded: LoadedRows) -> None:
    """A screen's axes run right, down and to the viewer; those of glasses left, up and ahead."""
    scheme = loaded.scheme
    eyes = [eye for eye in _SIDES if eye + "dz" in scheme.roles]
    depths = np.concatenate([loaded.column(eye + "dz") for eye in eyes])
    glasses = bool((depths > 0).sum() > (depths < 0).sum())
    signs = (-1, 1) if glasses else (1, -1)
    if len(pixels := loaded.column("downward")):
        pairs = np.array([np.fmax.reduce([loaded.column(eye + "dy") for eye in eyes]), pixels])
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        if pairs.shape[1] > 1 and signs[1] * np.cov(pairs)[0, 1] > 0:
            signs = (signs[0], -signs[1])  # early versions of Pro Lab count directions upwards
    distance = scheme.geometry.distance
    metres = distance / 100 if distance and not glasses else None
    tracker = replace(scheme.tracker, head_mounted=glasses, distance=metres)
    loaded.scheme = replace(scheme, tracker=tracker, signs=signs)
