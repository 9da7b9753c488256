"""One sitting with a real worker, and what Capture's recordings and backbone hold of it."""

import csv
import json
from itertools import pairwise
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from support.capture_host import Host, headset, workers

from streamgaze import simulate
from streamgaze.cli import cli

STATES = ("streamgaze:external", "streamgaze:internal", "streamgaze:unknown")


def in_time_order(recording):
    return sorted(recording["annotation"], key=lambda annotation: annotation["timestamp"])


def states(annotations):
    return [annotation["label"] for annotation in annotations if annotation["label"] in STATES]


@pytest.fixture(scope="module")
def sitting(install_plugin, tmp_path_factory):
    did = SimpleNamespace(folder=tmp_path_factory.mktemp("recordings") / "000")
    datums = headset(simulate(600, 30, block=20))
    with Host(install_plugin(), datums, speed=0, threshold=0.6) as host:

        def wait_for_state():
            host.run_until(lambda: host.plugin.state != "unknown")

        host.run_until(lambda: host.plugin.status)
        host.speed = 1
        host.run_until(lambda: any(row["status"] == "ok" for row in host.predictions))
        before = len(host.predictions)
        host.worn = False
        host.run_for(4.5)
        host.worn = True
        host.run_until(lambda: host.predictions[-1]["latency_ms"] is not None)
        did.around_gap = host.predictions[before:]

        host.speed = 10
        wait_for_state()
        host.widget("Take baseline").click()
        host.run_until(lambda: "streamgaze:baseline" in host.labels)

        host.start_recording()
        host.run_for(25)
        host.widget("Threshold").set(0.4)
        host.run_for(12)
        wait_for_state()
        host.widget("Take baseline").click()
        host.run_until(lambda: "Taking a baseline" in host.status)
        host.run_for(3)
        (worker,) = workers()
        worker.kill()
        host.run_until(lambda: "The worker ended" in host.status)
        host.speed = 0
        host.run_until(lambda: host.plugin.status)
        host.speed = 10
        wait_for_state()
        did.baseline_after_kill = host.plugin.status["baseline"]
        host.run_for(6)
        host.plugin.on_notify({"subject": "calibration.successful"})
        host.run_for(6)
        did.long = host.stop_recording(did.folder)

        wait_for_state()
        host.speed = 1
        host.set_clock(0)
        host.run_for(0.06)
        host.start_recording()
        host.run_for(2)
        did.after_new_clock = host.stop_recording()

        host.worn = False
        host.run_until(lambda: "no signal" in (host.predictions[-1]["reason"] or ""))
        host.set_clock(-300)
        host.run_for(1)
        before = len(host.predictions)
        host.run_until(lambda: len(host.predictions) > before + 3)
        did.ages = [host.now - row["timestamp"] for row in host.predictions[-2:]]

        host.worn, host.speed = True, 10
        wait_for_state()
        host.start_recording()
        host.frame()
        host.unload()
        host.frame()
        did.switched_off = host.stop_recording()
    return did


def test_a_recording_started_just_after_the_clock_was_set_holds_no_old_state(sitting):
    annotations = in_time_order(sitting.after_new_clock)
    assert states(annotations)[-1] == "streamgaze:unknown"
    for data in sitting.after_new_clock.values():
        assert all(-2 < datum["timestamp"] < 100 for datum in data)


def test_states_are_stamped_in_the_order_they_came(sitting):
    for recording in (sitting.long, sitting.after_new_clock, sitting.switched_off):
        assert states(in_time_order(recording)) == states(recording["annotation"])


def test_a_recording_replays_from_its_first_whole_window(sitting, tmp_path):
    out = tmp_path / "out.csv"
    result = CliRunner().invoke(cli, ["predict", str(sitting.folder), "--out", str(out)])
    assert result.exit_code == 0, result.output
    with out.open() as file:
        rows = [row for row in csv.DictReader(file) if row["status"] == "ok"]
    replayed = {(round(float(row["time"]), 4), float(row["window"])): row for row in rows}
    published = [d for d in sitting.long["streamgaze"] if d["topic"] == "streamgaze.prediction"]
    live = {(round(d["time"], 4), d["window"]): d for d in published if d["status"] == "ok"}
    first = min(time for time, _ in replayed)
    assert first < sitting.long["gaze"][0]["timestamp"] + 8 + 10  # a second of the tests' time
    shared = [key for key in live if key in replayed]
    assert len(shared) > 200, f"{len(shared)} of {len(live)} live windows are replayed"
    assert all(key in live for key in replayed if key <= max(live))
    for key in shared:
        was, now = live[key], replayed[key]
        assert float(now["p_internal"]) == pytest.approx(was["probabilities"]["internal"], abs=1e-4)
        assert (now["state"], now["trigger"]) == (was["state"], was["trigger"])


def test_switching_the_plugin_off_leaves_the_state_unknown(sitting):
    written = states(in_time_order(sitting.switched_off))
    assert written[0] != written[-1] == "streamgaze:unknown"


def test_a_recording_says_which_settings_held_when(sitting):
    said = [a for a in in_time_order(sitting.long) if a["label"] == "streamgaze:settings"]
    assert [annotation["threshold"] for annotation in said] == [0.6, 0.4]


def test_a_recording_says_what_became_of_the_baseline(sitting):
    said = [a for a in in_time_order(sitting.long) if "baseline" in a["label"]]
    assert [annotation["label"].removeprefix("streamgaze:") for annotation in said] == [
        "baseline",
        "baseline started",
        "baseline abandoned",
        "baseline dropped",
    ]
    assert json.loads(said[0]["baseline"])["seconds"] == 30


def test_a_worker_killed_during_a_retake_keeps_the_earlier_baseline(sitting):
    assert sitting.baseline_after_kill


def test_rows_never_step_back_over_a_gap(sitting):
    rows = [(row["timestamp"], row["reason"]) for row in sitting.around_gap if row["window"] == 3]
    assert any("no signal" in (reason or "") for _, reason in rows)
    assert [pair for pair in pairwise(rows) if pair[1][0] < pair[0][0]] == []


def test_rows_follow_a_clock_that_is_set_while_there_is_no_gaze(sitting):
    assert all(abs(age) < 10 for age in sitting.ages), sitting.ages


def test_no_text_that_changes_can_move_a_control(folder):
    def long_texts_above_controls():
        texts = [getattr(item, "text", "") for item in host.plugin.menu.widgets()[:-1]]
        return [text for text in texts if len(text) > 24]  # what the narrowest menu has in a line

    (folder / "streamgaze_capture" / "environment.json").unlink()
    with Host(folder, enabled=False) as host:
        host.frame()
        before = long_texts_above_controls()
        host.widget("Classify attention").set(True)
        host.run_until(lambda: "Cannot start" in " ".join(host.drawn))
        assert long_texts_above_controls() == before
