import itertools

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from support.browser import browser_page, painted

from streamgaze import Gaze, Marker, Prediction, formats, simulate
from streamgaze.cli import cli
from streamgaze.sources import Chunk
from streamgaze.web.history import TRACE_SECONDS, History
from streamgaze.web.timeline import time_by_marker, write_timeline
from streamgaze.web.traces import blink_rows

HTML = "</script><img src=x onerror=document.body.remove()>"
EXTERNAL, INTERNAL = (77, 184, 255), (255, 168, 51)


def predicted(elapsed, state):
    odds = {"external": float(state == "external"), "internal": float(state == "internal")}
    return Prediction("", elapsed, elapsed, 8, "ok", None, state, odds, state, 1.0)


def test_the_report_gives_time_in_each_state_by_marker(tmp_path):
    gaze = simulate(60.01, 100)
    gaze.time += 5000
    gaze.markers = [Marker(5000 + t, text) for t, text in ((0, "read"), (20, HTML), (40, "read"))]
    gaze.markers.append(Marker(5010, "internal", "streamgaze_markers"))
    times = [t for t in np.arange(8, 60.1, 0.25) if not 50 <= t < 55]
    predictions = [predicted(t, "external" if t < 30 else "internal") for t in times]
    write_timeline(tmp_path / "report.html", [(HTML, gaze, predictions)])
    with browser_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator("h2")).to_have_text(HTML)
        rows = [row.split("\t")[:5] for row in page.locator("tbody tr").all_inner_texts()]
        assert rows == [
            ["Whole recording", "1", "22.0 s (37%)", "25.0 s (42%)", "13.0 s (22%)"],
            ["read", "2", "12.0 s (30%)", "15.0 s (38%)", "13.0 s (32%)"],
            [HTML, "1", "10.0 s (50%)", "10.0 s (50%)", "0.0 s (0%)"],
        ]
        expect(page.locator("canvas")).to_have_count(3)
        assert painted(page, ".probability canvas", EXTERNAL) > 1000
        assert painted(page, ".probability canvas", INTERNAL) > 1000
        page.mouse.move(300, 250)
        page.mouse.down()
        page.mouse.move(500, 250)
        page.mouse.up()
        assert painted(page, ".probability canvas", INTERNAL) == 0
        page.get_by_text("Show all").click()
        assert painted(page, ".probability canvas", INTERNAL) > 1000


def test_predict_reports_labelled_short_and_lost_recordings(tmp_path):
    lost = Gaze(np.arange(0, 20, 0.01), np.full((2000, 6), np.nan))
    lost.samples[0] = 1
    for name, gaze in (("long", simulate(50, 60)), ("short", simulate(2, 60)), ("lost", lost)):
        formats.write_table(gaze, tmp_path / f"{name}.csv")
    report = tmp_path / "all.html"
    result = CliRunner().invoke(cli, ["predict", str(tmp_path / "*.csv"), "--report", str(report)])
    assert result.exit_code == 0, result.output
    with browser_page() as page:
        page.goto(report.as_uri())
        expect(page.locator("canvas")).to_have_count(9)
        markers = page.locator(".card").first.locator("tbody th")
        expect(markers).to_have_text(["Whole recording", "external", "internal"])
        expect(page.locator(".card").nth(1)).to_contain_text("0% of windows answered")


moments = st.lists(st.integers(0, 99), min_size=1, max_size=12, unique=True).map(sorted)


@given(moments, moments, st.data())
def test_shares_match_a_count_of_the_seconds(changes, marks, data):
    runs = [(t, data.draw(st.sampled_from("ab"))) for t in [0, *changes]]
    markers = [Marker(t, data.draw(st.sampled_from("xy"))) for t in marks]
    for share in time_by_marker(runs, markers, 100):
        under = [
            t
            for t in range(100)
            if [m.label for m in markers if m.time <= t][-1:] == [share.marker]
        ]
        states = [[state for start, state in runs if start <= t][-1] for t in under]
        assert share.seconds == pytest.approx({s: states.count(s) for s in share.seconds})


def test_blinks_are_marked_and_lost_tracking_is_not():
    time = np.append(np.arange(0, 12, 0.01), np.arange(40, 43, 0.01))
    samples = np.random.default_rng(0).normal(3, 0.1, (len(time), 6))
    for start, end in ((1, 1.2), (3, 5), (11, 11.1), (42, 42.3)):
        samples[(time > start - 0.005) & (time < end - 0.005)] = np.nan
    np.testing.assert_allclose(blink_rows(time, samples), [(1, 1.2), (11, 11.1), (42, 42.3)])


@given(st.lists(st.sampled_from([0, 0, 0, -1000, 3, 1e6]), min_size=1, max_size=20))
def test_a_track_runs_on_through_clock_jumps_and_sends_nothing_twice(jumps):
    serials = itertools.count(1)
    track, clock, cursor, sent = History(serials), 500.0, 0, []
    for second, jump in enumerate(jumps):
        time = clock + jump + np.arange(50) / 50
        clock = time[0] + 1
        track.add_gaze(Chunk(time, np.ones((50, 6)), [Marker(time[10], "m")], arrived=second))
        after, cursor = cursor, next(serials)
        news = track.news(after, cursor)
        assert news["markers"] == [[pytest.approx(news["samples"][10][0]), "m"]]
        sent += [row[0] for row in news["samples"]]
    assert len(sent) == 50 * len(jumps)
    assert sent == sorted(sent)
    assert sent[-1] <= 4 * len(jumps)
    assert len(track.news(0, cursor)["samples"]) <= 50 * (TRACE_SECONDS + 2)
