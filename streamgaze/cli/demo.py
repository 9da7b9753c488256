import contextlib
import os
from pathlib import Path
from typing import Any

import click

from streamgaze.cli import console, lsl_settings
from streamgaze.cli.analysis import analysis_options
from streamgaze.cli.monitor import output_options, watch

_BLOCK, _SECONDS = 30, 600
_PILOTS, _CLASS = 10, 6
_VIDEO = "simulated video"


@click.command("demo")
@analysis_options
@output_options
@console.unblocked()
def command(analysis: dict[str, Any], **outputs: Any) -> None:
    """Watch the monitor at work on simulated gaze, with no tracker.

    The gaze is replayed over LSL on this machine alone.
    """
    lsl_settings.keep_on_this_machine()
    from streamgaze.gaze import Marker
    from streamgaze.live.replay import serve_lsl
    from streamgaze.simulation import simulate

    against = analysis.get("reference")
    gazes = [simulate(_SECONDS, block=_BLOCK, video=1 if against else None)]
    others = ""
    if against == "group":
        gazes += [_attentive(seed) for seed in range(1, _CLASS)]
        analysis["participant"] = ["drifting", *(f"attentive-{k}" for k in range(1, _CLASS))]
        others = f"{_CLASS - 1} others watch the same simulated video, and always attend.\n"
    elif against:
        gazes[0].markers.insert(0, Marker(0.0, f"video/{_VIDEO}", "simulated"))
        analysis |= {"stimulus": f"{_VIDEO}@0", "stimulus_marker": "video/*"}
        analysis["reference"] = _pilot_reference(outputs["record"])
        others = f"It is read against {_PILOTS} simulated viewers of the same video.\n"
    click.echo(
        f"Simulated gaze, external and internal in turns of {_BLOCK} s. The marker says which.\n"
        f"{others}With a tracker: streamgaze monitor pupil://localhost",
        err=True,
    )
    with contextlib.ExitStack() as replays:
        names = (f"simulated-{os.getpid()}" + f"-{k}" * (k > 0) for k in range(len(gazes)))
        urls = tuple(
            replays.enter_context(serve_lsl(gaze, name=name, loop=True, wait=True)).url
            for gaze, name in zip(gazes, names)
        )
        watch(urls, analysis, **outputs)


_REFERENCE = click.Option(
    ["--reference"],
    type=click.Choice(["pilot", "group"]),
    is_flag=False,
    flag_value="pilot",
    help="Read the viewer against simulated others: a pilot's, or those of a live group.",
)
command.params = [_REFERENCE if param.name == "reference" else param for param in command.params]


def _attentive(seed: int) -> Any:
    from streamgaze.simulation import simulate

    gaze = simulate(_SECONDS, 60, seed=seed, state="external", video=1)
    gaze.markers.clear()
    return gaze


def _pilot_reference(record: str | None) -> Any:
    """A recording is replayed with its reference, so that is saved beside it."""
    from streamgaze.paths import claim, free_name
    from streamgaze.reference.gathering import gather_reference

    pilots = [_attentive(seed) for seed in range(1, _PILOTS + 1)]
    reference = gather_reference(pilots, stimulus=_VIDEO).reference
    if not record:
        return reference
    path = claim(free_name(Path(claim(record)).with_suffix(".reference")))
    reference.save(path)
    return path
