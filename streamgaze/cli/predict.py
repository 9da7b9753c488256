"""``streamgaze predict``"""

from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli import typed_command
from streamgaze.cli.analysis import analysis_options, tell_of_settings
from streamgaze.cli.tables import recordings_options
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim_results

if TYPE_CHECKING:
    from streamgaze.analysis.prediction_table import Predicting, Run


@click.command("predict")
@click.option("--out", metavar="FILE.csv", help="Write every prediction to a table.")
@click.option("--report", metavar="FILE.html", help="Write a timeline of each recording.")
@click.option(
    "--precision",
    type=float,
    help="Choose, on labelled files, the threshold at which this share of cues is right.",
)
@click.option(
    "--save-settings",
    metavar="FILE.json",
    help="Where --precision leaves the settings for `monitor`.  [default: cue-settings.json]",
)
@analysis_options
@recordings_options
def command(
    recordings: Any,
    analysis: dict[str, Any],
    precision: float | None,
    save_settings: str | None,
    **results: Any,
) -> None:
    """Predict attention from recordings, as `monitor` does live.

    FILE is a recording or a study. A recording by streamgaze is predicted with its own model,
    settings and baselines, unless options overrule them. Each file gets a summary and, if it is
    labelled, a score of the triggers.
    """
    from streamgaze.analysis.prediction_table import Predicting

    if precision is None:
        if save_settings:
            raise StreamgazeError("--save-settings adds to --precision. Give both.")
        _write(Predicting(recordings, **analysis), results)
        return
    from streamgaze.analysis.precision.choice import SETTINGS, choose_threshold

    save_settings = save_settings or SETTINGS
    force, asked = results["force"], [results[name] for name in ("out", "jsonl", "report")]
    claim_results([*asked, save_settings], force, keep=recordings.files)
    choice = choose_threshold(recordings, precision, out=save_settings, force=force, **analysis)
    click.echo(choice, err="-" in asked)
    tell_of_settings(choice.reached, save_settings, choice.settings)
    if choice.pilot and any(asked):
        _write(choice.pilot, results)


def _write(job: "Predicting", results: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from streamgaze.analysis.prediction_files import write_predictions

    piped, console = "-" in results.values(), Console(stderr=True)
    hidden = piped or not console.is_terminal
    progress = Progress(console=console, transient=True, disable=hidden, redirect_stdout=False)
    task = progress.add_task("Predicting")

    def advance(run: "Run") -> None:
        if run.rerun and not hidden:
            progress.update(task, completed=run.rerun.samples_done, total=len(run.gaze.time))
            progress.start()

    def say(text: str) -> None:
        if not hidden:
            progress.stop()
        click.echo(text, err=piped)

    try:
        write_predictions(
            job,
            say=say,
            on_slice=advance,
            command=typed_command(),
            **results,
        )
    finally:
        if not hidden:
            progress.stop()
