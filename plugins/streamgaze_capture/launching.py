"""Start the worker with the Python that installed the plugin, clear of Capture's own."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys

ENVIRONMENT_FILE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "environment.json")
CREATE_NO_WINDOW = 0x08000000


def launch(arguments, folder):
    """The worker's process, with a pipe for each standard stream."""
    with open(ENVIRONMENT_FILE, encoding="utf-8") as file:
        python = json.load(file)["python"]
    environment, user = _environment(), _ordinary_user()
    if user:
        environment.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name)
    with _system_libraries():
        return subprocess.Popen(
            [python, "-X", "utf8", "-m", "streamgaze", "plugin", "worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment,
            preexec_fn=user and _becoming(user),
            creationflags=CREATE_NO_WINDOW if os.name == "nt" else 0,
        )


def _ordinary_user():
    """Who installed the plugin, where Capture runs as root (it does on macOS 12 and later)."""
    if os.name != "posix" or os.geteuid():
        return None
    import pwd

    uid = os.stat(ENVIRONMENT_FILE).st_uid or int(os.environ.get("SUDO_UID", 0))
    return pwd.getpwuid(uid) if uid else None


def _becoming(user):
    groups = os.getgrouplist(user.pw_name, user.pw_gid)[: os.sysconf("SC_NGROUPS_MAX")]

    def become():
        os.setgroups(groups)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)

    return become


def _environment():
    """Capture's environment, less what would make another Python load the bundle's libraries."""
    dropped = ("PYTHONHOME", "PYTHONPATH", "_MEI", "_PYI")
    environment = {name: os.environ[name] for name in os.environ if not name.startswith(dropped)}
    if getattr(sys, "frozen", False):
        environment["LD_LIBRARY_PATH"] = environment.pop("LD_LIBRARY_PATH_ORIG", "")
    return environment


@contextlib.contextmanager
def _system_libraries():
    """On Windows a child inherits the bundle's DLL folder, unless that is unset meanwhile."""
    if os.name != "nt" or not getattr(sys, "frozen", False):
        yield
        return
    ctypes.windll.kernel32.SetDllDirectoryW(None)
    try:
        yield
    finally:
        ctypes.windll.kernel32.SetDllDirectoryW(sys._MEIPASS)
