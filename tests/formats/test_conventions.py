"""One scanpath in any convention gives the clean result, or a refusal that names the option."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.exports import SCREEN, centimetres, vector
from support.recordings import table_text, wander

import streamgaze
from streamgaze import Gaze, StreamgazeError, read
from streamgaze.formats import write_table

SIZES = {
    "px": (1920, 1080),
    "fraction": (1, 1),
    "mm": (530, 300),
    "cm": (53, 30),
    "norm": (2, 2),
    "height": (53 / 30, 1),
}
CONVENTIONS = [
    *itertools.product(["px", "fraction", "mm", "cm"], ["top-left", "bottom-left", "centre"]),
    *((unit, None) for unit in ("deg", "rad", "norm", "height", "direction")),
]
CODES = [np.nan, 0, -1, -999, -32768, "fixed"]
FLAGS = {
    None: None,
    "valid": (1, 0),
    "is_valid": (True, False),
    "validity": (0, 4),
    "confidence": (0.93, 0.1),
}
START = pd.Timestamp("2026-03-04 18:22:52")
CLOCKS = {
    "s": lambda time: time,
    "ms": lambda time: (time * 1e3).round().astype(int),
    "us": lambda time: (time * 1e6).round().astype(int),
    "ns": lambda time: (time * 1e9).round().astype(int) + 17 * 10**17,
    "iso": lambda time: dated(time, "%Y-%m-%dT%H:%M:%S.%f+02:00"),
    "compact": lambda time: dated(time, "%Y%m%d_%H%M%S%f").str[:-3],
    "clock": lambda time: dated(time, "%H:%M:%S.%f"),
}
SEPARATORS = [(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]
TIME, SAMPLES = wander(300)


def dated(time, form):
    return (START + pd.to_timedelta((time * 1e3).round(), "ms")).strftime(form)


def positions(x, y, unit, origin):
    if unit in ("deg", "rad", "direction"):
        return {"deg": np.array([x, y]), "rad": np.radians([x, y]), "direction": vector(x, y)}[unit]
    shares = centimetres(x, y) / [[53], [-30 if origin == "top-left" else 30]]
    return (shares + 0.5 * (origin in ("top-left", "bottom-left"))) * np.c_[[*SIZES[unit]]]


@pytest.fixture(scope="module")
def scanpath():
    """Twelve simulated seconds at 100 Hz, whose attention turns halfway."""
    gaze = streamgaze.simulate(120, 100, seed=3)
    turn = np.flatnonzero(gaze.labels[1:] != gaze.labels[:-1])[0]
    samples = np.full((1200, 6), np.nan)
    samples[:, :2] = gaze.samples[turn - 600 : turn + 600, :2]
    assert np.isnan(samples[:, 0]).any()
    return np.arange(1200) / 100, samples


def answers(gaze):
    rows = streamgaze.Predictor("default").push(gaze.time - gaze.time[0], gaze.samples)
    return [row.probabilities["internal"] for row in rows]


def write(path, scanpath, convention, code, flag, clock, separator, told):
    """Returns the options that say what the header does not."""
    (time, samples), (unit, origin) = scanpath, convention
    lost = np.isnan(samples[:, 0])
    values = positions(*samples.T[:2], unit, origin).round(7)
    values[:, lost] = np.c_[[-7.25, 3.5, 1][: len(values)]] if code == "fixed" else code
    names = [axis + f" [{unit}]" * (told == "header") for axis in "xy"]
    names = ["direction_x", "direction_y", "direction_z"] if unit == "direction" else names
    table = pd.DataFrame({"time": CLOCKS[clock](time), **dict(zip(names, values))})
    if flag:
        table[flag] = np.where(lost, *FLAGS[flag][::-1])
    table.to_csv(path, index=False, sep=separator[0], decimal=separator[1])
    options = {"unit": unit} if told == "option" and unit != "direction" else {}
    # Nothing in the values tells the bottom corner from the top, or centimetres from degrees.
    unseen = origin == "bottom-left" or (convention == ("cm", "centre") and told == "nothing")
    return options | ({"origin": origin} if told == "option" or unseen else {})


def combinations(every):
    """Every ``every``-th of all combinations, in a seeded order."""
    ways = [CONVENTIONS, CODES, FLAGS, CLOCKS, SEPARATORS, ["nothing", "header", "option"]]
    everything = list(itertools.product(*ways))
    return [everything[n] for n in np.random.default_rng(0).permutation(len(everything))[::every]]


def outcome(path, scanpath, combination):
    """The gaze, once it is seen to be the scanpath; None for a refusal that names an option."""
    options = write(path, scanpath, *combination)
    try:
        gaze = read(path, **SCREEN, **options)
    except StreamgazeError as error:
        assert combination[-1] != "option", (combination, error)
        assert "--unit" in str(error) or "--origin" in str(error), (combination, error)
        return None
    assert_allclose(gaze.time - gaze.time[0], scanpath[0], atol=1e-5, err_msg=str(combination))
    assert_allclose(gaze.samples, scanpath[1], atol=1e-3, err_msg=str(combination))
    return gaze


def test_no_convention_gives_another_answer(tmp_path, scanpath):
    (tmp_path / "clean.csv").write_text(table_text(*scanpath))
    clean = read(tmp_path / "clean.csv")
    assert_allclose(clean.samples, scanpath[1])
    found = [outcome(tmp_path / "a.csv", scanpath, one) for one in combinations(200)]
    accepted, expected = [gaze for gaze in found if gaze], answers(clean)
    assert len(found) > len(accepted) > len(found) / 2
    assert np.ptp(expected) > 0.2
    for gaze in accepted[::20]:
        assert_allclose(answers(gaze), expected, atol=0.02)


@pytest.fixture
def table(tmp_path):
    def table(columns, /, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
        return read(tmp_path / "a.csv", **options)

    return table


def test_lost_as_zeros_with_no_pupil_is_lost_in_degrees_too(table):
    rows = SAMPLES[:, :3].copy()
    rows[50:80] = 0
    gaze = table({"time": TIME, **dict(zip(["x", "y", "pupil"], rows.T))})
    assert_array_equal(np.flatnonzero(np.isnan(gaze.samples[:, :3]).all(axis=1)), np.r_[50:80])
    assert "the code 0, 0 (30)" in gaze.read_as["lost"]


def test_a_unit_in_the_middle_of_a_mapped_name_counts(table):
    x, y = np.radians(SAMPLES.T[:2])
    gaze = table({"t": TIME, "a_rads_b": x, "c_rads_d": y}, columns="x=a_rads_b,y=c_rads_d")
    assert_allclose(gaze.samples[:, :2], SAMPLES[:, :2])


def test_each_eyes_direction_and_flag_are_mapped(table):
    parts = np.r_[vector(*SAMPLES.T[:2]), vector(*SAMPLES.T[3:5]), [np.arange(300) >= 30]]
    roles = [f"{eye}_d{axis}" for eye in ("left", "right") for axis in "xyz"] + ["right_valid"]
    mapping = {role: f"c{number}" for number, role in enumerate(roles)}
    gaze = table({"t": TIME, **dict(zip(mapping.values(), parts))}, columns=mapping)
    assert_allclose(gaze.samples[:, :2], SAMPLES[:, :2], atol=1e-3)
    assert_allclose(gaze.samples[:, 3], np.r_[[np.nan] * 30, SAMPLES[30:, 3]], atol=1e-3)


def test_a_flag_that_leaves_nothing_is_named_and_can_be_left_out(table):
    columns = {"time": TIME, "x": SAMPLES[:, 0], "y": SAMPLES[:, 1], "validity": 0}
    with pytest.raises(StreamgazeError, match=r"'validity'.*valid=none"):
        table(columns)
    assert_array_equal(table(columns, columns="valid=none").samples[:, 0], SAMPLES[:, 0])


@pytest.mark.parametrize(
    "form",
    ["%Y%m%d_%H%M%S%f", "%Y/%m/%d %H:%M:%S,%f", "%d.%m.%Y %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p"],
)
def test_dates_and_times_are_read_across_midnight(table, form):
    stamps = dated(TIME - 100 + 5 * 3600 + 37 * 60 + 7, form)
    gaze = table({"time": stamps, "x": SAMPLES[:, 0], "y": SAMPLES[:, 1]})
    assert_allclose(gaze.time - gaze.time[0], TIME - 100, atol=1e-6)


def test_a_date_with_a_zone_is_unix_time(table):
    stamps = ["2017-10-04T18:22:28.807+02:00", "2017-10-04T16:22:28.817Z"]
    gaze = table({"time": stamps, "x [deg]": [1, 1.1], "y [deg]": 2})
    assert_allclose(gaze.time, [1507134148.807, 1507134148.817], rtol=0, atol=1e-6)


def test_a_clock_face_written_as_one_number_does_not_skip_at_the_minute(table):
    stamps = dated(TIME - 93, "%H%M%S%f").str[:-3].astype(int)
    gaze = table({"time": stamps, "x": SAMPLES[:, 0], "y": SAMPLES[:, 1]})
    assert_allclose(np.diff(gaze.time), 0.005, atol=1e-9)


def test_an_inferred_time_unit_is_announced(table):
    gaze = table({"time": TIME * 1e3, "x": SAMPLES[:, 0], "y": SAMPLES[:, 1]})
    assert_allclose(gaze.time, TIME)
    assert "read as ms" in gaze.warnings[0]


@pytest.mark.parametrize("separator", [",", "."])
@pytest.mark.parametrize("offset", [960, 1500])
def test_thousands_separators_are_never_decimal_marks(table, separator, offset):
    x, y = (SAMPLES.T[:2] * 40 + [[offset], [540]]).round().astype(int)
    columns = {
        "time": np.arange(300) * 3,
        "x": [f"{n:,}".replace(",", separator) for n in x],
        "y": y,
    }
    with pytest.raises(StreamgazeError, match="thousands separator"):
        table(columns, **SCREEN)


def test_pixels_with_decimals_are_not_taken_for_thousands(table):
    x, y = (SAMPLES.T[:2] * 40 + [[960], [540]]).round(1)
    x[:20], x[100:130] = 4.5 + np.arange(20) / 10, -1
    assert len(table({"time": TIME, "x": x, "y": y}, **SCREEN).time) == 300


def test_cells_that_hold_a_pair_are_read(table):
    pairs = [f"({x}, {y})" for x, y in SAMPLES[:, :2]]
    assert_array_equal(table({"time": TIME, "gaze": pairs}).samples[:, :2], SAMPLES[:, :2])
    mapped = table({"time": TIME, "where": pairs}, columns="x=where_x,y=where_y")
    assert_array_equal(mapped.samples[:, :2], SAMPLES[:, :2])


@pytest.mark.parametrize(
    "change",
    [
        lambda header, rows: "\ufeff" + rows,
        lambda header, rows: f"# made by our lab\n# {header}\n{rows}",
        lambda header, rows: f"# t gx gy\n{rows}",
        lambda header, rows: f"{header}\n{rows}Total,1,2,3,4,5,6\n",
        lambda header, rows: rows.replace(f",{SAMPLES[7, 5]}\n", ",1.#INF\n"),
        lambda header, rows: rows.replace(f",{SAMPLES[7, 5]}\n", ",-nan(ind)\n"),
    ],
    ids=["a BOM", "a commented header", "a comment", "totals", "infinity", "no number"],
)
def test_a_table_mapped_by_number_is_read_from_its_first_row_to_its_last(tmp_path, change):
    (tmp_path / "a.csv").write_text(change(*table_text(TIME, SAMPLES).split("\n", 1)), "utf-8")
    gaze = read(tmp_path / "a.csv", columns="time=0,x=1,y=2,pupil=6")
    assert_array_equal(gaze.time, TIME)
    assert_array_equal(gaze.samples[:, :2], SAMPLES[:, :2])


def test_a_pair_that_is_longer_than_those_at_the_top_is_read_whole(table):
    pairs = [f"({x}, {y})" for x, y in SAMPLES[:, :2]]
    pairs[290] = f"({SAMPLES[290, 0]:.40f}, {SAMPLES[290, 1]:.12f})"
    assert_allclose(table({"time": TIME, "gaze": pairs}).samples[:, :2], SAMPLES[:, :2])


def test_a_line_break_within_a_pair_moves_no_row(table):
    pairs = [f"({x}, {y})" for x, y in SAMPLES[:, :2]]
    pairs[90] = pairs[90].replace(" ", "\r\n")
    assert_array_equal(table({"time": TIME, "gaze": pairs}).samples[:, :2], SAMPLES[:, :2])


def test_several_people_in_a_plain_table_are_not_joined(table):
    columns = {"participant": np.repeat([7, 8], 150), "time": TIME, "x": SAMPLES[:, 0], "y": 3.5}
    with pytest.raises(StreamgazeError, match="--stream: '7', '8'"):
        table(columns)
    assert_array_equal(table(columns, stream="8").time, TIME[150:])


def test_the_limit_on_text_above_a_header_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("a note, and more\n" * 300 + table_text(TIME, SAMPLES))
    with pytest.raises(StreamgazeError, match="first 200 lines"):
        read(tmp_path / "a.csv")


def test_our_own_table_of_a_steady_fixation_is_read_back(tmp_path):
    steady = SAMPLES * [0.05, 0.05, 1, 0.05, 0.05, 1]
    write_table(Gaze(TIME, steady), tmp_path / "a.csv")
    assert_allclose(read(tmp_path / "a.csv").samples, steady)
