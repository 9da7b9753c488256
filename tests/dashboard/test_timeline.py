import copy
import itertools
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from support import audience
from support.browser import OVERFLOWING, printed

from streamgaze import Gaze, Marker, Pipeline, Prediction, Smoothing, formats, predict, simulate
from streamgaze.cli import cli
from streamgaze.formats import xdf_writer
from streamgaze.live.outputs.streams import gaze_info
from streamgaze.sources import Chunk
from streamgaze.web.history import TRACE_SECONDS, History
from streamgaze.web.timeline import Timeline, time_by_marker, write_timeline
from streamgaze.web.traces import blink_rows

HTML = "</script><img src=x onerror=document.body.remove()>"
INK = "path => getComputedStyle(path).stroke"


def predicted(elapsed, state):
    odds = {"external": float(state == "external"), "internal": float(state == "internal")}
    where = ("", elapsed, elapsed, 8)
    return Prediction(*where, "ok", None, state, odds, state, 1.0, smoothed=odds["internal"])


@pytest.fixture
def report(tmp_path, page):
    gaze = simulate(60.01, 100)
    gaze.time += 5000
    gaze.markers = [Marker(5000 + t, text) for t, text in ((0, "read"), (20, HTML), (40, "read"))]
    gaze.markers.append(Marker(5010, "internal", "streamgaze_markers"))
    times = [t for t in np.arange(8, 60.1, 0.25) if not 50 <= t < 55]
    pipeline = Pipeline(windows=8)
    timeline = Timeline(HTML, gaze, pipeline)
    timeline.add([predicted(t, "external" if t < 30 else "internal") for t in times], pipeline)
    write_timeline(tmp_path / "report.html", [timeline])
    page.goto((tmp_path / "report.html").as_uri())
    return page


def test_the_report_gives_time_in_each_state_by_marker(report):
    expect(report.locator("h2")).to_have_text(HTML)
    rows = [row.replace("\xa0", " ") for row in report.locator("tbody tr").all_inner_texts()]
    assert [row.split("\t")[:4] for row in rows] == [
        ["Whole recording", "22.0 s (37%)", "25.0 s (42%)", "13.0 s (22%)"],
        ["read × 2", "12.0 s (30%)", "15.0 s (38%)", "13.0 s (32%)"],
        [HTML, "10.0 s (50%)", "10.0 s (50%)", "0.0 s (0%)"],
        ["no whole window yet, at the start or after a break", "13.0 s"],
    ]
    expect(report.locator(".facts")).to_contain_text("78% of the time")


def test_dragging_zooms_the_charts(report):
    internal = report.locator('.plot .swatch[data-class="1"]')
    expect(internal).to_have_count(2)
    box = report.locator(".probability .plot").bounding_box()
    report.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 50)
    report.mouse.down()
    report.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 50)
    report.mouse.up()
    expect(internal).to_have_count(0)
    report.get_by_text("Show all").click()
    expect(internal).to_have_count(2)


def test_the_report_names_its_reference_and_draws_the_group_and_the_cues(tmp_path, page):
    gaze, absent = copy.deepcopy(audience.viewer(20)), audience.viewer(20, state="internal")
    gaze.samples[len(gaze.time) // 2 :] = absent.samples[len(gaze.time) // 2 :]
    gaze.time += 700
    options = {"reference": audience.reference(), "stimulus": "film", "smoothing": Smoothing(2)}
    table = predict(gaze, audience.reading_model(), report=tmp_path / "a.html", **options)
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator(".facts")).to_contain_text(re.compile(r"in memory, used in [1-9]\d+%"))
    expect(page.locator(".facts")).to_contain_text(f"Cues{table.cue.sum()}")
    assert page.locator(".plot .cue").count() == table.cue.sum() > 0
    track = json.loads(page.locator(".card script").text_content())["track"]
    group, own = (np.array(track[name], float) for name in ("group", "samples"))
    group = group[group[:, 0] < gaze.duration / 2]
    across = np.interp(group[:, 0], own[:, 0], own[:, 1])
    assert np.nanmedian(np.abs(across - group[:, 1:3].mean(axis=1))) < np.nanstd(across) / 3
    expect(page.locator(".gaze .plot path.group").first).to_have_attribute("d", re.compile("Z"))
    track["group"] = [[time, 60, 70, 60, 70] for time in range(10)]
    page.evaluate("track => drawTraces(find('.card'), track, [0, 10])", track)
    assert max(float(t[:-1]) for t in page.locator(".gaze .level").all_inner_texts()) >= 70


def test_the_report_gives_the_date_of_the_recording(tmp_path):
    gaze, stream = simulate(9, 60), xdf_writer.StreamWriter(1)
    (tmp_path / "a.xdf").write_bytes(
        xdf_writer.file_header({"datetime": "2024-05-06T07:08:09+02:00"})
        + stream.header(gaze_info("gaze", "id", gaze.tracker).as_xml())
        + stream.numbers(gaze.time, gaze.samples)
    )
    predict(tmp_path / "a.xdf", report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<dt>Recorded</dt><dd>2024-05-06 07:08:09+02:00</dd>" in page


def test_it_fits_a_phone_follows_the_system_theme_and_prints_dark_on_white(report):
    for width in (390, 820):
        report.set_viewport_size({"width": width, "height": 800})
        assert report.evaluate(OVERFLOWING) == []
    line = report.locator(".plot path.smoothed")
    dark_ink = line.evaluate(INK)
    report.emulate_media(color_scheme="dark")
    assert line.evaluate(INK) != dark_ink
    report.emulate_media(media="print")
    assert line.evaluate(INK) == dark_ink
    for paper in ("A4", "Letter"):
        assert "Whole recording 22.0 s (37%) 25.0 s (42%) 13.0 s (22%)" in printed(report, paper)


def test_predict_says_what_each_part_of_its_report_is_of(tmp_path, page, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lost = Gaze(np.arange(0, 20, 0.01), np.full((2000, 6), np.nan))
    lost.samples[0] = 1
    for name, gaze in (("long", simulate(50, 60)), ("short", simulate(2, 60)), ("lost", lost)):
        formats.write_table(gaze, f"{name}.csv")
    words = ["predict", "*.csv", "--participant", "Zoë", "--baseline", "20", "--report"]
    result = CliRunner().invoke(cli, [*words, "all.html"])
    assert result.exit_code == 0, result.output
    page.goto((tmp_path / "all.html").as_uri())
    expect(page.locator("body > header")).to_contain_text(re.compile(r"Made on 20\d\d-\d\d-\d\d"))
    expect(page.locator("body > header code")).to_contain_text("--baseline 20 --report all.html")
    long, lost, _ = page.locator(".card").all()
    expect(long.locator(".facts")).to_contain_text(
        re.compile(r"long.csv.*Zoë.*default-\d.*20 s long, used from 20 s.*Reference", re.S)
    )
    markers = long.locator(".wide-table tbody th")
    expect(markers).to_have_text(["Whole recording", "external", "internal"])
    expect(lost.locator(".facts")).to_contain_text("State known0% of the time")
    expect(lost.locator(".reasons")).to_contain_text("too little valid gaze")

    result = CliRunner().invoke(cli, [*words, "-"])
    assert result.stdout.lstrip().startswith("<!doctype html>")
    assert not (tmp_path / "-").exists()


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


def test_a_history_sends_no_marker_twice_and_keeps_only_recent_gaze():
    serials = itertools.count(1)
    history, cursor = History(serials), 0
    for second in range(20):
        time = 500 + second + np.arange(50) / 50
        history.add_gaze(Chunk(time, np.ones((50, 6)), [Marker(time[10], "m")]))
        after, cursor = cursor, next(serials)
        assert history.news(after, cursor)["markers"] == [[pytest.approx(second + 0.2), "m"]]
    assert history.recent_gaze()[0][0] == pytest.approx(20 - TRACE_SECONDS, abs=1)


def test_the_report_says_why_a_reference_was_not_used(tmp_path):
    options = {"reference": audience.reference(), "stimulus": "film@15", "windows": 8, "step": 2}
    predict(simulate(16, 60), audience.reading_model(), report=tmp_path / "a.html", **options)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "used in 0% of answers; otherwise mostly: no stimulus was playing" in page
