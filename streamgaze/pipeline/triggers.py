"""From the smoothed state of one window length to the few changes an experiment acts on."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from streamgaze.errors import StreamgazeError
from streamgaze.models import UNKNOWN, Prediction
from streamgaze.models.dictated import DICTATED
from streamgaze.pipeline.named_fields import NamedFields

if TYPE_CHECKING:
    from collections.abc import Collection

UNDECIDED = "undecided"
"""The reason of an ``unknown`` that comes from the undecided band."""
_USUAL_CUE = "internal"
_ROUNDING = 1e-6


@dataclass(frozen=True, repr=False)
class TriggerSettings(NamedFields):
    """When a change of the smoothed state fires.

    Times are seconds of gaze, so that a recording gives the triggers it gave live. What is left
    out stays as the recording or the running pipeline has it.

    Args:
        window: The window length that drives triggers; the longest by default.
        dwell: How long a new state must hold before it fires.
        refractory: The least time between two triggers. ``unknown`` is never held back.
        cue: The class whose onset is a cue: by default ``internal``, or any if the model has no
            such class.
    """

    KEYWORD = "trigger"

    window: float | None = None
    dwell: float = 1.0
    refractory: float = 5.0
    cue: str | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.dwell < math.inf and 0 <= self.refractory < math.inf):
            raise StreamgazeError("Dwell and refractory period are seconds: give 0 or more.")

    def among(self, windows: Collection[float]) -> TriggerSettings:
        """These settings with their window chosen from those that are classified."""
        if self.window is None:
            return replace(self, window=max(windows))
        if self.window not in windows:
            raise StreamgazeError(
                f"The trigger window of {self.window:g} s is not classified. "
                f"Choose {' or '.join(f'{window:g}' for window in windows)}."
            )
        return self

    def cued(self, classes: Collection[str]) -> tuple[str, ...]:
        """Those of a model's classes whose onset is a cue."""
        if self.cue is None:
            return (_USUAL_CUE,) if _USUAL_CUE in classes else tuple(classes)
        if self.cue not in classes:
            raise StreamgazeError(
                f"The model has no class {self.cue!r}. Give --cue {' or '.join(classes)}."
            )
        return (self.cue,)


@dataclass(frozen=True)
class Change:
    """The trigger's state changed at the end of a window.

    Attributes:
        source: The name of the source.
        time: That window's end, in seconds on the source's clock.
        elapsed: The same in seconds from the first sample.
        window: Its length in seconds.
        state: The new state: a class, or ``unknown``.
        previous: The state until now.
        probability: Of ``state`` in that window alone; None for ``unknown``.
        reason: Why the state is ``unknown``.
        participant: The wearer.
        shift: Seconds from ``time`` to the run's unbroken clock, once the source's has jumped.
        basis: What the answer rests on: the wearer's ``own`` gaze, or a ``reference`` too.
        cue: Whether to act on it: the wearer has switched to the cued class from another. The
            first state of a run is no cue, nor is coming back from ``unknown`` to the same state,
            nor a switch that a new baseline or threshold, or the end of a target, brings about.
    """

    source: str
    time: float
    elapsed: float
    window: float
    state: str
    previous: str
    probability: float | None
    reason: str | None
    participant: str | None = None
    shift: float = 0.0
    basis: str | None = None
    cue: bool = field(default=False, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """The fields of the JSON line."""
        return {name: value for name, value in asdict(self).items() if name != "shift"}


class Trigger:
    """Follows one source's predictions. It owns no clock."""

    KEPT = ("state", "candidate", "seen", "fired", "held_since", "agreed", "known", "settling")

    def __init__(
        self,
        settings: TriggerSettings,
        step: float,
        classes: Collection[str] = ("external", "internal"),
    ) -> None:
        self.settings = settings
        self.state = UNKNOWN
        self.known = UNKNOWN
        """The last state that was not ``unknown``, as gaze is now read."""
        self.settling = 0.0
        """Seconds for which the state must yet be confirmed before it counts as known."""
        self._step, self._classes = step, classes
        self.candidate = UNKNOWN
        self.seen = self.fired = self.held_since = self.agreed = -math.inf

    def update(self, prediction: Prediction, *, late: bool = False) -> Change | None:
        """Take the next prediction. A ``late`` one, from a backlog, restarts the dwell."""
        if prediction.window != self.settings.window:
            return None
        now, state = prediction.elapsed, prediction.state
        if prediction.reason == DICTATED:  # the first windows after a target still hold some of it
            self.disarm()
        if state != self.candidate or now - self.seen > 1.5 * self._step:
            self.held_since = now
        self.candidate, self.seen = UNKNOWN if late else state, now
        if state == self.state:
            self.agreed = now
            if state not in (UNKNOWN, self.known):
                self.settling -= self._step
                self.known = state if self.settling <= _ROUNDING else UNKNOWN
            return None
        if state == UNKNOWN:
            return self.lose(prediction, prediction.reason or UNDECIDED)
        if late:
            return self._give_up(prediction)
        dwelt = now - self.held_since >= self.settings.dwell - _ROUNDING
        rested = now - self.fired >= self.settings.refractory - _ROUNDING
        if not (dwelt and rested):
            return None
        self.fired = self.agreed = now
        cue = self.known not in (UNKNOWN, state) and state in self.settings.cued(self._classes)
        self.known = state
        return replace(self._change(prediction, state, None), cue=cue)

    def disarm(self, seconds: float = 0.0) -> None:
        """Gaze is read in another way from now on, and a switch that this causes is no cue.

        Cues go on once the state has switched, or has been confirmed for ``seconds``.
        """
        self.known, self.settling = UNKNOWN, seconds

    def lose(self, cause: Prediction, reason: str | None) -> Change | None:
        """Become ``unknown`` at once, whatever ``cause`` says, and restart the dwell."""
        self.candidate = UNKNOWN
        return None if self.state == UNKNOWN else self._change(cause, UNKNOWN, reason)

    def _give_up(self, prediction: Prediction) -> Change | None:
        """A loop that stays behind cannot fire, and must not stand by an outdated state."""
        patience = max(self.settings.dwell, self.settings.refractory)
        if self.state == UNKNOWN or prediction.elapsed - self.agreed <= patience:
            return None
        return self._change(prediction, UNKNOWN, "predictions are behind the signal")

    def _change(self, cause: Prediction, state: str, reason: str | None) -> Change:
        previous, self.state = self.state, state
        probability = (cause.probabilities or {}).get(state)
        where = (cause.source, cause.time, cause.elapsed, cause.window)
        whose = (cause.participant, cause.shift, cause.basis)
        return Change(*where, state, previous, probability, reason, *whose)
