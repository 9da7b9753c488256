"""The LSL streams that streamgaze writes, described once for outlets and for recordings."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pylsl

from streamgaze import __version__
from streamgaze.devices.streams import describe_gaze
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import CHANNELS, Tracker
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.models import Prediction

_FLAG = {"type": "Flag", "unit": "code"}


def stream_info(
    name: str, kind: str, channels: int, form: str, source_id: str, desc: Mapping[str, Any]
) -> pylsl.StreamInfo:
    """Its rate is irregular, so that no reader smooths the gaps out of its timestamps.

    A value of ``desc`` is text, a dict of children, or a list for an element that repeats.
    """
    info = pylsl.StreamInfo(printable(name), kind, channels, 0.0, form, printable(source_id))
    _append(info.desc(), desc)
    return info


def _append(element: pylsl.XMLElement, desc: Mapping[str, Any]) -> None:
    for name, values in desc.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, Mapping):
                _append(element.append_child(name), value)
            elif value is not None:
                element.append_child_value(name, printable(str(value)))


def gaze_info(name: str, source_id: str, tracker: Tracker, **more: Any) -> pylsl.StreamInfo:
    desc = {**describe_gaze(tracker), **more}
    return stream_info(name, "Gaze", len(CHANNELS), "double64", source_id, desc)


def open_outlet(info: pylsl.StreamInfo, **options: int) -> pylsl.StreamOutlet:
    try:
        return pylsl.StreamOutlet(info, **options)
    except RuntimeError:
        raise StreamgazeError(
            f"Cannot open the LSL outlet {info.name()}. Close other LSL programs, or raise "
            "PortRange in lsl_api.cfg and the limit on open files."
        ) from None


class Attention:
    """One source's predictions and state changes as the samples of two streams."""

    def __init__(self, classes: Sequence[str], settings: Mapping[str, Any]) -> None:
        self._classes = tuple(classes)
        self._about = {"streamgaze": {"version": __version__, **settings}}

    def prediction_info(self, name: str, source_id: str) -> pylsl.StreamInfo:
        codes = ", ".join(f"{code} {state}" for code, state in enumerate(self._classes))
        state = {"type": "State", "unit": "code", "meaning": f"{codes}, NaN unknown"}
        channels = [
            *({"label": c, "type": "Probability", "unit": "normalized"} for c in self._classes),
            {"label": "window", "type": "Duration", "unit": "seconds"},
            {"label": "quality", "type": "Confidence", "unit": "normalized"},
            {"label": "state", **state},
            {"label": "trigger", **state},
            {"label": "sent", "type": "Time", "unit": "seconds", "meaning": "LSL clock when sent"},
            {"label": "smoothed", "type": "Probability", "unit": "normalized"},
            {"label": "unfamiliar", **_FLAG},
            {"label": "baseline", **_FLAG},
        ]
        desc = {"channels": {"channel": channels}, **self._about}
        return stream_info(name, "Attention", len(channels), "double64", source_id, desc)

    def prediction(self, prediction: Prediction) -> list[float]:
        known = prediction.probabilities or {}
        return [
            *(known.get(state, math.nan) for state in self._classes),
            prediction.window,
            prediction.quality,
            self._code(prediction.state),
            self._code(prediction.trigger),
            pylsl.local_clock(),
            math.nan if prediction.smoothed is None else prediction.smoothed,
            float(prediction.unfamiliar),
            float(prediction.baseline is not None),
        ]

    def change_info(self, name: str, source_id: str) -> pylsl.StreamInfo:
        """One channel: EEGLAB and FieldTrip take every value of a marker stream for an event."""
        desc = {"channels": {"channel": {"label": "state", "type": "Marker"}}}
        return stream_info(name, "Markers", 1, "string", source_id, {**desc, **self._about})

    def _code(self, state: str) -> float:
        return self._classes.index(state) if state in self._classes else math.nan
