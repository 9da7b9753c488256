"""A stand-in for Pupil Capture: its frame loop, clock, backbone, recorder, widgets and font.

As in Capture, nothing here catches what a plugin raises. As a script, with a plugins folder, it
runs the plugin until it is killed.
"""

import contextlib
import importlib
import sys
import time
from collections import defaultdict, deque
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgpack
import psutil
import zmq
from support import recordings

import streamgaze


class Plugin:
    def __init__(self, g_pool):
        self.g_pool = g_pool

    def add_menu(self):
        self.menu = Menu("")

    def remove_menu(self):
        self.menu = None


class Menu(list):
    def __init__(self, label):
        self.label = label

    def widgets(self):
        return [w for item in self for w in (item if isinstance(item, Menu) else [item])]


class Control:
    def __init__(self, name, label, getter, setter, selection_getter=None, **limits):
        self.label, self.get, self.set = label, getter, setter
        self._choices, self._limits = selection_getter, limits
        self.sync()

    def sync(self):
        value = self.get()
        assert not self._choices or value in self._choices()[0]
        assert not self._limits or isinstance(value, float)


class Recorder:
    """Keeps each list in a frame's events, as Capture's does in a ``.pldata`` of that name."""

    class_name = "Recorder"

    def __init__(self):
        self.data = None

    def recent_events(self, events):
        for key, data in events.items() if self.data is not None else ():
            self.data[key] += msgpack.unpackb(msgpack.packb(data))


def headset(gaze):
    """Gaze datums from two cameras half a frame apart, where pairing them is least certain."""
    phase = (gaze.time[1] - gaze.time[0]) / 2
    return recordings.capture(recordings.eye_frames(gaze.time, gaze.samples, phase))


def workers(parent=None):
    """The plugin's workers among a process's children."""
    found = []
    for child in psutil.Process(parent).children():
        with contextlib.suppress(psutil.Error):
            found += [child] * ("worker" in child.cmdline())
    return found


class Host:
    """``datums`` are stamped from ``origin`` and sent when due, at ``speed`` times real time."""

    def __init__(self, folder, datums=(), speed=1, **saved):
        self.published, self.annotations, self.drawn = [], [], []
        self.speed, self.worn, self.on_surface = speed, True, None
        self._datums, self._notifications, self._recorder = deque(datums), [], Recorder()
        self._played, self.origin, self._ticked = 0.0, 5000.0, time.monotonic()
        self.font = mock.Mock()
        self.font.draw_limited_text = lambda x, y, text, width: self.drawn.append(text)
        self._backbone = zmq.Context.instance().socket(zmq.PUB)
        self._backbone.sndhwm = 0
        url = f"tcp://127.0.0.1:{self._backbone.bind_to_random_port('tcp://127.0.0.1')}"
        # The worker starts in the settings folder, and so runs the streamgaze that is under test.
        if not (package := Path(folder) / "streamgaze").exists():
            package.symlink_to(Path(streamgaze.__file__).parent)
        self._g_pool = SimpleNamespace(
            zmq_ctx=zmq.Context.instance(),
            ipc_sub_url=url,
            ipc_pub_url=url,
            get_timestamp=lambda: self.now,
            user_dir=str(folder),
            version="3.6.0",
            capture=SimpleNamespace(frame_size=(1280, 720)),
            plugins=[self._recorder],
        )
        self.plugin = self._load(folder)(self._g_pool, **msgpack.unpackb(msgpack.packb(saved)))
        self.plugin.init_ui()

    def _load(self, folder):
        gui = mock.Mock()
        gui.fontstash.Context.return_value = self.font
        gui.ui = SimpleNamespace(
            Info_Text=lambda text: SimpleNamespace(label=None, text=text),
            Button=lambda label, function: SimpleNamespace(label=label, click=function),
            Growing_Menu=Menu,
            **dict.fromkeys(("Switch", "Slider", "Selector", "Text_Input"), Control),
        )
        parts = ("", ".ui", ".cygl", ".cygl.utils", ".pyfontstash")
        modules = {f"pyglui{part}": gui for part in parts}
        modules["plugin"] = SimpleNamespace(Plugin=Plugin)
        path = mock.patch.object(sys, "path", [str(folder), *sys.path])
        with mock.patch.dict(sys.modules, modules), path:
            return importlib.import_module("streamgaze_capture").Streamgaze

    def widget(self, label):
        return next(widget for widget in self.plugin.menu.widgets() if widget.label == label)

    @property
    def status(self):
        return self.plugin.menu[-1].text

    @property
    def labels(self):
        return [annotation["label"] for annotation in self.annotations]

    @property
    def predictions(self):
        return [datum for datum in self.published if datum["topic"] == "streamgaze.prediction"]

    @property
    def now(self):
        """Pupil time."""
        return self.origin + self._played + self.speed * (time.monotonic() - self._ticked)

    def set_clock(self, to):
        """What Pupil Remote does on ``T``."""
        self.origin += to - self.now

    def annotate(self, label, time):
        """What an experiment sends to the backbone."""
        message = {"topic": "annotation", "label": label, "timestamp": time}
        self._backbone.send_multipart([b"annotation", msgpack.packb(message)])

    def start_recording(self):
        """As in Capture, plugins hear of it one frame after the first that is recorded."""
        self._recorder.data = defaultdict(list)
        started = {"subject": "recording.started", "start_time_synced": self.now}
        self.frame()
        self._notifications.append(started)

    def stop_recording(self, folder=None):
        """Returns what was recorded, by file, and writes it into ``folder``."""
        data, self._recorder.data = self._recorder.data, None
        self._notifications.append({"subject": "recording.stopped"})
        for key in data if folder else ():
            folder.mkdir(exist_ok=True)
            (folder / f"{key}.pldata").write_bytes(recordings.pldata(data[key]))
        return data

    def frame(self):
        gaze = self._send_gaze()
        events = {"annotation": []}
        if self.plugin:
            while self._notifications:
                self.plugin.on_notify(self._notifications.pop(0))
            self.plugin.recent_events(events)
            self._draw()
        for key, data in events.items():
            assert all(d["topic"] and isinstance(d["timestamp"], float) for d in data)
            kept = self.annotations if key == "annotation" else self.published
            kept.extend(msgpack.unpackb(msgpack.packb(data)))
        self._recorder.recent_events(events | gaze)

    def _send_gaze(self):
        now = time.monotonic()
        self._played, self._ticked = self._played + self.speed * (now - self._ticked), now
        events = {"gaze": []}
        while self._datums and self._datums[0]["timestamp"] < self._played - 0.01:
            datum = self._datums.popleft()
            bases = [self._restamp(base) for base in datum["base_data"]]
            events["gaze"] += [self._restamp(datum) | {"base_data": bases}] * self.worn
        if self.on_surface:
            events["surfaces"] = [self.on_surface(events["gaze"], self.now)]
        for datum in (datum for data in events.values() for datum in data):
            self._backbone.send_multipart([datum["topic"].encode(), msgpack.packb(datum)])
        return events

    def _restamp(self, datum):
        return datum | {"timestamp": datum["timestamp"] + self.origin}

    def _draw(self):
        self.drawn.clear()
        self.plugin.gl_display()
        for widget in self.plugin.menu.widgets():
            if isinstance(widget, Control):
                widget.sync()

    def run_until(self, condition, seconds=120):
        end = time.monotonic() + seconds
        while True:
            self.frame()
            if condition():
                return
            assert time.monotonic() < end, self.status
            time.sleep(1 / 30)

    def run_for(self, seconds):
        """Of Pupil time."""
        end = self.now + seconds
        self.run_until(lambda: self.now >= end)

    def unload(self):
        """What the Plugin Manager does when the plugin is switched off."""
        plugin, self.plugin = self.plugin, None
        if plugin:
            plugin.deinit_ui()
            plugin.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.unload()
        self._backbone.close(linger=0)


if __name__ == "__main__":
    host = Host(sys.argv[1])
    host.run_until(lambda: host.published)
    print("running", flush=True)
    host.run_until(lambda: False, 600)
