import hashlib
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch

from streamgaze import Predictor, Preprocessing, StreamgazeError, load_model, simulate
from streamgaze.features import Inputs
from streamgaze.models import Model, Recipe
from streamgaze.models.model import BUNDLED, DEFAULT, bundled
from streamgaze.models.networks import arrange_for_prediction, build


@pytest.mark.parametrize(
    ("inputs", "count"),
    [
        (Inputs(), 5_279_212),
        (Inputs(features=()), 5_256_562),
        (Inputs(algorithms=("gadf",), features=()), 5_238_562),
    ],
)
def test_simplenet_has_the_published_size(inputs, count):
    network = build(Recipe("simplenet", inputs=inputs))
    assert sum(weights.numel() for weights in network.parameters()) == count


def test_simplenet_computes_what_the_papers_layers_do():
    from benchmarks.peer import PaperNet

    ours, papers = build(Recipe("simplenet")).eval(), PaperNet().eval()
    papers.load_state_dict(dict(zip(papers.state_dict(), ours.state_dict().values())))
    inputs = torch.randn(3, 18, 48, 48), torch.randn(3, 75)
    torch.testing.assert_close(ours(*inputs), papers(*inputs))
    arrange_for_prediction(ours)
    for count in (1, 3):
        few = [tensor[:count] for tensor in inputs]
        torch.testing.assert_close(ours(*few), papers(*few))


@pytest.mark.parametrize("arch", ["slim", "simplenet", "explicit"])
def test_a_saved_model_is_the_whole_recipe(arch, tmp_path):
    recipe = Recipe(
        arch,
        ("a", "b", "ç"),
        (2.5, 4),
        Inputs.offered(binocular=False, pupil=True),
        Preprocessing(rate=100, blink_margin=0.08),
        {"width": 0.2},
    )
    model = Model.from_networks(recipe, {n: build(recipe) for n in recipe.windows}, scores={"x": 1})
    model.save(path := tmp_path / "my modèle")
    loaded = load_model(path)
    assert (loaded.recipe, loaded.scores) == (recipe, {"x": 1})
    assert loaded.sha256 == model.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    gaze = simulate(6)
    before, after = (Predictor(m).push(gaze.time, gaze.samples) for m in (model, loaded))
    assert before == after
    assert list(after[0].probabilities) == ["a", "b", "ç"]


def test_the_metadata_reads_without_torch():
    code = "import sys, streamgaze; streamgaze.load_model().recipe; exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def rewritten(change=lambda header, tensors: None):
    with safetensors.safe_open(BUNDLED["default-1"], "numpy") as file:
        header = json.loads(file.metadata()["streamgaze"])
    tensors = safetensors.numpy.load_file(BUNDLED["default-1"])
    change(header, tensors)
    return safetensors.numpy.save(tensors, {"streamgaze": json.dumps(header)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a streamgaze model"),
        (lambda: pickle.dumps({"weights": 1}), "not a streamgaze model"),
        (lambda: DEFAULT.read_bytes()[:-100], "cut off"),
        (lambda: safetensors.numpy.save({"w": np.ones(2)}), "not a streamgaze model"),
        (lambda: rewritten(lambda h, _: h.update(format=99)), "Upgrade"),
        (lambda: rewritten(lambda h, _: h.update(features=99)), "Upgrade"),
        (lambda: rewritten(lambda h, _: h.update(features=0)), "no longer computes"),
        (lambda: rewritten(lambda h, _: h["recipe"].update(arch="lstm")), "No architecture"),
        (lambda: rewritten(lambda h, _: h["recipe"]["options"].update(width=1e6)), "do not fit"),
        (lambda: rewritten(lambda _, t: t.pop("8s.out.bias")), "do not fit"),
        (lambda: rewritten(lambda _, t: t["8s.out.bias"].fill(np.nan)), "not numbers"),
    ],
)
def test_a_file_that_is_no_model_is_named(content, message, tmp_path):
    (path := tmp_path / "wrong.safetensors").write_bytes(content())
    with pytest.raises(StreamgazeError, match=message) as error:
        Predictor(path)
    assert path.name in str(error.value)


def test_a_missing_or_huge_file_is_refused_unread(tmp_path):
    with pytest.raises(StreamgazeError, match="no model file"):
        load_model(tmp_path / "absent")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(StreamgazeError, match="limit"):
        load_model(tmp_path / "huge")


def test_a_zeroed_stretch_or_an_altered_setting_is_noticed(tmp_path):
    load_model().save(path := tmp_path / "model")
    whole = path.read_bytes()
    middle = len(whole) // 2
    zeroed = whole[:middle] + bytes(512) + whole[middle + 512 :]
    for damaged in (zeroed, whole.replace(b": 0.05", b": 0.06")):
        path.write_bytes(damaged)
        with pytest.raises(StreamgazeError, match="checksum"):
            load_model(path)


def test_a_released_model_keeps_its_name_and_is_found_by_its_hash():
    released = "4fb34ef4025b557f13d56892dc36b3ff9bd41e2f3b26ab998ca78ff08905c59b"
    assert load_model("default-1").sha256 == released
    assert bundled(released).name == "default-1"
    assert bundled(load_model("default").sha256).name == list(BUNDLED)[-1]
    assert bundled("0" * 64) is None
