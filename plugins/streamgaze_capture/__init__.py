"""streamgaze in Pupil Capture.

Capture may be a frozen Python 3.6 without torch, so this package holds no part of the pipeline. It
runs streamgaze as a worker process, in the environment that it was installed from.
"""

from .attention import Streamgaze

__all__ = ["Streamgaze"]
