// Shows the blocks that the server hands out, and tells it when each begins and ends.
"use strict";

const POLL_MS = 300;
const READING_MS = 700; // a second click or key press this soon was meant for the screen before
const TEXTS = JSON.parse(find("#texts").text);

const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

let tracking = false;
let failure = null;

function show(name) {
  for (const screen of find("main").children) screen.hidden = screen.id !== name;
  return find(`#${name}`);
}

// Resolves to the button that was used, once `ready` agrees.
function submitted(form, ready = () => true) {
  return new Promise((resume) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      if (ready(event.submitter)) resume(event.submitter);
    };
  });
}

// Start takes the space bar, so that no Enter meant for an answer skips an instruction.
async function instruct(block) {
  const form = show("instruction");
  write(find(".progress"), block.practice ? TEXTS.practice : fill(TEXTS.progress, block));
  write(find("h1", form), TEXTS[block.label]);
  write(find(".what"), block.texts.instruction);
  find(".hint").hidden = block.label !== "internal";
  find(".feedback").hidden = !find(".feedback").textContent;
  document.activeElement.blur();
  document.onkeydown = (event) => {
    if (event.key === " " && !event.repeat) form.requestSubmit();
  };
  const shown = performance.now();
  await submitted(form, () => tracking && performance.now() - shown > READING_MS);
  document.onkeydown = null;
}

// The panel is there from the cue on, so nothing appears or moves during the block.
// Returns whether the page stayed in view.
async function showBlock({ id, texts }) {
  const problem = await ask("start", { id });
  let watched = !document.hidden;
  document.onvisibilitychange = () => { watched = false; };
  const cell = ([number, arrow, word]) => element("div", "", element("b", "", `${number} ${arrow}`), word);
  find("#panel").style.gridTemplateColumns = `repeat(${problem.columns}, minmax(0, 1fr))`;
  find("#panel").replaceChildren(...problem.panel.map(cell));
  Object.assign(find("#cue"), { textContent: fill(texts.cue, problem), hidden: false });
  show("block");
  await sleep(1000 * problem.cue_seconds);
  find("#cue").hidden = true;
  await ask("edge", { id });
  await sleep(1000 * problem.seconds);
  await ask("edge", { id });
  return watched;
}

// Asks until there is an answer that can be read, or the participant gives up.
async function question({ id, texts }, watched) {
  const form = show("question");
  const { number, text, give_up: giveUp } = form.elements;
  const asked = [number, text].filter((input) => texts[input.name]);
  for (const input of [number, text]) {
    input.value = "";
    input.parentElement.hidden = !asked.includes(input);
    write(input.previousElementSibling, texts[input.name] ?? "");
  }
  const complete = (button) => {
    const empty = button !== giveUp && asked.find((input) => !input.value.trim());
    if (!empty) return true;
    const goesOn = asked.indexOf(empty) > asked.indexOf(document.activeElement) && number.value;
    write(find(".retype"), goesOn ? "" : TEXTS.empty);
    empty.focus();
  };
  for (let retype; ; ) {
    write(find(".retype"), TEXTS[retype] ?? "");
    asked[0].focus();
    const gaveUp = (await submitted(form, complete)) === giveUp;
    const outcome = await ask("answer", { id, number: number.value, text: text.value, gave_up: gaveUp, watched });
    if (!(retype = outcome.retype)) return outcome;
  }
}

async function runTask() {
  await submitted(find("#welcome"));
  document.documentElement.requestFullscreen?.().catch(() => {});
  for (let block, outcome; !outcome?.last && (block = await ask("next", {})); ) {
    await instruct(block);
    outcome = await question(block, await showBlock(block));
    write(find(".feedback"), outcome.feedback.map((name) => fill(TEXTS[name], outcome)).join(" "));
  }
  show("done");
}

// A participant who is answering has nothing to wait for, and one who is done needs no server.
async function watchSignal() {
  const banner = find("#trouble");
  while (find("#done").hidden) {
    const status = await ask("status").catch(() => null);
    tracking = Boolean(status?.tracking);
    const waiting = !tracking && find("#question").hidden ? TEXTS.waiting : "";
    write(banner, failure ?? (status ? waiting : TEXTS.gone));
    banner.hidden = !banner.textContent || !find("#done").hidden;
    find("#instruction button").setAttribute("aria-disabled", !tracking);
    await sleep(POLL_MS);
  }
  banner.hidden = true;
}

runTask().catch((error) => { failure = error instanceof Refusal ? error.message : TEXTS.gone; });
watchSignal();
