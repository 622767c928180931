// The search, and the menus for filters, order, groups and columns. They edit the page's query string.

import { button, el, place, select } from "./dom.js";
import { pickLinkIn } from "./picker.js";
import { plain } from "./values.js";

const SEARCH_AFTER_MS = 300;
const EMPTY = [["empty", "is empty"], ["filled", "is not empty"]];
const SAME = [["is", "is"], ["not", "is not"]];
const WORDS = [["contains", "contains"], ["lacks", "does not contain"], ...SAME];
const AMOUNTS = [...SAME, ["above", "is above"], ["from", "is at least"], ["below", "is below"], ["to", "is at most"]];
const DAYS = [["from", "is on or after"], ["to", "is on or before"], ["above", "is after"], ["below", "is before"]];
const TESTS = { number: AMOUNTS, money: AMOUNTS, date: [...DAYS, ...SAME], moment: DAYS, choice: SAME, yes_no: SAME };
const testsOf = (column) => [...(column.is_masked ? SAME : (TESTS[column.kind] ?? WORDS)), ...EMPTY];

export class Toolbar {
  constructor(root, { store, layout, mayDesign, onQuery }) {
    Object.assign(this, { root, store, layout, mayDesign, onQuery });
    const { query } = store;
    this.filters = [...query].filter(([name]) => name.includes(":")).map(readFilter);
    this.sort = readSort(query.get("sort") ?? "");
    this.settings = Object.fromEntries(["q", "group", "board"].map((name) => [name, query.get(name) ?? ""]));
    this.menu = root.querySelector("#grid-menu");
    const search = root.querySelector("[name=q]");
    search.value = this.settings.q;
    search.addEventListener("input", () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.#apply({ q: search.value.trim() }), SEARCH_AFTER_MS);
    });
    for (const opener of root.querySelectorAll("[data-menu]")) {
      opener.addEventListener("click", () => this.#open(opener, () => this[opener.dataset.menu]()));
    }
    this.#count();
  }

  #apply(settings = {}) {
    Object.assign(this.settings, settings);
    const pairs = [...writeFilters(this.filters), ...Object.entries({ ...this.settings, sort: writeSort(this.sort) })];
    this.onQuery(new URLSearchParams(pairs.filter(([, value]) => value)));
    this.#count();
  }

  #count() {
    const counts = { filterMenu: writeFilters(this.filters).length, sortMenu: this.sort.length, groupMenu: Number(Boolean(this.settings.group || this.settings.board)) };
    for (const opener of this.root.querySelectorAll("[data-menu]")) opener.dataset.count = counts[opener.dataset.menu] || "";
  }

  #open(anchor, draw) {
    // The controls are drawn anew after each choice, and the focus stays in its place among them.
    this.redraw = () => {
      const controls = () => [...this.menu.querySelectorAll("a, button, input, select")];
      const at = Math.max(0, controls().indexOf(document.activeElement));
      this.menu.replaceChildren(...draw().filter(Boolean));
      place(this.menu, anchor);
      (controls()[at] ?? controls().at(-1))?.focus();
    };
    if (!this.menu.matches(":popover-open")) this.menu.showPopover();
    this.redraw();
  }

  /** A listener that makes a change, reloads the rows, and draws the menu again. */
  #then(change) {
    return (value) => {
      change(value);
      this.#apply();
      this.redraw();
    };
  }

  #columnOptions(wanted = () => true, chosen = "") {
    const options = this.store.columns.filter(wanted).map(({ name, heading }) => [name, heading]);
    return chosen && !options.some(([name]) => name === chosen) ? [[chosen, chosen], ...options] : options;
  }

  filterMenu() {
    const add = this.#then(() => this.filters.push(newFilter(this.store.columns.find((column) => !column.is_automatic) ?? this.store.columns[0])));
    const hint = this.filters.some((filter) => filter.isAlternative) && el("p", { class: "bh-help" }, "Lines that “or” joins count as one.");
    return [...this.filters.map((filter, at) => this.#filterLine(filter, at)), hint, el("p", {}, button("Add a filter", add))];
  }

  #filterLine(filter, at) {
    const column = this.store.column(filter.column) ?? { kind: "other" };
    const tests = testsOf(column);
    if (!tests.some(([test]) => test === filter.test)) tests.push([filter.test, filter.test]);
    const joint = select("And or or", [["", "and"], ["or", "or"]], filter.isAlternative ? "or" : "", this.#then((value) => (filter.isAlternative = Boolean(value))));
    return el(
      "div",
      { class: at && filter.isAlternative ? "line alternative" : "line", role: "group", "aria-label": `Filter ${at + 1}` },
      at ? joint : el("span", {}, "Where"),
      select("Column", this.#columnOptions(undefined, filter.column), filter.column, this.#then((name) => Object.assign(filter, newFilter(this.store.column(name)), { isAlternative: filter.isAlternative }))),
      select("Test", tests, filter.test, this.#then((test) => Object.assign(filter, { test }, column.kind === "link" && { value: "" }))),
      !EMPTY.some(([test]) => test === filter.test) && this.#valueBox(filter, column),
      button("×", this.#then(() => this.filters.splice(at, 1)), { "aria-label": "Remove this filter" }),
    );
  }

  #valueBox(filter, column) {
    const set = (value) => {
      filter.value = value;
      this.#apply();
    };
    const values = column.kind === "yes_no" ? ["t", "f"] : (column.choices ?? []);
    if (values.length) return select("Value", [["", ""], ...values.map((value) => [value, plain(column, value)])], filter.value, set);
    const isDay = ["date", "moment"].includes(column.kind) && filter.value.length <= 10;
    const input = el("input", { type: isDay ? "date" : "text", "aria-label": "Value", value: filter.value });
    if (column.kind !== "link" || !SAME.some(([test]) => test === filter.test)) {
      input.addEventListener("input", () => {
        clearTimeout(this.timer);
        filter.value = input.value.trim();
        this.timer = setTimeout(() => this.#apply(), SEARCH_AFTER_MS);
      });
      return input;
    }
    const linked = this.store.rows.find((row) => row.values.get(column.name) === filter.value);
    input.value = plain(column, filter.value || null, linked?.names.get(column.name));
    const box = el("span", {}, input);
    pickLinkIn(input, `${this.store.url}grid/choices/?${new URLSearchParams({ column: column.name })}`, set);
    return box;
  }

  sortMenu() {
    const isFree = (column) => !column.is_masked && !this.sort.some((key) => key.column === column.name);
    const lines = this.sort.map((key, at) =>
      el(
        "div",
        { class: "line", role: "group", "aria-label": `Order ${at + 1}` },
        el("span", {}, at ? "Then by" : "Sort by"),
        select("Column", this.#columnOptions(isFree, key.column).map(([name, heading]) => [name, this.store.column(name)?.heading ?? heading]), key.column, this.#then((name) => (key.column = name))),
        select("Direction", [["", "ascending"], ["down", "descending"]], key.isDescending ? "down" : "", this.#then((value) => (key.isDescending = Boolean(value)))),
        button("×", this.#then(() => this.sort.splice(at, 1)), { "aria-label": "Remove this order" }),
      ),
    );
    return [...lines, select("Add a column to sort by", [["", "Add a column…"], ...this.#columnOptions(isFree)], "", this.#then((column) => this.sort.push({ column })))];
  }

  groupMenu() {
    const { group, board } = this.settings;
    const choose = (label, name, chosen, wanted) => {
      const options = [["", "(none)"], ...this.#columnOptions((column) => !column.is_masked && wanted(column), chosen)];
      return el("label", { class: "line" }, label, select(label, options, chosen, this.#then((value) => Object.assign(this.settings, { group: "", board: "", [name]: value }))));
    };
    return [choose("Group the rows by", "group", group, () => true), choose("Or show a board by", "board", board, ({ kind }) => ["choice", "yes_no", "link", "text"].includes(kind))];
  }

  columnsMenu() {
    const { layout } = this;
    const columns = layout.ordered(this.store.columns);
    const move = (from, to) => () => {
      layout.reorder(columns.with(from, columns[to]).with(to, columns[from]).map(({ name }) => name));
      this.redraw();
    };
    const lines = columns.map(({ name, heading }, at) =>
      el(
        "div",
        { class: "line" },
        el("label", { class: "grows" }, el("input", { type: "checkbox", checked: !layout.hidden.includes(name), onchange: ({ target }) => layout.hide(name, !target.checked) }), ` ${heading}`),
        button("↑", move(at, at - 1), { "aria-label": `Move ${heading} left`, disabled: !at }),
        button("↓", move(at, at + 1), { "aria-label": `Move ${heading} right`, disabled: at === columns.length - 1 }),
      ),
    );
    const counts = [0, 1, 2, 3, 4, 5].map((count) => [`${count}`, count ? `the first ${count}` : "none"]);
    const freeze = select("Freeze", counts, `${layout.frozen}`, (count) => layout.set({ frozen: Number(count) }));
    return [...lines, el("label", { class: "line" }, "Freeze", freeze), this.mayDesign && el("a", { href: `${this.store.url}column/new/` }, "Add a column…")];
  }

  /** What a column's heading offers. */
  showMenu(column, anchor) {
    const { layout, store } = this;
    const at = layout.shown(store.columns).findIndex(({ name }) => name === column.name) + 1;
    const item = (text, act) => button(text, () => (this.menu.hidePopover(), act()), { class: "item" });
    const sortBy = (isDescending) => () => ((this.sort = [{ column: column.name, isDescending }]), this.#apply());
    const filter = () => {
      this.filters.push(newFilter(column));
      this.root.querySelector("[data-menu=filterMenu]").click();
      [...this.menu.querySelectorAll("[aria-label=Value]")].at(-1).focus();
    };
    this.#open(anchor, () => [
      column.description && el("p", { class: "bh-help" }, column.description),
      !column.is_masked && item("Sort ascending", sortBy(false)),
      !column.is_masked && item("Sort descending", sortBy(true)),
      item("Filter…", filter),
      !column.is_masked && item("Group by this", () => this.#apply({ group: column.name, board: "" })),
      item(layout.frozen === at ? "Unfreeze" : "Freeze up to here", () => layout.set({ frozen: layout.frozen === at ? 0 : at })),
      item("Hide", () => layout.hide(column.name, true)),
      column.target && el("a", { class: "item", href: column.target }, "Open the linked table"),
      this.mayDesign && el("a", { class: "item", href: `${store.url}column/?${new URLSearchParams({ name: column.name })}` }, "Change the column…"),
    ]);
  }
}

function newFilter(column) {
  return { column: column.name, test: testsOf(column)[0][0], value: "", isAlternative: false };
}

function readFilter([parameter, value]) {
  const [, or, test, column] = /^(or:)?([^:]*):(.*)$/s.exec(parameter);
  const isFilled = test === "empty" && ["no", "false"].includes(value);
  return { column, test: isFilled ? "filled" : test, value: test === "empty" ? "" : value, isAlternative: Boolean(or) };
}

/** Those that are complete. If the first of some alternatives is not, the next takes its place. */
function writeFilters(filters) {
  let isFirst = true;
  return filters.flatMap(({ column, test, value, isAlternative }) => {
    const [name, text] = { empty: ["empty", "yes"], filled: ["empty", "no"] }[test] ?? [test, value];
    isFirst ||= !isAlternative;
    if (!text) return [];
    const parameter = `${isFirst ? "" : "or:"}${name}:${column}`;
    isFirst = false;
    return [[parameter, text]];
  });
}

function readSort(text) {
  return [...text.matchAll(/"((?:[^"]|"")*)"|[^,]+/g)].map(([bare, quoted]) => {
    const key = quoted?.replaceAll('""', '"') ?? bare;
    return { column: key.replace(/^[-+]/, ""), isDescending: key.startsWith("-") };
  });
}

function writeSort(keys) {
  const texts = keys.map(({ column, isDescending }) => (isDescending ? "-" : /^[-+]/.test(column) ? "+" : "") + column);
  return texts.map((text) => (/[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text)).join(",");
}
