"""Tells the pipelines of a live run what is showing, and joins them into a group."""

import functools
import math
from collections.abc import Mapping
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.live.feed import Feed
from streamgaze.pipeline.baseline_source import NONE
from streamgaze.pipeline.referenced import ReferenceSpec
from streamgaze.reference.file import Reference, load_reference
from streamgaze.reference.group import GROUP, SHARE, Group, Seat
from streamgaze.reference.playlist import Order
from streamgaze.reference.viewings import StimulusSchedule, is_on_screen
from streamgaze.sources import Chunk, Source

_DRIFT = 0.02
"""Seconds by which a source's clock may drift before its group is told."""
_RACING = 0.2
"""Seconds a second beyond which that is no drift but a fast replay, whose first offset stays."""


def references_for(reference: ReferenceSpec, sources: int) -> list[Reference | Seat | None]:
    """What each of so many sources is read against."""
    if reference == GROUP:
        return list(Group(sources).seats)
    if reference == NONE:
        return [None] * sources
    if isinstance(reference, Seat):
        raise StreamgazeError("A monitor makes its own group. Pass --reference group.")
    return [None if reference is None else load_reference(reference)] * sources


class Director:
    """Turns markers, starting times and clocks into commands, which the journal then holds.

    The live loop shows it each source and each chunk, before the pipeline gets the chunk.
    """

    def __init__(self, feeds: Mapping[str, Feed], schedule: StimulusSchedule) -> None:
        self._feeds, self._schedule = feeds, schedule
        self._offsets: dict[str, tuple[float, float]] = {}  # to the LSL clock, and since when
        for feed in feeds.values():
            if feed.pipeline and isinstance(seat := feed.pipeline.reference, Seat):
                seat.on_share = functools.partial(_share, feed)

    def tell(self, source: str, order: Order, time: float | None, lsl_time: float) -> None:
        """Give a command for ``time`` on the run's clock, or else for that LSL time.

        Until a source's first sample its clock is not known, and the command waits.
        """
        feed = self._feeds[source]

        def command(now: float) -> None:
            feed.command(order.name, **order.values, time=now if time is None else float(time))

        feed.at(lsl_time, command)

    def connected(self, source: Source) -> None:
        if not is_on_screen(source.tracker):
            self._feeds[source.url].command("leave_screen")

    def gaze(self, source: str, chunk: Chunk) -> None:
        feed = self._feeds[source]
        orders: list[Order | None] = []
        if len(chunk.time):
            if source not in self._offsets:
                orders += self._schedule.starts(float(chunk.time[0]))
            self._follow_clock(feed, float(chunk.time[-1]), float(chunk.lsl_offset))
        markers = (marker for marker in chunk.markers if not marker.is_ours)
        orders += [self._schedule.markers.order(m.label, float(m.time)) for m in markers]
        for order in filter(None, orders):
            feed.command(order.name, **order.values)

    def _follow_clock(self, feed: Feed, now: float, offset: float) -> None:
        told, since = self._offsets.get(feed.url, (math.inf, -math.inf))
        if _DRIFT < abs(offset - told) <= _RACING * (now - since):
            self._offsets[feed.url] = offset, now
            feed.command("set_group_clock", offset=offset)


def _share(feed: Feed, values: dict[str, Any]) -> None:
    feed.command(SHARE, **values)
