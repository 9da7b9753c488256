"""What each LSL app's channels mean. Few follow the gaze convention, and some misdeclare it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from streamgaze.devices import neon
from streamgaze.devices.catalogue import EXPORTS
from streamgaze.devices.channels import first_of_each, has_gaze, plain, role, split_unit, unit_named
from streamgaze.devices.scheme import Scheme
from streamgaze.gaze import Tracker


class Channel(NamedTuple):
    label: str = ""
    eye: str = ""
    type: str = ""
    unit: str | None = None
    declared: str = ""
    """Its unit as the stream writes it."""

    @classmethod
    def described(cls, texts: Mapping[str, str]) -> "Channel":
        label = texts.get("label") or texts.get("name", "")
        unit = unit_named(texts.get("unit", "")) or split_unit(label)[1]
        kind = texts.get("type") or texts.get("metatype", "")
        return cls(label, texts.get("eye", ""), kind, unit, texts.get("unit", ""))


def recognise(name: str, channels: Sequence[Channel], about: Mapping[str, str]) -> Scheme:
    """Read a stream's header. The roles hold no gaze if nothing in it is known."""
    labels = {plain(channel.label): index for index, channel in enumerate(channels)}
    roles = _roles(channels)
    words = plain(" ".join([name, *about, *about.values()]))
    if "streamgaze_version" in about:
        return Scheme(roles, _described_tracker(about), codes=False, settled=True)
    if re.search("neon|invisible|pupillabs", words) and "x" in roles:
        return _pupil_labs(roles, channels, invisible="invisible" in words and "neon" not in words)
    for export in EXPORTS:
        if scheme := export.scheme([channel.label for channel in channels]):
            return scheme
    if "eyelinktimestamp" in labels or "pixelsperdegreex" in labels:
        return _eyelink(roles, labels)
    if "gazeporx" in labels:
        return Scheme(roles, Tracker("Eyeware Beam", head_mounted=False), "px", origin="top-left")
    if "gazeraydirectionx" in labels:
        return Scheme(roles, Tracker("Tobii XR headset", head_mounted=True))
    if "tobii" in words:
        return _tobii(roles, channels)
    maker = " ".join(filter(None, (about.get("manufacturer"), about.get("model"))))
    return Scheme(roles, Tracker("SMI iView X" if "iviewx" in words else maker or name))


def _roles(channels: Sequence[Channel]) -> dict[str, int]:
    """By label, and where that says nothing by the type that the LSL gaze convention gives."""
    by_label = first_of_each([role(channel.label, channel.eye) for channel in channels])
    typed = "diameter|radius|confidence" + ("" if has_gaze(by_label) else "|screen|direction")
    by_type = [
        role(channel.type, _side(channel))
        if re.match(typed, channel.type.lower()) and index not in by_label.values()
        else None
        for index, channel in enumerate(channels)
    ]
    return first_of_each(by_type) | by_label


def _side(channel: Channel) -> str:
    return next((side for side in ("left", "right") if side in channel.label.lower()), channel.eye)


def _pupil_labs(roles: dict[str, int], channels: Sequence[Channel], *, invisible: bool) -> Scheme:
    if channels[roles["x"]].unit not in (None, "px"):
        return Scheme(roles, Tracker("Pupil Labs"))
    if invisible:
        return Scheme(roles, neon.INVISIBLE, "px", neon.INVISIBLE_CAMERA)
    return Scheme(roles, replace(neon.NEON, combined=False), "px", neon.NEON_CAMERA)


def _eyelink(roles: dict[str, int], labels: Mapping[str, int]) -> Scheme:
    if {"pixelsperdegreex", "pixelsperdegreey"} <= labels.keys():
        roles |= {f"per_degree_{axis}": labels[f"pixelsperdegree{axis}"] for axis in "xy"}
    if "eyelinktimestamp" in labels:
        roles["serial"] = labels["eyelinktimestamp"]
    return Scheme(roles, Tracker("EyeLink", head_mounted=False), "px", origin="top-left")


def _tobii(roles: dict[str, int], channels: Sequence[Channel]) -> Scheme:
    """Tobii's libraries give a point as a fraction of the screen, and a pupil in millimetres."""
    tracker = Tracker("Tobii", pupil_mm=True)
    if len(channels) == 2 and not has_gaze(roles) and not any(c.label for c in channels):
        return Scheme({"x": 0, "y": 1}, tracker, "fraction", origin="top-left")
    return Scheme(roles, tracker)


_FLAGS = ("head_mounted", "simulated", "combined")


def describe_tracker(tracker: Tracker) -> dict[str, str]:
    """A tracker as the text fields of a stream's description."""
    known = {"model": tracker.name, "distance": tracker.distance}
    known |= {flag: getattr(tracker, flag) for flag in _FLAGS}
    return {name: str(value) for name, value in known.items() if value is not None}


def _described_tracker(about: Mapping[str, str]) -> Tracker:
    flags = {flag: about[flag] == "True" for flag in _FLAGS if flag in about}
    distance = re.fullmatch(r"\d+\.?\d*", about.get("distance", ""))
    name = about.get("model", "unknown")
    return Tracker(name, distance=float(distance[0]) if distance else None, **flags)
