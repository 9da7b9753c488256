"""The files that lie beside a recording's gaze. One that is there is read, or reported."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from streamgaze.errors import StreamgazeError
from streamgaze.formats.sheet import NOT_UTF8, Sheet, head


def beside(folder: Path, name: str) -> Path | None:
    """The file of this name in any letter case, or its ``.gz``; None if there is neither."""
    files = {path.name.lower(): path for path in folder.iterdir()}
    return folder / name if (folder / name).exists() else files.get(name, files.get(name + ".gz"))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name this sibling in any ``StreamgazeError``, and say how to go on without it."""
    try:
        yield
    except StreamgazeError as error:
        raise StreamgazeError(
            f"{path.name}: {error} To read the gaze without that file, move it elsewhere."
        ) from None


def table(path: Path, *needed: str) -> Sheet | None:
    """The sibling's table; None for a blank file, which some programs write for no rows."""
    if sheet := Sheet.find(path, *needed):
        return sheet
    text = "".join(head(path))
    if "\0" in text:
        raise StreamgazeError(NOT_UTF8)
    if text.strip():
        raise StreamgazeError(f"has no header with {' and '.join(map(repr, needed))}.")
    return None
