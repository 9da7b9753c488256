"""How a personal fit does on blocks it has not seen, beside the model it started from."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from streamgaze.gaze import Floats
from streamgaze.training.personal.blocks import BlockWindows
from streamgaze.training.personal.head import fit_head
from streamgaze.training.scores import chance_threshold, effective_trials

MAX_FOLDS = 10


@dataclass(frozen=True)
class BlockScore:
    """Balanced accuracies of one window length. Each block weighs the same."""

    personal: float
    default: float
    gain_interval: tuple[float, float]
    """The 95% interval of their difference, over blocks."""
    chance: float
    """What guessing exceeds one time in forty, with this many blocks."""
    blocks: int
    answered: float

    @property
    def beats_chance(self) -> bool:
        return self.personal > self.chance

    @property
    def beats_default(self) -> bool:
        return self.gain_interval[0] > 0


def held_out(rows: BlockWindows, groups: list[int]) -> Floats:
    """The log odds of each window by a fit that saw nothing of its block.

    A fold is a run of consecutive blocks of each label, so that few of its neighbours are seen.
    """
    labels = [rows.blocks(False), rows.blocks(True)]
    folds = min(MAX_FOLDS, *map(len, labels))
    log_odds = np.empty(len(rows.block))
    for fold in zip(*(np.array_split(blocks, folds) for blocks in labels)):
        unseen = np.isin(rows.block, np.concatenate(fold))
        log_odds[unseen] = fit_head(rows[~unseen], groups).log_odds(rows[unseen])
    return log_odds


def score(rows: BlockWindows, log_odds: Floats, answered: float) -> BlockScore:
    personal, default = _by_block(rows, log_odds), _by_block(rows, rows.log_odds)
    gains = [own - other for own, other in zip(personal, default)]
    counts = np.array([len(gain) for gain in gains])
    error = np.hypot(*map(stats.sem, gains)) / 2
    reach = float(stats.t.ppf(0.975, counts.sum() - 2) * error)
    gain = _balanced(gains)
    return BlockScore(
        _balanced(personal),
        _balanced(default),
        (max(gain - reach, -1.0), min(gain + reach, 1.0)),
        chance_threshold(effective_trials(counts)),
        int(counts.sum()),
        answered,
    )


def _by_block(rows: BlockWindows, log_odds: Floats) -> list[Floats]:
    """For each label, the share of each block's windows that were right."""
    right = np.bincount(rows.block, (log_odds > 0) == rows.internal)
    share = right / np.bincount(rows.block).clip(1)
    return [share[rows.blocks(internal)] for internal in (False, True)]


def _balanced(shares: list[Floats]) -> float:
    return float(np.mean([share.mean() for share in shares]))
