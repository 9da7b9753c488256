"""What the real sample files do not show, on files built to each maker's description."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import recordings as built

from streamgaze import StreamgazeError, read

TIME, SAMPLES = built.wander(300)
SAMPLES[100:130] = SAMPLES[200:240, :3] = np.nan
DATUMS = built.capture(built.eye_frames(TIME, SAMPLES))


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else bytes(data))
    return path


@pytest.mark.parametrize(
    ("text", "tolerance"),
    [(built.eyelink_text, 1e-3), (built.smi_text, 0.3), (built.tobii_text, 1e-3)],
)
def test_screen_trackers_give_degrees_losses_and_markers(tmp_path, text, tolerance):
    gaze = read(write(tmp_path / "renamed.dat", text(TIME, SAMPLES)))
    assert_allclose(gaze.time, TIME)
    assert_allclose(gaze.samples, SAMPLES, atol=tolerance)
    assert [(marker.time, marker.label) for marker in gaze.markers] == [(100.1, "internal")]


def test_a_core_recording_and_its_export_give_the_same_samples(tmp_path):
    annotation = {"topic": "annotation", "label": "internal", "timestamp": 100.5, "duration": 0}
    write(tmp_path / "gaze.pldata", built.pldata(DATUMS))
    write(tmp_path / "annotation.pldata", built.pldata([annotation]))
    export = tmp_path / "exports" / "000"
    for name, text in zip(("gaze", "pupil"), built.player_export(DATUMS)):
        write(export / f"{name}_positions.csv", text)
    write(export / "annotations.csv", "index,timestamp,label,duration\n3,100.5,internal,0\n")
    for gaze in (read(tmp_path), read(export)):
        assert_array_equal(gaze.time, TIME)
        assert_array_equal(gaze.samples, SAMPLES)  # once, though each frame has a 2D and a 3D row
        assert gaze.markers == [(100.5, "internal", "annotations")]


def test_an_export_on_a_negative_clock_needs_no_siblings(tmp_path):
    text, _ = built.player_export(built.capture(built.eye_frames(TIME - 101, SAMPLES)))
    gaze = read(write(tmp_path / "p01.txt", text))
    assert_allclose(gaze.time, TIME - 101)
    assert_array_equal(gaze.samples[:, [0, 1, 3, 4]], SAMPLES[:, [0, 1, 3, 4]])


def test_gaze_mapped_afterwards_in_player_is_found(tmp_path):
    write(tmp_path / "gaze.pldata", b"")
    with pytest.raises(StreamgazeError, match="without a calibration"):
        read(tmp_path)
    write(tmp_path / "offline_data" / "gaze-mappings" / "Mapper.pldata", built.pldata(DATUMS))
    assert_array_equal(read(tmp_path).samples, SAMPLES)


def test_a_crashed_core_recording_is_read_up_to_the_cut(tmp_path):
    gaze = read(write(tmp_path / "gaze.pldata", built.pldata(DATUMS)[:-1000]))
    assert_array_equal(gaze.samples[:290], SAMPLES[:290])
    assert "cut off" in gaze.warnings[0]


def test_pupil_data_is_not_taken_for_gaze(tmp_path):
    with pytest.raises(StreamgazeError, match="not gaze"):
        read(write(tmp_path / "pupil.pldata", built.pldata([{"topic": "pupil.0.2d"}])))


NS = 1_760_000_000_000_000_000 + np.arange(100) * 5_000_000
POINTS = np.c_[800 + np.arange(100), np.full(100, 600)].astype("<f4")


def test_neon_parts_are_joined_by_number_each_cut_to_its_shorter_file(tmp_path):
    write(tmp_path / "gaze ps2.raw", POINTS[:50].tobytes()[:-12])
    write(tmp_path / "gaze ps2.time", NS[:50].tobytes())
    write(tmp_path / "gaze ps10.raw", POINTS[50:].tobytes())
    write(tmp_path / "gaze ps10.time", NS[50:].tobytes())
    lens = np.array([1000, 0, 800, 0, 1000, 600, 0, 0, 1.0])
    write(tmp_path / "calibration.bin", (bytes(7) + lens.tobytes()).ljust(803, b"\0"))
    gaze = read(tmp_path / "gaze ps2.raw")
    kept = np.r_[:48, 50:100]
    assert_array_equal(gaze.time, NS[kept] / 1e9)
    assert_allclose(gaze.samples[:, 0], np.degrees(np.arctan(kept / 1000)), atol=1e-4)


def test_neon_native_and_its_export_agree_on_blinks_wearing_and_each_eye(tmp_path):
    state = np.zeros((100, 14), "<f4")
    state[:, [0, 7]] = 3, 4
    worn = np.where(np.arange(100) < 90, 255, 0).astype("u1")
    files = {"gaze": POINTS, "gaze_left": POINTS + 8, "gaze_right": POINTS - 8, "worn": worn}
    files |= {"eye_state": state, "blinks": np.array([(4, NS[20], NS[39])], "<i4,<i8,<i8")}
    for name, data in files.items():
        write(tmp_path / "native" / f"{name} ps1.raw", data.tobytes())
        write(tmp_path / "native" / f"{name} ps1.time", NS[: len(data)].tobytes())
    mono = ",".join(f"gaze mono {eye} {axis} [px]" for eye in ("left", "right") for axis in "xy")
    tables = {
        "gaze.csv": [
            f"timestamp [ns],gaze x [px],gaze y [px],worn,{mono}",
            *(
                f"{t},{x},{y},{bool(on)},{x + 8},{y + 8},{x - 8},{y - 8}"
                for t, (x, y), on in zip(NS, POINTS, worn)
            ),
        ],
        "3d_eye_states.csv": [
            "timestamp [ns],pupil diameter left [mm],pupil diameter right [mm]",
            *(f"{t},3,4" for t in NS),
        ],
        "blinks.csv": ["start timestamp [ns],end timestamp [ns]", f"{NS[20]},{NS[39]}"],
    }
    for name, lines in tables.items():
        write(tmp_path / "export" / name, "\n".join(lines))
    native, export = read(tmp_path / "native"), read(tmp_path / "export")
    assert np.flatnonzero(np.isnan(native.samples[:, 3])).tolist() == np.r_[20:40, 90:100].tolist()
    assert_array_equal(native.time, export.time)
    assert_array_equal(native.samples, export.samples)


def test_a_neon_export_alone_takes_blinks_from_its_own_column(tmp_path):
    gaze = read(write(tmp_path / "p01.csv", built.neon_text(TIME, SAMPLES)))
    assert_array_equal(gaze.samples[:, :2], SAMPLES[:, :2])


def test_a_neon_export_without_angles_uses_its_scene_camera(tmp_path):
    matrix = [[500, 0, 800], [0, 500, 600], [0, 0, 1]]
    camera = {"camera_matrix": matrix, "distortion_coefficients": [[0] * 8]}
    write(tmp_path / "scene_camera.json", json.dumps(camera))
    write(tmp_path / "gaze.csv", f"timestamp [ns],gaze x [px],gaze y [px]\n{NS[0]},1300,600\n")
    assert_allclose(read(tmp_path).samples[0, :2], [45, 0], atol=1e-3)


def asc(tmp_path, *lines, **hints):
    return read(write(tmp_path / "a.asc", "\n".join(["** CONVERTED FROM a", *lines, ""])), **hints)


def test_eyelink_blocks_may_change_eye_and_messages_may_have_an_offset(tmp_path):
    gaze = asc(
        tmp_path,
        "MSG\t900 DISPLAY_COORDS = 0 0 999 799",
        "START\t1000 \tRIGHT\tSAMPLES\tEVENTS",
        "PUPIL\tAREA",
        f"1000\t  520.0\t  360.0\t  {np.pi}\t  127.0\t...",
        "MSG\t1010 4 TRIALID 1",
        "END\t1001 \tSAMPLES\tEVENTS\tRES\t  20.00\t  20.00",
        "START\t2000 \tLEFT\tSAMPLES\tEVENTS",
        f"2000\t  500.0\t  400.0\t  {np.pi}\t...",
    )
    assert_allclose(gaze.samples, [[np.nan] * 3 + [1, 2, 2], [0, 0, 2] + [np.nan] * 3])
    assert gaze.markers == [(1.006, "TRIALID 1", "MSG")]


def test_eyelink_at_2000_hz_keeps_both_samples_of_a_millisecond(tmp_path):
    rows = [f"{1000 + n // 2}\t  500.0\t  {400 + n}.0\t  900.0\t..." for n in range(10)]
    with pytest.raises(StreamgazeError, match="--screen and --distance"):
        asc(tmp_path, *rows)
    gaze = asc(tmp_path, *rows, screen="40x30,1024x768", distance=60)
    assert_allclose(np.diff(gaze.time), [0.0005] * 9)


@pytest.mark.parametrize(
    ("line", "message"),
    [("SAMPLES\tHREF\tLEFT", "edf2asc -sg"), ("SFIX L 1", "no EyeLink samples")],
)
def test_eyelink_files_without_screen_gaze_say_how_to_convert(tmp_path, line, message):
    with pytest.raises(StreamgazeError, match=message):
        asc(tmp_path, line)


def test_a_tobii_export_of_several_recordings_is_never_read_as_one(tmp_path):
    second = built.tobii_text(TIME, SAMPLES + 1, "Recording2").split("\n", 1)[1]
    path = write(tmp_path / "project.tsv", built.tobii_text(TIME, SAMPLES) + second)
    with pytest.raises(StreamgazeError, match="--stream: 'Recording1', 'Recording2'"):
        read(path)
    assert_allclose(read(path, stream="Recording2").samples, SAMPLES + 1, atol=1e-3)


def test_tobii_millimetres_need_no_screen_and_a_fast_tracker_keeps_its_own_clock(tmp_path):
    names = [f"Gaze point {eye} {axis} [DACS mm]" for eye in ("left", "right") for axis in "XY"]
    names += [f"Eye position {eye} {axis} [DACS mm]" for eye in ("left", "right") for axis in "XYZ"]
    rows = [["Recording timestamp [ms]", "Eyetracker timestamp [μs]", *names]]
    rows += [
        [round(n / 1.2), 10**9 + round(n / 0.0012), 800, 100, 200, -500, *[200, 100, 600] * 2]
        for n in range(60)
    ]
    gaze = read(write(tmp_path / "a.tsv", "".join("\t".join(map(str, r)) + "\n" for r in rows)))
    assert_allclose(np.diff(gaze.time), [1 / 1200] * 59, atol=2e-6)
    assert_allclose(gaze.samples[0], [45, 0, np.nan, 0, 45, np.nan])
    assert gaze.tracker.distance == 0.6


def test_a_table_from_tobiis_sdk_is_a_plain_table_in_fractions(tmp_path):
    names = [f"left_gaze_point_on_display_area_{axis}" for axis in "xy"]
    text = "\t".join(["system_time_stamp", *names, "left_pupil_diameter"]) + "\n"
    path = write(tmp_path / "a.tsv", text + "1000000\t0.75\t0.5\t3\n1001000\tnan\tnan\tnan\n")
    with pytest.raises(StreamgazeError, match="--screen and --distance"):
        read(path)
    gaze = read(path, screen="48x27", distance=12)
    assert gaze.time.tolist() == [1, 1.001]
    assert_allclose(gaze.samples[:, :3], [[45, 0, 3], [np.nan] * 3])
