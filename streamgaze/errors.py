"""The one exception that users are meant to see."""


class StreamgazeError(ValueError):
    """Bad input or an unreachable tracker. The message names the cause and the remedy."""
