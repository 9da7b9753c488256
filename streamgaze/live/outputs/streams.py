"""The LSL streams that streamgaze writes, described once for outlets and for recordings."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

from streamgaze import __version__, liblsl
from streamgaze.devices.streams import describe_gaze
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import CHANNELS, Tracker
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.models import Prediction

CUE = "cue"
"""The marker of a cue."""
_FLAG = {"type": "Flag", "unit": "code"}


class StreamHeader(NamedTuple):
    """A stream's description. Its rate is irregular, so that no reader smooths out its gaps."""

    name: str
    kind: str
    channels: int
    form: str
    source_id: str
    desc: Mapping[str, Any]
    """Each value is text, a dict of children, or a list for an element that repeats."""

    def as_xml(self) -> str:
        """As liblsl writes it, for a recording, which needs no liblsl."""
        info = ElementTree.Element("info")
        facts = {
            "name": self.name,
            "type": self.kind,
            "channel_count": self.channels,
            "channel_format": self.form,
            "source_id": self.source_id,
            "nominal_srate": 0.0,
            "version": 1.1,
            "created_at": 0.0,
            **dict.fromkeys(("uid", "session_id", "hostname"), ""),
        }
        _append(info, {**facts, "desc": self.desc})
        return '<?xml version="1.0"?>\n' + ElementTree.tostring(info, "unicode")

    def info(self) -> liblsl.StreamInfo:
        """For an outlet."""
        name, source_id = printable(self.name), printable(self.source_id)
        info = liblsl.StreamInfo(name, self.kind, self.channels, 0.0, self.form, source_id)
        _copy(_append(ElementTree.Element("desc"), self.desc), info.desc())
        return info


def _append(element: ElementTree.Element, desc: Mapping[str, Any]) -> ElementTree.Element:
    for name, values in desc.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, Mapping):
                _append(ElementTree.SubElement(element, name), value)
            elif value is not None:
                ElementTree.SubElement(element, name).text = printable(str(value))
    return element


def _copy(element: ElementTree.Element, into: liblsl.XMLElement) -> None:
    for child in element:
        if child.text is None:
            _copy(child, into.append_child(child.tag))
        else:
            into.append_child_value(child.tag, child.text)


def gaze_header(name: str, source_id: str, tracker: Tracker, **more: Any) -> StreamHeader:
    desc = {**describe_gaze(tracker), **more}
    return StreamHeader(name, "Gaze", len(CHANNELS), "double64", source_id, desc)


def gaze_info(name: str, source_id: str, tracker: Tracker) -> liblsl.StreamInfo:
    return gaze_header(name, source_id, tracker).info()


def open_outlet(info: liblsl.StreamInfo, **options: int) -> liblsl.StreamOutlet:
    try:
        return liblsl.StreamOutlet(info, **options)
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

    def prediction_header(self, name: str, source_id: str) -> StreamHeader:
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
            {"label": "cue", **_FLAG},
            {"label": "reference", **_FLAG},
        ]
        desc = {"channels": {"channel": channels}, **self._about}
        return StreamHeader(name, "Attention", len(channels), "double64", source_id, desc)

    def prediction(self, prediction: Prediction) -> list[float]:
        known = prediction.probabilities or {}
        return [
            *(known.get(state, math.nan) for state in self._classes),
            prediction.window,
            prediction.quality,
            self._code(prediction.state),
            self._code(prediction.trigger),
            liblsl.local_clock(),
            math.nan if prediction.smoothed is None else prediction.smoothed,
            float(prediction.unfamiliar),
            float(prediction.baseline is not None),
            float(prediction.cue),
            float(prediction.basis == "reference"),
        ]

    def change_header(self, name: str, source_id: str) -> StreamHeader:
        """One channel: EEGLAB and FieldTrip take every value of a marker stream for an event."""
        desc = {"channels": {"channel": {"label": "state", "type": "Marker"}}}
        return StreamHeader(name, "Markers", 1, "string", source_id, {**desc, **self._about})

    def _code(self, state: str) -> float:
        return self._classes.index(state) if state in self._classes else math.nan
