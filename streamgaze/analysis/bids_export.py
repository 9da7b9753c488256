"""Gaze, eye events and predictions as a BIDS 1.11 data set, for sharing."""

import gzip
import json
import os
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from streamgaze import __version__
from streamgaze.analysis.eye_events.listing import find_events
from streamgaze.analysis.prediction_table import Predicting, Run
from streamgaze.analysis.tables import Context, as_frame
from streamgaze.errors import StreamgazeError
from streamgaze.formats import bids_own
from streamgaze.formats.writing import escaped
from streamgaze.gaze import CLOSED_BITS, LEFT_X, RIGHT_X, Gaze
from streamgaze.labels import experiment_markers, sample_interval
from streamgaze.models.own import ModelLike
from streamgaze.recordings import Data
from streamgaze.text import printable

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from streamgaze.analysis.prediction_table import PredictOptions

BIDS_VERSION = "1.11.1"
DERIVED = Path("derivatives", "streamgaze")
_DESCRIPTION = "dataset_description.json"
_README = """\
# {name}

Eye tracking, exported by streamgaze {version}. Positions are degrees of visual angle from straight
ahead, positive right and up.

- `*_physio.tsv.gz`: the samples of one eye, or of one gaze point for both.
- `*_physioevents.tsv.gz`: fixations, saccades and blinks, found in the mean of the eyes.
- `*_events.tsv`: the experiment's markers and labelled stretches.
- `derivatives/streamgaze`: predictions of attention.
"""
_DEGREES = {"Units": "deg"}
_EYE_EVENT_COLUMNS = {
    "onset": {"Description": "The start, on the clock of the timestamp column.", "Units": "s"},
    "duration": {"Description": "How long it lasted.", "Units": "s"},
    "trial_type": {"Description": "fixation, saccade or blink."},
    "x": {"Description": "A fixation's mean position or a saccade's landing, right.", **_DEGREES},
    "y": {"Description": "A fixation's mean position or a saccade's landing, up.", **_DEGREES},
    "amplitude": {"Description": "Of a saccade, from its start to its end.", **_DEGREES},
    "peak_velocity": {"Description": "Of a saccade.", "Units": "deg/s"},
    "drift": {"Description": "The speed of the gaze during a fixation.", "Units": "deg/s"},
}
_EVENT_COLUMNS = {
    "trial_type": "A marker's text, or a stretch's condition.",
    "stream": "The stream that a marker came on.",
    "label": "The class of a labelled stretch.",
    "task": "The task during a stretch.",
}
_RESERVED = ("onset", "duration", "trial_type", "stream", "response_time", "stim_file", "channel")
"""Columns of an events file whose meaning is fixed."""
_PREDICTION_COLUMNS = {
    "time": "The window's end, on the tracker's clock, in seconds.",
    "status": "ok, or unknown if the window could not be classified.",
    "reason": "Why the window could not be classified.",
    "label": "The likeliest class of this window alone.",
    "state": "The class after smoothing over the windows so far.",
    "quality": "The share of the window with a gaze position.",
    "trigger": "The state that the trigger was in after this window.",
    "cue": "True where the trigger switched to the cued class, so that an experiment may act.",
    "smoothed": "The running mean of the last class's probability, which decides the state.",
    "basis": "What the answer rests on: own for the wearer's gaze, reference for others' too.",
    "stimulus": "The stimulus that was playing.",
    "mismatch": "Why the reference was not used, though a stimulus was playing.",
    "baseline": "True if the window was read against a baseline of the wearer.",
    "unfamiliar": "True if recent gaze was unlike the training data, with no baseline.",
}


def export_bids(
    data: Data,
    folder: str | os.PathLike[str],
    model: ModelLike | None = None,
    windows: float | Iterable[float] | None = None,
    *,
    task: str = "gaze",
    **options: "Unpack[PredictOptions]",
) -> list[Path]:
    """Write recordings as BIDS eye-tracking data, with their eye events and predictions.

    Nothing is written unless every recording can be, and no participant's files are replaced.

    Args:
        data: A recording's path, a ``Gaze``, several of them, or a study.
        folder: A new or empty folder, or an earlier export to add participants to.
        model: As for ``predict``.
        windows: As for ``predict``.
        task: The name in the files, for recordings whose study rows do not share one ``task``.
        **options: As for ``predict``.

    Returns:
        For each recording, the file that ``read`` takes.
    """
    folder, job = Path(folder), Predicting(data, model, windows, **options)
    if job.labels_whole:
        raise StreamgazeError("This model labels whole recordings. Export with a model of windows.")
    if folder.exists() and not (folder / _DESCRIPTION).is_file() and any(folder.iterdir()):
        raise StreamgazeError(f"{folder} holds other files. Choose a new folder for the data set.")
    folder.mkdir(parents=True, exist_ok=True)
    people: dict[str, str] = {}
    runs: Counter[str] = Counter()
    written = []
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as staging:
        for run in map(job.run, job.recordings.listed):
            context = run.context
            subject = _subject(context, people, folder)
            tasks = {row.task for row in context.recording.rows}
            name = (tasks.pop() if len(tasks) == 1 else "") or task
            stem = f"{subject}_task-{_label(name, 'task')}"
            runs[stem.casefold()] += 1
            stem = Path(subject, "beh", f"{stem}_run-{runs[stem.casefold()]}").as_posix()
            written.append(
                folder / _write_gaze(Path(staging), stem, run.gaze, name, people[subject])
            )
            _write_markers(Path(staging, f"{stem}_events"), context, name)
            _write_predictions(Path(staging, DERIVED, f"{stem}_desc-attention_events"), run)
        (folder / DERIVED).mkdir(parents=True, exist_ok=True)
        for subject in people:
            for place in (Path(subject), DERIVED / subject):
                Path(staging, place).rename(folder / place)
    _describe(folder, list(people))
    return written


def _label(text: str, kind: str) -> str:
    """BIDS names hold only plain letters and digits."""
    label = re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", text.removeprefix("sub-")))
    if not 0 < len(label) <= 60:
        raise StreamgazeError(
            f"BIDS cannot name the {kind} {text!r}. Use 1 to 60 letters from A to Z, or digits."
        )
    return label


def _subject(context: Context, people: dict[str, str], folder: Path) -> str:
    who, *others = dict.fromkeys(row.participant for row in context.recording.rows)
    if others:
        raise StreamgazeError(
            f"{context.recording.name} is listed for {who} and {others[0]}, and in BIDS a file is "
            "one person's. Split it."
        )
    subject = f"sub-{_label(who, 'participant')}"
    twins = [name for key, name in people.items() if key.lower() == subject.lower() and name != who]
    if twins:
        raise StreamgazeError(f"{twins[0]} and {who} would both be {subject}. Rename one.")
    if (folder / subject).exists() or (folder / DERIVED / subject).exists():
        raise StreamgazeError(
            f"{folder} already holds {subject}, and a recording is never replaced. Export all of "
            "a participant's recordings together, to a new folder."
        )
    people[subject] = who
    return subject


def _write_gaze(root: Path, stem: str, gaze: Gaze, task: str, participant: str) -> str:
    """A file for each eye, and the eye events beside the first. Returns the first's name."""
    eyes = {"cyclopean" if gaze.tracker.combined else "left": LEFT_X, "right": RIGHT_X}
    seen = {eye: at for eye, at in eyes.items() if np.isfinite(gaze.samples[:, at : at + 3]).any()}
    for number, (eye, at) in enumerate((seen or {"left": LEFT_X}).items(), 1):
        table = pd.DataFrame(gaze.samples[:, at : at + 3], columns=list(_sample_columns(gaze))[1:4])
        table.insert(0, "timestamp", gaze.time)
        if table.pupil_size.isna().all():
            del table["pupil_size"]
        if number == 1 and (closed := gaze.samples[:, LEFT_X].view(np.int64) == CLOSED_BITS).any():
            table["eyes_closed"] = closed.astype(int)
        sidecar = _physio_sidecar(gaze, eye, task, list(table))
        sidecar[bids_own.KEY] = bids_own.beside_samples(gaze, participant)
        _write(root / f"{stem}_recording-eye{number}_physio", table, sidecar, continuous=True)
    try:
        found = pd.DataFrame(find_events(gaze)).rename(columns={"start": "onset"})
    except StreamgazeError:  # too slow a tracker has no events, but its samples can be shared
        found = pd.DataFrame()
    if len(found):
        table = found.assign(trial_type=found.kind)[list(_EYE_EVENT_COLUMNS)]
        sidecar = {
            "Description": f"Eye events in the mean of the eyes, by streamgaze {__version__}.",
            "Columns": list(table),
            "OnsetSource": "timestamp",
            **_EYE_EVENT_COLUMNS,
        }
        _write(root / f"{stem}_recording-eye1_physioevents", table, sidecar, continuous=True)
    return f"{stem}_recording-eye1_physio.tsv.gz"


def _sample_columns(gaze: Gaze) -> dict[str, dict[str, str]]:
    pupil = "Pupil diameter." if gaze.tracker.pupil_mm else "Pupil diameter or area, as tracked."
    return {
        "timestamp": {"Description": "The time on the tracker's clock.", "Units": "s"},
        "x_coordinate": {"Description": "From straight ahead, positive right.", **_DEGREES},
        "y_coordinate": {"Description": "From straight ahead, positive up.", **_DEGREES},
        "pupil_size": {
            "Description": pupil,
            "Units": "mm" if gaze.tracker.pupil_mm else "arbitrary",
        },
        "eyes_closed": {"Description": "1 where the tracker showed that both eyes were shut."},
    }


def _physio_sidecar(gaze: Gaze, eye: str, task: str, columns: list[str]) -> dict[str, Any]:
    tracker, interval = gaze.tracker, sample_interval(gaze.time)
    return {
        "TaskName": task,
        "PhysioType": "eyetrack",
        "RecordedEye": eye,
        "SamplingFrequency": round(1 / interval, 3) if interval > 0 else 1,
        "StartTime": 0,
        "SampleCoordinateSystem": "eye-in-head" if tracker.head_mounted else "custom",
        "SampleCoordinateSystemDescription": "Degrees from straight ahead, right and up.",
        **({"ManufacturersModelName": tracker.name} if tracker.name != "unknown" else {}),
        "Columns": columns,
        **{name: _sample_columns(gaze)[name] for name in columns},
    }


def _write_markers(stem: Path, context: Context, task: str) -> None:
    gaze = context.recording.gaze
    elapsed, interval = context.elapsed, context.interval
    rows: list[dict[str, Any]] = [
        {"onset": at - gaze.time[0], "duration": 0, "trial_type": text, "stream": stream or None}
        for at, text, stream in experiment_markers(gaze)
    ]
    for samples, facts in context.stretches():
        onset, last = elapsed[samples.start], elapsed[samples.stop - 1]
        own = {
            f"study_{name}" if name in _RESERVED else name: value
            for name, value in facts.items()
            if name not in ("participant", "condition")
        }
        times = {"onset": onset, "duration": last + interval - onset}
        rows.append({**times, "trial_type": facts["condition"], **own})
    if rows:
        table = pd.DataFrame(rows).sort_values("onset", kind="stable").dropna(axis=1, how="all")
        described = {
            name: {"Description": _EVENT_COLUMNS.get(name, "A column of the study's own.")}
            for name in table.columns[2:]
        }
        _write(stem, table.round({"onset": 6, "duration": 6}), {"TaskName": task, **described})


def _write_predictions(stem: Path, run: Run) -> None:
    table = as_frame([run.columns(made, all_rows=True) for made in run.slices()])
    assert run.rerun is not None
    chances = {name: f"The probability of {name[2:]}." for name in table if name[:2] == "p_"}
    described = _PREDICTION_COLUMNS | chances
    spans = {"onset": (table.elapsed - table.window).round(6), "duration": table.window}
    table = pd.DataFrame(spans).join(table[list(described)]).sort_values("onset", kind="stable")
    sidecar = {name: {"Description": text} for name, text in described.items()}
    _write(
        stem,
        table,
        {
            "Description": "A row for each window.",
            "Settings": run.rerun.pipeline.settings,
            **sidecar,
        },
    )


def _describe(folder: Path, subjects: list[str]) -> None:
    """Descriptions that are there may have been added to, and stay."""
    name, maker = folder.resolve().name, [{"Name": "streamgaze", "Version": __version__}]
    for place, kind in ((folder, "raw"), (folder / DERIVED, "derivative")):
        if not (place / _DESCRIPTION).exists():
            facts = {"Name": name, "BIDSVersion": BIDS_VERSION, "DatasetType": kind}
            _write_json(place / _DESCRIPTION, facts | {"GeneratedBy": maker})
        if not any(place.glob("README*")):
            text = _README.format(name=name, version=__version__)
            (place / "README.md").write_text(text, encoding="utf-8")
    listing = folder / "participants.tsv"
    lines = listing.read_text("utf-8").splitlines() if listing.exists() else ["participant_id"]
    lines += [subject + "\tn/a" * lines[0].count("\t") for subject in subjects]
    listing.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="")


def _write(
    stem: Path, table: pd.DataFrame, sidecar: dict[str, Any], continuous: bool = False
) -> None:
    """A table and its sidecar. A continuous one is compressed, and has no header."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    _write_json(stem.with_suffix(".json"), sidecar)
    with ExitStack() as opened:
        file: Any = opened.enter_context(
            stem.with_suffix(".tsv.gz" if continuous else ".tsv").open("wb")
        )
        if continuous:  # with neither a name nor a time in its header
            file = opened.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        escaped(table, printable).to_csv(
            file, sep="\t", na_rep="n/a", header=not continuous, index=False, lineterminator="\n"
        )


def _write_json(path: Path, values: dict[str, Any]) -> None:
    path.write_text(json.dumps(values, indent=2, allow_nan=False) + "\n", encoding="utf-8")
