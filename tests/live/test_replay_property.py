"""Real sources, in real time, through seeded mishaps. The recording must give what was seen live.

STREAMGAZE_SEEDS=40 runs that many seeds in place of the usual few.
"""

import contextlib
import os
import random
import threading
import time

import numpy as np
import pylsl
import pytest
import pyxdf
from support.live import Collector, assert_replays, predicted, recording, until
from support.trackers import Capture, Ticking, datum, free_port, marker_outlet, unique

import streamgaze
from streamgaze.devices.geometry import degrees_vector
from streamgaze.gaze import RIGHT_PUPIL, Tracker
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.streams import gaze_info
from streamgaze.pipeline import baseline

GAZE = streamgaze.simulate(120, 100, block=5).samples
SECONDS = 14
SEEDS = range(int(os.environ.get("STREAMGAZE_SEEDS", 4)))


class Numbered:
    """Each sample carries its number as a pupil size, and its true time is kept."""

    stray = 0.0

    def next_sample(self, t):
        stray, self.stray = self.stray, 0.0
        self.true.append(t - self.offset)
        return len(self.true), np.nan_to_num(GAZE[len(self.true)], nan=3.0), t + stray

    def pause(self, seconds):
        self.paused = True
        time.sleep(seconds)

    def suffer(self, mishap, chance):
        if mishap == "stray":
            self.stray = chance.choice([-1, 1, 1]) * chance.uniform(2, 8)
            return
        self.pause(chance.uniform(0.1, 2) if mishap == "gap" else 0.15)
        if mishap in ("jump", "restart with a new clock"):
            self.offset += chance.choice([-1, 1]) * chance.choice([3, 40, 1e5])
        if mishap.startswith("restart"):
            self.restart()
        self.paused = False


class LslWearer(Numbered, Ticking):
    def __init__(self, url):
        super().__init__(paused=True)
        self.name, self.true, self.outlet = url.removeprefix("lsl://"), [], None
        self.restart()
        self._thread.start()

    def restart(self):
        self.outlet = None
        self.outlet = pylsl.StreamOutlet(gaze_info(self.name, self.name, Tracker()))
        until(self.outlet.have_consumers)

    def tick(self, t):
        number, row, stamp = self.next_sample(t)
        self.outlet.push_sample([*row[:RIGHT_PUPIL], number], stamp)


class CoreWearer(Numbered, Capture):
    def __init__(self, url):
        self.true = []
        super().__init__(int(url.rpartition(":")[2]), self.datum, offset=-5000.0, paused=True)

    def restart(self):
        self.frozen = True
        time.sleep(1.5)
        self.frozen = False
        time.sleep(0.5)

    def datum(self, t):
        number, row, stamp = self.next_sample(t)
        message = datum(stamp)
        normal = degrees_vector(row[:1], row[1:2])[0].tolist()
        message["gaze_normals_3d"] = {"0": normal, "1": normal}
        for eye in message["base_data"]:
            eye["diameter"] = number
            del eye["diameter_3d"]
        return message


class Stall(Output):
    seconds = 0.0

    def prediction(self, prediction):
        seconds, self.seconds = self.seconds, 0.0
        time.sleep(seconds)


def live_through(monitor, url, chance, wearers):
    time.sleep(chance.uniform(0, 2))
    wearer = wearers[url] = (LslWearer if url.startswith("lsl") else CoreWearer)(url)
    until(lambda: monitor.status()[monitor.sources.index(url)].description)
    wearer.paused, end = False, time.monotonic() + SECONDS
    commands = [
        lambda: monitor.start_baseline(url, 3),
        lambda: monitor.start_baseline(url, 3),
        lambda: monitor.cancel_baseline(url),
        lambda: monitor.drop_baseline(url),
        lambda: monitor.configure(url, smoothing={"threshold": chance.uniform(0.2, 0.8)}),
        lambda: monitor.configure(url, trigger={"dwell": chance.choice([0, 0.5])}),
    ]
    mishaps = ["gap", "gap", "stray", "stray", "jump", "restart", "restart with a new clock"]
    while time.monotonic() < end:
        for _ in range(2):
            time.sleep(chance.uniform(0.5, 3))
            chance.choice(commands)()
        wearer.suffer(chance.choice(mishaps), chance)
    time.sleep(0.5)
    wearer.pause(0.5)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_recording_replays_the_run_and_holds_every_sample_on_time(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(baseline, "MIN_SECONDS", 3)
    chance, path = random.Random(seed), tmp_path / "run.xdf"
    urls = [
        chance.choice([f"lsl://{unique()}"] * 2 + [f"pupil://127.0.0.1:{free_port()}"])
        for _ in range(seed % 4 + 1)
    ]
    names, wearers, cued = [f"p{number}" for number in range(len(urls))], {}, []
    seen, stall, cues = Collector(), Stall(), marker_outlet("cues")
    settings = {"smoothing": {"seconds": 1}, "trigger": {"dwell": 0.25, "refractory": 1}}
    monitor = recording(urls, path, seen, stall, participant=names, windows=3, wait=60, **settings)
    lives = [
        threading.Thread(
            target=live_through, args=(monitor, url, random.Random(chance.random()), wearers)
        )
        for url in urls
    ]
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: [wearer.close() for wearer in wearers.values()])
        for life in lives:
            life.start()
        with monitor:
            until(lambda: all(status.samples for status in monitor.status()))
            while any(life.is_alive() for life in lives):
                for _ in range(chance.choice([1, 200])):
                    cues.push_sample([str(len(cued))], now := pylsl.local_clock())
                    cued.append(now)
                stall.seconds = chance.choice([0, 0, 0, 0, 0, 1.3])
                time.sleep(chance.uniform(0.5, 2))

    streams = pyxdf.load_xdf(path)[0]
    for number, (url, name) in enumerate(zip(urls, names), 1):
        assert_replays(
            [p for p in seen.predictions if p.source == url], predicted(path, "--stream", name)
        )
        own = {
            stream["info"]["name"][0]: stream
            for stream in streams
            if stream["info"]["source_id"][0].startswith(f"recorded:{number}:")
        }
        gaze, true = own["streamgaze_gaze"], np.array(wearers[url].true)
        numbers = np.nanmax(gaze["time_series"][:, RIGHT_PUPIL:], axis=1).astype(int)
        assert np.abs(gaze["time_stamps"] - true[numbers - 1]).max() < 0.005
        assert own["cues"]["time_series"] == [[str(k)] for k in range(len(cued))]
        assert np.abs(own["cues"]["time_stamps"] - cued).max() < 0.005
        aside = own.get("streamgaze_rejected", {"time_series": np.empty((0, 6))})["time_series"]
        assert {*numbers, *aside[:, RIGHT_PUPIL]} == set(range(1, len(true) + 1))
    assert any(prediction.status == "ok" for prediction in seen.predictions)
