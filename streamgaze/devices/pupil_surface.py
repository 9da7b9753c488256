"""Pupil Core's gaze on a surface, for the socket, Capture's recordings and Player's exports alike.

Capture maps each gaze datum to fractions of the surface, from its bottom left. That is one point
for both eyes, with no pupil size. While the surface is not found there are no datums at all.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streamgaze.devices.geometry import ASSUMED_SCREEN, Geometry, find_screen
from streamgaze.devices.layout import Layout
from streamgaze.devices.ordering import Ordering, Rows, join
from streamgaze.devices.pupil_core import MALFORMED, MAX_PAIR_GAP, MIN_CONFIDENCE, MIN_HORIZON
from streamgaze.gaze import MAX_STEP_BACK, Floats, Tracker


class SurfaceDecoder:
    """Turns gaze on one surface into ordered samples, whatever the chunking.

    Args:
        name: The surface's name in Capture.
        layout: Its ``screen`` is the surface's size, and ``distance`` the wearer's from it.
    """

    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.screen = find_screen(layout, "fraction", Geometry(), "bottom-left")
        self.tracker = self.screen.placed(Tracker("Pupil Core", head_mounted=False, combined=True))
        self.malformed = 0
        self.others: dict[str, None] = {}
        """The names of the other surfaces that were seen."""
        self.ordering = Ordering(3, lanes=True)
        self._undecided: Rows = np.empty(0), np.empty((0, 3))
        self._seen = -np.inf

    @property
    def read_as(self) -> dict[str, str]:
        """How the gaze is read, in words."""
        return {
            "unit": f"fractions of the surface {self.name!r}, {self.screen}",
            "lost": f"confidence under {MIN_CONFIDENCE}, or the surface not found",
        }

    def gaze_in(self, event: Mapping[str, Any]) -> list[Any]:
        """The gaze datums in one of Capture's ``surfaces`` messages, if it is of this surface."""
        if event["name"] == self.name:
            return list(event["gaze_on_surfaces"])
        if len(self.others) < 100:
            self.others[str(event["name"])] = None
        return []

    def push(self, datums: Iterable[Any]) -> Rows:
        """Take datums from ``gaze_in``. Malformed ones are counted and skipped."""
        rows = []
        for datum in datums:
            try:
                x, y = datum["norm_pos"]
                rows.append([float(n) for n in (datum["timestamp"], datum["confidence"], x, y)])
            except MALFORMED:
                self.malformed += 1
        return self.push_points(*np.array(rows).reshape(-1, 4).T)

    def push_points(self, time: Floats, confidence: Floats, x: Floats, y: Floats) -> Rows:
        """Take (n,) arrays, in the order in which Capture made them."""
        weak = ~(confidence >= MIN_CONFIDENCE)
        horizon = np.where(weak, MAX_STEP_BACK, MIN_HORIZON)  # a weak eye overtakes the other
        return self._sift(self.ordering.push(time, np.column_stack([weak, x, y]), horizon))

    def flush(self) -> Rows:
        return self._sift(self.ordering.flush(), final=True)

    def warnings(self) -> list[str]:
        damaged = [f"Malformed surface data skipped: {self.malformed}."] if self.malformed else []
        return [ASSUMED_SCREEN] * self.screen.assumed + damaged + self.ordering.warnings()

    def _sift(self, ordered: Rows, *, final: bool = False) -> Rows:
        """Leave out a weak eye's points for as long as the other eye's come between them."""
        time, values = join([self._undecided, ordered])
        weak = values[:, 0] == 1
        seen = np.concatenate([[self._seen], time[~weak], [np.inf]])
        earlier = np.cumsum(~weak)
        before, after = seen[earlier], seen[earlier + 1]
        covered = weak & ((np.abs(after - before) <= MAX_PAIR_GAP) | (time == before))
        waiting = not final and len(time) and abs(time[-1] - seen[-2]) <= MAX_PAIR_GAP
        ready = ~(weak & np.isinf(after) & waiting)
        self._undecided, self._seen = (time[~ready], values[~ready]), seen[-2]
        kept = ready & ~covered
        samples = np.full((kept.sum(), 6), np.nan)
        samples[:, 0], samples[:, 1] = self.screen.degrees(values[kept, 1], values[kept, 2])
        samples[weak[kept]] = np.nan
        return time[kept], samples
