"""From labelled blocks to a personal model with its held-out scores."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.models import Model, load_model
from streamgaze.models.dictated import Detector
from streamgaze.training.calibration import LEVELS
from streamgaze.training.detectors import holds_dictated
from streamgaze.training.personal import MIN_BLOCKS
from streamgaze.training.personal.blocks import (
    EXTRAS,
    SKIP,
    Block,
    BlockWindows,
    cut,
    offered,
    read_windows,
)
from streamgaze.training.personal.head import fit_head
from streamgaze.training.personal.scoring import BlockScore, held_out, score


@dataclass(frozen=True)
class Calibration:
    model: Model
    scores: dict[float, BlockScore]
    """By window length."""
    extras: list[str]


def fit_personal(
    blocks: Sequence[Block], participant: str, base: Model | None = None, *, any_scene: bool = False
) -> Calibration:
    """Fit each window length of ``base``, the default model, for which the blocks are long enough.

    ``any_scene`` leaves out the features that follow the light and the viewing distance.
    """
    base = base or load_model()
    windows = {length: cut(blocks, base, length) for length in base.recipe.windows}
    extras = offered([window for own in windows[min(windows)] for window in own], base)
    groups = [base.recipe.inputs.features] + [
        tuple(name for name in EXTRAS[extra] if not (any_scene and name in LEVELS))
        for extra in extras
    ]
    names, sizes = sum(groups, ()), [len(group) for group in groups]
    rows = {n: read_windows(blocks, own, base, names) for n, own in windows.items() if any(own)}
    rows = {n: own for n, own in rows.items() if _enough(own)}
    if not rows:
        raise StreamgazeError(
            f"Too few usable blocks. Fitting needs {MIN_BLOCKS} external and {MIN_BLOCKS} internal "
            f"ones, each over {min(windows) + SKIP:g} s long and with a good signal. Check the "
            "recording with `streamgaze check`, and record more blocks."
        )
    scores = {
        length: score(own, held_out(own, sizes), len(own.block) / sum(map(len, windows[length])))
        for length, own in rows.items()
    }
    model = _extended(base, rows, names, sizes)
    model.participant = participant
    model.scores = {"held_out_blocks": {f"{n:g}": asdict(own) for n, own in scores.items()}}
    return Calibration(model, scores, extras)


def _enough(rows: BlockWindows) -> bool:
    return min(len(rows.blocks(False)), len(rows.blocks(True))) >= MIN_BLOCKS


def _extended(
    base: Model, rows: dict[float, BlockWindows], names: tuple[str, ...], sizes: list[int]
) -> Model:
    recipe = replace(
        base.recipe,
        windows=tuple(rows),
        inputs=replace(base.recipe.inputs, features=base.recipe.inputs.features + names),
        options=base.recipe.options | {"personal": len(names)},
    )
    model = Model(recipe, {}, notes={"fitted_on_top_of": base.sha256}, name="the personal model")
    model.reference = {n: own for n, own in base.reference.items() if float(n) in rows}
    model.smoothing = base.smoothing
    for length, own in rows.items():
        head, prefix = fit_head(own, sizes), f"{length:g}s."
        shared = {
            k.removeprefix(prefix): v for k, v in base.tensors.items() if k.startswith(prefix)
        }
        model.tensors |= {prefix + name: values for name, values in head.graft(shared).items()}
        # A baseline moves the log odds until it reads as the external blocks did.
        model.baseline[f"{length:g}"] = [1.0, -1.0, float(head.log_odds(own)[~own.internal].mean())]
    # A person who was calibrated on gaze that a target dictates gets answers on it.
    detectors = {n: detector for n in rows if (detector := Detector.of(base, n))}
    if not any(
        holds_dictated(detector, names, rows[n].features, (rows[n].internal, ~rows[n].internal))
        for n, detector in detectors.items()
    ):
        for length, detector in detectors.items():
            model.tensors |= detector.tensors(length)
    seen = rows[max(rows)].features
    model.familiar = {
        name: [float(np.min(values)), float(np.max(values))]
        for name, values in zip(names, seen.T)
        if name in LEVELS
    }
    return model
