"""How every kernel is compiled: kept on disk, and without the GIL so that acquisition runs on."""

import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# numba notices a change only in a kernel's own file, not in the kernels that it calls. Naming the
# cache after all their sources keeps an upgrade from running old code.
_PACKAGE = Path(__file__).parent.parent
_SOURCES = sorted(
    path
    for pattern in ("gaze.py", "windows/*.py", "features/*.py", "reference/measuring/*.py")
    for path in _PACKAGE.glob(pattern)
)
_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def kernel(function: Function, fastmath: bool = False) -> Function:
    function.__qualname__ += f"_{_STAMP:08x}"
    compiled = functools.partial(njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return cast(Function, compiled(cache=True)(function))
    except RuntimeError:  # neither the installation nor the user's cache folder is writable
        _say_uncached()
        return cast(Function, compiled()(function))


@functools.cache
def _say_uncached() -> None:
    logging.getLogger(__name__).warning(
        "No folder is writable for compiled code, so every start compiles it anew. Set "
        "NUMBA_CACHE_DIR to a folder of your own."
    )


def finite_kernel(function: Function) -> Function:
    """A kernel that never meets NaN, so that its sums and extremes can be vectorised."""
    return kernel(function, fastmath=True)
