"""Write an EyeLink ``.edf`` out as the text that edf2asc would give.

It runs as a process of its own, because SR Research's library prints to the terminal and may crash
on a damaged file. eyelinkio's public reader is passed over: it closes the pauses between trials,
and drops the tracker's clock and its pixels per degree.
"""

import ctypes
import os
import statistics
import sys
from collections.abc import Iterator
from typing import Any

_END, _MESSAGE, _RECORDING, _SAMPLE = 0, 24, 30, 200
_HALF_MILLISECOND = 0x0002


def _lines(api: Any, file: Any) -> Iterator[str]:
    eyes: list[int] = []
    scales: list[tuple[float, float]] = []
    while (kind := api.edf_get_next_data(file)) != _END:
        entry = api.edf_get_float_data(file).contents
        if kind == _SAMPLE:
            sample = entry.fs
            time = sample.time + 0.5 * bool(sample.flags & _HALF_MILLISECOND)
            cells = (f"{sample.gx[e]:.2f}\t{sample.gy[e]:.2f}\t{sample.pa[e]:.1f}" for e in eyes)
            yield "\t".join([f"{time:.1f}", *cells])
            if 1 < sample.rx < 1000 and sample.time % 16 < 4:
                scales.append((sample.rx, sample.ry))
        elif kind == _MESSAGE:
            text = entry.fe.message.contents
            raw = ctypes.string_at(ctypes.addressof(text) + type(text).c.offset, max(text.len, 0))
            words = raw.partition(b"\0")[0].decode(errors="replace").split()
            yield f"MSG\t{entry.fe.sttime} {' '.join(words)}"
        elif kind == _RECORDING and entry.rec.state:
            eyes = [eye for eye in (0, 1) if entry.rec.eye >> eye & 1]
            yield " ".join(["START", *(("LEFT", "RIGHT")[eye] for eye in eyes)])
            yield "PUPIL " + ("DIAMETER" if entry.rec.pupil_type else "AREA")
        elif kind == _RECORDING and scales:
            yield "END RES {:.2f} {:.2f}".format(*map(statistics.median, zip(*scales)))
            scales.clear()


def main(source: str, target: str) -> int:
    from eyelinkio.edf import _edf2py as api

    error = ctypes.c_int(1)
    file = api.edf_open_file(os.fsencode(source), 2, 1, 1, ctypes.byref(error))
    if not file or error.value:
        return 1
    with open(target, "w", encoding="utf-8") as text:
        text.writelines(f"{line}\n" for line in _lines(api, file))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
