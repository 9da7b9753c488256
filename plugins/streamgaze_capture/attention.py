"""The plugin itself: it joins the worker to Capture's events, recording, menu and world view."""

import json
import time

from plugin import Plugin

from . import menu, settings
from .guard import guarded
from .overlay import Overlay
from .remote import Remote
from .supervisor import Supervisor

SETTLE_SECONDS = 1.0  # a slider that is being dragged restarts the worker once
STALE_SECONDS = 2.0


class Streamgaze(Plugin):
    """Tells whether the wearer's attention is external or internal."""

    icon_chr = "S"
    order = 0.85  # after Annotation_Capture fills events["annotation"], before the recorder

    def __init__(self, g_pool, **saved):
        super().__init__(g_pool)
        self.settings = settings.restore(saved)
        self.status = {}
        self.prediction = {}
        self.state = "unknown"
        self._baseline = None
        self._predicted = 0.0
        self._restart_at = None
        self._annotations = []
        self._overlay = self._panel = self._remote = self._worker = None
        self._start()

    @guarded
    def _start(self):
        self._remote = Remote(self.g_pool)
        self._worker = Supervisor(self._arguments, self.g_pool.user_dir)
        self._worker.restart(self.settings["enabled"])

    def _arguments(self):
        arguments = [self._remote.url, *settings.worker_arguments(self.settings)]
        baseline = self._baseline
        return [*arguments, "--resume=" + baseline] if baseline else arguments

    def get_init_dict(self):
        return dict(self.settings)

    @guarded
    def init_ui(self):
        self.add_menu()
        self._panel = menu.Panel(self)
        self._overlay = Overlay()

    @guarded
    def deinit_ui(self):
        self._overlay = self._panel = None
        self.remove_menu()

    @guarded
    def cleanup(self):
        self._remote.close()
        self._worker.close()

    @guarded
    def gl_display(self):
        if self._overlay and self.settings["overlay"] and self.settings["enabled"]:
            size = self.g_pool.capture.frame_size
            self._overlay.draw(size, self.state, self.prediction, self._notice())

    @guarded
    def on_notify(self, notification):
        """Reacts to notifications:
        ``streamgaze.baseline.should_start``: takes a baseline
        ``recording.started``: writes the present state into the recording
        ``calibration.successful``: drops the baseline, since the wearer may be new
        """
        subject = notification["subject"]
        if subject == "streamgaze.baseline.should_start":
            self.take_baseline()
        elif subject == "recording.started" and self.settings["enabled"]:
            self._annotate(self.state)
            if self.status.get("baseline"):
                self._annotate("baseline", baseline=self._baseline)
        elif subject == "calibration.successful":
            self.drop_baseline()

    @guarded
    def recent_events(self, events):
        """What is put in ``events`` is published on the backbone, and recorded."""
        if self._restart_at is not None and time.monotonic() >= self._restart_at:
            self._restart_at = None
            self._worker.restart(self.settings["enabled"])
        published = events.setdefault("streamgaze", [])
        for _ in range(len(self._worker.messages)):
            self._receive(self._worker.messages.popleft(), published)
        if time.monotonic() - self._predicted > STALE_SECONDS:
            self._lose_state(published)
        events.setdefault("annotation", []).extend(self._annotations)
        self._annotations = []
        if self._panel:
            self._panel.refresh()

    def _receive(self, message, published):
        kind = message.pop("kind")
        if kind == "ended":
            self.status = {}
            self._lose_state(published)
        elif kind == "status":
            if message["baseline_remaining"] and not self.status.get("baseline_remaining"):
                self._baseline = None
            self.status = message
        elif kind == "baseline":
            self._baseline = json.dumps(message["baseline"])
            self._annotate("baseline", baseline=self._baseline)
        elif kind == "prediction":
            timestamp = message["time"]
            published.append(dict(message, topic="streamgaze.prediction", timestamp=timestamp))
            if message["window"] == self.status.get("trigger_window"):
                self.prediction, self._predicted = message, time.monotonic()
                self._change(message["trigger"], timestamp, published)

    def _lose_state(self, published):
        self.prediction = {}
        self._change("unknown", self.g_pool.get_timestamp(), published)

    def _change(self, state, timestamp, published):
        if state != self.state:
            self.state = state
            published.append({"topic": "streamgaze.state", "timestamp": timestamp, "state": state})
            self._annotate(state, timestamp)

    def _annotate(self, label, timestamp=None, **extra):
        self._annotations.append(
            dict(
                extra,
                topic="annotation",
                label="streamgaze:" + label,
                timestamp=self.g_pool.get_timestamp() if timestamp is None else timestamp,
                duration=0.0,
            )
        )

    def _notice(self):
        """What the experimenter should know or do, if anything."""
        if not self.status:
            return self._worker.problem or "Starting..."
        if self.status["baseline_remaining"]:
            return "Taking a baseline: {:.0f} s to go.".format(self.status["baseline_remaining"])
        if self.status["problem"] or self.prediction.get("reason"):
            return self.status["problem"] or self.prediction["reason"]
        if self.status["unfamiliar"] and not self.status["baseline"]:
            return "This gaze is unlike the training data. Take a baseline."
        if not self.prediction:
            return "Waiting for a full window..."
        owner = self.status["participant"]
        return owner and "This is the personal model of {}, and for nobody else.".format(owner)

    def status_text(self):
        if not self.settings["enabled"]:
            return "Off."
        return self._notice() or "Running. Attention is {}.".format(self.state)

    @guarded
    def set(self, name, value):
        if self.settings[name] != value:
            self.settings[name] = value
            if name != "overlay":
                self._restart_at = time.monotonic() + SETTLE_SECONDS

    @guarded
    def reset_trigger(self):
        for name in settings.TRIGGER:
            self.set(name, None)

    @guarded
    def take_baseline(self):
        self._worker.order(do="baseline")

    @guarded
    def drop_baseline(self):
        if self._baseline or self.status.get("baseline_remaining"):
            self._baseline = None
            self._restart_at = time.monotonic()
            self._annotate("baseline dropped")

    @guarded
    def open_dashboard(self):
        self._worker.order(do="open")
