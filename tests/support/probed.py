"""Simulated thought-probe sessions, and the files that a lab would have of them."""

import numpy as np
import pandas as pd
from support.recordings import xdf_file, xdf_stream

import streamgaze
from streamgaze.gaze import Gaze, Marker
from streamgaze.live.outputs.streams import StreamHeader, gaze_header

RATE, CYCLE, BEFORE = 60, 25, 8
ANSWERS = ["1-3=external", "5-7=internal"]
CLOCK, TABLE_CLOCK = 5000.0, -4987.25
"""Where the tracker's clock starts, and what leads from it to the experiment's."""


def session(seed, probes=8, differs="before"):
    """Gaze shows the answered state only for 8 s ``differs`` (before or after) each probe."""
    random = np.random.default_rng(seed)
    seconds = CYCLE * probes + 10
    gaze, inward = (
        streamgaze.simulate(seconds, RATE, seed=seed, state=state)
        for state in ("external", "internal")
    )
    times = CYCLE * np.arange(1, probes + 1) - random.uniform(2, 6, probes).round(3)
    ratings = random.permutation(np.resize([1, 6, 3, 7, 2, 5], probes))
    for time in times[ratings > 4]:
        start = time - BEFORE if differs == "before" else time
        shown = (gaze.time >= start) & (gaze.time < start + BEFORE)
        gaze.samples[shown] = inward.samples[shown]
    markers = []
    for number, (time, rating) in enumerate(zip(times + CLOCK, ratings)):
        markers.append(Marker(CLOCK + CYCLE * number + 1 + number % 3, f"trial {number}", "task"))
        markers += [Marker(time, "probe", "task"), Marker(time + 1.5, f"answer {rating}", "task")]
    return Gaze(gaze.time + CLOCK, gaze.samples, markers, tracker=gaze.tracker)


def probes_of(gaze):
    """The time and the rating of each probe."""
    times = [marker.time for marker in gaze.markers if marker.label == "probe"]
    ratings = [int(m.label.split()[1]) for m in gaze.markers if m.label.startswith("answer")]
    return list(zip(times, ratings))


def write_xdf(gaze, path):
    """The gaze and its markers, as LabRecorder would hold them."""
    eyes = gaze_header("tracker", "tracker", gaze.tracker).as_xml()
    task = StreamHeader("task", "Markers", 1, "string", "task", {}).as_xml()
    times, labels, _ = zip(*gaze.markers)
    streams = [
        xdf_stream(1, eyes, gaze.time, gaze.samples, 0, 1000),
        xdf_stream(2, task, times, labels, 0),
    ]
    path.write_bytes(xdf_file(*streams))


def psychopy_table(gaze):
    """As PsychoPy's Builder writes it, on a clock that is offset and runs 50 ppm fast."""
    trials = [marker.time for marker in gaze.markers if marker.label.startswith("trial")]
    times, ratings = np.transpose(probes_of(gaze))

    def own(time):
        return (np.array(time) + TABLE_CLOCK) * 1.00005

    columns = {"trials.thisN": range(len(times)), "trial.started": own(trials)}
    columns |= {"probe.started": own(times), "slider.response": ratings, "slider.rt": 1.5}
    return pd.DataFrame(columns | {"participant": "x", "": ""})
