"""``streamgaze cues``"""

from typing import Any

import click

from streamgaze.cli.analysis import choice_options
from streamgaze.cli.tables import table_options, write_result


@click.command("cues")
@click.option("--since", metavar="PATTERN", help="Count onsets from the latest such marker.")
@choice_options
@table_options
def command(recordings: Any, analysis: dict[str, Any], since: str | None, out: str) -> None:
    """List the cues of recordings, to reuse in a control group.

    A recording that `monitor` made gives the cues that it gave live.
    """
    from streamgaze.analysis.cue_list import cues

    write_result(cues(recordings, since=since, **analysis), out)
