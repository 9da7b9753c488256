"""A day of gaze, at speed and with faults, into `monitor --record --publish lsl --web`.

python -m benchmarks.soak --hours 24

Simulated 200 Hz gaze is sent over LSL in stretches. After each, in random order, the outlet
restarts, samples go missing, or the clock jumps. Each sample carries its number in place of a
pupil size, so the recording shows exactly what was lost. An LSL inlet and a dashboard page listen
throughout. A day takes ten minutes and 1.2 GB of disk.
"""

import argparse
import json
import socket
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pylsl
import pyxdf

import streamgaze
from benchmarks.rig import monitoring, private_lsl, wait_for
from benchmarks.timing import Row
from streamgaze.gaze import RIGHT_PUPIL, Tracker
from streamgaze.live.outputs.streams import gaze_info

RATE = 200
_FAULTS = ("restart", "short gap", "long gap", "jump back", "jump forward")
_BURST = 0.02
"""Seconds between two pushes."""


class Result(NamedTuple):
    sent: int
    missing: int
    """Samples that were sent and are not in the recording."""
    extra: int
    windows: int
    published: int
    page_bytes: int
    megabytes: list[float]
    """The monitor's resident memory after each stretch."""
    latencies: list[list[float]]
    """Milliseconds, for each stretch."""


class _Tracker:
    def __init__(self, name: str, speed: float, rate: int) -> None:
        self._name, self._speed, self._rate = name, speed, rate
        self._samples = streamgaze.simulate(300, rate).samples
        self._random = np.random.default_rng(0)
        self.sent, self.clock = 0, pylsl.local_clock()
        self.open()

    def open(self) -> None:
        info = gaze_info(self._name, self._name, Tracker(simulated=True))
        self.outlet = pylsl.StreamOutlet(info, max_buffered=5000)

    def send(self, seconds: float) -> None:
        wait_for(self.outlet.have_consumers, "the monitor to connect")
        count, due = round(_BURST * self._speed * self._rate), time.monotonic()
        for _ in range(round(seconds * self._rate / count)):
            numbers = self.sent + np.arange(count)
            samples = self._samples[numbers % len(self._samples)]
            samples[:, RIGHT_PUPIL] = numbers + 1
            self.outlet.push_chunk(samples, (self.clock + np.arange(count) / self._rate).tolist())
            self.sent, self.clock, due = (
                self.sent + count,
                self.clock + count / self._rate,
                due + _BURST,
            )
            time.sleep(max(0.0, due - time.monotonic()))

    def faults(self, count: int) -> list[str]:
        return list(self._random.permutation(np.resize(_FAULTS, count)))

    def suffer(self, fault: str) -> None:
        if fault == "restart":
            del self.outlet
            self.open()
        elif fault == "long gap":
            time.sleep(1)
        low, high = {
            "restart": (1, 5),
            "short gap": (0.1, 9),
            "long gap": (11, 100),
            "jump back": (-5000, -1),
            "jump forward": (1000, 100_000),
        }[fault]
        self.clock += self._random.uniform(low, high)


class _Audience:
    """Reads the published stream and the dashboard's news, as a lab would."""

    def __init__(self, name: str, port: int) -> None:
        self.published = self.page_bytes = 0
        self._inlet = pylsl.StreamInlet(
            pylsl.resolve_byprop("name", f"{name}_attention", timeout=120)[0], recover=False
        )
        self._inlet.open_stream(60)
        self._url = f"http://127.0.0.1:{port}/"
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._listen)
        self._thread.start()

    def _listen(self) -> None:
        browser, cursor = urllib.request.build_opener(urllib.request.ProxyHandler({})), 0
        while not self._leaving.wait(0.25):
            self.published += len(self._inlet.pull_chunk(max_samples=8192)[0])
            with browser.open(f"{self._url}news?after={cursor}", timeout=60) as answer:
                news = answer.read()
            self.page_bytes, cursor = self.page_bytes + len(news), json.loads(news)["cursor"]

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _recorded_numbers(path: Path) -> np.ndarray:
    def numbers_only(values: Any, stamps: Any, header: Any, _: int) -> tuple[Any, Any, Any]:
        return values[:, [RIGHT_PUPIL]], stamps, header

    gaze = [{"type": "Gaze"}]
    (stream,), _ = pyxdf.load_xdf(path, gaze, on_chunk=numbers_only, synchronize_clocks=False)
    return stream["time_series"][:, 0]


def soak(
    seconds: float,
    stretches: int,
    speed: float,
    name: str = "soak",
    rate: int = RATE,
    prelude: str = "",
) -> Result:
    tracker, port = _Tracker(name, speed, rate), _free_port()
    latencies: list[list[float]] = []
    megabytes: list[float] = []
    newest = {"time": 0.0}

    def note(line: dict[str, Any]) -> None:
        if line["latency_ms"] is not None:
            latencies[-1].append(line["latency_ms"])
            newest.update(line)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "soak.xdf")
        outputs = ("--record", path, "--publish", "lsl", "--name", name, "--web-port", port)
        with monitoring(f"lsl://{name}", "--web", *outputs, each=note, prelude=prelude) as monitor:
            wait_for(tracker.outlet.have_consumers, "the monitor to connect")
            audience = _Audience(name, port)
            try:
                for fault in [None, *tracker.faults(stretches - 1)]:
                    if fault:
                        tracker.suffer(fault)
                    latencies.append([])
                    tracker.send(seconds / stretches)
                    wait_for(lambda: abs(newest["time"] - tracker.clock) < 0.3, "the last window")
                    megabytes.append(monitor.memory_info().rss / 1e6)
                    time.sleep(0.2)  # for samples after the last window to be delivered too
            finally:
                audience.leave()
        numbers = _recorded_numbers(path)
    found = int(np.isin(np.arange(1, tracker.sent + 1), numbers).sum())
    counts = (tracker.sent, tracker.sent - found, len(numbers) - found, sum(map(len, latencies)))
    return Result(*counts, audience.published, audience.page_bytes, megabytes, latencies)


def rows(hours: float = 0.5, speed: float = 60) -> Iterator[Row]:
    private_lsl()
    stretches = max(10, round(hours * 6))
    result = soak(hours * 3600, stretches, speed)
    work, part = f"Soak, {hours:g} h at {speed:g}x with {stretches - 1} faults", stretches // 5
    yield Row(
        f"{work}: samples",
        f"{result.missing} of {result.sent:,} missing, {result.extra} doubled",
        "",
        f"{result.windows:,} windows",
        "none missing",
    )
    early, late = slice(part, 2 * part), slice(-part, None)
    first, last = (np.median(result.megabytes[fifth]) for fifth in (early, late))
    change = f"{last - first:+.0f} MB"
    yield Row(f"{work}: memory", f"{last:.0f} MB", f"second fifth: {first:.0f} MB", change, "flat")
    first, last = (np.median(np.concatenate(result.latencies[fifth])) for fifth in (early, late))
    change = f"{last - first:+.1f} ms"
    yield Row(f"{work}: latency", f"{last:.1f} ms", f"second fifth: {first:.1f} ms", change, "flat")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--speed", type=float, default=200)
    options = parser.parse_args()
    for row in rows(options.hours, options.speed):
        print(*row, sep=" | ")
