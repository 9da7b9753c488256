"""The command line. Each command is a module with a ``command``; it parses and prints."""

import atexit
import gc
import logging
import os
import sys
import threading
from importlib import import_module

import click

from streamgaze import __version__, threads
from streamgaze.cli import lsl_settings
from streamgaze.errors import StreamgazeError, naming_flags
from streamgaze.text import command_line

COMMANDS = (
    "demo",
    "check",
    "monitor",
    "record",
    "replay",
    "predict",
    "cues",
    "events",
    "features",
    "reference",
    "export",
    "evaluate",
    "train",
    "augment",
    "calibrate",
    "plugin",
)
INTERRUPTED = 130
_BATCH = {
    *("check", "predict", "cues", "events", "features", "export"),
    *("reference", "train", "evaluate"),
}
_TYPED = "streamgaze.typed"


def typed_command() -> str:
    """The command that is running, as it could be typed again."""
    return click.get_current_context().meta[_TYPED]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"streamgaze.cli.{cmd_name}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        ctx.meta[_TYPED] = command_line(args)
        return super().resolve_command(ctx, args)

    @naming_flags()
    def invoke(self, ctx: click.Context) -> None:
        earlier = len(threads.failures)
        try:
            super().invoke(ctx)
            if failures := threads.failures[earlier:]:
                raise StreamgazeError("\n".join(failures))
        except StreamgazeError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="streamgaze")
def cli() -> None:
    """Tell from an eye tracker whether attention is external or internal.

    Start with `streamgaze demo`, which needs no tracker.
    """


def main() -> None:
    # Idle OpenMP threads otherwise spin, and take a core from the tracker's own software.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    lsl_settings.quiet()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log = logging.getLogger("streamgaze")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    threading.excepthook = lambda lost: threads.report("A background task", lost.exc_value)
    if _BATCH.intersection(sys.argv[1:2]):
        # Searching torch's and numba's objects for garbage takes a third of a short run.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    cli(prog_name="streamgaze")
