"""The options that `monitor`, `demo` and `predict` share: from the model to the trigger."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import click

from streamgaze.cli.options import Lengths, Seconds, with_options
from streamgaze.cli.stimuli import NAMES, reference_options
from streamgaze.errors import StreamgazeError
from streamgaze.text import command_line


def _seconds_or_file(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    with contextlib.suppress(TypeError, ValueError):
        return float(text)  # type: ignore[arg-type]
    return "none" if str(text).lower() == "none" and text else text


_OPTIONS = (
    click.option("--model", metavar="FILE", help="A model file, or the name of a bundled one."),
    click.option(
        "--window",
        "windows",
        type=Lengths(),
        multiple=True,
        help="Window length; repeat it for several.  [default: all that the model has]",
    ),
    click.option("--settings", metavar="FILE", help="Use the settings that --precision saved."),
    click.option("--step", type=Seconds(), help="Time between windows.  [default: 0.25]"),
    click.option(
        "--device", metavar="NAME", default="auto", help="Compute on auto, cpu, cuda or mps."
    ),
    click.option(
        "--baseline",
        metavar="SECONDS|FILE|none",
        callback=_seconds_or_file,
        help="Read windows against the wearer's ordinary gaze: the first seconds, or a recording.",
    ),
    reference_options,
    click.option(
        "--smoothing",
        type=Seconds(),
        help="Smooth the probability over about this long.  [default: the model's]",
    ),
    click.option(
        "--threshold",
        type=float,
        help="The state is internal above this smoothed probability.  [default: 0.5]",
    ),
    click.option(
        "--hysteresis",
        type=float,
        help="How far past the threshold it must go to change the state.",
    ),
    click.option(
        "--undecided",
        type=float,
        help="Between this probability and the threshold, the state is unknown.",
    ),
    click.option(
        "--cue", metavar="CLASS", help="A switch to this class is a cue.  [default: internal]"
    ),
    click.option(
        "--trigger-window",
        type=Seconds(),
        help="The window length that drives the trigger.  [default: the longest]",
    ),
    click.option(
        "--dwell",
        type=Seconds(),
        help="How long a new state must hold before the trigger follows.  [default: 1]",
    ),
    click.option(
        "--refractory",
        type=Seconds(),
        help="The least time between two switches of the trigger.  [default: 5]",
    ),
)
_RESULTS = (
    click.option("--jsonl", metavar="PATH|-", help="Write each prediction as a line of JSON."),
    click.option("--force", is_flag=True, help="Replace result files that exist."),
)


def lacks_stimulus(settings: Mapping[str, Any]) -> bool:
    """Whether a command with these settings would never come to use their reference."""
    told = settings.get("stimulus") or settings.get("stimulus_marker")
    return settings.get("reference") not in (None, "none", "group") and not told


def tell_of_settings(
    reached: bool, path: str | os.PathLike[str], settings: Mapping[str, Any] | None = None
) -> None:
    """End a command that was asked for a precision."""
    if not reached:
        raise StreamgazeError("The precision was not reached, so no settings were saved.")
    words = ["monitor", "SOURCE", "--settings", os.fspath(path)]
    words += ["--stimulus-marker", "PATTERN"] * lacks_stimulus(settings or {})
    click.echo(f"To run with these settings: {command_line(words)}", err=True)


def analysis_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """``choice_options``, and ``jsonl`` and ``force``."""
    return with_options(command, (choice_options, *_RESULTS))


def choice_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives these options as the dict ``analysis``.

    That holds only what was given, so that a recording or a model may supply the rest.
    """

    @functools.wraps(command)
    def with_analysis(*args: Any, **options: Any) -> Any:
        def given(*same: str, **fields: str) -> dict[str, Any]:
            fields |= {name: name for name in same}
            values = {field: options.pop(option) for field, option in fields.items()}
            return {field: value for field, value in values.items() if value is not None}

        options["windows"] = [length for group in options["windows"] for length in group] or None
        analysis = {
            "smoothing": given("threshold", "hysteresis", "undecided", seconds="smoothing"),
            "trigger": given("dwell", "refractory", "cue", window="trigger_window"),
            **given("model", "windows", "step", "device", "baseline"),
            **{name: value for name in NAMES if (value := options.pop(name))},
        }
        if saved := options.pop("settings"):
            from streamgaze.pipeline.saved_settings import load_settings

            analysis = load_settings(saved, **analysis)
        return command(*args, analysis=analysis, **options)

    return with_options(with_analysis, _OPTIONS)
