"""What comes out for each window."""

import json
from dataclasses import dataclass, fields
from typing import Any

UNKNOWN = "unknown"


@dataclass(slots=True)
class Prediction:
    """The answer for one window of one source, or why there is none.

    Attributes:
        source: The name of the source.
        time: The window's end, in seconds on the source's clock.
        elapsed: The same in seconds from the first sample.
        window: Its length in seconds.
        status: ``ok`` or ``unknown``.
        reason: Why it is unknown.
        label: The likeliest class of this window alone.
        probabilities: By class; None unless the status is ``ok``.
        state: The label smoothed over time; ``unknown`` without an answer, or while undecided.
        quality: The valid share of the window, from 0 to 1.
        latency_ms: From the arrival of the sample that completed the window; None unless live.
        trigger: The trigger's state after this window. A bare ``Predictor`` has none.
        smoothed: The running mean of the last class's probability, which decides ``state``.
        participant: The wearer.
        unfamiliar: Whether recent gaze is unlike the training data, with no baseline to read it by.
        baseline: The baseline that the window was read against.
        cue: Whether this window changed the trigger's state, and that change is a cue.
        basis: What the answer rests on: the wearer's ``own`` gaze, or a ``reference`` too.
        stimulus: The one that is playing.
        mismatch: Why the reference is not used, though a stimulus is playing.
        shift: Seconds from ``time`` to the run's unbroken clock, once the source's has jumped.
    """

    source: str
    time: float
    elapsed: float
    window: float
    status: str
    reason: str | None
    label: str | None
    probabilities: dict[str, float] | None
    state: str
    quality: float
    latency_ms: float | None = None
    trigger: str = UNKNOWN
    smoothed: float | None = None
    participant: str | None = None
    unfamiliar: bool = False
    baseline: dict[str, Any] | None = None
    cue: bool = False
    basis: str | None = None
    stimulus: str | None = None
    mismatch: str | None = None
    shift: float = 0.0

    @classmethod
    def unknown(
        cls,
        source: str,
        time: float,
        elapsed: float,
        window: float,
        reason: str,
        quality: float = 0.0,
    ) -> "Prediction":
        return cls(source, time, elapsed, window, UNKNOWN, reason, None, None, UNKNOWN, quality)

    def to_dict(self) -> dict[str, Any]:
        """The fields of the JSON line."""
        return {name: getattr(self, name) for name in _FIELDS}

    def to_json(self) -> str:
        """The line that ``--jsonl`` writes, without its line break."""
        return json.dumps(self.to_dict())


_FIELDS = tuple(field.name for field in fields(Prediction) if field.name != "shift")
