"""Tables that could pass for something else: each is read right, or refused with its remedy."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import exports
from support import recordings as built
from support.exports import SCREEN

from streamgaze import StreamgazeError, read, simulate

TIME, SAMPLES = built.wander(1200)
X, Y = SAMPLES.T[:2]
BLINK = np.arange(1200) % 300 >= 270
GAZE = {"time": TIME, "x": X, "y": Y}


@pytest.fixture
def load(tmp_path):
    def load(table, above="", /, **options):
        (tmp_path / "a.csv").write_text(above + pd.DataFrame(table).to_csv(index=False))
        return read(tmp_path / "a.csv", **options)

    return load


def two_people(table, name, values=(7, 8)):
    return pd.concat([pd.DataFrame(table).assign(**{name: value}) for value in values])


@pytest.mark.parametrize(
    "name", ["ID", "user", "User Name", "subj", "pid", "person_id", "observer", "VP", "ppn", "name"]
)
def test_people_under_any_usual_heading_are_listed_and_chosen(load, name):
    with pytest.raises(StreamgazeError, match=f"'{name}'.*--stream: '7', '8'"):
        load(two_people(GAZE, name))
    assert_array_equal(load(two_people(GAZE, name), stream="8").time, TIME)


def test_people_are_known_by_their_codes_or_named_by_the_user(load):
    with pytest.raises(StreamgazeError, match="--stream: 'P01', 'P02'"):
        load(two_people(GAZE, "wer", ["P01", "P02"]))
    assert len(load(two_people(GAZE, "wer"), columns="participant=wer", stream="7").time) == 1200
    assert len(load(two_people(GAZE, "user"), columns="participant=none").time) == 2400


@pytest.mark.parametrize("name", ["ID", "seat"])
def test_people_whose_rows_take_turns_are_not_one_signal(load, name):
    other = pd.DataFrame({"time": TIME, "x": Y + 3, "y": X, name: "b"})
    table = pd.concat([pd.DataFrame(GAZE | {name: "a"}), other]).sort_index(kind="stable")
    with pytest.raises(StreamgazeError, match="--stream: 'a', 'b'"):
        load(table)
    assert_array_equal(load(table, stream="b").samples[:, 0], Y + 3)


@pytest.mark.parametrize(
    "table",
    [
        exports.varjo(TIME, SAMPLES),
        exports.gazepoint(TIME, SAMPLES),
        pd.read_csv(io.StringIO(built.neon_text(TIME, SAMPLES))),
        pd.DataFrame({"timestamp": TIME, "confidence": 1, "norm_pos_x": X / 40, "norm_pos_y": 0.5}),
    ],
    ids=["Varjo", "Gazepoint", "Neon", "Pupil Core"],
)
def test_a_makers_tables_that_a_script_joined_are_told_apart(load, table):
    with pytest.raises(StreamgazeError, match="--stream: '7', '8'"):
        load(two_people(table, "subject"), **SCREEN)
    chosen = load(two_people(table, "subject"), stream="8", **SCREEN)
    assert_array_equal(chosen.samples, load(table, **SCREEN).samples)


@pytest.mark.parametrize(
    "column", [{"ID": np.arange(1200)}, {"id": np.arange(1200) // 80}, {"odd": [0, 1] * 600}]
)
def test_numbers_of_rows_or_of_fixations_are_no_people(load, column):
    assert_array_equal(load(GAZE | column).time, TIME)


def test_a_person_who_joins_later_under_an_id_is_told_apart(load):
    other = pd.DataFrame({"time": TIME + 0.002, "x": Y, "y": X, "ID": 2})[200:]
    with pytest.raises(StreamgazeError, match="--stream: '1', '2'"):
        load(pd.concat([pd.DataFrame(GAZE | {"ID": 1}), other]).sort_values("time"))


def test_minutes_may_be_stated_below_the_header(tmp_path):
    rows = pd.DataFrame([TIME / 60, X, Y]).T.to_csv(index=False, header=False)
    (tmp_path / "a.csv").write_text(f"time,x,y\nmin,deg,deg\n{rows}")
    assert_allclose(read(tmp_path / "a.csv").time, TIME)


def test_trials_that_each_start_the_clock_anew_are_one_recording(load):
    assert len(load(two_people(GAZE, "trial")).time) == 2400


def simulated(rate):
    gaze = simulate(30, rate, seed=2)
    return gaze.time, {"x": gaze.samples[:, 0], "y": gaze.samples[:, 1]}


@pytest.mark.parametrize(
    ("rate", "first", "step"), [(60, 0, 1), (60, 5120, 1), (250, 77, 1), (500, 77, 1), (60, 9, 2)]
)
def test_a_counter_is_no_clock_until_its_rate_is_given(load, rate, first, step):
    time, gaze = simulated(rate)
    table = gaze | {"time": first + step * np.arange(len(time))}
    with pytest.raises(StreamgazeError, match=r"count.*--time-unit \d+Hz"):
        load(table)
    assert_allclose(np.diff(load(table, time_unit=f"{rate * step}Hz").time), 1 / rate)


@pytest.mark.parametrize("rate", [15, 20, 30, 100 / 3, 60, 120, 250])
def test_minutes_are_not_taken_for_seconds(load, rate):
    time, gaze = simulated(rate)
    with pytest.raises(StreamgazeError, match="--time-unit"):
        load(gaze | {"time": time / 60})
    assert_allclose(load(gaze | {"time": time / 60}, time_unit="min").time, time)
    assert_allclose(load(gaze | {"Time (min)": time / 60}).time, time)


@pytest.mark.parametrize(("rate", "scale"), [(1000, 1e3), (500, 1e3), (1200, 1), (2000, 1)])
def test_a_fast_tracker_needs_no_time_unit(load, rate, scale):
    time, gaze = simulated(rate)
    assert_allclose(load(gaze | {"time": ((time + 50) * scale).round(7)}).time, time + 50)


@pytest.mark.parametrize("top", [1, 10, 100, 255, 1000])
@pytest.mark.parametrize("name", ["confidence", "Confidence score", "mapped"])
def test_a_confidence_counts_on_any_scale(load, top, name):
    levels = np.where(BLINK, 0.15, np.random.default_rng(0).uniform(0.7, 1, 1200)) * top
    levels[:5] = 0.15 * top
    gaze = load(GAZE | {name: levels}, columns="confidence=mapped" if name == "mapped" else None)
    assert_array_equal(np.isnan(gaze.samples[:, 0]), levels < top / 2)


def test_a_scale_that_is_mapped_as_valid_counts_too(load):
    gaze = load(GAZE | {"q": np.where(BLINK, 20, 240)}, columns="valid=q")
    assert_array_equal(np.isnan(gaze.samples[:, 0]), BLINK)


def test_a_code_among_confidences_does_not_set_their_scale(load):
    gaze = load(GAZE | {"confidence": np.where(BLINK, 255, 0.9)})
    assert_array_equal(np.isnan(gaze.samples[:, 0]), BLINK)


JUNK = np.random.default_rng(1).uniform(-20, 20, 1200)


@pytest.mark.parametrize(
    "in_blinks",
    [JUNK, np.repeat(X[269::300], 300), np.where(np.arange(1200) % 30, np.nan, X), X],
    ids=["junk", "the last position", "mostly nothing", "gaze"],
)
@pytest.mark.parametrize("bad", [1, 2])
def test_a_flag_in_which_0_is_good_is_refused_until_it_is_mapped(load, in_blinks, bad):
    table = {"time": TIME, "x": np.where(BLINK, in_blinks, X), "y": Y.round()}
    table["validity"] = BLINK * bad
    with pytest.raises(StreamgazeError, match="--columns lost=validity"):
        load(table)
    gaze = load(table, columns="lost=validity")
    assert_array_equal(gaze.samples[:, 0], np.where(BLINK, np.nan, X))


def test_a_flag_for_lost_in_which_1_is_good_is_refused_too(load):
    with pytest.raises(StreamgazeError, match="--columns valid=missing"):
        load(GAZE | {"missing": 1 - BLINK})


@pytest.mark.parametrize(
    "table",
    [
        GAZE | {"valid": np.arange(1200) >= 900},
        {"time": TIME, "x": np.where(BLINK, X, JUNK), "y": Y, "valid": BLINK},
        {"time": TIME, "x": np.where(BLINK, X, 0), "y": np.where(BLINK, Y, 0), "valid": BLINK},
    ],
    ids=["late", "junk while lost", "zeros while lost"],
)
def test_poor_tracking_is_no_inverted_flag(load, table):
    assert_array_equal(~np.isnan(load(table).samples[:, 0]), table["valid"])


@pytest.mark.parametrize(
    ("above", "unit"),
    [("# Origin: bottom left\n", ""), ("origin = lower-left corner\n", ""), ("", " (bottom left)")],
)
def test_an_origin_that_the_file_states_is_followed(load, above, unit):
    x, y = exports.pixels(X, -Y)
    table = {"time": TIME, "gx" + unit: x, "gy" + unit: y}
    options = SCREEN | {"columns": f"x=gx{unit},y=gy{unit}"}
    assert_allclose(load(table, above, **options).samples[:, 1], Y, atol=1e-3)
    assert_allclose(load(table, above, origin="top-left", **options).samples[:, 1], -Y, atol=1e-3)


def test_lengths_from_a_stated_centre_are_not_taken_for_degrees(load):
    table = {"time": TIME, **dict(zip("xy", exports.centimetres(X, Y)))}
    with pytest.raises(StreamgazeError, match="--unit"):
        load(table, "# origin: screen center\n", **SCREEN)
    gaze = load(table, "# origin: screen center\n# units: cm\n", **SCREEN)
    assert_allclose(gaze.samples[:, :2], SAMPLES[:, :2], atol=1e-3)


@pytest.mark.parametrize("mark", ".,")
def test_varjos_first_unity_logger_writes_vectors_without_brackets(tmp_path, mark):
    samples = np.where(BLINK[::-1, None], np.nan, SAMPLES)
    text = exports.varjo_unity(TIME, samples).to_csv(index=False, sep=";")
    (tmp_path / "a.csv").write_text(text.replace("(", "").replace(")", "").replace(".", mark))
    assert_allclose(read(tmp_path / "a.csv").samples, samples, atol=1e-3)


def test_e_prime_3_may_hold_only_the_point_of_both_eyes(load):
    point = exports.fractions(np.where(BLINK, np.nan, X), np.where(BLINK, np.nan, Y), -1)
    table = {f"GazePointPositionDisplay{axis}": values for axis, values in zip("XY", point)}
    gaze = load(table | {"RTTime": exports.whole(TIME, 1e3)}, **SCREEN)
    assert_allclose(gaze.samples[:, 0], np.where(BLINK, np.nan, X), atol=1e-3)
