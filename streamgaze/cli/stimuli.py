"""The options that say when which stimulus plays, and whose gaze to read a viewer against."""

from collections.abc import Callable
from typing import Any

import click

from streamgaze.cli.options import with_options

NAMES = ("reference", "stimulus", "stimulus_marker")

_SCHEDULE = (
    click.option(
        "--stimulus",
        metavar="NAME[@SECONDS]",
        multiple=True,
        help="This stimulus starts at the first sample, or SECONDS later. Repeat it for several.",
    ),
    click.option(
        "--stimulus-marker",
        metavar="PATTERN[=MEANING]",
        multiple=True,
        help="Markers that say what is playing, as in video/*. The * matches a stimulus's name, "
        "or pause, resume, stop or 'seek SECONDS'. Repeat it for several.",
    ),
)
_REFERENCE = click.option(
    "--reference",
    metavar="FILE|group",
    help="Read gaze against others who saw the same thing: those in a file from `streamgaze "
    "reference`, or the other sources or recordings.",
)


def schedule_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives ``stimulus`` and ``stimulus_marker``."""
    return with_options(command, _SCHEDULE)


def reference_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives ``reference``, ``stimulus`` and ``stimulus_marker``."""
    return with_options(command, (_REFERENCE, *_SCHEDULE))
