// What every page's script uses.
"use strict";

const find = (selector, within = document) => within.querySelector(selector);
const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));
const percent = (share) => `${Math.round(share * 100)}%`;

// Strings among the children become text, never markup.
function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Leaves an unchanged text alone, so that it can be selected and is not read out again.
function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

class Refusal extends Error {}

// GETs `path`, or POSTs `body` to it. What the server refuses is thrown with its reason.
async function ask(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}
