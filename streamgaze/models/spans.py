"""Reading a longer span than a model was trained on, as a whole."""

import re
from collections.abc import Iterable
from dataclasses import replace

from streamgaze.models.model import LONGEST_SPAN, Model


def for_spans(model: Model, lengths: Iterable[float]) -> Model:
    """``model``, whose longest network also takes those of ``lengths`` that are longer still.

    A slim network reads means and rates, which more seconds only make surer. The result keeps the
    model's name and hash, by which a recording finds it again.
    """
    recipe, longest = model.recipe, max(model.recipe.windows)
    longer = sorted({length for length in lengths if longest < length <= LONGEST_SPAN})
    if not longer or recipe.arch != "slim":
        return model
    own = re.compile(rf"(?:^|(?<=[a-z]\.)){re.escape(f'{longest:g}s.')}")
    tensors = {
        own.sub(f"{length:g}s.", name): values
        for length in longer
        for name, values in model.tensors.items()
    }
    by_length = {
        name: facts | {f"{length:g}": facts[f"{longest:g}"] for length in longer}
        for name in ("baseline", "reference")
        if f"{longest:g}" in (facts := getattr(model, name))
    }
    recipe = replace(recipe, windows=(*recipe.windows, *longer))
    spanning = replace(model, recipe=recipe, tensors=model.tensors | tensors, **by_length)
    spanning.sha256 = model.sha256
    return spanning
