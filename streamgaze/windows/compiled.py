"""How every kernel is compiled: kept on disk, and without the GIL so that acquisition runs on.

Kernels are written as plain loops. Each array expression, and each of numba's own ``sort``,
``median``, ``min`` or ``searchsorted``, adds 0.1 s or more to the first run after installing.
"""

import functools
import logging
import zlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# numba notices a change only in a kernel's own file, not in the kernels that it calls. Naming the
# cache after all their sources keeps an upgrade from running old code.
_PACKAGE = Path(__file__).parent.parent
_SOURCES = sorted(
    path
    for pattern in ("gaze.py", "windows/*.py", "features/*.py", "reference/measuring/*.py")
    for path in _PACKAGE.glob(pattern)
)
_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CACHED: dict[str, list[Any]] = defaultdict(list)
"""By module: its kernels that are kept on disk."""


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    function.__qualname__ += f"_{_STAMP:08x}"
    compiled = functools.partial(njit, nogil=True, **_OPTIONS)
    try:
        dispatcher = compiled(cache=True)(function)
        _CACHED[function.__module__].append(dispatcher)
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        _say_uncached()
        dispatcher = compiled()(function)
    return cast(Function, dispatcher)


def subroutine(function: Function, fastmath: bool = False) -> Function:
    """A function that only kernels call. It compiles sooner, and stays plain Python otherwise."""
    return cast(Function, register_jitable(fastmath=fastmath, **_OPTIONS)(function))


def finite_subroutine(function: Function) -> Function:
    """A subroutine that never meets NaN, so that its sums and extremes can be vectorised."""
    return subroutine(function, fastmath=True)


def awaits_compiling(module: str) -> bool:
    """Whether the module has a kernel that can be kept on disk and is not there yet."""
    return any(
        not any(Path(kernel.stats.cache_path).glob(f"*.{kernel.py_func.__qualname__}-*.nbi"))
        for kernel in _CACHED[module]
        if not kernel.signatures
    )


@functools.cache
def say_compiling() -> None:
    """Once in a process. A warning, so that it shows in a notebook too."""
    log.warning("Compiling for this computer, which takes some seconds. Later runs start sooner.")


@functools.cache
def _say_uncached() -> None:
    log.warning(
        "No folder is writable for compiled code, so every start compiles it anew. Set "
        "NUMBA_CACHE_DIR to a folder of your own."
    )


class _Announcer(event.Listener):
    """numba's event comes only for what its cache lacks."""

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__qualname__.endswith(f"_{_STAMP:08x}"):
            say_compiling()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
