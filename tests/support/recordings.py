"""Small files and messages as each maker writes them, built without the product's code."""

import math
import struct
from collections import deque
from xml.sax.saxutils import escape

import msgpack
import numpy as np

BOUNDARY = bytes.fromhex("43A546DCCBF5410FB30ED5467383CBE4")
OWN_CHANNELS = [
    {"label": f"{eye}_{part}", "unit": "degrees" if part != "pupil" else "mm"}
    for eye in ("left", "right")
    for part in ("x", "y", "pupil")
]


def wander(count=400, rate=200, seed=0, start=100.0):
    """Times and (n, 6) samples, with few enough digits to survive any text format."""
    rng = np.random.default_rng(seed)
    path = np.repeat(rng.uniform(-10, 10, (count // 40 + 1, 2)), 40, axis=0)[:count]
    eyes = [np.c_[path + shift, np.full(count, 4.0)] for shift in (0.5, -0.5)]
    samples = np.hstack(eyes) + rng.normal(0, 0.05, (count, 6))
    return (start + np.arange(count) / rate).round(6), samples.round(3)


def normal(azimuth, elevation):
    a, e = np.radians(azimuth), np.radians(elevation)
    return [float(np.cos(e) * np.sin(a)), float(-np.sin(e)), float(np.cos(e) * np.cos(a))]


def eye_frames(time, samples, phase=0.0):
    """Pupil datums of both cameras in time order; a NaN position has no confidence."""
    frames = [
        {
            "id": eye,
            "timestamp": float(t + phase * eye),
            "confidence": 0.1 if np.isnan(x) else 0.95,
            "diameter": 40.0,
            "diameter_3d": float(np.nan_to_num(size)),
            "normal": normal(np.nan_to_num(x), np.nan_to_num(y)),
        }
        for t, row in zip(time, samples)
        for eye, (x, y, size) in ((0, row[3:]), (1, row[:3]))
    ]
    return sorted(frames, key=lambda frame: frame["timestamp"])


def gaze_datum(bases, key=str):
    datum = {
        "topic": f"gaze.3d.{''.join(str(base['id']) for base in bases)}.",
        "timestamp": float(np.mean([base["timestamp"] for base in bases])),
        "confidence": float(np.mean([base["confidence"] for base in bases])),
        "norm_pos": [0.5, 0.5],
        "base_data": bases,
    }
    if len(bases) == 1:
        return datum | {"gaze_normal_3d": bases[0]["normal"]}
    return datum | {"gaze_normals_3d": {key(base["id"]): base["normal"] for base in bases}}


def capture(frames, key=str):
    """Gaze as Capture releases it: each frame paired twice, and a weak eye ahead of a good one."""
    queues, datums = (deque(), deque()), []
    period = np.median(np.diff([frame["timestamp"] for frame in frames if frame["id"] == 0]))
    for frame in [*frames, *[None] * 24]:
        if frame:
            queues[frame["id"]].append(frame)
        weak = [queue for queue in queues if queue and queue[0]["confidence"] < 0.6]
        full = [queue for queue in queues if len(queue) > (10 if frame else 0)]
        if weak:
            datums.append(gaze_datum([weak[0].popleft()]))
        elif all(queues):
            pair = [queues[0][0], queues[1][0]]
            older = min(queues, key=lambda queue: queue[0]["timestamp"]).popleft()
            near = abs(pair[0]["timestamp"] - pair[1]["timestamp"]) < 2 * period
            datums.append(gaze_datum(pair if near else [older], key))
        elif full:
            datums.append(gaze_datum([full[0].popleft()]))
    return datums


SCREEN = {"screen": "52x30cm", "distance": "65cm"}


def on_surface(datums, time, name="screen"):
    """The Surface Tracker's message for one scene frame, for a wearer who faces ``SCREEN``."""
    mapped = []
    for datum in datums:
        x, y, z = np.mean([base["normal"] for base in datum["base_data"]], axis=0).tolist()
        position = [0.5 + 65 * x / z / 52, 0.5 - 65 * y / math.hypot(x, z) / 30]
        mapped.append(
            {
                "topic": f"{datum['topic']}_on_surface",
                "norm_pos": position,
                "confidence": datum["confidence"],
                "on_surf": all(0 <= part <= 1 for part in position),
                "base_data": (datum["topic"], datum["timestamp"]),
                "timestamp": datum["timestamp"],
            }
        )
    about = {"topic": f"surfaces.{name}", "name": name, "timestamp": float(time)}
    return about | {"gaze_on_surfaces": mapped, "fixations_on_surfaces": []}


def surface_export(message):
    """The text of Player's gaze_positions_on_surface_NAME.csv."""
    rows = [
        (0, 0, d["timestamp"], *d["norm_pos"], *d["norm_pos"], d["on_surf"], d["confidence"])
        for d in sorted(message["gaze_on_surfaces"], key=lambda datum: datum["timestamp"])
    ]
    header = "world_timestamp,world_index,gaze_timestamp,x_norm,y_norm,x_scaled,y_scaled,on_surf"
    return "\n".join([f"{header},confidence", *(",".join(map(str, row)) for row in rows), ""])


def pldata(datums):
    return b"".join(msgpack.packb([datum["topic"], msgpack.packb(datum)]) for datum in datums)


def player_export(datums):
    """The text of gaze_positions.csv and of pupil_positions.csv."""
    normals = ",".join(f"gaze_normal{eye}_{axis}" for eye in (0, 1) for axis in "xyz")
    gaze = [f"gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y,base_data,{normals}"]
    pupil = {}
    for datum in sorted(datums, key=lambda datum: datum["timestamp"]):
        bases = {base["id"]: base for base in datum["base_data"]}
        named = " ".join(f"{base['timestamp']}-{eye}" for eye, base in bases.items())
        vectors = [n for eye in (0, 1) for n in bases.get(eye, {}).get("normal", [""] * 3)]
        cells = [datum["timestamp"], 0, datum["confidence"], *datum["norm_pos"], named, *vectors]
        gaze.append(",".join(map(str, cells)))
        for eye, base in bases.items():
            start = f"{base['timestamp']},{eye},{base['diameter']}"
            pupil[start] = f"{start},2d c++,\n{start},pye3d,{base['diameter_3d']}"
    header = "pupil_timestamp,eye_id,diameter,method,diameter_3d"
    return "\n".join(gaze) + "\n", "\n".join([header, *pupil.values()]) + "\n"


def stream_xml(name, channels, kind="Gaze", form="double64", rate=0, about="", **top):
    """``channels`` are labels, dicts of fields, or a count for a stream with no description."""
    listed = [] if isinstance(channels, int) else channels
    fields = ({"label": c} if isinstance(c, str) else c for c in listed)
    desc = "".join(f"<channel>{_elements(channel)}</channel>" for channel in fields)
    top |= {"name": name, "type": kind, "channel_format": form, "nominal_srate": rate}
    top["channel_count"] = len(listed) or channels
    return f"<info>{_elements(top)}<desc><channels>{desc}</channels>{about}</desc></info>"


def _elements(fields):
    return "".join(f"<{name}>{escape(str(text))}</{name}>" for name, text in fields.items())


def chunk(tag, content, number=None):
    body = struct.pack("<H", tag) + (b"" if number is None else struct.pack("<I", number)) + content
    return struct.pack("<BI", 4, len(body)) + body


def xdf_stream(number, xml, time, values, offset=None, rows=50):
    """A stream's header and samples, with a boundary after each chunk."""
    parts = [chunk(2, xml.encode(), number)]
    if offset is not None:
        parts.append(chunk(4, struct.pack("<dd", time[0], offset), number))
    for start in range(0, len(time), rows):
        block = list(zip(time[start : start + rows], values[start : start + rows]))
        content = b"".join(struct.pack("<Bd", 8, t) + _values(row) for t, row in block)
        parts += [chunk(3, struct.pack("<BI", 4, len(block)) + content, number), chunk(5, BOUNDARY)]
    return b"".join(parts)


def _values(row):
    if isinstance(row, str):
        return struct.pack("<BI", 4, len(row.encode())) + row.encode()
    return np.asarray(row, "<f8").tobytes()


def xdf_file(*streams):
    return b"XDF:" + chunk(1, b"<info><version>1.0</version></info>") + b"".join(streams)


def table_text(time, samples):
    rows = (",".join("" if np.isnan(v) else str(v) for v in row) for row in np.c_[time, samples])
    return "\n".join(["time,left_x,left_y,left_pupil,right_x,right_y,right_pupil", *rows, ""])


def pixels(samples):
    """(n, 6) at 40 pixels a degree on a 1920x1080 screen."""
    return (samples * ([40, -40, 1] * 2) + [960, 540, 0] * 2).round(3)


def eyelink_text(time, samples):
    start = round(time[0] * 1e3)
    rows = (
        "\t".join([str(round(t * 1e3)), *("   ." if np.isnan(v) else str(v) for v in row), "....."])
        for t, row in zip(time, pixels(samples))
    )
    return "\n".join(
        [
            "** CONVERTED FROM a.edf using edfapi 4.2",
            f"MSG\t{start} GAZE_COORDS 0.00 0.00 1919.00 1079.00",
            f"START\t{start} \tLEFT\tRIGHT\tSAMPLES\tEVENTS",
            "PUPIL\tDIAMETER",
            "SAMPLES\tGAZE\tLEFT\tRIGHT\tRATE\t 200.00\tTRACKING\tCR\tFILTER\t2",
            f"MSG\t{start + 100} internal",
            *rows,
            f"END\t{round(time[-1] * 1e3)} \tSAMPLES\tEVENTS\tRES\t  40.00\t  40.00\n",
        ]
    )


def smi_text(time, samples):
    parts = ("POR X [px]", "POR Y [px]", "Pupil Diameter [mm]")
    rows = (
        "\t".join([str(round(t * 1e6)), "SMP", "1", *map(str, row)])
        for t, row in zip(time, np.nan_to_num(pixels(samples)))
    )
    return "\n".join(
        [
            "## Calibration Area:\t1920\t1080",
            "## Stimulus Dimension [mm]:\t480\t270",
            "## Head Distance [mm]:\t573",
            "\t".join(["Time", "Type", "Trial", *(f"{e} {part}" for e in "LR" for part in parts)]),
            f"{round(time[0] * 1e6) + 100_000}\tMSG\t1\t# Message: internal",
            *rows,
            "",
        ]
    )


def tobii_text(time, samples, recording="Recording1"):
    """In microseconds, with gaze directions, an event and a mouse row."""
    directions = [f"Gaze direction {eye} {axis}" for eye in ("left", "right") for axis in "XYZ"]
    names = ["Recording timestamp", "Recording name", "Sensor", "Event", *directions]
    rows = [[*names, "Pupil diameter left", "Pupil diameter right"]]
    rows.append([round(time[0] * 1e6) + 100_000, recording, "", "internal", *[""] * 8])
    rows.append([round(time[0] * 1e6) + 1, recording, "Mouse", *[""] * 9])
    for t, row in zip(time, samples):
        vectors = np.array([normal(*row[:2]), normal(*row[3:5])]) * [1, 1, -1]
        cells = ["" if np.isnan(v) else f"{v:.5f}" for v in [*vectors.flat, *row[2::3]]]
        rows.append([round(t * 1e6), recording, "Eye Tracker", "", *cells])
    return "".join("\t".join(map(str, row)).replace(".", ",") + "\t\n" for row in rows)


def neon_text(time, samples):
    rows = (
        f"{round(t * 1e9)},800,600,1.0," + ("1,0,0" if np.isnan(x) else f",{x},{y}")
        for t, (x, y) in zip(time, samples[:, :2])
    )
    header = "timestamp [ns],gaze x [px],gaze y [px],worn,blink id,azimuth [deg],elevation [deg]"
    return "\n".join([header, *rows, ""])
