for (const card of document.querySelectorAll(".card")) {
  const { track, settings, pupil_mm: mm } = JSON.parse(card.querySelector("script").text);
  const [charts, selection, reset] = [".charts", ".selection", "button"].map((s) => card.querySelector(s));
  const whole = [0, Math.max(track.end, 1)];
  let [span, anchor] = [whole, null];

  const show = (next) => {
    span = next;
    reset.disabled = span === whole;
    drawProbability(card.querySelector(".probability"), track, span, settings);
    drawTraces(card, track, span, mm);
  };
  const dragged = (event) => [anchor, event.clientX - charts.getBoundingClientRect().left].sort((a, b) => a - b);
  const timeAt = (x) => {
    const share = (x - MARGIN.left) / (charts.clientWidth - MARGIN.left - MARGIN.right);
    return span[0] + Math.min(1, Math.max(0, share)) * (span[1] - span[0]);
  };

  charts.onpointerdown = (event) => {
    anchor = event.clientX - charts.getBoundingClientRect().left;
    charts.setPointerCapture(event.pointerId);
  };
  charts.onpointermove = (event) => {
    if (anchor === null) return;
    const [left, right] = dragged(event);
    Object.assign(selection.style, { left: `${left}px`, width: `${right - left}px` });
    selection.hidden = false;
  };
  charts.onpointerup = (event) => {
    const [left, right] = dragged(event);
    [anchor, selection.hidden] = [null, true];
    if (right - left > 5) show([timeAt(left), Math.max(timeAt(right), timeAt(left) + 2)]);
  };
  for (const key of card.querySelectorAll("[data-state]")) {
    key.style.setProperty("--colour", stateColour(key.dataset.state, settings.classes));
  }
  reset.onclick = () => show(whole);
  new ResizeObserver(() => show(span)).observe(charts);
}
