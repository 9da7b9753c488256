import pytest
from support import audience, recordings
from support.capture_host import Host, headset

import streamgaze


def test_a_viewer_is_read_against_a_reference_and_the_recording_replays(folder, tmp_path):
    """The clock is set and the stimulus starts before the recording does."""
    files = {"model": tmp_path / "m.safetensors", "reference": tmp_path / "videos.reference"}
    audience.reading_model().save(files["model"])
    audience.reference().save(files["reference"])
    settings = {name: str(path) for name, path in files.items()} | recordings.SCREEN
    settings |= {"surface": "my screen", "stimulus_marker": "video/*; break=pause"}
    with Host(folder, headset(audience.viewer(20)), speed=0, **settings) as host:
        host.on_surface = lambda gaze, time: recordings.on_surface(gaze, time, "my screen")
        host.run_until(lambda: host.plugin.status)
        host.speed = 1
        host.run_until(lambda: not host.plugin.status["problem"])
        host.run_for(1)
        host.set_clock(0)
        host.run_until(lambda: any(row["status"] == "ok" for row in host.predictions))
        host.annotate("video/film", host.origin)
        host.speed = 6
        host.run_until(lambda: "Read against the others who saw film" in host.status)
        host.speed = 1
        host.run_for(1)
        host.start_recording()
        host.speed = 6
        host.run_for(20)
        host.annotate("break", host.now)
        host.run_until(lambda: "no stimulus is playing" in host.status)
        host.stop_recording(tmp_path / "000")
    live = {(round(row["time"], 4), row["window"]): row for row in host.predictions}
    table = streamgaze.predict(tmp_path / "000").query("status == 'ok'")
    pairs = [(row, live.get((round(row.time, 4), row.window))) for row in table.itertuples()]
    pairs = [(now, was) for now, was in pairs if was]
    assert {now.basis for now, _ in pairs} == {"own", "reference"}
    for now, was in pairs:
        assert now.p_internal == pytest.approx(was["probabilities"]["internal"], abs=1e-4)
        assert (now.basis, now.state, now.trigger) == (was["basis"], was["state"], was["trigger"])
