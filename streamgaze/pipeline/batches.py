"""Several sources' windows through the network together, while each one's fault stays its own."""

from collections.abc import Iterable
from typing import TypeVar

from streamgaze.gaze import Floats
from streamgaze.models import Prediction
from streamgaze.models.classify import Answer, classify
from streamgaze.pipeline.predictor import Predictor
from streamgaze.windows import Window

Pushed = TypeVar("Pushed", bound=Predictor)


def push_together(
    pushes: Iterable[tuple[Pushed, Floats, Floats]],
) -> dict[Pushed, list[Prediction] | Exception]:
    """``push`` for predictors of one model and device. Each gets its predictions or its error."""
    results: dict[Pushed, list[Prediction] | Exception] = {}
    cuts: dict[Pushed, list[Window]] = {}
    for predictor, time, samples in pushes:
        try:
            cuts[predictor] = predictor.cut(time, samples)
        except Exception as error:
            results[predictor] = error
    answers = _classify_all(cuts)
    for predictor, windows in cuts.items():
        try:
            own = answers.get(predictor) or classify(predictor.model, windows, predictor.device)
            results[predictor] = predictor.conclude(windows, own)
        except Exception as error:
            results[predictor] = error
    return results


def _classify_all(cuts: dict[Pushed, list[Window]]) -> dict[Pushed, list[Answer]]:
    """Nothing if any window fails: each source is then classified alone, to find whose it was."""
    if len(cuts) < 2:
        return {}
    first, windows = next(iter(cuts)), [window for own in cuts.values() for window in own]
    try:
        answers = iter(classify(first.model, windows, first.device))
    except Exception:
        return {}
    return {predictor: [next(answers) for _ in own] for predictor, own in cuts.items()}
