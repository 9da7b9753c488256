"""What the dashboard says of one wearer: their state, and all that needs the experimenter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from streamgaze.features.inputs import EYES_CLOSED, FROZEN, LOW_QUALITY, LOW_RATE, NO_PUPIL, ONE_EYE
from streamgaze.models.pupil_unit import OTHER_UNIT
from streamgaze.pipeline import Smoothing
from streamgaze.reference.group import GROUP
from streamgaze.text import headline, sentences

if TYPE_CHECKING:
    from streamgaze.live.status import Status
    from streamgaze.models import Prediction

POOR_SIGNAL = 0.7
_REFIT = "Check the tracker's fit, and that it sees the pupils."
_REFUSALS = {
    LOW_QUALITY: ("Eyes lost", _REFIT),
    EYES_CLOSED: ("Eyes closed", "See whether the wearer is resting or drowsy."),
    OTHER_UNIT: (
        "Wrong pupil unit",
        "Set the tracker as it was for training, or use another model.",
    ),
    FROZEN: ("Frozen gaze", "The tracker repeats one position. Restart its software."),
    LOW_RATE: ("Too few samples", "Raise the tracker's rate, or take load off its computer."),
    NO_PUPIL: ("No pupil size", "This model needs it. Turn it on, or use another model."),
    ONE_EYE: ("Both eyes needed", f"This model reads vergence. {_REFIT}"),
}
"""The title and the remedy for each fault of the signal that leaves a window unanswered."""


class Trouble(NamedTuple):
    level: str
    """``alarm`` while there are no answers, ``caution`` while they may be wrong."""
    title: str
    remedy: str
    more: str = ""


def glance(
    status: Status, latest: Prediction, classes: Sequence[str], smoothing: Smoothing
) -> dict[str, Any]:
    """``latest`` is of the trigger's window, and is ``unknown`` if there is no fresh one."""
    fresh = latest.latency_ms is not None and not status.problem
    troubles = list(_troubles(status, latest, fresh))
    failing = any(trouble.level == "alarm" for trouble in troubles)
    return {
        "verdict": _verdict(status, latest, classes, smoothing) | {"failing": failing},
        "troubles": [trouble._asdict() for trouble in troubles],
        "quality": latest.quality if fresh and latest.reason != FROZEN else None,
        "latency_ms": latest.latency_ms if fresh else None,
        "basis": _basis(latest),
        "baseline": {
            "in_use": status.baseline,
            "remaining": status.baseline_remaining,
            "waiting": status.baseline_waiting and _waits_for(status),
        },
    }


def _verdict(
    status: Status, latest: Prediction, classes: Sequence[str], smoothing: Smoothing
) -> dict[str, Any]:
    """The smoothed state with the value that decided it, or why there is none."""
    if status.problem:
        minutes, seconds = divmod(round(status.silent_for), 60)
        return {"state": "no signal", "because": f"for {minutes}:{seconds:02}"}
    because, hint = "", ""  # no one number decides among more than two classes
    if latest.window not in status.predictions:
        because = f"filling the {latest.window:g} s window"
    elif latest.status != "ok" or latest.smoothed is None:
        because, _, hint = headline(latest.reason or "no answer").partition(": ")
    elif len(classes) == 2:
        low, high = smoothing.band
        because = f"{latest.smoothed:.0%} {classes[1]}"
        if latest.state not in classes:
            because += ", undecided"
        elif latest.smoothed < high if latest.state == classes[1] else latest.smoothed > low:
            because += ", borderline"
    return {"state": latest.state, "because": because, "hint": hint}


def _basis(latest: Prediction) -> str:
    """What the reference has to do with this answer."""
    if latest.status != "ok":
        return "–"
    if latest.stimulus is None:
        return "no stimulus is playing"
    if latest.mismatch:
        return f"not used: {latest.mismatch}"
    return "in use" if latest.stimulus == GROUP else f"in use for {latest.stimulus}"


def _troubles(status: Status, latest: Prediction, fresh: bool) -> Iterator[Trouble]:
    """The gravest comes first."""
    if status.problem:
        said = sentences(status.problem)
        yield Trouble("alarm", "No signal", " ".join(said[:2]), " ".join(said[2:]))
    elif latest.reason in _REFUSALS:
        yield Trouble("alarm", *_REFUSALS[latest.reason])
    elif fresh and latest.quality < POOR_SIGNAL:
        yield Trouble("caution", "Poor signal", _REFIT)
    if status.baseline_waiting:
        remedy = f"{_waits_for(status).capitalize()}. It goes on when that ends, or cancel it."
        yield Trouble("caution", "Baseline is waiting", remedy)
    for advice in status.advice_beside_a_button:
        title, *rest = sentences(advice)
        yield Trouble("caution", title.rstrip("."), " ".join(rest))


def _waits_for(status: Status) -> str:
    """The reason without its remedy, which is one for answers and not for a baseline."""
    reason = "no signal" if status.problem else headline(status.baseline_waiting or "")
    return reason.partition(": ")[0]
