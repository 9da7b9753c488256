import runpy

import numba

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
