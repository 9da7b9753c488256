// The charts that the dashboard and the recording report share. A track holds, in seconds on one
// axis: smoothed [[t, p]], windows [[t, p, length]], states [[t, state]], cues [[t]], thresholds
// [[t, lower, upper]], markers [[t, label]], blinks [[from, to]], samples [[t, left x, left y, left
// pupil, right x, right y, right pupil]], the group's [[t, least x, most x, least y, most y]],
// pupil_mm, and its end. Null is missing.
// A chart stretches to its box, so it fits any screen or paper.
"use strict";

const SIDE = 1000;
const MOST_POINTS = 3000;
const MARKER_ROOM = 0.09; // the share of the width that a marker's label needs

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

const within = (rows, [from, to]) => rows.slice(bisect(rows, from), bisect(rows, to));

// Few enough rows to draw, and the longest step between them that is no gap.
function thinned(all) {
  const stride = Math.ceil(all.length / MOST_POINTS);
  const rows = all.filter((_, index) => index % stride === 0);
  const steps = Float64Array.from(rows.slice(1), (row, at) => row[0] - rows[at][0]).sort();
  return [rows, Math.max(0.12, 3 * (steps[steps.length >> 1] ?? 0))];
}

function vector(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

class Plot {
  constructor(box, [from, to], [low, high]) {
    this.svg = vector("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", "aria-hidden": true });
    Object.assign(this, { box, from, to, low, high });
    box.replaceChildren(this.svg);
  }

  x(time) { return Math.round((10 * SIDE * (time - this.from)) / (this.to - this.from)) / 10; }
  y(value) { return Math.round((SIDE * (this.high - value)) / (this.high - this.low)); }

  visible(rows) {
    return rows.slice(Math.max(0, bisect(rows, this.from) - 1), bisect(rows, this.to) + 1);
  }

  path(className, d, more = {}) { this.svg.append(vector("path", { class: className, d, ...more })); }

  // `place` gives CSS properties in the units of the plot.
  label(className, text, place = {}) {
    const label = this.box.appendChild(element("span", className, text));
    for (const [name, value] of Object.entries(place)) label.style[name] = `${(100 * value) / SIDE}%`;
    return label;
  }

  axes(levels, format) {
    this.path("grid", levels.map((level) => `M0 ${this.y(level)}H${SIDE}`).join(""));
    for (const level of levels) this.label("level", format(level), { top: this.y(level) });
    const least = (this.to - this.from) / 6;
    const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800].find((s) => s >= least) ?? 3600 * Math.ceil(least / 3600);
    for (let t = Math.max(0, Math.ceil(this.from / step)) * step; t <= this.to; t += step) {
      this.label("tick", clock(t), { left: this.x(t) });
    }
  }

  // Shades each [from, to].
  shade(className, spans, more) {
    const box = ([from, to]) => `M${this.x(from)} 0H${this.x(to)}V${SIDE}H${this.x(from)}Z`;
    this.path(`area ${className}`, spans.filter(([from, to]) => to > this.from && from < this.to).map(box).join(""), more);
  }

  // A line never crosses a missing value, or a gap of more than `gap` seconds.
  line(className, rows, column, gap) {
    let [d, before] = ["", -Infinity];
    for (const { 0: time, [column]: value } of rows) {
      if (value !== null) d += `${time - before <= gap ? "L" : "M"}${this.x(time)} ${this.y(value)}`;
      before = value === null ? -Infinity : time;
    }
    this.path(className, d);
  }

  // Fills between `column` and the next, likewise.
  band(className, rows, column, gap) {
    const point = (row, offset) => `${this.x(row[0])} ${this.y(row[column + offset])}`;
    const joined = (one, other) => one[column] !== null && other[column] !== null && other[0] - one[0] <= gap;
    const piece = (one, other) => `M${point(one, 0)}L${point(other, 0)}L${point(other, 1)}L${point(one, 1)}Z`;
    this.path(`area ${className}`, rows.slice(1).map((row, at) => (joined(rows[at], row) ? piece(rows[at], row) : "")).join(""));
  }
}

function pathKey(className, text) {
  const d = className.includes("area") ? "M0 0H18V12H0Z" : "M0 6H18";
  return element("span", "", vector("svg", { class: "key" }, vector("path", { class: className, d })), text);
}

function stateKey(state, classes) {
  const swatch = element("i", "key swatch");
  swatch.dataset.class = classes.indexOf(state);
  return element("span", "", swatch, state);
}

// Gives a figure its title and legend, and returns the box for its plot.
function captioned(figure, title, legend) {
  if (!figure.firstChild) figure.append(element("figcaption"), element("div", "plot"));
  figure.firstChild.replaceChildren(element("b", "", title), ...legend);
  return figure.lastChild;
}

// [from, to, state] for each state that is in view.
function stateSpans(plot, track) {
  const spans = plot.visible(track.states).map(([from, state], index, rows) => (
    [Math.max(from, plot.from), Math.min(rows[index + 1]?.[0] ?? track.end, plot.to), state]
  ));
  return spans.filter(([from, to]) => to > from);
}

// The value that decides the state, over the states that it decided. Returns the plot.
function drawSmoothed(box, track, span, { classes, step }, beneath = () => {}) {
  const plot = new Plot(box, span, [0, 1]);
  const spans = stateSpans(plot, track);
  classes.forEach((name, index) => plot.shade("in-state", spans.filter((own) => own[2] === name), { "data-class": index }));
  beneath(plot);
  const limits = plot.visible(track.thresholds);
  const steps = (side) => `${limits.map((row, index) => `${index ? `H${plot.x(row[0])}V` : "M0 "}${plot.y(row[side])}`).join("")}H${SIDE}`;
  if (limits.length) plot.path("threshold", [...new Set([steps(1), steps(2)])].join(""));
  plot.line("smoothed", plot.visible(track.smoothed), 1, 4 * step);
  return plot;
}

function drawProbability(figure, track, span, settings) {
  const { classes, step } = settings;
  const windows = Map.groupBy(track.windows, (row) => row[2]);
  const lengths = [...windows.keys()].sort((a, b) => b - a);
  const style = (length) => (length === settings.window ? "window" : "window other");
  const box = captioned(figure, `Probability of ${classes.at(-1)}`, [
    pathKey("smoothed", "smoothed"),
    ...lengths.map((length) => pathKey(style(length), `${length} s`)),
    ...(track.thresholds.length ? [pathKey("threshold", "threshold")] : []),
    ...[...classes, "unknown"].map((state) => stateKey(state, classes)),
    ...(track.cues.length ? [element("span", "", "▼ cue")] : []),
  ]);
  const plot = drawSmoothed(box, track, span, settings, (under) => {
    under.axes([0, 0.25, 0.5, 0.75, 1], percent);
    for (const length of lengths) under.line(style(length), under.visible(windows.get(length)), 1, 4 * step);
  });
  for (const [from, to, state] of stateSpans(plot, track)) {
    plot.label("swatch", "", { left: plot.x(from), width: plot.x(to) - plot.x(from) }).dataset.class = classes.indexOf(state);
  }
  for (const [time] of within(track.cues, span)) plot.label("cue", "▼", { left: plot.x(time) });
  drawMarkers(plot, within(track.markers, span));
}

// Every marker gets its line, and those with room their label.
function drawMarkers(plot, markers) {
  plot.path("mark", [...new Set(markers.map(([time]) => `M${Math.round(plot.x(time))} 0V${SIDE}`))].join(""));
  const named = [];
  for (const [time, text] of markers) {
    if (!(plot.x(time) - named.at(-1)?.left < MARKER_ROOM * SIDE)) named.push({ left: plot.x(time), text });
  }
  named.forEach(({ left, text }, index) => {
    plot.label("marker", text, { left, maxWidth: (named[index + 1]?.left ?? SIDE) - left }).title = text;
  });
}

// `lines` and the group's `bands` are [column, class]. The scale spans at least `least`.
function drawTrace(box, track, span, lines, least, unit, bands = []) {
  const [rows, gap] = thinned(within(track.samples, span));
  const [group, groupGap] = thinned(within(track.group, span));
  const values = [
    ...lines.flatMap(([column]) => rows.map((row) => row[column])),
    ...bands.flatMap(([column]) => group.flatMap((row) => row.slice(column, column + 2))),
  ];
  const known = Float64Array.from(values.filter((value) => value !== null)).sort();
  const [low, high] = [0.005, 0.995].map((share) => known[Math.floor(share * known.length)] ?? 0);
  const tick = 10 ** Math.floor(Math.log10(Math.max(high - low, least) / 2));
  const middle = Math.round((low + high) / 2 / tick) * tick;
  const reach = Math.ceil(Math.max(high - middle, middle - low, least / 2) / tick) * tick;
  const plot = new Plot(box, span, [middle - reach, middle + reach]);
  plot.axes(known.length ? [middle - reach, middle, middle + reach] : [], (level) => `${Number(level.toPrecision(4))}${unit}`);
  plot.shade("blink", track.blinks);
  for (const [column, className] of bands) plot.band(className, group, column, groupGap);
  for (const [column, className] of lines) plot.line(className, rows, column, gap);
  if (!known.length) plot.label("empty", "no data");
}

function drawTraces(card, track, span) {
  const legend = [pathKey("across", "horizontal"), pathKey("up", "vertical"), pathKey("area blink", "blink")];
  if (track.group.length) legend.push(pathKey("area group across", "middle half of the group"));
  const gaze = captioned(find(".gaze", card), "Gaze", legend);
  drawTrace(gaze, track, span, [[4, "across right"], [5, "up right"], [1, "across"], [2, "up"]], 4, "°", [[1, "group across"], [3, "group up"]]);
  const eyes = [pathKey("pupil", "left"), pathKey("pupil right", "right")];
  const pupil = captioned(find(".pupil", card), `Pupil, ${track.pupil_mm ? "mm" : "tracker units"}`, eyes);
  drawTrace(pupil, track, span, [[6, "pupil right"], [3, "pupil"]], 0.4, "");
}
