"""``python -m benchmarks [NAME ...]`` prints the speed table, each part in a fresh process."""

import os
import platform
import subprocess
import sys
from importlib import import_module, metadata

from benchmarks.timing import Row

NAMES = (
    "window",
    "commands",
    "verbs",
    "reading",
    "latency",
    "browser",
    "streams",
    "reference",
    "training",
    "long_file",
    "soak",
)
_PEERS = ("numpy", "numba", "torch", "pyts", "pymovements", "pyxdf", "pandas", "pylsl")


def print_row(cells: tuple[str, ...]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark called {unknown.pop()}. There are: {', '.join(NAMES)}.")
    if len(names) == 1:
        for row in import_module(f"benchmarks.{names[0]}").rows():
            print_row(row)
        return
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _PEERS)
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(versions, end="\n\n")
    print_row(Row("Work", "streamgaze", "Beside", "Result", "Target"))
    print_row(("---",) * len(Row._fields))
    for name in names or NAMES:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
