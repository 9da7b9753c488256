"""SMI sample exports, from the IDF Converter or BeGaze."""

import re

from streamgaze.devices import Layout
from streamgaze.devices.geometry import Geometry, find_screen
from streamgaze.formats.assembly import Collector, ordered, stack
from streamgaze.formats.cells import is_number, parse_number, split
from streamgaze.formats.sheet import Columns, Sheet, open_text
from streamgaze.gaze import CHANNELS, Gaze, Marker, Tracker, mask_impossible


def recognises(sheet: Sheet, layout: Layout) -> bool:
    return sheet.has("Time") and any(sheet.has(f"{eye} POR X [px]") for eye in "LRB")


def read(sheet: Sheet, layout: Layout) -> Gaze:
    glasses = sheet.has("B POR X [px]")
    millimetres = ("Pupil Diameter [mm]", "Mapped Diameter [mm]")
    in_mm = any(sheet.has(f"{eye} {name}") for eye in "LR" for name in millimetres)
    sizes = millimetres if in_mm else ("Dia X [px]", "Dia [px]")
    points = {"left": "B"} if glasses else {"left": "L", "right": "R"}
    names = {f"{side}_{a}": [f"{eye} POR {a} [px]"] for side, eye in points.items() for a in "xy"}
    names |= {f"{side}_pupil": [f"{side[0]} {n}" for n in sizes] for side in ("left", "right")}
    collector, messages = Collector(), False
    kinds = sheet.locate({"type": "Type"})
    for block in sheet.blocks(Columns(sheet.locate({"time": "Time"} | names), kinds, remarks=True)):
        if kinds and not (sample := block["type"] == "SMP").all():
            messages, block = True, {name: values[sample] for name, values in block.items()}
        collector.add(block["time"] / 1e6, stack(block, CHANNELS))
    gaze = collector.gaze(
        markers=_messages(sheet) if messages else [],
        tracker=Tracker("SMI", head_mounted=glasses, pupil_mm=in_mm, combined=glasses),
    )
    size, distance = _setting(sheet, "Stimulus Dimension"), _setting(sheet, "Head Distance")
    pixels = _setting(sheet, "Calibration Area")
    find_screen(
        layout,
        "px",
        Geometry(
            size=(size[0] / 10, size[1] / 10) if len(size) == 2 else None,
            pixels=(pixels[0], pixels[1]) if len(pixels) == 2 else None,
            distance=distance[0] / 10 if distance else None,
        ),
    ).convert(gaze)
    mask_impossible(gaze.samples, pupil_mm=in_mm)
    return ordered(gaze)


def _setting(sheet: Sheet, name: str) -> list[float]:
    """The positive numbers on a header line such as ``## Head Distance [mm]: 500``."""
    line = next((line for line in sheet.lines[: sheet.top] if name.lower() in line.lower()), "")
    cells = re.split(rf"[\s{re.escape(sheet.separator)}]+", line.partition(":")[2])
    return [parse_number(cell) for cell in cells if is_number(cell) and parse_number(cell) > 0]


def _messages(sheet: Sheet) -> list[Marker]:
    markers = []
    time, kind = sheet.index["time"], sheet.index["type"]
    with open_text(sheet.path) as file:
        for cells in (split(line, sheet.separator) for line in file if "MSG" in line):
            if len(cells) > max(time, kind) and cells[kind] == "MSG" and is_number(cells[time]):
                text = " ".join(cells[kind + 1 + sheet.has("Trial") :]).strip()
                label = text.removeprefix("# Message:").strip()
                markers.append(Marker(parse_number(cells[time]) / 1e6, label, "MSG"))
    return markers
