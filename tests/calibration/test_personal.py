import numpy as np
import pytest
from click.testing import CliRunner

from streamgaze import Marker, Predictor, formats, load_model, simulate
from streamgaze.cli import cli
from streamgaze.training.personal.blocks import (
    Block,
    BlockWindows,
    cut,
    labelled_blocks,
    read_windows,
)
from streamgaze.training.personal.fitting import fit_personal
from streamgaze.training.personal.head import fit_head
from streamgaze.training.personal.scoring import held_out, score

PUPILS, RIGHT_EYE = [2, 5], [3, 4, 5]


def pupil_only(seconds=240, seed=0):
    """The eyes move alike under both labels; only the pupil tells them apart."""
    gaze = simulate(seconds, 60, seed=seed, state="external")
    internal = gaze.time // 12 % 2 == 1
    gaze.labels = np.where(internal, "internal", "external").astype(object)
    gaze.samples[:, PUPILS] += 0.5 * internal[:, None]
    return gaze


def calibrate(*arguments):
    return CliRunner().invoke(cli, ["calibrate", *map(str, arguments)])


def noise(random, blocks=18):
    """Each block has features of its own, which say nothing of its label."""
    block = np.repeat(np.arange(blocks), 8)
    features = random.normal(size=(blocks, 30))[block] + random.normal(0, 0.2, (len(block), 30))
    return BlockWindows(random.normal(size=blocks)[block], features, block % 2 == 1, block)


def test_a_file_gives_a_model_that_holds_on_new_gaze_and_knows_its_owner(tmp_path, caplog):
    formats.write_table(pupil_only(), tmp_path / "Zoë.csv")
    out = tmp_path / "own.safetensors"
    result = calibrate(tmp_path / "Zoë.csv", "--out", out)
    assert "from eye movements, pupil, vergence" in result.output
    assert result.stdout.startswith("Use this model.")
    model = load_model(out)
    assert model.participant == "Zoë"
    assert model.scores["held_out_blocks"]["8"]["blocks"] == 20

    later = pupil_only(96, seed=1)
    predictions = Predictor(model, 3, participant="Zoë").push(later.time, later.samples)
    within = [p for p in predictions if p.elapsed % 12 >= 3]
    assert np.mean([p.label == later.labels[int(p.elapsed * 60)] for p in within]) > 0.9
    assert "personal model" not in caplog.text
    Predictor(model, participant="Max")
    assert "personal model of Zoë" in caplog.text
    assert "exists" in calibrate(tmp_path / "Zoë.csv", "--out", out).output


def test_the_saved_network_gives_the_log_odds_that_were_fitted():
    blocks, base = labelled_blocks(pupil_only(96)), load_model()
    model = fit_personal(blocks, "A").model
    names = model.recipe.inputs.features[len(base.recipe.inputs.features) :]
    rows = read_windows(blocks, cut(blocks, base, 8), base, names)
    expected = fit_head(rows, [len(base.recipe.inputs.features), 4, 3]).log_odds(rows)
    found = read_windows(blocks, cut(blocks, model, 8), model, ()).log_odds
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_other_light_is_noticed_and_any_scene_ignores_it():
    blocks, later = labelled_blocks(pupil_only(96)), pupil_only(24, seed=1)
    darker = later.samples + np.isin(range(6), PUPILS) * 2.0

    def run(model, samples):
        predictor = Predictor(model, 8, participant="A")
        odds = [p.probabilities["internal"] for p in predictor.push(later.time, samples)]
        return odds, predictor.unfamiliar

    model = fit_personal(blocks, "A").model
    assert (run(model, later.samples)[1], run(model, darker)[1]) == (False, True)
    model = fit_personal(blocks, "A", any_scene=True).model
    np.testing.assert_allclose(run(model, darker)[0], run(model, later.samples)[0], atol=1e-3)


@pytest.mark.parametrize(
    ("lacking", "extras"), [(PUPILS, ["vergence"]), (RIGHT_EYE, ["pupil"]), ([2, 3, 4, 5], [])]
)
def test_it_relies_only_on_what_the_tracker_gives(lacking, extras):
    gaze = simulate(60, 60, block=12)
    gaze.samples[:, lacking] = np.nan
    calibration = fit_personal(labelled_blocks(gaze), "A")
    assert calibration.extras == extras
    predictions = Predictor(calibration.model, participant="A").push(gaze.time, gaze.samples)
    assert np.mean([prediction.status == "ok" for prediction in predictions]) > 0.95


def test_labels_that_mean_nothing_are_seldom_called_better():
    """Were windows of one block on both sides of a split, nearly all would be."""
    random = np.random.default_rng(0)
    scores = [score(rows, held_out(rows, [30]), 1) for rows in (noise(random) for _ in range(100))]
    assert 0.45 < np.mean([own.personal for own in scores]) < 0.55
    assert sum(not own.beats_chance for own in scores) >= 93


def test_a_default_that_is_already_right_is_recommended():
    rows = noise(np.random.default_rng(0))
    rows.log_odds[:] = np.where(rows.internal, 4, -4)
    result = score(rows, held_out(rows, [30]), 1)
    assert (result.beats_chance, result.beats_default) == (True, False)


def test_blocks_too_short_for_a_window_leave_that_window_out():
    blocks = labelled_blocks(simulate(48, 60, block=6))
    lost = Block("internal", blocks[0].time, blocks[0].samples * np.nan)
    calibration = fit_personal([*blocks, lost], "A")
    assert calibration.model.recipe.windows == (3,)
    assert (calibration.scores[3].blocks, round(calibration.scores[3].answered, 1)) == (8, 0.9)


@pytest.mark.parametrize(
    ("seconds", "labels", "message"),
    [(24, None, "needs 2 external and 2 internal"), (60, "rest", "(it has: rest)")],
)
def test_an_unfit_recording_is_explained(tmp_path, seconds, labels, message):
    gaze = pupil_only(seconds)
    if labels:
        gaze.labels[:] = labels
    gaze.markers = [Marker(0, "start")]
    formats.write_table(gaze, tmp_path / "a.csv")
    result = calibrate(tmp_path / "a.csv", "--out", tmp_path / "a.safetensors")
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "a.safetensors").exists()


def test_the_model_never_replaces_the_recording(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("kept")
    assert calibrate(file, "--out", file, "--force").exit_code == 1
    assert (
        "exists" in calibrate("lsl://", "--record", file, "--out", tmp_path / "m", "--force").output
    )
    assert file.read_text() == "kept"
