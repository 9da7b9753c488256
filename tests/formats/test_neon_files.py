"""Neon's siblings as spreadsheets and bad copies leave them, and its blinks."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.recordings import wander

from streamgaze import StreamgazeError, read
from streamgaze.windows import WindowBuffer

TIME, SAMPLES = wander(800)
NS = [1726564011084656664 + 5_000_000 * row for row in range(800)]
BLINKS = [(NS[200], NS[258]), (NS[275], NS[322])]
SIBLINGS = ("blinks.csv", "events.csv", "3d_eye_states.csv")


def rows(header, *lines):
    return "\n".join([header, *(",".join(map(str, line)) for line in lines), ""])


@pytest.fixture
def export(tmp_path):
    ids = [sum(k * (a <= t <= b) for k, (a, b) in enumerate(BLINKS, 1)) or "" for t in NS]
    files = {
        "gaze.csv": rows(
            "section id,timestamp [ns],blink id,azimuth [deg],elevation [deg]",
            *(("s", t, blink, x, y) for t, blink, (x, y) in zip(NS, ids, SAMPLES[:, :2])),
        ),
        "3d_eye_states.csv": rows(
            "timestamp [ns],pupil diameter left [mm],pupil diameter right [mm]",
            *((t, 3, 4) for t in NS),
        ),
        "blinks.csv": rows("start timestamp [ns],end timestamp [ns]", *BLINKS),
        "events.csv": rows("timestamp [ns],name", (NS[10], "go"), (NS[700], "stop")),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def same(one, other):
    assert_array_equal(one.time, other.time)
    assert_array_equal(one.samples, other.samples)
    assert (one.markers, one.warnings) == (other.markers, other.warnings)


def blinks_found(gaze, length):
    return len(WindowBuffer(length).push(gaze.time, gaze.samples)[0].blinks)


@pytest.mark.parametrize("told_by", ["events", "blink id"])
def test_two_blinks_in_quick_succession_are_two_blinks(export, told_by):
    if told_by == "blink id":
        (export / "blinks.csv").unlink()
    assert blinks_found(read(export), 3) == 2


def test_the_real_export_has_both_of_its_blinks(shared_data):
    assert blinks_found(read(shared_data / "formats/neon_export/neon_cloud"), 19) == 2


def test_eyelids_overrule_the_blink_events(export):
    header = "timestamp [ns],eyelid aperture left [mm],eyelid aperture right [mm]"
    lids = [(t, *[0.1 if 210 <= row < 230 else 8] * 2) for row, t in enumerate(NS)]
    (export / "3d_eye_states.csv").write_text(rows(header, *lids))
    gaze = read(export)
    assert np.flatnonzero(np.isnan(gaze.samples[:, 0])).tolist() == list(range(210, 230))
    assert "eyelids" in gaze.read_as["lost"]


@pytest.mark.parametrize("name", SIBLINGS)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: re.sub(r"\d{19}", lambda n: f"{int(n[0]):.5E}", text).encode(), "rounded"),
        (lambda text: re.sub(r"\d{19}", lambda n: f"{int(n[0]):.9E}", text).encode(), "rounded"),
        (lambda text: re.sub(r"\d{19}", "1726560000000000000", text).encode(), "rounded"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: text.partition("\n")[2].encode(), "no header"),
    ],
)
def test_a_spoilt_sibling_is_named(export, name, spoil, cause):
    (export / name).write_bytes(spoil((export / name).read_text()))
    with pytest.raises(StreamgazeError, match=f"{name}: .*{cause}.*move it"):
        read(export)


@pytest.mark.parametrize("name", SIBLINGS)
def test_a_sibling_with_all_its_digits_is_read_in_any_form(export, name):
    before, text = read(export), (export / name).read_text()
    (export / name).unlink()
    text = re.sub(r"\d{19}", lambda n: repr(float(n[0])), text).replace(",", ";")
    (export / name.upper()).write_text(text, "utf-8-sig")
    after = read(export)
    assert np.isnan(after.samples).sum() == pytest.approx(np.isnan(before.samples).sum(), abs=16)
    assert after.markers == [(pytest.approx(t, abs=1e-6), *rest) for t, *rest in before.markers]


def test_a_blank_list_of_blinks_leaves_them_to_the_blink_id(export):
    before = read(export)
    (export / "blinks.csv").write_text("\n")
    after = read(export)
    assert_array_equal(after.samples, before.samples)
    assert "blinks.csv is blank" in after.warnings[0]


def test_a_blink_without_a_start_is_reported(export):
    path = export / "blinks.csv"
    path.write_text(path.read_text().replace(str(BLINKS[0][0]), ""))
    assert read(export).warnings == ["Rows of blinks.csv left out for having no timestamp: 1."]


def test_eye_states_of_another_recording_are_reported(export):
    path = export / "3d_eye_states.csv"
    path.write_text(path.read_text().replace("\n17265", "\n17266"))
    assert "eye states" in read(export).warnings[0]


def test_a_row_of_totals_is_no_sample(export):
    before = read(export)
    with (export / "gaze.csv").open("a") as file:
        file.write(f"Total,{sum(NS)},155,12.5,-3.5\n")
    same(read(export), before)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("eye_state ps1.time", None, "eye_state ps1.raw"),
        ("eye_state.dtype", None, "eye_state ps1.raw"),
        ("eye_state.dtype", b"[('x', ", "eye_state.dtype"),
        ("blinks ps1.time", None, "blinks ps1.raw"),
        ("event.time", None, "event.txt"),
        ("event.txt", b"", "event.txt"),
        ("calibration.bin", b"short", "calibration.bin"),
        ("info.json", b"{", "info.json"),
    ],
)
def test_a_phone_recording_names_its_unreadable_file(shared_data, tmp_path, name, content, named):
    for path in (shared_data / "formats/neon_native/single_part").iterdir():
        if path.name != name:
            shutil.copyfile(path, tmp_path / path.name)
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(StreamgazeError, match=f"{named}: "):
        read(tmp_path)
