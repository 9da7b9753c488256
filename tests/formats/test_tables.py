import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.recordings import pixels, table_text, wander

from streamgaze import Gaze, StreamgazeError, read
from streamgaze.formats import (
    assembly,
    parse_number,
    pieces,
    read_table,
    spreadsheet_text,
    write_table,
)

TIME, SAMPLES = wander(120, start=1234.0)
SAMPLES[30:40] = SAMPLES[60:62, :3] = np.nan
CLEAN = table_text(TIME, SAMPLES)


def semicolons(text):
    return text.replace(",", ";")


def each_line(text, change):
    return "".join(f"{change(line)}\n" for line in text.splitlines())


SAVED_AS = {
    "semicolons": semicolons,
    "tabs": lambda t: t.replace(",", "\t"),
    "bars": lambda t: t.replace(",", "|"),
    "decimal commas": lambda t: re.sub(r"(\d)\.(\d)", r"\1,\2", semicolons(t)),
    "quoted decimal commas": lambda t: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', t),
    "a BOM": lambda t: "\ufeff" + t,
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "capitals": lambda t: t.split("\n")[0].upper() + t[t.index("\n") :],
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n,,\n", 4) + "\n\n",
    "a title": lambda t: 'Lab 3, "pilot"; Tuesday\n\n' + t,
    "a separator hint": lambda t: "sep=;\n" + semicolons(t),
    "padding": lambda t: t.replace(",", " , "),
    "trailing separators": lambda t: each_line(t, lambda line: f"{line},,"),
    "an empty first column": lambda t: each_line(t, lambda line: f",{line}"),
    "no last newline": lambda t: t.rstrip(),
}


@pytest.fixture
def save(tmp_path):
    def save(text, name="é table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "change",
    [
        *SAVED_AS.values(),
        lambda t: re.sub(r"(?<=,)(?=[,\n])", "NaN", t).replace(",", "  "),
        lambda t: re.sub(r"(?<=,)(?=[,\n])", "#N/A", t),
        lambda t: t.replace("\n", "\ns,deg,deg,mm,deg,deg,mm\n", 1) + "# end of file\n",
        lambda t: t.replace("\n1234.3,", f"\n{t.splitlines()[0]}\n1234.3,"),
        lambda t: "# " + t.replace("-", "−"),
        lambda t: t.replace("left_x", "Gaze X left [deg]").replace("time", "Timestamp (s)"),
        lambda t: semicolons(t).replace("\n1234.", "\n1,234."),
        lambda t: t + "1234.6,3.",
    ],
    ids=[*SAVED_AS, "spaces", "#N/A", "units", "joined", "minus", "names", "thousands", "cut off"],
)
def test_a_table_as_people_save_it_gives_the_clean_result(save, change):
    gaze = read(save(change(CLEAN)))
    assert_array_equal(gaze.time, TIME)
    assert_array_equal(gaze.samples, SAMPLES)


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_study_as_people_save_it_gives_the_clean_result(save, saved_as):
    text = SAVED_AS[saved_as]("path,participant,start\nété 1,007,1.5\nb,NA,\n")
    table = read_table(save(text), ("path", "participant"))
    assert table[["path", "participant"]].to_numpy().tolist() == [["été 1", "007"], ["b", "NA"]]
    assert_array_equal([parse_number(cell) for cell in table["start"]], [1.5, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,x,y\n", "no gaze samples"),
        ("a,b,c\n1,2,3\n", "--columns.*'a', 'b', 'c'"),
        ("1,2,3\n4,5,6\n", "--columns.*0 to 2"),
        ("time,x,y\n0,1,2\n0.01,oops,2\n", "line 3: 'oops' in column 'x'"),
        ("time;x;y\n0.5;1.5;2.5\n1,234;1.5;2.5\n", "line 3: '1,234'"),
        ("time,x,y\n0,01,1,5,2,5\n", "line 2 has more cells"),
        (CLEAN + "1,2,3,4,5,6,7,8,9,10\n", "line 122 has more cells"),
        ('time,x,y,label\n0,1,2,"open\n0.01,1,2,a\n', "quote"),
        ("time,x,x,y\n0,1,2,3\n", "could each be x"),
        ("path,participant\na.csv,1\n", "is a study"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("time,x,y,label\n0,1,2,é\n".encode("cp1252"), "UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (bytes(range(256)), "not a gaze recording"),
        (table_text(np.arange(120.0), SAMPLES), "--time-unit ms"),
        (table_text(TIME * 1e7, SAMPLES), "--time-unit us"),
        (table_text(TIME / 1e3, SAMPLES), "limit of 10,000"),
        (table_text(TIME[::-1], SAMPLES), "not in time order"),
        (table_text(TIME.round(), SAMPLES), "repeat a timestamp"),
        (table_text(TIME, pixels(SAMPLES)), "pixels.*--screen and --distance"),
        (table_text(TIME, SAMPLES / 25 + 0.5), "fractions.*--screen and --distance"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_table_gets_its_cause_and_remedy(save, text, message):
    with pytest.raises(StreamgazeError, match=f"é table.csv.*{message}"):
        read(save(text))


def test_other_columns_are_mapped_by_name_or_number(save):
    rows = "".join(f"{20 * n}\t{n},5\t-30\n" for n in range(30))
    hints = {"time_unit": "ms", "unit": "0.1deg"}
    named = read(save("T\tLX\tLY\n" + rows), columns="time=T,left_x=lx,left_y=LY", **hints)
    numbered = read(save(rows), columns={"time": 0, "left_x": 1, "left_y": 2}, **hints)
    for gaze in (named, numbered):
        assert_allclose(gaze.time, np.arange(30) * 0.02)
        assert_allclose(gaze.samples[2], [0.25, -3, *[np.nan] * 4])
    with pytest.raises(StreamgazeError, match=r"y=Z.*'T', 'LX', 'LY'"):
        read(save("T\tLX\tLY\n" + rows), columns="time=T,x=LX,y=Z")


def test_pixels_become_degrees_and_zeros_are_lost(save):
    text = "time,x,y,pupil\n0,1440,540,3\n0.01,0,0,0\n0.02,-32768,-32768,3\n"
    gaze = read(save(text), screen="48x27cm,1920x1080px", distance=12)
    assert_allclose(gaze.samples[:, :3], [[45, 0, 3], [np.nan] * 3, [np.nan, np.nan, 3]])
    assert (gaze.tracker.combined, gaze.tracker.distance) == (True, 0.12)


def test_degrees_stay_degrees_when_a_screen_is_given_for_other_files(save):
    assert_array_equal(read(save(CLEAN), screen="53x30,1920x1080", distance=60).samples, SAMPLES)


def test_pupils_are_limited_only_where_they_are_millimetres(save):
    rows = "\n0,1,2,4\n0.01,1,2,30\n"
    assert read(save("time,x,y,pupil" + rows)).samples[1, 2] == 30
    assert np.isnan(read(save("time,x,y,pupil [mm]" + rows)).samples[1, 2])


def test_labels_follow_their_rows_through_the_ordering(save):
    rows = "0,1,1,Rest\n0.02,2,2,rest\n0.01,3,3,late\n0.03,4,4,NA\n0.04,5,5,\n0.05,6,6,rest\n"
    gaze = read(save("time,x,y,label\n" + rows))
    assert gaze.samples[:, 0].tolist() == [1, 2, 4, 5, 6]
    assert gaze.labels.tolist() == ["rest", "rest", "NA", "", "rest"]
    assert "previous one: 1" in gaze.warnings[0]


def test_what_is_written_is_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", (500, 500))
    labels = np.array(["=1+1", "a,\nb", "", "-1"] * 30, object)
    gaze = Gaze(TIME + 1.7e9, SAMPLES * np.pi / 3, labels=labels)
    write_table(gaze, tmp_path / "out.csv")
    back = read(tmp_path / "out.csv")
    assert ",'=1+1" in (tmp_path / "out.csv").read_text()
    assert_allclose(back.time, gaze.time, rtol=1e-15)
    assert_allclose(back.samples, gaze.samples, rtol=1e-14)
    assert_array_equal(back.labels, labels)


@pytest.mark.parametrize(("row", "message"), [("1,x,3", "'x'"), ("1,2,3,4", "more cells")])
@pytest.mark.parametrize("size", [7, 500, 10**6])
def test_a_fault_far_down_is_named_by_its_line(save, monkeypatch, size, row, message):
    monkeypatch.setattr(pieces, "PIECE_BYTES", (size, size))
    with pytest.raises(StreamgazeError, match=f"line 303.*{message}"):
        read(save("A title\ntime,x,y\n" + "0.5,1,2\n" * 300 + row + "\n0.5,1,2\n"))


@pytest.mark.parametrize("text", ["=A1", "+cmd", "-cmd", "@x", "\t=1", " =1"])
def test_formulas_stay_text(text):
    assert spreadsheet_text(text) == "'" + text


def test_too_many_samples_are_refused(save, monkeypatch):
    monkeypatch.setattr(assembly, "MAX_SAMPLES", 100)
    with pytest.raises(StreamgazeError, match="limit of 100 samples"):
        read(save(CLEAN))


def test_a_folder_with_several_recordings_lists_them(save):
    folder = save(CLEAN, "a.csv").parent
    assert len(read(folder).time) == 120
    save(CLEAN, "b.csv")
    with pytest.raises(StreamgazeError, match=r"'a\.csv', 'b\.csv'"):
        read(folder)
