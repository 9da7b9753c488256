"""A growing file that loses nothing to a full disk or to being deleted, if any place has room."""

import contextlib
import logging
import os
import shutil
import tempfile
from collections import deque
from pathlib import Path
from time import monotonic
from typing import BinaryIO

from streamgaze.errors import StreamgazeError
from streamgaze.paths import free_name

log = logging.getLogger(__name__)

MAX_UNWRITTEN = 200_000_000
"""Bytes kept in memory while the disk is full: over four hours of one 200 Hz source."""
_SYNC = 5.0
"""Seconds after which what was written is forced onto the disk, against a power cut."""


class DurableFile:
    """Each piece reaches the operating system whole or not at all, so the file always opens.

    What cannot be written waits in memory. When that is full, or at the end, the whole file moves
    to another place. One thread at a time may use it.
    """

    def __init__(self, path: Path, *, replace: bool = False) -> None:
        self.path = self._asked_for = path
        self.problem: str | None = None
        """Why the file is not being written, or None."""
        self.size = 0
        self._file: BinaryIO = path.open("w+b" if replace else "x+b", buffering=0)
        self._where = path.absolute()
        self._unwritten: deque[bytes] = deque()
        self._unwritten_size = 0
        self._overflowed = False
        self._written_at = self._synced_at = monotonic()

    def write(self, piece: bytes = b"", *, sync: bool = False) -> None:
        """Append ``piece``, after any that are waiting. ``sync`` forces all onto the disk now."""
        if self._unwritten_size > MAX_UNWRITTEN and not (self._overflowed or self._move()):
            self._overflowed = True
        if piece and self._unwritten_size <= MAX_UNWRITTEN:
            self._unwritten.append(piece)
            self._unwritten_size += len(piece)
        try:
            self._restore()
            while self._unwritten:
                self._append(self._file, self.size, self._unwritten[0])
                self.size += len(self._unwritten[0])
                self._unwritten_size -= len(self._unwritten.popleft())
            if sync or monotonic() - self._synced_at > _SYNC:
                self._synced_at = monotonic()
                os.fsync(self._file.fileno())
        except OSError as error:
            self._report(
                f"Cannot write {self.path}: {error.strerror}. Free some space now: what comes "
                "meanwhile is kept in memory, and written as soon as there is room."
            )
        else:
            self._written_at = monotonic()
            self._report(None)

    def close(self) -> None:
        """Raises unless the file is whole and where it was asked for."""
        self.write(sync=True)
        failed = bool(self.problem) and not self._move()
        self._file.close()
        if failed or self._overflowed:
            what = f"its last {monotonic() - self._written_at:.0f} s" if failed else "a stretch"
            raise StreamgazeError(
                f"{self.path} lacks {what}, because the disk was full or could not be written. "
                "The rest of it opens as usual. Free some space before the next recording."
            )
        if self.path != self._asked_for:
            raise StreamgazeError(
                f"{self._asked_for} could not be written to its end. Nothing is lost: the whole "
                f"file is at {self.path}. Move it to a safe place."
            )

    def discard(self) -> None:
        self._file.close()
        self._where.unlink(missing_ok=True)

    @staticmethod
    def _append(file: BinaryIO, at: int, piece: bytes) -> None:
        try:
            file.seek(at)
            written = 0
            while written < len(piece):
                written += file.write(piece[written:])
        except OSError:
            with contextlib.suppress(OSError):
                file.truncate(at)
            raise

    def _restore(self) -> None:
        """If the file was deleted or replaced, write it anew from the handle that is still open."""
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(self._where.stat(), os.fstat(self._file.fileno())):
                return
        self._where.parent.mkdir(parents=True, exist_ok=True)
        self._copy_to(free_name(self._where) if self._where.exists() else self._where)
        log.warning("%s was removed while in use, and is written again.", self._asked_for)

    def _move(self) -> bool:
        for folder in (Path.home, tempfile.gettempdir, Path.cwd):
            with contextlib.suppress(OSError, RuntimeError):
                private = Path(tempfile.mkdtemp(prefix="streamgaze-rescued-", dir=str(folder())))
                try:
                    self._copy_to(private / self.path.name)
                except OSError:
                    shutil.rmtree(private)
                    raise
                return True
        return False

    def _copy_to(self, path: Path) -> None:
        """Go on in a new file, which gets all that was written and all that waits."""
        copy, size = path.open("x+b", buffering=0), 0
        try:
            self._file.seek(0)
            while size < self.size and (block := self._file.read(min(2**20, self.size - size))):
                self._append(copy, size, block)
                size += len(block)
            for piece in self._unwritten:
                self._append(copy, size, piece)
                size += len(piece)
        except OSError:
            copy.close()
            path.unlink()
            raise
        self._file.close()
        self.path = self.path if path == self._where else path
        self._file, self._where, self.size, self._unwritten_size = copy, path, size, 0
        self._unwritten.clear()

    def _report(self, problem: str | None) -> None:
        if problem and not self.problem:
            log.error("%s", problem)
        elif self.problem and not problem:
            log.warning("%s is being written again.", self.path)
        self.problem = problem
