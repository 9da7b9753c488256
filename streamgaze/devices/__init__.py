"""What each maker's data means: decoding, degrees, stream recognition and ordering."""

from streamgaze.devices.layout import Layout

__all__ = ["Layout"]
