// The charts that the dashboard and the report share. A track holds, in seconds on one axis:
// probability {window: [[t, p]]}, states [[t, state]], markers [[t, label]], blinks [[from, to]]
// samples [[t, left x, left y, left pupil, right x, right y, right pupil]], and its end.
// Null is missing.
"use strict";

const theme = getComputedStyle(document.documentElement);
const colour = (name) => theme.getPropertyValue(`--${name}`);
const PALETTE = ["external", "internal", "across", "up", "pupil"];
const stateColour = (state, classes) => colour(PALETTE[classes.indexOf(state) % PALETTE.length] ?? "unknown");
const MARGIN = { left: 50, right: 20, top: 10, bottom: 24 };

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

// The index of the first row at or after `time`.
function bisect(rows, time) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle][0] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Gives a figure its canvas, if it has none yet, and its title and [class, text] legend.
function caption(figure, title, legend) {
  if (!figure.firstChild) {
    figure.append(element("figcaption"), element("div"));
    figure.lastChild.append(element("canvas"));
  }
  const keys = legend.map(([className, text]) => element("span", className, text));
  figure.firstChild.replaceChildren(element("b", "", title), ...keys);
  return figure;
}

class Chart {
  constructor(figure, [from, to], [low, high]) {
    const canvas = figure.querySelector("canvas");
    const scale = window.devicePixelRatio;
    canvas.width = canvas.clientWidth * scale;
    canvas.height = canvas.clientHeight * scale;
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    pen.font = "14px system-ui, sans-serif";
    pen.lineJoin = "round";
    const width = canvas.clientWidth - MARGIN.left - MARGIN.right;
    const height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    Object.assign(this, { pen, from, to, low, high, width, height });
  }

  x(time) { return MARGIN.left + ((time - this.from) / (this.to - this.from)) * this.width; }
  y(value) { return MARGIN.top + ((this.high - value) / (this.high - this.low)) * this.height; }

  visible(rows) {
    return rows.slice(Math.max(0, bisect(rows, this.from) - 1), bisect(rows, this.to) + 1);
  }

  // Draws the grid and its labels, then keeps all further drawing inside it.
  axes(levels, format) {
    const { pen } = this;
    const least = ((this.to - this.from) / this.width) * 70;
    const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800].find((s) => s >= least) ?? 3600;
    for (const level of levels) {
      this.box(this.from, this.to, this.y(level), 1, colour("line"));
      this.text(format(level), MARGIN.left - 6, this.y(level) + 5, colour("dim"), "right");
    }
    for (let t = Math.max(0, Math.ceil(this.from / step)) * step; t <= this.to; t += step) {
      this.text(clock(t), this.x(t), MARGIN.top + this.height + 18, colour("dim"), "center");
    }
    pen.rect(MARGIN.left, MARGIN.top - 2, this.width, this.height + 4);
    pen.clip();
  }

  text(words, x, y, style, align = "left") {
    Object.assign(this.pen, { fillStyle: style, textAlign: align }).fillText(words, x, y);
  }

  box(from, to, top, height, style, alpha = 1) {
    Object.assign(this.pen, { fillStyle: style, globalAlpha: alpha });
    this.pen.fillRect(this.x(from), top, this.x(to) - this.x(from), height);
    this.pen.globalAlpha = 1;
  }

  // A line never crosses a missing value, or a gap of more than `gap` seconds.
  line(rows, column, style, { width = 1.5, gap = Infinity, alpha = 1, dash = [] }) {
    const { pen } = this;
    let before = null;
    pen.beginPath();
    for (const row of rows) {
      const [time, value] = [row[0], row[column]];
      const joined = before !== null && time >= before && time - before <= gap;
      if (value !== null) pen[joined ? "lineTo" : "moveTo"](this.x(time), this.y(value));
      before = value === null ? null : time;
    }
    pen.setLineDash(dash);
    Object.assign(pen, { strokeStyle: style, lineWidth: width, globalAlpha: alpha }).stroke();
    pen.globalAlpha = 1;
  }
}

function drawProbability(figure, track, span, { window: main, threshold, step, classes }) {
  const lengths = Object.keys(track.probability).map(Number).sort((a, b) => a - b);
  const legend = lengths.map((length) => [length === main ? "key" : "key short", `${length} s`]);
  const chart = new Chart(caption(figure, `Probability of ${classes.at(-1)}`, legend), span, [-0.09, 1.11]);
  chart.axes([0, 0.25, 0.5, 0.75, 1], (level) => `${level * 100}%`);
  track.states.forEach(([from, state], index) => {
    const to = track.states[index + 1]?.[0] ?? track.end;
    if (to < span[0] || from > span[1]) return;
    chart.box(from, to, chart.y(1), chart.y(0) - chart.y(1), stateColour(state, classes), 0.13);
    chart.box(from, to, chart.y(-0.025), chart.height, stateColour(state, classes));
  });
  chart.line(span.map((time) => [time, threshold]), 1, colour("dim"), { width: 1, dash: [6, 6] });
  drawMarkers(chart, chart.visible(track.markers));
  for (const length of [...lengths.filter((other) => other !== main), main]) {
    const [style, width] = length === main ? ["text", 3.5] : ["dim", 1.5];
    const rows = chart.visible(track.probability[length] ?? []);
    chart.line(rows, 1, colour(style), { width, gap: 4 * step });
  }
}

function drawMarkers(chart, markers) {
  let free = -Infinity;
  for (const [time, label] of markers.filter(([time]) => time >= chart.from)) {
    const [x, words] = [chart.x(time), label.slice(0, 28)];
    chart.line([[time, 0], [time, chart.high]], 1, colour("text"), { width: 1, alpha: 0.35 });
    if (x < free) continue;
    chart.text(words, x + 5, MARGIN.top + 11, colour("text"));
    free = x + chart.pen.measureText(words).width + 10;
  }
}

// `lines` are [column, colour name]; the right eye's are fainter. The scale is at least `least`.
function drawTrace(figure, track, span, lines, least, unit) {
  let rows = track.samples.slice(bisect(track.samples, span[0]), bisect(track.samples, span[1]));
  const stride = Math.ceil(rows.length / 3000);
  rows = rows.filter((_, index) => index % stride === 0);
  const values = lines.flatMap(([column]) => rows.map((row) => row[column]));
  const known = Float64Array.from(values.filter((value) => value !== null)).sort();
  const [low, high] = [0.005, 0.995].map((share) => known[Math.floor(share * known.length)] ?? 0);
  const tick = 10 ** Math.floor(Math.log10(Math.max(high - low, least) / 2));
  const middle = Math.round((low + high) / 2 / tick) * tick;
  const reach = Math.ceil(Math.max(high - middle, middle - low, least / 2) / tick) * tick;
  const chart = new Chart(figure, span, [middle - reach, middle + reach]);
  const levels = known.length ? [middle - reach, middle, middle + reach] : [];
  chart.axes(levels, (level) => `${Number(level.toPrecision(4))}${unit}`);
  for (const [from, to] of track.blinks) {
    if (to > span[0] && from < span[1]) chart.box(from, to, MARGIN.top, chart.height, "#fff", 0.22);
  }
  const gap = Math.max(0.12, (3 * (rows.at(-1)?.[0] - rows[0]?.[0])) / rows.length);
  for (const [column, name] of lines) {
    chart.line(rows, column, colour(name), { gap, width: 2, alpha: column > 3 ? 0.45 : 1 });
  }
  if (!known.length) {
    chart.text("no data", MARGIN.left + chart.width / 2, chart.y(middle), colour("dim"), "center");
  }
}

function drawTraces(card, track, span, pupilInMm) {
  const legend = [["key across", "horizontal"], ["key up", "vertical"], ["key blink", "blink"]];
  const gaze = caption(card.querySelector(".gaze"), "Gaze", legend);
  drawTrace(gaze, track, span, [[4, "across"], [5, "up"], [1, "across"], [2, "up"]], 4, "°");
  const pupil = caption(card.querySelector(".pupil"), "Pupil", [["", pupilInMm ? "mm" : "tracker units"]]);
  drawTrace(pupil, track, span, [[6, "pupil"], [3, "pupil"]], 0.4, "");
}
