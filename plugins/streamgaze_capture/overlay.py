"""State, probability and signal quality, drawn over the world view."""

import textwrap

from pyglui.cygl.utils import RGBA, draw_rounded_rect, pop_ortho, push_ortho
from pyglui.pyfontstash import fontstash
from pyglui.ui import get_opensans_font_path

CANVAS = 1280  # units across the view, whatever the camera's resolution
LEFT, WIDTH, HEIGHT, MARGIN, PADDING = 140, 560, 104, 20, 18
LINE_HEIGHT, LINE_LETTERS, MAX_LINES = 24, 58, 4
COLOURS = {
    "external": (0.30, 0.72, 1.0, 1.0),
    "internal": (1.0, 0.66, 0.20, 1.0),
    "unknown": (0.68, 0.70, 0.74, 1.0),
}
WHITE = (1.0, 1.0, 1.0, 1.0)


class Overlay:
    def __init__(self):
        self._font = fontstash.Context()
        self._font.add_font("opensans", get_opensans_font_path())

    def draw(self, frame_size, state, prediction, notice):
        height = CANVAS * frame_size[1] // frame_size[0]
        push_ortho(CANVAS, height)
        try:
            self._card(height - MARGIN, state, prediction, notice)
        finally:
            pop_ortho()

    def _card(self, bottom, state, prediction, notice):
        lines = textwrap.wrap(notice or "", LINE_LETTERS, max_lines=MAX_LINES)
        top = bottom - HEIGHT - LINE_HEIGHT * len(lines)
        left, right = LEFT + PADDING, LEFT + WIDTH - PADDING
        _box(LEFT, top, WIDTH, bottom - top, (0.04, 0.05, 0.08, 1.0))
        self._text(left, top + 66, state.upper(), 56, COLOURS.get(state, WHITE))
        _box(left, top + 72, right - left, 14, (0.25, 0.27, 0.32, 1.0))
        if prediction.get("probabilities"):
            name, chance = list(prediction["probabilities"])[-1], prediction["smoothed"]
            colour = COLOURS.get(prediction["state"], WHITE)
            _box(left, top + 72, max(14, (right - left) * chance), 14, colour)
            self._text(right, top + 36, "P({}) {:.2f}".format(name, chance), 26, align="right")
        if prediction:
            signal = "signal {:.0%}".format(prediction["quality"])
            self._text(right, top + 62, signal, 26, align="right")
        for number, line in enumerate(lines, 1):
            self._text(left, top + 96 + LINE_HEIGHT * number, line, 22)

    def _text(self, x, y, text, size, colour=WHITE, align="left"):
        self._font.set_size(size)
        self._font.set_color_float(colour)
        self._font.set_align_string(v_align=align, h_align="bottom")  # pyglui swaps the two
        self._font.draw_limited_text(x, y, text, WIDTH - 2 * PADDING)


def _box(x, y, width, height, colour):
    draw_rounded_rect((x, y), (width, height), 6.0, RGBA(*colour))
