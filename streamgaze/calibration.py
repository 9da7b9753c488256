"""From a person in the chair, or their labelled recording, to a personal model and a verdict."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamgaze import formats
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Gaze
from streamgaze.labels import Labelling
from streamgaze.live.acquisition import Acquisition
from streamgaze.options import split_options
from streamgaze.own_gaze import as_if_read
from streamgaze.paths import claim, free_name
from streamgaze.sources import is_source
from streamgaze.training.personal import MIN_BLOCKS
from streamgaze.web.task.labelling import enough, require_blocks
from streamgaze.web.task.session import open_task

if TYPE_CHECKING:
    from streamgaze.models import Model
    from streamgaze.training.personal.scoring import BlockScore

log = logging.getLogger(__name__)
Where = str | os.PathLike[str]

VERDICTS = {
    "use": "Use this model. It beat both chance and `default` on blocks that it had not seen.",
    "keep default": "Keep using `default`. This model beat chance, but these blocks cannot show "
    "that it is any better than `default`. More rounds give a surer verdict.",
    "unreliable": "Do not use this model. It did no better than chance on blocks that it had not "
    "seen. Check the tracker's fit, and calibrate again or for longer.",
}


@dataclass(frozen=True)
class PersonalModel:
    """What ``calibrate`` made. Printed, it gives the verdict and then the scores."""

    model: Model
    path: Path
    """Where the model was saved."""
    recording: Path | None
    """What it was fitted on, unless that was a ``Gaze``."""
    scores: dict[float, BlockScore]
    """Balanced accuracies on held-out blocks, by window length in seconds."""
    inputs: list[str]

    @property
    def verdict(self) -> str:
        """``use``, ``keep default`` or ``unreliable``, by the longest window."""
        score = self.scores[max(self.scores)]
        if not score.beats_chance:
            return "unreliable"
        return "use" if score.beats_default else "keep default"

    def __str__(self) -> str:
        lines = [
            f"  {length:g} s windows: personal {s.personal:.2f}, default {s.default:.2f}, gain "
            f"{s.personal - s.default:+.2f} (95% interval {s.gain_interval[0]:+.2f} to "
            f"{s.gain_interval[1]:+.2f}); chance reaches {s.chance:.2f}. "
            f"{s.blocks} blocks, {s.answered:.0%} of windows answered."
            for length, s in self.scores.items()
        ]
        heading = f"Balanced accuracy on held-out blocks, from {', '.join(self.inputs)}:"
        return "\n".join([VERDICTS[self.verdict], heading, *lines])


class TaskStopped(KeyboardInterrupt):
    """The task was ended early. If ``fittable``, its recording has enough blocks for a model."""

    def __init__(self, participant: str, recording: Path, out: Path, fittable: bool) -> None:
        super().__init__(f"The task was stopped early. The blocks done are in {recording}.")
        self.participant, self.recording, self.out = participant, recording, out
        self.fittable = fittable


def _run_until(live: Acquisition, *, until: Callable[[], bool]) -> None:
    with live:
        while live.wait(0.1) and not until():
            pass


def calibrate(
    source: Where | Gaze,
    participant: str | None = None,
    *,
    out: Where | None = None,
    force: bool = False,
    any_scene: bool = False,
    record: Where | None = None,
    rounds: int = 3,
    block: float = 12,
    texts: Where | None = None,
    web_port: int | None = None,
    browser: bool | Callable[[str], object] = True,
    wait: float = 10,
    run: Callable[..., None] = _run_until,
    **options: Any,
) -> PersonalModel:
    """Fit a personal model on top of ``default``, save it, and say whether it is worth using.

    Args:
        source: A tracker's address, whose wearer then does the guided task in a browser; or a
            recording or ``Gaze`` with blocks labelled ``external`` and ``internal``.
        participant: Whose model it is. By default the recording's wearer, else the recording's
            name, else the date and time.
        out: The model's file. By default ``PARTICIPANT.safetensors``; after the task, the next
            free name if that exists.
        force: Replace a model that exists. A recording is never replaced.
        any_scene: Leave out mean pupil size and vergence, which follow light and distance.
        record: The task's recording. By default ``PARTICIPANT.xdf``, or the next free name.
        rounds: How often each of the six tasks comes.
        block: Seconds of each task.
        texts: A translation of the task's texts and words.
        web_port: The port of the task's page; any free one by default.
        browser: Whether to open the page, or a function that is given its address.
        wait: Seconds that the tracker may take to appear.
        run: Called as ``run(acquisition, until=done)`` to start and stop the recording, for a
            program that handles signals in its own way.
        **options: How to read the source and, for a recording, its markers, as for ``predict``.

    Raises:
        TaskStopped: On Ctrl-C during the task. The recording is kept.
    """
    layout, labelling = split_options(options)
    live = isinstance(source, str) and is_source(source)
    if (live and labelling != Labelling()) or ((record or texts) and not live):
        raise StreamgazeError(
            "--record and --texts go with a live source, and --marker with a recording."
        )
    if live:
        participant = participant or _name_from(record)
        recording, path = _claim_for_task(participant, record, out, force)
        acquisition = Acquisition(str(source), participant=participant, layout=layout, wait=wait)
        session = open_task(acquisition, recording, browser, texts, rounds, block, web_port)
        try:
            run(acquisition, until=session.finished.is_set)
        except KeyboardInterrupt:
            if not recording.exists():
                raise
        if not session.finished.is_set():
            raise TaskStopped(participant, recording, path, enough(session.labelled, MIN_BLOCKS))
        log.info("Recorded the task to %s. Fitting the model.", recording)
        return _fit(formats.read(recording), recording, labelling, participant, path, any_scene)
    if not isinstance(source, Gaze | str | os.PathLike):
        raise StreamgazeError(
            "calibrate takes one source, recording or Gaze. For several recordings, use train."
        )
    file = None if isinstance(source, Gaze) else Path(source)
    gaze = (
        as_if_read(source) if isinstance(source, Gaze) else formats.read_with(Path(source), layout)
    )
    participant = participant or gaze.participant or _name_from(file)
    path = _claim_model(Path(out or _named(participant, ".safetensors")), file, force)
    return _fit(gaze, file, labelling, participant, path, any_scene)


def _name_from(file: Where | None) -> str:
    return Path(file).stem if file else f"P{datetime.now():%Y%m%d-%H%M%S}"


def _named(participant: str, suffix: str) -> Path:
    return Path(re.sub(r"^-|[^\w-]+", "_", participant) + suffix)


def _claim_for_task(
    participant: str, record: Where | None, out: Where | None, force: bool
) -> tuple[Path, Path]:
    """The recording and the model. A default name makes way; both refusals are said at once."""
    recording = Path(record or free_name(_named(participant, ".xdf")))
    usual = _named(participant, ".safetensors")
    path, refusals = Path(out or (usual if force else free_name(usual))), []
    for attempt in (lambda: claim(recording), lambda: _claim_model(path, recording, force)):
        try:
            attempt()
        except StreamgazeError as error:
            refusals.append(str(error))
    if refusals:
        raise StreamgazeError("\n".join(refusals))
    return recording, path


def _claim_model(path: Path, recording: Path | None, force: bool) -> Path:
    if recording and path.resolve() == recording.resolve():
        raise StreamgazeError(f"{path} is the recording. Give the model a file of its own.")
    return claim(path, force=force)


def _fit(
    gaze: Gaze,
    recording: Path | None,
    labelling: Labelling,
    participant: str,
    path: Path,
    any_scene: bool,
) -> PersonalModel:
    from streamgaze.training.personal.blocks import labelled_blocks
    from streamgaze.training.personal.fitting import fit_personal

    if labelling == Labelling():
        require_blocks(gaze.markers, MIN_BLOCKS)
    blocks = labelled_blocks(gaze, labelling)
    for warning in gaze.warnings:
        log.warning("%s: %s", recording or participant, warning)
    fitted = fit_personal(blocks, participant, any_scene=any_scene)
    fitted.model.save(path)
    inputs = ["eye movements", *fitted.extras]
    return PersonalModel(fitted.model, path, recording, fitted.scores, inputs)
