from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli.training import all_settings, load_study, training_options
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim

if TYPE_CHECKING:
    from streamgaze.devices import Layout
    from streamgaze.labels import Labelling


@click.command("train")
@click.option("--out", metavar="MODEL", default="model.safetensors", show_default=True)
@click.option("--force", is_flag=True, help="Replace the model file if it exists.")
@training_options
def command(
    study: str, out: str, force: bool, layout: "Layout", labelling: "Labelling", **options: Any
) -> None:
    """Train a model on a study: a table of recordings, or one labelled recording.

    Ctrl-C stops the training and saves the best weights so far.
    """
    settings, *others = all_settings(**options)
    if others:
        raise StreamgazeError(
            "`train` makes one model. Join augmentations with +, or compare several settings with "
            "`streamgaze evaluate`."
        )
    path = claim(out, force=force)
    loaded = load_study(study, layout, labelling)
    if loaded.holds(path):
        raise StreamgazeError(f"{path} is part of the study. Give --out another name.")

    from streamgaze.training.trainer import train

    model = train(loaded, settings)
    model.save(path)
    for length, own in model.scores["validation"].items():
        line = f"{length} s: epoch {own['best_epoch']} of {own['epochs']} kept"
        if "balanced_accuracy" in own:
            line += (
                f"; validation balanced accuracy {own['balanced_accuracy']:.3f}, "
                f"{own['answered']:.0%} answered"
            )
        click.echo(line)
    click.echo(f"Wrote {path}. For a score to quote, use `streamgaze evaluate`.")
    if model.notes["interrupted"]:
        raise KeyboardInterrupt
