"""What the plugin puts on the backbone and into recordings, all on Capture's present clock."""

import time

MAX_STEP_BACK, MAX_GAP = 0.5, 10.0  # as in streamgaze: past these the signal starts anew
APART = 1e-4  # seconds between two annotations, so that no sorting swaps them


class Transcript:
    """Collects data during a frame. ``clock`` gives Pupil time, which anybody may set."""

    def __init__(self, clock):
        self._clock = clock
        self.now, self._ticked = clock(), time.monotonic()
        self._jump = 0.0
        self._annotated = float("-inf")
        self._data, self._annotations = [], []

    def tick(self):
        """Begin a frame. Returns whether the clock was set since the last one."""
        before, ticked = self.now, self._ticked
        self.now, self._ticked = self._clock(), time.monotonic()
        jump = self.now - before - (self._ticked - ticked)
        if self.now - before >= -MAX_STEP_BACK and jump <= MAX_GAP:
            return False
        self._jump = jump
        self._annotated += jump
        for annotation in self._annotations:  # made between two frames
            annotation["timestamp"] += jump
        return True

    def place(self, stamp):
        """A recent stamp on the present clock. It may have been on its way when that was set."""
        moved = stamp + self._jump
        return moved if abs(moved - self.now) < abs(stamp - self.now) else stamp

    def publish(self, name, stamp, fields):
        self._data.append(dict(fields, topic="streamgaze." + name, timestamp=stamp))

    def annotate(self, label, stamp=None, **extra):
        """Returns its stamp. Readers sort by it, so it never lies before an earlier one's."""
        self._annotated = max(self.now if stamp is None else stamp, self._annotated + APART)
        fixed = {"topic": "annotation", "timestamp": self._annotated, "duration": 0.0}
        self._annotations.append(dict(extra, label="streamgaze:" + label, **fixed))
        return self._annotated

    def hand_over(self, events):
        """Capture publishes and records what is in ``events``."""
        events.setdefault("streamgaze", []).extend(self._data)
        events.setdefault("annotation", []).extend(self._annotations)
        self._data, self._annotations = [], []
        return events
