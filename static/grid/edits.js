// Saving cells, and taking that back. What was typed stays on the screen until it is saved or discarded.

import { button, el } from "./dom.js";
import { once, post } from "./server.js";

export class Edits {
  /** The groups of cells that were refused. Each is saved whole, as one change, or not at all. */
  #refused = new Set();
  #done = [];
  #undone = [];

  constructor(store, { status, faults }) {
    Object.assign(this, { store, status, faults });
    addEventListener("beforeunload", (event) => {
      if (store.rows.some((row) => row.pending.size)) event.preventDefault();
    });
    document.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** What a cell holds for the person now. If their own save of it is under way, that comes to be its result. */
  seen(row, column) {
    return row.pending.get(column.name)?.result ?? { value: row.address ? (row.values.get(column.name) ?? null) : undefined };
  }

  /** Each cell has a row, a column, its `text`, and perhaps `isTyped`, a link's `name` and what was `seen`. */
  save(cells, note) {
    const batch = { cells: [], once: once(), note };
    for (const { row, column } of cells) {
      // Mending a cell sends its whole paste again, and a new row is saved whole.
      for (const pending of row.address ? [row.pending.get(column.name)] : row.pending.values()) {
        if (this.#refused.delete(pending?.batch)) batch.cells.push(...pending.batch.cells);
      }
    }
    for (const cell of cells) {
      cell.seen ??= this.seen(cell.row, cell.column);
      cell.result = { ...cell.seen };
      cell.row.pending.set(cell.column.name, cell);
      cell.row.isOwn = true;
    }
    batch.cells = [...batch.cells, ...cells].filter((cell) => cell.row.pending.get(cell.column.name) === cell);
    for (const cell of batch.cells) cell.batch = batch;
    return this.#start(batch);
  }

  #start(batch) {
    this.#refused.delete(batch);
    this.say("Saving…");
    this.#showFaults();
    this.store.changed();
    return this.store.inTurn(() => this.#send(batch));
  }

  async #send(batch) {
    const byRow = Map.groupBy(batch.cells, (cell) => cell.row);
    const rows = [...byRow.keys()];
    for (const row of rows) row.faults.clear();
    try {
      const isAdding = rows.some((row) => !row.address);
      const edits = rows.map((row) => asEdit(row, byRow.get(row)));
      const saved = await post(`${this.store.url}grid/save/`, { edits }, isAdding ? batch.once : {});
      rows.forEach((row, at) => (row.address = saved.addresses[at]));
      this.note(saved, batch.note);
    } catch (refusal) {
      return this.#refuse(batch, rows, refusal);
    }
    await this.store.reread(rows).catch(() => {});
    for (const cell of batch.cells) cell.result.value = cell.row.values.get(cell.column.name) ?? null;
    this.#clear(batch);
  }

  #refuse(batch, rows, refusal) {
    batch.message = refusal.message;
    batch.outdated = [];
    for (const fault of refusal.facts?.cells ?? []) {
      rows[fault.row].faults.set(fault.column, fault.message);
      const cell = fault.is_outdated && batch.cells.find(({ row, column }) => row === rows[fault.row] && column.name === fault.column);
      if (cell) {
        // The cell now says what theirs is, so the next save may replace it.
        batch.outdated.push(cell);
        cell.seen = { value: fault.now };
        cell.result = { ...cell.seen };
      }
    }
    batch.rows = rows;
    // After an answer nothing was done, and this login may be a newer one.
    if (refusal.facts?.code) batch.once = once();
    this.#refused.add(batch);
    this.say("");
    this.#showFaults();
  }

  #clear(batch) {
    for (const cell of batch.cells) {
      if (cell.row.pending.get(cell.column.name) === cell) cell.row.pending.delete(cell.column.name);
    }
  }

  #discard(batch) {
    this.#refused.delete(batch);
    this.#clear(batch);
    for (const row of batch.rows) row.faults.clear();
    this.store.rows = this.store.rows.filter((row) => row.address || row.isHeld);
    this.#showFaults();
    this.store.refresh();
  }

  #showFaults() {
    const notes = [...this.#refused].map((batch) => {
      const again = button(batch.outdated.length ? "Replace with mine" : "Try again", () => this.#start(batch));
      const discard = button("Discard what I typed", () => this.#discard(batch));
      return el("div", { class: "bh-note bad bh-bar", role: "alert" }, el("span", {}, `Not saved. ${batch.message}`), el("span", { class: "bh-actions" }, again, discard));
    });
    this.faults.replaceChildren(...notes);
  }

  say(text, ...buttons) {
    this.status.replaceChildren(el("span", {}, text), ...buttons);
  }

  /** Of a change that was made on this page. */
  note({ change, summary }, more = "") {
    if (change) [this.#done, this.#undone] = [[...this.#done, change], []];
    this.say(`${summary} ${more}`, ...(change ? [button("Undo", () => this.undo())] : []));
    this.store.pollIn(300);
  }

  async delete(rows) {
    try {
      const addresses = rows.map((row) => row.address);
      const done = await this.store.inTurn(() => post(`${this.store.url}grid/delete/`, { addresses }));
      if (done) this.note(done);
    } catch (refusal) {
      this.say(refusal.message);
    }
  }

  /** What was never saved is the latest thing that was done, so it goes first. */
  undo() {
    return this.store.inTurn(() => {
      if (this.#refused.size) return this.#discard([...this.#refused].at(-1));
      return this.#takeBack(this.#done, this.#undone, "undo", button("Redo", () => this.redo()));
    });
  }

  redo() {
    return this.store.inTurn(() => this.#takeBack(this.#undone, this.#done, "redo", button("Undo", () => this.undo())));
  }

  async #takeBack(from, to, verb, opposite) {
    if (!from.length) return this.say(`There is nothing on this page to ${verb}. Older changes are under Changes.`);
    try {
      const { change, summary } = await post(`${this.store.url}grid/undo/${from.at(-1)}/`, {});
      from.pop();
      to.push(change);
      this.say(verb === "redo" ? summary.replace(/^Undone/, "Redone") : summary, opposite);
      this.store.refresh();
    } catch (refusal) {
      if (refusal.facts?.code) from.pop(); // It would stand in the way of the earlier ones.
      this.say(refusal.message);
    }
  }

  #onKey(event) {
    const key = event.key?.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target.closest("input, textarea, dialog")) return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) this.redo();
    else this.undo();
  }
}

function asEdit(row, cells) {
  const texts = (isTyped) => cells.filter((cell) => Boolean(cell.isTyped) === isTyped).map((cell) => [cell.column.name, cell.text]);
  // A cell that was typed into while its row was new has what the row was given.
  const seen = cells.map(({ column, seen }) => [column.name, seen.value === undefined ? (row.values.get(column.name) ?? null) : seen.value]);
  return {
    address: row.address,
    values: Object.fromEntries(texts(false)),
    typed: Object.fromEntries(texts(true)),
    seen: Object.fromEntries(row.address ? seen : []),
  };
}
