import logging
import os
import runpy
import subprocess
import sys

import numba
import pytest

from streamgaze.windows import compiled

SOURCE = """
from streamgaze.windows.compiled import kernel

@kernel
def twice(x):
    return 2 * x
"""


def twice(folder):
    (folder / "kernels.py").write_text(SOURCE)
    return runpy.run_path(str(folder / "kernels.py"))["twice"]


def test_the_cache_is_named_after_the_sources_of_all_kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for stamp in (1, 2):
        monkeypatch.setattr(compiled, "_STAMP", stamp)
        assert twice(tmp_path)(4) == 8
    assert len(list(tmp_path.glob("__pycache__/*.nbi"))) == 2


def test_kernels_run_where_no_cache_can_be_written(tmp_path, monkeypatch, caplog):
    blocked = tmp_path / "__pycache__"
    blocked.write_text("A file in a folder's place stops root too.")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for variable in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(blocked))
    assert twice(tmp_path)(4) == 8
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_compiling_is_announced_once_and_loading_is_not(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(compiled, "log", logging.getLogger("announcements"))
    for announcements in (1, 0):
        compiled.say_compiling.cache_clear()
        caplog.clear()
        kernel = twice(tmp_path)
        assert (kernel(4), kernel(0.5)) == (8, 1)
        assert caplog.text.count("Compiling") == announcements


AHEAD = """
import streamgaze
from streamgaze.features import HOLE_FEATURES, Inputs, holes
from streamgaze.features.ahead import compiling_ahead

for expected in (True, False):
    with compiling_ahead(Inputs(algorithms=(), features=HOLE_FEATURES)) as waiting:
        assert waiting == expected
holes.hole_values(streamgaze.Window(1, 1, 1, 60.0, holes.np.ones((60, 6)), None,
                                    holes.np.ones((1, 2)), 1, 60, False))
assert holes._holes.stats.cache_hits and not holes._holes.stats.cache_misses
"""


@pytest.mark.skipif(os.cpu_count() == 1, reason="there is no other core")
def test_features_are_compiled_by_another_process(tmp_path):
    empty = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", AHEAD], env=empty, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Compiling") == 1
