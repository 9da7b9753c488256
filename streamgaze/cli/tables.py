"""What the commands share that turn recordings or a study into a table."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli.labelling import labelling_options
from streamgaze.cli.options import with_options
from streamgaze.cli.reading import layout_options
from streamgaze.paths import claim_results, open_result

if TYPE_CHECKING:
    import pandas as pd


def recordings_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the files and how to read them. The command receives one argument, ``recordings``."""

    @functools.wraps(command)
    def with_recordings(*args: Any, **options: Any) -> Any:
        from streamgaze.recordings import Recordings

        given = {name: options.pop(name) for name in ("participant", "layout", "labelling")}
        return command(*args, recordings=Recordings(options.pop("files"), **given), **options)

    options = (
        click.argument("files", metavar="FILE...", nargs=-1, required=True),
        click.option(
            "--participant", metavar="ID", help="Who wore the tracker in all these files."
        ),
        labelling_options,
        layout_options,
    )
    return with_options(with_recordings, options)


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """``recordings_options``, and an ``out`` that may be written without losing anything."""

    @functools.wraps(command)
    def with_out(*args: Any, force: bool, **options: Any) -> Any:
        claim_results([options["out"]], force, keep=options["recordings"].files)
        return command(*args, **options)

    options = (
        click.option(
            "--out", metavar="FILE.csv", default="-", help="Write here, not to standard output."
        ),
        click.option("--force", is_flag=True, help="Replace the result if it exists."),
        recordings_options,
    )
    return with_options(with_out, options)


def write_result(table: "pd.DataFrame", out: str) -> None:
    from streamgaze.formats.writing import write_csv

    with open_result(out) as file:
        write_csv(table, file)
    if out != "-":
        click.echo(f"Wrote {len(table):,} rows to {out}.")
