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
        help="A stimulus that starts at the first sample, or so much later. Repeat it.",
    ),
    click.option(
        "--stimulus-marker",
        metavar="PATTERN[=MEANING]",
        multiple=True,
        help="Markers that start a stimulus; * is its name, or pause, resume, stop or "
        "'seek SECONDS'. Repeat it.",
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
