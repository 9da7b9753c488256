"""The options that say how to read gaze which does not describe itself."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streamgaze.cli.options import with_options

_OPTIONS = {
    "columns": ("MAP", "Map columns or channels by name or number: time=T,left_x=LX,left_y=LY."),
    "time_unit": ("UNIT", "Of a table's time column: s, ms, us, ns, min, or a rate such as 60Hz."),
    "unit": ("UNIT", "Unit of positions: deg, rad, px, fraction, mm, cm, height, norm or 0.1deg."),
    "origin": ("PLACE", "Zero of screen coordinates: top-left, or bottom-left or centre (y up)."),
    "screen": ("SIZE", "Screen size, and resolution for gaze in pixels: 53x30cm,1920x1080px."),
    "distance": ("LENGTH", "From the eyes to the screen: 60cm."),
    "stream": ("NAME", "Name, host or source id of the gaze stream or recording, of several."),
}


def layout_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them as one argument, ``layout``."""

    @functools.wraps(command)
    def with_layout(*args: Any, **options: Any) -> Any:
        from streamgaze.devices import Layout

        layout = Layout(**{name: options.pop(name) for name in _OPTIONS})
        return command(*args, layout=layout, **options)

    options = [
        click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        for name, (metavar, text) in _OPTIONS.items()
    ]
    return with_options(with_layout, options)
