"""A gaze outlet under the test's control, and ways to see what the live loop gave out."""

import contextlib
import functools
import json
import subprocess
import sys
import threading
import time

import pylsl
import pytest
import pyxdf
from support import trackers
from support.studies import invoke

from streamgaze.gaze import Tracker
from streamgaze.live.monitoring import Monitor
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.live.outputs.streams import gaze_info

until = functools.partial(trackers.until, timeout=120)  # a process may have torch to load


def by_name(path, **options):
    """A recording's streams, as any user of pyxdf gets them."""
    return {stream["info"]["name"][0]: stream for stream in pyxdf.load_xdf(path, **options)[0]}


@contextlib.contextmanager
def started(*arguments, **options):
    """The command line in a process of its own, which never outlives the test."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [sys.executable, "-m", "streamgaze", *map(str, arguments)]
    with subprocess.Popen(command, encoding="utf-8", stdin=subprocess.DEVNULL, **options) as child:
        try:
            yield child
        finally:
            child.kill()


class Sender:
    """An LSL outlet that sends a recording up to where it is told, at once or at a set speed."""

    def __init__(self, gaze, name=None):
        self.gaze, self.name = gaze, name or trackers.unique()
        self.url = f"lsl://{self.name}"
        self.origin = pylsl.local_clock()
        self.sent = 0
        self._playing, self._thread = False, None
        self.open()

    def open(self):
        self.outlet = pylsl.StreamOutlet(gaze_info(self.name, self.name, Tracker(simulated=True)))

    def send(self, upto):
        until(self.outlet.have_consumers)
        end = int(self.gaze.time.searchsorted(upto, "right"))
        if end > self.sent:
            stamps = self.gaze.time[self.sent : end] + self.origin
            self.outlet.push_chunk(self.gaze.samples[self.sent : end], stamps.tolist())
            self.sent = end

    def play(self, speed=1):
        """Go on sending in the background, once somebody listens."""
        self._playing = True
        self._thread = threading.Thread(target=self._play, args=(speed,), daemon=True)
        self._thread.start()
        return self

    def pause(self):
        self._playing = False
        if self._thread:
            self._thread.join()

    def close(self):
        self.pause()
        self.outlet = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _play(self, speed):
        while self._playing and self.sent < len(self.gaze.time):
            if self.outlet.have_consumers():
                self.send(self.gaze.time[self.sent] + 0.02 * speed)
            time.sleep(0.02)


class Collector(Output):
    def __init__(self):
        self.chunks, self.predictions, self.changes, self.notes = [], [], [], []
        self.baselines = []

    def gaze(self, source, chunk):
        self.chunks.append(chunk)

    def prediction(self, prediction):
        self.predictions.append(prediction)

    def change(self, change):
        self.changes.append(change)

    def note(self, source, time, text):
        self.notes.append(text)

    def baseline(self, source, time, values):
        self.baselines.append(values)

    @property
    def samples(self):
        return sum(len(chunk.time) for chunk in self.chunks)

    def windows(self, source=None):
        """The predictions that came from a window, and not from silence."""
        made = (p for p in self.predictions if p.latency_ms is not None)
        return [p for p in made if source in (None, p.source)]


def predicted(*arguments):
    """The lines that `predict` gives."""
    printed = invoke("predict", *arguments, "--jsonl", "-").stdout
    return [json.loads(line) for line in printed.splitlines()]


def recording(sources, path, *outputs, **options):
    """A monitor that records, as `monitor --record` makes it."""
    monitor = Monitor(sources, outputs=outputs, **options)
    about = {"classes": monitor.model.recipe.classes, "participants": monitor.participants}
    monitor.add_output(Recorder(path, monitor.settings, **about))
    return monitor


def assert_replays(live, replayed):
    """Every line of a live run, those of silence too, is in the replay with the same answer."""
    live = [prediction.to_dict() for prediction in live]
    exact = ("window", "elapsed", "status", "reason", "state", "trigger", "participant")
    assert [[line.get(name) for name in exact] for line in replayed] == [
        [line.get(name) for name in exact] for line in live
    ]
    for theirs, ours in zip(replayed, live):
        assert theirs["time"] == pytest.approx(ours["time"], abs=1e-6, rel=0)
        assert theirs["probabilities"] == pytest.approx(ours["probabilities"], abs=1e-4)
