"""What `train` and `evaluate` share: the study, and the settings to train with."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streamgaze.cli.labelling import labelling_options
from streamgaze.cli.options import Lengths, Seconds, with_options
from streamgaze.cli.reading import layout_options
from streamgaze.cli.stimuli import reference_options
from streamgaze.errors import StreamgazeError

_OPTIONS = (
    click.argument("data", metavar="STUDY|FILE...", nargs=-1, required=True),
    click.option(
        "--arch",
        metavar="NAME",
        multiple=True,
        help="slim, explicit, simplenet, simplenet-images (or -mtf, -gasf, -gadf), htce-max, "
        "htce-mean or htcse.  [default: slim]",
    ),
    click.option(
        "--window",
        "windows",
        type=Lengths(),
        multiple=True,
        help="Window length; repeat it for several.  [default: 3,8]",
    ),
    click.option(
        "--step", type=Seconds(), help="Time between windows.  [default: the window length]"
    ),
    click.option("--skip", type=float, metavar="SECONDS", help="Leave out each trial's start."),
    click.option(
        "--augment",
        metavar="NAME[+NAME]",
        multiple=True,
        help="EMULATE's static, dynamic or dynamic-high; dropout, cutout, mixup, cutmix; or none.",
    ),
    click.option("--from", "start_from", metavar="MODEL", help="Fine-tune this model, or default."),
    click.option(
        "--like", metavar="MODEL", help="Train afresh, with this model's inputs and layers."
    ),
    click.option(
        "--features",
        metavar="NAMES",
        help="Features or families to read, with commas. `default` stands for the usual ones.",
    ),
    click.option("--epochs", type=int, help="The most epochs to train for.  [default: 100]"),
    click.option("--patience", type=int, help="Epochs to wait for a better one.  [default: 10]"),
    click.option(
        "--batch", type=int, help="The largest batch size.  [default: slim 512; HTCE 16; else 64]"
    ),
    click.option(
        "--learning-rate", type=float, help="[default: slim 0.004; the papers' 0.0001; else 0.002]"
    ),
    click.option("--width", type=float, help="Scales the network's layers.  [default: 1]"),
    click.option(
        "--rate",
        type=float,
        metavar="HZ",
        help="Resample gaze to this rate.  [default: slim 60; HTCE 200; else 250]",
    ),
    click.option("--segments", type=int, help="HTCE: segments in an example.  [default: 10]"),
    click.option("--segment-length", type=int, help="HTCE: samples in a segment.  [default: 1024]"),
    click.option(
        "--weights",
        metavar="DATASET=WEIGHT",
        multiple=True,
        help="How much a value of the study's dataset column counts.  [default: 1 each]",
    ),
    click.option(
        "--renderings",
        type=int,
        help="For tables of events, how many trackers to simulate.  [default: 8]",
    ),
    click.option(
        "--dictated",
        type=click.Choice(["auto", "answer", "fit"]),
        help="Gaze that follows a target: set it aside unless the study holds such gaze, answer "
        "it, or fit a new detector of it.  [default: auto]",
    ),
    click.option(
        "--baseline-class",
        metavar="CLASS",
        help="The class that a wearer is in during a baseline.  [default: external]",
    ),
    click.option("--seed", type=int, help="For all random choices.  [default: 0]"),
    click.option(
        "--device", metavar="NAME", help="Compute on auto, cpu, cuda or mps.  [default: auto]"
    ),
    reference_options,
    labelling_options,
    layout_options,
)


def training_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them as the keywords of ``train``."""

    @functools.wraps(command)
    def with_keywords(*args: Any, **options: Any) -> Any:
        weights = (part for text in options["weights"] for part in text.split(","))
        options["weights"] = dict(map(_weight, weights)) or None
        options["windows"] = [length for group in options["windows"] for length in group] or None
        if options["features"]:
            options["features"] = [name.strip() for name in options["features"].split(",")]
        return command(*args, **options)

    return with_options(with_keywords, _OPTIONS)


def _weight(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name.strip(), float(number)
    except ValueError:
        raise StreamgazeError(f"Give --weights as DATASET=WEIGHT, not {text!r}.") from None
