// A row beside the grid. It is the row's own page, without the frame.

import { el } from "./dom.js";
import { enhanceLinks } from "./picker.js";
import { Row } from "./rows.js";
import { send } from "./server.js";

export class Panel {
  #row = null;
  #isDirty = false;

  constructor(element, { store, edits, onClose }) {
    Object.assign(this, { element, store, edits, onClose });
    element.addEventListener("input", () => (this.#isDirty = true));
    element.addEventListener("submit", (event) => this.#submit(event));
    element.addEventListener("keydown", ({ key, target }) => key === "Escape" && target.ariaExpanded !== "true" && this.close());
    element.addEventListener("click", ({ target }) => target.closest("[data-closes]") && this.close());
    store.addEventListener("change", () => this.#follow());
    addEventListener("beforeunload", (event) => this.#isDirty && event.preventDefault());
  }

  open(row) {
    if (this.#mayLeave()) this.#load(row, true);
  }

  openNew() {
    this.open(new Row(this.store.url));
  }

  close() {
    if (!this.#mayLeave()) return;
    [this.#row, this.#isDirty, this.element.hidden] = [null, false, true];
    this.onClose();
  }

  #mayLeave() {
    return !this.#isDirty || confirm("Discard what you typed into this row?");
  }

  get #url() {
    const { address, url } = this.#row;
    return address ? `${url}row/?${new URLSearchParams({ key: address, panel: 1 })}` : `${url}add/?panel=1`;
  }

  #state() {
    return JSON.stringify([this.#row.address, ...this.#row.values.values()]);
  }

  /** Show a colleague's edit, unless that would take away what is being typed. */
  #follow() {
    if (this.#row?.address && !this.#isDirty && this.shown !== this.#state()) this.#load(this.#row, false);
  }

  async #load(row, takesFocus) {
    [this.#row, this.#isDirty] = [row, false];
    const state = (this.shown = this.#state());
    try {
      const text = await (await send(this.#url)).text();
      if (this.#row === row && this.shown === state && !this.#isDirty) this.#show(text, takesFocus);
    } catch (refusal) {
      this.edits.say(refusal.message);
    }
  }

  #show(text, takesFocus) {
    const page = new DOMParser().parseFromString(text, "text/html");
    const content = page.querySelector("[data-panel]");
    if (!content) throw new Error(page.querySelector("[role=alert], .bh-failure p")?.textContent ?? "That row cannot be opened. It may have been deleted.");
    const hadFocus = this.element.contains(document.activeElement);
    this.element.replaceChildren(content);
    this.element.hidden = false;
    enhanceLinks(content);
    if (takesFocus || hadFocus) (content.querySelector("[aria-invalid]") ?? content.querySelector("h2")).focus();
  }

  async #submit(event) {
    if (!event.target.matches("[data-row]")) return;
    event.preventDefault();
    const row = this.#row;
    try {
      await this.store.inTurn(async () => {
        const response = await send(this.#url, { method: "POST", body: new FormData(event.target) });
        if (!response.headers.get("Content-Type").includes("json")) return this.#show(await response.text(), true);
        const saved = await response.json();
        if (!row.address) this.store.rows.push(row);
        Object.assign(row, { address: saved.addresses[0], isOwn: true });
        [this.#isDirty, this.shown] = [false, null];
        this.edits.note(saved);
        await this.store.reread([row]);
      });
    } catch (refusal) {
      event.target.prepend(el("p", { class: "bh-note bad", role: "alert" }, refusal.message));
    }
  }
}
