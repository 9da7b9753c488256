"""From irregular samples to evenly sampled windows with blinks removed."""

from streamgaze.windows.buffer import WindowBuffer
from streamgaze.windows.window import Preprocessing, Window

__all__ = ["Preprocessing", "Window", "WindowBuffer"]
