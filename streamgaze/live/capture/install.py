"""Putting the plugin where Pupil Capture finds it, and taking it out again."""

import json
import shutil
import sys
from pathlib import Path

import streamgaze
from streamgaze.errors import StreamgazeError

NAME = "streamgaze_capture"
ENVIRONMENT_FILE = "environment.json"


def plugin_folder(given: Path | None = None) -> Path:
    """Capture's ``plugins`` folder, from itself, its settings folder or a checkout of Capture."""
    folder = (given or Path.home() / "pupil_capture_settings").expanduser()
    if (folder / "pupil_src").is_dir():
        folder /= "capture_settings"
    return folder / "plugins" if folder.name.endswith("capture_settings") else folder


def install(folder: Path) -> Path:
    """Copy the plugin into ``folder``, set to run streamgaze with this Python."""
    target = folder / NAME
    uninstall(folder)
    target.mkdir(parents=True)
    # Not resolved: a virtual environment's Python is a link, and must be started as that link.
    environment = {"python": sys.executable}
    (target / ENVIRONMENT_FILE).write_text(json.dumps(environment), encoding="utf-8")
    for module in _source().glob("*.py"):
        shutil.copyfile(module, target / module.name)
    return target


def uninstall(folder: Path) -> bool:
    """Returns whether the plugin was there."""
    target = folder / NAME
    if not target.exists():
        return False
    if not (target / ENVIRONMENT_FILE).is_file():
        raise StreamgazeError(
            f"{target} was not put there by `streamgaze plugin install`, so it is left alone. "
            "Move it away first."
        )
    shutil.rmtree(target)
    return True


def _source() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(streamgaze.__file__).parent
    packed = package / "plugins" / NAME
    return packed if packed.is_dir() else package.parent / "plugins" / NAME
