"""SMI's sample exports with a ``##`` header, from the IDF Converter or BeGaze."""

import re
from dataclasses import replace

from streamgaze.devices import Layout
from streamgaze.devices.catalogue import SMI, SMI_GLASSES
from streamgaze.devices.geometry import Geometry
from streamgaze.formats import exports, rows
from streamgaze.formats.cells import is_number, parse_number, split
from streamgaze.formats.pieces import decoded, map_pieces
from streamgaze.formats.sheet import Sheet
from streamgaze.gaze import Gaze, Marker


def recognises(sheet: Sheet, layout: Layout) -> bool:
    return any(export.scheme(sheet.names) for export in (SMI_GLASSES, SMI))


def read(sheet: Sheet, layout: Layout) -> Gaze:
    export = SMI_GLASSES if SMI_GLASSES.scheme(sheet.names) else SMI
    loaded = exports.load(sheet, export, layout, remarks=True)
    size, distance = _setting(sheet, "Stimulus Dimension"), _setting(sheet, "Head Distance")
    pixels = _setting(sheet, "Calibration Area")
    geometry = Geometry(
        (size[0] / 10, size[1] / 10) if len(size) == 2 else None,
        (pixels[0], pixels[1]) if len(pixels) == 2 else None,
        distance[0] / 10 if distance else None,
    )
    loaded.scheme = replace(loaded.scheme, geometry=geometry)
    gaze = rows.decode(loaded, layout)
    gaze.markers = _messages(sheet) if sheet.has("Type") else []
    return gaze


def _setting(sheet: Sheet, name: str) -> list[float]:
    """The positive numbers on a header line such as ``## Head Distance [mm]: 500``."""
    line = next((line for line in sheet.lines[: sheet.top] if name.lower() in line.lower()), "")
    cells = re.split(rf"[\s{re.escape(sheet.separator)}]+", line.partition(":")[2])
    return [parse_number(cell) for cell in cells if is_number(cell) and parse_number(cell) > 0]


def _message_lines(piece: bytes) -> list[str]:
    lines = []
    for found in re.finditer(rb"MSG[^\r\n]*", piece):
        before = re.split(rb"[\r\n]", piece[max(found.start() - 200, 0) : found.start()])[-1]
        lines.append(decoded(before + found[0]))
    return lines


def _messages(sheet: Sheet) -> list[Marker]:
    markers = []
    time, kind = sheet.index["time"], sheet.index["type"]
    for lines in map_pieces(sheet.path, sheet.top + 1, _message_lines):
        for cells in (split(line, sheet.separator) for line in lines):
            if len(cells) > max(time, kind) and cells[kind] == "MSG" and is_number(cells[time]):
                text = " ".join(cells[kind + 1 + sheet.has("Trial") :]).strip()
                label = text.removeprefix("# Message:").strip()
                markers.append(Marker(parse_number(cells[time]) / 1e6, label, "MSG"))
    return markers
