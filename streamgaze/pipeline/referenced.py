"""The part of a predictor that follows stimuli, and reads windows against other viewers."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import as_arrays
from streamgaze.models import Model, Prediction
from streamgaze.reference.file import Reference, Stimulus, load_reference
from streamgaze.reference.follower import REMEDIES, Follower, GroupFollower, GroupGaze, Reading
from streamgaze.reference.group import GROUP, Seat
from streamgaze.reference.playlist import COMMANDS, NEEDS_REFERENCE, Order, check_seconds
from streamgaze.reference.weights import OWN, REFERENCE, Weights
from streamgaze.windows import Window

ReferenceSpec: TypeAlias = Reference | Seat | str | os.PathLike[str] | None
REFERENCE_COMMANDS = {*COMMANDS, "set_group_clock", "leave_screen"}
"""What a journal may hold about stimuli. Their names and arguments are part of a recording."""
_LATE = 0.5  # seconds by which a start is off before the experimenter is told


class Referenced:
    """Times are on the gaze's clock, and may lie in the past or the future. None is now."""

    def __init__(
        self,
        reference: ReferenceSpec,
        model: Model,
        windows: Sequence[float],
        participant: str | None,
    ) -> None:
        self.reference: Reference | Seat | None = None
        self._follower: Follower | None = None
        self._reading = Reading()
        self._at_first_sample: list[Order] = []
        self._unknown_stimulus: str | None = None
        if reference is None:
            return
        if reference == GROUP:
            raise StreamgazeError(
                "One predictor is no group. Give reference='group' to a Monitor, or each "
                "predictor one of the seats of a streamgaze.Group."
            )
        self._weights = {length: Weights(model, length) for length in windows}
        if isinstance(reference, Seat):
            self.reference, self._follower = reference, GroupFollower(reference, max(windows))
        else:
            self.reference = loaded = load_reference(reference)
            others = loaded.without([participant] if participant else [])
            self._follower = Follower(others, max(windows))

    def start_stimulus(self, name: str, time: float | None = None, position: float = 0.0) -> None:
        """Say that the stimulus ``name`` plays from ``time`` on, from ``position`` seconds in."""
        check_seconds(position)
        name = self.stimulus_named(name)
        self._unknown_stimulus = None
        self._command("start_stimulus", time, name=name, position=position)

    def stop_stimulus(self, time: float | None = None) -> None:
        """Say that nothing plays from ``time`` on. A stimulus also ends with its reference."""
        self._command("stop_stimulus", time)

    def pause_stimulus(self, time: float | None = None) -> None:
        """Say that the stimulus stands still from ``time`` on."""
        self._command("pause_stimulus", time)

    def resume_stimulus(self, time: float | None = None) -> None:
        """Say that a paused stimulus plays on from ``time``."""
        self._command("resume_stimulus", time)

    def seek_stimulus(self, position: float, time: float | None = None) -> None:
        """Say that the stimulus jumped at ``time`` to ``position`` seconds. A pause stays one."""
        check_seconds(position)
        self._command("seek_stimulus", time, position=position)

    def stimulus_named(self, name: str) -> str:
        """``name`` as the reference spells it. One that it lacks is refused."""
        return self.reference.find(name) if isinstance(self.reference, Reference) else str(name)

    def set_group_clock(self, offset: float) -> None:
        """Say what leads from the gaze's clock to the one that a group has in common."""
        check_seconds(offset)
        if isinstance(self._follower, GroupFollower):
            self._follower.set_offset(offset)

    def leave_screen(self) -> None:
        """Say that this gaze turns with the head, and so cannot be compared with anyone's."""
        if self._follower:
            self._follower.on_screen = False

    def group_gaze(self, start: float, end: float) -> GroupGaze | None:
        """Where the others looked from ``start`` to ``end``, on this viewer's calibration.

        None without a reference, or where no stimulus played. A live group keeps two minutes.
        """
        return self._follower.group_gaze(start, end) if self._follower else None

    def _obey(self, order: Order) -> None:
        """A command from a journal or a marker. One that names no known stimulus stops the last."""
        if self._follower is None:
            return
        if order.name == "start_stimulus" and isinstance(self.reference, Reference):
            try:
                self.reference.find(order.values["name"])
            except StreamgazeError as error:
                self._unknown_stimulus = str(error)
                order = Order("stop_stimulus", {"time": order.values["time"]})
        getattr(self, order.name)(**order.values)

    def _command(self, command: str, time: float | None, **values: Any) -> None:
        if self._follower is None:
            raise StreamgazeError(NEEDS_REFERENCE)
        time = self._follower.latest if time is None else time
        if time == -math.inf:
            self._at_first_sample.append(Order(command, values))
        else:
            check_seconds(time)
            self._follower.playlist().apply(Order(command, {**values, "time": float(time)}))

    def _follow(self, time: ArrayLike, samples: ArrayLike) -> None:
        if self._follower is None:
            return
        time, samples = as_arrays(time, samples)
        while self._at_first_sample and len(stamps := time[np.isfinite(time)]):
            order = self._at_first_sample.pop(0)
            self._command(order.name, stamps[0], **order.values)
        self._follower.push(time, samples)

    def _read(self, window: Window) -> None:
        if self._follower:
            self._reading = self._follower.read(window.time, window.length)

    def _with_reference(self, length: float, logits: list[float]) -> list[float]:
        """The logits of the window that was last read, given those from its own gaze alone."""
        _, mismatch, measures = self._reading
        if mismatch or measures is None:
            return logits
        return [0.0, self._weights[length].log_odds(logits[1] - logits[0], measures)]

    def _tell_basis(self, prediction: Prediction) -> Prediction:
        prediction.stimulus, prediction.mismatch, _ = self._reading
        if prediction.status == "ok":
            used = prediction.stimulus is not None and prediction.mismatch is None
            prediction.basis = REFERENCE if used else OWN
        return prediction

    def _reference_advice(self) -> Iterator[str]:
        stimulus, mismatch, _ = self._reading
        if self._unknown_stimulus:
            yield self._unknown_stimulus
        if mismatch in REMEDIES:
            yield f"The reference is not used: {mismatch}. {REMEDIES[mismatch]}"
        elif self._follower and stimulus and abs(lag := self._follower.lag) > _LATE:
            when = "later" if lag > 0 else "earlier"
            yield f"The stimulus seems to have started {when} than was said. That is allowed for."

    def _reference_settings(self) -> dict[str, Any]:
        if isinstance(seat := self.reference, Seat):
            return {"reference": GROUP, "seat": seat.number, "seats": seat.viewers + 1}
        if not isinstance(self.reference, Reference):
            return {}
        name = self.reference.path.name if self.reference.path else "in memory"
        return {"reference": name, "reference_sha256": self.reference.sha256}

    def _warm_reference(self) -> None:
        if self._follower:
            frames = np.zeros((9, 3, 2), np.float32)
            follower = Follower(Reference({"": Stimulus(frames, ("",) * 3)}), 1)
            follower.playlist().start_stimulus("", 0)
            follower.push(np.arange(9) / 10, np.ones((9, 6)))
            follower.read(0.8, 1)
