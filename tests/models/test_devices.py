"""Accelerators that torch lists but that do not work. They are mocked: none is used."""

import numpy as np
import pytest
import torch

from streamgaze import StreamgazeError, load_model
from streamgaze.models import Recipe, engine
from streamgaze.models.networks import arrange_for_prediction, build


@pytest.fixture
def listed_card(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this computer's card works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    yield
    engine._fault.cache_clear()


def test_auto_passes_over_a_card_that_does_not_work(listed_card):
    assert engine.pick_device("auto").type == "cpu"
    with pytest.raises(StreamgazeError, match="cannot be used"):
        engine.pick_device("cuda")


def test_the_cpu_takes_over_from_a_card_that_fills_up(monkeypatch):
    model, card, run = load_model(), torch.device("meta"), engine.Engine._run

    def full(self, device, *inputs):
        if device == card:
            raise torch.OutOfMemoryError("out of memory")
        return run(self, device, *inputs)

    shapes = (1, len(model.recipe.inputs.images), 2, 8, 48), (1, len(model.recipe.inputs.features))
    inputs = [np.ones(shape, np.float32) for shape in shapes]
    expected = engine.Engine(model, 3, "cpu").logits(*inputs)
    monkeypatch.setattr(engine, "pick_device", lambda _: card)
    monkeypatch.setattr(engine.Engine, "_run", full)
    assert engine.Engine(model, 3, "auto").logits(*inputs) == expected


def test_weights_go_to_mps_contiguous(monkeypatch):
    network = build(Recipe("simplenet", options={"width": 0.1}))
    arrange_for_prediction(network)
    monkeypatch.setattr(network, "to", lambda *_: network)
    engine.placed(network, torch.device("mps"), channels_last=True)
    assert all(weights.is_contiguous() for weights in network.parameters())


def test_scoring_on_cuda_turns_tf32_off():
    with engine.full_precision(torch.device("cuda")):
        assert not torch.backends.cudnn.allow_tf32
