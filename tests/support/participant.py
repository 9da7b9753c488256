"""A participant who does as the calibration page says and knows only what it shows."""

import re
import threading
import time

import numpy as np
import pylsl
from playwright.sync_api import expect
from support import trackers

from streamgaze import simulate
from streamgaze.gaze import RIGHT_PUPIL, Tracker
from streamgaze.live.outputs.streams import gaze_info
from streamgaze.web.task.texts import load_texts

STRAIGHT_LINES = dict.fromkeys("COS", 0) | dict.fromkeys("LTVX", 2) | dict.fromkeys("EMW", 4)
STEPS = {"→": 1, "←": -1, "↓": 8, "↑": -8}
ANIMALS = load_texts().words["animals"]
NOTE_BLOCKS = """() => {
    window.blocks = [];
    const [cue, block] = [find("#cue"), find("#block")];
    new MutationObserver(() => {
        const last = blocks.at(-1);
        if (block.hidden) return last && (last.end ??= Date.now() / 1000);
        if (cue.hidden) return (last.start ??= Date.now() / 1000);
        if (last && !last.end) return;
        const panel = [...find("#panel").children].map((cell) => cell.innerText.split(/\\s+/));
        blocks.push({ cue: cue.textContent, panel, heading: find("#instruction h1").textContent });
    }).observe(block, { attributes: true, subtree: true });
}"""


def solve(cue, panel, steps=5):
    """The number and the text to type after so many steps. Cells are (number, arrow, word)."""
    if start := re.search(r"doubling (\d+)", cue):
        return str(int(start[1]) * 2**steps), ""
    if word := re.search("“(.+)”", cue):
        return "", " ".join(sorted(word[1])[:steps])
    if word := re.search("Picture ([A-Z]+)", cue):
        return "", " ".join(str(STRAIGHT_LINES.get(letter, 3)) for letter in word[1][:steps])
    if "Start at 1" in cue:
        return str(steps), next(word for number, _, word in panel if int(number) == steps)
    if "animals" in cue:
        animals = [word for _, _, word in panel if word in ANIMALS]
        return str(steps), (animals * steps)[steps - 1]
    at = 0
    for _ in range(steps):
        at += STEPS[panel[at][1]]
    return str(steps), panel[at][2]


class Participant:
    """Works the page by the keyboard."""

    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        page.evaluate(NOTE_BLOCKS)

    @property
    def blocks(self):
        """What each block showed, and from when to when by the wall clock."""
        return self.page.evaluate("blocks")

    def begin(self):
        self.page.locator("#welcome button").click()

    def start(self):
        """Returns once the cue shows."""
        expect(self.page.locator("#instruction")).to_be_visible()
        while self.page.locator("#instruction").is_visible():
            self.page.keyboard.press("Space")
            self.page.wait_for_timeout(100)

    def reach_question(self):
        expect(self.page.locator("#question")).to_be_visible()

    def answer(self, typed=None):
        """Returns the feedback, or None once the task is over."""
        self.reach_question()
        block = self.blocks[-1]
        for text in filter(None, typed or solve(block["cue"], block["panel"])):
            self.page.keyboard.type(f"{text}\n")
        screen = self.page.locator("#instruction:visible, #done:visible")
        done = screen.get_attribute("id") == "done"
        return None if done else self.page.locator(".feedback").inner_text()


class Headset:
    """An LSL tracker on a clock of its own. Each sample's right pupil tells when it was taken."""

    def __init__(self, rate=60):
        self.name = trackers.unique()
        self.url = f"lsl://{self.name}"
        self.sending = True
        self._gaze, self._rate = simulate(600, rate, seed=1, state="external").samples, rate
        self._began, self._clock, self._closing = time.time(), 5000.0, threading.Event()
        self._outlet = pylsl.StreamOutlet(gaze_info(self.name, self.name, Tracker(simulated=True)))
        self._thread = threading.Thread(target=self._send, daemon=True)

    def taken_at(self, samples):
        """By the wall clock."""
        return self._began + (samples[:, RIGHT_PUPIL] - 3) * 100

    def drop_out(self, seconds=1.5):
        self.sending = False
        time.sleep(seconds)
        self.sending = True

    def reset_clock(self):
        self._clock -= 8

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._thread.join()
        self._outlet = None

    def _send(self):
        sent = 0
        while not self._closing.wait(0.03):
            rows = np.arange(sent, sent := int((time.time() - self._began) * self._rate))
            if self.sending and len(rows):
                samples = self._gaze[rows]
                samples[:, RIGHT_PUPIL] = 3 + rows / self._rate / 100
                self._outlet.push_chunk(samples, (self._clock + rows / self._rate).tolist())
