"""Finding the same gaze under two participants' names, whatever the files and their clocks."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_RUN = 24
"""Samples in a fingerprint."""
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SHARED = 0.5
"""The share of a trial's fingerprints that makes it a copy."""


def find_copy(trials: Iterable[tuple[str, str, NDArray[np.float32]]]) -> str | None:
    """A sentence on the first copy among (path, participant, samples), or None."""
    owners: dict[int, tuple[str, str]] = {}
    for path, participant, samples in trials:
        prints = _fingerprints(samples)
        others = Counter(owners.setdefault(one, (path, participant)) for one in prints)
        strangers = Counter({owner: n for owner, n in others.items() if owner[1] != participant})
        if strangers.total() > max(_SHARED * len(prints), 1):
            (first, person), _ = strangers.most_common(1)[0]
            return (
                f"{path} ({participant}) holds the same gaze as {first} ({person}). "
                "List each recording once, under the person whose it is."
            )
    return None


def _fingerprints(samples: NDArray[np.float32]) -> list[int]:
    """Hashes of some runs of horizontal gaze, chosen by their content and not by their place."""
    x = np.where(np.isnan(samples[:, 0]), samples[:, 3], samples[:, 0])
    x = x[np.isfinite(x)]
    changes = np.ascontiguousarray(x[1:][x[1:] != x[:-1]], np.float32)
    bits = changes.view(np.uint32).astype(np.uint64)
    pairs = (bits[:-_RUN] * _MIX + bits[1 : 1 - _RUN]) * _MIX
    starts = np.flatnonzero(pairs >> np.uint64(59) == 0)
    powers = _MIX ** np.arange(1, _RUN + 1, dtype=np.uint64)
    return np.unique((bits[starts[:, None] + np.arange(_RUN)] * powers).sum(axis=1)).tolist()
