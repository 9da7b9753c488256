"""Giving a command a group of options."""

from collections.abc import Callable, Sequence
from typing import Any

Command = Callable[..., Any]


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    """As if ``options`` stood above ``command`` as decorators, in this order."""
    for option in reversed(options):
        command = option(command)
    return command
