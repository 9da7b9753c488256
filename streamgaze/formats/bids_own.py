"""What streamgaze's own BIDS exports hold beside the samples, so that they read back exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.formats import recorded, siblings
from streamgaze.formats.cells import read_csv
from streamgaze.formats.writing import unescaped
from streamgaze.gaze import CLOSED, LEFT_X, Gaze, Marker, Tracker, elapsed_seconds

KEY = "Streamgaze"
"""In an eye's sidecar."""
_EYE = ["x_coordinate", "y_coordinate", "pupil_size"]


def beside_samples(gaze: Gaze, participant: str) -> dict[str, Any]:
    """The value of ``KEY``. It gives away neither another name of the wearer nor a path."""

    def shared(values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        named = {"participant": participant} if values.get("participant") else {}
        kept = (key for key in values if key not in recorded.FILE_KEYS)
        return {key: shared(values[key]) for key in kept} | named

    return {
        "tracker": asdict(gaze.tracker),
        "participant": participant,
        "journal": [recorded.as_line(e._replace(values=shared(e.values))) for e in gaze.journal],
        "breaks": gaze.breaks,
    }


def read(eyes: Sequence[tuple[Path, dict[str, Any]]], events: Path) -> Gaze:
    """The recording whose eyes have these tables and sidecars."""
    try:
        tables = [
            read_csv(path, sep="\t", names=about["Columns"], dtype=float) for path, about in eyes
        ]
        gaze = Gaze(tables[0].timestamp.to_numpy(copy=True), np.full((len(tables[0]), 6), np.nan))
        for table, (_, about) in zip(tables, eyes):
            first = 3 * (about["RecordedEye"] == "right")
            gaze.samples[:, first : first + 3] = table.reindex(columns=_EYE)
        if "eyes_closed" in tables[0]:
            gaze.samples[tables[0].eyes_closed.to_numpy() == 1, LEFT_X] = CLOSED
        own = eyes[0][1][KEY]
        known = {field.name for field in fields(Tracker)}
        gaze.tracker = Tracker(**{k: value for k, value in own["tracker"].items() if k in known})
        gaze.participant, gaze.breaks = own["participant"], list(map(float, own["breaks"]))
        recorded.add_journal(gaze, own["journal"])
    except (ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
        raise StreamgazeError(
            f"was exported by streamgaze, and has been cut or changed since ({error}). Export it "
            f"again, or remove {KEY} from its sidecars to read it as any other."
        ) from None
    gaze.cleaned = True
    gaze.read_as["export"] = "by streamgaze, in degrees and already cleaned"
    if events.is_file():
        with siblings.reading(events):
            _add_events(gaze, events)
    return gaze


def _add_events(gaze: Gaze, path: Path) -> None:
    """Rows that last are labelled stretches, and the others markers."""
    if (sheet := siblings.table(path, "onset", "duration")) is None:
        return
    texts = sheet.locate({name: name for name in ("trial_type", "stream", "label")})
    cells = sheet.read(sheet.locate({"onset": "onset", "duration": "duration"}), texts)
    elapsed = elapsed_seconds(gaze.time)

    def text(name: str, row: int) -> str:
        cell = cells[name][row] if name in cells else ""
        return "" if cell == "n/a" else unescaped(cell)

    for row, (onset, duration) in enumerate(zip(cells["onset"], cells["duration"])):
        if not duration > 0:
            at = float(gaze.time[0] + onset)
            gaze.markers.append(Marker(at, text("trial_type", row), text("stream", row)))
        elif label := text("label", row):
            gaze.labels = np.full(len(elapsed), "", object) if gaze.labels is None else gaze.labels
            gaze.labels[(elapsed > onset - 1e-5) & (elapsed < onset + duration - 1e-5)] = label
