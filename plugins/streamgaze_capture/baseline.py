"""The wearer's baseline, which outlasts any one worker."""

import json


class KeptBaseline:
    """Follows the worker's journal, and says each turn of events through ``annotate``."""

    def __init__(self, annotate):
        self._annotate = annotate
        self.text = None  # the values in use, as JSON
        self.taking = False

    def follow(self, name, values):
        if name == "start_baseline":
            self.taking = True
            self._annotate("baseline started")
        elif name == "cancel_baseline":
            self.abandon()
        elif name == "baseline" and self.taking:  # and not one that was dropped while on its way
            self.text, self.taking = json.dumps(values["baseline"]), False
            self.repeat()
        elif name == "use_baseline" and values["baseline"] is None:
            self.drop()

    def repeat(self):
        """Say what holds now."""
        if self.text:
            self._annotate("baseline", baseline=self.text)
        if self.taking:
            self._annotate("baseline started")

    def abandon(self):
        """The one that was being taken will not be complete. An earlier one stays."""
        if self.taking:
            self.taking = False
            self._annotate("baseline abandoned")

    def drop(self):
        self.abandon()
        if self.text:
            self.text = None
            self._annotate("baseline dropped")
