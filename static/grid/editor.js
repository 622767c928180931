// The box that opens over a cell. It is no part of the grid, so a refresh of the rows cannot take it away.

import { el } from "./dom.js";
import { choicesOf, linksOf, Picker } from "./picker.js";
import { plain } from "./values.js";

const HINTS = { date: "2026-12-31", moment: "2026-12-31 14:30" };

export class Editor {
  #isClosed = false;

  /** `first` is the key that opened it. `onClose` gets what to save, or nothing, and the key that closed it. */
  constructor(parent, row, column, first, onClose) {
    const pending = row.pending.get(column.name);
    const value = pending ? pending.text : row.values.get(column.name);
    this.before = pending?.isTyped ? value : plain(column, value, pending ? pending.name : row.names.get(column.name));
    Object.assign(this, { row, column, onClose });
    const isLong = ["text", "other"].includes(column.kind);
    this.input = el(isLong ? "textarea" : "input", {
      "aria-label": column.heading,
      placeholder: HINTS[column.kind],
      inputmode: ["number", "money"].includes(column.kind) ? "decimal" : null,
      onkeydown: (event) => this.#onKey(event),
    });
    this.input.value = this.before;
    this.opened = this.input.value; // A box drops carriage returns.
    this.input.value = first ?? this.before;
    this.element = el("div", { class: "cell-editor", onfocusout: (event) => this.#onLeave(event) }, this.input);
    if (column.kind === "date") this.element.append(this.#calendar());
    parent.append(this.element);
    if (["choice", "link"].includes(column.kind)) {
      const url = `${row.url}grid/choices/?${new URLSearchParams({ column: column.name })}`;
      this.picker = new Picker(this.input, column.kind === "link" ? linksOf(url) : choicesOf(column), (option) => this.#close(picked(option)));
      this.picker.search(first ?? "");
    }
    row.isBeingEdited = true;
  }

  focus() {
    this.input.focus({ preventScroll: true });
    if (this.picker && this.input.value === this.opened) this.input.select();
    else this.input.setSelectionRange(this.input.value.length, this.input.value.length);
  }

  /** Over `cell`. While that is scrolled away, it stays where it was. */
  cover(cell) {
    if (!cell) return;
    const [own, around] = [cell, this.element.offsetParent].map((each) => each.getBoundingClientRect());
    const width = Math.min(Math.max(own.width, 180), around.width);
    const left = Math.max(0, Math.min(own.left - around.left, around.width - width));
    Object.assign(this.element.style, { left: `${left}px`, top: `${own.top - around.top}px`, width: `${width}px` });
  }

  #calendar() {
    const onchange = ({ target }) => {
      this.input.value = target.value;
      this.input.focus();
    };
    return el("input", { type: "date", value: this.before, tabindex: -1, "aria-label": "Calendar", onchange });
  }

  async #onKey(event) {
    const isNewLine = event.key === "Enter" && (event.shiftKey || event.altKey) && this.input.matches("textarea");
    if (event.isComposing || !["Enter", "Tab", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (isNewLine) return this.input.setRangeText("\n", this.input.selectionStart, this.input.selectionEnd, "end");
    if (event.key === "Escape") return this.#close(null, event);
    const option = this.picker && (await this.picker.chosen());
    this.#close(option ? picked(option) : this.#typed(), event);
  }

  /** Going to another window, perhaps to look something up, is not leaving. */
  #onLeave({ relatedTarget }) {
    if (document.hasFocus() && !this.element.contains(relatedTarget)) this.#close(this.#typed());
  }

  #typed() {
    return this.input.value === this.opened ? null : { text: this.input.value, isTyped: true };
  }

  #close(cell, event) {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.row.isBeingEdited = false;
    this.onClose(cell, event);
    this.element.remove();
  }
}

const picked = ({ key, name }) => ({ text: key, name });
