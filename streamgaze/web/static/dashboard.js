// Asks the server for what is new, several times a second, and draws it.
"use strict";

const POLL_MS = 100;
const RETRY_MS = 500;
const PATIENCE_MS = 2500;
const IMAGES_MS = 500;
const TRACE_SECONDS = 8;
const HISTORY_SECONDS = 600;
const POOR_SIGNAL = 0.7;

const percent = (share) => `${Math.round(share * 100)}%`;

async function ask(path, body) {
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...sending });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Appends `fresh`, and forgets all but one of the rows before `since`.
function extend(rows, fresh, since) {
  const all = rows.concat(fresh);
  return all.slice(Math.max(0, bisect(all, since) - 1));
}

class Card {
  constructor(source) {
    this.source = source;
    this.track = { probability: {}, states: [], markers: [], samples: [], blinks: [] };
    this.root = document.querySelector("#card").content.firstElementChild.cloneNode(true);
    this.write("h2", source);
    this.find(".take-baseline").onclick = () => this.takeBaseline();
    this.find(".show-images").onclick = () => this.toggleImages();
    document.querySelector("main").append(this.root);
  }

  find(selector) { return this.root.querySelector(selector); }

  write(selector, text) {
    const target = this.find(selector);
    if (target.textContent !== text) target.textContent = text;
  }

  tile(name, text, bad = false) {
    this.write(`.${name} dd`, text);
    this.find(`.${name}`).title = text;
    this.find(`.${name}`).classList.toggle("bad", bad);
  }

  verdict(state, detail, classes = []) {
    const verdict = this.find(".verdict");
    verdict.dataset.state = this.state = state;
    verdict.classList.toggle("answered", classes.includes(state));
    verdict.style.setProperty("--state", stateColour(state, classes));
    this.write(".state", state);
    this.write(".detail", detail);
  }

  update(news, settings) {
    this.remember(news);
    this.showState(news, settings);
    this.showTiles(news);
    this.showBaseline(news);
    this.write(".description", news.description);
    this.find(".description").title = news.description;
    this.find(".simulated").hidden = !news.simulated;
    const history = Number(document.querySelector("#history").value);
    const last = (seconds) => [Math.max(0, news.now - seconds), Math.max(seconds, news.now)];
    drawProbability(this.find(".probability"), this.track, last(history), settings);
    drawTraces(this.root, this.track, last(TRACE_SECONDS), news.pupil_mm);
  }

  remember(news) {
    const { track } = this;
    const since = news.now - HISTORY_SECONDS;
    for (const [length, rows] of Object.entries(Object.groupBy(news.predictions, (row) => row[2]))) {
      track.probability[length] = extend(track.probability[length] ?? [], rows, since);
    }
    track.states = extend(track.states, news.states, since);
    track.markers = extend(track.markers, news.markers, since);
    track.samples = extend(track.samples, news.samples, news.now - TRACE_SECONDS);
    track.blinks = news.blinks;
    track.end = news.now;
  }

  showState({ state, problem, silent_for: silence, latest }, { classes, window: length }) {
    const chance = `${percent(latest?.probabilities?.[classes.at(-1)])} ${classes.at(-1)}`;
    if (problem) this.verdict("no signal", `for ${clock(silence)}`);
    else if (latest?.window !== length) this.verdict(state, `filling the ${length} s window`);
    else this.verdict(state, latest.reason ?? `last ${length} s: ${chance}`, classes);
  }

  showTiles({ latest, problem, rate, skipped, recording, recording_problem: failure, marker }) {
    const quality = problem ? 0 : latest?.quality;
    const latency = problem ? null : latest?.latency_ms;
    const behind = skipped ? `, ${skipped} skipped` : "";
    this.tile("quality", quality == null ? "–" : percent(quality), quality < POOR_SIGNAL);
    this.tile("rate", rate ? `${Math.round(rate)} Hz` : "–");
    this.tile("latency", latency == null ? "–" : `${latency.toFixed(1)} ms`);
    this.write(".latency dt", `Latency${behind}`);
    this.tile("recording", failure ?? recording?.split(/[\\/]/).pop() ?? "off", Boolean(failure));
    this.find(".recording").classList.toggle("on", Boolean(recording && !failure));
    this.tile("marker", marker ?? "none");
  }

  showBaseline({ baseline, baseline_remaining: remaining, unfamiliar, problem, owner }) {
    const settled = baseline ? "in use" : "none";
    this.tile("baseline", remaining ? `${Math.ceil(remaining)} s to go` : settled);
    this.find(".take-baseline").disabled = Boolean(remaining || problem);
    this.write(".take-baseline", baseline ? "Retake baseline" : "Take baseline");
    let advice = problem ?? this.refusal ?? "";
    if (remaining) advice ||= "Taking a baseline. Keep the wearer attending to their ordinary task.";
    else if (unfamiliar && !baseline) advice ||= "This gaze is unlike the training data. Take a baseline.";
    if (owner) advice ||= `This is the personal model of ${owner}, and may be wrong for anyone else.`;
    this.write(".advice", advice);
    this.find(".advice").hidden = !advice;
  }

  takeBaseline() {
    this.refusal = null;
    ask("baseline", { source: this.source }).catch((error) => { this.refusal = error.message; });
  }

  toggleImages() {
    const shelf = this.find(".images");
    shelf.hidden = !shelf.hidden;
    this.find(".show-images").setAttribute("aria-pressed", !shelf.hidden);
    clearInterval(this.imageTimer);
    if (!shelf.hidden) this.imageTimer = setInterval(() => this.showImages(shelf), IMAGES_MS);
  }

  async showImages(shelf) {
    try {
      const images = await ask(`images?${new URLSearchParams({ source: this.source })}`);
      shelf.replaceChildren(...images.map(picture));
    } catch (error) {
      shelf.replaceChildren(element("p", "", error.message));
    }
  }

  lose() {
    this.verdict("offline", "streamgaze is not answering");
    this.find(".take-baseline").disabled = true;
  }
}

function picture({ name, size, rgba }) {
  const canvas = Object.assign(element("canvas"), { width: size, height: size });
  const bytes = Uint8ClampedArray.from(atob(rgba), (letter) => letter.charCodeAt(0));
  canvas.getContext("2d").putImageData(new ImageData(bytes, size), 0, 0);
  const frame = element("div", "", name.replaceAll("_", " "));
  frame.prepend(canvas);
  return frame;
}

const cards = new Map();
let [run, cursor] = [null, 0];

async function refresh() {
  const news = await ask(`news?after=${cursor}`);
  if (run && news.run !== run) location.reload();
  ({ run, cursor } = news);
  document.querySelector("#model").textContent = `model: ${news.settings.model}`;
  for (const source of news.sources) {
    if (!cards.has(source.source)) cards.set(source.source, new Card(source.source));
    cards.get(source.source).update(source, news.settings);
  }
}

// Whatever goes wrong, the page must not go on showing a state that it no longer knows.
async function follow() {
  const live = await refresh().then(() => true, () => false);
  if (!live) cards.forEach((card) => card.lose());
  document.querySelector("#gone").hidden = live;
  document.body.classList.toggle("gone", !live);
  document.title = [...[...cards.values()].map((card) => card.state), "streamgaze"].join(" · ");
  setTimeout(follow, live ? POLL_MS * Math.sqrt(cards.size) : RETRY_MS);
}

follow();
