"""The options that turn a study's markers into trials."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streamgaze.cli.options import with_options
from streamgaze.cli.running import Seconds

_OPTIONS = (
    click.option(
        "--marker",
        metavar="PATTERN=CLASS[:TASK]",
        multiple=True,
        help="Markers that start a trial; * is any text, and as TASK, that text. Repeat it.",
    ),
    click.option("--end-marker", metavar="PATTERN", help="Markers that end a trial."),
    click.option("--trial-duration", type=Seconds(), help="How long a trial lasts."),
)


def labelling_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them as one argument, ``labelling``."""

    @functools.wraps(command)
    def with_labelling(*args: Any, **options: Any) -> Any:
        from streamgaze.options import LABELLING, split_options

        _, labelling = split_options({name: options.pop(name) for name in LABELLING})
        return command(*args, labelling=labelling, **options)

    return with_options(with_labelling, _OPTIONS)
