"""``streamgaze export``"""

from typing import Any

import click

from streamgaze.cli.analysis import choice_options
from streamgaze.cli.tables import recordings_options


@click.command("export")
@click.option("--bids", metavar="DIR", required=True, help="A new folder, or an earlier export.")
@click.option(
    "--task", default="gaze", show_default=True, help="The task's name, if the study gives none."
)
@choice_options
@recordings_options
def command(recordings: Any, bids: str, task: str, analysis: dict[str, Any]) -> None:
    """Write gaze, eye events and predictions as a BIDS data set."""
    from streamgaze.analysis.bids_export import export_bids

    written = export_bids(recordings, bids, task=task, **analysis)
    click.echo(f"Wrote {len(written):,} recording{'s' * (len(written) != 1)} to {bids}.")
