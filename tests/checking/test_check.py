import json
import subprocess
import sys
import threading
import uuid

import numpy as np
import pytest
from click.testing import CliRunner
from support.recordings import pixels, stream_xml, table_text, wander, xdf_file, xdf_stream

from streamgaze import sources
from streamgaze.cli import cli
from streamgaze.gaze import CHANNELS


def check(*arguments):
    done = CliRunner().invoke(cli, ["check", *map(str, arguments)], catch_exceptions=False)
    assert done.stdout, done.stderr
    return done.exit_code, done.stdout if "--json" not in arguments else json.loads(done.stdout)


@pytest.fixture
def judge(tmp_path):
    def judge(time, samples):
        (tmp_path / "a.csv").write_text(table_text(time, samples))
        code, report = check(tmp_path / "a.csv", "--json")
        assert (code == 0) == report["usable"]
        return report, " ".join(report["warnings"])

    return judge


def test_a_good_signal_is_measured(judge):
    time, samples = wander(12_000)
    for start in range(300, 12_000, 800):
        samples[start : start + 30] = np.nan
    report, warnings = judge(time, samples)
    assert (report["samples"], report["duration"], report["rate"]) == (12_000, 59.995, 200)
    assert (report["eyes"], report["pupil"], report["gaps"]) == (["left", "right"], True, 0)
    assert report["valid"] == pytest.approx(1 - 15 * 30 / 12_000)
    assert report["blinks_per_minute"] == pytest.approx(15, abs=1.5)
    assert report["noise"] == pytest.approx(0.05 * 1.665, rel=0.1)  # the median of a Rayleigh
    assert (report["answered"], report["usable"], warnings) == (1, True, "")


def test_the_rate_is_what_arrives_and_gaps_are_counted_apart(judge):
    time, samples = wander(4000)
    kept = np.arange(4000) % 20 % 7 != 3
    kept[1000:1200] = False
    report, warnings = judge(time[kept], samples[kept])
    assert report["rate"] == pytest.approx(170, abs=1)
    assert (report["gaps"], report["longest_gap"]) == (1, 1.005)
    assert "No samples came for 1.0 s" in warnings


def test_one_eye_is_usable_and_mentioned_once(judge):
    time, samples = wander(1000)
    samples[:, :3] = np.nan
    report, warnings = judge(time, samples)
    assert (report["eyes"], report["usable"], report["blinks_per_minute"]) == (["right"], True, 0)
    assert warnings.count("Only the right eye") == 1


@pytest.mark.parametrize(("rate", "usable", "words"), [(30, True, "rough"), (10, False, "Raise")])
def test_a_low_rate_is_named(judge, rate, usable, words):
    report, warnings = judge(*wander(300, rate))
    assert report["usable"] == usable
    assert words in warnings


@pytest.mark.parametrize(
    ("count", "value", "words"),
    [(1000, np.nan, "too little valid"), (100, np.nan, "too little valid"), (1000, 2, "frozen")],
)
def test_an_unusable_signal_exits_non_zero_with_the_remedy(judge, count, value, words):
    time, samples = wander(count)
    samples[1:] = value
    report, warnings = judge(time, samples)
    assert not report["usable"]
    assert words in warnings


def test_a_single_sample_is_reported_as_too_short(judge):
    report, warnings = judge(*wander(1))
    assert (report["rate"], report["noise"], report["answered"]) == (None, None, None)
    assert "as long as a window" in warnings


def test_pixels_need_no_screen_here_but_are_told_to_get_one(judge, tmp_path):
    time, samples = wander(1000)
    report, warnings = judge(time, pixels(samples))
    assert (report["valid"], report["usable"], report["needs_screen"]) == (1, True, True)
    assert "--screen and --distance" in warnings
    assert "usable, once --screen" in check(tmp_path / "a.csv")[1]


def test_a_name_from_a_file_cannot_steer_the_terminal(tmp_path):
    time, samples = wander(50)
    xml = stream_xml("gaze\x9b31m\nSecond line", CHANNELS)
    (tmp_path / "a.xdf").write_bytes(xdf_file(xdf_stream(1, xml, time, samples)))
    assert "gaze 31m Second line" in check(tmp_path / "a.xdf")[1]


def test_check_never_loads_torch(tmp_path):
    (tmp_path / "a.csv").write_text(table_text(*wander(1000)))
    command = [sys.executable, "-X", "importtime", "-m", "streamgaze", "check", tmp_path / "a.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "The signal is usable." in done.stdout
    assert " torch._C" not in done.stderr


def test_a_study_is_checked_as_a_study(tmp_path):
    (tmp_path / "study.csv").write_text("path,participant,label\nabsent.csv,p1,internal\n")
    done = CliRunner().invoke(cli, ["check", str(tmp_path / "study.csv")], catch_exceptions=False)
    assert done.exit_code == 1
    assert "absent.csv" in done.output


@pytest.mark.parametrize("found", [[], [sources.Found("lsl://gaze", "gaze", "on host lab-2")]])
def test_alone_it_lists_what_is_in_reach(monkeypatch, found):
    monkeypatch.setattr("streamgaze.analysis.checking.targets.reachable", lambda: found)
    code, text = check()
    assert code == 0
    assert ("lab-2" if found else "firewall") in text
    report = check("--json")[1]
    assert report["versions"]["numpy"] == np.__version__
    assert report["device"].split()[0] in ("cpu", "cuda", "mps")
    assert report["reachable"] == [one._asdict() for one in found]


def test_a_live_stream_is_judged_like_a_file():
    import pylsl

    name, stop = f"Tobii-{uuid.uuid4().hex}", threading.Event()
    info = pylsl.StreamInfo(name, "Gaze", 6, 600, "double64", name)
    info.set_channel_labels(list(CHANNELS))
    info.set_channel_units("screencoords")
    outlet = pylsl.StreamOutlet(info)
    stamps, samples = wander(40_000, 100, start=pylsl.local_clock())

    def send():
        for at in range(0, len(stamps), 10):
            outlet.push_chunk(
                samples[at : at + 10] / [40, 40, 1, 40, 40, 1] + 0.5, stamps[at : at + 10].tolist()
            )
            if stop.wait(0.02):
                return

    threading.Thread(target=send).start()
    try:
        code, report = check(f"lsl://{name}", "--duration", 2, "--json")
    finally:
        stop.set()
    assert (code, report["tracker"], report["rate"], report["valid"]) == (0, "Tobii", 100, 1)
    assert report["needs_screen"]


def test_the_report_says_how_the_file_was_read(tmp_path):
    time, samples = wander(1000)
    rows = np.c_[time * 1e3, np.radians(samples[:, :2]), np.arange(1000) % 500 >= 20]
    np.savetxt(tmp_path / "a.csv", rows, "%.6f", ",", header="t,gaze x [rad],gaze y [rad],valid")
    report = check(tmp_path / "a.csv", "--json")[1]
    assert report["spread"] == pytest.approx(samples[rows[:, 3] > 0, :2].std(axis=0), abs=0.01)
    text = check(tmp_path / "a.csv")[1]
    for words in ("x=gaze x [rad]", "radians", "'valid' (40)", "'t' in ms", "Spread"):
        assert words in text


def test_blinks_that_are_written_as_zeros_are_found(judge):
    time, samples = wander(6000)
    samples[np.arange(6000) % 800 // 30 == 10] = 0
    assert judge(time, samples)[0]["blinks_per_minute"] == pytest.approx(15, abs=2)


def test_a_recording_made_trial_by_trial_is_not_blamed_on_the_eyes(judge):
    time, samples = wander(4000)
    _, warnings = judge(time + np.arange(4000) // 200 * 3, samples)
    assert "stretches of about 1.0 s" in warnings
    assert "sees the pupils" not in warnings


@pytest.mark.parametrize("rate", [60, 500])
def test_a_stream_stamped_in_milliseconds_is_told_so(tmp_path, rate):
    time, samples = wander(300, rate)
    stream = xdf_stream(1, stream_xml("gaze", list(CHANNELS)), time * 1e3, samples)
    (tmp_path / "a.xdf").write_bytes(xdf_file(stream))
    code, report = check(tmp_path / "a.xdf", "--json")
    assert code == 1
    assert ["not in seconds" in warning for warning in report["warnings"]] == [True]


def test_a_study_of_short_trials_is_told_which_commands_take_a_window(tmp_path):
    rows = ["path,participant,label,start,end"]
    for person in "ab":
        (tmp_path / f"{person}.csv").write_text(table_text(*wander(seed=ord(person), start=0)))
        rows += [f"{person}.csv,{person},external,0,0.9", f"{person}.csv,{person},internal,1,1.9"]
    (tmp_path / "study.csv").write_text("\n".join(rows))
    assert "`evaluate` a shorter --window" in check(tmp_path / "study.csv")[1]
