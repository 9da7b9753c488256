"""What the menu sets, and Capture saves between sessions."""

DEFAULTS = {
    "enabled": True,
    "overlay": True,
    "model": "default",
    "publish_lsl": False,
    "lsl_name": "streamgaze",
    "dashboard": False,
    "surface": "",
    "screen": "",
    "distance": "",
    "reference": "",
    "stimulus_marker": "",
    # None leaves the value to streamgaze, which reports the one it uses.
    "trigger_window": None,
    "threshold": None,
    "hysteresis": None,
    "dwell": None,
    "refractory": None,
}
TRIGGER = tuple(name for name in DEFAULTS if DEFAULTS[name] is None)
SIGNAL = ("surface", "screen", "distance")


def restore(saved):
    """The defaults, overlaid with those saved values that are still of the right kind."""
    settings = dict(DEFAULTS)
    for name, default in DEFAULTS.items():
        kinds = str if isinstance(default, str) else (int, float)  # a switch saves 0 or 1
        if isinstance(saved.get(name), kinds):
            settings[name] = saved[name]
    return settings


def worker_arguments(url, settings):
    arguments = [url, "--model=" + (settings["model"].strip() or DEFAULTS["model"])]
    if settings["surface"].strip():
        arguments += [
            "--{}={}".format(name, settings[name].strip())
            for name in SIGNAL
            if settings[name].strip()
        ]
    arguments += [
        "--{}={:g}".format(name.replace("_", "-"), settings[name])
        for name in TRIGGER
        if settings[name] is not None
    ]
    if settings["reference"].strip():
        arguments.append("--reference=" + settings["reference"].strip())
        patterns = (pattern.strip() for pattern in settings["stimulus_marker"].split(";"))
        arguments += ["--stimulus-marker=" + pattern for pattern in patterns if pattern]
    if settings["publish_lsl"]:
        arguments.append("--lsl-name=" + (settings["lsl_name"].strip() or DEFAULTS["lsl_name"]))
    if settings["dashboard"]:
        arguments.append("--web")
    return arguments
