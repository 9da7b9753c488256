"""From what a user gives as the baseline to the command that starts or supplies one."""

import json
import math
import os
from pathlib import Path

from streamgaze import formats
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Entry
from streamgaze.paths import BASELINE_SUFFIX
from streamgaze.pipeline.baseline import Baseline, BaselineCollector
from streamgaze.pipeline.predictor import Predictor

BaselineSpec = Baseline | float | str | os.PathLike[str] | None
"""A baseline, seconds from the first sample, a recording, a saved baseline, or ``"none"``."""

NONE = "none"


def is_one_persons(baseline: BaselineSpec) -> bool:
    return not (baseline in (None, NONE) or isinstance(baseline, int | float))


def baseline_command(predictor: Predictor, baseline: BaselineSpec, layout: Layout) -> Entry | None:
    """The entry that opens a journal with this baseline, once it is known to suit ``predictor``."""
    model, windows = predictor.model, predictor.windows
    if baseline is None or baseline == NONE:
        return None
    if isinstance(baseline, int | float):
        BaselineCollector(model, windows, predictor.step, 0, baseline)
        return Entry(-math.inf, "start_baseline", {"seconds": baseline})
    if not isinstance(baseline, Baseline):
        path = Path(baseline)
        if path.suffix.lower() == ".jsonl" or path.name.lower().endswith(BASELINE_SUFFIX):
            baseline = _load(path)
        else:
            gaze = formats.read_with(path, layout)
            wearer = predictor.participant
            if gaze.participant and wearer and gaze.participant != wearer:
                raise StreamgazeError(
                    f"{path} is a recording of participant {gaze.participant}, not {wearer}. "
                    "Take a baseline for each person."
                )
            baseline = predictor.measure_baseline(gaze.time, gaze.samples)
    baseline.check(model, windows, predictor.participant)
    return Entry(-math.inf, "use_baseline", {"baseline": baseline.to_dict()})


def _load(path: Path) -> Baseline:
    """The last baseline in a baseline file, or in the lines of predictions."""
    try:
        with path.open("rb") as file:
            lines = map(json.loads, file) if path.suffix.lower() == ".jsonl" else json.load(file)
            last = {line["source"]: line["baseline"] for line in lines if line["baseline"]}
        baseline = Baseline(**next(iter(last.values())))
    except (ValueError, LookupError, TypeError, StopIteration):
        raise StreamgazeError(
            f"{path} is not a baseline that streamgaze saved. Give a recording or seconds."
        ) from None
    if len(last) > 1:
        raise StreamgazeError(
            f"{path} holds the baselines of {len(last)} sources. "
            "Give a recording of this participant instead."
        )
    return baseline
