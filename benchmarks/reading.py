"""Reading each format, beside the library that would parse the same simulated file alone.

The peers stop at a table of cells. Our time also holds finding the format, degrees, masking and
ordering. The files have hardly any column that we skip, which is the worst case for the ratio.
"""

import logging
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import pandas as pd
import pymovements
import pyxdf

import streamgaze
from benchmarks.timing import Row, duration, side_by_side
from streamgaze.formats import write_table
from tests.support import recordings as built
from tests.support.exports import SCREEN, WRITERS

RATE = 250
Peer = tuple[str, Path, str, Callable[[], object]]


def _unpack(path: Path) -> None:
    with path.open("rb") as file:
        for _, payload in msgpack.Unpacker(file):
            msgpack.unpackb(payload)


def _from_asc(path: Path) -> object:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pymovements.gaze.from_asc(path)


def _files(folder: Path, seconds: int) -> Iterator[Peer]:
    gaze = streamgaze.simulate(seconds, RATE)
    gaze.time, gaze.labels = gaze.time + 100, None
    time, samples = gaze.time, gaze.samples

    def save(name: str, data: str | bytes) -> Path:
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return folder / name

    write_table(gaze, table := folder / "table.csv", force=True)
    yield "a plain table", table, "pandas", lambda: pd.read_csv(table)
    header = built.stream_xml("gaze", built.OWN_CHANNELS)
    xdf = save("a.xdf", built.xdf_file(built.xdf_stream(1, header, time, samples, 0, rows=125)))
    yield "XDF", xdf, "pyxdf", lambda: pyxdf.load_xdf(xdf, dejitter_timestamps=False)
    asc = save("a.asc", built.eyelink_text(time, samples))
    yield "EyeLink", asc, "pymovements", lambda: _from_asc(asc)
    smi = save("smi.txt", built.smi_text(time, samples))
    yield "SMI", smi, "pandas", lambda: pd.read_csv(smi, sep="\t", skiprows=3, low_memory=False)
    tobii = save("tobii.tsv", built.tobii_text(time, samples))
    options = {"sep": "\t", "decimal": ",", "low_memory": False}
    yield "Tobii Pro Lab", tobii, "pandas", lambda: pd.read_csv(tobii, **options)
    neon = save("gaze.csv", built.neon_text(time, samples))
    yield "a Neon export", neon, "pandas", lambda: pd.read_csv(neon)
    datums = built.capture(built.eye_frames(time, samples))
    native = save("gaze.pldata", built.pldata(datums))
    yield "a Pupil Core recording", native, "msgpack", lambda: _unpack(native)
    names = ("gaze_positions.csv", "pupil_positions.csv")
    export = [save(name, text) for name, text in zip(names, built.player_export(datums))]
    yield "a Pupil Player export", export[0], "pandas", lambda: [pd.read_csv(p) for p in export]


def _hours(folder: Path) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    """An hour of each table format, with the options that pandas needs for it."""
    gaze, path = streamgaze.simulate(3600, RATE), folder / "hour.csv"
    write_table(gaze, path, force=True)
    yield "a plain table with labels", path, {}
    time, samples = gaze.time + 100, gaze.samples.round(3)
    path.write_text(built.smi_text(time, samples))
    yield "SMI", path, {"sep": "\t", "skiprows": 3, "low_memory": False}
    path.write_text(built.tobii_text(time, samples))
    yield "Tobii Pro Lab", path, {"sep": "\t", "decimal": ",", "low_memory": False}
    for writer, separator in WRITERS.items():
        writer(time, samples).to_csv(path, sep=separator, index=False)
        yield f"the {writer.__name__} export", path, {"sep": separator}


def _row(work: str, ours: float, peer: str, theirs: float) -> Row:
    ratio = f"{ours / theirs:.2f}x its time"
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", ratio, "at most 1.5x")


def rows() -> Iterator[Row]:
    logging.getLogger("pyxdf").setLevel(logging.WARNING)  # pymovements turns every logger on
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for seconds in (20, 240):
            for name, path, peer, job in _files(folder, seconds):
                ours, theirs = side_by_side(lambda p=path: streamgaze.read(p), job, rounds=3)
                yield _row(f"Reading {name}, {seconds} s at {RATE} Hz", ours, peer, theirs)
        for name, path, options in _hours(folder):
            ours, theirs = side_by_side(
                lambda p=path: streamgaze.read(p, **SCREEN),
                lambda p=path, o=options: pd.read_csv(p, **o),
                rounds=3,
                warm=False,
            )
            yield _row(f"Reading {name}, 1 h at {RATE} Hz", ours, "pandas", theirs)
            path.unlink()
        command = [sys.executable, "-m", "streamgaze", "check", str(folder / "table.csv")]
        (taken,) = side_by_side(
            lambda: subprocess.run(command, check=True, capture_output=True), rounds=3
        )
        yield Row("`check FILE`, a table of 240 s", duration(taken), "", duration(taken), "1.5 s")
