// The rows that are loaded, kept in step with the table. It fires "change" and "columns".

import { get, post } from "./server.js";

/** apps.tables.rows.grid.MAX_ROWS */
export const MAX_ROWS = 5000;
const PAGE_ROWS = 100, MORE_ROWS = 500, LANE_ROWS = 50, MAX_LANES = 30, POLL_MS = 2000;

let lastId = 0;

export class Row {
  id = ++lastId;
  /** Null until a new row has been saved, and in a view. */
  address = null;
  values = new Map();
  names = new Map();
  /** By column, the cells that are not saved yet, and why. The row's own fault has no column. */
  pending = new Map();
  faults = new Map();
  /** It was edited here, and so stays in sight even if it no longer matches. */
  isOwn = false;
  isBeingEdited = false;

  constructor(url) {
    this.url = url;
  }

  take({ address, values, names }, columns) {
    this.address = address;
    this.values = new Map(columns.map((column, at) => [column.name, values[at]]));
    this.names = new Map(Object.entries(names));
    return this;
  }

  get isHeld() {
    return this.pending.size > 0 || this.isBeingEdited;
  }
}

export class Rows extends EventTarget {
  rows = [];
  totals = null;
  /** Why the rows, and why their totals, could not be read. */
  problem = "";
  noTotals = "";
  #queue = Promise.resolve();
  #waiting = 0;
  #laneRows = LANE_ROWS;
  #timer;

  constructor(start) {
    super();
    this.url = start.url;
    this.query = new URLSearchParams(start.query);
    this.start = this.query.get("after") ?? "";
    this.query.delete("after");
    this.problem = start.problem ?? "";
    this.#merge(start);
    this.inTurn(() => (this.board ? this.#refresh() : this.#total()));
    this.pollIn(POLL_MS);
    document.addEventListener("visibilitychange", () => this.pollIn(0));
  }

  get board() {
    return this.query.get("board");
  }

  get group() {
    return this.board ?? this.query.get("group");
  }

  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** One request at a time, so that an answer is never older than the one before it. */
  inTurn(work) {
    this.#waiting++;
    const done = this.#queue.then(work).finally(() => {
      this.#waiting--;
      this.changed();
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  load(query) {
    this.query = query;
    this.start = "";
    return this.inTurn(() => this.query === query && this.#refresh({ anew: true }));
  }

  refresh() {
    return this.inTurn(() => this.#refresh());
  }

  get canLoadMore() {
    return Boolean(this.after) && this.rows.length < MAX_ROWS;
  }

  loadMore() {
    const { after } = this;
    this.#laneRows += LANE_ROWS;
    return this.inTurn(async () => {
      if (this.board) return this.#refresh();
      if (after !== this.after || !this.canLoadMore) return;
      const limit = Math.min(MORE_ROWS, MAX_ROWS - this.rows.length);
      const page = await this.#page({ limit, after }).catch(() => null);
      // A cursor ends with its order, and rows with other columns cannot join these.
      if (!page || JSON.stringify(page.columns) !== JSON.stringify(this.columns)) return this.#refresh();
      const known = new Set(this.rows.map((row) => row.address));
      const added = page.rows.filter(({ address }) => !address || !known.has(address));
      const lastRead = this.rows.findLastIndex((row) => !row.isBeyond && row.values.size);
      this.rows.splice(lastRead + 1, 0, ...added.map((line) => new Row(this.url).take(line, this.columns)));
      this.after = page.after;
    });
  }

  /** Read these rows again. Call it in turn. */
  async reread(rows) {
    const page = await post(`${this.url}grid/rows/`, { limit: 1, also: rows.map((row) => row.address).slice(0, MAX_ROWS) });
    const lines = new Map([...page.rows, ...(page.also ?? [])].map((line) => [line.address, line]));
    for (const row of rows) if (lines.has(row.address)) row.take(lines.get(row.address), page.columns);
  }

  pollIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), milliseconds);
  }

  async #poll() {
    if (!document.hidden && !this.#waiting) {
      try {
        const { version } = await get(`${this.url}grid/version/`);
        if (version !== this.version || this.isCutOff) await this.refresh();
        this.isCutOff = false;
      } catch (refusal) {
        this.isCutOff = true;
        this.problem = `These rows may be out of date. ${refusal.message}`;
        this.changed();
      }
      this.version ??= "";
    }
    this.pollIn(this.problem ? 5 * POLL_MS : POLL_MS);
  }

  #page(wanted, query = this.query) {
    return post(`${this.url}grid/rows/`, { query: `${query}`, ...wanted });
  }

  async #refresh({ anew = false } = {}) {
    const { query } = this;
    try {
      const own = anew ? [] : this.rows.filter((row) => row.isOwn && row.address).slice(-MAX_ROWS);
      const limit = anew ? PAGE_ROWS : Math.min(MAX_ROWS, Math.max(1, this.rows.length + (this.after ? 0 : PAGE_ROWS)));
      const page = await (this.board ? this.#lanes() : this.#page({ limit, after: this.start, also: own.map((row) => row.address) }));
      if (query !== this.query) return;
      this.problem = "";
      this.#merge(page, anew);
      if (!this.board) {
        this.changed();
        await this.#total();
      }
    } catch (refusal) {
      this.problem = refusal.message;
      if (anew) [this.rows, this.after, this.totals] = [this.rows.filter((row) => row.isHeld), null, null];
    }
  }

  async #total() {
    const { query } = this;
    try {
      const totals = await post(`${this.url}grid/totals/`, { query: `${query}`, group: this.group ?? "" });
      if (query === this.query) [this.totals, this.noTotals] = [totals, ""];
    } catch (refusal) {
      [this.totals, this.noTotals] = [null, refusal.message];
    }
  }

  /** The first cards of each of a board's lanes, as one page. */
  async #lanes() {
    const whole = await this.#page({ limit: 1 });
    await this.#total();
    if (!this.totals) throw new Error(this.noTotals);
    const values = new Set(this.totals.groups.map(({ value }) => value || null));
    if (values.size > MAX_LANES) throw new Error(`A board has at most ${MAX_LANES} lanes. Choose a column with fewer values, or filter first.`);
    const rows = [];
    for (const value of values) {
      const lane = new URLSearchParams(this.query);
      lane.append(`${value ? "is" : "empty"}:${this.board}`, value ?? "yes");
      rows.push(...(await this.#page({ limit: Math.min(this.#laneRows, MAX_ROWS) }, lane)).rows);
    }
    return { ...whole, rows, after: null };
  }

  /** Rows stay where they are, so that nothing moves under someone's cursor. New ones go in their order. */
  #merge(page, anew = false) {
    const hasNewColumns = JSON.stringify(page.columns) !== JSON.stringify(this.columns);
    Object.assign(this, { columns: page.columns, names: page.names, after: page.after, version: page.version });
    const lines = [...page.rows, ...(page.also ?? [])];
    const known = new Map(this.rows.filter((row) => row.address).map((row) => [row.address, row]));
    if (!page.key.length && !anew) followMoves(known, lines, this.columns);
    const old = new Set(anew ? [] : this.rows);
    const read = new Set();
    const following = new Map([[null, []]]);
    let last = null;
    for (const [at, line] of lines.entries()) {
      const row = (known.get(line.address) ?? new Row(this.url)).take(line, this.columns);
      row.isBeyond = at >= page.rows.length;
      row.isOwn &&= !anew;
      read.add(row);
      if (old.has(row)) following.set((last = row), []);
      else following.get(last).push(row);
    }
    const kept = this.rows.filter((row) => (old.has(row) && read.has(row)) || (row.isHeld && !read.has(row)));
    this.rows = [...following.get(null), ...kept.flatMap((row) => [row, ...(following.get(row) ?? [])])];
    if (hasNewColumns) this.dispatchEvent(new Event("columns"));
  }
}

/** With no key, a row that was changed has a new address. It is taken for the most similar that has gone. */
function followMoves(known, lines, columns) {
  const present = new Set(lines.map((line) => line.address));
  const gone = new Set([...known.values()].filter((row) => !present.has(row.address) && !row.isHeld));
  const arrived = lines.filter((line) => line.address && !known.has(line.address));
  if (gone.size * arrived.length > 250_000) return;
  for (const line of arrived) {
    const likeness = (row) => columns.filter(({ name }, at) => row.values.get(name) === line.values[at]).length;
    const [best] = [...gone].sort((one, other) => likeness(other) - likeness(one));
    if (best && (likeness(best) >= Math.floor(columns.length / 2))) {
      gone.delete(best);
      known.set(line.address, best);
    }
  }
}
