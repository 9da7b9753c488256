"""``streamgaze features``"""

from typing import Any

import click

from streamgaze.cli.options import Lengths
from streamgaze.cli.tables import recordings_options, write_result
from streamgaze.paths import claim_results


@click.command("features")
@click.option("--window", type=Lengths(), multiple=True, help="Window length.  [default: 8]")
@click.option("--step", type=float, help="Seconds between windows.  [default: the window length]")
@click.option("--rate", type=float, metavar="HZ", help="Rate to resample to.  [default: 250]")
@click.option("--features", metavar="NAMES", help="Features or families, with commas between.")
@click.option("--model", metavar="MODEL", help="Give the features that this model reads.")
@click.option(
    "--out",
    metavar="FILE",
    help="Write the table (.csv) here, not to standard output. A .npy or .png acts as --images.",
)
@click.option(
    "--images",
    metavar="FILE",
    help="Write every window's ITS images (.npy), or a picture of one window's (.png).",
)
@click.option(
    "--at", default=0.0, help="For a .png, the first usable window that ends after this second."
)
@click.option("--force", is_flag=True, help="Replace existing output files.")
@recordings_options
def command(
    recordings: Any,
    window: tuple[list[float], ...],
    features: str | None,
    out: str | None,
    images: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Write the features and images of each window of recordings."""
    from streamgaze.analysis.feature_export import IMAGE_FILES, window_features

    if out and not images and out.lower().endswith(IMAGE_FILES):
        out, images = None, out
    claim_results([out, images], force, keep=recordings.files)
    names = [name.strip() for name in (features or "default").split(",")]
    lengths = [length for group in window for length in group] or 8
    table = window_features(
        recordings, lengths, features=names, images=images, force=force, **options
    )
    if out or not images:
        write_result(table, out or "-")
