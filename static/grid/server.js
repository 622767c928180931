// Calling the Console. See apps/console/json_views.py.

import { ask } from "./dom.js";

let token = document.querySelector("[name=csrfmiddlewaretoken]")?.value;

export class Refusal extends Error {
  constructor(message, facts = {}) {
    super(message);
    this.facts = facts;
  }
}

export async function send(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal("The Console does not answer. Check your connection.");
  });
  if (response.redirected) throw new Refusal("You are logged out. Log in in another tab, and try again here.");
  return response;
}

async function answer(response) {
  if (!response.headers.get("Content-Type")?.includes("json")) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const said = page.querySelector(".bh-failure p, .bh [role=alert]")?.textContent;
    throw new Refusal(said ?? `The Console answered with error ${response.status}.`);
  }
  const document = await response.json();
  if (!response.ok) throw new Refusal(document.message, document);
  return document;
}

export async function get(url) {
  const document = await answer(await send(url));
  token = document.token ?? token;
  return document;
}

/** What identifies a request that must be acted on once, however often it is sent. */
export function once() {
  return { csrfmiddlewaretoken: token, nonce: crypto.getRandomValues(new Uint32Array(4)).join("") };
}

/** If the Console asks a question, so does this. It gives null for a no. */
export async function post(url, payload, fields = {}) {
  const body = new URLSearchParams({ payload: JSON.stringify(payload), ...fields });
  try {
    return await answer(await send(url, { method: "POST", body, headers: { "X-CSRFToken": token } }));
  } catch (refusal) {
    if (!refusal.facts?.question) throw refusal;
    return (await ask(refusal.facts.question)) ? post(url, payload, { confirmed: refusal.facts.digest }) : null;
  }
}
