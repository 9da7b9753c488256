"""EMULATE: the gaze that a tracker would have seen had the head turned while the target stayed.

Axes are x right, y up and z forward, in metres from the pivot of the head. Vectors keep their
three components on the first axis, so that every step works on whole arrays.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamgaze.devices.geometry import degrees_vector, vector_degrees
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze
from streamgaze.labels import label_column

PRESETS = {"static": (10.0, 0.0), "dynamic": (15.0, 15.0), "dynamic-high": (20.0, 20.0)}
"""The largest initial angle and the largest amplitude about each axis, in degrees."""
PERIODS = (4.0, 40.0)
EYE_SEPARATIONS = (0.058, 0.068)
EYE_OFFSETS = (0.08, 0.10)
DEPTHS = (0.15, 10.0)
DEFAULT_DEPTH = 0.6
MIN_FORWARD = 0.1
"""A ray with a smaller forward component is too oblique to meet the target's plane."""


class Head(NamedTuple):
    """Where the eyes are, in metres: how far apart, and how far ahead of the pivot."""

    separation: float = 0.064
    offset: float = 0.09


def augment(
    gaze: Gaze, preset: str = "dynamic", *, seed: int = 0, head_mounted: bool | None = None
) -> Gaze:
    """A copy of a recording under one simulated head movement (EMULATE).

    Args:
        gaze: The recording.
        preset: ``static``, ``dynamic`` or ``dynamic-high``.
        seed: The same seed gives the same movement.
        head_mounted: The kind of tracker; by default what the recording says, else on a screen.

    Returns:
        The gaze, with what its markers label as ``labels`` too, so that ``write_table`` keeps it.
    """
    worn = gaze.tracker.head_mounted if head_mounted is None else head_mounted
    distance = gaze.tracker.distance
    moved = emulate(
        gaze.time, gaze.samples, preset, seed=seed, head_mounted=worn, distance=distance
    )
    return replace(gaze, samples=moved, labels=label_column(gaze))


def emulate(
    time: Floats,
    samples: Floats,
    preset: str = "dynamic",
    *,
    seed: int | np.random.Generator | None = None,
    head_mounted: bool | None = None,
    distance: float | None = None,
    start: float | None = None,
) -> Floats:
    """Apply one random head and head movement to samples (EMULATE).

    Args:
        time: (n,) seconds.
        samples: (n, 6), as in ``Gaze``.
        preset: ``static``, ``dynamic`` or ``dynamic-high``.
        seed: A number, or a random generator.
        head_mounted: Gaze that is not known to be head-mounted is treated as points on a screen.
        distance: The depth of the stimulus in metres. Without it, head-mounted binocular gaze gives
            its own depth by vergence, and all other gaze is taken to be 0.6 m away.
        start: The time at which the movement begins; by default that of the first sample.

    Returns:
        A changed copy of ``samples``.
    """
    if preset not in PRESETS:
        raise StreamgazeError(f"No EMULATE preset {preset!r}. Use one of {', '.join(PRESETS)}.")
    time, samples = np.asarray(time, float), np.asarray(samples, float)
    if time.ndim != 1 or samples.shape != (len(time), 6):
        raise StreamgazeError(
            f"EMULATE needs times (n,) and samples (n, 6), not {time.shape} and {samples.shape}."
        )
    rng = np.random.default_rng(seed)
    head = Head(rng.uniform(*EYE_SEPARATIONS), rng.uniform(*EYE_OFFSETS))
    pose = draw_pose(time - (time[:1] if start is None else start), preset, rng)
    return turn_head(samples, pose, head, head_mounted=bool(head_mounted), distance=distance)


def draw_pose(elapsed: Floats, preset: str, rng: np.random.Generator) -> Floats:
    """Yaw, pitch and roll in degrees: (3, n), or (3, 1) for a head that keeps still."""
    initial, amplitude = PRESETS[preset]
    pose = rng.uniform(-initial, initial, (3, 1))
    if not amplitude:
        return pose
    phase = 2 * np.pi / rng.uniform(*PERIODS, (3, 1)) * elapsed
    return pose + rng.uniform(-amplitude, amplitude, (3, 1)) * np.sin(phase)


def turn_head(
    samples: Floats,
    pose: Floats,
    head: Head,
    *,
    head_mounted: bool = True,
    distance: float | None = None,
) -> Floats:
    """Gaze after the head has turned by ``pose``. Pupil sizes and missing values pass through.

    Positive yaw turns the head right, pitch up, and roll lifts the right eye.
    """
    eyes = [column for column in (0, 3) if np.isfinite(samples[:, column]).any()]
    separation = head.separation if len(eyes) == 2 else 0.0
    if distance is None:
        distance = vergence_depth(samples, separation) if head_mounted else DEFAULT_DEPTH
    rotation = quaternion(np.reshape(pose, (3, -1)))
    turned = samples.copy()
    for column in eyes:
        eye = np.array([[separation / 2 if column else -separation / 2], [0.0], [head.offset]])
        # Degrees on a screen are measured from between the eyes, and hold no vergence.
        origin = eye if head_mounted else eye * [[0], [0], [1]]
        target = origin + _at_depth(_ray(*samples[:, column : column + 2].T), distance)
        seen = _unrotate(target, rotation) - eye
        if not head_mounted:
            seen = _at_depth(seen / np.sqrt((seen * seen).sum(axis=0)), distance) + eye - origin
        turned[:, column], turned[:, column + 1] = _angles(seen)
    return turned


def vergence_depth(samples: Floats, separation: float) -> float:
    """The median depth, in metres ahead of the eyes, at which their rays meet."""
    convergence = np.tan(np.radians(samples[:, 0])) - np.tan(np.radians(samples[:, 3]))
    convergence = convergence[np.isfinite(convergence)]
    if not len(convergence):
        return DEFAULT_DEPTH
    middle = np.median(convergence)
    return float(np.clip(separation / middle, *DEPTHS)) if middle > 0 else DEPTHS[1]


def quaternion(pose: Floats) -> Floats:
    """The head's rotation ``q_y(yaw) q_x(-pitch) q_z(roll)``, scalar first."""
    half = np.radians(pose) / 2
    (cy, cx, cz), (sy, sx, sz) = np.cos(half), np.sin(half)
    w, x, y, z = cy * cx, -cy * sx, sy * cx, sy * sx
    return np.array([w * cz - z * sz, x * cz + y * sz, y * cz - x * sz, z * cz + w * sz])


def _unrotate(vector: Floats, rotation: Floats) -> Floats:
    """``q* vector q``: where a fixed point lies for the head that has turned by ``q``."""
    twice = 2 * np.cross(vector, rotation[1:], axis=0)
    return vector + rotation[0] * twice + np.cross(twice, rotation[1:], axis=0)


def _ray(azimuth: Floats, elevation: Floats) -> Floats:
    return np.ascontiguousarray(degrees_vector(azimuth, -elevation).T)  # a camera's y is down


def _at_depth(ray: Floats, depth: float) -> Floats:
    return ray * (depth / np.where(ray[2] > MIN_FORWARD, ray[2], np.nan))


def _angles(vector: Floats) -> tuple[Floats, Floats]:
    x, y, z = vector
    return vector_degrees(x, -y, z)
