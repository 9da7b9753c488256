"""The live view: a table that redraws on a terminal, and a line a second anywhere else."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from rich.console import Console, Group
from rich.control import Control
from rich.live import Live
from rich.table import Table
from rich.text import Text

from streamgaze.gaze import SILENCE
from streamgaze.live.status import Status, brief
from streamgaze.text import printable
from streamgaze.threads import spawn

if TYPE_CHECKING:
    from streamgaze.live.outputs import LiveRun
    from streamgaze.models import Prediction

_STYLES = {"external": "bold cyan", "internal": "bold magenta", "unknown": "yellow"}
_BAR = 7
_NEW = 3.0
"""Seconds for which a cue stands out."""


class View:
    """Draws on a thread of its own, so a console that blocks holds up nothing else.

    The table shows the probability of the last of ``classes`` for each of ``windows``.
    """

    def __init__(
        self,
        live: LiveRun,
        file: TextIO,
        windows: Sequence[float] = (),
        classes: Sequence[str] = (),
    ) -> None:
        self.reader_left = False
        self.takes_keys = False
        self._console = Console(file=file)
        self._live, self._file, self._windows, self._classes = live, file, windows, classes
        self._started = monotonic()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._started = monotonic()
        self._thread = spawn(self._run, "The live view")

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()

    def line_typed(self) -> None:
        """The echo of Enter moved the cursor down from where the table is redrawn."""
        self._console.control(Control.move(y=-1))

    def table(self) -> Group:
        snapshot = self._live.status()
        table = Table(box=None, pad_edge=False, header_style="dim")
        table.add_column("source", overflow="fold")
        if self._windows:
            table.add_column("state", min_width=8, no_wrap=True)
        for window in self._windows:
            table.add_column(printable(f"{self._classes[-1]} {window:g} s"), no_wrap=True)
        for heading in ("valid", "rate", "latency") if self._windows else ("samples", "rate"):
            table.add_column(heading, justify="right", no_wrap=True)
        for number, status in enumerate(snapshot, 1):
            name = status.participant or status.source.removeprefix("lsl://") or status.source
            name = f"{number} {name}" if len(snapshot) > 1 else name
            table.add_row(Text(printable(name)), *self._row(status))
        return Group(table, *self._notices(snapshot), self._footer(snapshot[0]))

    def line(self, status: Status) -> str:
        parts = [f"{monotonic() - self._started:6.0f} s", status.participant or "", status.source]
        parts.append(f"{status.state:8}" if self._windows else f"{status.samples} samples")
        for window, p in sorted(status.predictions.items()):
            said = f"{p.label} {max(p.probabilities.values()):.2f}" if p.probabilities else p.state
            parts.append(f"{window:g} s: {said}")
        parts += [
            _rate(status),
            _trouble(status) or "",
            _stimulus(status) or "",
            _cue(status) or "",
        ]
        if status.marker:
            parts.append(f"marker: {status.marker.label[:60]}")
        return printable("  ".join(filter(None, parts)))

    def _run(self) -> None:
        try:
            if self._file.isatty():
                self._redraw()
            while not self._closing.wait(1.0):
                print(*map(self.line, self._live.status()), sep="\n", file=self._file, flush=True)
        except OSError:
            self.reader_left = True

    def _redraw(self) -> None:
        logs_here = sys.stderr.isatty()
        with Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=logs_here,
        ) as screen:
            # A long table costs more to draw, and is drawn less often.
            while not self._closing.wait(max(0.25, 0.05 * len(self._live.sources))):
                screen.update(self.table(), refresh=True)

    def _row(self, status: Status) -> list[Text]:
        rate = Text(_rate(status))
        if not self._windows:
            return [Text(f"{status.samples:,}"), rate]
        timed = next(_from_windows(status), None)
        return [
            Text(printable(status.state), _STYLES.get(status.state, "bold")),
            *(self._bar(status.predictions.get(window)) for window in self._windows),
            Text(f"{timed.quality:.0%}" if timed else ""),
            rate,
            Text(f"{timed.latency_ms:.1f} ms" if timed else ""),
        ]

    def _bar(self, prediction: Prediction | None) -> Text:
        if prediction is None:
            return Text("filling", "dim")
        if prediction.probabilities is None:
            return Text("unknown", _STYLES["unknown"])
        share = prediction.probabilities[self._classes[-1]]
        filled = round(share * _BAR)
        style = _STYLES.get(prediction.label or "", "bold")
        return Text.assemble(("█" * filled, style), ("░" * (_BAR - filled), "dim"), f" {share:.2f}")

    def _notices(self, snapshot: list[Status]) -> Iterator[Text]:
        for number, status in enumerate(snapshot, 1):
            who = f"{status.participant or status.source}: " if len(snapshot) > 1 else ""
            key = f"b {number}" if len(snapshot) > 1 else "b"
            for text, style in (
                (_trouble(status), "red" if status.problem else "yellow"),
                (self._baseline(status, key), "yellow" if status.unfamiliar else ""),
                (_stimulus(status), ""),
                (_cue(status), "reverse" if status.last_cue and status.last_cue[1] < _NEW else ""),
                (status.skipped and f"{status.skipped} stale windows skipped", "yellow"),
                (status.marker and f"last marker: {status.marker.label[:60]}", ""),
            ):
                if text:
                    yield Text(printable(f"{who}{text}"), style)
        if snapshot[0].recording_problem:
            yield Text(printable(snapshot[0].recording_problem), "bold red")

    def _baseline(self, status: Status, key: str) -> str | None:
        if status.baseline_remaining is not None:
            cancel = f" ({key.replace('b', 'c')} and Enter cancels)" * self.takes_keys
            if status.baseline_waiting:
                return f"the baseline waits{cancel}: {brief(status.baseline_waiting)}"
            left = f"{status.baseline_remaining:.0f} s"
            return f"taking the baseline{cancel}: attend to the task for {left}"
        if status.baseline:
            return "read against the baseline"
        if not status.unfamiliar:
            return None
        how = f"type {key} and Enter" if self.takes_keys else "start with --baseline 30"
        return f"This gaze is unlike the training data. For a 30 s baseline, {how}."

    def _footer(self, status: Status) -> Text:
        minutes, seconds = divmod(int(monotonic() - self._started), 60)
        parts = [
            f"{minutes}:{seconds:02}",
            "simulated gaze" if status.simulated else "",
            f"recording to {status.recording}" if status.recording else "",
            "Ctrl-C ends",
        ]
        return Text(printable(" · ".join(filter(None, parts))), "dim")


def _rate(status: Status) -> str:
    return f"{status.rate:.0f} Hz" if status.rate else ""


def _trouble(status: Status) -> str | None:
    if status.problem and status.silent_for < SILENCE:
        return brief(status.problem)
    if status.problem:
        return f"silent for {status.silent_for:.0f} s. {brief(status.problem)}"
    return next((p.reason for p in _from_windows(status) if p.reason), None)


def _cue(status: Status) -> str | None:
    if status.last_cue is None:
        return None
    state, ago = status.last_cue
    return f"cue {status.cues}: {state}, {ago:.0f} s ago"


def _stimulus(status: Status) -> str | None:
    shown = next((p for p in reversed([*_from_windows(status)]) if p.stimulus), None)
    if shown is None:
        return None
    how = f"own gaze only ({shown.mismatch})" if shown.mismatch else "read against the reference"
    return f"{shown.stimulus}: {how}"


def _from_windows(status: Status) -> Iterator[Prediction]:
    """Shortest window first, and without those that only tell of silence."""
    return (p for _, p in sorted(status.predictions.items()) if p.latency_ms is not None)
