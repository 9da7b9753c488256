"""The file in which ``--precision`` leaves its settings for a live run."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.files import write_whole
from streamgaze.models import Model, load_model
from streamgaze.models.model import bundled
from streamgaze.paths import free_name
from streamgaze.pipeline.smoothing import Smoothing
from streamgaze.pipeline.triggers import TriggerSettings
from streamgaze.reference.file import Reference
from streamgaze.reference.group import GROUP

_KEY, FORMAT_VERSION = "streamgaze_settings", 1
_PLAIN = ("windows", "step", "smoothing", "trigger", "baseline", "stimulus", "stimulus_marker")


def save_settings(path: Path, settings: Mapping[str, Any], figures: Mapping[str, Any]) -> None:
    """The model and the reference are named relative to the file, so a folder can be moved.

    A reference that has no file gets one beside it.
    """
    model, reference = settings["model"], settings.get("reference")
    if not isinstance(model, Model | str | os.PathLike):
        raise StreamgazeError(
            "A classifier of your own has no file. Pass on the settings in Python."
        )
    loaded = load_model(model)
    named = (
        loaded.name if isinstance(model, Model) or bundled(loaded.sha256) else _from(path, model)
    )
    if isinstance(reference, Reference):
        if (file := reference.path) is None:
            file = path.with_suffix(".reference")
            reference.save(file := free_name(file) if file.exists() else file)
        reference = _from(path, file)
    stored = {_KEY: FORMAT_VERSION, "model": named, "model_sha256": loaded.sha256}
    stored |= {name: settings.get(name) for name in _PLAIN}
    stored |= {"reference": reference, "figures": figures}
    write_whole(path, json.dumps(stored, indent=1, allow_nan=False).encode())


def load_settings(path: str | os.PathLike[str], **given: Any) -> dict[str, Any]:
    """Read the settings that ``--precision`` saved.

    Args:
        path: The file.
        **given: Keywords that overrule it. A ``smoothing`` or ``trigger`` changes only the
            fields that it names. A ``model`` has to be the one that the threshold is for.

    Returns:
        Keywords for ``Monitor`` and ``predict``.
    """
    path = Path(path)
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
        if stored[_KEY] > FORMAT_VERSION:
            raise StreamgazeError(f"{path} is from a later streamgaze. Upgrade this one.")
        settings = {name: stored[name] for name in _PLAIN if stored.get(name) is not None}
        Smoothing(**settings["smoothing"]), TriggerSettings(**settings["trigger"])
        wanted, place = str(stored["model_sha256"]), path.parent / stored["model"]
        if reference := stored["reference"]:
            settings["reference"] = GROUP if reference == GROUP else path.parent / reference
    except StreamgazeError:
        raise
    except (ValueError, LookupError, TypeError):
        raise StreamgazeError(f"{path} is not a file of settings that --precision saved.") from None
    model = given.pop("model", None) or bundled(wanted) or place
    if not place.is_file() and model is place:
        raise StreamgazeError(
            f"{path} is for the model {place}. Put it there, or give it with --model."
        )
    if load_model(model).sha256 != wanted:
        raise StreamgazeError(
            f"The threshold in {path} was chosen for another model, {stored['model']}, and says "
            "nothing about this one. Choose it again with --precision."
        )
    for kind in (Smoothing, TriggerSettings):
        given[kind.KEYWORD] = settings[kind.KEYWORD] | kind.named(given.get(kind.KEYWORD))
    return settings | given | {"model": model}


def _from(path: Path, other: str | os.PathLike[str]) -> str:
    """``other`` as seen from the folder of ``path``; in full if it is on another drive."""
    target, folder = Path(other).absolute(), path.absolute().parent
    return Path(
        os.path.relpath(target, folder) if target.drive == folder.drive else target
    ).as_posix()
