import sys
from typing import Any

import click

from streamgaze.cli.reading import layout_options
from streamgaze.cli.running import duration_option, markers_option, run, wait_option


@click.command("record")
@click.argument("source")
@click.argument("file", metavar="FILE.xdf")
@click.option("--participant", metavar="ID", help="The wearer, saved in the file.")
@duration_option
@markers_option
@wait_option
@layout_options
def command(source: str, file: str, duration: float | None, **connection: Any) -> None:
    """Record gaze and markers to XDF, written as they come.

    SOURCE is pupil://HOST[:PORT], neon://HOST[:PORT] or lsl://[NAME].
    """
    from streamgaze.live.outputs.terminal import View
    from streamgaze.live.recording import Take

    live = Take(source, file, **connection)
    run(live, duration, View(live, sys.stderr))
    click.echo(f"Recorded {live.samples_saved():,} samples to {live.path}.")
