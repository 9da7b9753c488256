"""streamgaze replay"""

import logging
from pathlib import Path
from typing import Any

import click

from streamgaze.cli.reading import layout_options

log = logging.getLogger(__name__)


@click.command("replay")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--as",
    "protocol",
    type=click.Choice(["lsl", "pupil"], case_sensitive=False),
    default="lsl",
    show_default=True,
    help="An LSL stream, or Pupil Capture's network API on this machine.",
)
@click.option("--name", default="gaze", show_default=True, help="Name of the LSL stream.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=50020,
    show_default=True,
    help="Port of Pupil Remote; 0 takes a free one.",
)
@click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    show_default=True,
    help="Times real time. Timestamps keep their spacing.",
)
@click.option("--loop", is_flag=True, help="Start again at the end, with the clock running on.")
@click.option("--wait", is_flag=True, help="Start when a consumer has subscribed.")
@layout_options
def command(file: Path, protocol: str, name: str, port: int, layout: Any, **pace: Any) -> None:
    """Serve a recording as if a tracker were making it now.

    Prints the address to give to `monitor`, `check` or `record`.
    """
    from streamgaze.formats import read_with
    from streamgaze.live.replay import serve_lsl, serve_pupil

    gaze = read_with(file, layout)
    for warning in gaze.warnings:
        log.warning("%s: %s", file, warning)
    if protocol == "lsl":
        server = serve_lsl(gaze, name=name, **pace)
    else:
        server = serve_pupil(gaze, port=port, **pace)
    with server:
        click.echo(server.url)
        if server.speed < pace["speed"]:
            log.warning("Replaying at %.3g times real time, the most it can carry.", server.speed)
        waiting = " once a consumer subscribes" if pace["wait"] else ""
        log.info("Replaying %.1f s of %s%s. Ctrl-C stops.", gaze.duration, file, waiting)
        server.join()
    log.info("Replayed %d samples.", server.sent)
