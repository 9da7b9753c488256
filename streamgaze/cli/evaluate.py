import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli import typed_command
from streamgaze.cli.training import all_settings, load_study, training_options
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.devices import Layout
    from streamgaze.labels import Labelling

log = logging.getLogger(__name__)

_PROTOCOLS = ("person-independent", "person-dependent", "task-independent")
_TRAINING_ONLY = ("arch", "augment", "start", "like", "epochs", "inner_folds", "scheduler")


@click.command("evaluate")
@click.option("--out", metavar="DIR", default="evaluation", show_default=True)
@click.option("--force", is_flag=True, help="Replace the report. Finished folds are still reused.")
@click.option("--model", metavar="MODEL", help="Score this model as it is: a file, or default.")
@click.option("--protocol", type=click.Choice(_PROTOCOLS), default=_PROTOCOLS[0], show_default=True)
@click.option("--folds", type=click.IntRange(2), help="[default: 5, or as many as there can be]")
@click.option("--leave-one-out", is_flag=True, help="A fold for each person, or each trial.")
@click.option("--inner-folds", type=click.IntRange(2), help="Also score choosing among settings.")
@click.option(
    "--test-augment",
    metavar="PRESET",
    multiple=True,
    help="Simulate head movement in the test gaze: static, dynamic, dynamic-high or none.",
)
@click.option("--importance", is_flag=True, help="Measure which features and images mattered.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Folds at once.  [default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the folds on this Dask cluster.")
@training_options
def command(
    study: str,
    out: str,
    force: bool,
    model: str | None,
    layout: "Layout",
    labelling: "Labelling",
    **options: Any,
) -> None:
    """Score models on a study, and write report.html and results.json.

    Repeat --arch, --window or --augment, or list values with commas, to compare settings on the
    same folds.
    """
    from streamgaze.training.report import REPORT, RESULTS, score_table, write_report

    for name in (RESULTS, REPORT):
        if Path(out, name).exists() and not force:
            raise StreamgazeError(
                f"{Path(out, name)} exists. Give --out another folder, or pass --force to replace "
                "the report; finished folds are reused."
            )
        claim(Path(out, name), force=force)
    if model is None:
        results = _cross_validate(study, layout, labelling, Path(out), **options)
    else:
        results = _score(study, layout, labelling, model, **options)
    write_report(results | {"command": typed_command()}, out)
    for text in results["warnings"]:
        log.warning("Warning: %s", printable(text))
    click.echo(score_table(results))
    log.info("Wrote %s and %s.", Path(out, REPORT), RESULTS)


def _cross_validate(
    study: str,
    layout: "Layout",
    labelling: "Labelling",
    out: Path,
    protocol: str,
    folds: int | None,
    leave_one_out: bool,
    inner_folds: int | None,
    importance: bool,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> dict[str, Any]:
    if folds and leave_one_out:
        raise StreamgazeError("Use either --folds or --leave-one-out.")
    settings = all_settings(**options)
    loaded = load_study(study, layout, labelling)

    from streamgaze.training.evaluation import evaluate
    from streamgaze.training.folds import Protocol
    from streamgaze.training.workers import Workers

    how = Protocol(protocol, folds, leave_one_out, settings[0].seed)
    with Workers(out / "folds", jobs, scheduler) as workers:
        results = evaluate(
            loaded,
            settings,
            how,
            inner_folds=inner_folds or 0,
            importance=importance,
            workers=workers,
        )
    if workers.reused:
        log.info("Skipped %d folds that an earlier run had finished.", workers.reused)
    return results


def _score(
    study: str, layout: "Layout", labelling: "Labelling", model: str, **options: Any
) -> dict[str, Any]:
    if unusable := [name for name in _TRAINING_ONLY if options[name]]:
        name = {"start": "from"}.get(unusable[0], unusable[0]).replace("_", "-")
        raise StreamgazeError(f"--model scores a model as it is, so --{name} has no part in it.")
    used = ("window", "step", "skip", "test_augment", "device")
    settings = all_settings(
        arch=(), augment=(), start=model, like=None, **{name: options[name] for name in used}
    )
    loaded = load_study(study, layout, labelling)

    from streamgaze.training.evaluation import evaluate_model

    assert settings[0].like is not None
    return evaluate_model(loaded, settings[0].like, settings, importance=options["importance"])
