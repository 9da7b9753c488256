"""Windows in, answers out: the one path from gaze to a network, live and in evaluation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamgaze.features import Encoded, encode
from streamgaze.models.dictated import dictated_log_odds
from streamgaze.models.model import Model
from streamgaze.models.own import OwnModel
from streamgaze.models.pupil_unit import OTHER_UNIT, in_other_unit
from streamgaze.windows import Window

BATCH = 64
"""Windows that are encoded and classified at a time, which bounds the memory."""


class Answer(NamedTuple):
    """What a model makes of one window by itself."""

    reason: str | None
    """Why the window cannot be classified. The other fields then mean nothing."""
    logits: list[float]
    """One for each of the model's classes."""
    features: list[float]
    """In the order of the model's ``recipe.inputs.features``."""
    dictated: float = -math.inf
    """The log odds that the task dictates this gaze, for a ``TargetWatch`` to judge."""


def classify(model: Model, windows: Sequence[Window], device: str = "auto") -> list[Answer]:
    """An answer for each window, in order.

    The windows may be of several sources and of any of the model's lengths. They must have been
    cut with the model's ``recipe.preprocessing``.
    """
    recipe = model.recipe
    answers: dict[int, Answer] = {}
    for length in {window.length for window in windows}:
        places = [k for k, window in enumerate(windows) if window.length == length]
        for at in range(0, len(places), BATCH):
            batch = places[at : at + BATCH]
            own = [windows[k] for k in batch]
            if isinstance(model, OwnModel):
                logits, reasons = model.logits(own)
                answers.update(zip(batch, map(Answer, reasons, logits, [[]] * len(own))))
                continue
            encoded = encode(own, recipe.inputs, recipe.preprocessing.min_valid)
            answers.update(zip(batch, classify_encoded(model, length, encoded, device)))
    return [answers[k] for k in range(len(windows))]


def classify_encoded(
    model: Model, length: float, encoded: Encoded, device: str = "auto"
) -> list[Answer]:
    """``classify`` for windows of ``length`` seconds that are already encoded."""
    from streamgaze.models.engine import engine_for

    factors, features, reasons = encoded
    logits: list[list[float]] = [[]] * len(reasons)
    if None in reasons:
        logits = engine_for(model, length, device).logits(factors, features)
    reasons, dictated = screen(model, length, encoded)
    return list(map(Answer, reasons, logits, features.tolist(), dictated))


def screen(model: Model, length: float, encoded: Encoded) -> tuple[list[str | None], list[float]]:
    """The ``reason`` and ``dictated`` of each window's answer, which need no torch."""
    misread = in_other_unit(model, length, encoded.features)
    reasons = [why or (OTHER_UNIT if odd else None) for why, odd in zip(encoded.reasons, misread)]
    return reasons, dictated_log_odds(model, length, encoded.features)
