"""Samples as Pupil Capture's gaze datums, doubled and out of order as it sends them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamgaze.devices.geometry import degrees_vector
from streamgaze.devices.pupil_core import SCENE_SIZE
from streamgaze.gaze import Floats, Gaze

Datum = dict[str, Any]

HELD_FRAMES = 10
HELD_SECONDS = 0.09
"""A good eye's frames wait so long for a partner, while a lost eye's overtake them."""
_CENTRES = ((20.0, 15.0, -20.0), (-40.0, 15.0, -20.0))
_DEPTH_MM = 500.0
_FIELD = (103.0, 103.0 * SCENE_SIZE[1] / SCENE_SIZE[0])


class _Frame(NamedTuple):
    eye: int
    time: float
    confidence: float
    normal: list[float]
    norm_pos: list[float]
    pupil: Datum


class GazeMapper:
    """Each sample becomes one frame of every eye that the recording has. Eye 0 is the right one."""

    def __init__(self, gaze: Gaze) -> None:
        seen = np.isfinite(gaze.samples)
        self._eyes = [eye for eye, at in enumerate((3, 0)) if seen[:, at : at + 3].any()] or [0]
        self._size = "diameter_3d" if gaze.tracker.pupil_mm else "diameter"
        self._held: list[_Frame] = []
        self._partner: _Frame | None = None

    def push(self, stamps: Floats, samples: Floats) -> Iterator[Datum]:
        for frames in zip(*(self._frames(eye, stamps, samples) for eye in self._eyes)):
            good = [frame for frame in frames if frame.confidence]
            if len(frames) == 2 and len(good) == 1:
                yield from self._hold(good[0])
                yield _datum(frames[1 - good[0].eye])
                continue
            yield from self.flush()
            if len(good) < 2:
                self._partner = None
                yield from map(_datum, frames)
                continue
            # Every frame is paired twice: with the other eye's last, and with its next.
            if self._partner and 0 < good[0].time - self._partner.time < HELD_SECONDS:
                yield _datum(good[0], self._partner)
            yield _datum(*good)
            self._partner = good[1]

    def flush(self) -> Iterator[Datum]:
        held, self._held = self._held, []
        return map(_datum, held)

    def _hold(self, frame: _Frame) -> Iterator[Datum]:
        self._partner = None
        while self._held and not (
            len(self._held) < HELD_FRAMES
            and self._held[0].eye == frame.eye
            and 0 < frame.time - self._held[0].time < HELD_SECONDS
        ):
            yield _datum(self._held.pop(0))
        self._held.append(frame)

    def _frames(self, eye: int, stamps: Floats, samples: Floats) -> Iterator[_Frame]:
        values = samples[:, :3] if eye else samples[:, 3:]
        found = np.where(np.isfinite(values).any(axis=1), 1.0, 0.0)
        angles = np.where(found[:, None], values[:, :2], 0.0)
        columns = stamps, found, degrees_vector(*angles.T), angles / _FIELD + 0.5
        sizes = np.nan_to_num(values[:, 2]).tolist()
        for t, confidence, normal, norm_pos, size in zip(*(c.tolist() for c in columns), sizes):
            pupil = {
                "topic": f"pupil.{eye}.3d",
                "id": eye,
                "timestamp": t,
                "confidence": confidence,
                "method": "streamgaze replay",
                "norm_pos": (0.5, 0.5),
                "diameter": 0.0,
                self._size: size,
            }
            yield _Frame(eye, t, confidence, normal, norm_pos, pupil)


def _datum(*frames: _Frame) -> Datum:
    first, last = frames[0], frames[-1]
    datum = {
        "topic": f"gaze.3d.{''.join(str(frame.eye) for frame in frames)}.",
        "timestamp": (first.time + last.time) / 2,
        "confidence": (first.confidence + last.confidence) / 2,
        "norm_pos": [(a + b) / 2 for a, b in zip(first.norm_pos, last.norm_pos)],
        "gaze_point_3d": [(a + b) / 2 * _DEPTH_MM for a, b in zip(first.normal, last.normal)],
        "base_data": [frame.pupil for frame in frames],
    }
    if len(frames) == 1:
        return datum | {"gaze_normal_3d": first.normal, "eye_center_3d": _CENTRES[first.eye]}
    return datum | {
        "gaze_normals_3d": {str(frame.eye): frame.normal for frame in frames},
        "eye_centers_3d": {str(frame.eye): _CENTRES[frame.eye] for frame in frames},
    }
