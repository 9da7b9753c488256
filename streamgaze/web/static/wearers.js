// One wearer as a tile of the overview, and in detail.
"use strict";

const TILE_SECONDS = 60;
const TRACE_SECONDS = 8;
const HISTORY_SECONDS = 600;
const IMAGES_MS = 500;
const SETTLE_MS = 3000; // trouble keeps its place this long, so that tiles do not jump about
const UNEVEN_EYES = 0.2;
const KINDS = ["windows", "smoothed", "states", "thresholds", "cues", "markers"];
const URGENCY = { alarm: 2, caution: 1 };

// Appends `fresh`, and forgets all but one of the rows before `since`.
function extend(rows, fresh, since) {
  const all = rows.concat(fresh);
  return all.slice(Math.max(0, bisect(all, since) - 1));
}

// Rebuilds `target` only when `values` have changed, so that it can be clicked, opened and read.
function fillWith(target, values, build) {
  const key = JSON.stringify(values);
  if (target.shown !== key) target.replaceChildren(...build(values));
  target.shown = key;
}

function showVerdict(within, { state, because, hint, failing }, classes) {
  const verdict = find(".verdict", within);
  verdict.dataset.class = classes.indexOf(state);
  verdict.classList.toggle("failing", Boolean(failing));
  write(find(".state", verdict), state);
  write(find(".because", verdict), because);
  write(find(".hint", verdict), hint ?? "");
}

// One share for both eyes, or one for each where they differ.
function signalShares({ quality, eyes }) {
  if (quality === null) return [];
  const uneven = eyes && Math.abs(eyes[0] - eyes[1]) > UNEVEN_EYES;
  return uneven ? [`left ${percent(eyes[0])}`, `right ${percent(eyes[1])}`] : [percent(quality)];
}

class Wearer {
  constructor(number) {
    this.link = `#${number}`;
    this.track = Object.fromEntries(KINDS.map((kind) => [kind, []]));
    this.tile = Object.assign(find("#tile").content.firstElementChild.cloneNode(true), { href: this.link });
    this.urgency = 0;
  }

  last(seconds) { return [Math.max(0, this.track.end - seconds), Math.max(seconds, this.track.end)]; }

  remember(news) {
    const { track } = this;
    const since = news.now - HISTORY_SECONDS;
    for (const kind of KINDS) track[kind] = extend(track[kind], news[kind], since);
    track.markers.sort((a, b) => a[0] - b[0]); // they come from several streams
    Object.assign(track, { end: news.now }, news.traces);
    this.news = news;
    const urgency = URGENCY[news.troubles[0]?.level] ?? 0;
    if (urgency >= this.urgency || performance.now() > this.settled) {
      Object.assign(this, { urgency, settled: performance.now() + SETTLE_MS });
    }
  }

  showTile(settings) {
    const { tile, news } = this;
    const { remaining } = news.baseline;
    const shares = signalShares(news);
    const signal = shares.length === 1 ? `signal ${shares[0]}` : shares.join(", ");
    write(find("h2", tile), news.name);
    write(find(".aside", tile), remaining ? `baseline: ${Math.ceil(remaining)} s` : signal);
    showVerdict(tile, news.verdict, settings.classes);
    tile.classList.toggle("troubled", news.troubles.length > 0);
    const flags = news.troubles.filter(({ title }) => title.toLowerCase() !== news.verdict.state);
    fillWith(find(".flags", tile), flags, () => flags.map(({ level, title }) => element("span", level, title)));
    drawSmoothed(find(".plot", tile), this.track, this.last(TILE_SECONDS), settings);
  }
}

class Detail {
  constructor() {
    this.root = find("#detail");
    find(".baseline button").onclick = () => this.toggleBaseline();
    setInterval(() => this.showImages(), IMAGES_MS);
  }

  fact(name, text) { write(find(`[data-fact="${name}"]`), text); }

  show(wearer, { settings, reference, takes_baseline: takesBaseline }) {
    const { root } = this;
    const { news, track } = wearer;
    if (wearer !== this.wearer) Object.assign(this, { wearer, refusal: null });
    write(find("h2", root), news.name);
    write(find(".description", root), news.description);
    find(".tag", root).hidden = !news.simulated;
    showVerdict(root, news.verdict, settings.classes);
    fillWith(find(".troubles"), news.troubles, (troubles) => troubles.map(notice));
    this.showFacts(news);
    find('[data-fact="Reference"]').parentElement.hidden = !reference;
    this.showBaseline(news, takesBaseline);
    drawProbability(find(".probability"), track, wearer.last(Number(find("#history").value)), settings);
    if (news.traces) drawTraces(root, track, wearer.last(TRACE_SECONDS));
  }

  showFacts({ trigger, quality, eyes, rate, latency_ms: latency, skipped, basis, marker }) {
    this.fact("Trigger", trigger);
    this.fact("Signal", signalShares({ quality, eyes }).join("\n") || "–");
    this.fact("Rate", rate ? `${Math.round(rate)} Hz` : "–");
    this.fact("Latency", (latency === null ? "–" : `${latency.toFixed(1)} ms`) + (skipped ? `, ${skipped} skipped` : ""));
    this.fact("Reference", basis);
    this.fact("Last marker", marker ?? "none");
  }

  showBaseline({ baseline: { in_use: inUse, remaining, waiting }, verdict }, takesBaseline) {
    const taking = [
      `${Math.ceil(remaining)} s to go.`,
      waiting ? `Waiting: ${waiting}.` : "Keep the wearer at their ordinary task.",
      inUse ? "The old one is in use until then." : "",
    ];
    const settled = inUse ? "in use" : takesBaseline ? "none" : "not for this model";
    this.fact("Baseline", this.refusal ?? (remaining ? taking.join(" ") : settled));
    const button = find(".baseline button");
    write(button, remaining ? "Cancel baseline" : inUse ? "Retake baseline" : "Take baseline");
    button.disabled = !remaining && (verdict.failing || !takesBaseline);
  }

  toggleBaseline() {
    const { source, baseline } = this.wearer.news;
    this.refusal = null;
    ask("baseline", { source, cancel: Boolean(baseline.remaining) }).catch((error) => { this.refusal = error.message; });
  }

  async showImages() {
    if (this.root.hidden || document.hidden || !find("#images").open || this.asking) return;
    this.asking = true;
    const shown = await ask(`images?${new URLSearchParams({ source: this.wearer.news.source })}`)
      .then((images) => images.map(picture), (error) => [element("p", "", error.message)]);
    find("#images > div").replaceChildren(...shown);
    this.asking = false;
  }
}

function notice({ level, title, remedy, more }) {
  const rest = more ? [element("details", "", element("summary", "", "More"), more)] : [];
  return element("div", `notice ${level}`, element("b", "", `${title}. `), remedy, ...rest);
}

function picture({ name, size, rgba }) {
  const canvas = Object.assign(element("canvas"), { width: size, height: size });
  const bytes = Uint8ClampedArray.from(atob(rgba), (letter) => letter.charCodeAt(0));
  canvas.getContext("2d").putImageData(new ImageData(bytes, size), 0, 0);
  return element("div", "", canvas, name.replaceAll("_", " "));
}
