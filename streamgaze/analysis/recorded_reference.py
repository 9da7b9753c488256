"""Which reference and stimuli a recording is predicted with: its own, unless overruled."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from streamgaze.analysis.named_files import find_named
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Entry, Gaze
from streamgaze.models import Model
from streamgaze.pipeline.baseline_source import NONE
from streamgaze.pipeline.referenced import ReferenceSpec
from streamgaze.reference.file import Reference, load_reference
from streamgaze.reference.group import GROUP, SHARE, Group, Seat
from streamgaze.reference.playlist import COMMANDS
from streamgaze.reference.viewings import StimulusSchedule, Texts, is_on_screen, schedule_for
from streamgaze.study_rows import Row

_NO_STIMULUS = (
    "nothing says when a stimulus played, so the reference is not used. Pass --stimulus NAME, or a "
    "--stimulus-marker PATTERN that fits the markers"
)


class ReferencePlan:
    """``given`` is what the user asked for: None for the recording's own, or ``"none"``."""

    def __init__(
        self,
        gaze: Gaze,
        given: ReferenceSpec,
        stimulus: Texts | StimulusSchedule,
        stimulus_marker: Texts,
        rows: Sequence[Row],
        folder: Path,
    ) -> None:
        self._gaze, self._given, self._rows, self._folder = gaze, given, rows, folder
        self._options = stimulus, stimulus_marker
        self._found: dict[Any, Reference | Seat] = {}
        self.notes: dict[str, None] = {}
        self.starts: list[Entry] = []
        """What is to follow the opening that ``open`` was last asked about."""
        self.as_recorded = True
        """Whether the reference and the stimuli are those of the live run."""
        self._scheduled = False

    def open(self, values: Mapping[str, Any], model: Model) -> Reference | Seat | None:
        """The reference for a run that began with these settings."""
        reference = self._choose(values, model)
        schedule = schedule_for(reference, *self._options)
        was_told = any(entry.name in COMMANDS for entry in self._gaze.journal) or "parts" in values
        rows = self._rows if schedule or self._given is not None or not was_told else ()
        orders = schedule.orders(self._gaze, rows) if reference else []
        self._scheduled = bool(schedule or orders)
        self.as_recorded &= not self._scheduled
        self.starts = [Entry(-math.inf, *order) for order in orders]
        if reference and not is_on_screen(self._gaze.tracker):
            self.starts.append(Entry(-math.inf, "leave_screen", {}))
        if isinstance(reference, Reference) and not orders and (schedule or not was_told):
            self.notes[_NO_STIMULUS] = None
        return reference

    def keeps(self, entry: Entry) -> bool:
        return entry.name != SHARE and not (self._scheduled and entry.name in COMMANDS)

    def _choose(self, values: Mapping[str, Any], model: Model) -> Reference | Seat | None:
        given, recorded = self._given, values.get("reference")
        if given is None and recorded and not model.reference:
            self.notes[f"the recorded reference is left out: {model.name} reads none"] = None
            given = NONE
        if given is None and recorded is None:
            return None
        if given == NONE:
            self.as_recorded &= recorded is None
            return None
        if given is None or (given == GROUP and "seat" in values):
            return self._recorded(values)
        if given == GROUP:
            raise StreamgazeError("--reference group needs the recordings of at least 3 viewers.")
        if isinstance(given, Seat):
            return given
        self._given = reference = load_reference(given)
        self.as_recorded &= reference.sha256 == values.get("reference_sha256")
        return reference

    def _recorded(self, values: Mapping[str, Any]) -> Reference | Seat:
        key = values.get("reference_sha256")
        if key not in self._found:
            if key:
                self._found[key] = find_named("reference", load_reference, values, self._folder)
            else:
                self._found[key] = self._seat(values)
            whose = values["reference"] if key else f"the group of {values['seats']}"
            self.notes[f"as recorded: read against {whose}"] = None
        return self._found[key]

    def _seat(self, values: Mapping[str, Any]) -> Seat:
        shares = defaultdict(list)
        for entry in self._gaze.journal:
            if entry.name == SHARE:
                shares[entry.values["seat"]].append(entry.values)
        try:
            return Group.recorded(values["seats"], shares).seats[values["seat"]]
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise StreamgazeError(
                f"What the group shared cannot be replayed ({error}). Pass --reference none."
            ) from None
