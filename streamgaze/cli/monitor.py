from __future__ import annotations

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamgaze import threads
from streamgaze.cli import console
from streamgaze.cli.analysis import analysis_options, lacks_stimulus
from streamgaze.cli.options import with_options
from streamgaze.cli.reading import layout_options
from streamgaze.cli.running import duration_option, markers_option, run, wait_option
from streamgaze.errors import StreamgazeError
from streamgaze.paths import claim, claim_results, open_result

if TYPE_CHECKING:
    from streamgaze.live.monitoring import Monitor
    from streamgaze.live.outputs.lines import JsonLines
    from streamgaze.live.outputs.terminal import View

log = logging.getLogger(__name__)

_OUTPUT_OPTIONS = (
    duration_option,
    click.option("--record", metavar="FILE.xdf", help="Record gaze, markers and predictions."),
    click.option(
        "--publish",
        metavar="lsl|pupil|ws|udp|osc",
        multiple=True,
        help="lsl: predictions and changes as streams. pupil: changes as annotations. ws, udp, "
        "osc: both as messages, on this machine unless given as in udp://HOST:PORT.",
    ),
    click.option(
        "--allow-origin",
        metavar="SITE",
        multiple=True,
        help="With --publish ws, a site whose pages need no token.",
    ),
    click.option("--publish-gaze", is_flag=True, help="With --publish lsl, publish the gaze too."),
    click.option(
        "--name",
        default="streamgaze",
        show_default=True,
        help="How published LSL streams and OSC addresses begin.",
    ),
    click.option("--web", is_flag=True, help="Serve a dashboard to this machine's browser."),
    click.option(
        "--web-port", type=click.IntRange(0, 65535), metavar="PORT", help="The dashboard's port."
    ),
)


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return with_options(command, _OUTPUT_OPTIONS)


@click.command("monitor")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@analysis_options
@click.option("--participant", multiple=True, metavar="ID", help="The wearer; one for each source.")
@output_options
@markers_option
@wait_option
@layout_options
def command(
    sources: tuple[str, ...],
    analysis: dict[str, Any],
    participant: tuple[str, ...],
    markers: tuple[str, ...],
    wait: float,
    layout: Any,
    **outputs: Any,
) -> None:
    """Predict attention live, from one tracker or several.

    SOURCE is pupil://HOST[:PORT], neon://HOST[:PORT] or lsl://[NAME].
    """
    if lacks_stimulus(analysis):
        raise StreamgazeError(
            "Say when which stimulus plays, or the reference cannot be used. Pass "
            "--stimulus-marker PATTERN, or --stimulus NAME for one that starts with the gaze."
        )
    connection = {"participant": participant, "markers": markers, "wait": wait, "layout": layout}
    watch(sources, {**analysis, **connection}, **outputs)


@console.unblocked()
def watch(
    sources: tuple[str, ...],
    settings: dict[str, Any],
    *,
    jsonl: str | None,
    force: bool,
    duration: float | None,
    record: str | None,
    **sharing: Any,
) -> None:
    """Monitor ``sources`` into the outputs that the options name."""
    from streamgaze.live.monitoring import Monitor
    from streamgaze.sources import check_url
    from streamgaze.web.sharing import protocols_of, share

    for url in sources:
        check_url(url)
    protocols_of(sources, sharing["publish"], sharing["publish_gaze"], sharing["allow_origin"])
    claim_results([jsonl], force, keep=[record, *map(settings.get, ("baseline", "reference"))])
    if record:
        claim(record)

    from streamgaze.models.engine import use_one_thread

    use_one_thread()
    monitor = Monitor(sources, record=record, **settings)
    with contextlib.ExitStack() as files:
        files.callback(monitor.stop)
        if address := share(monitor, **sharing):
            log.info("Dashboard: %s", address)
        only_printing = not monitor.outputs and jsonl in (None, "-")
        lines = _add_lines(monitor, jsonl, files) if jsonl else None
        view = _view(monitor, stdout_taken=jsonl == "-")
        printer = lines if jsonl == "-" else view

        def pointless() -> bool:
            return only_printing and printer is not None and printer.reader_left

        run(monitor, duration, view, pointless, lines)
    if printer and printer.reader_left:  # what is still buffered has nowhere to go
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if record and Path(record).exists():
        log.info("Recorded to %s.", record)
    elif record:
        raise StreamgazeError(f"No gaze came, so {record} was not written.")


def _add_lines(monitor: Monitor, path: str, files: contextlib.ExitStack) -> JsonLines | None:
    """Added last, and so closed last. Returns the output if a reader may keep it waiting."""
    from streamgaze.live.outputs.baseline_file import BaselineFile
    from streamgaze.live.outputs.lines import JsonFile, JsonLines

    if path == "-" or (Path(path).exists() and not Path(path).is_file()):
        monitor.add_output(lines := JsonLines(files.enter_context(open_result(path))))
        return lines
    monitor.add_output(BaselineFile(path))
    monitor.add_output(JsonFile(path))
    return None


def _view(monitor: Monitor, *, stdout_taken: bool) -> View | None:
    from streamgaze.live.outputs.terminal import View

    if stdout_taken and (sys.stdout.isatty() or not sys.stderr.isatty()):
        return None
    file = sys.stderr if stdout_taken else sys.stdout
    view = View(monitor, file, monitor.windows, monitor.model.recipe.classes)
    if file.isatty() and os.isatty(0):
        view.takes_keys = True
        if hasattr(signal, "SIGTTIN"):  # or reading would halt a job in the background
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        threads.spawn(lambda: _read_keys(monitor, view), "Reading keys")
    return view


def _read_keys(monitor: Monitor, view: View) -> None:
    """``b``, or ``b 2`` for the second source, and Enter starts a baseline; ``c`` cancels it."""
    actions = {"b": monitor.start_baseline, "c": monitor.cancel_baseline}
    urls = {str(number): url for number, url in enumerate(monitor.sources, 1)}
    if len(urls) == 1:
        urls[""] = monitor.sources[0]
    with contextlib.suppress(OSError):
        # Not sys.stdin, whose lock a waiting thread would hold while Python shuts down.
        while line := os.read(0, 1024):
            view.line_typed()
            typed = "".join(line.decode(errors="replace").lower().split())
            if typed[:1] in actions and typed[1:] in urls:
                try:
                    actions[typed[0]](urls[typed[1:]])
                except StreamgazeError as error:
                    log.warning("%s", error)
            elif typed[:1] in actions:
                log.warning("Add the number of a source, as in %s 1.", typed[0])
