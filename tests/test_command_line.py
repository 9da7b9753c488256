import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamgaze.cli import COMMANDS, cli

RECORDING = Path(__file__).parent.parent / "recordings" / "simulated_01.csv"


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from streamgaze.cli import cli; cli(['--help'], standalone_mode=False);"
        "print({'numpy', 'numba', 'torch', 'pandas'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert lines[-1] == "set()"
    assert [line.split()[0] for line in lines[-1 - len(COMMANDS) : -1]] == list(COMMANDS)


@pytest.mark.parametrize("command", ["predict", "features"])
@pytest.mark.parametrize(
    ("name", "content"),
    ids=["table", "by name", "by content"],
    argvalues=[("p01.csv", RECORDING.read_bytes()), ("p01.xdf", b"cut"), ("p", b"XDF:")],
)
def test_not_even_force_replaces_a_recording(command, name, content, tmp_path):
    (other := tmp_path / name).write_bytes(content)
    result = CliRunner().invoke(cli, [command, str(RECORDING), "--out", str(other), "--force"])
    assert result.exit_code == 1
    assert other.with_stem(f"{other.stem}-2").name in result.stderr
    assert other.read_bytes() == content


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [
        ("predict", "--out", "out.csv"),
        ("predict", "--jsonl", "out.jsonl"),
        ("predict", "--report", "out.html"),
        ("features", "--out", "out.csv"),
        ("features", "--images", "out.npy"),
        ("train", "--out", "out.safetensors"),
    ],
)
def test_force_replaces_a_result(command, option, name, tmp_path):
    args = [command, str(RECORDING), option, str(tmp_path / "new" / name)]
    codes = [CliRunner().invoke(cli, args + more).exit_code for more in ([], [], ["--force"])]
    assert codes == [0, 1, 0]


def test_the_reference_example_runs(monkeypatch, capsys):
    root = RECORDING.parent.parent
    monkeypatch.chdir(root)
    text = (root / "docs" / "api.md").read_text(encoding="utf-8")
    exec(text.split("```python")[1].split("```")[0], {})
    assert '"status": "ok"' in capsys.readouterr().out
