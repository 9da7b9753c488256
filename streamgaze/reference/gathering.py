"""From attentive viewers' recordings to a reference, with a report on how well they agree."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.labels import experiment_markers, markers_found
from streamgaze.recording_parts import Recording
from streamgaze.recordings import Data, Recordings
from streamgaze.reference.agreement import Agreement, agreement
from streamgaze.reference.file import MAX_VIEWERS, MIN_VIEWERS, Reference
from streamgaze.reference.follower import ON_SCREEN_REMEDY
from streamgaze.reference.measuring.frames import RATE
from streamgaze.reference.viewings import StimulusSchedule, Viewing, is_on_screen, viewings

_SHORTEST = 5 * RATE


@dataclass
class Gathered:
    """What ``gather_reference`` found. Only ``reference`` goes into the file, with no names."""

    reference: Reference
    agreements: list[Agreement]
    warnings: list[str]

    def __str__(self) -> str:
        return "\n".join(map(str, self.agreements))


def gather_reference(
    data: Data,
    *,
    stimulus: str | Iterable[str] | None = None,
    stimulus_marker: str | Iterable[str] | None = None,
    **options: Any,
) -> Gathered:
    """Gather where attentive viewers looked, for any number of stimuli.

    Args:
        data: A study whose rows have ``path``, ``participant`` and ``stimulus``, and ``start``
            where the stimulus does not begin at the first sample; or recordings.
        stimulus: ``NAME[@SECONDS]``, for recordings that no row gives a stimulus.
        stimulus_marker: ``PATTERN[=MEANING]``, likewise; ``*`` is the stimulus's name.
        **options: How to read the recordings, as for ``predict``.

    Gaze that is labelled ``internal`` is left out, and so is a person's second viewing.
    """
    recordings, schedule = (
        Recordings(data, **options),
        StimulusSchedule.parse(stimulus, stimulus_marker),
    )
    warnings: list[str] = []
    groups: dict[str, dict[str, Viewing]] = {}
    markers: dict[str, None] = {}
    for recording in recordings:
        if all(row.label.casefold() == "internal" for row in recording.rows):
            continue
        markers |= dict.fromkeys(marker.label for marker in experiment_markers(recording.gaze))
        for viewing in _attentive(recording, schedule, warnings):
            name = recordings.spelling("stimulus", viewing.stimulus)
            if groups.setdefault(name, {}).setdefault(viewing.participant, viewing) is not viewing:
                warnings.append(
                    f"{viewing.path}: {viewing.participant} has seen {name} before, so this "
                    "viewing is left out."
                )
    if not groups:
        raise StreamgazeError(
            "Nobody is known to have watched a stimulus attentively for 5 s. Add a stimulus column "
            "to the study, or pass --stimulus-marker PATTERN or --stimulus NAME. "
            + markers_found(markers)
        )
    enough = _with_enough_viewers(groups, warnings)
    reference = Reference.from_viewers(
        {name: [(v.participant, v.frames) for v in group] for name, group in enough.items()}
    )
    agreements = [
        agreement(name, reference.stimuli[name].frames, [v.participant for v in group])
        for name, group in enough.items()
    ]
    return Gathered(reference, agreements, warnings + [w for a in agreements for w in a.warnings])


def _attentive(
    recording: Recording, schedule: StimulusSchedule, warnings: list[str]
) -> list[Viewing]:
    gaze, found = recording.gaze, viewings(recording, schedule)
    if found and not is_on_screen(gaze.tracker):
        raise StreamgazeError(
            f"{recording.name}: this gaze turns with the head, so viewers cannot be compared. "
            + ON_SCREEN_REMEDY
        )
    for stretch in (stretch for part in recording.parts() for stretch in part.stretches):
        if "internal" in stretch.label.casefold().split("|"):
            start, end = gaze.time[stretch.rows][[0, -1]]
            for viewing in found:
                viewing.frames[(viewing.times > start) & (viewing.times < end + 1 / RATE)] = np.nan
    usable = [viewing for viewing in found if np.isfinite(viewing.frames[:, 0]).sum() >= _SHORTEST]
    warnings += [f"{recording.name}: {text}" for text in dict.fromkeys(gaze.warnings)]
    if not usable:
        why = "has under 5 s of attentive gaze at a stimulus" if found else "shows no stimulus"
        warnings.append(f"{recording.name} {why}, and is left out.")
    return usable


def _with_enough_viewers(
    groups: dict[str, dict[str, Viewing]], warnings: list[str]
) -> dict[str, list[Viewing]]:
    for name, group in groups.items():
        if len(group) > MAX_VIEWERS:
            raise StreamgazeError(
                f"{name} has {len(group)} viewers, and the limit is {MAX_VIEWERS}. Beyond thirty, "
                "more add little."
            )
    few = [f"{name} has {len(group)}" for name, group in groups.items() if len(group) < MIN_VIEWERS]
    needs = f"A stimulus needs at least {MIN_VIEWERS} viewers, and ten are advised"
    if len(few) == len(groups):
        raise StreamgazeError(f"{needs}: {', '.join(few[:12])}.")
    if few:
        warnings.append(f"{needs}. Left out: {', '.join(few)}.")
    return {name: [*group.values()] for name, group in groups.items() if len(group) >= MIN_VIEWERS}
