"""Each verb on a minute and on an hour of simulated gaze, as a command and in a running Python."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

import streamgaze
from benchmarks.rig import measured, streamgaze_command
from benchmarks.timing import Row, duration, side_by_side
from streamgaze.formats import write_table

RATE, VIEWERS = 120, 4
_ANSWERS = ("--before", 10, "--answer", "1-3=external", "--answer", "5-7=internal")
Verb = tuple[str, tuple[object, ...], Callable[[], object]]


def _verbs(folder: Path, seconds: int) -> Iterator[Verb]:
    """Each with its command's arguments, if it has a command, and its call."""
    files = [folder / f"p{seed}.csv" for seed in range(VIEWERS + 1)]
    for seed, path in enumerate(files):
        gaze = streamgaze.simulate(seconds, 30 if seed else RATE, seed=seed, video=2)
        gaze.samples, gaze.labels = gaze.samples.round(3), None
        write_table(gaze, path)
    file, *viewers = files
    times = np.arange(25, seconds, 30)
    probes = {"path": file.name, "participant": "p0", "probe": times}
    study = folder / "probes.csv"
    pd.DataFrame(probes | {"answer": np.resize([1, 7], len(times))}).to_csv(study, index=False)
    out, bids, film = ("--out", folder / "out.csv", "--force"), folder / "bids", folder / "film.ref"
    answers = {"before": 10, "answer": {"1-3": "external", "5-7": "internal"}}

    yield "`check`", ("check", file), lambda: streamgaze.check(file)
    yield "`events`", ("events", file, *out), lambda: streamgaze.events(file)
    yield "`features`", ("features", file, *out), lambda: streamgaze.window_features(file)
    yield (
        "`export`",
        ("export", file, "--bids", bids),
        lambda: streamgaze.export_bids(file, mkdtemp(dir=folder)),
    )
    yield "`predict`", ("predict", file, *out), lambda: streamgaze.predict(file)
    yield (
        f"`reference` of {VIEWERS} viewers at 30 Hz",
        ("reference", *viewers, "--stimulus", "film", "--out", film, "--force"),
        lambda: streamgaze.gather_reference(viewers, stimulus="film"),
    )
    yield (
        "`predict --reference`",
        ("predict", file, "--reference", film, "--stimulus", "film", *out),
        lambda: streamgaze.predict(file, reference=film, stimulus="film"),
    )
    yield (
        "`predict` with probes",
        ("predict", study, *_ANSWERS, *out),
        lambda: streamgaze.predict(study, **answers),
    )
    yield (
        "`predict` with a function",
        (),
        lambda: streamgaze.predict(file, model=lambda window: window.quality / 2, windows=8),
    )


def rows() -> Iterator[Row]:
    logging.getLogger("streamgaze").setLevel(logging.ERROR)
    for name, seconds, rounds in (("a minute", 60, 3), ("an hour", 3600, 1)):
        with TemporaryDirectory() as folder:
            for verb, arguments, call in _verbs(Path(folder), seconds):
                command = duration(measured(streamgaze_command(*arguments))[0]) if arguments else ""
                (called,) = side_by_side(call, rounds=rounds, warm=seconds == 60)
                yield Row(f"{verb}, {name}", command, f"in Python: {duration(called)}", "", "")
