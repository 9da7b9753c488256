"""File arguments: wildcards on the way in, and nothing lost on the way out."""

import contextlib
import glob
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from streamgaze.errors import StreamgazeError

BASELINE_SUFFIX = ".baseline.json"
"""Of the file that keeps a run's baselines beside its predictions."""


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


def claim_results(
    results: Sequence[str | os.PathLike[str] | None], force: bool, keep: Sequence[Any] = ()
) -> None:
    """Claim each result's path. Even ``--force`` does not let one take a path in ``keep``."""
    taken = {Path(path).resolve() for path in keep if isinstance(path, str | Path)}
    for path in results:
        if path is not None and path != "-":
            for written in (path, os.fspath(path) + BASELINE_SUFFIX):
                if Path(written).resolve() in taken:
                    raise StreamgazeError(
                        f"{written} is named twice. Give each result a file of its own."
                    )
            taken.add(claim(Path(path), force=force).resolve())


@contextlib.contextmanager
def open_result(path: str) -> Iterator[TextIO]:
    """``-`` is standard output. A failure before the first line leaves no empty file behind."""
    if path == "-":
        yield sys.stdout
        return
    try:
        with open(path, "w", encoding="utf-8", newline="") as file:
            yield file
    except BaseException as error:
        if Path(path).is_file() and not Path(path).stat().st_size:
            Path(path).unlink()
        if isinstance(error, OSError) and not error.filename:
            error.filename = path
        raise
