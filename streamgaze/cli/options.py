"""What options are made of: their types, and giving a command a group of them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import click

Command = Callable[..., Any]


class Seconds(click.ParamType):
    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds = click.FLOAT.convert(value, param, ctx)
        if not 0 <= seconds < math.inf:
            self.fail(f"{value} is not a number of seconds, 0 or more.", param, ctx)
        return seconds


class Lengths(click.ParamType):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return [Seconds().convert(part, param, ctx) for part in str(value).split(",")]


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    """As if ``options`` stood above ``command`` as decorators, in this order."""
    for option in reversed(options):
        command = option(command)
    return command
