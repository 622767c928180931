// A board: a lane for each value of a column. Moving a card edits that cell.

import { button, counted, el, select } from "./dom.js";
import { render, shown } from "./values.js";

const FACTS_ON_A_CARD = 4;

export class Board {
  #stop = new AbortController();
  #dragged = null;

  constructor(parent, { store, edits, layout, panel }) {
    Object.assign(this, { store, edits, layout, panel });
    this.element = parent.appendChild(el("div", { class: "board", tabindex: 0, role: "group", "aria-label": "Board" }));
    store.addEventListener("change", () => this.#draw(), { signal: this.#stop.signal });
    this.#draw();
  }

  destroy() {
    this.#stop.abort();
    this.element.remove();
  }

  focus() {
    this.element.focus();
  }

  startNewRow() {
    return false;
  }

  /** By value. A choice has its lane even while no row has it. */
  #lanes() {
    const { column } = this;
    const fixed = column.kind === "yes_no" ? ["f", "t"] : column.choices;
    const lanes = new Map(fixed.map((value) => [value, { value, count: 0, sums: {} }]));
    for (const group of this.store.totals.groups) {
      const value = group.value || null;
      // Empty text and no value share a lane, whose sums are then not known.
      const twin = lanes.get(value)?.count;
      lanes.set(value, twin ? { value, count: twin + group.count, sums: {} } : { ...group, value });
    }
    for (const lane of lanes.values()) lane.title = shown(column, lane.value, lane.name) || "(empty)";
    return lanes;
  }

  #draw() {
    this.column = this.store.column(this.store.board);
    if (this.#dragged) return;
    if (!this.column || !this.store.totals) return this.element.replaceChildren();
    this.lanes = this.#lanes();
    const valueOf = (row) => (row.pending.has(this.column.name) ? row.pending.get(this.column.name).text : row.values.get(this.column.name)) || null;
    const cards = Map.groupBy(this.store.rows, valueOf);
    const focused = this.element.contains(document.activeElement) && document.activeElement.id;
    const scrolled = [...this.element.querySelectorAll("ul")].map((list) => list.scrollTop);
    this.element.replaceChildren(...[...this.lanes.values()].map((lane) => this.#lane(lane, cards.get(lane.value) ?? [])));
    this.element.querySelectorAll("ul").forEach((list, at) => (list.scrollTop = scrolled[at] ?? 0));
    if (focused) document.getElementById(focused)?.focus();
  }

  #lane(lane, rows) {
    const money = this.layout.shown(this.store.columns).find((column) => column.kind === "money" && Object.hasOwn(lane.sums, column.name));
    const totals = [counted(lane.count, "row"), money && shown(money, lane.sums[money.name])].filter(Boolean).join(" · ");
    const isShort = rows.length < lane.count && !this.store.rows.some((row) => row.pending.size);
    return el(
      "section",
      { class: "lane", "aria-label": lane.title, ondragover: (event) => this.#dragged && event.preventDefault(), ondrop: (event) => this.#drop(event, lane) },
      el("h2", {}, lane.title),
      el("p", { class: "bh-help" }, totals),
      el("ul", {}, rows.map((row) => this.#card(row, lane)), isShort && el("li", {}, button("Show more", () => this.store.loadMore()))),
    );
  }

  #card(row, lane) {
    const { names, columns } = this.store;
    const title = names.map((name) => row.values.get(name)).filter(Boolean).join(" ") || "(no name)";
    const isFact = (column) => column !== this.column && !names.includes(column.name) && !column.is_automatic && row.values.get(column.name);
    const facts = this.layout.shown(columns).filter(isFact).slice(0, FACTS_ON_A_CARD);
    const lanes = [...this.lanes.values()];
    const mover = this.column.is_editable && select(`Move ${title} to`, lanes.map(({ title }, at) => [`${at}`, title]), `${lanes.indexOf(lane)}`, (at) => this.#move(row, lanes[at]));
    if (mover) mover.id = `mover-${row.id}`;
    return el(
      "li",
      {
        class: row.faults.size ? "card bad" : "card",
        draggable: `${this.column.is_editable}`,
        ondragstart: (event) => {
          event.dataTransfer.setData("text/plain", title);
          this.#dragged = { row, seen: this.edits.seen(row, this.column) };
        },
        ondragend: () => this.#drop(),
      },
      row.address ? button(title, () => this.panel.open(row), { class: "title", id: `card-${row.id}` }) : el("p", { class: "title" }, title),
      el("dl", {}, facts.flatMap((column) => [el("dt", {}, column.heading), el("dd", {}, render(column, row))])),
      mover,
    );
  }

  #drop(event, lane) {
    const dragged = this.#dragged;
    this.#dragged = null;
    event?.preventDefault();
    if (dragged && lane) this.#move(dragged.row, lane, dragged.seen);
    else this.#draw();
  }

  #move(row, { value, name }, seen) {
    this.edits.save([{ row, column: this.column, text: value, name, seen }]);
  }
}
