import json
import os
import subprocess
import sys

import psutil
import pylsl
from support import capture_host
from support.capture_host import Host, headset, workers
from support.live import until

from streamgaze import Smoothing, simulate

STATES = ("streamgaze:external", "streamgaze:internal")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_predicts_shows_and_publishes(folder):
    datums = headset(simulate(600, 30))
    with Host(folder, datums, speed=0, publish_lsl=True, lsl_name="lab", dashboard=True) as host:
        host.run_until(lambda: host.plugin.status)
        host.speed = 6
        host.run_until(lambda: set(host.labels) & set(STATES))
        change = next(a for a in host.annotations if a["label"] in STATES)
        predictions = [d for d in host.published if d["topic"] == "streamgaze.prediction"]
        assert {prediction["window"] for prediction in predictions} == {3, 8}
        assert change["timestamp"] in [prediction["time"] for prediction in predictions]
        assert 0 <= host.now - change["timestamp"] < 60
        host.run_until(lambda: any(text.startswith("P(internal)") for text in host.drawn))
        assert host.plugin.state.upper() in host.drawn
        assert any(text.startswith("signal") for text in host.drawn)
        assert "http://127.0.0.1:" in host.status
        assert host.widget("Threshold").get() == Smoothing().threshold
        assert pylsl.resolve_byprop("name", "lab_markers", timeout=30)

        (worker,) = workers()
        host.widget("Threshold").set(0.95)
        host.widget("Hysteresis").set(0.4)
        host.run_until(lambda: "not in use" in host.status)
        host.widget("Use the defaults").click()
        host.run_until(lambda: "not in use" not in host.status)
        assert workers() == [worker]
    until(lambda: has_ended(worker))


def test_the_worker_ends_when_capture_is_killed(folder):
    command = [sys.executable, capture_host.__file__, folder]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as capture:
        try:
            assert capture.stdout.readline() == "running\n"
            (worker,) = workers(capture.pid)
        finally:
            capture.kill()
    until(lambda: has_ended(worker))


def test_a_wrong_model_is_explained_in_the_menu(folder):
    with Host(folder, model="missing.safetensors") as host:
        host.run_until(lambda: "no model file at missing.safetensors" in host.status)
        host.widget("Classify attention").set(False)
        host.run_until(lambda: host.plugin.menu[0].text == "Off." and not workers())
        assert not host.drawn


def test_an_environment_that_is_gone_is_explained(folder):
    gone = json.dumps({"python": str(folder / "gone")})
    (folder / "streamgaze_capture" / "environment.json").write_text(gone)
    with Host(folder) as host:
        host.run_until(lambda: "streamgaze plugin install" in host.status)


def test_settings_persist_and_outdated_ones_do_no_harm(folder):
    with Host(folder, enabled=False, dwell="long", model=None, retired=1) as host:
        host.widget("Threshold").set(0.7)
        host.widget("Window").set(5.0)
        host.widget("Show on the world view").set(0)
        saved = host.plugin.get_init_dict()
    assert (saved["dwell"], saved["model"]) == (None, "default")
    with Host(folder, **saved) as host:
        host.frame()
        assert (host.widget("Threshold").get(), host.widget("Window").get()) == (0.7, 5)
        assert not host.widget("Show on the world view").get()
        host.widget("Use the defaults").click()
        assert host.plugin.get_init_dict()["threshold"] is None


def test_no_fault_reaches_capture(folder, caplog):
    (folder / "streamgaze_capture" / "environment.json").unlink()
    with Host(folder) as host:
        host.font.set_size.side_effect = RuntimeError("no GL context")
        for _ in range(3):
            host.frame()
            host.plugin.on_notify({})
            host.plugin.recent_events(None)
    errors = [record.message for record in caplog.records if record.levelname == "ERROR"]
    assert [text.split()[1] for text in errors] == ["gl_display", "on_notify", "recent_events"]


def test_the_overlay_shows_the_deciding_number_and_no_warning_hides_another(folder):
    with Host(folder, enabled=False) as host:
        plugin = host.plugin
        plugin.settings["enabled"], plugin.state = True, "external"
        plugin.status = dict.fromkeys(("baseline_remaining", "problem"))
        plugin.status |= {"participant": "Ada", "advice": ["Only one eye is tracked."]}
        plugin.prediction = {"state": "external", "smoothed": 0.3, "quality": 1.0}
        plugin.prediction["probabilities"] = {"external": 0.11, "internal": 0.89}
        plugin.gl_display()
        assert "P(internal) 0.30" in host.drawn
        assert "Ada" in plugin.notice() and "one eye" in plugin.notice()
