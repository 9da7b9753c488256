"""The features and images of a recording's windows, as a table and as files for other tools."""

import os
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamgaze.analysis.tables import Columns, Context, as_frame
from streamgaze.errors import StreamgazeError
from streamgaze.features.explicit import FEATURES
from streamgaze.features.images import ALGORITHMS, IMAGE_SIZE, its_images
from streamgaze.features.inputs import Inputs, refusals
from streamgaze.features.measuring import measurer
from streamgaze.features.own import Features, feature_names
from streamgaze.gaze import CHANNELS, Floats
from streamgaze.models.own import ModelLike, OwnModel, as_model
from streamgaze.models.recipe import lengths
from streamgaze.models.recordings import cut_all
from streamgaze.paths import claim_results
from streamgaze.probes.cutting import windows_until
from streamgaze.recordings import Data, Recordings
from streamgaze.windows import Preprocessing, Window, WindowBuffer

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from streamgaze.options import Options

IMAGE_FILES = (".npy", ".png")
_SLICE = 5000
_NO_INPUTS = Inputs((), (), ())


def window_features(
    data: Data,
    windows: float | Iterable[float] = 8,
    *,
    step: float | None = None,
    features: Features = "default",
    model: ModelLike | None = None,
    rate: float | None = None,
    images: str | os.PathLike[str] | None = None,
    at: float = 0,
    force: bool = False,
    participant: str | None = None,
    **options: "Unpack[Options]",
) -> "pd.DataFrame":
    """Cut recordings into windows, and measure each.

    Args:
        data: A recording's path, a ``Gaze``, several of them, or a study. Where a study gives
            ``start`` and ``end``, windows are cut from each row's start. With ``before``,
            they are cut backwards from each probe.
        windows: One or several window lengths, in seconds.
        step: Seconds between windows; by default their length.
        features: Names of features or of their families, or functions of a window. ``"default"``
            stands for the 75 explicit features, or with ``model`` for that model's.
        model: Give the features that this model reads, from windows prepared as it does.
        rate: Samples a second that windows are resampled to; by default 250.
        images: Also write the ITS images. A ``.npy`` file gets (rows, 18, 48, 48) float32 in the
            table's order, NaN for an unusable window; a ``.png`` a picture of one window's.
        at: The picture is of the first usable window that ends after so many seconds.
        force: Replace that file if it exists.
        participant: The wearer of the recordings that no study names.
        **options: How to read and label the recordings; see ``streamgaze.options.Options``.

    Returns:
        A row for each window: its ``source``; its end as ``time`` on the gaze's clock, ``elapsed``
        and ``xdf_time``; its length as ``window``; the ``quality`` from 0 to 1; the ``reason`` why
        it is unusable, if it is; and a column for each feature, NaN where the window cannot tell.
        The participant, condition, label, task and the study's own columns follow. A window has a
        label only if it lies wholly within it.
    """
    recordings = Recordings(data, participant, **options)
    path = Path(images) if images else None
    if path and path.suffix.lower() not in IMAGE_FILES:
        raise StreamgazeError(f"{path}: images go to a .npy array file or a .png picture.")
    claim_results([path], force, keep=recordings.files)
    windowing = Windowing(recordings, windows, step, features, model, rate)
    table = windowing.table()
    if path and path.suffix.lower() == ".npy":
        windowing.save_images(path, len(table))
    elif path:
        windowing.save_picture(path, at)
    return table


class Windowing:
    """The windows of some recordings, in the order of the table that ``window_features`` gives."""

    def __init__(
        self,
        recordings: Recordings,
        windows: float | Iterable[float] = 8,
        step: float | None = None,
        features: Features = "default",
        model: ModelLike | None = None,
        rate: float | None = None,
    ) -> None:
        self._recordings, self._lengths, self._step = recordings, lengths(windows), step
        self._preprocessing, usual = Preprocessing(), FEATURES
        if model is not None:
            if rate is not None:
                raise StreamgazeError("A model sets the rate. Leave out --rate or --model.")
            loaded = as_model(model)
            self._preprocessing, usual = loaded.recipe.preprocessing, loaded.recipe.inputs.features
            if isinstance(loaded, OwnModel):
                usual = loaded.features or usual or FEATURES
        elif rate is not None:
            self._preprocessing = Preprocessing(rate=rate)
        self._features = feature_names(features, usual)
        if not self._lengths or not self._features:
            raise StreamgazeError("Give at least one --window and one of --features.")

    def table(self) -> "pd.DataFrame":
        tables = [self._rows(context, number) for context, number in self._parts()]
        if not any(len(table["source"]) for table in tables):
            raise StreamgazeError(
                f"No stretch of gaze is as long as the {min(self._lengths):g} s window. Choose a "
                "shorter --window."
            )
        return as_frame(tables)

    def save_images(self, path: Path, count: int) -> None:
        """(count, 18, 48, 48) float32, in the table's order; NaN for an unusable window."""
        shape = (count, len(ALGORITHMS) * len(CHANNELS), IMAGE_SIZE, IMAGE_SIZE)
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for window, reason in self._all_windows():
                images = _images(window, reason)
                images = np.full(shape[1:], np.nan) if images is None else images
                file.write(images.astype("<f4").tobytes())

    def save_picture(self, path: Path, elapsed: float) -> None:
        """The 18 images of the first usable window that ends at ``elapsed`` or later."""
        from matplotlib.figure import Figure

        for window, reason in self._all_windows():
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

    def _parts(self) -> Iterator[tuple[Context, int]]:
        for recording in self._recordings:
            context = Context(recording, self._recordings)
            yield from ((context, number) for number in range(len(context.parts)))

    def _rows(self, context: Context, number: int) -> Columns:
        measure, facts, reasons, rows = measurer(self._features), [], [], []
        for window, reason in self._windows(context, number):
            facts.append((window.time, window.elapsed, window.length, round(window.quality, 4)))
            reasons.append(reason)
            rows.append(np.full(len(self._features), np.nan) if reason else measure(window))
        time, elapsed, length, quality = np.reshape(facts, (-1, 4)).T
        columns = {
            "time": time,
            "elapsed": elapsed,
            "xdf_time": context.xdf_time(time, elapsed),
            "window": length,
            "quality": quality,
            "reason": np.array(reasons, object),
        }
        if taken := {"source", *columns}.intersection(self._features):
            raise StreamgazeError(
                f"The table has a column {taken.pop()} already. Rename the feature."
            )
        columns |= dict(zip(self._features, np.reshape(rows, (-1, len(self._features))).T))
        return context.attach(columns, elapsed - length, elapsed, only=number)

    def _all_windows(self) -> Iterator[tuple[Window, str | None]]:
        for context, number in self._parts():
            yield from self._windows(context, number)

    def _windows(self, context: Context, number: int) -> Iterator[tuple[Window, str | None]]:
        gaze, rows = context.recording.gaze, context.parts[number].samples
        time, samples = gaze.time[rows], gaze.samples[rows]
        if context.recording.labelling.before is not None:
            yield from self._before_probes(context, number)
            return
        for length in self._lengths:
            buffer = WindowBuffer(length, self._step or length, self._preprocessing)
            starts = range(0, max(len(time) - 100, 1), _SLICE)  # the last slice tells the rate
            for at in starts:
                if at == starts[-1]:
                    windows = cut_all(buffer, time[at:], samples[at:])
                else:
                    windows = buffer.push(time[at : at + _SLICE], samples[at : at + _SLICE])
                for window in windows:
                    window.elapsed = round(window.elapsed + context.elapsed[rows.start], 6)
                yield from zip(
                    windows, refusals(windows, _NO_INPUTS, self._preprocessing.min_valid)
                )

    def _before_probes(self, context: Context, number: int) -> Iterator[tuple[Window, str | None]]:
        gaze, settings = context.recording.gaze, self._preprocessing
        for length, (rows, _, _, probe) in product(self._lengths, context.parts[number].stretches):
            assert probe is not None
            own, span = (gaze.time[rows], gaze.samples[rows]), (probe.start, probe.time)
            windows = windows_until(*own, span, length, self._step or length, settings)
            for window in windows:
                window.elapsed = round(window.elapsed + context.elapsed[rows.start], 6)
            yield from zip(windows, refusals(windows, _NO_INPUTS, settings.min_valid))


def _images(window: Window, reason: str | None) -> Floats | None:
    try:
        return None if reason else its_images(window)
    except StreamgazeError:  # pupil size, though present, leaves too few rows
        return None
