"""Finding the files that a recording names by their hash."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from streamgaze.errors import StreamgazeError
from streamgaze.models import Model
from streamgaze.reference.file import Reference

Loaded = TypeVar("Loaded", bound=Model | Reference)
_KINDS = {
    "model": ("*.safetensors", "choose another: --model default"),
    "reference": ("*.reference", "do without: --reference none"),
}


def find_named(
    kind: str, load: Callable[[Path], Loaded], settings: Mapping[str, Any], folder: Path
) -> Loaded:
    """The model or reference of a run's ``settings``: where it was, in ``folder``, or here."""
    pattern, otherwise = _KINDS[kind]
    wanted = settings[f"{kind}_sha256"]
    name = Path(str(settings.get(kind, ""))).name
    places = [folder / str(settings.get(f"{kind}_file", name)), folder / name, Path(name)]
    for path in [*places, *sorted(folder.glob(pattern)), *Path().glob(pattern)]:
        with contextlib.suppress(StreamgazeError):
            if (loaded := load(path)).sha256 == wanted:
                return loaded
    raise StreamgazeError(
        f"It was recorded with the {kind} {name} (SHA-256 {wanted[:12]}…), which is neither beside "
        f"it nor in this folder. Give that file with --{kind}, or {otherwise}."
    )
