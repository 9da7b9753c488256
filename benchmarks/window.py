"""One live window, and its parts, on one thread."""

from collections.abc import Callable, Iterator

import numpy as np
import pymovements
import torch
from pymovements.transforms.numpy import pos2vel

import streamgaze
from benchmarks import peer
from benchmarks.timing import Row, duration, side_by_side
from streamgaze.features import detect_events
from streamgaze.gaze import Floats
from streamgaze.models import Model, Recipe
from streamgaze.models.networks import build

WINDOWS = 16
ROUNDS = 9


def live(model: Model, length: float, device: str = "cpu") -> Callable[[], None]:
    """A job that pushes a quarter of a second at a time, and gets a prediction for each."""
    gaze = streamgaze.simulate(length + 1 + (ROUNDS + 1) * WINDOWS / 4, peer.RATE, seed=11, block=8)
    cuts = np.searchsorted(gaze.time, np.arange(length, gaze.time[-1], 0.25)) + 1
    chunks = zip(np.split(gaze.time, cuts), np.split(gaze.samples, cuts))
    predictor = streamgaze.Predictor(model, windows=[length], device=device)
    predictor.push(*next(chunks))

    def job() -> None:
        for _ in range(WINDOWS):
            (prediction,) = predictor.push(*next(chunks))
            assert prediction.status == "ok"

    return job


def papers_model() -> Model:
    recipe = Recipe(arch="simplenet")
    return Model.from_networks(recipe, {length: build(recipe) for length in recipe.windows})


def peer_events(samples: Floats) -> None:
    peer.fixations(samples)
    velocity = pos2vel((samples[:, :2] + samples[:, 3:5]) / 2, peer.RATE)
    pymovements.events.microsaccades(velocity, np.arange(len(samples)) * 4, minimum_duration=8)


def compare(work: str, ours: Callable, theirs: Callable, target: str = "") -> Row:
    mine, other = (seconds / WINDOWS for seconds in side_by_side(ours, theirs, rounds=ROUNDS))
    return Row(work, duration(mine), duration(other), f"{other / mine:.1f}x", target)


def each(function: Callable, inputs: list) -> Callable[[], list]:
    return lambda: [function(one) is None for one in inputs]


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    network = peer.PaperNet().eval()
    for length in (8, 3):
        arrays = peer.windows(WINDOWS, length)
        gaze = streamgaze.simulate(WINDOWS * length + 1, peer.RATE, seed=11, block=length)
        windows = streamgaze.WindowBuffer(length, length).push(gaze.time, gaze.samples)
        stack = each(lambda samples: peer.classify(network, samples), arrays)
        for work, ours, theirs, target in (
            ("One live window, the paper's network", live(papers_model(), length), stack, "20x"),
            ("One live window, `default`", live(streamgaze.load_model(), length), stack, "120x"),
            ("`its_images`", each(streamgaze.its_images, arrays), each(peer.images, arrays), "80x"),
            (
                "Fixations and saccades",
                each(detect_events, windows),
                each(peer_events, arrays),
                "20x",
            ),
        ):
            yield compare(f"{work} ({length} s)", ours, theirs, target if length == 8 else "")
    if torch.cuda.is_available():
        yield on_gpu(network.cuda(), papers_model())


def on_gpu(network: torch.nn.Module, model: Model) -> Row:
    from streamgaze.features import encode, expand
    from streamgaze.models.engine import Engine

    gaze = streamgaze.simulate(9, peer.RATE)
    window = streamgaze.WindowBuffer().push(gaze.time, gaze.samples)[:1]
    factors, features, _ = encode(window, model.recipe.inputs)
    engine, inputs = Engine(model, 8, "cuda"), (expand(factors), features)

    @torch.inference_mode()
    def eager(_: int) -> list:
        return network(*(torch.from_numpy(array).cuda() for array in inputs)).tolist()

    repeats = list(range(WINDOWS))
    ours = each(lambda _: engine.logits(factors, features), repeats)
    return compare("One window on a GPU, host to host", ours, each(eager, repeats), "3x")
