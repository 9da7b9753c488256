"""Writing a file so that a failure on the way loses nothing."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """An old file at ``path`` stays whole until the new one is."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
