import logging
from pathlib import Path
from typing import Any

import click

from streamgaze.cli import typed_command
from streamgaze.cli.analysis import tell_of_settings
from streamgaze.cli.options import Seconds
from streamgaze.cli.training import training_options

log = logging.getLogger(__name__)

_PROTOCOLS = ("person-independent", "person-dependent", "task-independent")


@click.command("evaluate")
@click.option(
    "--out", metavar="DIR", default="evaluation", show_default=True, help="The folder to write to."
)
@click.option("--force", is_flag=True, help="Replace the report. Finished folds are still reused.")
@click.option("--model", metavar="MODEL", help="Score this model as it is: a file, or default.")
@click.option(
    "--protocol",
    type=click.Choice(_PROTOCOLS),
    help="Test on new people, on new trials of each person, or on new tasks.  "
    f"[default: {_PROTOCOLS[0]}]",
)
@click.option(
    "--folds",
    type=click.IntRange(2),
    help="Rounds of training and testing.  [default: 5, or as many as there can be]",
)
@click.option("--leave-one-out", is_flag=True, help="A fold for each person, or each trial.")
@click.option(
    "--inner-folds",
    type=click.IntRange(2),
    help="Also choose the best setting within each fold, on this many folds.",
)
@click.option(
    "--test-augment",
    metavar="PRESET",
    multiple=True,
    help="Simulate head movement in the test gaze: static, dynamic, dynamic-high or none.",
)
@click.option(
    "--baseline", type=Seconds(), help="Read each person against their first seconds of gaze."
)
@click.option("--importance", is_flag=True, help="Measure which features and images mattered.")
@click.option(
    "--precision",
    type=float,
    help="Choose the threshold at which this share of cues is right, and save it for `monitor`.",
)
@click.option("--smoothing", type=Seconds(), help="With --precision, as for `monitor`.")
@click.option("--dwell", type=Seconds(), help="With --precision, as for `monitor`.")
@click.option("--refractory", type=Seconds(), help="With --precision, as for `monitor`.")
@click.option("--cue", metavar="CLASS", help="With --precision, as for `monitor`.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    help="Folds to run at once.  [default: one a core, up to 8]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the folds on this Dask cluster.")
@training_options
def command(out: str, **options: Any) -> None:
    """Score models on a study, and write a report.

    It writes report.html, results.json and trials.csv. Repeat --arch, --window or --augment, or
    list values with commas, to compare settings on the same folds.
    """
    from streamgaze.training.evaluation_result import TRIALS
    from streamgaze.training.report import REPORT, RESULTS
    from streamgaze.verbs import evaluate

    click.echo(repr(found := evaluate(out=out, command=typed_command(), **options)))
    log.info("Wrote %s, %s and %s.", Path(out, REPORT), RESULTS, TRIALS)
    if found.cues:
        from streamgaze.analysis.precision.choice import SETTINGS

        tell_of_settings(found.cues.reached, Path(out, SETTINGS), found.cues.settings)
