"""Judging whatever is given: the surroundings, a live source, recordings or a study."""

import logging
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from streamgaze.errors import StreamgazeError, worded
from streamgaze.gaze import Gaze
from streamgaze.options import split_options
from streamgaze.recordings import Data, Recordings
from streamgaze.sources import NOTHING_FOUND, is_source, open_source, reachable

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from streamgaze.models.own import ModelLike
    from streamgaze.options import Options

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    """The fields of ``check --json``, and the same in words."""

    fields: dict[str, Any]
    lines: list[str]
    usable: bool = True


def check(
    data: "Data | None" = None,
    model: "ModelLike" = "default",
    *,
    duration: float = 5,
    participant: str | None = None,
    **options: "Unpack[Options]",
) -> "pd.DataFrame":
    """Say what recordings or a live source are, and how good the signal is.

    Args:
        data: A recording's path, a ``Gaze``, several of them, a study, or a live source's address.
            Without any, the trackers and marker streams in reach are listed.
        model: The model that is to use the signal.
        duration: Seconds to listen to a live source.
        participant: The wearer of the recordings that no study names.
        **options: How to read and label the recordings; see ``streamgaze.options.Options``.

    Returns:
        A row for each recording or source, with the fields of ``check --json``: among them the
        ``rate`` in Hz, the ``valid`` share, the share of windows ``answered``, ``usable`` and the
        ``warnings``. The participant follows, and each column of a study that has one value for
        the recording. ``table.attrs["summary"]`` has what the command prints, which for a study
        says how it can be evaluated.
    """
    import pandas as pd

    from streamgaze.analysis.tables import Context
    from streamgaze.recordings import headings

    if data is None or _is_address(data):
        (verdict,) = verdicts(data, model, duration, **options)
        table = pd.DataFrame(verdict.fields.get("reachable", [verdict.fields]))
        table.attrs["summary"] = "\n".join(verdict.lines)
        return table
    recordings, rows, lines = Recordings(data, participant, **options), [], []
    for recording in _lenient(recordings):
        verdict = _signal(recording.gaze, model, recording.name)
        recording.gaze.warnings.clear()  # they are in the table
        facts = Context(recording, recordings).throughout()
        names = headings(list(facts), list(verdict.fields))
        rows.append(verdict.fields | {names[name]: value for name, value in facts.items()})
        lines += verdict.lines
    table = pd.DataFrame(rows)
    if recordings.tables or recordings.labelling.before:
        try:
            lines += _study(recordings).lines
        except StreamgazeError as error:  # such as a study without labels, which predict takes
            lines.append(f"It cannot be trained on: {error}")
    table.attrs["summary"] = worded("\n".join(lines))
    return table


def verdicts(data: Any, model: "ModelLike", duration: float, **options: Any) -> Iterator[Verdict]:
    """What the command prints: a study is judged as a whole, and other recordings one by one."""
    if data is None:
        yield _surroundings()
    elif _is_address(data):
        yield _source(data, model, duration, options)
    else:
        recordings = Recordings(data, **options)
        if recordings.tables or recordings.labelling.rules or recordings.labelling.before:
            yield _study(recordings)
        else:
            yield from (_signal(one.gaze, model, one.name) for one in _lenient(recordings))


def _is_address(data: object) -> bool:
    return isinstance(data, str) and is_source(data)


def _lenient(recordings: Recordings) -> Recordings:
    """A signal can be judged without the screen's measures."""
    return Recordings(recordings, layout=replace(recordings.layout, assume_screen=True))


def _signal(gaze: Gaze, model: "ModelLike", source: str) -> Verdict:
    from streamgaze.analysis.checking.signal import inspect
    from streamgaze.models.own import as_model

    loaded = as_model(model)
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else loaded.name
    report = inspect(gaze, loaded, source=source, model_name=name)
    report.warnings = list(map(worded, report.warnings))
    return Verdict(asdict(report), report.lines(), report.usable)


def _study(recordings: Recordings) -> Verdict:
    from streamgaze.training.inspection import check_study

    study = check_study(recordings)
    return Verdict(study.to_dict(), study.lines(), study.usable)


def _source(url: str, model: "ModelLike", seconds: float, options: dict[str, Any]) -> Verdict:
    from streamgaze.analysis.checking.listening import listen
    from streamgaze.models.own import as_model

    as_model(model)  # a wrong name shows before the wait
    layout = replace(split_options(options)[0], assume_screen=True)
    with open_source(url, layout=layout) as source:
        log.info("Listening to %s for %g s", url, seconds)
        gaze = listen(source, seconds)
    return _signal(gaze, model, source.description)


def _surroundings() -> Verdict:
    from streamgaze.analysis.checking import machine

    versions, device, found = machine.versions(), machine.device(), reachable()
    lines = [
        ", ".join(f"{name} {version}" for name, version in versions.items()),
        f"Compute device: {device}",
        *(["In reach:"] if found else []),
        *(f"  {one.kind:<8} {one.url}  {one.description}" for one in found),
    ]
    gaze = any(one.kind == "gaze" for one in found)
    lines.append(
        "To judge a tracker's signal, run: streamgaze check SOURCE"
        if gaze
        else f"No tracker was found. {NOTHING_FOUND}"
    )
    reach = [one._asdict() for one in found]
    return Verdict({"versions": versions, "device": device, "reachable": reach}, lines)
