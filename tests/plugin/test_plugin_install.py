import ast
import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamgaze.cli import cli

MODULES = sorted((Path(__file__).parents[2] / "plugins").rglob("*.py"))
IN_THE_BUNDLE = {"plugin", "pyglui", "zmq"} | {
    *("collections", "contextlib", "ctypes", "functools", "json", "logging", "os", "queue"),
    *("subprocess", "sys", "textwrap", "threading", "time", "traceback"),
}


def plugin(*arguments):
    return CliRunner().invoke(cli, ["plugin", *map(str, arguments)])


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.name)
def test_the_plugin_needs_only_python_3_6_and_the_bundle(module):
    nodes = list(ast.walk(ast.parse(module.read_text("utf-8"), feature_version=(3, 6))))
    imported = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    imported += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    assert {name.split(".")[0] for name in imported} <= IN_THE_BUNDLE


def test_install_goes_to_the_home_folder_and_uninstall_leaves_other_plugins(tmp_path, monkeypatch):
    home = tmp_path / "Zoë's home"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    target = home / "pupil_capture_settings" / "plugins" / "streamgaze_capture"
    assert str(target) in plugin("install").output
    (target / "outdated.py").touch()
    (target.parent / "another.py").touch()
    assert plugin("install").exit_code == 0
    assert {path.name for path in target.glob("*.py")} == {path.name for path in MODULES}
    assert json.loads((target / "environment.json").read_bytes()) == {"python": sys.executable}
    assert "Removed" in plugin("uninstall").output
    assert [path.name for path in target.parent.iterdir()] == ["another.py"]
    assert "is not in" in plugin("uninstall").output


@pytest.mark.parametrize("given", ["", "capture_settings", "capture_settings/plugins"])
def test_a_checkout_of_capture_is_found_from_any_of_its_folders(tmp_path, given):
    (tmp_path / "pupil_src").mkdir()
    plugin("install", "--dir", tmp_path / given)
    assert (tmp_path / "capture_settings/plugins/streamgaze_capture/__init__.py").is_file()


@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_a_folder_that_it_did_not_make_is_left_alone(tmp_path, action):
    theirs = tmp_path / "streamgaze_capture" / "notes.txt"
    theirs.parent.mkdir()
    theirs.touch()
    result = plugin(action, "--dir", tmp_path)
    assert result.exit_code == 1
    assert "left alone" in result.output
    assert theirs.exists()
