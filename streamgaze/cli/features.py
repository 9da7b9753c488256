"""``streamgaze features``"""

from pathlib import Path
from typing import Any

import click

from streamgaze.cli.analysis import Lengths
from streamgaze.cli.tables import recordings_options, write_result
from streamgaze.errors import StreamgazeError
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
    help="Write the table (.csv) here, not to standard output. Also takes what --images does.",
)
@click.option(
    "--images",
    metavar="FILE",
    help="Write every window's ITS images (.npy), or a picture of one window's (.png).",
)
@click.option("--at", default=0.0, help="Picture the first usable window that ends after this.")
@click.option("--force", is_flag=True, help="Replace existing output files.")
@recordings_options
def command(
    recordings: Any,
    window: tuple[list[float], ...],
    features: str | None,
    out: str | None,
    images: str | None,
    at: float,
    force: bool,
    **options: Any,
) -> None:
    """Write the features and ITS images of each window of recordings, or of a study."""
    if out and not images and out.lower().endswith((".npy", ".png")):
        out, images = None, out
    if images and not images.lower().endswith((".npy", ".png")):
        raise StreamgazeError(f"{images}: images go to a .npy array file or a .png picture.")
    claim_results([out, images], force, keep=recordings.files)

    from streamgaze.analysis.feature_export import Windowing

    names = [name.strip() for name in (features or "default").split(",")]
    lengths = [length for group in window for length in group] or 8
    windowing = Windowing(recordings, lengths, features=names, **options)
    table = windowing.table()
    if out or not images:
        write_result(table, out or "-")
    if images and images.lower().endswith(".npy"):
        windowing.save_images(Path(images), len(table))
    elif images:
        windowing.save_picture(Path(images), at)
