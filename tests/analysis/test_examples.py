"""The notebook examples and the manual's pages for Python, run as they stand."""

import re
import runpy
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from matplotlib import pyplot
from matplotlib.image import imread

import streamgaze

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    "name", ["summarise_conditions", "own_feature", "own_classifier", "mne_epochs"]
)
def test_an_example_is_at_most_fifteen_lines(name):
    assert len((ROOT / "examples" / f"{name}.py").read_text("utf-8").splitlines()) <= 15


def test_head_worn_recordings_are_summarised_and_plotted_by_condition(shared_data, monkeypatch):
    with tarfile.open(shared_data / "everyday_head_worn" / "everyday.tar.xz") as archive:
        archive.extractall(filter="data")
    monkeypatch.setattr(sys, "argv", ["", "everyday/p*.csv"])
    made = runpy.run_path(str(ROOT / "examples" / "summarise_conditions.py"))
    assert made["summary"].groupby("condition").participant.nunique().to_dict() == {
        "shop": 13,
        "way": 13,
    }
    counts = made["events"].kind.value_counts()
    assert 0.6 < counts["saccade"] / counts["fixation"] < 1.1
    assert all(
        imread(f"{name}.png").std() > 0.05 for name in ("conditions", "timelines", "scanpaths")
    )


@pytest.mark.parametrize(
    ("page", "result"),
    [("events", "scanpaths.png"), ("notebooks", "timelines.png"), ("own-parts", "lab.safetensors")],
)
def test_a_page_runs_as_it_stands(page, result):
    shutil.copytree(ROOT / "recordings", "recordings")
    study = Path("recordings/study.csv")
    study.write_text("\n".join(study.read_text().splitlines()[:4]))  # three people are quicker
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert Path(result).stat().st_size > 1000


def test_each_public_name_loads_and_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in streamgaze.__all__:
        assert getattr(streamgaze, name).__name__ == name
        assert re.search(rf"`{name}\b", reference), name
