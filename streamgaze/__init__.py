"""Internal or external attention from a live eye tracker.

The names in ``__init__.pyi`` load on first use, so that importing the package loads neither torch
nor numba.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
