import json
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from support.browser import browser_page
from support.live import started
from support.participant import solve

import streamgaze
from streamgaze.live.replay import serve_lsl
from streamgaze.sources import Chunk
from streamgaze.training.personal.blocks import labelled_blocks
from streamgaze.web.task.problems import KINDS, LABELS, make_problem, plan
from streamgaze.web.task.session import Session

WATCH_PANELS = """() => {
    const panel = document.querySelector("#panel");
    window.seen = [];
    const note = () => seen.push([...panel.children].map((cell) => cell.textContent));
    new MutationObserver(note).observe(panel, { childList: true });
}"""
START_WHEN_TRACKED = """async () => {
    while (!tracking) await sleep(50);
    document.querySelector("#instruction button").click();
}"""
seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 5))
def test_the_plan_is_balanced_in_every_pair(seed, rounds):
    order = plan(rounds, Random(seed))
    assert Counter(order) == {(label, kind): rounds for label in LABELS for kind in KINDS}
    assert all(first[0] != second[0] for first, second in zip(order[::2], order[1::2]))


@given(seeds, st.sampled_from(KINDS), st.sampled_from(KINDS))
def test_the_display_does_not_depend_on_the_task(seed, one, other):
    external = make_problem("external", one, Random(seed))
    assert external.panels == make_problem("internal", other, Random(seed)).panels


@given(seeds, st.sampled_from(LABELS), st.sampled_from(KINDS))
def test_answers_are_checked(seed, label, kind):
    trial = make_problem(label, kind, Random(seed))
    right = solve(trial.instruction, trial.panels)
    assert trial.accepts(f" {right} ")
    wrong = str(int(right) + 3) if right.isdecimal() else right[::-1]
    assert not any(map(trial.accepts, (wrong, "", "no idea")))


class Driver:
    """Takes the page's part, and the tracker's."""

    def __init__(self):
        self.markers, self.clock = [], 100.0
        self.session = Session(self.markers.append, lambda: None, rounds=1, seconds=12)
        self.feed(1)

    def post(self, path, **fields):
        with urllib.request.urlopen(self.session.url + path, json.dumps(fields).encode()) as answer:
            return json.load(answer)

    def feed(self, seconds, value=1.0, restarted=False):
        stamps = self.clock + np.arange(1, 10 * seconds + 1) / 10
        self.clock = stamps[-1]
        samples = np.full((len(stamps), 6), value)
        self.session.gaze("", Chunk(stamps, samples, (), time.perf_counter(), restarted))

    def block(self, answer=None, watched=True, seconds=12, **signal):
        trial = self.post("next")
        self.post("edge", id=trial["id"])
        self.feed(seconds, **signal)
        self.post("edge", id=trial["id"])
        answer = answer or solve(trial["instruction"], trial["panels"])
        return self.post("answer", id=trial["id"], answer=answer, watched=watched)


@pytest.fixture
def driver():
    driver = Driver()
    yield driver
    driver.session.stop_serving()


@pytest.mark.parametrize(
    ("mishap", "fault"),
    [
        ({"answer": "no idea"}, "the answer was off"),
        ({"watched": False}, "the page was hidden"),
        ({"value": np.nan}, "the tracker lost the eyes"),
        ({"restarted": True}, "the tracker lost the eyes"),
        ({"seconds": 4}, "the tracker lost the eyes"),
    ],
)
def test_a_spoilt_block_stays_unlabelled_and_comes_again(driver, mishap, fault):
    assert driver.block(**mishap) == {"fault": fault, "repeated": True}
    assert not {marker.label for marker in driver.markers} & set(LABELS)
    for _ in range(6):
        assert not driver.session.finished.is_set()
        assert driver.block()["fault"] is None
    assert driver.session.finished.is_set()
    tasks = {f"{label}/{kind}" for label in LABELS for kind in KINDS}
    assert {marker.label for marker in driver.markers} > tasks


def test_the_task_ends_even_if_every_answer_is_wrong(driver):
    assert [driver.block("?")["repeated"] for _ in range(9)] == [True] * 3 + [False] * 6
    assert driver.post("next") is None


def test_a_reloaded_page_starts_its_block_again_and_the_old_one_is_refused(driver):
    old = driver.post("next")
    driver.post("edge", id=old["id"])
    driver.feed(5)
    assert driver.block()["fault"] is None
    assert [marker.time for marker in driver.markers] == pytest.approx([106, 106, 118])
    with pytest.raises(urllib.error.HTTPError, match="400"):
        driver.post("answer", id=old["id"], answer="1", watched=True)


def test_calibrate_in_a_browser_against_a_replayed_source(tmp_path):
    gaze, options = streamgaze.simulate(300, 60), ("--rounds", 1, "--block", 5, "--no-browser")
    with (
        serve_lsl(gaze, name=uuid.uuid4().hex, speed=6, loop=True) as replay,
        started("calibrate", replay.url, "--participant", "P 1", *options, cwd=tmp_path) as child,
        browser_page() as page,
    ):
        url = next(line for line in child.stderr if "Calibration task:" in line).split()[-1]
        # A block then takes 2 s, and holds 12 s of gaze.
        page.add_init_script("const wait = setTimeout; setTimeout = (f, ms) => wait(f, ms / 2.5);")
        page.goto(url)
        page.evaluate(WATCH_PANELS)
        page.get_by_text("Begin").click()
        screens = page.locator("#instruction:visible, #result:visible")
        while screens.get_attribute("id") == "instruction":
            instruction = page.locator("#instruction h1").inner_text()
            page.evaluate(START_WHEN_TRACKED)
            expect(page.locator("#answer")).to_be_focused()
            page.keyboard.type(solve(instruction, page.evaluate("seen.splice(0)")) + "\n")
        expect(page.locator("#result")).to_contain_text("The personal model is")
        output, log = child.communicate(timeout=90)
    assert child.returncode == 0, log
    assert "the answer was off" not in log
    assert "8 s windows: personal" in output
    assert streamgaze.load_model(tmp_path / "P_1.safetensors").participant == "P 1"
    blocks = labelled_blocks(streamgaze.read(tmp_path / "P_1.xdf"))
    assert len(blocks) == log.count(": good")
    assert {block.label for block in blocks} == set(LABELS)
