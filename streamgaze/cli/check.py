import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from streamgaze.cli.labelling import labelling_options
from streamgaze.cli.reading import layout_options
from streamgaze.paths import expand
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.devices import Layout
    from streamgaze.labels import Labelling

log = logging.getLogger(__name__)


class _Result(NamedTuple):
    fields: dict[str, Any]
    lines: list[str]
    usable: bool = True


@click.command("check")
@click.argument("target", metavar="[SOURCE|FILE|STUDY]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--model", default="default", help="The model that is to use the signal.")
@click.option(
    "--duration",
    type=click.FloatRange(0.5, 3600),
    default=5,
    show_default=True,
    help="Seconds to listen to a live source.",
)
@layout_options
@labelling_options
def command(
    target: str | None,
    as_json: bool,
    model: str,
    duration: float,
    layout: "Layout",
    labelling: "Labelling",
) -> None:
    """Say what a source or file is and how good its signal is.

    Alone, list the trackers in reach. The exit status is 1 if the signal is unusable.
    """
    if target is None:
        results = [_surroundings()]
    elif "://" in target:
        results = [_source(target, model, duration, layout)]
    else:
        results = [_file(path, model, layout, labelling) for path in expand([target])]
    for result in results:
        text = "\n".join(map(printable, result.lines))
        click.echo(json.dumps(result.fields) if as_json else text)
    if not all(result.usable for result in results):
        raise click.exceptions.Exit(1)


def _surroundings() -> _Result:
    from streamgaze.analysis.checking import machine
    from streamgaze.sources import NOTHING_FOUND, reachable

    versions, device, found = machine.versions(), machine.device(), reachable()
    lines = [
        ", ".join(f"{name} {version}" for name, version in versions.items()),
        f"Compute device: {device}",
        *(["In reach:"] if found else []),
        *(f"  {one.kind:<8} {one.url}  {one.description}" for one in found),
    ]
    gaze = any(one.kind == "gaze" for one in found)
    lines.append(
        "To judge a tracker's signal, run: streamgaze check SOURCE"
        if gaze
        else f"No tracker was found. {NOTHING_FOUND}"
    )
    reach = [one._asdict() for one in found]
    return _Result({"versions": versions, "device": device, "reachable": reach}, lines)


def _source(url: str, model: str, seconds: float, layout: "Layout") -> _Result:
    from streamgaze.analysis.checking.listening import listen
    from streamgaze.analysis.checking.signal import inspect
    from streamgaze.models import load_model
    from streamgaze.sources import open_source

    loaded = load_model(model)
    with open_source(url, layout=replace(layout, assume_screen=True)) as source:
        log.info("Listening to %s for %g s", url, seconds)
        gaze = listen(source, seconds)
    report = inspect(gaze, loaded, source=source.description, model_name=model)
    return _Result(asdict(report), report.lines(), report.usable)


def _file(path: Path, model: str, layout: "Layout", labelling: "Labelling") -> _Result:
    from streamgaze.formats import is_study, read_with

    if labelling.rules or is_study(path):
        from streamgaze.training.inspection import check_study

        study = check_study(path, layout, labelling)
        return _Result(study.to_dict(), study.lines(), study.usable)
    gaze = read_with(path, replace(layout, assume_screen=True))

    from streamgaze.analysis.checking.signal import inspect
    from streamgaze.models import load_model

    report = inspect(gaze, load_model(model), source=str(path), model_name=model)
    return _Result(asdict(report), report.lines(), report.usable)
