import sys
from typing import Any

import click

from streamgaze.cli.reading import layout_options
from streamgaze.cli.running import duration_option, markers_option, run, wait_option
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim


@click.command("record")
@click.argument("source")
@click.argument("file", metavar="FILE.xdf")
@click.option("--participant", metavar="ID", help="The wearer, saved in the file.")
@duration_option
@markers_option
@wait_option
@layout_options
def command(
    source: str, file: str, participant: str | None, duration: float | None, **connection: Any
) -> None:
    """Record gaze and markers to XDF, written as they come.

    SOURCE is pupil://HOST[:PORT], neon://HOST[:PORT] or lsl://[NAME].
    """
    from streamgaze.live.acquisition import Acquisition
    from streamgaze.live.outputs.recorder import Recorder
    from streamgaze.live.outputs.terminal import View

    live = Acquisition(source, participant=participant, **connection)
    path = claim(file)
    live.add_output(Recorder(path, participants={source: participant} if participant else None))
    run(live, duration, View(live, sys.stderr))
    status = live.status()[0]
    if not status.samples:
        raise StreamgazeError(f"No gaze came, so none was recorded. {status.problem or ''}")
    click.echo(f"Recorded {status.samples:,} samples to {path}.")
