"""How every kernel is compiled: kept on disk, and without the GIL so that acquisition runs on."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def finite_kernel(function: Function) -> Function:
    """A kernel that never meets NaN, so that its sums and extremes can be vectorised."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": True}
    return cast(Function, njit(**options)(function))
