"""The task in a real browser, against a real LSL stream."""

import contextlib
import json
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from support.participant import NOTE_BLOCKS, Headset, Participant, solve
from support.windowed import windowed_tab

import streamgaze
from streamgaze.labels import Labelling, stretches
from streamgaze.live.acquisition import Acquisition
from streamgaze.web.task import session as sessions
from streamgaze.web.task.labelling import TaskRecorder
from streamgaze.web.task.texts import ENGLISH, load_texts

HEADINGS = {"Search the screen": "external", "Work in your head": "internal"}
LOST = "The tracker lost your eyes, so that task does not count. One like it will come later."


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Starts the task, with short blocks, and gives the tracker and the page's address."""

    @contextlib.contextmanager
    def task(seconds, cue=0.2, practice=False, texts=None):
        monkeypatch.setattr(sessions, "CUE_SECONDS", cue)
        with Headset() as headset:
            live = Acquisition(headset.url, wait=90, outputs=[TaskRecorder(tmp_path / "task.xdf")])
            session = sessions.Session(live, lambda url: None, load_texts(texts), 2, seconds)
            if not practice:
                session._practice.clear()
            live.add_output(session)
            with live:
                yield headset, session.url

    return task


@pytest.mark.parametrize("mishap", [Headset.drop_out, Headset.reset_clock])
def test_labels_are_true_wherever_the_tracker_fails(task, page, tmp_path, mishap):
    with task(seconds=2, cue=0.5) as (headset, url):
        person = Participant(page, url)
        mishap(headset)  # at the welcome
        person.begin()
        mishap(headset)  # at the instruction
        person.start()
        person.reach_question()
        time.sleep(0.2)
        mishap(headset)  # at the question
        time.sleep(0.5)
        assert person.answer() == "Good."
        person.start()
        mishap(headset)  # at the cue, which may reach into the block
        feedback = ["Good.", person.answer()]
        person.start()
        expect(page.locator("#cue")).to_be_hidden()
        time.sleep(0.3)
        mishap(headset)  # in the block
        assert person.answer() == LOST
        person.start()
        assert person.answer() == "Good."
    shown = [b for b, said in zip(person.blocks, [*feedback, LOST, "Good."]) if said == "Good."]
    gaze = streamgaze.read(tmp_path / "task.xdf")
    labelled = stretches(gaze, Labelling())
    assert [stretch.label for stretch in labelled] == [HEADINGS[b["heading"]] for b in shown]
    for stretch, block in zip(labelled, shown):
        taken = headset.taken_at(gaze.samples[stretch.rows])
        assert np.nanmin(taken) > block["start"] - 0.5
        assert np.nanmax(taken) < block["end"] + 0.5
        assert len(taken) > 60


def test_a_newcomer_is_led_through_practice_and_no_slip_of_the_finger_costs_a_block(task, page):
    with task(seconds=0.6, practice=True) as (headset, url):
        person = Participant(page, url)
        headset.sending = False
        person.begin()
        expect(page.locator("#trouble")).to_contain_text("Waiting for the tracker")
        page.wait_for_timeout(800)
        page.keyboard.press("Space")
        expect(page.locator(".progress")).to_have_text("Practice")
        assert person.blocks == []
        headset.sending = True

        person.start()
        person.reach_question()
        page.keyboard.press("Enter")
        expect(page.locator(".retype")).to_contain_text("Type your answer")
        page.keyboard.type("many\ncat\n")
        expect(page.locator(".retype")).to_contain_text("in digits")
        page.get_by_role("button", name="I lost track").click()
        expect(page.locator(".feedback")).to_contain_text("A right answer would have been: 5, ")
        person.start()
        assert person.answer() == "Good."

        page.wait_for_timeout(800)
        page.keyboard.press("Enter")
        before = page.content()
        person.start()
        assert person.answer() == "Good. The practice is over."
        assert len(person.blocks) == 3
        assert person.blocks[-1]["cue"] not in before
        expect(page.locator(".progress")).to_have_text("Task 1 of 12")
    expect(page.locator("#trouble")).to_contain_text("Please tell the experimenter")


def test_a_translation_reaches_every_screen_as_text(task, page, tmp_path):
    texts = json.loads(ENGLISH.read_bytes())
    for group in (texts["screens"], *texts["tasks"].values()):
        group |= {name: f"<i>é</script> {text}" for name, text in group.items()}
    (tmp_path / "own.json").write_text(json.dumps(texts | {"language": "fr"}))
    with task(seconds=0.6, texts=tmp_path / "own.json") as (_, url):
        person, lines = Participant(page, url), []
        for step in (lambda: None, person.begin, person.start):
            step()
            expect(page.locator("form:visible")).to_be_visible()
            lines += filter(None, page.locator("form:visible").inner_text().splitlines())
    assert len(lines) > 10
    assert all(line.strip().startswith("<i>é</script>") for line in lines)
    assert page.locator("html").get_attribute("lang") == "fr"


def test_a_block_does_not_count_while_another_tab_hides_it(task, browser, tmp_path):
    def do_block(meanwhile):
        tab.until('!find("#instruction").hidden')
        tab.until('find("#instruction").requestSubmit() || !find("#block").hidden')
        meanwhile()
        tab.until('!find("#question").hidden')
        block = tab.evaluate("blocks.at(-1)")
        for name, text in zip(("number", "text"), solve(block["cue"], block["panel"])):
            tab.evaluate(f'find("[name={name}]").value = "{text}"')
        tab.evaluate('find("#question").requestSubmit()')
        return tab.until('!find("#instruction").hidden && find(".feedback").textContent')

    def look_away():
        with tab.hidden():
            pass

    with task(seconds=2) as (_, url), windowed_tab(browser, url, tmp_path / "profile") as tab:
        tab.evaluate(f'({NOTE_BLOCKS})(); find("#welcome").requestSubmit()')
        assert do_block(look_away).startswith("This page was hidden, so that task does not count.")
        assert do_block(lambda: None) == "Good."
    assert len(stretches(streamgaze.read(tmp_path / "task.xdf"), Labelling())) == 1
