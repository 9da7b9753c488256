"""``streamgaze reference``"""

from typing import Any

import click

from streamgaze.cli.stimuli import schedule_options
from streamgaze.cli.tables import recordings_options
from streamgaze.paths import claim_results
from streamgaze.text import printable


@click.command("reference")
@click.option("--out", metavar="FILE", required=True, help="Such as videos.reference.")
@click.option("--force", is_flag=True, help="Replace the reference if it exists.")
@schedule_options
@recordings_options
def command(recordings: Any, out: str, force: bool, **schedule: Any) -> None:
    """Gather attentive viewers' gaze, to compare others with.

    FILE is a study whose rows have path, participant and stimulus, and start where the stimulus
    does not begin at the first sample; or recordings, with --stimulus-marker or --stimulus.
    """
    from streamgaze.reference.gathering import gather_reference

    if out == "-":
        raise click.BadParameter("a reference is a file; give it a name.", param_hint="--out")
    claim_results([out], force, keep=recordings.files)
    gathered = gather_reference(recordings, **schedule)
    gathered.reference.save(out)
    click.echo(gathered)
    for warning in gathered.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    click.echo(f"Wrote {out}. Use it with --reference {out}.")
