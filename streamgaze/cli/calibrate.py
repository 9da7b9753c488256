from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli.labelling import labelling_options
from streamgaze.cli.reading import layout_options
from streamgaze.cli.running import run, wait_option
from streamgaze.text import command_line

if TYPE_CHECKING:
    from streamgaze.calibration import PersonalModel, TaskStopped

log = logging.getLogger(__name__)


def _print_texts(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from streamgaze.web.task.texts import ENGLISH

        click.echo(ENGLISH.read_bytes(), nl=False)
        context.exit()


@click.command("calibrate")
@click.argument("source", metavar="SOURCE|FILE")
@click.option("--participant", metavar="ID", help="Whose model this is.  [default: the FILE's]")
@click.option("--out", metavar="MODEL", help="The model to write.  [default: ID.safetensors]")
@click.option("--force", is_flag=True, help="Replace a model that exists, but no recording.")
@click.option(
    "--any-scene",
    is_flag=True,
    help="Leave out mean pupil size and vergence, for use in other light or at another distance.",
)
@click.option("--record", metavar="FILE.xdf", help="The task's recording.  [default: ID.xdf]")
@click.option(
    "--rounds", default=3, show_default=True, help="How often each of the six tasks comes, 1 to 20."
)
@click.option("--block", default=12, show_default=True, help="Seconds for each task, 5 to 60.")
@click.option("--texts", metavar="FILE.json", help="The task in another language.")
@click.option(
    "--print-texts",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_texts,
    help="Print the task's texts, to be translated, and exit.",
)
@click.option(
    "--web-port", type=click.IntRange(0, 65535), metavar="PORT", help="The task page's port."
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@wait_option
@labelling_options
@layout_options
def command(source: str, no_browser: bool, **options: Any) -> None:
    """Fit a personal model, from a ten-minute task or a recording.

    SOURCE is pupil://HOST[:PORT], neon://HOST[:PORT] or lsl://[NAME]. FILE has blocks labelled
    external and internal.
    """
    from streamgaze.calibration import TaskStopped, calibrate

    try:
        made = calibrate(source, browser=not no_browser, run=run, **options)
    except TaskStopped as stopped:
        log.info("%s", _after_stopping(stopped, options))
        raise
    click.echo(f"{made}\nSaved the model of {made.model.participant} to {made.path}.")
    if advice := _next_step(made, source):
        click.echo(advice)


def _after_stopping(stopped: TaskStopped, options: dict[str, Any]) -> str:
    if not stopped.fittable:
        again = _again(stopped.participant)
        return f"Stopped with too few blocks done for a model. To start again:\n  {again}"
    words = ["calibrate", stopped.recording, "--participant", stopped.participant]
    words += ["--out", stopped.out]
    words += [f"--{name}" for name in ("any-scene", "force") if options[name.replace("-", "_")]]
    return f"Stopped early. To fit the blocks that are done:\n  {command_line(words)}"


def _next_step(made: PersonalModel, source: str) -> str | None:
    from streamgaze.devices import Layout
    from streamgaze.sources import is_source

    participant, live = str(made.model.participant), is_source(source)
    if made.verdict != "use":
        return f"To calibrate again:\n  {_again(participant)}" if live else None
    words: list[object] = ["monitor" if live else "predict", source, "--model", made.path]
    words += ["--participant", participant, *_typed(lambda name: name in Layout.__annotations__)]
    return f"To use it:\n  {command_line(words)}"


def _again(participant: str) -> str:
    """This command without its file names, so that it takes free ones."""
    source = click.get_current_context().params["source"]
    others = _typed(lambda name: name not in ("source", "participant", "out", "record", "force"))
    return command_line(["calibrate", source, "--participant", participant, *others])


def _typed(wanted: Callable[[str], bool]) -> list[object]:
    """The words of the options that were typed, among those whose names are ``wanted``."""
    context, words = click.get_current_context(), list[object]()
    for option in context.command.params:
        name = option.name or ""
        typed = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if typed and wanted(name):
            value = context.params[name]
            words += [option.opts[0]] if value is True else [option.opts[0], value]
    return words
