"""What `train` and `evaluate` share: the study, and the settings to train with."""

import itertools
import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from streamgaze.cli.labelling import labelling_options
from streamgaze.cli.options import with_options
from streamgaze.cli.reading import layout_options
from streamgaze.cli.running import Seconds
from streamgaze.errors import StreamgazeError

if TYPE_CHECKING:
    from streamgaze.devices import Layout
    from streamgaze.labels import Labelling
    from streamgaze.training.settings import Settings
    from streamgaze.training.study import Study

log = logging.getLogger(__name__)

_OPTIONS = (
    click.argument("study", type=click.Path(exists=True)),
    click.option(
        "--arch",
        metavar="NAME",
        multiple=True,
        help="slim, explicit, simplenet, simplenet-images (or -mtf, -gasf, -gadf), htce-max, "
        "htce-mean or htcse.  [default: slim]",
    ),
    click.option("--window", metavar="SECONDS", multiple=True, help="[default: 3,8]"),
    click.option("--step", type=Seconds(), help="Between windows.  [default: the window length]"),
    click.option("--skip", type=float, metavar="SECONDS", help="Leave out each trial's start."),
    click.option(
        "--augment",
        metavar="NAME[+NAME]",
        multiple=True,
        help="EMULATE's static, dynamic or dynamic-high; dropout, cutout, mixup, cutmix; or none.",
    ),
    click.option("--from", "start", metavar="MODEL", help="Fine-tune this model, or default."),
    click.option(
        "--like", metavar="MODEL", help="New weights, with this model's inputs and layers."
    ),
    click.option("--epochs", type=int, help="At most.  [default: 100]"),
    click.option("--patience", type=int, help="Epochs to wait for a better one.  [default: 10]"),
    click.option("--batch", type=int, help="At most.  [default: slim 512; HTCE 16; else 64]"),
    click.option(
        "--learning-rate", type=float, help="[default: slim 0.004; the papers' 0.0001; else 0.002]"
    ),
    click.option("--width", type=float, help="Scales the network's layers.  [default: 1]"),
    click.option(
        "--rate",
        type=float,
        metavar="HZ",
        help="Resample to.  [default: slim 60; HTCE 200; else 250]",
    ),
    click.option("--segments", type=int, help="HTCE: segments an example.  [default: 10]"),
    click.option("--segment-length", type=int, help="HTCE: samples a segment.  [default: 1024]"),
    click.option(
        "--weights",
        metavar="DATASET=WEIGHT",
        multiple=True,
        help="How much a value of the study's dataset column counts.  [default: 1 each]",
    ),
    click.option("--renderings", type=int, help="Trackers simulated for events.  [default: 8]"),
    click.option(
        "--dictated",
        type=click.Choice(["auto", "answer", "fit"]),
        help="Gaze that follows a target: set it aside unless the study holds such gaze, answer "
        "it, or fit a new detector of it.  [default: auto]",
    ),
    click.option(
        "--baseline-class", metavar="CLASS", help="What a baseline shows.  [default: external]"
    ),
    click.option("--seed", type=int, help="[default: 0]"),
    click.option("--device", metavar="NAME", help="auto, cpu, cuda or mps.  [default: auto]"),
    labelling_options,
    layout_options,
)
_FIXED_BY_A_MODEL = ("width", "rate", "segments", "segment_length")


def training_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return with_options(command, _OPTIONS)


def all_settings(
    arch: tuple[str, ...],
    window: tuple[str, ...],
    augment: tuple[str, ...],
    start: str | None,
    like: str | None,
    test_augment: tuple[str, ...] = (),
    weights: tuple[str, ...] = (),
    **options: Any,
) -> list["Settings"]:
    """Every combination of the options that were repeated, or listed with commas."""
    from streamgaze.models import load_model
    from streamgaze.training.settings import Settings, parse_augment

    given = {name: value for name, value in options.items() if value is not None}
    given["weights"] = dict(_weight(part) for text in weights for part in text.split(","))
    archs = _parts(arch) or ["slim"]
    if start and like:
        raise StreamgazeError("Use either --from, which keeps a model's weights, or --like.")
    if name := start or like:
        model = load_model(name)
        fixed = [name for name in _FIXED_BY_A_MODEL if name in given]
        if fixed := fixed + ["arch"] * (bool(arch) and archs != [model.recipe.arch]):
            raise StreamgazeError(
                f"{model.name} sets --{fixed[0].replace('_', '-')}. Leave it out."
            )
        archs = [model.recipe.arch]
        given |= {"like": model, "fine_tune": bool(start)}
    windows = tuple(sorted({Seconds().convert(part, None, None) for part in _parts(window)}))
    augments = dict.fromkeys(map(parse_augment, _parts(augment) or ["none"]))
    tests = dict.fromkeys(
        "+".join(parse_augment(name)) for name in _parts(test_augment) or ["none"]
    )
    return [
        Settings(name, windows, augment=steps, test_augment=test or None, **given)
        for name, steps, test in itertools.product(archs, augments, tests)
    ]


def load_study(path: str, layout: "Layout", labelling: "Labelling") -> "Study":
    """Read a study, and say what it holds."""
    from streamgaze.training.inspection import study_lines
    from streamgaze.training.study import read_study

    study = read_study(path, layout, labelling)
    log.info("%s", "\n".join(study_lines(study)))
    return study


def _weight(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name.strip(), float(number)
    except ValueError:
        raise StreamgazeError(f"Give --weights as DATASET=WEIGHT, not {text!r}.") from None


def _parts(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(part.strip().lower() for text in values for part in text.split(",")))
