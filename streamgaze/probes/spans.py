"""The seconds before each probe, as labelled stretches of a recording."""

import bisect
from collections import Counter
from collections.abc import Sequence

from streamgaze.gaze import MAX_GAP, Floats
from streamgaze.labels import Labelling, Probe, Stretch, rows_between, sample_interval
from streamgaze.probes.answers import class_of

USED, UNANSWERED, UNMAPPED = "used", "not answered", "answered with no class's value"
OUTSIDE, UNTIMED = "without gaze before them", "without a time"
SHORTENED = "shortened"


def probe_spans(
    time: Floats, probes: Sequence[Probe], labelling: Labelling, medians: Sequence[float]
) -> tuple[list[Stretch | None], Counter[str]]:
    """Each probe's stretch, and a count of what became of them. ``medians`` has one for each.

    A stretch is None where there is no gaze, and has no label where the answer gives none. It
    never reaches back past the probe before: that time was asked about already.
    """
    assert labelling.before is not None
    moments = sorted(probe.time for probe in probes)
    first = float(time.min()) - min(2 * sample_interval(time), 0.1)
    found: list[Stretch | None] = []
    counts: Counter[str] = Counter()
    for probe, median in zip(probes, medians):
        earlier = moments[: bisect.bisect_left(moments, probe.time)][-1:]
        start = max(probe.time - labelling.before, probe.start, first, *earlier)
        rows = rows_between(time, start, probe.time)
        if rows is None or probe.time - time[rows.stop - 1] > MAX_GAP:
            counts[OUTSIDE] += 1
            found.append(None)
            continue
        label = probe.label
        if label == "" and probe.answer:
            label = class_of(probe.answer, labelling, median)
        counts[USED if label else UNMAPPED if probe.answer else UNANSWERED] += 1
        counts[SHORTENED] += bool(label) and start > probe.time - labelling.before + 0.1
        found.append(Stretch(rows, label or "", probe.task, probe._replace(start=start)))
    return found, +counts


def probe_line(counts: Counter[str]) -> str:
    """What became of the probes, in words."""
    left = [
        f"{counts[why]} {why}" for why in (UNANSWERED, UNMAPPED, OUTSIDE, UNTIMED) if counts[why]
    ]
    line = f"{counts[USED]} of {counts.total() - counts[SHORTENED]} probes are used"
    if counts[SHORTENED]:
        line += f", {counts[SHORTENED]} of them with a shorter span"
    return f"{line}; left out: {', '.join(left)}" if left else line
