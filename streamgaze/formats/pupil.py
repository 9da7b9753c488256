"""Pupil Core: the folder that Capture records, and the tables that Player exports."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from streamgaze.devices import Layout, pupil_core
from streamgaze.devices.ordering import Rows
from streamgaze.devices.pupil_core import MALFORMED, Decoder, Relay
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import Collector, nearest, stack
from streamgaze.formats.cells import read_csv
from streamgaze.formats.sheet import Cells, Columns, Sheet
from streamgaze.gaze import Floats, Gaze, Marker

UNCALIBRATED = (
    "holds no gaze, as when Pupil Capture records without a calibration. Calibrate before "
    "recording, or calibrate afterwards in Pupil Player and export gaze_positions.csv."
)
_TIME = ("gaze_timestamp", "pupil_timestamp", "timestamp", "world_timestamp")
_NORMALS = [f"gaze_normal{eye}_{axis}" for eye in (0, 1) for axis in "xyz"]
_NORM_POS = ("norm_pos_x", "norm_pos_y")


def is_pldata(start: bytes) -> bool:
    """Whether a file starts as a msgpack pair of a topic and a packed datum."""
    return len(start) > 2 and start[0] == 0x92 and (0xA0 <= start[1] <= 0xBF or start[1] == 0xD9)


def read_native(path: Path) -> Gaze:
    """A ``gaze.pldata``, by whatever name, with the annotations beside it."""
    warnings: list[str] = []
    pairs = _pairs(path, warnings)
    first = list(itertools.islice(pairs, 1))
    if first and not first[0][0].startswith("gaze"):
        raise StreamgazeError(
            f"holds Capture's {first[0][0][:40]!r} data, not gaze. Give the recording's folder."
        )
    if not first and not warnings:
        raise StreamgazeError(UNCALIBRATED)
    markers = []
    annotations = path.with_name("annotation.pldata")
    for _, payload in _pairs(annotations, warnings) if annotations.is_file() else ():
        with suppress(*MALFORMED):
            markers.append(pupil_core.annotation(pupil_core.unpack(payload)))
    decoder = Decoder()
    payloads = (payload for _, payload in itertools.chain(first, pairs))
    batches = iter(lambda: list(itertools.islice(payloads, 10_000)), [])
    gaze = _collect(map(decoder.push, batches), decoder, markers)
    gaze.warnings += warnings
    return gaze


def _pairs(path: Path, warnings: list[str]) -> Iterator[tuple[str, bytes]]:
    with path.open("rb") as file:
        unpacker = msgpack.Unpacker(file, use_list=False, max_buffer_size=2**24)
        intact = 0
        with suppress(msgpack.UnpackException, *MALFORMED):
            for topic, payload in unpacker:
                yield str(topic), payload
                intact = unpacker.tell()
    if intact < (size := path.stat().st_size):
        warnings.append(f"{path.name} is cut off or damaged: read {intact:,} of {size:,} bytes.")


def _collect(blocks: Iterable[Rows], decoder: Decoder | Relay, markers: list[Marker]) -> Gaze:
    collector = Collector()
    for rows in blocks:
        collector.add(*rows)
    collector.add(*decoder.flush())
    return collector.gaze(markers=markers, tracker=decoder.tracker, warnings=decoder.warnings())


def recognises(sheet: Sheet, layout: Layout) -> bool:
    timed = any(sheet.has(name) for name in _TIME)
    return timed and sheet.has("confidence", *_NORM_POS)


def read(sheet: Sheet, layout: Layout) -> Gaze:
    """A ``gaze_positions.csv``, or a table of the LSL relay's channels."""
    if sheet.has("pupil_timestamp") or sheet.has("diameter", "method"):
        raise StreamgazeError("holds pupil positions, not gaze. Give gaze_positions.csv instead.")
    markers = _annotations(sheet.path.with_name("annotations.csv"))
    if not sheet.has("base_data"):
        found = sheet.locate({"time": _TIME} | {label: label for label in Relay.CHANNELS})
        relay, blocks = Relay(list(Relay.CHANNELS)), sheet.blocks(Columns(found, {}))
        rows = (relay.push(b["time"], stack(b, Relay.CHANNELS)) for b in blocks)
        return _collect(rows, relay, markers)
    pupils = _Pupils(sheet.path.with_name("pupil_positions.csv"))
    found = sheet.locate({"time": _TIME} | {n: n for n in ("confidence", *_NORM_POS, *_NORMALS)})
    blocks = sheet.blocks(Columns(found, sheet.locate({"base_data": "base_data"}), unique=True))
    decoder = Decoder()
    gaze = _collect((decoder.push_frames(_frames(b, pupils)) for b in blocks), decoder, markers)
    if not len(gaze.time):
        raise StreamgazeError(UNCALIBRATED)
    return gaze


class _Pupils:
    """Pupil sizes from ``pupil_positions.csv``, which has a 2D and a 3D row for each frame."""

    def __init__(self, path: Path) -> None:
        names = {"time": _TIME, "eye": ("eye_id", "id"), "px": "diameter", "mm": "diameter_3d"}
        sheet = Sheet.find(path, "diameter")
        rows = stack(sheet.read(sheet.locate(names)), names) if sheet else np.empty((0, 4))
        time, eyes, pixels, millimetres = rows.T
        flat = np.isnan(millimetres)
        self._pixels = [(time[at], pixels[at]) for at in (flat & (eyes == e) for e in (0, 1))]
        self._mm = [(time[at], millimetres[at]) for at in (~flat & (eyes == e) for e in (0, 1))]

    def sizes(self, time: Floats, eye: int, flat: Any) -> tuple[Floats, Floats]:
        """Pixels and millimetres, as the datum holds them that gaze was mapped from."""
        pixels = nearest(time, *self._pixels[eye], 1e-6)
        millimetres = nearest(time, *self._mm[eye], 1e-6)
        return pixels, np.where(flat & ~np.isnan(pixels), np.nan, millimetres)


def _frames(block: Cells, pupils: _Pupils) -> Floats:
    time = _base_times(block["base_data"])
    normals = stack(block, _NORMALS).reshape(-1, 2, 3)
    unknown = np.isnan(time).all(axis=1)
    if unknown.any():
        seen = ~np.isnan(normals[unknown, :, 2])
        seen[~seen.any(axis=1)] = True
        time[unknown] = np.where(seen, block["time"][unknown, None], np.nan)
    present = ~np.isnan(time)
    sizes = [pupils.sizes(time[:, eye], eye, np.isnan(normals[:, eye, 2])) for eye in (0, 1)]
    pixels, millimetres = np.transpose(sizes, (1, 2, 0))
    return pupil_core.tabulate(
        time=time,
        confidence=block["confidence"][:, None],
        normals=normals,
        norm_pos=stack(block, _NORM_POS),
        pixels=pixels,
        millimetres=millimetres,
        binocular=present.all(axis=1, keepdims=True),
    )[present]


def _base_times(cells: Any) -> Floats:
    """(n, 2) times of eye 0 and eye 1, from cells such as ``-12.5-0 -12.499-1``."""
    time = np.full((len(cells), 2), np.nan)
    text = " \n".join([*cells, ""]).replace(",", ".").replace("-0 ", " 0 ").replace("-1 ", " 1 ")
    try:
        parts = read_csv(
            io.StringIO("t0 eye0 t1 eye1\n" + text), sep=r"\s+", dtype=float, skip_blank_lines=False
        ).to_numpy()
        for stamps, eyes in (parts[:, :2].T, parts[:, 2:].T):
            for eye in (0, 1):
                np.copyto(time[:, eye], stamps, where=eyes == eye)
    except ValueError:
        raise StreamgazeError(
            "its base_data column is damaged. Export the recording again from Pupil Player."
        ) from None
    return time


def _annotations(path: Path) -> list[Marker]:
    sheet = Sheet.find(path, "timestamp", "label")
    if sheet is None:
        return []
    rows = sheet.read(sheet.locate({"time": "timestamp"}), sheet.locate({"label": "label"}))
    return [
        pupil_core.annotation({"timestamp": time, "label": label})
        for time, label in zip(rows["time"], rows["label"])
    ]
