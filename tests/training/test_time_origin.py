"""What a study's start and end count from."""

import pandas as pd
import pytest
from support.studies import write_study

from streamgaze import Gaze, StreamgazeError, simulate
from streamgaze.formats import write_table
from streamgaze.training.study import read_study


@pytest.mark.parametrize(
    ("row", "start", "said"),
    [
        ({"start": 0, "end": 50}, 20, "from the first sample"),
        ({"start": 10, "end": 60}, 30, "from the first sample"),
        ({"start": 30, "end": 80}, 30, None),
        ({"start": 30, "end": 50}, 30, "would also fit"),
        ({"start": 30, "end": 50, "origin": "First"}, 50, None),
        ({"start": 30, "end": 50, "origin": "clock"}, 30, None),
        ({"start": 70, "end": 900}, 70, "820.0.* s after the recording"),
        ({"start": 20, "end": 82}, 20, "after the recording"),
        ({"start": 30, "end": 900}, 30, "after the recording"),
        ({"start": 0, "end": 80}, 20, None),
        ({"start": 20, "end": 60}, 20, "would also fit"),
        ({"start": 30, "end": 60}, None, "end where their recording does.*named origin"),
        ({"start": 30, "end": 60, "origin": "clock"}, 30, None),
        ({"start": 5, "end": 900}, None, "fit neither way"),
        ({"start": 30, "origin": "zero"}, None, "origin is zero"),
    ],
)
def test_the_origin_of_start_and_end_is_stated_or_certain(tmp_path, row, start, said):
    gaze = simulate(60, 60)
    write_table(Gaze(gaze.time + 20, gaze.samples), tmp_path / "a.csv")
    path = write_study(tmp_path, [{"path": "a.csv", "participant": "p", "label": "x"} | row])
    if start is None:
        with pytest.raises(StreamgazeError, match=said):
            read_study(path)
        return
    study = read_study(path)
    assert study.trials[0].time[0] == pytest.approx(start, abs=0.02)
    assert pd.Series(study.warnings, dtype=str).str.contains(said or ".").any() == bool(said)


def study_of(folder, *recordings):
    """Each recording lasts 60 s, and is given by its first time and its row's start and end."""
    rows = []
    for k, (first, start, end, *origin) in enumerate(recordings):
        gaze = simulate(60, 30, seed=k)
        write_table(Gaze(gaze.time + first, gaze.samples), folder / f"{k}.csv")
        times = {"start": start, "end": end, "origin": "".join(origin)}
        rows.append({"path": f"{k}.csv", "participant": f"p{k}", "label": "x"} | times)
    return write_study(folder, rows)


@pytest.mark.parametrize(
    "recordings",
    [
        [(20, 30, 50), (500, 30, 50)],
        [(40, 30, 50), (20, 30, 50)],
        [(20, 30, 62), (500, 30, 50)],
        [(20, 30, 50), (20, 30, 50, "first")],
        [(20, 30, 60), (12, 25, 60), (15, 30, 50)],
    ],
)
def test_rows_that_fit_both_ways_are_refused_where_the_study_counts_from_first_samples(
    tmp_path, recordings
):
    with pytest.raises(StreamgazeError, match=r"could be on that clock.*named origin"):
        read_study(study_of(tmp_path, *recordings))


@pytest.mark.parametrize(
    ("recordings", "starts"),
    [
        ([(20, 30, 50), (15, 30, 50)], [30, 30]),
        ([(20, 30, 60), (500, 510, 550)], [30, 510]),
        ([(20, 30, 60), (15, 30, 50), (12, 30, 50)], [30, 30, 30]),
        ([(20, 30, 75), (500, 10, 50)], [30, 510]),
        ([(20, 20, 50), (500, 10, 50)], [20, 510]),
        ([(20, 30, 50, "first"), (500, 30, 50)], [50, 530]),
    ],
)
def test_other_studies_open(tmp_path, recordings, starts):
    trials = read_study(study_of(tmp_path, *recordings)).trials
    assert [trial.time[0] for trial in trials] == pytest.approx(starts, abs=0.04)
