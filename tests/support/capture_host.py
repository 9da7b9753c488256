"""A stand-in for Pupil Capture: its frame loop, its widgets, and a font that remembers its text.

As in Capture, nothing here catches what a plugin raises. As a script, with a plugins folder and a
backbone's port, it runs the plugin until it is killed.
"""

import importlib
import sys
import time
from types import SimpleNamespace
from unittest import mock

import msgpack
import zmq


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


class Host:
    def __init__(self, folder, port, clock=time.monotonic, **saved):
        self.published, self.annotations, self.drawn = [], [], []
        self.font = mock.Mock()
        self.font.draw_limited_text = lambda x, y, text, width: self.drawn.append(text)
        url = f"tcp://127.0.0.1:{port}"
        g_pool = SimpleNamespace(
            zmq_ctx=zmq.Context.instance(),
            ipc_sub_url=url,
            ipc_pub_url=url,
            get_timestamp=clock,
            user_dir=str(folder),
            version="3.6.0",
            capture=SimpleNamespace(frame_size=(1280, 720)),
        )
        self.plugin = self._load(folder)(g_pool, **msgpack.unpackb(msgpack.packb(saved)))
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
        return self.plugin.menu[0].text

    @property
    def labels(self):
        return [annotation["label"] for annotation in self.annotations]

    def frame(self):
        events = {"annotation": []}
        self.plugin.recent_events(events)
        for key, data in events.items():
            assert all(d["topic"] and isinstance(d["timestamp"], float) for d in data)
            kept = self.annotations if key == "annotation" else self.published
            kept.extend(msgpack.unpackb(msgpack.packb(data)))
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

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.plugin.deinit_ui()
        self.plugin.cleanup()


if __name__ == "__main__":
    host = Host(*sys.argv[1:])
    host.run_until(lambda: host.published)
    print("running", flush=True)
    host.run_until(lambda: False, 600)
