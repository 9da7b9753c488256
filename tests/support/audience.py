"""Simulated people who watch the same made-up video."""

from dataclasses import replace
from functools import cache

import numpy as np

import streamgaze
from streamgaze.reference.gathering import gather_reference
from streamgaze.reference.weights import TERMS

SECONDS = 90


@cache
def viewer(seed, video=1, state="external", seconds=SECONDS):
    return streamgaze.simulate(seconds, 60, seed=seed, state=state, video=video)


@cache
def reference(viewers=8):
    """Of two videos, `film` and `lecture`, watched by P0, P1 and so on."""
    film, lecture = (
        gather_reference({f"P{k}": viewer(k, video) for k in range(viewers)}, stimulus=name)
        for video, name in ((1, "film"), (2, "lecture"))
    )
    film.reference.stimuli["lecture"] = lecture.reference.stimuli["lecture"]._replace(
        tags=film.reference.stimuli["film"].tags
    )
    return film.reference


def transformed(gaze, matrix=((1, 0), (0, 1)), offset=(0, 0)):
    """The samples, with both eyes' positions mapped."""
    samples = gaze.samples.copy()
    for eye in (slice(0, 2), slice(3, 5)):
        samples[:, eye] = samples[:, eye] @ np.array(matrix, float) + offset
    return samples


@cache
def reading_model():
    """The bundled networks, with weights that go by how near the others a viewer looks."""
    weights = dict.fromkeys(TERMS, 0.0) | {"nearby": -6, "nearby_usual": 6, "own": 0.2}
    weights["constant"] = -2.0
    return replace(streamgaze.load_model(), reference={"3": weights, "8": weights}, name="reading")
