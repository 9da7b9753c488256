"""Text from files and trackers, made safe to show."""


def printable(text: str) -> str:
    """Without the control characters that break XML or steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
