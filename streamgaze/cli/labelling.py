"""The options that turn markers and thought probes into trials."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streamgaze.cli.options import Seconds, with_options

_OPTIONS = (
    click.option(
        "--marker",
        metavar="PATTERN=CLASS[:TASK]",
        multiple=True,
        help="Markers that start a trial of this class, as in 11=internal. * matches any text. "
        "Repeat it for several.",
    ),
    click.option("--end-marker", metavar="PATTERN", help="Markers that end a trial."),
    click.option("--trial-duration", type=Seconds(), help="How long a trial lasts."),
    click.option(
        "--before", type=Seconds(), help="Label this long before each thought probe by its answer."
    ),
    click.option(
        "--answer",
        metavar="VALUES=CLASS",
        multiple=True,
        help="What answers mean: 1-3=external, j=internal or above-median=internal. Repeat it.",
    ),
    click.option(
        "--probe-marker", metavar="PATTERN", help="Markers that are probes.  [default: probe*]"
    ),
    click.option(
        "--answer-marker",
        metavar="PATTERN",
        help="Markers that hold the answer in place of *.  [default: answer *]",
    ),
    click.option("--probe-table", metavar="FILE", help="A table of probes, such as PsychoPy's."),
    click.option("--probe-column", metavar="NAME", help="The probe table's column of times."),
    click.option("--answer-column", metavar="NAME", help="The probe table's column of answers."),
    click.option(
        "--sync",
        metavar="COLUMN=PATTERN",
        help="Line up the probe table by this column of times and these markers.",
    ),
)


def labelling_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them as one argument, ``labelling``."""

    @functools.wraps(command)
    def with_labelling(*args: Any, **options: Any) -> Any:
        from streamgaze.options import LABELLING, split_options

        _, labelling = split_options({name: options.pop(name) for name in LABELLING})
        return command(*args, labelling=labelling, **options)

    return with_options(with_labelling, _OPTIONS)
