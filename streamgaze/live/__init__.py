"""Predictions as gaze arrives, and where they go.

Names load on first use, so that recording and replaying load no model.
"""

from importlib import import_module
from typing import Any

_HOMES = {"Monitor": "monitoring", "monitor": "iterator"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
