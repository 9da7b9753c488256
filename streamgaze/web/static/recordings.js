// Draws each recording's charts, and zooms them to a stretch that is dragged across.
"use strict";

for (const card of document.querySelectorAll(".card")) {
  const { track, settings } = JSON.parse(find("script", card).text);
  const [charts, selection, reset] = [".charts", ".selection", "button"].map((part) => find(part, card));
  const whole = [0, Math.max(track.end, 1)];
  let [span, anchor] = [whole, null];

  const show = (next) => {
    span = next;
    reset.disabled = span === whole;
    drawProbability(find(".probability", card), track, span, settings);
    drawTraces(card, track, span);
  };
  const dragged = (event) => [anchor, event.clientX].sort((a, b) => a - b);
  const timeAt = (x) => {
    const { left, width } = find(".plot", card).getBoundingClientRect();
    return span[0] + Math.min(1, Math.max(0, (x - left) / width)) * (span[1] - span[0]);
  };

  charts.onpointerdown = (event) => {
    anchor = event.clientX;
    charts.setPointerCapture(event.pointerId);
  };
  charts.onpointermove = (event) => {
    if (anchor === null) return;
    const [left, right] = dragged(event);
    Object.assign(selection.style, { left: `${left - charts.getBoundingClientRect().left}px`, width: `${right - left}px` });
    selection.hidden = false;
  };
  charts.onpointercancel = () => { [anchor, selection.hidden] = [null, true]; };
  charts.onpointerup = (event) => {
    const [left, right] = dragged(event);
    charts.onpointercancel();
    if (right - left > 5) show([timeAt(left), Math.max(timeAt(right), timeAt(left) + 2)]);
  };
  reset.onclick = () => show(whole);
  show(whole);
}
