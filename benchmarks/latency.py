"""From a sample pushed on LSL to its prediction received on LSL, and the CPU that this takes.

python -m benchmarks.latency --seconds 300

Simulated 200 Hz gaze goes, a sample at a time, to `monitor --publish lsl` at default settings.
Halfway between two windows, one sample goes to a process that only pushes it back.
"""

import argparse
import multiprocessing
import threading
import time
from collections.abc import Iterator

import numpy as np
import pylsl

import streamgaze
from benchmarks.rig import cpu_seconds, monitoring, private_lsl, wait_for
from benchmarks.timing import Row
from streamgaze.gaze import Tracker
from streamgaze.live.outputs.streams import gaze_info

RATE = 200
_STEP = RATE // 4
_FILLING = 9 * RATE
_IDLE = 5.0


def _inlet(name: str) -> pylsl.StreamInlet:
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=120)[0])
    inlet.open_stream(60)
    return inlet


def _outlet(name: str) -> pylsl.StreamOutlet:
    return pylsl.StreamOutlet(gaze_info(name, name, Tracker(simulated=True)))


def _echo() -> None:
    outlet, inlet = _outlet("latency-pong"), _inlet("latency-ping")
    while True:
        outlet.push_sample(*inlet.pull_sample())


class _Receiver(threading.Thread):
    """When the last sample with each stamp came: for a window's end, its second prediction."""

    def __init__(self, name: str) -> None:
        super().__init__(daemon=True)
        self.inlet, self.running = _inlet(name), True
        self.came: dict[float, float] = {}
        self.start()

    def run(self) -> None:
        while self.running:
            sample, stamp = self.inlet.pull_sample(0.5)
            if sample:
                self.came[stamp] = pylsl.local_clock()

    def delays(self, start: float, pushed: list[float]) -> np.ndarray:
        self.running = False
        self.join()
        came = {round((stamp - start) * RATE): when for stamp, when in self.came.items()}
        known = (at for at in came if _FILLING <= at < len(pushed))
        return np.array([came[at] - pushed[at] for at in known]) * 1e3


def _send(seconds: float, gaze: pylsl.StreamOutlet, ping: pylsl.StreamOutlet) -> tuple[float, list]:
    samples = streamgaze.simulate(seconds + _FILLING / RATE, RATE).samples.tolist()
    start, pushed = pylsl.local_clock() + 0.1, []
    for at, sample in enumerate(samples):
        stamp = start + at / RATE
        time.sleep(max(0.0, stamp - pylsl.local_clock()))
        pushed.append(pylsl.local_clock())
        if at % _STEP == _STEP // 2:
            ping.push_sample(sample, stamp)
        gaze.push_sample(sample, stamp)
    return start, pushed


def rows(seconds: float = 30) -> Iterator[Row]:
    private_lsl()
    gaze, ping = _outlet("latency-gaze"), _outlet("latency-ping")
    echo = multiprocessing.get_context("spawn").Process(target=_echo, daemon=True)
    echo.start()
    try:
        with monitoring("lsl://latency-gaze", "--publish", "lsl", "--name", "latency") as monitor:
            receivers = _Receiver("latency_attention"), _Receiver("latency-pong")
            wait_for(lambda: gaze.have_consumers() and ping.have_consumers(), "both to connect")
            before = cpu_seconds(monitor)
            start, pushed = _send(seconds, gaze, ping)
            busy = (cpu_seconds(monitor) - before) / (len(pushed) / RATE)
            ours, bare = (receiver.delays(start, pushed) for receiver in receivers)
            before = cpu_seconds(monitor)
            time.sleep(_IDLE)
            idle = (cpu_seconds(monitor) - before) / _IDLE
    finally:
        echo.terminate()
    for name, percent, target in (("median", 50, 3), ("p99", 99, 10)):
        mine, theirs = np.percentile(ours, percent), np.percentile(bare, percent)
        yield Row(
            f"LSL sample to both predictions on LSL, {name} of {len(ours)}",
            f"{mine:.2f} ms",
            f"bare LSL round trip: {theirs:.2f} ms",
            f"{mine - theirs:+.2f} ms",
            f"at most +{target} ms",
        )
    for work, share in (("one 200 Hz stream", busy), ("a silent source", idle)):
        yield Row(f"CPU of `monitor`, {work}", f"{share:.1%} of a core", "", "", "under 10%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=30)
    for row in rows(parser.parse_args().seconds):
        print(*row, sep=" | ")
