"""Each maker's table gives the scanpath that was written into it, with no mapping."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import exports
from support import recordings as built
from support.exports import SCREEN, WRITERS

from streamgaze import StreamgazeError, read
from streamgaze.formats import eyelink, is_recording, pieces

TIME, SAMPLES = built.wander(300)
SAMPLES[100:130] = np.nan
ONE_POINT = (exports.hololens, exports.gazepoint, exports.cloud_surface)


@pytest.fixture
def save(tmp_path):
    def save(table, name="export.txt", above="", **options):
        text = table if isinstance(table, str) else above + table.to_csv(index=False, **options)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)
@pytest.mark.parametrize("saved", ["as written", "gzipped with decimal commas"])
def test_each_export_gives_the_scanpath(save, monkeypatch, writer, saved):
    table = writer(TIME, SAMPLES)
    if saved == "as written":
        path = save(table, sep=WRITERS[writer])
    else:
        monkeypatch.setattr(pieces, "PIECE_BYTES", (9000, 9000))
        path = save(table, "export.gz", sep=";", decimal=",")
    gaze = read(path, **SCREEN, unit="0.1deg", origin="centre")  # which are meant for other files
    columns = [0, 1] if writer in ONE_POINT else [0, 1, 3] if writer is exports.aria else range(6)
    assert_allclose(gaze.time, TIME)
    assert_allclose(gaze.samples[:, columns], SAMPLES[:, columns], atol=1e-3)
    assert (gaze.warnings, gaze.markers) == ([], [])
    assert is_recording(path)


def test_a_makers_status_may_be_written_in_words(save):
    table = exports.varjo(TIME, SAMPLES)
    table["status"] = np.where(table["status"], "Valid", "Invalid")
    assert_allclose(read(save(table)).samples, SAMPLES, atol=1e-3)


def test_a_plain_table_that_is_named_like_bids_is_a_plain_table(save):
    assert_array_equal(read(save(built.table_text(TIME, SAMPLES), "a_physio.tsv")).samples, SAMPLES)


def test_a_rooms_directions_are_turned_to_face_the_wearer(save):
    gaze = read(save(exports.hololens(TIME, SAMPLES, heading=170)))
    assert_allclose(gaze.samples[:, 0], SAMPLES[:, 0] - np.nanmean(SAMPLES[:, 0]), atol=0.05)


def test_an_infinite_direction_turns_no_room(save):
    table = exports.hololens(TIME, SAMPLES)
    table.loc[0, "gazeDirection_x"] = np.inf
    assert_allclose(read(save(table)).samples[1:, 0], SAMPLES[1:, 0], atol=1e-3)


def test_gazepoints_fixation_flag_alone_marks_no_saccade_as_lost(save):
    table = exports.gazepoint(TIME, SAMPLES).drop(columns=["BPOGX", "BPOGY", "BPOGV"])
    gaze = read(save(table), **SCREEN)
    assert (table["FPOGV"] == 0).mean() > 0.3
    assert_allclose(gaze.samples[:, :2], SAMPLES[:, :2], atol=1e-3)
    assert "BPOG" in gaze.warnings[0]


def test_the_eyeballs_position_is_never_gaze(save):
    table = exports.begaze(TIME, SAMPLES)
    with pytest.raises(StreamgazeError, match="not where they look"):
        read(save(table.loc[:, ~table.columns.str.startswith("Point")]), **SCREEN)


@pytest.mark.parametrize(
    ("writer", "column"),
    [
        (exports.begaze, "Participant"),
        (exports.cloud_surface, "recording id"),
        (exports.tobii_studio_3, "ParticipantName"),
    ],
)
def test_several_recordings_in_a_file_are_listed_and_chosen(save, writer, column):
    first, second = writer(TIME, SAMPLES), writer(TIME + 5, SAMPLES + 1)
    path = save(pd.concat([first.assign(**{column: "ann"}), second.assign(**{column: "bo"})]))
    with pytest.raises(StreamgazeError, match="--stream: 'ann', 'bo'"):
        read(path, **SCREEN)
    assert_allclose(read(path, stream="bo", **SCREEN).samples[:, 0], SAMPLES[:, 0] + 1, atol=1e-3)


@pytest.mark.parametrize(
    ("writer", "row"),
    [
        (exports.tobii_studio_2, {"Timestamp": 100_012, "Event": "go"}),
        (exports.tobii_studio_3, {"RecordingTimestamp": 100_012, "StudioEvent": "go"}),
        (
            exports.begaze,
            {"RecordingTime [ms]": 100_012, "Category Group": "Info", "Content": "go"},
        ),
    ],
)
def test_an_events_row_is_a_marker_and_no_sample(save, writer, row):
    table = writer(TIME, SAMPLES)
    gaze = read(save(pd.concat([table[:3], pd.DataFrame([row]), table[3:]])), **SCREEN)
    assert_allclose(gaze.time, TIME)
    assert gaze.markers == [(100.012, "go", "events")]


def test_a_text_held_over_samples_is_one_marker_and_may_be_the_label(save):
    table = exports.gazepoint(TIME, SAMPLES).assign(USER=np.repeat(["", "rest", "task"], 100))
    assert [m[:2] for m in read(save(table), **SCREEN).markers] == [(100.5, "rest"), (101, "task")]
    assert_array_equal(read(save(table), columns="label=USER", **SCREEN).labels, table["USER"])


def test_tobii_studio_gives_its_own_resolution_and_distance(save):
    table = exports.tobii_studio_2(TIME, SAMPLES).assign(DistanceLeft=600.0)
    path = save(table, above="Recording resolution:\t1920 x 1080\n\n", sep="\t")
    assert_allclose(read(path, screen="53x30cm").samples, SAMPLES, atol=1e-3)


@pytest.mark.parametrize("name", ["GazePoint{eye}{a}", "{eye}_{a}"])
def test_tobiis_validity_codes_hold_in_a_plain_table_too(save, name):
    table = exports._studio({"time": TIME}, SAMPLES, name)
    assert_allclose(read(save(table), **SCREEN).samples, SAMPLES, atol=1e-3)


def test_a_clock_that_a_script_rounded_is_mended_by_the_trackers_own(save):
    table = exports.tobii_sdk(TIME, SAMPLES).assign(device_time_stamp=exports.whole(TIME, 1e6, 7))
    table["system_time_stamp"] = table["system_time_stamp"].round(-4)
    assert_allclose(read(save(table), **SCREEN).time, TIME, rtol=0, atol=0.0026)


def glasses3(time, samples):
    for at, row in zip(time, samples):
        data = {
            f"eye{eye}": {
                "gazedirection": exports.vector(-x, y)[:, 0].tolist(),
                "pupildiameter": p[0],
            }
            for eye, x, y, p, lost in exports.eyes(row[None])
            if not lost
        }
        yield json.dumps({"type": "gaze", "timestamp": at, "data": data}) + "\n"


def test_glasses_3_gives_gaze_and_events_up_to_a_cut(save):
    path = save("".join(glasses3(TIME, SAMPLES))[:-30], "gazedata.gz")
    save('{"type":"event","timestamp":100.5,"data":{"tag":"go"}}\n', "eventdata.gz")
    gaze = read(path.parent)
    assert_allclose(gaze.samples, SAMPLES[:-1], atol=1e-3)
    assert gaze.markers == [(100.5, "go", "events")]
    assert "cut off" in gaze.warnings[0]
    assert is_recording(path)
    save("{", "eventdata.gz")
    with pytest.raises(StreamgazeError, match=r"eventdata\.gz is damaged"):
        read(path)


@pytest.mark.parametrize("text", [built.eyelink_text, built.smi_text, built.table_text])
def test_any_text_format_may_be_gzipped(save, text):
    packed = save(text(TIME, SAMPLES), "a.gz")
    assert_array_equal(read(packed).samples, read(save(text(TIME, SAMPLES))).samples)
    packed.write_bytes(packed.read_bytes()[:-200])
    with pytest.raises(StreamgazeError, match="cut off or damaged"):
        read(packed)


def test_markers_in_another_encoding_are_reported(tmp_path):
    text = built.eyelink_text(TIME, SAMPLES).replace("internal", "Übung")
    (tmp_path / "a.asc").write_bytes(text.encode("cp1252"))
    assert "not UTF-8" in read(tmp_path / "a.asc").warnings[0]


@pytest.fixture
def data_set(save):
    """Two eyes in pixels, with sidecars that are inherited from the data set's top."""
    stem = "sub-1/beh/sub-1_task-a"
    columns = ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"]
    units = dict(zip(columns, ({"Units": unit} for unit in ("ms", "pixel", "pixel", "mm"))))
    screen = {"ScreenSize": [0.53, 0.3], "ScreenResolution": [1920, 1080], "ScreenDistance": 0.6}
    sidecars = {
        "dataset_description": {},
        "task-a_physio": {"Columns": columns, "StartTime": -1, "SamplingFrequency": 200} | units,
        "task-a_events": {"StimulusPresentation": screen | {"ScreenOrigin": ["bottom", "left"]}},
        f"{stem}_recording-eye1_physioevents": {
            "Columns": ["onset", "duration", "message"],
            "OnsetSource": "timestamp",
        },
    }
    for number, (eye, x, y, pupil, _) in enumerate(exports.eyes(SAMPLES), 1):
        sidecars[f"{stem}_recording-eye{number}_physio"] = {"RecordedEye": eye}
        table = pd.DataFrame(np.c_[TIME * 1e3, exports.pixels(x, -y).T, pupil])
        name = f"{stem}_recording-eye{number}_physio.tsv.gz"
        path = save(table, name, "\ufeff", sep="\t", header=False, na_rep="n/a")
    for name, fields in sidecars.items():
        save(json.dumps(fields), f"{name}.json")
    save("onset\tduration\ttrial_type\n-0.5\t1\tgo\n", f"{stem}_events.tsv")
    save("100100\t20\tn/a\n101000\tn/a\tstop\n", f"{stem}_recording-eye1_physioevents.tsv.gz")
    return path.with_name(path.name.replace("eye2", "eye1"))


def test_bids_gives_both_eyes_from_any_of_its_files_or_folders(data_set):
    for path in (*data_set.parent.glob("*_physio.*"), data_set.parent, data_set.parents[2]):
        gaze = read(path)
        assert_allclose(gaze.time, TIME)
        assert_allclose(gaze.samples, SAMPLES, atol=1e-3)
        assert [marker[:2] for marker in gaze.markers] == [(100.5, "go"), (101, "stop")]


def test_bids_names_a_sidecar_that_is_damaged_or_missing(data_set):
    sidecar = data_set.parents[2] / "task-a_physio.json"
    sidecar.write_text("{")
    with pytest.raises(StreamgazeError, match=r"task-a_physio\.json is not JSON"):
        read(data_set)
    sidecar.unlink()
    with pytest.raises(StreamgazeError, match="needs its sidecar"):
        read(data_set)


def test_bids_without_timestamps_counts_its_rows(save):
    fields = {"Columns": ["x_coordinate", "y_coordinate"], "SamplingFrequency": 200}
    save(json.dumps(fields | {"StartTime": 100, "x_coordinate": {"Units": "deg"}}), "a_physio.json")
    table = pd.DataFrame(SAMPLES[:, :2])
    gaze = read(save(table, "a_physio.tsv.gz", sep="\t", header=False, na_rep="n/a"))
    assert_allclose(gaze.time, TIME)
    assert_array_equal(gaze.samples[:, :2], SAMPLES[:, :2])


def test_an_edf_gives_the_samples_that_eyelinkio_gives_and_keeps_its_pauses(tmp_path):
    eyelinkio = pytest.importorskip("eyelinkio")
    source = Path(eyelinkio.__file__).parent / "tests" / "data" / "test_raw.edf"
    (tmp_path / "José.edf").write_bytes(source.read_bytes())
    gaze, theirs = read(tmp_path / "José.edf"), eyelinkio.read_edf(source)["samples"]
    seen = ~np.isnan(gaze.samples[:, 0] + theirs[0])
    assert seen.mean() > 0.98
    assert np.corrcoef(gaze.samples[seen, 0], theirs[0, seen])[0, 1] > 0.99
    assert np.corrcoef(gaze.samples[seen, 1], theirs[1, seen])[0, 1] < -0.9
    assert np.diff(gaze.time).max() > 40
    assert any(marker.label.startswith("TRIALID") for marker in gaze.markers)


def test_an_edf_that_cannot_be_read_says_what_to_do(tmp_path, monkeypatch):
    (tmp_path / "a.edf").write_bytes(b"SR_RESEARCH_COMBFILE\n" + bytes(99))
    with pytest.raises(StreamgazeError, match="edf2asc"):
        read(tmp_path / "a.edf")
    monkeypatch.setattr(eyelink, "find_spec", lambda name: None)
    with pytest.raises(StreamgazeError, match=r"streamgaze\[edf\]"):
        read(tmp_path / "a.edf")
