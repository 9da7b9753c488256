"""The files beside Player's gaze_positions.csv, after a trip through a spreadsheet."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import recordings as built

from streamgaze import StreamgazeError, read


def export(folder, start):
    time, samples = built.wander(300, start=start)
    texts = built.player_export(built.capture(built.eye_frames(time + 1 / 3, samples)))
    texts += (f"index,timestamp,label,duration\n3,{start + 0.654321},internal,0\n",)
    for name, text in zip(("gaze_positions", "pupil_positions", "annotations"), texts):
        (folder / f"{name}.csv").write_text(text)
    return samples


def rounded(text):
    return re.sub(r"(?m)(?:^|(?<=,))[\d.]+(?=,|$)", lambda n: f"{float(n[0]):.10G}", text).encode()


def resave(path, change):
    path.write_bytes(change(path.read_text()))


@pytest.mark.parametrize("start", [100.0, 10088.0, 3456789.0])
def test_pupil_sizes_are_found_by_times_rounded_to_ten_digits(tmp_path, start):
    samples = export(tmp_path, start)
    resave(tmp_path / "pupil_positions.csv", rounded)
    assert_array_equal(read(tmp_path).samples, samples)


def test_a_frame_without_a_size_does_not_take_its_neighbours(tmp_path):
    export(tmp_path, 100.0)
    lines = (tmp_path / "pupil_positions.csv").read_text().splitlines(keepends=True)
    (tmp_path / "pupil_positions.csv").write_text("".join(lines[:41] + lines[45:]))
    assert np.flatnonzero(np.isnan(read(tmp_path).samples).any(axis=1)).tolist() == [10]


@pytest.mark.parametrize("name", ["pupil_positions.csv", "annotations.csv"])
@pytest.mark.parametrize(
    "change",
    [
        rounded,
        lambda text: re.sub(r"\b17265\d+\.\d+", "1.72656E+09", text).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.partition("\n")[2].encode(),
        lambda text: text.replace("timestamp", "when").encode(),
        lambda text: re.sub(r"\b(17265\d+)\.", r"\1x", text).encode(),
        lambda text: b"PK\x03\x04 a workbook",
    ],
    ids=["whole seconds", "exponent", "utf-16", "no header", "renamed", "text", "workbook"],
)
def test_a_sibling_that_cannot_be_used_is_named(tmp_path, name, change):
    export(tmp_path, 1726560123.0)
    assert read(tmp_path).markers
    resave(tmp_path / name, change)
    with pytest.raises(StreamgazeError, match=name):
        read(tmp_path / "gaze_positions.csv")
