"""Putting the plugin where Pupil Capture finds it, and taking it out again."""

import contextlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import streamgaze
from streamgaze.errors import StreamgazeError

NAME = "streamgaze_capture"
ENVIRONMENT_FILE = "environment.json"
_COMPILED = "__pycache__"


def plugin_folder(given: Path | None = None) -> Path:
    """Capture's ``plugins`` folder, from itself, its settings folder or a checkout of Capture."""
    folder = (given or Path.home() / "pupil_capture_settings").expanduser()
    if (folder / "pupil_src").is_dir():
        folder /= "capture_settings"
    return folder / "plugins" if folder.name.endswith("capture_settings") else folder


def install(folder: Path) -> Path:
    """Copy the plugin into ``folder``, set to run streamgaze with this Python."""
    target = folder / NAME
    with _explained(folder):
        uninstall(folder)
        # Made now, so that this user can remove what a Capture that runs as root compiles into it.
        (target / _COMPILED).mkdir(parents=True, exist_ok=True)
        # Not resolved: a virtual environment's Python is a link, and must be started as that link.
        environment = {"python": sys.executable}
        (target / ENVIRONMENT_FILE).write_text(json.dumps(environment), encoding="utf-8")
        for module in _source().glob("*.py"):
            shutil.copyfile(module, target / module.name)
    return target


def uninstall(folder: Path) -> bool:
    """Returns whether the plugin was there. Compiled files that root owns stay, and do no harm."""
    target = folder / NAME
    with _explained(folder):
        if not target.exists():
            return False
        names = {path.name for path in target.iterdir()} - {_COMPILED}
        modules = {module.name for module in _source().glob("*.py")}
        if ENVIRONMENT_FILE not in names and (target.is_symlink() or not names <= modules):
            raise StreamgazeError(
                f"{target} was not put there by `streamgaze plugin install`, so it is left alone. "
                "Move it away first."
            )
        for module in target.glob("*.py"):
            module.unlink()
    shutil.rmtree(target, ignore_errors=True)
    return bool(names)


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        if os.name != "posix":
            raise
        owned = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        ours = any(path.name.endswith("capture_settings") for path in (owned, owned.parent))
        command = f'sudo chown -R "$USER" {shlex.quote(str(owned))}'
        raise StreamgazeError(
            f"You may not write to {owned}. "
            + (
                "Root owns it once Capture has run under sudo, as it does on macOS 12 and later. "
                f"Run `{command}`, then this command again."
                if ours
                else "Give Capture's own settings folder with --dir."
            )
        ) from None


def _source() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(streamgaze.__file__).parent
    packed = package / "plugins" / NAME
    return packed if packed.is_dir() else package.parent / "plugins" / NAME
