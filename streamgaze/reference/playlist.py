"""Which stimulus is showing when, from commands and from markers."""

import bisect
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from streamgaze.errors import StreamgazeError
from streamgaze.labels import match_marker


class Showing(NamedTuple):
    """What is on the screen from ``time`` on, until the next one."""

    time: float
    stimulus: str | None = None
    position: float = 0.0
    """Seconds into the stimulus at ``time``."""
    paused: bool = False
    began: float = -math.inf
    """When this viewing of it was started. Pauses and seeks leave that as it is."""

    @property
    def playing(self) -> bool:
        return self.stimulus is not None and not self.paused

    @property
    def viewing(self) -> tuple[str | None, float]:
        """What the showings of one viewing have in common."""
        return self.stimulus, self.began

    @property
    def onset(self) -> float:
        """When the stimulus would have begun, had it played without a break."""
        return self.time - self.position


_NOTHING = Showing(-math.inf)


class Order(NamedTuple):
    """A command: one of ``COMMANDS``, and its arguments by name."""

    name: str
    values: dict[str, Any]


NEEDS_REFERENCE = "A stimulus needs a reference: pass --reference FILE."
COMMANDS = {f"{verb}_stimulus" for verb in ("start", "stop", "pause", "resume", "seek")}


class Playlist:
    """Commands may be given ahead of their time, or after it. All times are on the gaze's clock."""

    def __init__(self, showings: Iterable[Iterable[Any]] = (_NOTHING,)) -> None:
        self.showings = [Showing(*showing) for showing in showings]

    def at(self, time: float) -> Showing:
        return self.showings[self._after(time) - 1]

    def between(self, start: float, end: float) -> list[tuple[Showing, float, float]]:
        """What played in that stretch, each with its own start and end within it."""
        showings = self.showings[self._after(start) - 1 : self._after(end)]
        ends = [showing.time for showing in showings[1:]] + [end]
        return [
            (showing, max(start, showing.time), until)
            for showing, until in zip(showings, ends)
            if showing.playing and until > max(start, showing.time)
        ]

    def apply(self, order: Order) -> None:
        getattr(self, order.name)(**order.values)

    def start_stimulus(self, name: str, time: float, position: float = 0.0) -> None:
        self._add(Showing(time, name, position, began=time))

    def stop_stimulus(self, time: float) -> None:
        self._add(Showing(time))

    def pause_stimulus(self, time: float) -> None:
        self._go_on(time, paused=True)

    def resume_stimulus(self, time: float) -> None:
        self._go_on(time, paused=False)

    def seek_stimulus(self, position: float, time: float) -> None:
        self._go_on(time, position=position)

    def _go_on(self, time: float, **changes: Any) -> None:
        now = self.at(time)
        if now.stimulus is not None:
            moved = now._replace(
                time=time, position=now.position if now.paused else time - now.onset
            )
            if (changed := moved._replace(**changes)) != moved:
                self._add(changed)

    def _add(self, showing: Showing) -> None:
        check_seconds(showing.time, showing.position)
        self.showings.insert(self._after(showing.time), showing)

    def _after(self, time: float) -> int:
        return bisect.bisect_right(self.showings, time, key=lambda showing: showing.time)


def check_seconds(*seconds: float) -> None:
    if not all(abs(value) < 1e12 for value in seconds):
        raise StreamgazeError(f"A stimulus's time and position must be seconds, not {seconds}.")


class StimulusMarkers:
    """Turns markers into a playlist's commands.

    Args:
        rules: Each is ``PATTERN`` or ``PATTERN=MEANING``. The meaning, by default what ``*``
            matched, is a stimulus's name, ``pause``, ``resume``, ``stop`` or ``seek SECONDS``.
        only: The stimulus that a pattern with neither a ``*`` nor a meaning starts.
    """

    def __init__(self, rules: Iterable[str] = (), only: str | None = None) -> None:
        self._rules = []
        for rule in rules:
            pattern, _, meaning = rule.rpartition("=")
            if "=" not in rule or ("*" in meaning and "*" not in pattern):
                pattern, meaning = rule, "*" if "*" in rule else only or ""
            if not (pattern.strip() and meaning.strip()):
                raise StreamgazeError(
                    f"The --stimulus-marker {rule!r} does not say which stimulus it starts. Put * "
                    "for the name, as in 'video/*', or give it, as in '11=lecture'."
                )
            self._rules.append((pattern.strip(), meaning.strip()))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def order(self, marker: str, time: float) -> Order | None:
        """The command that a marker gives, if it gives one."""
        for pattern, meaning in self._rules:
            if found := match_marker(pattern, marker):
                meant = meaning.replace("*", found[1]) if "*" in pattern else meaning
                return _order(meant.strip(), time)
        return None


def _order(meant: str, time: float) -> Order:
    word = meant.casefold()
    if word in ("pause", "resume", "stop"):
        return Order(f"{word}_stimulus", {"time": time})
    if word.startswith("seek") and (position := _seconds(word[4:].lstrip(" /:="))) is not None:
        return Order("seek_stimulus", {"position": position, "time": time})
    return Order("start_stimulus", {"name": meant, "time": time})


def parse_stimulus(text: str) -> tuple[str, float | None]:
    """``NAME`` or ``NAME@SECONDS`` as the name and the seconds."""
    name, _, when = text.rpartition("@")
    seconds = _seconds(when)
    return (name.strip(), seconds) if name and seconds is not None else (text.strip(), None)


def _seconds(text: str) -> float | None:
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        return None
    return seconds if abs(seconds) < 1e12 else None
