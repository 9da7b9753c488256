import ast
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.capture_host import Host

from streamgaze.cli import cli
from streamgaze.live.capture import install

MODULES = sorted((Path(__file__).parents[2] / "plugins").rglob("*.py"))
IN_THE_BUNDLE = {"plugin", "pyglui", "zmq"} | {
    *("collections", "contextlib", "ctypes", "functools", "json", "logging", "os", "queue"),
    "math",
    "pwd",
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


NOBODY = 65534
posix = pytest.mark.skipif(os.name != "posix", reason="it is about POSIX owners")


@pytest.fixture
def open_folder():
    """Unlike ``tmp_path``, one that every user can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@pytest.fixture
def as_user(open_folder, monkeypatch):
    """Runs `streamgaze plugin` as somebody whom permissions bind."""
    copy = shutil.copytree(MODULES[0].parent, open_folder / "source")
    monkeypatch.setattr(install, "_source", lambda: copy)

    def run(*arguments):
        own = os.geteuid()
        os.seteuid(own or NOBODY)
        try:
            return plugin(*arguments)
        finally:
            os.seteuid(own)

    return run


@posix
def test_a_settings_folder_that_root_owns_gets_the_command_that_frees_it(open_folder, as_user):
    settings = open_folder / "my pupil_capture_settings"
    (settings / "plugins").mkdir(0o555, parents=True)
    result = as_user("install", "--dir", settings)
    assert result.exit_code == 1
    assert f"sudo chown -R \"$USER\" '{settings / 'plugins'}'" in result.output


@posix
def test_what_capture_compiled_as_root_hinders_neither_reinstall_nor_removal(open_folder, as_user):
    target = open_folder / "plugins" / "streamgaze_capture"
    assert as_user("install", "--dir", target.parent).exit_code == 0
    shutil.rmtree(target / "__pycache__", ignore_errors=True)
    (target / "__pycache__").mkdir()
    (target / "__pycache__" / "menu.cpython-311.pyc").touch()
    (target / "__pycache__").chmod(0o555)
    for action, modules in (("install", MODULES), ("uninstall", []), ("install", MODULES)):
        result = as_user(action, "--dir", target.parent)
        assert result.exit_code == 0, result.output
        assert {path.name for path in target.glob("*.py")} == {path.name for path in modules}


def test_a_half_deleted_plugin_is_installed_again(folder):
    (folder / "streamgaze_capture" / "environment.json").unlink()
    result = plugin("install", "--dir", folder)
    assert result.exit_code == 0, result.output
    assert (folder / "streamgaze_capture" / "environment.json").is_file()


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can become another user")
@pytest.mark.parametrize("installed_with_sudo", [False, True])
def test_the_worker_is_not_root_when_capture_is(open_folder, monkeypatch, installed_with_sudo):
    plugin("install", "--dir", open_folder)
    python = open_folder / "python"
    python.write_text('#!/bin/sh\necho "user $(id -u) in $(id -G) at $HOME." >&2; exit 1\n')
    python.chmod(0o755)
    environment = open_folder / "streamgaze_capture" / "environment.json"
    environment.write_text(json.dumps({"python": str(python)}))
    if installed_with_sudo:
        monkeypatch.setenv("SUDO_UID", str(NOBODY))
    else:
        os.chown(environment, NOBODY, NOBODY)
    with Host(open_folder) as host:
        host.run_until(lambda: host.status.startswith("user"))
        assert host.status.startswith(f"user {NOBODY} in {NOBODY} at ")
        assert f"at {Path.home()}." not in host.status
