"""``streamgaze events``"""

from typing import Any

import click

from streamgaze.cli.tables import table_options, write_result


@click.command("events")
@click.option(
    "--min-fixation",
    default=0.05,
    show_default=True,
    help="Leave out fixations shorter than this many seconds.",
)
@table_options
def command(recordings: Any, out: str, min_fixation: float) -> None:
    """List the fixations, saccades and blinks of recordings."""
    from streamgaze.analysis.eye_events.listing import events

    write_result(events(recordings, min_fixation=min_fixation), out)
