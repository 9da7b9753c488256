"""Train the default model, and one for each fold that has never seen that fold's people.

    python -m recipes.default_model.build DATA_FOLDER WORK_FOLDER

``outer-K`` is calibrated on the ``inner-K-J`` models, which see none of fold K's people either.
``default`` is trained on everyone and calibrated on the outer models' held-out windows.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch import nn

from recipes.default_model.events import folds, load
from recipes.default_model.fit import (
    RECIPE,
    Windows,
    calibration,
    cut,
    familiar_ranges,
    log_odds,
    rescale,
    train,
)
from streamgaze.models import Model

PASSES = 20
INNER_FOLDS = 3
CREDIT = (
    "Trained on experiment 2 of the Brain, Body, and Behaviour Dataset by Jens Madsen, Nikhil "
    "Kuppa and Lucas Parra (CC BY 4.0, doi:10.82901/nemar.nm000255), rendered from its eye events."
)


def networks(
    varied: Windows, plain: Windows, people: list[str]
) -> Iterator[tuple[str, list[str], nn.Module, list[float]]]:
    """Each model's name, training people, calibrated network and baseline weights."""
    outer = np.full(len(plain.person), np.nan)
    for k, tested in enumerate(folds(people)):
        seen = [person for person in people if person not in tested]
        inner, trained = np.full_like(outer, np.nan), []
        for j, held in enumerate(folds(seen, INNER_FOLDS)):
            rest = [person for person in seen if person not in held]
            network = train(varied, rest, share=0.5)
            inner[plain.of(held)] = log_odds(network, plain, plain.of(held))
            trained.append((f"inner-{k}-{j}", rest, network))
        network = train(varied, seen)
        outer[plain.of(tested)] = log_odds(network, plain, plain.of(tested))
        slope, offset, baseline = calibration(plain, inner)
        for name, known, each in (*trained, (f"outer-{k}", seen, network)):
            yield name, known, rescale(each, slope, offset), baseline
    slope, offset, baseline = calibration(plain, outer)
    yield "default", people, rescale(train(varied, people), slope, offset), baseline


def main(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    viewings = load(data / "attention_bbbd")
    people = sorted({viewing.participant for viewing in viewings})
    varied, plain = cut(viewings, PASSES, 1, varied=True), cut(viewings, 1, 2, varied=False)
    lengths = RECIPE.windows
    for parts in zip(*(networks(varied[length], plain[length], people) for length in lengths)):
        names, known, trained, baselines = zip(*parts)
        Model.from_networks(
            RECIPE,
            dict(zip(lengths, trained)),
            people=known[0],
            baseline={f"{length:g}": weights for length, weights in zip(lengths, baselines)},
            familiar=familiar_ranges(plain[lengths[-1]]),
            notes={"credit": CREDIT},
        ).save(work / f"{names[0]}.safetensors")
        print(names[0], file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
