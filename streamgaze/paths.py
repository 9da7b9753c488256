"""File arguments: wildcards on the way in, and nothing lost on the way out."""

import glob
import itertools
from collections.abc import Iterable
from pathlib import Path

from streamgaze.errors import StreamgazeError


def expand(patterns: Iterable[str]) -> list[Path]:
    """Expand the wildcards that the shell left alone, as it does on Windows."""
    paths: list[Path] = []
    for pattern in patterns:
        found = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern))
        if not found:
            raise StreamgazeError(f"{pattern}: no such file. Check the name and the folder.")
        paths += map(Path, found)
    return paths


def free_name(path: Path) -> Path:
    """``path``, or if that exists the first of ``NAME-2``, ``NAME-3`` and so on that does not."""
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def claim(path: str | Path, *, force: bool | None = None) -> Path:
    """Make sure, before any work, that ``path`` can be written and that this loses nothing.

    ``force`` is the value of the command's ``--force``, or None for a recording, which is never
    replaced; nor is one that is in the way.
    """
    path = Path(path)
    existed = path.exists()
    if path.is_file() and force is not None:
        from streamgaze.formats import is_recording

        force = None if is_recording(path) else force
    if path.is_file() and not force:
        remedy = (
            ": a recording is never replaced"
            if force is None
            else ", or pass --force to replace it"
        )
        raise StreamgazeError(f"{path} exists. Use a free name such as {free_name(path)}{remedy}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_fifo():
            path.open("ab").close()
    except OSError as error:
        raise StreamgazeError(
            f"Cannot write {path}: {error.strerror}. Close it if another program has it open, "
            "or choose another place."
        ) from None
    if not existed:
        path.unlink()
    return path
