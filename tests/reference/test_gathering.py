import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from click.testing import CliRunner
from support.audience import reference, transformed, viewer

import streamgaze
from streamgaze import Gaze, Marker, StreamgazeError, gather_reference, load_reference
from streamgaze.cli import cli
from streamgaze.formats import write_table
from streamgaze.gaze import Tracker
from streamgaze.reference.playlist import StimulusMarkers

FILM = reference().stimuli["film"].frames


def gather(tmp_path, rows, gazes, *options):
    for name, gaze in gazes.items():
        write_table(replace(gaze, labels=None, markers=[]), tmp_path / name, force=True)
    (tmp_path / "study.csv").write_text("\n".join(rows))
    arguments = [str(tmp_path / "study.csv"), "--out", str(tmp_path / "v.reference"), *options]
    return CliRunner().invoke(cli, ["reference", *arguments])


def test_a_study_becomes_a_file_with_no_names_and_only_attentive_viewers(tmp_path):
    late = viewer(2)
    gazes = {
        "ada.csv": viewer(0),
        "grace.csv": replace(viewer(1), time=viewer(1).time + 5000),
        "emmy.csv": Gaze(np.arange(6000) / 60, np.vstack([late.samples[:600], late.samples])),
        "absent.csv": viewer(9, state="internal"),
    }
    rows = [
        "Path;Participant;Stimulus;Start;Label",
        "ada.csv;Lovelace;Film;;",
        "grace.csv;Hopper;film;;external",
        "emmy.csv;Noether;film;10,0;",
        "absent.csv;Hopper;film;;Internal",
    ]
    result = gather(tmp_path, rows, gazes)
    assert result.exit_code == 0, result.output
    assert "Film: 3 viewers, 1:30, agreement 0." in result.output
    assert "Warning" not in result.output
    stored = (tmp_path / "v.reference").read_bytes().lower()
    assert not any(name in stored for name in (b"lovelace", b"hopper", b"noether", b".csv"))
    loaded = load_reference(tmp_path / "v.reference")
    np.testing.assert_allclose(loaded.stimuli[loaded.find("FILM")].frames, FILM[:, :3], atol=2e-3)
    assert len(loaded.without(["hopper"]).stimuli["Film"].tags) == 2
    assert "exists" in gather(tmp_path, rows, {}).output


def test_markers_give_starts_pauses_and_seeks():
    def session(k):
        parts = [viewer(k, 2).samples[:1200], viewer(k).samples[:1800], viewer(k).samples[3000:]]
        said = {0: "show/lecture", 20: "show/film", 50: "show/seek 50", 80: "11", 85: "other"}
        time = np.arange(5400) / 60 + 100 * k
        return Gaze(time, np.vstack(parts), [Marker(time[0] + at, m) for at, m in said.items()])

    sessions = [session(k) for k in range(3)]
    stimuli = gather_reference(sessions, stimulus_marker=["show/*", "11=pause"]).reference.stimuli
    assert {name: each.seconds for name, each in stimuli.items()} == {"lecture": 20, "film": 80}
    assert np.isnan(stimuli["film"].frames[300:500]).all()
    seen = np.r_[:300, 500:800]
    np.testing.assert_allclose(stimuli["film"].frames[seen], FILM[seen, :3], atol=1e-5)
    with pytest.raises(StreamgazeError, match="Markers found: show/lecture"):
        gather_reference(sessions, stimulus_marker="video/*")


def test_a_marker_that_names_no_stimulus_is_refused_unless_there_is_only_one():
    with pytest.raises(StreamgazeError, match="does not say which stimulus"):
        StimulusMarkers(["11"])
    assert StimulusMarkers(["11"], "film").order("11.0", 3).values == {"name": "film", "time": 3}
    assert StimulusMarkers(["video=*"]).order("video=a", 3).values["name"] == "a"


def test_each_viewer_who_fits_nobody_is_named_with_the_remedy():
    people = {f"P{k}": viewer(k) for k in range(9)}
    people["P1"] = Gaze(viewer(1).time, np.roll(viewer(1).samples, 180, axis=0))
    people["P2"] = viewer(2, video=2)
    people["P3"] = Gaze(viewer(3).time, transformed(viewer(3), [[1, 0], [0, -1]]))
    late, other, mirrored = gather_reference(people, stimulus="film").warnings
    assert "P1 fits the others best if the stimulus started 3.0 s later" in late
    assert "P2 fits nobody else" in other
    assert "P3 fits the others best with up and down mirrored" in mirrored


def test_the_report_shows_when_viewers_disagree():
    people = [
        Gaze(viewer(k).time, np.vstack([viewer(k).samples[:3600], viewer(k, 5 + k).samples[3600:]]))
        for k in range(5)
    ]
    assert "Little agreement at 1:00-1:20" in str(gather_reference(people, stimulus="film"))


def test_too_few_viewers_and_head_worn_gaze_are_refused():
    with pytest.raises(StreamgazeError, match=r"at least 3 viewers.*film has 2"):
        gather_reference([viewer(0), viewer(1)], stimulus="film")
    worn = replace(viewer(0), tracker=Tracker("Neon", head_mounted=True))
    with pytest.raises(StreamgazeError, match="turns with the head"):
        gather_reference([worn], stimulus="film")


def test_other_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "v.reference"
    reference().save(path)
    assert load_reference(path).sha256 == reference().sha256
    whole = path.read_bytes()
    for content in (whole[:-10], b"", b"path,participant\n", streamgaze.load_model()._bytes()):
        path.write_bytes(content)
        with pytest.raises(StreamgazeError, match="not a streamgaze reference"):
            load_reference(path)
    header = {"streamgaze reference": json.dumps({"format": 2, "written_by": "9.0"})}
    safetensors.numpy.save_file({}, path, header)
    with pytest.raises(StreamgazeError, match="Upgrade"):
        load_reference(path)
