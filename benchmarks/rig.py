"""What the live benchmarks share: LSL kept to themselves, and a monitor as users start it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

_SETTINGS = Path(__file__).parent.parent / "tests" / "lsl_api.cfg"
_FOLDER = tempfile.TemporaryDirectory()


def private_lsl() -> None:
    """Call before any use of LSL. Processes started afterwards see the same streams."""
    if "LSLAPICFG" not in os.environ:
        text = _SETTINGS.read_text(encoding="utf-8")
        config = Path(_FOLDER.name, "lsl_api.cfg")
        config.write_text(text.replace("[lab]", f"[lab]\nSessionID = {uuid.uuid4().hex}"), "utf-8")
        os.environ["LSLAPICFG"] = str(config)


def streamgaze_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "streamgaze", *map(str, arguments)]


def measured(command: list[str], checkout: Path | None = None) -> tuple[float, int]:
    """Seconds and peak bytes of a command with its children, on the package in ``checkout``."""
    own = os.environ | ({"PYTHONPATH": str(checkout.resolve())} if checkout else {})
    start, peak = time.perf_counter(), 0
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as log,
        psutil.Popen(command, cwd=checkout, env=own, stdout=log, stderr=log) as child,
    ):
        while child.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = (child, *child.children(recursive=True))
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.05)
        if child.returncode:
            log.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
    return time.perf_counter() - start, peak


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError(f"Waited {seconds:g} s for {what}.")
        time.sleep(0.01)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


@contextlib.contextmanager
def monitoring(
    *arguments: object,
    each: Callable[[dict[str, Any]], object] = lambda line: None,
    prelude: str = "",
) -> Iterator[psutil.Process]:
    """`streamgaze monitor`, with ``each`` called on every line of its JSON, to the last one.

    ``prelude`` is Python that runs in its process first.
    """
    command = streamgaze_command("monitor", *arguments, "--jsonl", "-")
    if prelude:
        command[1:3] = "-c", f"{prelude}\nfrom streamgaze.cli import main; main()"
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as child,
    ):

        def read() -> None:
            for line in child.stdout or ():
                each(json.loads(line))

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield psutil.Process(child.pid)
        finally:
            child.terminate()
            reader.join()
            log.seek(0)
            if child.wait() and os.name == "posix":
                raise RuntimeError(f"The monitor failed:\n{log.read()[-2000:]}")
