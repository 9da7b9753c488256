"""Recognise gaze among LSL streams, live or in an XDF file, and decode it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol
from xml.etree import ElementTree

import numpy as np

from streamgaze import __version__
from streamgaze.devices import apps, channels
from streamgaze.devices.layout import GAZE_COLUMNS, UNITS, Layout
from streamgaze.devices.mapped import Mapped
from streamgaze.devices.ordering import Ordering, Rows
from streamgaze.devices.pupil_core import Relay
from streamgaze.devices.scheme import SPATIAL, Scheme
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import CHANNELS, MAX_RATE, OUR_LABELS, OUR_STREAMS, Floats, Marker, Tracker

MAX_CHANNELS = 512
_MAX_CODES = 64
"""Channels of a stream of event codes."""


class Decoder(Protocol):
    """Turns one stream's rows into ordered samples, whatever the chunking."""

    ordering: Ordering

    @property
    def tracker(self) -> Tracker: ...

    @property
    def read_as(self) -> dict[str, str]:
        """How the stream has been read so far, for ``Gaze.read_as``."""

    def push(self, stamps: Floats, values: Floats) -> Rows: ...

    def flush(self) -> Rows: ...

    def warnings(self) -> list[str]: ...


@dataclass(eq=False)
class Stream:
    """An LSL stream's header."""

    name: str
    type: str = ""
    count: int = 0
    format: str = "double64"
    rate: float = 0.0
    host: str = ""
    source_id: str = ""
    channels: list[apps.Channel] = field(default_factory=list)
    about: dict[str, str] = field(default_factory=dict)
    """The rest of the description, flat: ``manufacturer``, ``model`` and so on."""
    number: str = ""
    """Its id in an XDF file."""
    recorded: dict[str, str] = field(default_factory=dict)
    """What streamgaze noted about it in a recording, such as the ``participant``."""

    @classmethod
    def from_xml(cls, xml: str) -> "Stream":
        """From an open inlet's ``info().as_xml()``."""
        try:
            return cls.from_xdf(_nested(ElementTree.fromstring(xml)))
        except ElementTree.ParseError as error:
            raise StreamgazeError(f"The stream's description is not XML: {error}.") from None

    @classmethod
    def from_xdf(cls, info: Mapping[str, Any]) -> "Stream":
        """From the ``info`` that pyxdf gives, where every value is inside a list."""
        top, desc = _texts(info), _child(info, "desc")
        count = int(top.get("channel_count", 0))
        listed = [_texts(node) for node in _child(desc, "channels").get("channel", [])]
        padded = (listed + [{}] * min(count, MAX_CHANNELS))[:count]
        return cls(
            top.get("name", ""),
            top.get("type", ""),
            count,
            top.get("channel_format", ""),
            float(top.get("nominal_srate", 0)),
            top.get("hostname", ""),
            top.get("source_id", ""),
            [apps.Channel.described(texts) for texts in padded],
            _texts(desc) | _texts(_child(desc, "acquisition")),
            recorded=_texts(_child(desc, "streamgaze")),
        )

    @property
    def labels(self) -> list[str]:
        return [channel.label for channel in self.channels]

    @property
    def is_markers(self) -> bool:
        """Text of any kind, or event codes."""
        words = f"{self.type} {'' if self.suggests_gaze or self.rate else self.name}".lower()
        coded = self.count <= _MAX_CODES and re.search("marker|event|trig|stim|ttl", words)
        return self.format == "string" or bool(coded and self.type.lower() != "gaze")

    @property
    def marker_name(self) -> str:
        """The ``stream`` of its markers, by which streamgaze knows its own under any name."""
        published = self.source_id.startswith(OUR_LABELS)
        return OUR_STREAMS + self.name.removeprefix(OUR_STREAMS) if published else self.name

    @property
    def is_ours(self) -> bool:
        """Whether streamgaze published or recorded it about its own work."""
        return Marker(0, "", self.marker_name).is_ours

    @property
    def suggests_gaze(self) -> bool:
        """Whether the name or the type speaks of eyes. Neither needs the full description."""
        words = f"{self.name} {self.type}".lower()
        return any(word in words for word in ("gaze", "eye", "pupil", "tobii", "iview"))

    def __str__(self) -> str:
        known = {"type": self.type, "host": self.host, "source id": self.source_id}
        known["number"] = self.number
        details = [f"{name} {value[:80]!r}" for name, value in known.items() if value]
        return f"{self.name[:80]!r} ({', '.join([*details, f'{self.count} channels'])})"


class MarkerLabels:
    """Turns the samples of one marker stream, in order, into labels. An empty one is no event."""

    def __init__(self, stream: Stream) -> None:
        self._steady = stream.format != "string" and stream.rate > 0
        self._before = ""

    def __call__(self, values: Sequence[str | bytes | float]) -> str:
        texts = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in values)
        label = " ".join(v if isinstance(v, str) else f"{v:.15g}" for v in texts).strip()
        before, self._before = self._before, label
        # On a line that is sampled steadily, only a change to a code is an event.
        return "" if self._steady and (label == before or not any(values)) else label


def _nested(element: ElementTree.Element, depth: int = 6) -> Any:
    children: dict[str, list[Any]] = {}
    for child in element if depth else ():
        children.setdefault(child.tag, []).append(_nested(child, depth - 1))
    return children or element.text


def _child(node: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    child = (node.get(name) or [None])[0]
    return child if isinstance(child, Mapping) else {}


def _texts(node: Any) -> dict[str, str]:
    items = node.items() if isinstance(node, Mapping) else ()
    return {k: v[0].strip() for k, v in items if isinstance(v, list) and v and type(v[0]) is str}


def refusal(stream: Stream, layout: Layout) -> str | None:
    """Why this stream cannot be used as gaze, with the remedy; None if it can."""
    try:
        _recognise(stream, layout)
    except StreamgazeError as error:
        return str(error)
    return None


def _recognise(stream: Stream, layout: Layout) -> Scheme | None:
    """How to read the stream; None for the Pupil Capture relay, which has its own decoder."""
    if stream.format == "string":
        raise StreamgazeError("holds text, such as markers, and not gaze. Choose a gaze stream.")
    if stream.count > MAX_CHANNELS or stream.rate > MAX_RATE:
        raise StreamgazeError(
            f"is past the limits of {MAX_CHANNELS} channels and {MAX_RATE:,.0f} samples a second."
        )
    if set(Relay.LABELS) <= set(stream.labels) and not layout.mapping:
        if "pupillometry" in stream.name or "fixation" in f"{stream.name} {stream.type}".lower():
            raise StreamgazeError("is not Pupil Capture's gaze. Use its stream 'pupil_capture'.")
        return None
    app = apps.recognise(stream.name, stream.channels, stream.about)
    mapping = {ours: theirs for ours, theirs in layout.mapping.items() if ours in GAZE_COLUMNS}
    if channels.has_gaze(dict.fromkeys(mapping, 0)):
        app = replace(app, settled=False, warning="")
    app = replace(app, roles=channels.assign(app.roles, mapping, stream.labels))
    if not channels.has_gaze(app.roles):
        cause = "no channel labels that say gaze" if any(stream.labels) else "no channel labels"
        raise StreamgazeError(
            f"has {cause}. Map its channels with --columns, as in --columns x=0,y=1 or "
            f"left_x=0,left_y=1,right_x=2,right_y=3, from {channels.listing(stream.labels)}."
        )
    return app


def usable(streams: Sequence[Stream], layout: Layout, *, named: bool = False) -> list[Stream]:
    """The streams that are gaze. A mouse has an x and a y too, so a stream must also be
    ``named`` by the user, speak of eyes, or have channels for an eye."""
    readable = [stream for stream in streams if refusal(stream, layout) is None]
    likely = [
        stream
        for stream in readable
        if stream.suggests_gaze
        or any(channels.role(c.label, c.eye) in ("left_x", "right_x") for c in stream.channels)
    ]
    return likely or (readable if named or layout.mapping else [])


def choose(streams: Sequence[Stream], layout: Layout, *, named: bool = False) -> Stream:
    """The one gaze stream among these, or an error that lists them. Never picks one of several."""
    if layout.stream is not None:
        wanted = [s for s in streams if layout.stream in (s.name, s.host, s.source_id, s.number)]
        if not wanted:
            raise StreamgazeError(f"--stream {layout.stream} fits none of these:{_list(streams)}")
        streams, named = wanted, True
    found = usable(streams, layout, named=named)
    if len(found) == 1:
        return found[0]
    if found:
        raise StreamgazeError(
            "There are several gaze streams. Choose one by its name, host or source id with "
            f"--stream:{_list(found)}"
        )
    near = [s for s in streams if named or (s.suggests_gaze and not s.is_markers)]
    if near:
        raise StreamgazeError("\n".join(f"Stream {s} {refusal(s, layout)}" for s in near))
    raise StreamgazeError(
        "There is no gaze stream. If one of these is gaze, name it with --stream and map its "
        f"channels with --columns:{_list(streams)}"
    )


def _list(streams: Sequence[Stream]) -> str:
    return "".join(f"\n  {stream}" for stream in streams)


def decoder(stream: Stream, layout: Layout) -> Decoder:
    """A fresh decoder. It raises if declared screen coordinates come with no geometry.

    Its ``push`` raises StreamgazeError for rows whose unit or origin it cannot tell. It keeps them
    as evidence and stays usable, so a later ``push`` may succeed, or fail after a success.
    """
    try:
        app = _recognise(stream, layout)
        return Relay(stream.labels) if app is None else _Plain(app, stream, layout)
    except StreamgazeError as error:
        raise StreamgazeError(f"Stream {stream}: {error}") from None


def _doubt(stream: Stream, x: int) -> str:
    """What in a stream's description speaks against degrees."""
    if channels.is_other_unit(declared := stream.channels[x].declared):
        return f"is said to be in {declared!r}"
    return SPATIAL * (channels.depth_beside(stream.labels, x) is not None)


class _Plain:
    """A stream with one sample a row, in order."""

    def __init__(self, app: Scheme, stream: Stream, layout: Layout) -> None:
        position = next((app.roles[e + "x"] for e in channels.EYES if e + "x" in app.roles), None)
        unit = app.unit or (None if position is None else stream.channels[position].unit)
        sizes = [stream.channels[i] for name, i in app.roles.items() if name.endswith("pupil")]
        in_mm = app.tracker.pupil_mm or any(channel.unit == "mm" for channel in sizes)
        tracker = replace(app.tracker, pupil_mm=in_mm)
        known = unit if unit in (*UNITS, "normalised") else None
        names = {role: stream.labels[index] or str(index) for role, index in app.roles.items()}
        doubt = "" if position is None else _doubt(stream, position)
        scheme = replace(app, tracker=tracker, unit=known, names=names, doubt=doubt)
        self._mapped = Mapped(scheme, layout)
        self._roles, self._name = app.roles, str(stream)
        self._serial, self._last_serial = app.roles.get("serial"), np.nan
        self.ordering = Ordering()
        self.flush = self.ordering.flush

    @property
    def tracker(self) -> Tracker:
        return self._mapped.tracker

    @property
    def read_as(self) -> dict[str, str]:
        return self._mapped.read_as()

    def push(self, stamps: Floats, values: Floats) -> Rows:
        stamps, values = np.asarray(stamps, float), np.asarray(values, float)
        if self._serial is not None:  # an app that polls sends some samples twice
            serial = np.append(self._last_serial, values[:, self._serial])
            # Past 2**24, float32 gives successive samples one number; the values tell them apart.
            fresh = (np.diff(serial) != 0) | ~(serial[1:] > 0) | (serial[1:] >= 2**24)
            self._last_serial, stamps, values = serial[-1], stamps[fresh], values[fresh]
        try:
            samples = self._mapped.samples({role: values[:, i] for role, i in self._roles.items()})
        except StreamgazeError as error:
            raise StreamgazeError(f"Stream {self._name}: {error}") from None
        return self.ordering.push(stamps, samples)

    def warnings(self) -> list[str]:
        return self._mapped.warnings() + self.ordering.warnings()


def describe_gaze(tracker: Tracker) -> dict[str, Any]:
    """The ``desc`` of streamgaze's own gaze stream: six double64 channels of type ``Gaze``.

    Values are text, a dict of children, or a list of dicts for an element that repeats.
    """
    size = "mm" if tracker.pupil_mm else "unknown"
    parts = [("ScreenX", "degrees"), ("ScreenY", "degrees"), ("Diameter", size)] * 2
    listed = [
        {"label": label, "eye": label.partition("_")[0], "type": kind, "unit": unit}
        for label, (kind, unit) in zip(CHANNELS, parts)
    ]
    return {
        "channels": {"channel": listed},
        "acquisition": {"streamgaze_version": __version__, **apps.describe_tracker(tracker)},
        "synchronization": {"can_drop_samples": "true"},
    }
