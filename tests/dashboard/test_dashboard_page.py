import contextlib
import json
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect
from support import audience
from support.browser import OVERFLOWING
from support.live import Sender
from support.windowed import windowed_tab

import streamgaze
from streamgaze import Monitor, Pipeline, Prediction, Smoothing, load_model, simulate
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.live.status import Status
from streamgaze.models.dictated import DICTATED
from streamgaze.web.dashboard import Dashboard
from streamgaze.web.glance import glance

HTML = "<img src=x onerror=document.body.remove()><b>P1</b>"
ANSWERED = re.compile("^(external|internal)$")
READINGS = """() => new Promise((resume) => {
    const [seen, part] = [new Map(), (name) => find(`#detail ${name}`)];
    setInterval(() => {
        const [state, because] = [part(".state").textContent, part(".because").textContent];
        const y = part(".plot path.smoothed").getAttribute("d").split(" ").at(-1);
        if (because.includes("%")) seen.set(state + because, [state, because, 100 - y / 10]);
        const readings = [...seen.values()];
        if (new Set(readings.map(([state]) => state)).size > 1) resume(readings);
    }, 30);
})"""
NOTE_STALENESS = """() => {
    let last = heard;
    setInterval(() => {
        if (heard !== last) [last, window.checks] = [heard, 0];
        else if (find("#gone").hidden) window.checks = (window.checks ?? 0) + 1;
    }, 100);
}"""


@contextlib.contextmanager
def watching(page, recordings, *outputs, speed=5, **options):
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(Sender(gaze)) for gaze in recordings]
        monitor = Monitor([sender.url for sender in senders], windows=3, wait=90, **options)
        for output in (*outputs, dashboard := Dashboard(monitor, 0)):
            monitor.add_output(output)
        stack.enter_context(monitor)
        page.goto(dashboard.url)
        yield monitor, dashboard, *(sender.play(speed) for sender in senders)


def fact(page, name):
    return page.locator(f'[data-fact="{name}"]')


def test_a_pair_with_notes_baselines_a_dropout_and_the_end(page, tmp_path):
    gaze, recorder = simulate(1800, 60), Recorder(tmp_path / "pair.xdf")
    with watching(page, [gaze, gaze], recorder, participant=[HTML, "Bo"]) as (monitor, _, _, bo):
        expect(page.locator(".tile .state")).to_have_text([ANSWERED] * 2)
        expect(page.locator(".tile h2")).to_have_text([HTML, "Bo"])
        expect(page.locator("#run")).to_contain_text("recording pair.xdf")
        page.get_by_placeholder("Note for everyone").fill("internal")
        page.keyboard.press("Enter")
        expect(page.locator("output")).to_have_text("✓ Noted")

        page.locator(".tile", has_text="Bo").last.click()
        expect(page.locator("#detail h2")).to_have_text("Bo")
        expect(fact(page, "Rate")).to_have_text("60 Hz")
        expect(page.locator(".gaze .plot path.across").last).to_have_attribute("d", re.compile("L"))
        page.get_by_placeholder("Note for Bo").fill(HTML)
        page.keyboard.press("Enter")
        expect(page.locator(".plot .marker").or_(fact(page, "Last marker")).last).to_contain_text(
            HTML
        )
        assert page.locator("main img, h2 b").count() == 0
        page.get_by_text("Images of the latest window").click()
        expect(page.locator("#images canvas")).to_have_count(18)
        page.get_by_text("Images of the latest window").click()

        page.get_by_role("button", name="Take baseline").click()
        page.get_by_role("button", name="Retake baseline").click()
        expect(fact(page, "Baseline")).to_contain_text("The old one is in use")
        bo.pause()
        expect(fact(page, "Baseline")).to_contain_text("s to go. Waiting: no signal.")
        expect(page.locator(".notice").first).to_contain_text("Check the tracker and its LSL app.")
        page.get_by_role("button", name="Cancel baseline").click()
        expect(fact(page, "Baseline")).to_have_text("in use")
        assert [status.baseline for status in monitor.status()] == [False, True]

        page.keyboard.press("Escape")
        expect(page.locator(".tile h2")).to_have_text(["Bo", HTML])
        expect(page.locator(".tile .state")).to_have_text(["no signal", ANSWERED])
        bo.play(5)
        expect(page.locator(".tile .state")).to_have_text([ANSWERED] * 2)
    expect(page.locator("#gone")).to_be_visible()
    expect(page.locator(".tile .state")).to_have_text(["offline"] * 2)
    for wearer, notes in ((HTML, ["note: internal"]), ("Bo", ["note: internal", f"note: {HTML}"])):
        markers = streamgaze.read(tmp_path / "pair.xdf", stream=wearer).markers
        assert [marker.label for marker in markers if marker.stream == "notes"] == notes


def test_the_state_its_number_and_its_line_agree_until_streamgaze_freezes(page):
    with watching(page, [simulate(1800, 60)], speed=10) as (_, dashboard, _):
        expect(page.locator("#detail .state")).to_have_text(ANSWERED)
        for state, because, line in page.evaluate(READINGS):
            number = int(because.split("%")[0])
            assert number == pytest.approx(line, abs=4)  # a window may come between the two
            if "borderline" in because:
                assert 45 <= number <= 55  # the default model's hysteresis
            else:
                assert number >= 50 if state == "internal" else number <= 50

        page.evaluate(NOTE_STALENESS)
        thaw = threading.Event()
        dashboard._server._loop.call_soon_threadsafe(thaw.wait, 60)
        expect(page.locator("#detail .state")).to_have_text("offline")
        assert page.evaluate("checks") <= 12  # of a tenth of a second each, however late they ran
        thaw.set()
        expect(page.locator("#detail .state")).to_have_text(ANSWERED)


def test_warnings_stand_side_by_side_with_their_remedies(page, tmp_path):
    gaze, model, recorder = simulate(1800, 60), load_model(), Recorder(tmp_path / "a.xdf")
    gaze.samples[:, 3:], model.participant = np.nan, "Ada"
    with watching(page, [gaze], recorder, model=model, participant="Bo"):
        notices = page.locator(".troubles")
        expect(notices).to_contain_text(re.compile("(?=.*Ada)(?=.*one eye)", re.S))
        expect(fact(page, "Signal")).to_contain_text("right 0%")
        recorder._failure = "Cannot write a.xdf. Free some space now."
        expect(page.locator("#unwritten")).to_contain_text("Free some space now.")
        recorder._failure = None
        gaze.samples[:, :3] = (5, 5, 4)
        expect(notices).to_contain_text(
            re.compile("Frozen gaze. .*Restart its software.*Ada", re.S)
        )
        expect(page.locator("#detail .because")).to_have_text("frozen gaze position")
        expect(fact(page, "Signal")).to_have_text("–")


def test_a_viewer_is_drawn_over_the_reference(page):
    options = {"reference": audience.reference(), "stimulus": "film"}
    with watching(page, [audience.viewer(20)], model=audience.reading_model(), speed=2, **options):
        expect(page.locator(".gaze .plot path.group").first).to_have_attribute("d", re.compile("Z"))
        expect(fact(page, "Reference")).to_have_text("in use for film")
        expect(page.locator("#run")).to_contain_text("reference in memory")


def test_a_hidden_tab_names_trouble_in_its_title_and_comes_back_with_no_stale_state(
    browser, tmp_path
):
    with Sender(simulate(900, 60)) as sender:
        monitor = Monitor(sender.url, windows=3, wait=90)
        monitor.add_output(dashboard := Dashboard(monitor, 0))
        with monitor, windowed_tab(browser, dashboard.url, tmp_path) as tab:
            sender.play(5)
            tab.until('find("#detail .because").textContent.includes("%")')
            with tab.hidden():
                sender.pause()
                tab.until('document.title.startsWith("1 needs you")')
            assert tab.evaluate('find("#detail .state").textContent') in ("no signal", "offline")


def test_sixteen_fit_a_laptop_and_a_phone_keeps_trouble_in_view(page):
    """One real wearer's news, given sixteen times."""

    def multiplied(route):
        news = route.fetch().json()
        lost = {"troubles": [{"level": "alarm", "title": "Eyes lost", "remedy": "", "more": ""}]}
        news["wearers"] = [
            news["wearers"][0] | {"name": f"Wearer {n}", "troubles": []} | (lost if n > 13 else {})
            for n in range(1, 17)
        ]
        route.fulfill(body=json.dumps(news))

    page.route("**/news?*", multiplied)
    page.set_viewport_size({"width": 1366, "height": 650})
    with watching(page, [simulate(900, 60)]):
        expect(page.locator(".tile .state")).to_have_text([ANSWERED] * 16)
        expect(page.locator(".tile h2")).to_have_text(
            [f"Wearer {n}" for n in (14, 15, 16, *range(1, 14))]
        )
        expect(page.locator(".tile").last).to_be_in_viewport(ratio=1)
        page.set_viewport_size({"width": 390, "height": 700})
        page.locator(".tile").last.scroll_into_view_if_needed()
        assert page.evaluate(OVERFLOWING) == []
        for chip in page.locator("#troubled a").all():
            expect(chip).to_be_in_viewport(ratio=1)
        page.locator("#troubled a").last.click()
        expect(page.locator("#detail h2")).to_have_text("Wearer 16")
        assert page.evaluate(OVERFLOWING) == []
        page.unroute_all(behavior="ignoreErrors")


@pytest.mark.parametrize(
    ("reason", "filled", "because"),
    [
        ("no recent window", False, "filling the 8 s window"),
        ("no recent window", True, "no recent window"),
        ("no signal. The tracker sends no gaze.", True, "no signal"),
        (DICTATED, True, "gaze follows a target"),
        ("too little valid gaze", True, "too little valid gaze"),
    ],
)
def test_unknown_always_has_its_reason(reason, filled, because):
    latest = Prediction.unknown("lsl://", 0, 0, 8, reason)
    status = Status(
        "lsl://", "", False, None, 0, 60, 0, None, predictions={8: latest} if filled else {}
    )
    verdict = glance(status, latest, ("external", "internal"), Smoothing())["verdict"]
    assert (verdict["state"], verdict["because"]) == ("unknown", because)


@pytest.mark.parametrize(
    ("state", "smoothed", "because"),
    [
        ("external", 0.3, "30% internal"),
        ("external", 0.51, "51% internal, borderline"),
        ("unknown", 0.6, "60% internal, undecided"),
        ("internal", 0.79, "79% internal, borderline"),
    ],
)
def test_a_number_that_seems_to_belie_the_state_is_explained(state, smoothed, because):
    latest = Prediction("", 0, 0, 8, "ok", None, state, {}, state, 1.0, smoothed=smoothed)
    status = Status("lsl://", "", False, None, 0, 60, 0, None, predictions={8: latest})
    seen = glance(status, latest, ("external", "internal"), Smoothing(10, 0.8, undecided=0.5))
    assert seen["verdict"]["because"] == because


def test_advice_names_no_option_where_there_is_a_button():
    pipeline = Pipeline(windows=8)
    pipeline._familiarity = SimpleNamespace(unfamiliar=True)
    status = Status("lsl://", "", False, None, 0, 60, 0, None)
    status.add_pipeline(pipeline, None)
    seen = glance(status, pipeline.unknown("", 0, 0, 8), ("external", "internal"), Smoothing())
    (trouble,) = seen["troubles"]
    assert trouble["remedy"] == "Take a baseline of the wearer attending to their ordinary task."


def test_a_baseline_on_a_target_says_what_it_waits_for_and_no_reference_is_said_to_be_in_use():
    latest = Prediction.unknown("lsl://", 0, 0, 8, DICTATED)
    latest.stimulus = "film"
    status = Status("lsl://", "", False, None, 0, 60, 0, None, baseline_waiting=DICTATED)
    seen = glance(status, latest, ("external", "internal"), Smoothing())
    assert (seen["baseline"]["waiting"], seen["basis"]) == ("gaze follows a target", "–")
