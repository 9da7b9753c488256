"""Probes in a recording's markers: one for the question, and a later one for the answer."""

import math
import re
from collections.abc import Sequence

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Marker
from streamgaze.labels import Labelling, Probe, match_marker
from streamgaze.probes.answers import holds, plain_answer, rating

_PROBE = re.compile(r"(?:thought[\W_]?)?probe(?![a-z])", re.IGNORECASE)
_ANSWER = re.compile(
    rf"(?:{_PROBE.pattern}[\W_]*)?(?:answer|response|rating)(?![a-z])[\s_:/=]*(.*)",
    re.IGNORECASE | re.DOTALL,
)


def marked_probes(markers: Sequence[Marker], labelling: Labelling) -> list[Probe]:
    """Each probe with its first answer. ``markers`` are in time order.

    Where no marker is a probe by its name, each that a ``--marker`` rule maps is one.
    """
    places = [k for k, marker in enumerate(markers) if _is_probe(marker.label, labelling)]
    if not places and labelling.rules and not labelling.probe_marker:
        places = [k for k, marker in enumerate(markers) if labelling.meaning(marker.label)]
    probes, free = [], -math.inf
    for place, until in zip(places, [*places[1:], len(markers)]):
        probe, answered = _answered(markers[place:until], labelling)
        probes.append(probe._replace(start=free))
        free = answered
    if not labelling.probe_marker:
        _refuse_doubt([markers[place].label for place in places], probes)
    return probes


def marker_role(label: str, labelling: Labelling) -> str | None:
    """What a marker is by its name: a probe, an answer or nothing."""
    if _is_probe(label, labelling):
        return "a probe"
    return "an answer" if _named_answer(label, labelling) is not None else None


def labels_after_probes(markers: Sequence[Marker], labelling: Labelling) -> str | None:
    """A warning if markers that start trials look like probes or their answers."""
    labels = [marker.label.strip() for marker in markers]
    for earlier, label in zip(["", *labels], labels):
        asked = _PROBE.match(label) or (_PROBE.match(earlier) and _ANSWER.fullmatch(label))
        if asked and labelling.meaning(label):
            return (
                f"the time after {label!r} is labelled. If that answers a thought probe, label the "
                "time before the probe with --before SECONDS"
            )
    return None


def _is_probe(label: str, labelling: Labelling) -> bool:
    """``probe*`` leaves ``probe_answer 3`` an answer, and ``rating*`` takes ``rating_onset``."""
    pattern = labelling.probe_marker
    if not (match_marker(pattern, label) if pattern else _PROBE.match(label.strip())):
        return False
    named_by_both = _named_answer((pattern or "probe").replace("*", "0"), labelling) is not None
    return named_by_both or _named_answer(label, labelling) is None


def _named_answer(label: str, labelling: Labelling) -> str | None:
    """The answer in a marker that is one by its name."""
    if labelling.answer_marker:
        found = match_marker(labelling.answer_marker, label)
    else:
        found = _ANSWER.fullmatch(label.strip())
    return found and (found[1] if found.groups() else label)


def _answered(markers: Sequence[Marker], labelling: Labelling) -> tuple[Probe, float]:
    """The probe that the first of these markers asks, and the time of its answer."""
    asked = markers[0]
    holds_answer = labelling.probe_marker and labelling.probe_marker == labelling.answer_marker
    for place, marker in enumerate(markers):
        if labelling.rules and (meaning := labelling.meaning(marker.label)):
            return Probe(asked.time, marker.label, *meaning), marker.time
        named = _named_answer(marker.label, labelling) if place or holds_answer else None
        # A bare code further on may be the next stimulus, after a probe that went unanswered.
        near = place <= 1 and not labelling.answer_marker
        if (near or named is not None) and _is_value(marker.label, labelling, place):
            return Probe(asked.time, marker.label.strip()), marker.time
        if named is not None:
            label = "" if not labelling.rules else None
            return Probe(asked.time, plain_answer(named), label), marker.time
    return Probe(asked.time), asked.time


def _is_value(label: str, labelling: Labelling, place: int) -> bool:
    """Whether a marker's whole text is an answer, and not the probe's own code."""
    if math.isfinite(rating(label)):
        return place > 0
    if not labelling.answers:
        return place > 0 and label.strip().lower() in ("external", "internal")
    return any(holds(rule, label) for rule in labelling.answers)


def _refuse_doubt(labels: list[str], probes: list[Probe]) -> None:
    """With ``probe_on`` and ``probe_off``, the wrong one would label the question's own time."""
    answered = {label for label, probe in zip(labels, probes) if probe.answer}
    others = [label for label in labels if label not in answered]
    if answered and len(others) >= 0.4 * len(labels):
        raise StreamgazeError(
            f"Both {others[0]!r} and {min(answered)!r} look like probes, and no answer follows the "
            "first. Name the markers at which a question appears with --probe-marker PATTERN."
        )
