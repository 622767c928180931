// The grid. Tabulator draws it, and moves, resizes and freezes its columns.
//
// The selection is our own: Tabulator's does not go with frozen columns, and ends at each refresh.

import { Tabulator } from "../vendor/tabulator.js";
import { button, counted, el } from "./dom.js";
import { Editor } from "./editor.js";
import { EvenRows, ROW_HEIGHT } from "./renderer.js";
import { MAX_ROWS, Row } from "./rows.js";
import { isCut, isNumber, plain, readBlock, render, shown, shownTotal, writeBlock } from "./values.js";

const WIDTHS = { number: 110, money: 130, date: 120, yes_no: 100, choice: 150 };
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], PageUp: [-15, 0], PageDown: [15, 0] };

export class Sheet {
  /** The ends of the selection, each a row and a column's name. */
  #cursor = null;
  #anchor = null;
  #cells = new WeakMap();
  #stop = new AbortController();
  /** The column in which a run of Tabs began, to which Enter goes back. */
  #home = null;

  constructor(parent, { store, edits, layout, panel, actions, showMenu }) {
    Object.assign(this, { store, edits, layout, panel, actions, showMenu, parent });
    this.columns = layout.shown(store.columns);
    this.blank = store.columns.some((column) => column.is_editable) ? new Row(store.url) : null;
    this.element = parent.appendChild(el("div", { tabindex: 0, "aria-label": "Rows", "aria-multiselectable": "true", "aria-describedby": "grid-keys" }));
    this.table = new Tabulator(this.element, {
      columns: [this.#numbers(), ...this.columns.map((column, at) => this.#define(column, at))],
      data: this.#lines(),
      height: "100%",
      rowHeight: ROW_HEIGHT,
      renderVertical: EvenRows,
      movableColumns: true,
      rowFormatter: (row) => row.getElement().classList.toggle("group", Boolean(row.getData().group)),
    });
    this.ready = new Promise((resolve) => this.table.on("tableBuilt", resolve)).then(() => this.#listen());
  }

  destroy() {
    this.#stop.abort();
    this.editor?.input.blur();
    this.actions.replaceChildren();
    this.element.remove();
    this.ready.then(() => this.table.destroy());
  }

  // Drawing

  #numbers() {
    const formatter = (cell) => {
      const { row, number } = cell.getData();
      cell.getElement().setAttribute("role", "rowheader");
      cell.getElement().classList.toggle("bad", Boolean(row?.faults.size));
      if (!row) return el("span", { class: "sr-only" }, "Group");
      if (!row.address) return row === this.blank ? el("span", { "aria-label": "New row", role: "img" }, "+") : `${number}`;
      return button(`${number}`, () => this.panel.open(row), { class: "open-row", tabindex: -1, "aria-label": `Open row ${number}`, title: "Open this row" });
    };
    return { titleFormatter: () => el("span", { class: "sr-only" }, "Row"), title: "Row", formatter, width: 56, frozen: true, resizable: false, cssClass: "numbers" };
  }

  #define(column, at) {
    const heading = el("button", { type: "button", tabindex: -1, title: column.description || null, onclick: () => this.showMenu(column, heading) }, column.heading);
    const total = ({ sums }) => (Object.hasOwn(sums, column.name) ? shownTotal(column, sums[column.name]) : "");
    return {
      field: `c${at}`,
      title: "-",
      titleFormatter: () => heading,
      width: this.layout.widths[column.name] ?? (column.is_automatic ? 80 : (WIDTHS[column.kind] ?? 200)),
      frozen: at < this.layout.frozen && innerWidth > 640,
      cssClass: isNumber(column) ? "number" : "",
      formatter: (cell) => {
        const { row, group } = cell.getData();
        const element = cell.getElement();
        if (group) return el("span", {}, at ? total(group) : this.#groupTitle(group));
        const fault = row.faults.get(column.name);
        this.#cells.set(element, { row, name: column.name });
        element.id = `cell-${row.id}-${at}`;
        element.classList.toggle("pending", row.pending.has(column.name));
        if (fault) Object.assign(element, { title: fault, ariaInvalid: "true" });
        if (!column.is_editable) element.ariaReadOnly = "true";
        return render(column, row);
      },
      bottomCalc: () => "",
      bottomCalcFormatter: () => el("span", {}, this.store.totals ? total(this.store.totals.overall) : ""),
    };
  }

  #groupTitle({ value, name, count }) {
    const title = shown(this.store.column(this.store.group), value, name) || "(empty)";
    return count ? `${title} · ${counted(count, "row")}` : title;
  }

  /** The rows in their groups. A group whose rows are not loaded yet still shows its totals. */
  #lines() {
    const { rows, totals, group } = this.store;
    let lines = rows;
    if (group && totals && this.store.column(group)) {
      const members = Map.groupBy(rows.filter((row) => row.values.size), (row) => row.values.get(group));
      const groups = new Map(totals.groups.map((each) => [each.value, each]));
      for (const [value, [row]] of members) if (!groups.has(value)) groups.set(value, { value, name: row.names.get(group), sums: {} });
      lines = [...groups].flatMap(([value, each]) => [each, ...(members.get(value) ?? [])]);
      lines.push(...rows.filter((row) => !row.values.size));
    }
    if (this.blank && !this.store.canLoadMore) lines = [...lines, this.blank];
    this.lines = lines;
    this.rows = lines.filter((line) => line instanceof Row);
    this.places = new Map(this.rows.map((row, at) => [row, at]));
    return lines.map((line, at) => (line instanceof Row ? { id: line.id, row: line, number: this.places.get(line) + 1 } : { id: `group-${at}`, group: line }));
  }

  async #redraw() {
    const was = this.#cursor && this.places.get(this.#cursor.row);
    const data = this.#lines();
    if (this.#cursor && ![this.#cursor, this.#anchor].every(({ row }) => this.places.has(row))) {
      const row = this.places.has(this.#cursor.row) ? this.#cursor.row : this.rows[Math.min(was, this.rows.length - 1)];
      this.#cursor = this.#anchor = row ? { ...this.#cursor, row } : null;
    }
    const { scrollTop, scrollLeft } = this.holder;
    const hadFocus = this.element.contains(document.activeElement);
    await this.table.replaceData(data);
    Object.assign(this.holder, { scrollTop, scrollLeft });
    if (hadFocus) this.focus();
    this.#paint();
  }

  #paint() {
    const { top, bottom, left, right } = this.#range();
    const places = new Map(this.columns.map(({ name }, at) => [name, at]));
    this.element.removeAttribute("aria-activedescendant");
    for (const element of this.holder.querySelectorAll(".tabulator-cell")) {
      const cell = this.#cells.get(element);
      if (!cell) continue;
      const [down, across] = [this.places.get(cell.row), places.get(cell.name)];
      const isCursor = cell.row === this.#cursor?.row && cell.name === this.#cursor.name;
      element.ariaSelected = `${down >= top && down <= bottom && across >= left && across <= right}`;
      element.classList.toggle("cursor", isCursor);
      if (isCursor) this.element.setAttribute("aria-activedescendant", element.id);
    }
    this.editor?.cover(this.holder.querySelector(".cursor"));
    this.#offerActions();
  }

  #offerActions() {
    const { rows } = this.#selected();
    const fault = this.#cursor && (this.#cursor.row.faults.get(this.#cursor.name) ?? this.#cursor.row.faults.get(""));
    const saved = this.blank ? rows.filter((row) => row.address).length : 0;
    // A button that is replaced between the press and the release gets no click.
    if (this.offered === (this.offered = `${fault} ${saved}`)) return;
    const offers = [
      fault && el("span", { class: "bh-error" }, fault),
      saved > 1 && button("Fill down", () => this.#fillDown(), { title: "Ctrl+D" }),
      saved > 0 && button(`Delete ${counted(saved, "row")}`, () => this.#deleteRows(), { class: "bh-button small danger" }),
    ];
    this.actions.replaceChildren(...offers.filter(Boolean));
  }

  // The selection

  focus() {
    this.element.focus({ preventScroll: true });
  }

  #position({ row, name }) {
    return [this.places.get(row), this.columns.findIndex((column) => column.name === name)];
  }

  #range() {
    if (!this.#cursor) return { top: 0, bottom: -1, left: 0, right: -1 };
    const [[down, across], [from, start]] = [this.#cursor, this.#anchor].map((end) => this.#position(end));
    return { top: Math.min(down, from), bottom: Math.max(down, from), left: Math.min(across, start), right: Math.max(across, start) };
  }

  #selected() {
    const { top, bottom, left, right } = this.#range();
    return { rows: this.rows.slice(top, bottom + 1), columns: this.columns.slice(left, right + 1) };
  }

  #select(down, across, { extend = false } = {}) {
    const within = (list, at) => list[Math.max(0, Math.min(list.length - 1, at))];
    const [row, column] = [within(this.rows, down), within(this.columns, across)];
    if (!row || !column) return;
    this.#cursor = { row, name: column.name };
    if (!extend || !this.#anchor) this.#anchor = this.#cursor;
    this.#reveal();
    this.#paint();
  }

  #reveal() {
    const { holder } = this;
    const top = this.lines.indexOf(this.#cursor.row) * ROW_HEIGHT;
    holder.scrollTop = Math.min(top, Math.max(holder.scrollTop, top + ROW_HEIGHT - holder.clientHeight));
    const headers = this.table.getColumns();
    const at = this.#position(this.#cursor)[1] + 1;
    const span = (some) => some.reduce((sum, header) => sum + header.getWidth(), 0);
    if (headers[at].getDefinition().frozen) return;
    const [left, frozen] = [span(headers.slice(0, at)), span(headers.filter((header) => header.getDefinition().frozen))];
    holder.scrollLeft = Math.min(left - frozen, Math.max(holder.scrollLeft, left + headers[at].getWidth() - holder.clientWidth));
  }

  /** To the empty row at the bottom. False if the bottom is too far away. */
  startNewRow() {
    if (!this.places.has(this.blank)) return false;
    this.focus();
    this.#select(Infinity, this.columns.findIndex((column) => column.is_editable && !column.is_automatic));
    return true;
  }

  // Events

  #listen() {
    const { signal } = this.#stop;
    if (signal.aborted) return;
    this.holder = this.element.querySelector(".tabulator-tableholder");
    this.holder.removeAttribute("tabindex");
    this.element.removeAttribute("aria-owns");
    const on = (target, type, listener) => target.addEventListener(type, (event) => listener.call(this, event), { signal });
    on(this.store, "change", this.#redraw);
    on(this.element, "keydown", this.#onKey);
    on(this.element, "focus", () => this.#cursor || this.isPointing || this.#select(0, 0));
    on(this.holder, "mousedown", this.#onPress);
    on(this.holder, "mouseover", (event) => event.buttons === 1 && this.isPointing && this.#pointAt(event, true));
    on(this.holder, "click", this.#onClick);
    on(document, "mouseup", () => (this.isPointing = false));
    on(document, "copy", this.#onCopy);
    on(document, "paste", this.#onPaste);
    on(this.holder, "scroll", () => requestAnimationFrame(() => this.#onScroll()));
    this.table.on("renderComplete", () => this.#paint());
    this.table.on("columnResized", (header) => this.layout.resize(this.#columnOf(header).name, Math.round(header.getWidth())));
    this.table.on("columnMoved", (_, headers) => this.layout.reorder(headers.filter((each) => each.getField()).map((each) => this.#columnOf(each).name)));
    this.#redraw();
  }

  #columnOf(header) {
    return this.columns[header.getField().slice(1)];
  }

  #onScroll() {
    this.#paint();
    const lastLoaded = this.lines.indexOf(this.store.rows.findLast((row) => !row.isOwn)) * ROW_HEIGHT;
    if (this.store.canLoadMore && !this.isLoading && lastLoaded < this.holder.scrollTop + 2 * this.holder.clientHeight) {
      this.isLoading = true;
      this.store.loadMore().finally(() => (this.isLoading = false));
    }
  }

  #pointAt({ target }, extend) {
    const cell = this.#cells.get(target.closest(".tabulator-cell"));
    if (cell) this.#select(...this.#position(cell), { extend });
    return cell;
  }

  #onPress(event) {
    if (event.button || !this.#cells.has(event.target.closest(".tabulator-cell"))) return;
    event.preventDefault();
    this.wasOnCursor = !event.shiftKey && event.target.closest(".cursor") && !this.editor;
    this.isPointing = true;
    this.#home = null;
    this.#pointAt(event, event.shiftKey);
    this.focus();
  }

  /** A second click edits, so that a double click and a second tap both do. */
  #onClick({ target }) {
    if (this.wasOnCursor && target.closest(".cursor") && !target.closest("a")) this.#edit();
  }

  #onKey(event) {
    const { key, shiftKey } = event;
    const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
    if (!this.#cursor || event.target !== this.element) return;
    const [down, across] = this.#position(this.#cursor);
    const column = this.columns[across];
    const keys = {
      Enter: () => this.#edit(),
      F2: () => this.#edit(),
      " ": () => (column.kind === "yes_no" && !shiftKey ? this.#edit() : this.#open()),
      Delete: () => this.#write(() => ({ text: "", isTyped: true })),
      Backspace: () => keys.Delete(),
      Home: () => this.#select(isCommand ? 0 : down, 0, { extend: shiftKey }),
      End: () => this.#select(isCommand ? Infinity : down, Infinity, { extend: shiftKey }),
    };
    const commands = {
      a: () => (this.#select(Infinity, Infinity), this.#select(0, 0, { extend: true })),
      d: () => this.#fillDown(),
      Delete: () => this.#deleteRows(),
    };
    if (key === "Escape") {
      this.mayLeave = true;
      return this.#select(down, across);
    }
    if (key === "Tab" && (this.mayLeave || !this.#tab(shiftKey))) return void (this.mayLeave = false);
    if (key !== "Shift") this.mayLeave = false;
    if (key === "ArrowDown" && event.altKey) {
      this.showMenu(column, this.table.getColumns()[across + 1].getElement());
    } else if (ARROWS[key]) {
      const [rows, columns] = ARROWS[key].map((step) => (isCommand ? step * MAX_ROWS : step));
      this.#home = null;
      this.#select(down + rows, across + columns, { extend: shiftKey });
    } else if (isCommand && commands[key]) commands[key]();
    else if (keys[key]) keys[key]();
    else if (!isCommand && [...key].length === 1) this.#edit(key);
    else if (key !== "Tab") return;
    event.preventDefault();
  }

  /** False at either end of the row, where Tab leaves the grid. */
  #tab(isBack) {
    const [down, across] = this.#position(this.#cursor);
    if (!this.columns[across + (isBack ? -1 : 1)]) return false;
    this.#home ??= across;
    this.#select(down, across + (isBack ? -1 : 1));
    return true;
  }

  // Editing

  #open() {
    if (this.#cursor.row.address) this.panel.open(this.#cursor.row);
  }

  #edit(first) {
    const { row, name } = this.#cursor;
    const column = this.store.column(name);
    if (!column.is_editable) {
      const why = column.is_masked ? "is masked for you" : this.blank ? "is filled in by itself" : "can only be read here";
      return this.edits.say(`${column.heading} ${why}.`);
    }
    if (column.kind === "file" || isCut(row.values.get(name))) return row.address ? this.#open() : this.panel.openNew();
    if (column.kind === "yes_no") {
      const isYes = (row.pending.get(name)?.text ?? row.values.get(name)) === "t";
      const text = first ? { y: "t", t: "t", 1: "t", n: "f", f: "f", 0: "f" }[first.toLowerCase()] : isYes ? "f" : "t";
      return text && this.#save([{ row, column, text }]);
    }
    const seen = this.edits.seen(row, column);
    this.#select(...this.#position(this.#cursor));
    this.editor = new Editor(this.parent, row, column, first, (cell, event) => {
      this.editor = null;
      if (event || document.activeElement.closest(".cell-editor")) this.focus();
      if (cell) this.#save([{ ...cell, row, column, seen }]);
      if (event?.key === "Tab") this.#tab(event.shiftKey);
      if (event?.key === "Enter") {
        const [down, across] = this.#position(this.#cursor);
        this.#select(down + 1, this.#home ?? across);
        this.#home = null;
      }
    });
    this.#paint();
    this.editor.focus();
  }

  #save(cells, note) {
    const added = new Set(cells.map(({ row }) => row).filter((row) => row === this.blank || !this.places.has(row)));
    this.store.rows.push(...[...added].filter((row) => !this.store.rows.includes(row)));
    if (added.has(this.blank)) this.blank = new Row(this.store.url);
    if (cells.length) this.edits.save(cells, note);
  }

  /** `cellOf` gives what a selected row and column get. The empty row at the bottom gets nothing. */
  #write(cellOf, { rows, columns } = this.#selected()) {
    const editable = columns.filter((column) => column.is_editable);
    const kept = rows.filter((row) => row !== this.blank);
    this.#save(kept.flatMap((row) => editable.map((column) => ({ row, column, ...cellOf(column) }))));
  }

  /** From the top of the selection, or with one row, from the row above. */
  #fillDown() {
    const { rows, columns } = this.#selected();
    const source = rows.length > 1 ? rows.shift() : this.rows[this.places.get(rows[0]) - 1];
    if (!source || !this.#areWhole([source], columns)) return;
    this.#write(({ name }) => {
      const { text, isTyped, name: linked } = source.pending.get(name) ?? { text: source.values.get(name) ?? null, name: source.names.get(name) };
      return { text, isTyped, name: linked };
    }, { rows, columns });
    this.focus();
  }

  #deleteRows() {
    const rows = this.#selected().rows.filter((row) => row.address);
    if (this.blank && rows.length) this.edits.delete(rows).then(() => this.focus());
  }

  #areWhole(rows, columns) {
    const cut = columns.find(({ name }) => rows.some((row) => isCut(row.values.get(name))));
    if (cut) this.edits.say(`A value of ${cut.heading} is too long to copy here. Open its row.`);
    return !cut;
  }

  #onCopy(event) {
    const { rows, columns } = this.#selected();
    if (document.activeElement !== this.element || !this.#areWhole(rows, columns)) return;
    const text = (row, column) => {
      const pending = row.pending.get(column.name);
      if (pending) return pending.isTyped ? pending.text : plain(column, pending.text, pending.name);
      return plain(column, row.values.get(column.name), row.names.get(column.name));
    };
    const lines = rows.filter((row) => row !== this.blank).map((row) => columns.map((column) => text(row, column)));
    event.clipboardData.setData("text/plain", writeBlock(lines));
    event.preventDefault();
    this.edits.say(`Copied ${counted(lines.length, "row")}.`);
  }

  /** One value fills the selection. A block begins at its corner, and adds the rows that it needs. */
  async #onPaste(event) {
    if (document.activeElement !== this.element || !this.#cursor) return;
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    const block = readBlock(text);
    const { top, left } = this.#range();
    const width = block.reduce((most, line) => Math.max(most, line.length), 0);
    if (!text || !this.blank) return this.edits.say(text ? "These rows can only be read here." : "The clipboard holds no text.");
    if (left + width > this.columns.length) {
      return this.edits.say(`Nothing was pasted: the block has ${counted(width, "column")}, and the grid has ${this.columns.length - left} from here.`);
    }
    if (width === 1 && block.length === 1 && this.#anchor !== this.#cursor) return this.#write(() => ({ text: block[0][0], isTyped: true }));
    const first = this.rows[top];
    const targets = () => this.rows.slice(this.places.get(first), this.places.get(first) + block.length).filter((row) => row !== this.blank);
    for (let tries = MAX_ROWS / 500; tries && first !== this.blank && this.store.canLoadMore && targets().length < block.length; tries--) await this.store.loadMore();
    const rows = this.places.has(first) ? targets() : [];
    const isShort = rows.length < block.length && first !== this.blank && (this.store.after || !this.places.has(first));
    if (isShort || block.length > MAX_ROWS) return this.edits.say(`Nothing was pasted: the grid holds ${counted(MAX_ROWS, "row")} at a time. Import a file for more.`);
    while (rows.length < block.length) rows.push(rows.includes(this.blank) ? new Row(this.store.url) : this.blank);
    const cells = block.flatMap((line, down) => line.map((each, across) => ({ row: rows[down], column: this.columns[left + across], text: each, isTyped: true })));
    const skipped = this.columns.slice(left, left + width).filter((column) => !column.is_editable).map((column) => column.heading);
    const note = skipped.length ? `Left as they were, since they cannot be typed: ${skipped.join(", ")}.` : "";
    this.edits.say(note);
    this.#save(cells.filter(({ column }) => column.is_editable), note);
  }
}
