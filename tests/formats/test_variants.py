"""Makers' tables as labs really have them: half empty, converted by a script, or logged by one."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import exports
from support.exports import SCREEN
from support.recordings import wander

from streamgaze import StreamgazeError, read
from streamgaze.paths import claim

TIME, SAMPLES = wander(300)
SAMPLES[100:130] = np.nan
X, Y, PUPIL = SAMPLES.T[:3]
LOST = np.isnan(X)


@pytest.fixture
def load(tmp_path):
    def load(table, /, **options):
        text = table if isinstance(table, str) else pd.DataFrame(table).to_csv(index=False)
        (tmp_path / "a.csv").write_text(text)
        return read(tmp_path / "a.csv", **options)

    return load


def assert_scanpath(gaze):
    assert_allclose(gaze.time - gaze.time[0], TIME - TIME[0], atol=1e-6)
    assert_allclose(gaze.samples[:, :2], SAMPLES[:, :2], atol=1e-3)


def test_empty_columns_of_each_eye_give_way_to_the_combined_point(load):
    unused = {f"{eye}POG{part}": 0 for eye in "LR" for part in "XYV"}
    assert_scanpath(load(exports.gazepoint(TIME, SAMPLES).assign(**unused), **SCREEN))
    table = exports.begaze(TIME, SAMPLES)
    for axis in "XY":
        name = f"Point of Regard {{}} {axis} [px]".format
        table[name("Binocular")] = table[name("Left")]
        table[[name("Left"), name("Right")]] = "-"
    assert_scanpath(load(table, **SCREEN))


def test_a_makers_columns_that_a_script_converted_are_refused(load):
    table = exports.e_prime(TIME, SAMPLES)
    table[table.filter(like="GazePos").columns] *= 1000
    with pytest.raises(StreamgazeError, match=r"gaze moves.*--columns"):
        load(table, **SCREEN)


def test_a_clock_that_is_stuck_or_coarse_gives_way_to_the_next(load):
    table = exports.e_prime(TIME, SAMPLES).assign(TETTime="1.36E+12", RTTime=TIME * 1e3)
    assert_scanpath(load(table, **SCREEN))
    table = exports.vive(TIME, SAMPLES)
    table["time(100ns)"] = table["time(100ns)"] // 156250 * 156250  # Windows' own tick
    assert_scanpath(load(table))


def test_a_time_of_day_serves_where_no_other_clock_was_exported(load):
    table = exports.begaze(TIME, SAMPLES).drop(columns="RecordingTime [ms]")
    table["Time of Day [h:m:s:ms]"] = pd.to_datetime(TIME, unit="s").round("ms").strftime("%X:%f")
    table["Time of Day [h:m:s:ms]"] = table["Time of Day [h:m:s:ms]"].str[:-3]
    assert_scanpath(load(table, **SCREEN))


@pytest.mark.parametrize(("scale", "unit"), [(1, "s"), (1e3, "ms")])
def test_a_makers_clock_that_a_script_converted_is_read_and_announced(load, scale, unit):
    gaze = load(exports.tobii_sdk(TIME, SAMPLES).assign(system_time_stamp=TIME * scale), **SCREEN)
    assert_scanpath(gaze)
    assert f"read as {unit}," in gaze.warnings[0]


def test_a_vives_validity_may_be_a_plain_flag(load):
    flag = (~LOST).astype(int)
    assert_scanpath(load(exports.vive(TIME, SAMPLES).assign(eye_valid_L=flag, eye_valid_R=flag)))


@pytest.mark.parametrize("writer", [exports.varjo_unity, exports.tobii_sdk])
def test_vectors_need_no_quotes_among_commas(load, writer):
    assert_scanpath(load(writer(TIME, SAMPLES).to_csv(index=False).replace('"', ""), **SCREEN))


def test_directions_that_unity_rounded_to_one_decimal_are_refused(load):
    with pytest.raises(StreamgazeError, match="one decimal"):
        load(exports.vive(TIME, SAMPLES).round(1))


def test_a_script_that_uses_tobii_studios_names_may_use_any_unit(load):
    table = {"TimeStamp": TIME * 1e3, "ValidityLeft": (~LOST).astype(int)}
    table["GazePointXLeft"], table["GazePointYLeft"] = exports.centimetres(X, Y) / 30
    with pytest.raises(StreamgazeError, match="--unit"):
        load(table, **SCREEN)
    assert_scanpath(load(table, unit="height", **SCREEN))
    table["GazePointXLeft"], table["GazePointYLeft"] = exports.pixels(X, Y, -1)
    assert_scanpath(load(table, **SCREEN))


def test_a_point_in_space_is_not_taken_for_degrees(load):
    point = 20 * exports.vector(X, Y)
    for columns in (dict(zip("xyz", point)), {"gaze": exports.cells(point)}):
        with pytest.raises(StreamgazeError, match="point in space"):
            load({"time": TIME} | columns)
    assert_scanpath(load({"time": TIME, "x": X, "y": Y, "z": 0}))


def test_angles_from_0_to_360_are_signed(load):
    assert_scanpath(load({"time": TIME, "x": X % 360, "y": Y % 360}, unit="deg"))


def test_a_position_that_is_held_while_the_pupil_is_0_is_lost(load):
    held = pd.DataFrame({"time": TIME, "x": X, "y": Y}).ffill()
    assert_scanpath(load(held.assign(pupil=np.nan_to_num(PUPIL))))
    assert np.isfinite(load(held.assign(pupil=0)).samples[:, 0]).all()


def test_units_count_in_a_second_header_row_too(load):
    rows = pd.DataFrame([TIME, *exports.centimetres(X, Y)]).T.to_csv(index=False, header=False)
    assert_scanpath(load(f"time,x,y\ns,cm,cm\n{rows}", origin="centre", distance="60cm"))
    with pytest.raises(StreamgazeError, match="is in 'in'"):
        load(f"time,x,y\n[s],[in],[in]\n{rows}")


@pytest.mark.parametrize("name", ["subject_nr", "pid", "RECORDING_SESSION_LABEL"])
def test_people_are_told_apart_by_the_usual_columns(load, name):
    with pytest.raises(StreamgazeError, match="--stream: '7', '8'"):
        load({name: np.repeat([7, 8], 150), "time": TIME, "x": X, "y": Y})


def test_rows_for_each_eye_in_turn_are_not_one_signal(load):
    table = {"time": TIME, "eye": np.tile(["L", "R"], 150), "x": X, "y": Y}
    with pytest.raises(StreamgazeError, match="--stream: 'L', 'R'"):
        load(table)
    assert_array_equal(load(table, stream="R").time, TIME[1::2])


def test_json_lines_are_named_as_such(load):
    with pytest.raises(StreamgazeError, match="JSON"):
        load(exports.tobii_sdk(TIME, SAMPLES).to_json(orient="records", lines=True))


@pytest.fixture
def bids(tmp_path):
    def bids(time, y=Y, **fields):
        about = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "SamplingFrequency": 200}
        about |= {
            "ScreenSize": [0.53, 0.3],
            "ScreenResolution": [1920, 1080],
            "ScreenDistance": 0.6,
        }
        (tmp_path / "a_physio.json").write_text(json.dumps(about | fields))
        table = pd.DataFrame([time, *exports.pixels(X, y)]).T
        text = table.to_csv(sep="\t", header=False, index=False, na_rep="n/a")
        (tmp_path / "a_physio.tsv.gz").write_bytes(gzip.compress(text.encode()))
        return read(tmp_path / "a_physio.tsv.gz")

    return bids


def test_the_rate_in_a_bids_sidecar_tells_what_its_timestamps_count(bids):
    assert_scanpath(bids(TIME * 1e3, timestamp={"Units": "s"}))
    assert_scanpath(bids(np.arange(500, 800)))


def test_the_origin_in_a_bids_sidecar_is_followed_or_refused(bids):
    assert_scanpath(bids(TIME, -Y, EnvironmentCoordinates="bottom-left"))
    with pytest.raises(StreamgazeError, match="origin is top-right"):
        bids(TIME, StimulusPresentation={"ScreenOrigin": ["top", "right"]})


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("events.csv", "recording id,timestamp [ns],name,type"),
        ("annotations.csv", "index,timestamp,label,duration"),
        ("sub-1_task-a_events.tsv", "onset\tduration"),
    ],
)
def test_no_result_replaces_the_markers_beside_a_recording(tmp_path, name, header):
    (tmp_path / "sub-1_task-a_recording-eye1_physio.tsv.gz").touch()
    (tmp_path / name).write_text(f"{header}\n")
    with pytest.raises(StreamgazeError, match="never replaced"):
        claim(tmp_path / name, force=True)
