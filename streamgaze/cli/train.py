from typing import Any

import click

from streamgaze.cli.training import training_options


@click.command("train")
@click.option("--out", metavar="MODEL", default="model.safetensors", show_default=True)
@click.option("--force", is_flag=True, help="Replace the model file if it exists.")
@training_options
def command(out: str, **options: Any) -> None:
    """Train a model on a study, or on labelled recordings.

    Ctrl-C stops the training and saves the best weights so far.
    """
    from streamgaze.verbs import train

    model = train(out=out, **options)
    for length, own in model.scores["validation"].items():
        line = f"{length} s: epoch {own['best_epoch']} of {own['epochs']} kept"
        if "balanced_accuracy" in own:
            line += (
                f"; validation balanced accuracy {own['balanced_accuracy']:.3f}, "
                f"{own['answered']:.0%} answered"
            )
        click.echo(line)
    click.echo(f"Wrote {out}. For a score to quote, use `streamgaze evaluate`.")
    if model.notes["interrupted"]:
        raise KeyboardInterrupt
