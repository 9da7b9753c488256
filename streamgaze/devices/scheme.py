"""What a source's columns or channels mean, as data for the one decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamgaze.devices.geometry import Camera, Geometry
from streamgaze.gaze import Tracker

SPATIAL = "has a z, so it may be a point in space"


@dataclass(frozen=True)
class Scheme:
    """Which column has which role, and what its maker says of the values.

    Whatever is left out has to come from the user or be plain from the values.
    """

    roles: dict[str, int]
    tracker: Tracker
    unit: str | None = None
    """Of positions: one of ``layout.UNITS``, or ``normalised`` for a fraction or ``norm``."""
    camera: Camera | None = None
    """The scene camera, where pixels are its own and not a screen's."""
    origin: str | None = None
    """Of screen coordinates: one of ``layout.ORIGINS``."""
    signs: tuple[int, int] = (1, 1)
    """What makes x point right and y up, for angles and for directions."""
    valid: Sequence[float] | None = None
    """The maker's codes for valid in a ``valid`` column. Without them it is a plain flag."""
    codes: bool = True
    """Whether a fixed position may stand for lost."""
    settled: bool = False
    """Whether ``--unit`` and ``--origin`` have no say, being meant for other files."""
    geometry: Geometry = field(default_factory=Geometry)
    """What the source says of its screen."""
    doubt: str = ""
    """Why values that look like degrees need not be, such as ``SPATIAL``."""
    warning: str = ""
    """What is wrong with taking gaze from these columns."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What the source calls each role, for messages."""
