// Asks the server for what is new, several times a second, and shows everyone or one wearer.
"use strict";

const RETRY_MS = 500;
const PATIENCE_MS = 1000;
const NOTED_MS = 4000;

const wearers = [];
const detail = new Detail();
let [news, heard] = [null, performance.now()];

const chosen = () => (wearers.length === 1 ? wearers[0] : wearers.find(({ link }) => link === location.hash));
const counted = (count, one, several) => `${count} ${count === 1 ? one : several}`;

function showRun() {
  const { model, reference, recording, unwritten } = news;
  const parts = [`model ${model}`, recording ? `${unwritten ? "cannot write" : "●\u00a0recording"} ${recording}` : "not recording"];
  if (reference) parts.splice(1, 0, `reference ${reference}`);
  if (wearers.some((wearer) => wearer.news.simulated)) parts.push("simulated gaze");
  write(find("#run"), parts.join(" · "));
  write(find("#unwritten"), unwritten ?? "");
  find("#unwritten").hidden = !unwritten;
  find("#note input").placeholder = `Note for ${chosen()?.news.name ?? "everyone"}`;
}

function showTroubled(ranked) {
  const troubled = ranked.flatMap(({ link, news: { name, troubles } }) => (troubles.length ? [[link, name, troubles[0].level]] : []));
  const heading = `${counted(troubled.length, "needs", "need")} you`;
  document.title = `${troubled.length ? `${heading} · ` : ""}streamgaze`;
  find("#troubled").hidden = Boolean(news.unwritten) && !troubled.length;
  fillWith(find("#troubled"), troubled, () => [
    element("span", troubled.length ? "" : "dim", troubled.length ? `${heading}:` : "✓ Nobody needs you"),
    ...troubled.map(([href, name, level]) => Object.assign(element("a", level, name), { href })),
  ]);
}

function showOverview(ranked) {
  const overview = find("#overview");
  overview.style.setProperty("--columns", Math.min(4, Math.ceil(Math.sqrt(wearers.length))));
  ranked.forEach((wearer, place) => {
    if (overview.children[place] !== wearer.tile) overview.insertBefore(wearer.tile, overview.children[place]);
    wearer.showTile(news.settings);
  });
}

// Whatever goes wrong, the page must not go on showing a state that it no longer knows.
function showWhetherLive() {
  const gone = performance.now() - heard > PATIENCE_MS;
  find("#gone").hidden = !gone;
  document.body.classList.toggle("gone", gone);
  if (!gone) return;
  document.title = "offline · streamgaze";
  find(".baseline button").disabled = true;
  for (const view of [detail.root, ...wearers.map(({ tile }) => tile)]) {
    showVerdict(view, { state: "offline", because: "streamgaze is not answering" }, []);
  }
}

function show() {
  if (news) {
    const [ranked, one] = [wearers.toSorted((a, b) => b.urgency - a.urgency), chosen()];
    showRun();
    showTroubled(ranked);
    [find("#overview").hidden, detail.root.hidden, find(".back").hidden] = [Boolean(one), !one, wearers.length === 1];
    if (one && !document.hidden) detail.show(one, news);
    else if (!document.hidden) showOverview(ranked);
  }
  showWhetherLive();
}

// The server sets the pace, because a hidden tab's timers are slowed to one a minute.
async function refresh() {
  const traced = (!document.hidden && chosen()?.news.source) || "";
  const fresh = await ask(`news?${new URLSearchParams({ after: news?.cursor ?? 0, traced })}`);
  if (news && fresh.run !== news.run) return location.reload();
  fresh.wearers.forEach((own, index) => (wearers[index] ??= new Wearer(index + 1)).remember(own));
  [news, heard] = [fresh, performance.now()];
  show();
}

async function addNote(event) {
  event.preventDefault();
  const [form, one] = [event.target, chosen()];
  const output = find("output", form);
  try {
    await ask("note", { source: one?.news.source ?? "", text: form.elements.text.value });
    form.reset();
    write(output, news.recording ? "✓ Noted" : "Noted, but nothing is being recorded");
  } catch (error) {
    write(output, `Not noted. ${error instanceof Refusal ? error.message : "streamgaze is not answering."}`);
  }
  clearTimeout(output.fading);
  output.fading = setTimeout(() => write(output, ""), NOTED_MS);
}

find("#note").onsubmit = addNote;
document.onvisibilitychange = show;
window.onhashchange = () => {
  show();
  scrollTo(0, 0);
};
document.onkeydown = ({ key }) => {
  if (key === "Escape") location.hash = "";
};
setInterval(showWhetherLive, PATIENCE_MS / 10);
(async () => {
  for (;;) await refresh().catch(() => sleep(RETRY_MS));
})();
