"""The one place where a source's clock jumps are mended. All that follows sees no jump."""

import math

from streamgaze.gaze import MAX_STEP_BACK
from streamgaze.sources import Chunk
from streamgaze.sources.clock import MAX_DRIFT

SETTLE = 0.6
"""Seconds for which samples on a new clock are held, while its offset becomes sharp. That takes
one prompt arrival, which is rare on a busy computer. No window is lost, as none spans a jump."""
_SETTLE_RACING = 0.25
"""The same in a fast replay, where whole windows pile up meanwhile."""
_SAME_CLOCK = 0.002
"""Seconds within which two offsets are those of one clock."""


class RunClock:
    """Puts one source's chunks on the clock that it had at first, run on through every jump.

    Readers of XDF fit one line to a stream's offsets, and a marker has to say which moment it
    means, so neither can follow a clock that jumps. A jump shows as a break in the stamps together
    with a change of the offset to the LSL clock. Later stamps are moved by that change.
    """

    def __init__(self) -> None:
        self.shift = 0.0
        """What is added to the source's stamps at present."""
        self.offset: float | None = None
        """What leads from the run's clock to the LSL clock."""
        self.floor = -math.inf
        """A time that has been spoken of, and that samples on a new clock must not precede."""
        self._held: list[Chunk] = []
        self._last: tuple[float, float] | None = None  # the source's own stamp, and its arrival
        self._began = (0.0, 0.0)  # the same for the first chunk since a break

    def push(self, chunks: list[Chunk], now: float) -> list[Chunk]:
        """The chunks that are ready at ``now``, which is on the clock of ``Chunk.arrived``."""
        ready: list[Chunk] = []
        for chunk in chunks:
            if not len(chunk.stamps):
                ready.append(self._place_markers(chunk))
                continue
            if self._held and (
                _breaks(self._held[-1].stamps[-1], chunk) or self._due(chunk.arrived)
            ):
                ready += self._release()
            if self._held or self._is_new_clock(chunk):
                self._held.append(chunk)
            else:
                ready.append(self._place(chunk))
        return ready + self._release() if self._held and self._due(now) else ready

    @property
    def is_holding(self) -> bool:
        """Whether chunks on a new clock wait for a later ``push``."""
        return bool(self._held)

    def shift_for(self, lsl_offset: float | None) -> float:
        """The shift of a source whose clock has this offset now, though no sample has shown it."""
        if lsl_offset is None or self.offset is None or self._last is None:
            return self.shift
        shift = lsl_offset - self.offset
        return shift if abs(shift - self.shift) > MAX_STEP_BACK else self.shift

    def _due(self, now: float) -> bool:
        return now - self._held[0].arrived >= (_SETTLE_RACING if self.racing else SETTLE)

    def _is_new_clock(self, chunk: Chunk) -> bool:
        if self.offset is None:
            return False
        moved = abs(chunk.lsl_offset - self.shift - self.offset)
        if self._last is None:  # markers came before the first sample
            return moved > MAX_STEP_BACK
        stamp, arrived = self._last
        if chunk.stamps[0] <= stamp:
            return True
        if self.racing or not _breaks(stamp, chunk):
            return False
        drift = _SAME_CLOCK + MAX_DRIFT * (chunk.arrived - arrived)
        return moved > (drift if chunk.restarted else MAX_STEP_BACK)

    @property
    def racing(self) -> bool:
        """Whether stamps outrun the wall clock, as in a fast replay. Offsets then mean little."""
        stamp, arrived = self._last or self._began
        return stamp - self._began[0] > 1.5 * (arrived - self._began[1]) + 0.3

    def _release(self) -> list[Chunk]:
        held, self._held = self._held, []
        first, offset = float(held[0].stamps[0]), held[-1].lsl_offset
        assert self.offset is not None
        shift = offset - self.offset
        if self._last is not None:
            earliest = self._last[0] + self.shift
            if self.racing:
                earliest = max(earliest, self.floor)
            if self.racing or first + shift <= earliest:
                shift = earliest - first + 2 * math.ulp(max(abs(earliest), abs(first), 1e6))
            held[0] = held[0]._replace(restarted=True)
        self.shift = shift
        return [self._place(chunk._replace(lsl_offset=offset)) for chunk in held]

    def _place(self, chunk: Chunk) -> Chunk:
        now = (float(chunk.stamps[-1]), chunk.arrived)
        if self._last is None or chunk.restarted:
            self._began = now
        self._last, self.offset = now, chunk.lsl_offset - self.shift
        if not self.shift:
            return chunk
        unread = chunk.unread and chunk.unread._replace(time=chunk.unread.time + self.shift)
        time = chunk.time + self.shift
        return chunk._replace(time=time, unread=unread, lsl_offset=self.offset, shift=self.shift)

    def _place_markers(self, chunk: Chunk) -> Chunk:
        """A marker may be on a clock that the gaze has left, or has not reached yet."""
        if not chunk.markers:
            return chunk._replace(shift=self.shift)
        if self.offset is None:
            self.offset = chunk.lsl_offset
        moved = chunk.lsl_offset - self.offset
        shift = moved if abs(moved - self.shift) > _SAME_CLOCK else self.shift
        markers = [marker._replace(time=marker.time + shift) for marker in chunk.markers]
        return chunk._replace(markers=markers, lsl_offset=self.offset, shift=shift)


def _breaks(last: float, chunk: Chunk) -> bool:
    return chunk.restarted or not 0 < chunk.stamps[0] - last <= MAX_STEP_BACK
