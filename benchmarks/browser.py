"""From a change of the trigger to a page in Chromium, beside the same change on LSL.

python -m benchmarks.browser --seconds 120

One monitor reads simulated 200 Hz gaze and publishes on both, LSL first. Its threshold is moved to
and fro, so that the trigger changes twice a second. The LSL reader is a process of its own.
"""

import argparse
import multiprocessing
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pylsl

import streamgaze
from benchmarks.rig import private_lsl, wait_for
from benchmarks.timing import Row
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.publish import LslPublisher
from streamgaze.live.outputs.websocket import WebSocketPublisher
from streamgaze.live.replay import serve_lsl
from tests.support.browser import browser_page

# Date.now() counts whole milliseconds, so the finer clock is set by one of its ticks.
_LISTEN = """url => new Promise(opened => {
    const before = Date.now();
    while (Date.now() === before);
    const origin = Date.now() - performance.now();
    window.came = [];
    const socket = (window.socket = new WebSocket(url));
    socket.onopen = () => opened();
    socket.onmessage = ({ data }) => {
        if (JSON.parse(data).type === "change") came.push((origin + performance.now()) / 1000);
    };
})"""


class _Made(Output):
    def __init__(self) -> None:
        self.times: list[float] = []

    def change(self, change: Any) -> None:
        self.times.append(time.time())


def _read_lsl(came: Any) -> None:
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "browser_markers", timeout=120)[0])
    inlet.open_stream(60)
    came.put(None)
    while True:
        inlet.pull_sample()
        came.put(time.time())


def rows(seconds: float = 30) -> Iterator[Row]:
    private_lsl()
    made, spawn = _Made(), multiprocessing.get_context("spawn")
    came = spawn.Queue()
    reader = spawn.Process(target=_read_lsl, args=(came,), daemon=True)
    monitor = streamgaze.Monitor(
        "lsl://browser-gaze",
        smoothing={"seconds": 0, "hysteresis": 0},
        trigger={"window": 3, "dwell": 0, "refractory": 0},
        outputs=[made],
    )
    monitor.add_output(LslPublisher(monitor, "browser"))
    monitor.add_output(server := WebSocketPublisher(monitor, "ws://:0"))
    with browser_page() as page:
        page.evaluate(_LISTEN, server.url)
        reader.start()
        came.get(timeout=120)
        with serve_lsl(streamgaze.simulate(seconds + 60), name="browser-gaze"), monitor:
            wait_for(lambda: made.times, "the first answer")
            for turn in range(round(2 * seconds)):
                monitor.configure(smoothing={"threshold": (0.001, 0.999)[turn % 2]})
                time.sleep(0.5)
        page.wait_for_function(f"came.length === {len(made.times)}")
        in_page = np.subtract(page.evaluate("came"), made.times) * 1e3
    on_lsl = np.subtract([came.get(timeout=10) for _ in made.times], made.times) * 1e3
    reader.terminate()
    for name, percent, target in (("median", 50, "at most +5 ms"), ("p95", 95, "")):
        ours, theirs = np.percentile(in_page, percent), np.percentile(on_lsl, percent)
        yield Row(
            f"Change to a page in Chromium, {name} of {len(in_page)}",
            f"{ours:.2f} ms",
            f"to an LSL inlet: {theirs:.2f} ms",
            f"{ours - theirs:+.2f} ms",
            target,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=30)
    for row in rows(parser.parse_args().seconds):
        print(*row, sep=" | ")
