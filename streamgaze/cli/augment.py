from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamgaze.cli.reading import layout_options
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim

if TYPE_CHECKING:
    from streamgaze.devices import Layout


@click.command("augment")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--out", metavar="FILE.csv", help="[default: NAME-PRESET.csv, in this folder]")
@click.option(
    "--preset",
    "--augment",
    type=click.Choice(["static", "dynamic", "dynamic-high"]),
    default="dynamic",
    show_default=True,
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--head-mounted/--on-screen",
    default=None,
    help="The kind of tracker.  [default: what the file says, else on a screen]",
)
@layout_options
def command(
    file: Path, out: str | None, preset: str, seed: int, head_mounted: bool | None, layout: "Layout"
) -> None:
    """Copy a recording to a table, with simulated head movement."""
    from streamgaze.formats import read_with, write_table
    from streamgaze.training.head_movement import augment

    if out and Path(out).suffix.lower() not in (".csv", ".txt"):
        raise StreamgazeError(f"The copy is a plain table. Name it {Path(out).stem}.csv.")
    path = claim(out or f"{file.resolve().stem}-{preset}.csv")
    write_table(
        augment(read_with(file, layout), preset, seed=seed, head_mounted=head_mounted), path
    )
    click.echo(f"Wrote {path}")
