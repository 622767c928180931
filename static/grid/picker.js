// A text box that lists what its words match: a column's choices, or the rows that it can link to.

import { el, place } from "./dom.js";
import { get } from "./server.js";

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

export function choicesOf(column) {
  return async (text) => {
    const found = column.choices.filter((name) => folded(name).includes(folded(text)));
    const rank = (name) => (folded(name) === folded(text) ? 0 : folded(name).startsWith(folded(text)) ? 1 : 2);
    return found.sort((one, other) => rank(one) - rank(other)).map((name) => ({ key: name, name }));
  };
}

export function linksOf(url) {
  return (text) => get(`${url}&${new URLSearchParams({ q: text })}`);
}

export class Picker {
  #options = [];
  #at = -1;
  #loading = Promise.resolve();

  /** `find` gives the options for a text. `onClick` gets one that was clicked. */
  constructor(input, find, onClick) {
    Object.assign(this, { input, find, onClick });
    const id = `options-${Math.random().toString(36).slice(2)}`;
    this.list = el("ul", { id, role: "listbox", popover: "manual", class: "options", "aria-label": "Matches" });
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
    const attributes = { role: "combobox", "aria-controls": id, "aria-expanded": false, autocomplete: "off" };
    for (const pair of Object.entries(attributes)) input.setAttribute(...pair);
    input.after(this.list);
    input.addEventListener("input", () => this.search(input.value));
    input.addEventListener("blur", () => this.close());
    input.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      if (this.isOpen) this.#mark(Math.max(0, Math.min(this.#options.length - 1, this.#at + step)));
      else this.search("");
    });
  }

  get isOpen() {
    return this.list.matches(":popover-open");
  }

  search(text) {
    // One request at a time, and none for words that have been typed over.
    const loading = (this.#loading = this.#loading.then(async () => {
      if (loading !== this.#loading) return;
      const options = await this.find(text).catch(() => []);
      if (loading === this.#loading) this.#show(options, text.trim() ? 0 : -1);
    }));
  }

  /** The option that is marked, once the list has caught up with the typing. */
  async chosen() {
    await this.#loading;
    return this.#options[this.#at];
  }

  close() {
    if (this.isOpen) this.list.hidePopover();
    this.input.setAttribute("aria-expanded", false);
    this.input.removeAttribute("aria-activedescendant");
  }

  #show(options, at) {
    [this.#options, this.#at] = [options, at];
    if (document.activeElement !== this.input) return;
    const names = options.map(({ name }) => name);
    const items = options.map((option, number) => {
      const isTwin = names.indexOf(option.name) !== names.lastIndexOf(option.name);
      const text = [option.name, (isTwin || !option.name) && `#${option.key}`].filter(Boolean).join(" ");
      return el("li", { id: `${this.list.id}-${number}`, role: "option", onclick: () => this.onClick(option) }, text);
    });
    this.list.replaceChildren(...(items.length ? items : [el("li", { role: "option", "aria-disabled": "true" }, "Nothing matches")]));
    if (!this.isOpen) this.list.showPopover();
    this.input.setAttribute("aria-expanded", true);
    place(this.list, this.input);
    this.#mark(at);
  }

  #mark(at) {
    this.#at = at;
    for (const [number, item] of [...this.list.children].entries()) item.setAttribute("aria-selected", number === at && at < this.#options.length);
    const item = this.#options[at] && this.list.children[at];
    if (item) this.input.setAttribute("aria-activedescendant", item.id);
    else this.input.removeAttribute("aria-activedescendant");
    item?.scrollIntoView({ block: "nearest" });
  }
}

/** A box that shows a linked row's name. `onPick` gets each key, or "" when the box is emptied. */
export function pickLinkIn(input, url, onPick) {
  let picked = input.value;
  const pick = (option) => {
    picked = input.value = option ? (option.name ?? `#${option.key}`) : "";
    input.setCustomValidity("");
    picker.close();
    onPick(option?.key ?? "");
  };
  const picker = new Picker(input, linksOf(url), pick);
  input.addEventListener("click", () => picker.search(""));
  input.addEventListener("input", () => {
    input.setCustomValidity(input.value && input.value !== picked ? "Pick a row from the list." : "");
    if (!input.value) onPick((picked = ""));
  });
  input.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter" || !(picker.isOpen || input.value !== picked)) return;
    event.preventDefault();
    const option = await picker.chosen();
    if (option) pick(option);
  });
}

/** In a row's form, a link is a box for its key. This puts one for its name in its place. */
export function enhanceLinks(root) {
  for (const key of root.querySelectorAll("input[data-choices]")) {
    const name = key.value === key.dataset.key ? key.dataset.name : "";
    const input = el("input", { id: key.id, type: "text", disabled: key.disabled, value: name || (key.value && `#${key.value}`) });
    key.removeAttribute("id");
    key.type = "hidden";
    key.after(input);
    pickLinkIn(input, key.dataset.choices, (picked) => (key.value = picked));
  }
}
