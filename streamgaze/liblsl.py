"""pylsl, loaded at first use: on some platforms it comes without the library that it wraps.

Any public name of pylsl can be taken from here, and raises ``StreamgazeError`` without liblsl.
"""

import functools
import importlib
import time
from types import ModuleType
from typing import Any

from streamgaze.errors import StreamgazeError

MISSING = (
    "LSL needs the library liblsl, which pylsl cannot load on this machine. Install it, as with "
    "`conda install -c conda-forge liblsl`, or set PYLSL_LIB to a liblsl from "
    "https://github.com/sccn/liblsl/releases."
)


@functools.cache
def _pylsl() -> ModuleType | None:
    try:
        return importlib.import_module("pylsl")
    except (RuntimeError, OSError, ImportError, AttributeError):  # absent, unloadable or too old
        return None


def is_available() -> bool:
    return _pylsl() is not None


def require() -> ModuleType:
    """pylsl, or an error that says how to get liblsl."""
    if (pylsl := _pylsl()) is None:
        raise StreamgazeError(MISSING)
    return pylsl


def local_clock() -> float:
    """This machine's LSL clock in seconds or, without liblsl, another steady one."""
    pylsl = _pylsl()
    return pylsl.local_clock() if pylsl else time.perf_counter()


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(require(), name)
