"""A recording's features and images, as files for other tools."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from streamgaze.errors import StreamgazeError
from streamgaze.features.explicit import FEATURES, explicit_values
from streamgaze.features.images import ALGORITHMS, IMAGE_SIZE, its_images
from streamgaze.features.inputs import Inputs, refusals
from streamgaze.gaze import CHANNELS, LEFT_PUPIL, Floats, Gaze
from streamgaze.windows import Preprocessing, Window, WindowBuffer

_SLICE = 5000
_NO_INPUTS = Inputs((), (), ())
_VERGENCE, _PUPIL = (np.char.startswith(FEATURES, stem) for stem in ("verg_", "pupil_"))


@dataclass
class WindowedRecording:
    gaze: Gaze
    length: float
    step: float
    preprocessing: Preprocessing

    def table(self) -> pd.DataFrame:
        """A row for each window. What a window cannot tell is left empty, and not written as 0."""
        facts, rows = [], []
        for window, reason in self._windows():
            values = explicit_values(window)
            values[_VERGENCE & ~window.binocular.any()] = np.nan
            values[_PUPIL & np.isnan(window.samples[:, LEFT_PUPIL]).all()] = np.nan
            facts.append((window.time, window.elapsed, round(window.quality, 4), reason))
            rows.append(values * np.nan if reason else values)
        table = pd.DataFrame(facts, columns=["time", "elapsed", "quality", "reason"])
        return table.join(pd.DataFrame(np.reshape(rows, (-1, len(FEATURES))), columns=FEATURES))

    def save_images(self, path: Path, count: int) -> None:
        """(count, 18, 48, 48) float32, in the table's order; NaN for an unusable window."""
        shape = (count, len(ALGORITHMS) * len(CHANNELS), IMAGE_SIZE, IMAGE_SIZE)
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for window, reason in self._windows():
                images = _images(window, reason)
                images = np.full(shape[1:], np.nan) if images is None else images
                file.write(images.astype("<f4").tobytes())

    def save_picture(self, path: Path, elapsed: float) -> None:
        """The 18 images of the first usable window that ends at ``elapsed`` or later."""
        from matplotlib.figure import Figure

        for window, reason in self._windows():
            if window.elapsed >= elapsed and (images := _images(window, reason)) is not None:
                break
        else:
            raise StreamgazeError(f"No usable window ends after {elapsed:g} s. Try another --at.")
        figure = Figure(figsize=(12, 6.3), layout="constrained")
        grid = figure.subplots(len(ALGORITHMS), len(CHANNELS))
        for axes, image in zip(grid.flat, images):
            shown = axes.imshow(image, cmap="RdBu_r", vmin=-1, vmax=1, origin="lower")
            axes.set(xticks=[], yticks=[])
        for axes, channel in zip(grid[0], CHANNELS):
            axes.set_title(channel)
        for axes, algorithm in zip(grid[:, 0], ALGORITHMS):
            axes.set_ylabel(algorithm.upper())
        figure.colorbar(shown, ax=grid, shrink=0.6)
        figure.suptitle(f"{window.elapsed - window.length:g} to {window.elapsed:g} s")
        figure.savefig(path, dpi=110)

    def _windows(self) -> Iterator[tuple[Window, str | None]]:
        buffer = WindowBuffer(self.length, self.step, self.preprocessing)
        time, samples = self.gaze.time, self.gaze.samples
        for at in range(0, len(time), _SLICE):
            windows = buffer.push(time[at : at + _SLICE], samples[at : at + _SLICE])
            yield from zip(windows, refusals(windows, _NO_INPUTS))


def _images(window: Window, reason: str | None) -> Floats | None:
    try:
        return None if reason else its_images(window)
    except StreamgazeError:  # pupil size, though present, leaves too few rows
        return None
