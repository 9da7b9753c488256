"""The plugin's menu."""

from pyglui import ui

from .settings import TRIGGER

SLIDERS = (
    ("threshold", "Threshold", 0.05, 0.95, 0.01),
    ("hysteresis", "Hysteresis", 0.0, 0.4, 0.01),
    ("dwell", "Dwell (s)", 0.0, 10.0, 0.25),
    ("refractory", "Refractory period (s)", 0.0, 120.0, 1.0),
)
BASELINE_HELP = "Half a minute of the wearer attending to their ordinary task."
SURFACE_HELP = "A surface of the Surface Tracker, such as: screen, 53x30cm, 60cm."
REFERENCE_HELP = "Other viewers' gaze, and the annotation that starts a stimulus, such as video/*."


class Panel:
    """Fills the plugin's menu, and keeps its texts current.

    A text that gains a line moves all that is below it, so the one that can is the last item.
    """

    def __init__(self, plugin):
        self._plugin = plugin
        self._shown = dict.fromkeys(TRIGGER, 0.0)  # until the worker reports its defaults
        self._headline, self._details = ui.Info_Text(""), ui.Info_Text("")
        self._take = ui.Button("Take baseline", plugin.take_baseline)
        self._cancel = ui.Button("Stop taking it", plugin.cancel_baseline)
        self._drop = ui.Button("Drop baseline", plugin.drop_baseline)
        self._open = ui.Button("Open dashboard", plugin.open_dashboard)
        plugin.menu.label = "streamgaze"
        plugin.menu.extend(
            [
                self._headline,
                self._control(ui.Switch, "enabled", "Classify attention"),
                self._control(ui.Switch, "overlay", "Show on the world view"),
                self._control(ui.Text_Input, "model", "Model"),
                ui.Info_Text(BASELINE_HELP),
                self._take,
                self._cancel,
                self._drop,
                self._trigger_menu(),
                _folded(
                    "Gaze on a screen",
                    ui.Info_Text(SURFACE_HELP),
                    self._control(ui.Text_Input, "surface", "Surface"),
                    self._control(ui.Text_Input, "screen", "Its size"),
                    self._control(ui.Text_Input, "distance", "Its distance"),
                    ui.Info_Text(REFERENCE_HELP),
                    self._control(ui.Text_Input, "reference", "Reference file"),
                    self._control(ui.Text_Input, "stimulus_marker", "Stimulus marker"),
                ),
                _folded(
                    "Other programs",
                    self._control(ui.Switch, "publish_lsl", "Publish to LSL"),
                    self._control(ui.Text_Input, "lsl_name", "LSL stream name"),
                    self._control(ui.Switch, "dashboard", "Serve the dashboard"),
                    self._open,
                ),
                self._details,
            ]
        )

    def _trigger_menu(self):
        return _folded(
            "State changes",
            self._control(ui.Selector, "trigger_window", "Window", selection_getter=self._windows),
            *(
                self._control(ui.Slider, name, label, min=low, max=high, step=step)
                for name, label, low, high, step in SLIDERS
            ),
            ui.Button("Use the defaults", self._plugin.reset_trigger),
        )

    def _windows(self):
        # A selector whose value is not among its choices raises inside Capture.
        windows = sorted({self._shown["trigger_window"], *self._plugin.status.get("windows", ())})
        return windows, ["{:g} s".format(length) if length else "default" for length in windows]

    def _control(self, widget, name, label, **options):
        plugin = self._plugin

        def get():
            value = plugin.settings[name]
            if value is None:
                value = plugin.status.get("settings", self._shown)[name]
            self._shown[name] = float(value) if name in TRIGGER else value
            return self._shown[name]

        return widget(
            name, label=label, getter=get, setter=lambda value: plugin.set(name, value), **options
        )

    def refresh(self):
        plugin = self._plugin
        status, baseline, address = plugin.status, plugin.baseline, plugin.status.get("dashboard")
        details = (
            plugin.notice(),
            baseline.text and "A baseline is in use.",
            address and "The dashboard is at " + address,
        )
        self._headline.text = plugin.headline()
        self._details.text = " ".join(filter(None, details))
        self._take.read_only = not status
        self._cancel.read_only = not baseline.taking
        self._drop.read_only = not baseline.text
        self._open.read_only = not address


def _folded(label, *items):
    menu = ui.Growing_Menu(label)
    menu.extend(items)
    menu.collapsed = True
    return menu
