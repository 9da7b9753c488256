"""A day of gaze, at speed and with faults, into a monitor with a reference and all its outputs.

python -m benchmarks.soak --hours 24

Simulated 200 Hz gaze is sent over LSL in stretches. After each, in random order, the outlet
restarts, samples go missing, or the clock jumps. Each sample carries its number in place of a
pupil size, so the recording shows exactly what was lost. A marker starts a made-up video with each
stretch. An LSL inlet, a dashboard page, a WebSocket and UDP and OSC sockets listen throughout.
A day takes 1.2 GB of disk.
"""

import argparse
import asyncio
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import pylsl
import pyxdf

import streamgaze
from benchmarks.rig import monitoring, private_lsl, wait_for
from benchmarks.timing import Row
from streamgaze.gaze import RIGHT_PUPIL, Tracker
from streamgaze.live.outputs.streams import StreamHeader, gaze_info
from streamgaze.sources.markers import COMPANION

RATE, VIEWERS = 200, 10
_FAULTS = ("restart", "short gap", "long gap", "jump back", "jump forward")
_BURST = 0.02
"""Seconds between two pushes."""


class Result(NamedTuple):
    sent: int
    missing: int
    """Samples that were sent and are not in the recording."""
    extra: int
    windows: int
    referenced: int
    """Windows that were read against the reference."""
    received: Counter[str]
    """Messages, by the output that they came from."""
    megabytes: list[float]
    """The monitor's resident memory after each stretch."""
    latencies: list[list[float]]
    """Milliseconds, for each stretch."""


class _Tracker:
    def __init__(self, name: str, speed: float, rate: int, seconds: float) -> None:
        self._name, self._speed, self._rate = name, speed, rate
        self._samples = streamgaze.simulate(seconds, rate, seed=VIEWERS, video=1).samples
        self.markers = pylsl.StreamOutlet(
            StreamHeader(f"{name}_events", "Markers", 1, "string", name + COMPANION, {}).info()
        )
        self._random = np.random.default_rng(0)
        self.sent, self.clock = 0, pylsl.local_clock()
        self.open()

    def open(self) -> None:
        info = gaze_info(self._name, self._name, Tracker(simulated=True))
        self.outlet = pylsl.StreamOutlet(info, max_buffered=5000)

    def send(self, seconds: float) -> None:
        wait_for(self.outlet.have_consumers, "the monitor to connect")
        wait_for(self.markers.have_consumers, "the monitor to follow the markers")
        self.markers.push_sample(["video/film"], self.clock)
        first = self.sent
        count, due = round(_BURST * self._speed * self._rate), time.monotonic()
        for _ in range(round(seconds * self._rate / count)):
            numbers = self.sent + np.arange(count)
            samples = self._samples[(numbers - first) % len(self._samples)]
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
    """Reads every output of the monitor, as a lab would."""

    def __init__(self, name: str) -> None:
        self.received = Counter[str]()
        self._name, self._page, self._socket = name, _free_port(), _free_port()
        self._datagrams = {kind: socket.socket(type=socket.SOCK_DGRAM) for kind in ("udp", "osc")}
        addresses = ["lsl", f"ws://127.0.0.1:{self._socket}"]
        for kind, listener in self._datagrams.items():
            listener.bind(("127.0.0.1", 0))
            listener.setblocking(False)
            addresses.append(f"{kind}://127.0.0.1:{listener.getsockname()[1]}")
        self.options: tuple[object, ...] = ("--name", name, "--web", "--web-port", self._page)
        self.options += tuple(f"--publish={address}" for address in addresses)
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._listen()))

    def come(self) -> None:
        found = pylsl.resolve_byprop("name", f"{self._name}_attention", timeout=120)
        self._inlet = pylsl.StreamInlet(found[0], recover=False)
        self._inlet.open_stream(60)
        self._thread.start()

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join()
        for listener in self._datagrams.values():
            listener.close()

    async def _listen(self) -> None:
        async with aiohttp.ClientSession() as client:
            tasks = [asyncio.create_task(self._read_socket(client))]
            tasks += [asyncio.create_task(self._read_datagrams(kind)) for kind in self._datagrams]
            cursor = 0
            while not self._leaving.is_set():
                await asyncio.sleep(0.25)
                self.received["lsl"] += len(self._inlet.pull_chunk(max_samples=8192)[0])
                async with client.get(f"http://127.0.0.1:{self._page}/news?after={cursor}") as news:
                    cursor = (await news.json())["cursor"]
                self.received["page"] += 1
            for task in tasks:
                task.cancel()

    async def _read_socket(self, client: aiohttp.ClientSession) -> None:
        async with client.ws_connect(f"ws://127.0.0.1:{self._socket}") as messages:
            async for _ in messages:
                self.received["ws"] += 1

    async def _read_datagrams(self, kind: str) -> None:
        while await asyncio.get_running_loop().sock_recv(self._datagrams[kind], 65536):
            self.received[kind] += 1


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _gather(seconds: float, path: Path) -> None:
    viewers = [
        streamgaze.simulate(seconds, 30, seed=seed, state="external", video=1)
        for seed in range(VIEWERS)
    ]
    streamgaze.gather_reference(viewers, stimulus="film").reference.save(path)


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
    tracker, audience = _Tracker(name, speed, rate, seconds / stretches), _Audience(name)
    latencies: list[list[float]] = []
    megabytes: list[float] = []
    newest, bases = {"time": 0.0}, Counter[str]()

    def note(line: dict[str, Any]) -> None:
        if line["latency_ms"] is not None:
            latencies[-1].append(line["latency_ms"])
            newest.update(line)
            bases[line["basis"]] += 1

    with tempfile.TemporaryDirectory() as folder:
        path, reference = Path(folder, "soak.xdf"), Path(folder, "film.reference")
        _gather(seconds / stretches, reference)
        options = ("--record", path, "--reference", reference, "--stimulus-marker", "video/*")
        options += audience.options
        with monitoring(f"lsl://{name}", *options, each=note, prelude=prelude) as monitor:
            wait_for(tracker.outlet.have_consumers, "the monitor to connect")
            audience.come()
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
    return Result(*counts, bases["reference"], audience.received, megabytes, latencies)


def rows(hours: float = 0.5, speed: float = 60) -> Iterator[Row]:
    private_lsl()
    stretches = max(10, round(hours * 6))
    result = soak(hours * 3600, stretches, speed)
    work, part = f"Soak, {hours:g} h at {speed:g}x with {stretches - 1} faults", stretches // 5
    yield Row(
        f"{work}: samples",
        f"{result.missing} of {result.sent:,} missing, {result.extra} doubled",
        "",
        f"{result.windows:,} windows, {result.referenced:,} against the reference",
        "none missing",
    )
    received = ", ".join(f"{name} {count:,}" for name, count in sorted(result.received.items()))
    yield Row(f"{work}: messages received", received, "", "", "")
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
