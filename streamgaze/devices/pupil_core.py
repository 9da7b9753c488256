"""Pupil Core: gaze datums to samples, for the socket, the LSL relay and the files alike.

Capture pairs each eye frame twice and lets a weak eye's frames overtake the other's. So gaze is
first taken apart into eye frames, which are put in order, freed of repeats, and paired again into
one sample for each camera frame.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgpack
import numpy as np

from streamgaze.devices.geometry import pinhole, vector_degrees
from streamgaze.devices.ordering import Ordering, Rows, join
from streamgaze.gaze import MAX_STEP_BACK, PUPIL_RANGE_MM, Floats, Marker, Tracker, mask_impossible

MIN_CONFIDENCE = 0.6
"""Below this an eye counts as lost, as it does in Capture."""
HORIZON_FRAMES = 12
"""Capture queues an eye for up to 10 frames; two more cover the other camera's phase."""
MIN_HORIZON = 0.1
MAX_PAIR_GAP = 0.04
"""Seconds between two eyes' frames beyond which they are not one sample."""
SCENE_SIZE = (1280, 720)
SCENE_CAMERA = pinhole(794.3, 793.5, 640, 360, [-0.376, 0.164, 0, 0, 0.033, 0.082, -0.082, 0.145])
"""The wide-angle scene camera at its default resolution, for gaze from a 2D calibration."""

FRAME = ("time", "eye", "confidence", "x", "y", "z", "pupil", "mm", "shared")
"""An eye frame. Eye 0 is the right one. (x, y, z) is its gaze normal, or ``norm_pos`` with z NaN.
``mm`` is 1 for a pupil in millimetres, and ``shared`` 1 where the position is both eyes'."""
TIME, EYE, CONFIDENCE, X, Y, Z, PUPIL, MM, SHARED = range(len(FRAME))

NAN = float("nan")
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)
"""What a datum of the wrong shape raises."""


def unpack(payload: bytes) -> Any:
    """A datum from its bytes. Old versions use integer keys, and Player nests packed datums."""
    return msgpack.unpackb(payload, strict_map_key=False, use_list=False)


def annotation(datum: Mapping[str, Any]) -> Marker:
    """The marker for one of Capture's annotations."""
    label = str(datum["label"])
    return Marker(float(datum["timestamp"]), label, "annotations")


def _frames(datum: Mapping[str, Any]) -> Iterator[tuple[float, ...]]:
    bases = [
        unpack(base.data) if isinstance(base, msgpack.ExtType) else base
        for base in datum.get("base_data") or _bases_by_topic(datum)
    ]
    normals = datum.get("gaze_normals_3d")
    for base in bases:
        eye = (0, 1).index(int(base["id"]))
        normal = datum.get("gaze_normal_3d")
        if normals:
            normal = normals[eye] if eye in normals else normals[str(eye)]
        x, y, z = normal or (*datum["norm_pos"], NAN)
        millimetres = base.get("diameter_3d")
        pupil = base.get("diameter") if millimetres is None else millimetres
        yield (
            float(base.get("timestamp", datum["timestamp"])),
            eye,
            float(base.get("confidence", datum["confidence"])),
            float(x),
            float(y),
            float(z),
            NAN if pupil is None else float(pupil),
            millimetres is not None,
            len(bases) > 1 and not normals,
        )


def _bases_by_topic(datum: Mapping[str, Any]) -> list[dict[str, str]]:
    """The eyes of a datum without ``base_data``, from a topic such as ``gaze.3d.01.``."""
    eyes = str(datum.get("topic", "")).rstrip(".").rpartition(".")[2]
    return [{"id": eye} for eye in (eyes if eyes in ("0", "1") else "01")]


class CoreDecoder:
    """Turns Capture's gaze into ordered samples. The output does not depend on the chunking.

    Cameras half a frame apart can be paired either way, and then stay paired as they began. So a
    decoder that is to give the samples of another is told the times of some: ``known``; and of
    those after which the other was ``flushed``, as when Capture stalled, and so paired anew.
    """

    def __init__(self, known: Sequence[float] = (), flushed: Sequence[float] = ()) -> None:
        self._known, self._flushed = known, flushed
        self.tracker = Tracker("Pupil Core", head_mounted=True)
        self.malformed = 0
        self.ordering = Ordering(len(FRAME) - 1, lanes=True)
        self._recent = np.full((2, HORIZON_FRAMES), -np.inf)
        self._unpaired: Rows = np.empty(0), np.empty((0, len(FRAME) - 1))

    @property
    def read_as(self) -> dict[str, str]:
        """How the gaze is read, in words."""
        return {
            "unit": "each eye's gaze normal, or without one its place in the scene camera's image",
            "lost": f"confidence under {MIN_CONFIDENCE}",
        }

    def push(self, datums: Iterable[Any]) -> Rows:
        """Take gaze datums, packed or not. Malformed ones are counted and skipped."""
        frames: list[tuple[float, ...]] = []
        for datum in datums:
            try:
                frames += list(_frames(unpack(datum) if isinstance(datum, bytes) else datum))
            except MALFORMED:
                self.malformed += 1
        return self.push_frames(np.array(frames, float).reshape(-1, len(FRAME)))

    def push_frames(self, frames: Floats) -> Rows:
        """Take (n, 9) eye frames, with the columns of ``FRAME``, in the order they came."""
        if len(frames) and self.tracker.pupil_mm != frames[-1, MM]:
            self.tracker = replace(self.tracker, pupil_mm=bool(frames[-1, MM]))
        horizon = self._horizons(frames)
        fresh = ~np.isnan(horizon)
        frames = frames[fresh]
        return self._pair(self.ordering.push(frames[:, TIME], frames[:, 1:], horizon[fresh]))

    def flush(self) -> Rows:
        return self._pair(self.ordering.flush(), final=True)

    def warnings(self) -> list[str]:
        damaged = [f"Malformed gaze datums skipped: {self.malformed}."] if self.malformed else []
        return damaged + self.ordering.warnings()

    def _horizons(self, frames: Floats) -> Floats:
        """How long to hold each frame, which follows the camera's rate; NaN for a repeat."""
        horizon = np.full(len(frames), np.nan)
        for eye, recent in enumerate(self._recent):
            rows = np.flatnonzero((frames[:, EYE] == eye) & np.isfinite(frames[:, TIME]))
            time = np.append(recent[-1], frames[rows, TIME])
            fresh = time[1:] != time[:-1]
            time = np.append(recent, time[1:][fresh])
            horizon[rows[fresh]] = time[HORIZON_FRAMES:] - time[:-HORIZON_FRAMES]
            recent[:] = time[-HORIZON_FRAMES:]
        return np.clip(np.abs(horizon), MIN_HORIZON, MAX_STEP_BACK)

    def _pair(self, ordered: Rows, *, final: bool = False) -> Rows:
        """Join each frame to the other eye's next, unless that lies much nearer the one after."""
        time, values = join([self._unpaired, ordered])
        gap = np.full(len(time), np.inf)
        gap[:-1] = np.where(values[1:, 0] != values[:-1, 0], np.abs(time[1:] - time[:-1]), np.inf)
        for stamp in self._flushed:
            at = time.searchsorted(stamp + 2e-6)
            lone = bool(at and time[at - 1] > stamp - 2e-6)
            if lone or (0 < at < len(time) and abs(time[at - 1] + time[at] - 2 * stamp) < 4e-6):
                gap[at - lone] = np.inf
        able = (gap <= MAX_PAIR_GAP) & (gap <= 1.5 * np.append(gap[1:], np.inf))
        for stamp in self._known:
            able[:-2] &= np.abs((time[1:-1] + time[2:]) / 2 - stamp) > 2e-6
        index = np.arange(len(time))
        run_start = np.maximum.accumulate(np.where(able, 0, index + 1))
        leads = able & ((index - run_start) % 2 == 0)
        first = np.flatnonzero(~np.append(False, leads)[:-1])
        # What becomes of a frame is settled only when two more have come.
        settled = len(first) if final else np.searchsorted(first, len(time) - 2)
        rest = first[settled] if settled < len(first) else len(time)
        self._unpaired = time[rest:], values[rest:]
        first = first[:settled]
        last = first + leads[first]
        return (time[first] + time[last]) / 2, _samples(values[:rest].T, first, last)


def _samples(columns: Floats, first: Any, last: Any) -> Floats:
    """One sample from frames ``first[i]`` and ``last[i]``, which are the same for a lone eye."""
    eye, confidence, x, y, z, pupil, mm, shared = columns
    with np.errstate(invalid="ignore", over="ignore"):
        azimuth, elevation = vector_degrees(x, y, z)
        flat = np.isnan(z)
        if flat.any():
            pixels = x[flat] * SCENE_SIZE[0], (1 - y[flat]) * SCENE_SIZE[1]
            azimuth[flat], elevation[flat] = SCENE_CAMERA.degrees(*pixels)
    impossible = (mm == 1) & ~((pupil > PUPIL_RANGE_MM[0]) & (pupil < PUPIL_RANGE_MM[1]))
    frames = np.column_stack([azimuth, elevation, np.where(impossible, np.nan, pupil)])
    frames[~(confidence >= MIN_CONFIDENCE)] = np.nan
    samples = np.full((len(first), 2, 3), np.nan)
    for frame in (first, last):
        samples[np.arange(len(first)), 1 - eye[frame].astype(int)] = frames[frame]
    one_point = (shared[first] + shared[last] > 0) & ~np.isnan(samples[:, :, 0]).any(axis=1)
    samples[one_point, :, :2] = samples[one_point, :, :2].mean(axis=1, keepdims=True)
    # Rounding far below any tracker's noise lets angles survive a trip through vectors or text.
    return mask_impossible(samples.reshape(-1, 6)).round(7)


_RELAY_EYE = (*(f"gaze_normal{{}}_{axis}" for axis in "xyz"), "diameter{}_2d", "diameter{}_3d")


class Relay:
    """Decodes the rows of Capture's LSL relay, which keep a datum's doubling but not its parts."""

    LABELS = ("confidence", "norm_pos_x", "norm_pos_y")
    CHANNELS = (*LABELS, *(label.format(eye) for eye in (0, 1) for label in _RELAY_EYE))

    def __init__(self, labels: list[str]) -> None:
        self._channels = [labels.index(name) if name in labels else -1 for name in self.CHANNELS]
        self._decoder = CoreDecoder()
        self._previous = np.zeros((1, 2, len(_RELAY_EYE)))
        self.ordering = self._decoder.ordering
        self.flush, self.warnings = self._decoder.flush, self._decoder.warnings
        self.read_as = self._decoder.read_as

    @property
    def tracker(self) -> Tracker:
        return self._decoder.tracker

    def push(self, stamps: Floats, values: Floats) -> Rows:
        values = np.column_stack([values, np.full(len(values), np.nan)])[:, self._channels]
        eyes = values[:, 3:].reshape(-1, 2, len(_RELAY_EYE))
        present: Any = ~np.isnan(eyes).all(axis=2)
        present[~present.any(axis=1)] = True
        binocular = present.all(axis=1, keepdims=True)
        history = np.concatenate([self._previous, np.nan_to_num(eyes)])
        self._previous = history[-1:]
        # In a doubled datum one eye has moved on, and the other is the frame already seen.
        changed = (history[1:] != history[:-1]).any(axis=2)
        fresh = present & (changed | ~changed[:, ::-1] | ~binocular)
        frames = tabulate(
            time=stamps[:, None],
            confidence=values[:, :1],
            normals=eyes[:, :, :3],
            norm_pos=values[:, 1:3],
            pixels=eyes[:, :, 3],
            millimetres=eyes[:, :, 4],
            binocular=binocular,
        )
        return self._decoder.push_frames(frames[fresh])


def tabulate(
    *,
    time: Floats,
    confidence: Floats,
    normals: Floats,
    norm_pos: Floats,
    pixels: Floats,
    millimetres: Floats,
    binocular: Any,
) -> Floats:
    """(n, 2, 9) eye frames from datums laid out as a table, with an axis for eyes 0 and 1."""
    frames = np.empty((len(normals), 2, len(FRAME)))
    flat = np.isnan(normals[:, :, 2])
    frames[:, :, TIME], frames[:, :, EYE], frames[:, :, CONFIDENCE] = time, (0, 1), confidence
    frames[:, :, X:Z] = np.where(flat[:, :, None], norm_pos[:, None], normals[:, :, :2])
    frames[:, :, Z], frames[:, :, SHARED] = normals[:, :, 2], flat & binocular
    frames[:, :, MM] = ~np.isnan(millimetres)
    frames[:, :, PUPIL] = np.where(np.isnan(millimetres), pixels, millimetres)
    return frames
