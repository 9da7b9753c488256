"""Turn positions into degrees by the unit that the source, the user or the values give."""

from dataclasses import replace

import numpy as np

from streamgaze.devices.geometry import Angles, Screen, find_screen
from streamgaze.devices.layout import ANGLE_UNITS, SCREEN_UNITS, UNITS, Layout
from streamgaze.devices.scheme import Scheme
from streamgaze.devices.survey import Survey
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_ANGLE, Floats

_ENOUGH = 200
"""Positions after which a unit that the values showed is held to."""
_UNIT_OPTION = f"Pass --unit with one of {', '.join(UNITS)}, or a scale such as 0.1deg."
_COULD_BE = {
    "small": "radians, fractions of the screen, PsychoPy's units, parts of a direction (map those "
    "to dx, dy and dz with --columns), or degrees while the eyes stay near the centre",
    "large": "pixels, lengths, percent or degrees",
    "px": "pixels or millimetres",
    "deg": "degrees, or lengths from the --origin",
}


def _signed(angles: Floats) -> Floats:
    """Unity counts angles from 0 to 360, so that 359 is -1."""
    if not (turned := angles > 360 - MAX_ANGLE).any():
        return angles
    return np.where(turned & (angles <= 360), angles - 360, angles)


class Degrees:
    """The way from one source's x and y to degrees. It never takes a way that is in doubt."""

    def __init__(self, scheme: Scheme, layout: Layout) -> None:
        if scheme.settled:
            layout = replace(layout, unit=None, origin=None)
        self._scheme, self._layout = scheme, layout
        self._origin = layout.origin or scheme.origin
        self._stated = layout.unit or scheme.unit
        if self._stated == "normalised":  # PsychoPy's counts to 1 each way, and others' to a half
            self._stated = None if self._origin == "centre" else "fraction"
        self._survey, self._judged_at = Survey(), 0
        self._held: str | None = None
        self._doubt: str | None = None
        self.unit = self._stated
        self.screen = self._screen(self.unit)
        told = self._stated and (layout.unit or scheme.settled or scheme.origin)
        placed = self._origin or not self.screen or self.screen.origin == "centre"
        self.is_settled = bool(told and placed)
        """Whether positions could tell nothing more."""

    def watch(self, x: Floats, y: Floats) -> None:
        """Take positions as evidence."""
        self._survey.add(x, y)

    def __call__(self, x: Floats, y: Floats) -> Angles:
        """Angles, or an error that names the option which would settle the doubt."""
        if self._survey.count > self._judged_at * 1.02:
            self._judged_at = self._survey.count
            try:
                self._judge()
                self._doubt = None
            except StreamgazeError as error:
                self._doubt = str(error)
        if self._doubt:
            raise StreamgazeError(self._doubt)
        if self._stated == "deg" and not self._scheme.settled:
            x, y = _signed(x), _signed(y)
        if self.screen:
            return self.screen.degrees(x, y)
        scale = self.unit if isinstance(self.unit, float) else ANGLE_UNITS.get(self.unit or "", 1)
        right, up = self._scheme.signs
        return (x, y) if scale == right == up == 1 else (x * (scale * right), y * (scale * up))

    def __str__(self) -> str:
        if isinstance(self.unit, float):
            return f"steps of {self.unit:g} degrees"
        words = SCREEN_UNITS | {"deg": "degrees", "rad": "radians"}
        place = f", {self.screen}" if self.screen else ""
        basis = "" if self._stated else " (by the values)"
        return f"{words[self.unit]}{basis}{place}" if self.unit else "not known"

    def _screen(self, unit: float | str | None) -> Screen | None:
        if unit not in SCREEN_UNITS:
            return None
        return find_screen(self._layout, str(unit), self._scheme.geometry, self._origin)

    def _judge(self) -> None:
        survey = self._survey
        if not self._stated:
            self._take_plain_unit()
        elif not self._layout.unit and survey.count >= 20:
            most = {"deg": MAX_ANGLE, "rad": np.pi, "fraction": 3, "norm": 5, "height": 5}
            if survey.size() > most.get(str(self.unit), np.inf):
                raise StreamgazeError(
                    f"gaze is said to be in {self}, but has {survey.extent()}. {_UNIT_OPTION}"
                )
        cornered = self.screen and self.screen.origin != "centre" and not self._origin
        if cornered and self.screen and survey.is_centred(self.screen):
            raise StreamgazeError(
                f"gaze has {survey.extent()}, which does not look like "
                f"{SCREEN_UNITS[str(self.unit)]} from the top left corner. Pass --origin centre "
                "(y up), top-left or bottom-left; and --unit for another unit, such as norm."
            )

    def _take_plain_unit(self) -> None:
        survey, layout = self._survey, self._layout
        found = survey.unit()
        if self._held and (found == "small" or self._held == "px"):
            found = self._held
        elif self._held and found != self._held:
            self._held = "neither"
            raise StreamgazeError(
                f"gaze states no unit, and no longer fits the one that it seemed to have: it has "
                f"{survey.extent()}. {_UNIT_OPTION} For pixels pass --screen and --distance too, "
                "and --origin if they count from the centre."
            )
        if found == "large" and self._origin and layout.pixels and self._beyond_millimetres():
            found = "px"
        if found == "deg" and self._scheme.doubt:
            raise StreamgazeError(
                f"gaze {self._scheme.doubt}. Map a direction from the eyes to dx, dy and dz with "
                "--columns, or pass --unit deg if x and y are angles."
            )
        plain = {
            "deg": layout.origin is None and not self._scheme.origin,
            "px": self._held == "px" or self._beyond_millimetres(),
            "fraction": True,
        }
        if not plain.get(found):
            origin = " For screen coordinates from the centre, add --origin centre."
            raise StreamgazeError(
                f"gaze states no unit, and with {survey.extent()} it could be "
                f"{_COULD_BE.get(found, _COULD_BE['large'])}. {_UNIT_OPTION}"
                + origin
                * (found != "small" and not self._origin)
            )
        try:
            self.unit, self.screen = found, self._screen(found)
        except StreamgazeError as error:
            raise StreamgazeError(
                f"by its values, {error} If it is in another unit, pass --unit; if it counts from "
                "the centre, --origin."
            ) from None
        self._held = found if survey.count >= _ENOUGH else None

    def _beyond_millimetres(self) -> bool:
        """Whether positions are too large to be millimetres on the user's screen."""
        size = self._layout.size_cm
        centred = self._origin == "centre"
        return not (size and self._survey.fits(size[0] * 11, size[1] * 11, centred=centred))
