"""How well the viewers of one stimulus agree, over time and one by one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import Floats
from streamgaze.reference.measuring.frames import RATE
from streamgaze.text import printable

STRETCH = 10
"""Seconds over which agreement is given."""
WEAK = 0.15
"""Agreement under this tells little of attention."""
_SPAN = 5  # frames over which a movement is measured
_FURTHEST = 300 * RATE  # by which a start is looked for
_BARS = "▁▂▃▄▅▆▇█"
_AXES = {
    "left and right mirrored": [[-1, 0], [0, 1]],
    "up and down mirrored": [[1, 0], [0, -1]],
    "both axes mirrored": [[-1, 0], [0, -1]],
    "x and y swapped": [[0, 1], [1, 0]],
}


@dataclass
class Agreement:
    """Each figure is the correlation of a viewer's eye movements with the mean of the others'."""

    stimulus: str
    seconds: float
    viewers: dict[str, float]
    """By participant."""
    course: Floats
    """The mean over viewers, for each ``STRETCH`` seconds. NaN where too few were tracked."""
    warnings: list[str]

    @property
    def overall(self) -> float:
        return float(np.median(list(self.viewers.values())))

    def __str__(self) -> str:
        levels = (np.nan_to_num(self.course) * 10).clip(0, len(_BARS) - 1).astype(int)
        bars = "".join(np.where(np.isnan(self.course), " ", np.array(list(_BARS))[levels]))
        lines = [
            f"{self.stimulus}: {len(self.viewers)} viewers, {_clock(self.seconds)}, agreement "
            f"{self.overall:.2f} (viewers {min(self.viewers.values()):.2f} to "
            f"{max(self.viewers.values()):.2f})",
            *(
                f"  {_clock(at * STRETCH):>6} {bars[at : at + 60]}"
                for at in range(0, len(bars), 60)
            ),
        ]
        weak = np.flatnonzero(np.diff(~(self.course >= WEAK), prepend=False, append=False))
        spans = [
            f"{_clock(start)}-{_clock(min(end, self.seconds))}"
            for start, end in weak.reshape(-1, 2) * STRETCH
        ]
        if spans:
            lines.append(f"  Little agreement at {', '.join(spans[:12])}{'…' * (len(spans) > 12)}")
        return "\n".join(map(printable, lines))


def agreement(stimulus: str, frames: NDArray[np.float32], names: list[str]) -> Agreement:
    """Of ``frames`` (m, viewers, 2), whose viewers have these names."""
    moves = np.zeros(frames.shape, np.float32)
    moves[_SPAN:] = np.nan_to_num(frames[_SPAN:] - frames[:-_SPAN])
    lengths = np.linalg.norm(moves, axis=2, keepdims=True)
    usual = lengths.sum(0) / np.maximum((lengths > 0).sum(0), 1)
    moves /= lengths + 0.3 * usual + 1e-9  # so that neither a screen's size nor one leap decides
    total, edges = moves.sum(1), np.arange(0, len(frames), STRETCH * RATE)
    sums = np.array(
        [np.add.reduceat(_products(own, total - own), edges) for own in moves.swapaxes(0, 1)]
    )
    tracked = (sums[..., 1] > 0) & (sums[..., 2] > 0)
    counts = tracked.sum(0)
    course = np.where(counts, _correlation(sums).sum(0) / np.maximum(counts, 1), np.nan)
    viewers = dict(zip(names, _correlation(sums.sum(1)).tolist()))
    found = Agreement(stimulus, len(frames) / RATE, viewers, course, [])
    for k, name in enumerate(names):
        if misfit := _misfit(moves[:, k], total - moves[:, k], viewers[name], found.overall):
            found.warnings.append(f"{stimulus}: {name} {misfit}")
    if found.overall < WEAK:
        found.warnings.append(
            f"{stimulus}: the viewers hardly agree, so this reference will seldom be used. Are the "
            "starts right, and does the stimulus lead the eyes, as a video does?"
        )
    return found


def _products(own: NDArray, others: NDArray) -> Floats:
    """For each frame, the three sums that a correlation is made of."""
    seen = own.any(axis=1)
    return np.column_stack([(own * others).sum(1), (own**2).sum(1), (others**2).sum(1) * seen])


def _correlation(sums: Floats) -> Floats:
    return sums[..., 0] / (np.sqrt(sums[..., 1] * sums[..., 2]) + 1e-9)


def _misfit(own: NDArray, others: NDArray, fit: float, overall: float) -> str | None:
    """Why a viewer fits nobody else, if they do not, and what would make them fit."""
    size, reach = 2 * len(own), min(_FURTHEST, len(own) // 2)
    spectrum = np.fft.rfft(own, size, axis=0) * np.fft.rfft(others, size, axis=0).conj()
    lags = np.arange(-reach, reach + 1)
    scale = np.sqrt(_products(own, others).sum(0)[1:].prod()) + 1e-9
    fits = np.fft.irfft(spectrum.sum(1), size)[lags] / scale
    lag, chance = lags[fits.argmax()] / RATE, 1.5 * np.median(np.abs(fits))
    better = max(1.3 * fit, 5 * chance)
    if abs(lag) > 0.45 and fits.max() > better:
        return (
            f"fits the others best if the stimulus started {abs(lag):.1f} s "
            f"{'later' if lag > 0 else 'earlier'} (agreement {fits.max():.2f}, not {fit:.2f}). "
            "Correct the start."
        )
    turned = {
        fault: _correlation(_products(own @ np.array(axes), others).sum(0))
        for fault, axes in _AXES.items()
    }
    fault = max(turned, key=turned.__getitem__)
    if turned[fault] > better:
        return (
            f"fits the others best with {fault} (agreement {turned[fault]:.2f}, not {fit:.2f}). "
            "Check the columns and the origin of this recording."
        )
    if overall >= WEAK and fit < overall / 3:
        return (
            f"fits nobody else (agreement {fit:.2f}), and will count for little. Was it this "
            "stimulus, and were they attending?"
        )
    return None


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"
