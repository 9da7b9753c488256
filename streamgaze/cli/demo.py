import os
from typing import Any

import click

from streamgaze.cli import console, lsl_settings
from streamgaze.cli.analysis import analysis_options
from streamgaze.cli.monitor import output_options, watch

_BLOCK = 30


@click.command("demo")
@analysis_options
@output_options
@console.unblocked()
def command(analysis: dict[str, Any], **outputs: Any) -> None:
    """Watch the monitor at work on simulated gaze, with no tracker.

    The gaze is replayed over LSL on this machine alone.
    """
    lsl_settings.keep_on_this_machine()
    from streamgaze.live.replay import serve_lsl
    from streamgaze.simulation import simulate

    click.echo(
        f"Simulated gaze, external and internal in turns of {_BLOCK} s. The marker says which.\n"
        "With a tracker: streamgaze monitor pupil://localhost",
        err=True,
    )
    gaze = simulate(20 * _BLOCK, block=_BLOCK)
    with serve_lsl(gaze, name=f"simulated-{os.getpid()}", loop=True, wait=True) as replay:
        watch((replay.url,), analysis, **outputs)
