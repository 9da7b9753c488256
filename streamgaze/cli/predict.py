"""``streamgaze predict``"""

from typing import Any

import click

from streamgaze.cli import typed_command
from streamgaze.cli.analysis import analysis_options
from streamgaze.cli.tables import recordings_options


@click.command("predict")
@click.option("--out", metavar="FILE.csv", help="Write every prediction to a table.")
@click.option("--report", metavar="FILE.html", help="Write a timeline of each recording.")
@analysis_options
@recordings_options
def command(recordings: Any, analysis: dict[str, Any], **results: Any) -> None:
    """Predict attention from recordings or a study, exactly as `monitor` does live.

    A recording by streamgaze is replayed with its own model, settings, baselines and breaks;
    options overrule them. It prints a summary of each file, and scores the triggers
    where a file is labelled.
    """
    from rich.console import Console
    from rich.progress import Progress

    from streamgaze.analysis.prediction_files import write_predictions
    from streamgaze.analysis.prediction_table import Predicting, Run

    piped, console = "-" in results.values(), Console(stderr=True)
    hidden = piped or not console.is_terminal
    progress = Progress(console=console, transient=True, disable=hidden, redirect_stdout=False)
    task = progress.add_task("Predicting")

    def advance(run: Run) -> None:
        if run.rerun and not hidden:
            progress.update(task, completed=run.rerun.samples_done, total=len(run.gaze.time))
            progress.start()

    def say(text: str) -> None:
        if not hidden:
            progress.stop()
        click.echo(text, err=piped)

    try:
        write_predictions(
            Predicting(recordings, **analysis),
            say=say,
            on_slice=advance,
            command=typed_command(),
            **results,
        )
    finally:
        if not hidden:
            progress.stop()
