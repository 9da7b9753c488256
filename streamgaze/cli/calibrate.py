from __future__ import annotations

import contextlib
import functools
import logging
import re
import threading
import webbrowser
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli.reading import layout_options
from streamgaze.cli.running import run, wait_option
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim, claim_results

if TYPE_CHECKING:
    from collections.abc import Iterator

    from streamgaze.devices import Layout
    from streamgaze.web.task.session import Session

log = logging.getLogger(__name__)


@click.command("calibrate")
@click.argument("source", metavar="SOURCE|FILE")
@click.option("--participant", metavar="ID", help="Whose model this is.  [default: file name]")
@click.option("--out", metavar="MODEL", help="The model to write.  [default: ID.safetensors]")
@click.option("--force", is_flag=True, help="Replace a model that exists, but no recording.")
@click.option(
    "--any-scene",
    is_flag=True,
    help="Leave out mean pupil size and vergence, for use in other light or at another distance.",
)
@click.option("--record", metavar="FILE.xdf", help="The task's recording.  [default: ID.xdf]")
@click.option(
    "--rounds", type=click.IntRange(1, 20), default=3, show_default=True, help="Of the six tasks."
)
@click.option(
    "--block", type=click.IntRange(5, 60), default=12, show_default=True, help="Seconds a task."
)
@click.option("--web-port", type=click.IntRange(0, 65535), metavar="PORT", help="Of the page.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option(
    "--marker",
    "rules",
    metavar="PATTERN=CLASS",
    multiple=True,
    help="What a FILE's markers mean, such as 11=internal.",
)
@wait_option
@layout_options
def command(
    source: str,
    participant: str | None,
    out: str | None,
    force: bool,
    any_scene: bool,
    record: str | None,
    rules: tuple[str, ...],
    layout: Layout,
    **task: Any,
) -> None:
    """Fit a personal model, from a five-minute task in the browser or a labelled recording.

    SOURCE is pupil://HOST[:PORT], neon://HOST[:PORT] or lsl://[NAME]. FILE has blocks labelled
    external and internal.
    """
    from streamgaze.devices import Layout
    from streamgaze.sources import is_source

    live = is_source(source)
    if (live and rules) or (record and not live):
        raise StreamgazeError("--record goes with a live SOURCE, and --marker with a FILE.")
    file = record if live else source
    participant = participant or (Path(file).stem if file else f"P{datetime.now():%Y%m%d-%H%M%S}")
    stem = re.sub(r"[^\w-]+", "_", participant)
    file, out = file or f"{stem}.xdf", out or f"{stem}.safetensors"
    claim_results([out], force, keep=[file])
    fit = functools.partial(_fit, file, out, participant, rules, any_scene)
    if not live:
        fit(layout)
        return
    with _task(source, claim(file), participant, layout, **task) as session:
        try:
            session.show_result(fit(Layout()))
        except StreamgazeError as error:
            session.show_result([str(error)])
            raise


@contextlib.contextmanager
def _task(
    source: str,
    file: Path,
    participant: str,
    layout: Layout,
    *,
    rounds: int,
    block: int,
    web_port: int | None,
    no_browser: bool,
    wait: float,
) -> Iterator[Session]:
    """Run the task to its end, and keep its page open for the result."""
    from streamgaze.live.acquisition import Acquisition
    from streamgaze.web.task.recorder import TaskRecorder
    from streamgaze.web.task.session import Session

    def invite() -> None:
        log.info("Calibration task: %s", session.url)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(session.url,), daemon=True).start()

    live = Acquisition(source, layout=layout, wait=wait)
    with contextlib.ExitStack() as stack:
        stack.callback(live.stop)
        recorder = TaskRecorder(file, participants={source: participant})
        live.add_output(recorder)
        session = Session(functools.partial(recorder.mark, source), invite, rounds, block, web_port)
        stack.callback(session.stop_serving)
        live.add_output(session)
        run(live, until=session.finished.is_set)
        if not session.finished.is_set():
            if file.exists():
                log.info("Stopped early. `streamgaze calibrate %s` fits the blocks done.", file)
            raise KeyboardInterrupt
        click.echo(f"Recorded the task to {file}.")
        yield session


def _fit(
    file: str, out: str, participant: str, rules: tuple[str, ...], any_scene: bool, layout: Layout
) -> list[str]:
    from streamgaze import formats
    from streamgaze.labels import Labelling, Rule
    from streamgaze.training.personal.blocks import labelled_blocks
    from streamgaze.training.personal.fitting import fit_personal

    gaze = formats.read_with(file, layout)
    blocks = labelled_blocks(gaze, Labelling(tuple(map(Rule.parse, rules))))
    for warning in gaze.warnings:
        log.warning("%s: %s", file, warning)
    calibration = fit_personal(blocks, participant, any_scene=any_scene)
    calibration.model.save(out)
    lines = calibration.summary()
    click.echo("\n".join([*lines, f"Saved the model of {participant} to {out}."]))
    return lines
