import re

import pylsl
from playwright.sync_api import expect
from support.browser import browser_page, painted
from support.live import Sender, until

from streamgaze import Monitor, simulate
from streamgaze.live.outputs.recorder import Recorder
from streamgaze.web.dashboard import Dashboard

HTML = "<img src=x onerror=document.body.remove()><b>P1</b>"
ANSWERED = re.compile("^(external|internal)$")
LINE, HORIZONTAL, PUPIL = (238, 241, 246), (95, 224, 183), (242, 229, 138)


def test_two_sources_one_dropping_out_and_then_the_server(tmp_path):
    gaze = simulate(900, 60)
    with Sender(gaze, HTML) as first, Sender(gaze) as second, browser_page() as page:
        monitor = Monitor([first.url, second.url], wait=90)
        dashboard = Dashboard(monitor, 0)
        monitor.add_output(dashboard)
        monitor.add_output(Recorder(tmp_path / "pair.xdf"))
        with monitor:
            first.play(3)
            second.play(3)
            page.goto(dashboard.url)
            one, two = page.locator(".card").first, page.locator(".card").last
            for card in (one, two):
                expect(card.locator(".state")).to_have_text(ANSWERED)
            expect(one.locator(".detail")).to_have_text(re.compile(r"^last 8 s: \d+% internal$"))
            expect(one.locator(".quality dd")).to_have_text(re.compile(r"^(\d\d|100)%$"))
            expect(one.locator(".rate dd")).to_have_text("60 Hz")
            expect(one.locator(".latency dd")).to_contain_text("ms")
            expect(one.locator(".recording dd")).to_have_text("pair.xdf")
            for figure, colour in (
                (".probability", LINE),
                (".gaze", HORIZONTAL),
                (".pupil", PUPIL),
            ):
                until(lambda f=figure, c=colour: painted(page, f"{f} canvas", c) > 30)

            events = pylsl.StreamOutlet(pylsl.StreamInfo("task", "Markers", 1, 0, "string", "task"))
            until(events.have_consumers)
            events.push_sample([HTML], first.origin + gaze.time[first.sent])
            expect(one.locator(".marker dd")).to_have_text(HTML)
            expect(one.locator("h2")).to_have_text(f"lsl://{HTML}")
            assert page.locator("main img, h2 b").count() == 0

            two.get_by_text("ITS images").click()
            expect(two.locator(".images canvas")).to_have_count(18)
            two.get_by_text("ITS images").click()
            two.get_by_text("Take baseline").click()
            expect(two.locator(".baseline dd")).to_contain_text("s to go")

            first.pause()
            expect(one.locator(".state")).to_have_text("no signal")
            expect(one.locator(".quality dd")).to_have_text("0%")
            expect(one.locator(".advice")).to_contain_text("<b>P1</b>")
            expect(two.locator(".state")).to_have_text(ANSWERED)
            first.play(3)
            expect(one.locator(".state")).to_have_text(ANSWERED)

            expect(two.locator(".baseline dd")).to_have_text("in use")
            expect(one.locator(".baseline dd")).to_have_text("none")
            expect(page.locator("#gone")).to_be_hidden()
        expect(page.locator("#gone")).to_be_visible()
        expect(page.locator(".state")).to_have_text(["offline"] * 2)
