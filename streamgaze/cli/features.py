"""``streamgaze features``"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamgaze.cli.reading import layout_options
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim

if TYPE_CHECKING:
    from streamgaze.devices import Layout


@click.command("features")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--window", default=8.0, show_default=True, help="Window length in seconds.")
@click.option("--step", type=float, help="Seconds between windows.  [default: the window length]")
@click.option("--rate", default=250.0, show_default=True, help="Rate to resample to, in Hz.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Write the table (.csv) here, not to standard output. Also takes what --images does.",
)
@click.option(
    "--images",
    type=click.Path(path_type=Path),
    help="Write every window's ITS images (.npy), or a picture of one window's (.png).",
)
@click.option("--at", default=0.0, help="Picture the first usable window that ends after this.")
@click.option("--force", is_flag=True, help="Replace existing output files.")
@layout_options
def command(
    file: Path,
    window: float,
    step: float | None,
    rate: float,
    out: Path | None,
    images: Path | None,
    at: float,
    force: bool,
    layout: "Layout",
) -> None:
    """Write the 75 explicit features and the ITS images of each window."""
    if out and not images and out.suffix.lower() in (".npy", ".png"):
        out, images = None, out
    if images and images.suffix.lower() not in (".npy", ".png"):
        raise StreamgazeError(f"{images}: images go to a .npy array file or a .png picture.")
    for path in filter(None, (out, images)):
        if path.resolve() == file.resolve():
            raise StreamgazeError(f"{path} is the recording itself. Choose another name.")
        claim(path, force=force)

    from streamgaze.analysis.feature_export import WindowedRecording
    from streamgaze.formats import read_with
    from streamgaze.windows import Preprocessing

    gaze = read_with(file, layout)
    recording = WindowedRecording(gaze, window, step or window, Preprocessing(rate=rate))
    table = recording.table()
    if table.empty:
        raise StreamgazeError(
            f"{file} lasts {gaze.duration:.1f} s, with no stretch as long as the {window:g} s "
            "window. Choose a shorter --window."
        )
    if out or not images:
        table.to_csv(out or sys.stdout, index=False, lineterminator="\n")
    if images and images.suffix.lower() == ".npy":
        recording.save_images(images, len(table))
    elif images:
        recording.save_picture(images, at)
