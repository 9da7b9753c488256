"""A plain flag that its own table contradicts, as one does in which 0 is good."""

from collections.abc import Sequence

import numpy as np

from streamgaze.devices.channels import EYES, FLAGS
from streamgaze.devices.lost import Flag
from streamgaze.devices.scheme import Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.formats.parsing import Cells
from streamgaze.gaze import Floats

_PAIRS = 5000
"""Of successive rows, by which a table is judged."""
_BLINK = 150
"""Rows. Stretches of tracking are longer than this, or else are no use."""


def refuse_inverted(scheme: Scheme, blocks: Sequence[Cells]) -> None:
    """Refuse a table in which, for every eye, a flag drops the gaze and keeps what is none."""
    flags = [role for role in scheme.roles if role.endswith(FLAGS) and "pupil" not in role]
    if not flags or scheme.valid is not None:
        return
    stride = (sum(len(block["time"]) for block in blocks) // _PAIRS) | 1

    def pairs(role: str) -> Floats:
        return np.hstack([[b[role][:-1:stride], b[role][1::stride]] for b in blocks])

    axes = [(eye, eye + x) for eye in EYES for x in ("x", "dx") if eye + x in scheme.roles]
    blamed = []
    for eye, x in axes:
        with np.errstate(invalid="ignore", over="ignore"):
            steps = np.abs(np.diff(pairs(x), axis=0)[0])
        if np.count_nonzero(steps > 0) >= 20:
            own = (role for role in flags if not eye or role.startswith(eye) or role in FLAGS)
            blamed.append(next((r for r in own if _contradicted(r, pairs(r), steps)), ""))
    if blamed and all(blamed):
        name, (side, _, part) = scheme.names[blamed[0]][:40], blamed[0].rpartition("_")
        meant = f"{side}_{'valid' if part in ('lost', 'blink') else 'lost'}".lstrip("_")
        raise StreamgazeError(
            f"the rows that {name!r} marks as lost hold steady gaze, and the others hardly any. If "
            f"it counts the other way round, pass --columns {meant}={name}; if it means something "
            "else, --columns valid=none."
        )


def _contradicted(role: str, values: Floats, steps: Floats) -> bool:
    flag = Flag(role.rpartition("_")[2])
    flag.lost(values.ravel())  # for its scale
    before, after = flag.lost(values.ravel()).reshape(2, -1)
    dropped, kept = steps[before & after], steps[~before & ~after]
    moving, rest = dropped[dropped > 0], kept[kept > 0]
    if len(moving) <= max(len(dropped) / 2, len(rest)):
        return False
    if len(rest) <= len(kept) / 2:
        return len(kept) > 0
    brief = len(kept) < _BLINK * np.count_nonzero(before & ~after) and len(moving) > 3 * len(rest)
    return bool(np.median(rest) > (0.7 if brief else 5) * np.median(moving))
