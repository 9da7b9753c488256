"""A reading task with thought probes: some when attention turns inward, some at random.

Start the monitor in its own terminal, then run this file from PsychoPy:

    streamgaze monitor pupil://localhost --publish lsl --record p01.xdf

It needs PsychoPy and pylsl, and not streamgaze. Without a tracker, try it against
`streamgaze demo --publish lsl`. Its markers label the time before each probe:

    streamgaze evaluate study.csv --before 10

For a control group, set YOKED to a cue list of one participant, and the probes come at its times:

    streamgaze cues p01.xdf --since "task start" --out p01-cues.csv
"""

import csv
import math
import random
import socket
import threading
import time

import pylsl

STREAM = "streamgaze_attention"  # the monitor's --name, then _attention
HOST = socket.gethostname()  # where the monitor runs; other labs may publish the same name
MINUTES = 10
YOKED = None  # or a cue list, such as "p01-cues.csv"
LEAST_GAP = 20  # seconds between any two probes
CONTROL_EVERY = 60  # mean seconds from the end of that gap to a random probe
QUESTION = "Just now, where was your attention?\n\nF: on the text        J: on my own thoughts"
ANSWERS = {"f": "external", "j": "internal"}
TEXT = "Put your reading material here."


class Attention:
    """The monitor's latest state, kept up to date on a thread, so that no frame waits for it."""

    def __init__(self, name=STREAM, host=HOST, stale_after=1.0):
        self._name, self._host, self._stale_after = name, host, stale_after
        self._latest = ("unknown", -math.inf)
        self._cued = -math.inf
        self._running = True
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def state(self):
        """`external`, `internal`, or `unknown` with no signal, no monitor or old predictions."""
        state, made = self._latest
        return state if pylsl.local_clock() - made < self._stale_after else "unknown"

    def cue(self):
        """True once for each cue, unless it has grown old before it was asked for."""
        if pylsl.local_clock() - self._cued >= self._stale_after:
            return False
        self._cued = -math.inf
        return True

    def close(self):
        self._running = False
        self._thread.join()

    def _follow(self):
        while self._running:
            found = pylsl.resolve_byprop("name", self._name, minimum=99, timeout=1.0)
            for stream in (s for s in found if s.hostname() == self._host):
                try:
                    self._read(stream)
                except RuntimeError:  # the monitor has gone; look for the next one
                    break

    def _read(self, stream):
        inlet = pylsl.StreamInlet(stream, recover=False, processing_flags=pylsl.proc_clocksync)
        labels, channel = [], inlet.info(5).desc().child("channels").first_child()
        while not channel.empty():
            labels.append(channel.child_value("label"))
            channel = channel.next_sibling()
        trigger, cue = labels.index("trigger"), labels.index("cue")
        while self._running:
            sample, stamp = inlet.pull_sample(timeout=0.2)
            if sample:
                code = sample[trigger]  # the index of a class, and the classes come first
                state = "unknown" if math.isnan(code) else labels[int(code)]
                self._latest = (state, min(stamp, pylsl.local_clock()))
                if sample[cue]:
                    self._cued = self._latest[1]


def read_onsets(path):
    """The seconds from the task's start to each cue in a cue list."""
    with open(path, encoding="utf-8", newline="") as file:
        return sorted(float(row["onset"]) for row in csv.DictReader(file) if row["onset"])


class Probes:
    """Says on each frame whether a probe is due. Control probes take no notice of the state."""

    def __init__(self, now, onsets=None):
        self._yoked = None if onsets is None else [now + onset for onset in onsets]
        self.rest(now)

    def rest(self, now):
        self._earliest = now + LEAST_GAP
        self._control = self._earliest + random.expovariate(1 / CONTROL_EVERY)

    def due(self, now, cue):
        if self._yoked is not None:  # another participant's cues stand in for this one's
            cue = any(time <= now for time in self._yoked)
            self._yoked = [time for time in self._yoked if time > now]
        if now >= self._control:
            return "control"
        return "triggered" if cue and now >= self._earliest else None


def run(window, attention, log):
    from psychopy import event, visual

    text = visual.TextStim(window, TEXT, height=0.04)
    question = visual.TextStim(window, QUESTION, height=0.04, wrapWidth=1.2)
    source_id = f"thought_probes:{socket.gethostname()}"
    markers = pylsl.StreamOutlet(
        pylsl.StreamInfo("thought_probes", "Markers", 1, 0, "string", source_id)
    )
    markers.wait_for_consumers(10)  # a marker sent before the monitor listens is lost
    start = pylsl.local_clock()
    markers.push_sample(["task start"], start)
    probes = Probes(start, read_onsets(YOKED) if YOKED else None)
    while pylsl.local_clock() - start < 60 * MINUTES and not event.getKeys(["escape"]):
        text.draw()
        window.flip()
        state = attention.state()
        kind = probes.due(pylsl.local_clock(), attention.cue())
        if kind:
            question.draw()
            window.flip()
            shown = pylsl.local_clock()
            markers.push_sample([f"probe {kind}"], shown)
            key = event.waitKeys(keyList=[*ANSWERS, "escape"])[0]
            if key == "escape":
                return
            markers.push_sample([f"answer {ANSWERS[key]}"])
            log.writerow([shown, kind, state, ANSWERS[key], pylsl.local_clock() - shown])
            probes.rest(pylsl.local_clock())


def main():
    from psychopy import visual

    attention = Attention()
    window = visual.Window(fullscr=True, units="height")
    name = time.strftime("probes-%Y%m%d-%H%M%S.csv")
    try:
        with open(name, "x", encoding="utf-8", newline="", buffering=1) as file:
            log = csv.writer(file)
            log.writerow(["lsl_time", "probe", "predicted", "reported", "response_time"])
            run(window, attention, log)
    finally:
        window.close()
        attention.close()


if __name__ == "__main__":
    main()
