"""Tell a recording's format from what it holds, never from its name alone."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from streamgaze.devices import Layout
from streamgaze.devices.channels import has_gaze, listing
from streamgaze.devices.cleaning import cleaned
from streamgaze.errors import StreamgazeError
from streamgaze.formats import (
    bids,
    exports,
    eyelink,
    glasses3,
    neon,
    pupil,
    pupil_export,
    smi,
    table,
    tobii,
    xdf,
)
from streamgaze.formats.assembly import checked
from streamgaze.formats.cells import is_number
from streamgaze.formats.pieces import GZIP, open_bytes
from streamgaze.formats.sheet import HEAD_CHARACTERS, HEAD_LINES, NOT_UTF8, Sheet, head
from streamgaze.formats.xdf_chunks import MAGIC
from streamgaze.gaze import Gaze

MAX_FILE_BYTES = 50 * 10**9
FORMATS = (
    "streamgaze reads plain tables, XDF, BIDS, and what the programs of Pupil Labs, EyeLink, "
    "Tobii, SMI, Gazepoint, Varjo, Vive, HoloLens and Project Aria write."
)
_OTHER_KINDS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is a workbook or an archive. Save it as CSV, or unpack it.",
    rb"\x1f\x8b|\xfd7zXZ|BZh\d": "is compressed. Unpack it first.",
    rb"\xff\xfe|\xfe\xff": NOT_UTF8,
}
_TABLE_READERS = (pupil_export, neon, smi, exports, tobii, table)
_LABELLED_READERS = (smi, exports, tobii, table)
"""Those that take a mapping of some columns, such as the label, on top of their own."""
_NEON_FILES = (".raw", ".time", ".dtype")


def read(
    path: str | Path,
    *,
    columns: Mapping[str, str | int] | str | None = None,
    time_unit: str | None = None,
    screen: Sequence[float] | str | None = None,
    distance: float | str | None = None,
    unit: float | str | None = None,
    stream: str | None = None,
    origin: str | None = None,
) -> Gaze:
    """Read a recording in any supported format. Most need no keyword.

    Args:
        path: A file, or a tracker's folder.
        columns: Which column is which, as in ``"time=T,x=GX,y=GY"`` or a dict.
        time_unit: Of a table's time column: s, ms, us, ns or min; or a counter's rate, as in 60Hz.
        screen: As in ``"53x30cm,1920x1080px"``, for gaze on a screen.
        distance: From the eyes to the screen, as in ``"60cm"``.
        unit: Of positions that state none, such as ``"px"``; or the degrees in one unit.
        stream: Which gaze stream, recording or wearer, where there are several.
        origin: Where a screen's coordinates count from: top-left, bottom-left or centre.

    Returns:
        The gaze in degrees, cleaned of glitches, with its markers and labels.
    """
    return read_with(
        path, Layout(columns, time_unit, screen, distance, unit, stream, origin=origin)
    )


def read_with(path: str | Path, layout: Layout) -> Gaze:
    """``read``, with the hints in one object."""
    path = Path(path)
    if not path.exists():
        raise StreamgazeError(f"{path}: no such file or folder. Check the name and the folder.")
    try:
        gaze = _read_folder(path, layout) if path.is_dir() else _read_file(path, layout)
        return checked(gaze) if gaze.cleaned else cleaned(checked(gaze))
    except StreamgazeError as error:
        raise StreamgazeError(f"{path}: {error}") from None
    except OSError as error:
        raise StreamgazeError(f"{error.filename or path}: {error.strerror or error}.") from None
    except MemoryError:
        raise StreamgazeError(f"{path}: too large for this computer's memory. Split it.") from None


def is_study(path: Path) -> bool:
    """Whether this is a list of recordings rather than a recording."""
    return Sheet.find(path, "path", "participant") is not None


def is_recording(path: Path) -> bool:
    """Whether this file holds a participant's data, which nothing may replace."""
    if path.suffix.lower() in (".xdf", ".pldata", ".asc", ".edf", *_NEON_FILES):
        return True
    with path.open("rb") as file:
        start = file.read(1024)
    if (start.startswith((b"{", b"<")) and not glasses3.recognises(head(path))) or start[
        8:10
    ] == b'{"':  # JSON, a page or a model
        return False
    lines = head(path)
    sheets = list(Sheet.candidates(path, lines))
    return (
        start.startswith(MAGIC)
        or bids.is_events(path)
        or any(map(_lies_beside_gaze, sheets[:5]))
        or eyelink.recognises(lines)
        or glasses3.recognises(lines)
        or bids.recognises(path)
        or any(reader.recognises(sheet, Layout()) for sheet in sheets for reader in _TABLE_READERS)
    )


def _lies_beside_gaze(sheet: Sheet) -> bool:
    """Whether these are the markers, blinks or pupils of a Pupil Labs export."""
    return (
        any(name.endswith("timestampns") for name in sheet.index)
        or sheet.has("timestamp", "label", "duration")
        or sheet.has("pupil_timestamp", "eye_id")
    )


def _read_file(path: Path, layout: Layout) -> Gaze:
    if not path.is_file():
        raise StreamgazeError("is not a regular file. Save the data to a file first.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise StreamgazeError(f"is past the limit of {MAX_FILE_BYTES // 10**9} GB. Split it.")
    with path.open("rb") as file:
        start = file.read(1024)
    suffix = path.suffix.lower()
    if start.startswith(MAGIC):
        return xdf.read(path, layout)
    if suffix in _NEON_FILES and neon.is_native(path.parent):
        return neon.read_native(path.parent)
    if pupil.is_pldata(start) or (suffix == ".pldata" and not start):
        return pupil.read_native(path, layout)
    if path.name in (
        "info.json",
        "info.player.json",
        "info.csv",
        "export_info.csv",
        "recording.g3",
    ):
        return _read_folder(path.parent, layout)
    if not start:
        raise StreamgazeError("is empty. Record or copy it again.")
    if suffix == ".xdf":
        raise StreamgazeError(
            "is not an XDF file: it does not start with 'XDF:'. If it holds gaze in another "
            "format, give it that format's extension."
        )
    if start.startswith(b"SR_RESEARCH"):
        return eyelink.read_edf(path, layout)
    if not layout.mapping and bids.claims(path):
        return bids.read(path, layout)
    if start.startswith(GZIP):
        with open_bytes(path) as file:
            start = file.read(1024)
        if start.startswith((MAGIC, b"SR_RESEARCH")):
            raise StreamgazeError("is compressed. Unpack it first.")
    for signature, advice in _OTHER_KINDS.items():
        if re.match(signature, start):
            raise StreamgazeError(advice)
    if b"\0" in start:
        raise StreamgazeError(f"is not a gaze recording. {FORMATS}")
    return _read_text(path, layout)


def _read_text(path: Path, layout: Layout) -> Gaze:
    lines = head(path)
    if not layout.mapping and eyelink.recognises(lines):
        return eyelink.read(path, layout)
    if glasses3.recognises(lines):
        return glasses3.read(path, layout)
    if len(lines) > 1 and all(re.match(r"""\[?\{["']""", line) for line in lines[:2]):
        raise StreamgazeError("holds JSON objects. Save them as a table, with a row a sample.")
    readers: Sequence[ModuleType] = _LABELLED_READERS if layout.mapping else _TABLE_READERS
    # Whoever maps the gaze wants it read as given, whatever maker's the columns look like.
    if has_gaze(dict.fromkeys(layout.mapping, 0)):
        readers = (table,)
    for sheet in Sheet.candidates(path, lines):
        for reader in readers:
            if reader.recognises(sheet, layout):
                return reader.read(sheet, layout)
    cut = len(lines) == HEAD_LINES or sum(map(len, lines)) + len(lines) >= HEAD_CHARACTERS
    limit = f" The header has to be within the first {HEAD_LINES} lines and 128 kB." * cut
    raise StreamgazeError(_why_not_gaze(list(Sheet.candidates(path, lines))) + limit)


def _why_not_gaze(sheets: list[Sheet]) -> str:
    tables = [
        sheet for sheet in sheets if sheet.separator != " " or any(map(is_number, sheet.names))
    ]
    if not tables:
        return f"is not a gaze recording. {FORMATS}"
    header = max(
        tables[:20], key=lambda sheet: sum(bool(n) and not is_number(n) for n in sheet.names)
    )
    if header.has("path", "participant"):
        return (
            "is a study, a list of recordings. Give one of them, or use it with train or evaluate."
        )
    if any(name.startswith("eyeposition") for name in header.index):
        return (
            "has the eyeballs' positions, but not where they look. Export it with the point of "
            "regard or the gaze point."
        )
    if header.has("timestamp", "label", "duration"):
        return "holds Pupil Player's annotations and no gaze. Export gaze_positions.csv beside it."
    if any(name.endswith("timestampns") for name in header.index):
        return "is a part of a Neon or Invisible export that holds no gaze. Give gaze.csv instead."
    if header.has("start_timestamp", "base_data"):
        return "holds Pupil Player's events, not gaze. Give gaze_positions.csv instead."
    names = [""] * len(header.names) if all(map(is_number, header.names)) else header.fields
    return (
        "found no gaze columns. A plain table has time, x, y or time, left_x, left_y, right_x, "
        f"right_y. Map others with --columns, as in time=T,x=GX,y=GY, from {listing(names)}."
    )


def _read_folder(folder: Path, layout: Layout) -> Gaze:
    if neon.is_native(folder):
        return neon.read_native(folder)
    if surface := pupil.find_surface(folder, layout.stream):
        return _read_file(surface, layout)
    gaze = folder / "gaze.pldata"
    if gaze.is_file() and gaze.stat().st_size:
        return _read_file(gaze, layout)
    if (folder / "pupil_data").is_file() and not gaze.is_file():
        raise StreamgazeError("is from Capture 1.7 or older. Open it once in Pupil Player first.")
    core = any(folder.glob("*.pldata")) or (folder / "info.player.json").is_file()
    patterns = [
        "gaze_positions.csv",
        "gaze.csv",
        "gaze_positions.csv.gz",
        "gaze.csv.gz",
        "gazedata.gz",
        "general_eye_gaze.csv",
    ]
    if core:
        patterns += ["offline_data/gaze-mappings/*.pldata", "exports/*/gaze_positions.csv"]
    for pattern in [*patterns, *([] if core else ["*/gaze.csv", "*/gaze.pldata", "*"])]:
        found = sorted(path for path in folder.glob(pattern) if _may_hold_gaze(path, pattern))
        if pattern == "*":
            converted = {path.with_suffix(".edf") for path in found if path.suffix == ".asc"}
            found = bids.recordings(folder) or [path for path in found if path not in converted]
        if len(found) > 1:
            names = [path.relative_to(folder).as_posix() for path in found]
            raise StreamgazeError(f"holds several recordings. Give one of {listing(names)}.")
        if found:
            try:
                return _read_file(found[0], layout)
            except StreamgazeError as error:
                raise StreamgazeError(f"{found[0].relative_to(folder)}: {error}") from None
    raise StreamgazeError(
        pupil_export.UNCALIBRATED if core else f"holds no gaze recording. {FORMATS}"
    )


def _may_hold_gaze(path: Path, pattern: str) -> bool:
    """Whether a folder's file is worth reading, where its name was not enough to tell."""
    if pattern != "*":
        return path.is_file()
    sibling = re.match(
        r"\.|(export_)?info|readme|licen|blinks|fixations|saccades|events|3d_eye|pupil_pos|imu|world",
        path.name.lower(),
    )
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    known = suffix in (".xdf", ".asc", ".edf", ".csv", ".tsv", ".txt", ".gazedata")
    return known and path.is_file() and not (sibling and path.suffix.lower() != ".xdf")
