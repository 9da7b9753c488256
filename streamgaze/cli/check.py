import json
from typing import Any

import click

from streamgaze.cli.labelling import labelling_options
from streamgaze.cli.reading import layout_options
from streamgaze.text import printable


@click.command("check")
@click.argument("targets", metavar="[SOURCE|FILE...|STUDY]", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--model", default="default", help="The model that is to use the signal.")
@click.option(
    "--duration",
    type=click.FloatRange(0.5, 3600),
    default=5,
    show_default=True,
    help="Seconds to listen to a live source.",
)
@layout_options
@labelling_options
def command(
    targets: tuple[str, ...], as_json: bool, model: str, duration: float, **options: Any
) -> None:
    """Say what a source or file is and how good its signal is.

    Alone, list the trackers in reach. The exit status is 1 if the signal is unusable.
    """
    from streamgaze.analysis.checking.targets import verdicts

    data = targets[0] if len(targets) == 1 else list(targets) or None
    results = list(verdicts(data, model, duration, **options))
    for result in results:
        text = "\n".join(map(printable, result.lines))
        click.echo(json.dumps(result.fields) if as_json else text)
    if not all(result.usable for result in results):
        raise click.exceptions.Exit(1)
