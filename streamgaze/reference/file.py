"""The reference file: safetensors with JSON metadata. It runs no code and holds no names."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from streamgaze import __version__
from streamgaze.errors import StreamgazeError
from streamgaze.files import write_whole
from streamgaze.gaze import MAX_ANGLE, Floats
from streamgaze.reference.measuring.frames import RATE

FORMAT_VERSION = 1
MIN_VIEWERS = 3
MAX_VIEWERS = 500
MAX_SECONDS = 6 * 3600
MAX_BYTES = 2_000_000_000
_KEY = "streamgaze reference"


class Stimulus(NamedTuple):
    """Where a group looked while one thing was shown."""

    frames: NDArray[np.float32]
    """(frames, viewers, 2) degrees at ten frames a second. NaN is missing."""
    tags: tuple[str, ...]
    """For each viewer, a salted hash of their name: it keeps them out of their own reference."""

    @property
    def seconds(self) -> float:
        return len(self.frames) / RATE

    def among(self, viewers: Sequence[int]) -> "Stimulus":
        """The same stimulus with only these viewers, by number."""
        return Stimulus(self.frames[:, list(viewers)], tuple(self.tags[k] for k in viewers))


@dataclass(eq=False)
class Reference:
    """Attentive viewers' gaze at any number of stimuli. ``load_reference`` reads one."""

    stimuli: dict[str, Stimulus] = field(repr=False)
    salt: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)
    path: Path | None = None
    """The file that it was read from."""

    @classmethod
    def from_viewers(cls, viewers: Mapping[str, Sequence[tuple[str, Floats]]]) -> "Reference":
        """From each stimulus's viewers, as pairs of a name and (frames, 2) degrees."""
        reference = cls({})
        for name, theirs in viewers.items():
            longest = max(len(frames) for _, frames in theirs)
            together = np.full((longest, len(theirs), 2), np.nan, np.float32)
            for k, (_, frames) in enumerate(theirs):
                together[: len(frames), k] = frames
            tags = tuple(reference.tag(person) for person, _ in theirs)
            reference.stimuli[name] = Stimulus(together, tags)
        return reference

    @cached_property
    def sha256(self) -> str:
        """The hash of the reference's file."""
        return hashlib.sha256(self._bytes()).hexdigest()

    def find(self, name: str) -> str:
        """The stimulus that ``name`` means, whatever its letter case."""
        for known in self.stimuli:
            if known.casefold() == str(name).strip().casefold():
                return known
        known = ", ".join(map(repr, list(self.stimuli)[:12]))
        raise StreamgazeError(f"The reference has no stimulus {name!r}. It has {known}.")

    def tag(self, participant: str) -> str:
        """The salted hash that stands for this person among a stimulus's ``tags``."""
        return _tag(participant.strip().casefold(), self.salt)

    def without(self, participants: Iterable[str]) -> "Reference":
        """The same reference, less these people if they are in it."""
        tags, stimuli = set(map(self.tag, participants)), dict(self.stimuli)
        for name, stimulus in stimuli.items():
            if tags & set(stimulus.tags):
                others = [k for k, tag in enumerate(stimulus.tags) if tag not in tags]
                stimuli[name] = stimulus.among(others)
        return replace(self, stimuli=stimuli)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file. An old one stays whole until the new one is."""
        write_whole(Path(path), self._bytes())

    def _bytes(self) -> bytes:
        stimuli = [{"name": name, "tags": each.tags} for name, each in self.stimuli.items()]
        header = {
            "format": FORMAT_VERSION,
            "written_by": __version__,
            "salt": self.salt,
            "stimuli": stimuli,
        }
        tensors = {
            str(k): np.ascontiguousarray(stimulus.frames)
            for k, stimulus in enumerate(self.stimuli.values())
        }
        return safetensors.numpy.save(tensors, {_KEY: json.dumps(header)})


def load_reference(reference: "str | os.PathLike[str] | Reference") -> Reference:
    """Read other viewers' gaze, for the ``reference`` of ``predict``, ``Pipeline`` or ``Monitor``.

    Args:
        reference: A file from `streamgaze reference` or ``Reference.save``. A ``Reference`` is
            returned as it is.
    """
    if isinstance(reference, Reference):
        return reference
    path, remedy = Path(reference), "Make one with `streamgaze reference STUDY --out FILE`."
    if not path.is_file():
        raise StreamgazeError(f"There is no reference file at {path}. {remedy}")
    if path.stat().st_size > MAX_BYTES:
        raise StreamgazeError(f"{path} is over the limit of 2 GB for a reference. {remedy}")
    try:
        loaded = _read(path)
    except StreamgazeError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError):
        raise StreamgazeError(
            f"{path} is not a streamgaze reference, or is damaged. {remedy}"
        ) from None
    loaded.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return loaded


def _read(path: Path) -> Reference:
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()[_KEY])
        if header["format"] > FORMAT_VERSION:
            raise StreamgazeError(
                f"{path} was written by streamgaze {header['written_by']}, in a form that "
                f"{__version__} does not know. Upgrade streamgaze."
            )
        stimuli = {
            str(each["name"]): Stimulus(file.get_tensor(str(k)), tuple(map(str, each["tags"])))
            for k, each in enumerate(header["stimuli"])
        }
    for frames, tags in stimuli.values():
        if frames.shape[1:] != (len(tags), 2) or len(tags) > MAX_VIEWERS:
            raise ValueError("frames and viewers do not agree")
        frames[~(np.abs(frames) <= MAX_ANGLE).all(axis=2)] = np.nan
    return Reference(stimuli, str(header["salt"]), path.resolve())


@cache
def _tag(name: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", name.encode(), salt.encode(), 10_000, 8).hex()
