import copy

import numpy as np
import pytest
import torch

from streamgaze.features import expand
from streamgaze.models.networks import Slim
from streamgaze.training import mixing
from streamgaze.training.dataset import Cut, make_dataset
from streamgaze.training.examples import Examples
from streamgaze.training.fitting import Schedule, fit, focal_loss, logits_of
from streamgaze.training.recipe_choice import recipe_for
from streamgaze.training.settings import Settings
from streamgaze.training.study import read_study


def noise(count, seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(count, 30)).astype(np.float32)
    factors = np.zeros((count, 0, 2, 8, 48), np.float32)
    targets = np.eye(2, dtype=np.float32)[rng.integers(0, 2, count)]
    return Examples(lambda rows, _: (factors[rows], features[rows]), targets)


def network():
    torch.manual_seed(0)
    return Slim(0, 30, 2)


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("interrupt", [False, True])
def test_the_best_weights_are_kept_on_stopping_early_and_on_ctrl_c(interrupt):
    net, history = network(), []

    def watch(fitted):
        history.append(copy.deepcopy(net.state_dict()))
        if interrupt and fitted.epochs == fitted.best_epoch + 2:
            raise KeyboardInterrupt

    fitted = fit(net, noise(129, 0), noise(100, 1), Schedule(patience=4), on_epoch=watch)
    assert fitted.interrupted == interrupt
    assert fitted.epochs == fitted.best_epoch + (2 if interrupt else 4)
    assert same(net.state_dict(), history[fitted.best_epoch - 1])
    assert not same(net.state_dict(), history[-1])


def test_a_seed_repeats_a_fit():
    def logits(seed):
        net = network()
        fit(net, noise(65, 0), None, Schedule(epochs=2, augment=("mixup",)), seed=seed)
        return logits_of(net, noise(9, 1)).tolist()

    assert logits(1) == logits(1) != logits(2)


def test_emulate_is_fresh_each_time_and_independent_of_threads(planted):
    study = read_study(planted)
    recipe = recipe_for(study, Settings("simplenet", windows=(8,)))
    dataset = make_dataset(study, Cut(recipe, keep_gaze=True))
    rows = dataset.rows(np.arange(48))
    plain, turned = dataset.examples(rows), dataset.examples(rows, "dynamic")
    some, rng = np.arange(4), np.random.default_rng(0)
    draws = [plain.take(some, rng)[1], turned.take(some, rng)[1], turned.take(some, rng)[1]]
    pupil, gaze = map(recipe.inputs.features.index, ("pupil_left_mean", "sac_amplitude_mean"))
    assert len({float(draw[0, gaze]) for draw in draws}) == 3
    assert draws[1][:, pupil] == pytest.approx(draws[0][:, pupil])

    def taken(threads):
        found = {}

        def take(rows, rng):
            inputs = turned.take(rows, rng)
            found.update(zip(rows.tolist(), inputs[1].tolist()))
            return inputs

        torch.set_num_threads(threads)
        net = Slim(18, len(recipe.inputs.features), 2)
        fit(net, Examples(take, turned.targets, costly=True), None, Schedule(epochs=1))
        return found

    assert taken(1) == taken(2)


def test_focal_loss():
    loss = focal_loss(torch.tensor([[0.3]]).logit(), torch.ones(1, 1), 0.73)
    assert float(loss) == pytest.approx(0.147717, abs=1e-6)


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
@pytest.mark.parametrize("shape", [(3, 48, 48), (2, 12, 100)])
def test_labels_are_mixed_by_the_share_of_the_signal(name, shape):
    values = torch.arange(64.0)[:, None] % 2
    batch = mixing.Batch(values[..., None, None].expand(64, *shape), values, values)
    mixed = mixing.mix(batch, (name,), np.random.default_rng(0), images=shape[1] == 48)
    assert torch.allclose(mixed.signal.mean((1, 2, 3)), mixed.targets[:, 0], atol=1e-5)
    assert torch.allclose(mixed.features, mixed.targets)
    assert ((mixed.targets > 0.1) & (mixed.targets < 0.9)).any()
    if name == "cutmix" and shape[1] == 12:
        assert (mixed.signal == mixed.signal[:, :1, :1]).all()


def test_cutout_zeroes_a_small_box():
    batch = mixing.Batch(torch.ones(64, 2, 12, 100), torch.ones(64, 0), torch.ones(64, 2))
    holes = mixing.cutout(batch, np.random.default_rng(0)).signal[:, 0] == 0
    height, width = holes.any(2).sum(1), holes.any(1).sum(1)
    assert (holes.sum((1, 2)) == height * width).all()
    assert (height.min(), height.max(), width.max()) == (1, 3, 20)


def test_dropout_acts_only_while_training_inside_its_block():
    net, images = torch.nn.Conv2d(1, 8, 1), torch.ones(1, 1, 48, 48)
    with mixing.dropout(net):
        assert float((net(images) == 0).float().mean()) == pytest.approx(0.2, abs=0.02)
        assert net.eval()(images).all()
    assert net.train()(images).all()


def test_a_large_study_gives_the_same_images_without_their_cache(planted, monkeypatch):
    study = read_study(planted)
    cut, rows = Cut(recipe_for(study, Settings(windows=(8,)))), np.arange(6)
    cached = make_dataset(study, cut).inputs.take(rows, None, None)
    monkeypatch.setattr("streamgaze.training.dataset.CACHE_BYTES", 0)
    large = make_dataset(study, cut).inputs
    factors, features = large.take(rows, None, None)
    assert large.factors is None
    assert (features == cached[1]).all()
    assert np.abs(expand(factors) - expand(cached[0])).mean() < 1e-4
