"""The plugin itself: it joins the worker to Capture's events, recording, menu and world view."""

import math
import time

from plugin import Plugin

from . import menu, settings
from .baseline import KeptBaseline
from .guard import guarded
from .overlay import Overlay
from .remote import Remote
from .supervisor import Supervisor
from .transcript import Transcript

SETTLE_SECONDS = 0.5  # a slider that is being dragged changes the settings once
STALE_SECONDS = 2.0
HALF_STEP = 0.125  # after a window's end: past the sample that completed it, before the next end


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
        self._transcript = Transcript(g_pool.get_timestamp)
        self.baseline = KeptBaseline(self._transcript.annotate)
        self._predicted = 0.0
        self._answered_until = self._settings_in_use = None
        self._changed, self._changed_at = set(), 0.0
        self._recording = None  # the notification of one that is yet to get its opening
        self._overlay = self._panel = self._remote = self._worker = None
        self._start()

    @guarded
    def _start(self):
        self._remote = Remote(self.g_pool)
        self._worker = Supervisor(self._arguments, self.g_pool.user_dir)
        self._worker.restart(self.settings["enabled"])

    def _arguments(self):
        arguments = settings.worker_arguments(self._remote.url, self.settings)
        baseline = self.baseline.text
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
        # No frame follows, so a recording that goes on gets the last word directly.
        self._transcript.tick()
        self._worker_ended()
        self.baseline.drop()
        events = self._transcript.hand_over({})
        for other in self.g_pool.plugins:
            if other.class_name == "Recorder":
                other.recent_events(events)

    @guarded
    def gl_display(self):
        if self._overlay and self.settings["overlay"] and self.settings["enabled"]:
            size = self.g_pool.capture.frame_size
            self._overlay.draw(size, self.state, self.prediction, self.notice())

    @guarded
    def on_notify(self, notification):
        """Reacts to notifications:
        ``streamgaze.baseline.should_start``: takes a baseline
        ``recording.started``: writes the state, settings and baseline into the recording
        ``calibration.successful``: drops the baseline, since the wearer may be new
        """
        subject = notification["subject"]
        if subject == "streamgaze.baseline.should_start":
            self.take_baseline()
        elif subject == "recording.started":
            self._recording = notification if self.settings["enabled"] else None
        elif subject == "calibration.successful":
            self.drop_baseline()

    @guarded
    def recent_events(self, events):
        if self._changed and time.monotonic() - self._changed_at >= SETTLE_SECONDS:
            self._apply_settings()
        clock_was_set = self._transcript.tick()
        if clock_was_set or not self.settings["enabled"]:
            self._lose_state()
        for _ in range(len(self._worker.messages)):
            self._receive(self._worker.messages.popleft())
        if time.monotonic() - self._predicted > STALE_SECONDS:
            self._lose_state()
        if self._recording:
            self._open_recording()
        self._transcript.hand_over(events)
        if self._panel:
            self._panel.refresh()

    def _apply_settings(self):
        changed, self._changed = self._changed, set()
        if changed & set(settings.SIGNAL):  # a baseline is of one kind of gaze
            self.baseline.drop()
        if changed <= set(settings.TRIGGER) and self.status:
            self._worker.order(do="configure", **{n: self.settings[n] for n in settings.TRIGGER})
        else:
            self._worker.restart(self.settings["enabled"])

    def _open_recording(self):
        started, self._recording = self._recording.get("start_time_synced"), None
        since = self._transcript.now if started is None else self._transcript.place(started)
        self._transcript.annotate(self.state)
        if self.status:
            self._transcript.annotate("settings", **self.status["settings"])
        self.baseline.repeat()
        self._worker.order(do="checkpoint", since=since)

    def _receive(self, message):
        kind = message.pop("kind")
        if kind == "ended":
            self._worker_ended()
        elif kind == "status":
            self.status = message
            if message["settings"] != self._settings_in_use:
                self._settings_in_use = message["settings"]
                self._transcript.annotate("settings", **message["settings"])
        elif kind == "entry":
            self.baseline.follow(message["name"], message["values"])
            if math.isfinite(message["time"]):
                self._transcript.publish("journal", self._transcript.now, message)
        elif kind == "prediction":
            self._take_prediction(message)

    def _take_prediction(self, prediction):
        stamp = self._transcript.place(prediction["time"])
        self._transcript.publish("prediction", stamp, dict(prediction, time=stamp))
        self._answered_until = prediction["time"] + HALF_STEP
        current = stamp == prediction["time"] and self.settings["enabled"]
        if current and prediction["window"] == self.in_use("trigger_window"):
            self.prediction, self._predicted = prediction, time.monotonic()
            self._change(prediction["trigger"], stamp, prediction["cue"])

    def _worker_ended(self):
        self.status = {}
        self._lose_state()
        self.baseline.abandon()
        if self._answered_until is not None:  # one that was killed has not said so itself
            stop = {"time": self._answered_until, "name": "stop", "values": {}}
            self._transcript.publish("journal", self._transcript.now, stop)
            self._answered_until = None

    def _lose_state(self):
        self.prediction = {}
        self._change("unknown", self._transcript.now)

    def _change(self, state, stamp, cue=False):
        if state != self.state:
            self.state = state
            stamp = self._transcript.annotate(state, stamp, cue=cue)
            self._transcript.publish("state", stamp, {"state": state, "cue": cue})

    def in_use(self, name):
        """The value that the worker has for a setting, or None without a worker."""
        return self.status.get("settings", {}).get(name)

    def headline(self):
        """What is happening, in so few words that they never take a second line."""
        if not self.settings["enabled"]:
            return "Off."
        return "State: " + self.state[:16] + "."

    def notice(self):
        """What the experimenter should know or do, if anything."""
        status = self.status
        if not self.settings["enabled"]:
            return None
        if not status:
            return self._worker.problem or "Starting..."
        if status["baseline_remaining"]:
            progress = "Taking a baseline: {:.0f} s to go.".format(status["baseline_remaining"])
            waiting = status["baseline_waiting"]
            return progress + " Waiting: " + waiting if waiting else progress
        if status["problem"] or self.prediction.get("reason"):
            return status["problem"] or self.prediction["reason"]
        if not self.prediction:
            return "Waiting for a full window..."
        return " ".join(filter(None, (self._basis(), self._advice())))

    def _advice(self):
        owner = self.status["participant"]
        whose = owner and "This is the personal model of {}, and for nobody else.".format(owner)
        return " ".join(filter(None, (whose, *self.status["advice"])))

    def _basis(self):
        """With a reference, whether the latest answer was read against it."""
        if not self.in_use("reference"):
            return None
        if not (self.in_use("surface") and self.settings["stimulus_marker"].strip()):
            return "The reference needs a surface and a stimulus marker."
        if self.prediction["basis"] == "reference":
            return "Read against the others who saw {}.".format(self.prediction["stimulus"])
        why = self.prediction["mismatch"] or "no stimulus is playing"
        return None if why in self._advice() else "The reference is not used: {}.".format(why)

    @guarded
    def set(self, name, value):
        if self.settings[name] != value:
            self.settings[name] = value
            if name != "overlay":
                self._changed.add(name)
                self._changed_at = time.monotonic()

    @guarded
    def reset_trigger(self):
        for name in settings.TRIGGER:
            self.set(name, None)

    @guarded
    def take_baseline(self):
        self._worker.order(do="start_baseline")

    @guarded
    def cancel_baseline(self):
        self._worker.order(do="cancel_baseline")

    @guarded
    def drop_baseline(self):
        self.baseline.drop()
        self._worker.order(do="drop_baseline")

    @guarded
    def open_dashboard(self):
        self._worker.order(do="open")
