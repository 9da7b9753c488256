"""What comes out for each window."""

import json
from dataclasses import dataclass, fields
from typing import Any

UNKNOWN = "unknown"


@dataclass(slots=True)
class Prediction:
    """The answer for one window of one source, or why there is none."""

    source: str
    time: float
    """The window's end on the source's clock."""
    elapsed: float
    """The window's end, in seconds from the first sample."""
    window: float
    status: str
    """``ok``, or ``unknown`` with a ``reason``."""
    reason: str | None
    label: str | None
    """The likeliest class of this window alone."""
    probabilities: dict[str, float] | None
    """By class; None unless the status is ``ok``."""
    state: str
    """The label smoothed over time; ``unknown`` without an answer, or while it is undecided."""
    quality: float
    """The valid share of the window."""
    latency_ms: float | None = None
    """From the arrival of the sample that completed the window; None unless live."""
    trigger: str = UNKNOWN
    """The trigger's state after this window. A bare ``Predictor`` has none."""
    smoothed: float | None = None
    """The running mean of the last class's probability, which decides ``state``."""
    participant: str | None = None
    unfamiliar: bool = False
    """Whether recent gaze is unlike the training data, with no baseline to read it by."""
    baseline: dict[str, Any] | None = None
    """The baseline that the window was read against."""
    cue: bool = False
    """Whether this window changed the trigger's state, and that change is a cue."""
    basis: str | None = None
    """What the answer rests on: the wearer's ``own`` gaze, or a ``reference`` of others' too."""
    stimulus: str | None = None
    """The one that is playing."""
    mismatch: str | None = None
    """Why the reference is not used, though a stimulus is playing."""
    shift: float = 0.0
    """What leads from ``time`` to the run's unbroken clock, once the source's has jumped."""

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
