"""EyeLink ``.asc`` files, as SR Research's edf2asc writes them, and ``.edf`` by way of those."""

import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from streamgaze.devices import Layout
from streamgaze.devices.geometry import Geometry, find_screen, scaled_degrees
from streamgaze.devices.mapped import area_diameter
from streamgaze.errors import StreamgazeError
from streamgaze.formats import edf_text
from streamgaze.formats.assembly import Collector, ordered
from streamgaze.formats.sheet import open_text
from streamgaze.gaze import Gaze, Marker, Tracker, mask_impossible

_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_FIELD = rf"[ \t]+({_NUMBER}|\.|nan)"
_SAMPLE = {n: re.compile(rf"(\d+(?:\.\d+)?){_FIELD * 3 * n}\s", re.IGNORECASE) for n in (1, 2)}
_MESSAGE = re.compile(r"MSG\s+(\d+(?:\.\d+)?)\s+(?:(-?\d+)\s+(?=\S))?(.*)")
_COORDS = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+" + r"[\s,]+".join([f"({_NUMBER})"] * 4))
_RESOLUTION = re.compile(rf"\bRES\s+({_NUMBER})\s+({_NUMBER})")
_SETUP = re.compile(
    r"!CAL|!MODE|VALIDATE|RECCFG|ELCL|THRESHOLDS|PUPIL_DATA_TYPE|CAMERA_LENS|RETRACE_INTERVAL"
)
_SIGNATURE = re.compile(
    r"\*\* (CONVERTED FROM|.*EYELINK)|MSG\s+\d+\s|START\s+\d+\s+(LEFT|RIGHT)|"
    r"\d+(\.\d)?(\t *[-\d.]+){3,}\t[.ICR]{3,5}(\s|$)"
)
_FAR_OFF = 20_000
"""Pixels beyond which a position is a code for lost."""


def recognises(lines: list[str]) -> bool:
    return any(_SIGNATURE.match(line) for line in lines[:30])


class _AscParser:
    """Collects samples in pixels, and what the other lines say about them."""

    def __init__(self) -> None:
        self.collector = Collector()
        self.markers: list[Marker] = []
        self.coords: dict[str, list[float]] = {}
        self.resolutions: list[tuple[float, float]] = []
        self.damaged = 0
        self._eyes: list[int] = []
        self._area = True
        self._rows: list[tuple[str, ...]] = []

    def take(self, line: str) -> None:
        if not line[:1].isdigit():
            if line.startswith("MSG"):
                self._message(line)
            elif line.startswith(("START", "SAMPLES", "PUPIL", "END")):
                self._setting(line)
            return
        eyes = self._eyes or self._guess_eyes(line)
        if eyes and (found := _SAMPLE[len(eyes)].match(line)):
            self._rows.append(found.groups())
            if len(self._rows) >= 50_000:
                self.flush()
        else:
            self.damaged += bool(eyes)

    def flush(self) -> None:
        if not self._rows:
            return
        cells = [np.nan if cell == "." else float(cell) for row in self._rows for cell in row]
        values = np.array(cells).reshape(len(self._rows), -1)
        samples = np.full((len(values), 2, 3), np.nan)
        samples[:, self._eyes] = values[:, 1:].reshape(len(values), -1, 3)
        samples[~(np.abs(samples[:, :, :2]) < _FAR_OFF).all(axis=2)] = np.nan
        samples[(samples == 0).all(axis=2)] = np.nan
        if self._area:
            samples[:, :, 2] = area_diameter(samples[:, :, 2])
        self.collector.add(values[:, 0], samples.reshape(-1, 6))
        self._rows.clear()

    def _guess_eyes(self, line: str) -> list[int]:
        """With samples alone exported, only their flags say whether there are two eyes."""
        if flags := re.search(r"\s([.ICR]{3}|[.ICR]{5})\s", line):
            self._eyes = [0, 1] if len(flags[1]) == 5 else [0]
        return self._eyes

    def _setting(self, line: str) -> None:
        self.flush()
        kind, *words = line.split()
        if kind == "PUPIL":
            self._area = "DIAMETER" not in words
        elif kind == "END":
            if (found := _RESOLUTION.search(line)) and line.endswith("\n"):
                self.resolutions.append((float(found[1]), float(found[2])))
        elif kind == "SAMPLES" and {"HREF", "PUPIL"} & set(words):
            raise StreamgazeError("its samples are not screen gaze. Convert it with edf2asc -sg.")
        else:
            named = [eye for eye, side in enumerate(("LEFT", "RIGHT")) if side in words]
            self._eyes = named or self._eyes

    def _message(self, line: str) -> None:
        if not (found := _MESSAGE.match(line)):
            return
        time, offset, text = found.groups()
        if coords := _COORDS.match(text):
            self.coords[coords[1]] = [float(number) for number in coords.groups()[1:]]
        elif text.strip() and not _SETUP.match(text):
            # A number before the text says how long before the message its event took place.
            self.markers.append(
                Marker((float(time) - float(offset or 0)) / 1e3, text.strip(), "MSG")
            )


def read_edf(path: Path, layout: Layout) -> Gaze:
    """An ``.edf``, through the library from SR Research that eyelinkio brings."""
    convert = "convert it to .asc with SR Research's edf2asc."
    if find_spec("eyelinkio") is None:
        raise StreamgazeError(
            f"is an EyeLink .edf. Run pip install 'streamgaze[edf]', or {convert}"
        )
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "samples.asc")
        command = [sys.executable, "-m", edf_text.__name__, str(path.absolute()), str(text)]
        if subprocess.run(command, capture_output=True).returncode:
            raise StreamgazeError(
                "is an EyeLink .edf that is damaged, or that SR Research's library cannot open on "
                f"this computer. Copy it again, or {convert}"
            )
        return read(text, layout)


def read(path: Path, layout: Layout) -> Gaze:
    parser = _AscParser()
    with open_text(path) as file:
        for line in file:
            parser.take(line)
    parser.flush()
    gaze = parser.collector.gaze(markers=parser.markers, tracker=Tracker("EyeLink", False))
    if not len(gaze.time):
        raise StreamgazeError("holds no EyeLink samples. Convert the .edf again, with its samples.")
    # At 2,000 Hz each whole millisecond is written twice, unless edf2asc was told otherwise.
    repeats = gaze.time[1:] == gaze.time[:-1]
    if repeats.sum() > 0.4 * len(gaze.time):
        gaze.time[1:][repeats] += 0.5
    gaze.time /= 1e3
    if parser.damaged:
        gaze.warnings.append(f"Sample lines skipped as cut off or damaged: {parser.damaged}.")
    _to_degrees(gaze, parser, layout)
    mask_impossible(gaze.samples)
    return ordered(gaze)


def _to_degrees(gaze: Gaze, parser: _AscParser, layout: Layout) -> None:
    """By the user's screen if given, else by the pixels per degree that end each block."""
    left, top, right, bottom = parser.coords.get("GAZE") or parser.coords.get("DISPLAY") or [0] * 4
    pixels = (right - left + 1, bottom - top + 1) if right > left and bottom > top else None
    x, y = gaze.samples[:, 0::3], gaze.samples[:, 1::3]
    x -= left
    y -= top
    resolutions = [pair for pair in parser.resolutions if min(pair) > 1]
    if resolutions and not layout.size_cm:
        x[:], y[:] = scaled_degrees(x, y, np.median(resolutions, axis=0), layout.pixels or pixels)
        scale = f"at the tracker's {np.median(resolutions):.3g} a degree"
    else:
        screen = find_screen(layout, "px", Geometry(pixels=pixels))
        screen.convert(gaze)
        scale = str(screen)
    gaze.read_as = {
        "unit": f"pixels, {scale}",
        "lost": "a dot, 0, 0, or a point far off the screen",
    }
