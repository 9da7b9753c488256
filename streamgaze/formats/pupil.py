"""Pupil Core: the folder that Capture records."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgpack

from streamgaze.devices import Layout, pupil_core
from streamgaze.devices.channels import listing
from streamgaze.devices.pupil_core import MALFORMED, CoreDecoder
from streamgaze.devices.pupil_surface import SurfaceDecoder
from streamgaze.errors import StreamgazeError
from streamgaze.formats import pupil_journal
from streamgaze.formats.pupil_export import UNCALIBRATED, collect, surface_files
from streamgaze.gaze import Entry, Gaze

_SURFACES, _PLUGIN, _ANNOTATIONS = "surfaces.pldata", "streamgaze.pldata", "annotation.pldata"
_Item = TypeVar("_Item")


def is_pldata(start: bytes) -> bool:
    """Whether a file starts as a msgpack pair of a topic and a packed datum."""
    return len(start) > 2 and start[0] == 0x92 and (0xA0 <= start[1] <= 0xBF or start[1] == 0xD9)


def find_surface(folder: Path, name: str | None) -> Path | None:
    """The file with a surface's gaze, if ``name`` or the plugin's run asks for one, or if the
    folder has no other."""
    name = name or pupil_journal.signal(_journal(folder, [])).get("surface")
    exported = surface_files(folder)
    own = any(folder.glob("*.pldata")) or (folder / "gaze_positions.csv").is_file()
    if not (exported or own) or (own and not name):
        return None
    recorded = _surface_names(folder / _SURFACES, name)
    if name in recorded:
        return folder / _SURFACES
    found = [path for known, path in exported if name is None or known == name.replace("/", "")]
    if len(found) == 1:
        return found[0]
    if name and found:
        paths = [path.relative_to(folder).as_posix() for path in found]
        raise StreamgazeError(f"has several exports of {name!r}. Give one of {listing(paths)}.")
    raise _which_surface(name, recorded + [known for known, _ in exported])


def read_native(path: Path, layout: Layout) -> Gaze:
    """A ``gaze.pldata`` or ``surfaces.pldata``, by whatever name, with what lies beside it."""
    warnings: list[str] = []
    topic = next((topic for topic, _ in _pairs(path, [])), "gaze")
    if not topic.startswith(("gaze", "surfaces")):
        raise StreamgazeError(
            f"holds Capture's {topic[:40]!r} data, not gaze. Give the recording's folder."
        )
    lines = list(_journal(path.parent, warnings))
    surface = None
    if topic.startswith("surfaces") or layout.stream:
        path = path if topic.startswith("surfaces") else path.with_name(_SURFACES)
        decoder = _surface_decoder(path, layout, pupil_journal.signal(lines))
        datums = itertools.chain.from_iterable(_each(path, decoder.gaze_in, warnings))
        gaze, surface = _decode(datums, decoder), decoder.name
    else:
        payloads = (payload for _, payload in _pairs(path, warnings))
        as_live = CoreDecoder(pupil_journal.first_samples(lines), pupil_journal.flushes(lines))
        gaze = _decode(payloads, as_live)
    if not len(gaze.time) and not warnings + gaze.warnings:
        raise StreamgazeError(UNCALIBRATED)
    gaze.markers = list(_each(path.with_name(_ANNOTATIONS), pupil_core.annotation, warnings))
    if path.name in ("gaze.pldata", _SURFACES) and len(gaze.time):  # as the plugin had it
        if lines:
            pupil_journal.add_journal(gaze, lines, surface)
        elif not surface:
            _add_early_journal(gaze, path.parent)
    gaze.warnings += warnings
    return gaze


def _journal(folder: Path, warnings: list[str]) -> Iterator[Entry]:
    return _each(folder / _PLUGIN, pupil_journal.line, warnings, "streamgaze.journal")


def _add_early_journal(gaze: Gaze, folder: Path) -> None:
    predictions = list(_each(folder / _PLUGIN, dict, [], "streamgaze.prediction"))
    if not predictions or any("smoothed" in prediction for prediction in predictions[:1]):
        return
    notes = list(_each(folder / _ANNOTATIONS, dict, []))
    try:
        gaze.journal = pupil_journal.journal_from_predictions(gaze.time, predictions, notes)
        gaze.warnings.append("The plugin of version 0.1.0 recorded baselines but no settings.")
    except MALFORMED:
        gaze.warnings.append(f"{_PLUGIN} is damaged, so the plugin's run is left out.")


def _surface_decoder(path: Path, layout: Layout, live: dict[str, str | None]) -> SurfaceDecoder:
    """For the surface that the user names, and else for the one that the plugin read ``live``."""
    name = layout.stream or live.get("surface")
    if name and name == live.get("surface"):
        given = {key: getattr(layout, key) or live.get(key) for key in ("screen", "distance")}
        layout = replace(layout, **given)  # type: ignore[arg-type]
    names = _surface_names(path, name)
    if name not in names and (name or len(names) != 1):
        raise _which_surface(name, names)
    return SurfaceDecoder(name or names[0], layout)


def _surface_names(path: Path, sought: str | None) -> list[str]:
    """The surfaces in a file, as far as the one that is ``sought``."""
    names: dict[str, None] = {}
    for topic, _ in _pairs(path, []):
        names[topic.removeprefix("surfaces.")] = None
        if sought in names:
            break
    return list(names)


def _which_surface(name: str | None, known: list[str]) -> StreamgazeError:
    if not known:
        return StreamgazeError(
            f"has no surface {name!r}, and no other. Define it with Pupil Player's Surface Tracker "
            "and export it, or leave out --stream for gaze relative to the head."
        )
    problem = f"has no surface {name!r}" if name else "holds several surfaces"
    names = ", ".join(map(repr, dict.fromkeys(known)))
    return StreamgazeError(f"{problem}. Choose with --stream from {names}.")


def _decode(datums: Iterator[Any], decoder: CoreDecoder | SurfaceDecoder) -> Gaze:
    batches = iter(lambda: list(itertools.islice(datums, 10_000)), [])
    return collect(map(decoder.push, batches), decoder)


def _each(
    path: Path, make: Callable[[Any], _Item], warnings: list[str], topic: str = ""
) -> Iterator[_Item]:
    """What ``make`` gives for each datum of a ``topic``. Those it cannot read are counted."""
    skipped = 0
    for payload in (payload for own, payload in _pairs(path, warnings) if own.startswith(topic)):
        try:
            yield make(msgpack.unpackb(payload, strict_map_key=False))
        except MALFORMED:
            skipped += 1
    if skipped:
        warnings.append(f"Malformed data skipped in {path.name}: {skipped}.")


def _pairs(path: Path, warnings: list[str]) -> Iterator[tuple[str, bytes]]:
    """Each datum's topic and bytes. A file that is not there has none."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        unpacker = msgpack.Unpacker(file, use_list=False, max_buffer_size=2**24)
        intact = 0
        with suppress(msgpack.UnpackException, *MALFORMED):
            for topic, payload in unpacker:
                yield str(topic), payload
                intact = unpacker.tell()
    if intact < (size := path.stat().st_size):
        warnings.append(f"{path.name} is cut off or damaged: read {intact:,} of {size:,} bytes.")
