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


class Panel:
    """Fills the plugin's menu, and keeps its texts current."""

    def __init__(self, plugin):
        self._plugin = plugin
        self._shown = dict.fromkeys(TRIGGER, 0.0)  # until the worker reports its defaults
        self._status = ui.Info_Text(plugin.status_text())
        self._baseline = ui.Info_Text(BASELINE_HELP)
        self._address = ui.Info_Text("")
        self._take = ui.Button("Take baseline", plugin.take_baseline)
        self._drop = ui.Button("Drop baseline", plugin.drop_baseline)
        self._open = ui.Button("Open dashboard", plugin.open_dashboard)
        plugin.menu.label = "streamgaze"
        plugin.menu.extend(
            [
                self._status,
                self._control(ui.Switch, "enabled", "Classify attention"),
                self._control(ui.Switch, "overlay", "Show on the world view"),
                self._control(ui.Text_Input, "model", "Model"),
                self._baseline,
                self._take,
                self._drop,
                self._trigger_menu(),
                self._control(ui.Switch, "publish_lsl", "Publish to LSL"),
                self._control(ui.Text_Input, "lsl_name", "LSL stream name"),
                self._control(ui.Switch, "dashboard", "Serve the dashboard"),
                self._open,
                self._address,
            ]
        )

    def _trigger_menu(self):
        trigger = ui.Growing_Menu("State changes")
        trigger.append(
            self._control(ui.Selector, "trigger_window", "Window", selection_getter=self._windows)
        )
        for name, label, low, high, step in SLIDERS:
            trigger.append(self._control(ui.Slider, name, label, min=low, max=high, step=step))
        trigger.append(ui.Button("Use the defaults", self._plugin.reset_trigger))
        return trigger

    def _windows(self):
        # A selector whose value is not among its choices raises inside Capture.
        windows = sorted({self._shown["trigger_window"], *self._plugin.status.get("windows", ())})
        return windows, ["{:g} s".format(length) if length else "default" for length in windows]

    def _control(self, widget, name, label, **options):
        plugin = self._plugin

        def get():
            value = plugin.settings[name]
            if value is None:
                value = plugin.status.get(name, self._shown[name])
            self._shown[name] = float(value) if name in TRIGGER else value
            return self._shown[name]

        return widget(
            name, label=label, getter=get, setter=lambda value: plugin.set(name, value), **options
        )

    def refresh(self):
        status = self._plugin.status
        self._status.text = self._plugin.status_text()
        self._baseline.text = "A baseline is in use." if status.get("baseline") else BASELINE_HELP
        self._address.text = status.get("dashboard") or "The dashboard is not being served."
        self._take.read_only = not status
        self._drop.read_only = not status.get("baseline")
        self._open.read_only = not status.get("dashboard")
