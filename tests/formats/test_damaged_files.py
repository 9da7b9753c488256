"""A cut or mangled file gives a clear error or a right result, and never a traceback or a hang."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import recordings as built

from streamgaze import StreamgazeError, read

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TIME, SAMPLES = built.wander(60)
SAMPLES[20:25] = np.nan
DATUMS = built.capture(built.eye_frames(TIME, SAMPLES))
TEXTS = {
    "table": built.table_text(TIME, SAMPLES),
    "player": built.player_export(DATUMS)[0],
    "neon": built.neon_text(TIME, SAMPLES),
    "eyelink": built.eyelink_text(TIME, SAMPLES),
    "smi": built.smi_text(TIME, SAMPLES),
    "tobii": built.tobii_text(TIME, SAMPLES),
}
FILES = {name: text.encode() for name, text in TEXTS.items()} | {
    "pldata": built.pldata(DATUMS),
    "xdf": built.xdf_file(
        built.xdf_stream(1, built.stream_xml("gaze", built.OWN_CHANNELS), TIME, SAMPLES, 1, rows=8),
        built.xdf_stream(2, built.stream_xml("task", 1, "Markers", "string"), TIME[:3], "abc", 1),
    ),
}


def attempt(folder, data):
    (folder / "file").write_bytes(data)
    try:
        return read(folder / "file", screen="48x27,1920x1080", distance=57)
    except StreamgazeError as error:
        assert str(error).startswith(str(folder / "file"))
        return None


@pytest.mark.parametrize("name", FILES)
@given(share=st.floats(0, 1))
def test_a_cut_file_gives_the_start_of_the_whole(tmp_path, name, share):
    data = FILES[name]
    whole, cut = attempt(tmp_path, data), attempt(tmp_path, data[: int(len(data) * share)])
    assert cut is not None or share < 0.5
    if cut is not None:
        # A cut may fall inside the last number, or between the two eyes of the last samples.
        count = max(0, len(cut.time) - (12 if name in ("pldata", "player") else 1))
        assert_allclose(cut.time[:count], whole.time[:count])
        assert_allclose(cut.samples[:count], whole.samples[:count])


pieces = st.sampled_from([b"", b"\n", b"\t", b",", b'"', b"-", b"e999", b"\0", b"\xff" * 8])
edits = st.tuples(st.integers(0, 10**6), st.integers(0, 12), pieces | st.binary(max_size=8))


@pytest.mark.parametrize("name", FILES)
@given(edits=st.lists(edits, min_size=1, max_size=4))
def test_a_mangled_file_gives_an_error_or_possible_gaze(tmp_path, name, edits):
    data = bytearray(FILES[name])
    for place, length, piece in edits:
        data[place % len(data) : place % len(data) + length] = piece
    if (gaze := attempt(tmp_path, data)) is not None:
        assert gaze.samples.shape == (len(gaze.time), 6)
        assert np.isfinite(gaze.time).all()
        assert not (np.abs(gaze.samples[:, [0, 1, 3, 4]]) > 90).any()
