// Shows the blocks that the server hands out, and tells it when each begins and ends.
"use strict";

const POLL_MS = 300;
const GONE = "streamgaze is not answering. See its terminal.";

const find = (selector) => document.querySelector(selector);
const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));
const holding = (tag) => (text) => Object.assign(document.createElement(tag), { textContent: text });

let tracking = false;
let failure = null;

async function ask(path, body) {
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, sending).catch(() => null);
  if (!response?.ok) throw new Error(response ? await response.text() : GONE);
  return response.json();
}

function show(name) {
  for (const screen of find("main").children) screen.hidden = screen.id !== name;
  const screen = find(`#${name}`);
  screen.querySelector("input, button")?.focus();
  return screen;
}

function submitted(form, ready = () => true) {
  return new Promise((resume) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      if (ready()) resume();
    };
  });
}

// Returns whether the page stayed in view.
async function showPanels({ id, panels, seconds }) {
  let watched = !document.hidden;
  document.onvisibilitychange = () => { watched = false; };
  await ask("edge", { id });
  for (const cells of panels) {
    show("panel").replaceChildren(...cells.map(holding("span")));
    await sleep((1000 * seconds) / panels.length);
  }
  await ask("edge", { id });
  return watched;
}

async function runBlock(trial) {
  find("#progress").textContent = `Task ${trial.number} of ${trial.of}`;
  find("#instruction h1").textContent = trial.instruction;
  find("#instruction .hint").textContent = trial.hint;
  await submitted(show("instruction"), () => tracking);
  const watched = await showPanels(trial);
  find("#question label").textContent = trial.question;
  find("#answer").value = "";
  await submitted(show("question"));
  const { fault, repeated } = await ask("answer", { id: trial.id, answer: find("#answer").value, watched });
  const again = repeated ? " One like it will come at the end." : "";
  find(".feedback").textContent = fault ? `That one does not count: ${fault}.${again}` : "Good.";
}

async function runTask() {
  await submitted(show("welcome"));
  document.documentElement.requestFullscreen?.().catch(() => {});
  for (let trial; (trial = await ask("next", {})); ) await runBlock(trial);
  show("result");
}

async function watchSignal() {
  for (;;) {
    const status = await ask("status").catch(() => null);
    tracking = status?.signal >= status?.needed;
    const waiting = find("#result").hidden && !tracking && "Waiting for the tracker to find the eyes.";
    const trouble = status?.result ? null : (failure ?? (status ? waiting : GONE));
    Object.assign(find("#trouble"), { textContent: trouble, hidden: !trouble });
    find("#instruction button").setAttribute("aria-disabled", !tracking);
    find("#signal").textContent = status?.signal ? `Signal ${Math.round(status.signal * 100)}%` : "";
    if (status?.result) return show("result").querySelector(".lines").replaceChildren(...status.result.map(holding("p")));
    await sleep(POLL_MS);
  }
}

runTask().catch((error) => { failure = error.message; });
watchSignal();
