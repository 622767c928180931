// A table's page: it puts the grid or the board, the toolbar and the row's panel together.

import { Board } from "./board.js";
import { counted, el, place } from "./dom.js";
import { Edits } from "./edits.js";
import { Layout } from "./layout.js";
import { Panel } from "./panel.js";
import { Rows } from "./rows.js";
import { post } from "./server.js";
import { Sheet } from "./sheet.js";
import { Toolbar } from "./toolbar.js";

const part = (name) => document.getElementById(`grid-${name}`);
const start = JSON.parse(part("start").textContent);
const store = new Rows(start);
const layout = new Layout(start);
const edits = new Edits(store, { status: part("status"), faults: part("faults") });
const panel = new Panel(part("panel"), { store, edits, onClose: () => body.focus() });
const toolbar = new Toolbar(part("toolbar"), { store, layout, mayDesign: Boolean(part("add")), onQuery });
const savedLayout = JSON.stringify(layout);
let body;

function build() {
  const hadFocus = part("body").contains(document.activeElement);
  const parts = { store, edits, layout, panel, actions: part("actions"), showMenu: (...given) => toolbar.showMenu(...given) };
  body?.destroy();
  body = new (store.board ? Board : Sheet)(part("body"), parts);
  if (hadFocus) body.focus();
}

function onQuery(query) {
  if (`${query}` === `${store.query}` && !store.start) return;
  const isRegrouped = ["board", "group"].some((name) => query.get(name) !== store.query.get(name));
  // A saved view with no query string is as it was saved.
  history.replaceState(null, "", `${location.pathname}${query.size ? `?${query}` : start.view ? "?all" : ""}`);
  store.load(query);
  if (isRegrouped) {
    store.totals = null;
    build();
  }
  describe();
}

/** The parts of the page that say which rows these are, and the links that carry that on. */
function describe() {
  const { query, rows, totals, after } = store;
  const shown = rows.filter((row) => row.values.size).length;
  const isPart = (after || store.start) && !store.board;
  part("count").replaceChildren(totals ? `${isPart ? `${shown.toLocaleString("en-US")} of ` : ""}${counted(totals.overall.count, "row")}` : "");
  if (store.start) part("count").append(" · ", el("a", { href: `?${query}` }, "First rows"));
  if (after && !store.canLoadMore) part("count").append(" · ", el("a", { href: `?${query}&${new URLSearchParams({ after })}` }, "Next rows"));
  const problem = store.problem || store.noTotals;
  if (part("problem").textContent !== problem) Object.assign(part("problem"), { textContent: problem, hidden: !problem });
  const columns = new URLSearchParams([...layout.order.map((name) => ["order", name]), ...layout.hidden.map((name) => ["hidden", name])]);
  for (const link of document.querySelectorAll("[data-of-rows]")) {
    const { ofRows, carries } = link.dataset;
    const added = { rows: new URLSearchParams({ rows: query }), columns: `${query}&${columns}` }[carries] ?? query;
    link.setAttribute(link.matches("form") ? "action" : "href", `${ofRows}${ofRows.includes("?") ? "&" : "?"}${added}`);
  }
  if (start.view) part("unsaved").hidden = settingsOf(query) === settingsOf(start.view.query) && JSON.stringify(layout) === savedLayout;
}

function settingsOf(query) {
  const pairs = [...new URLSearchParams(query)];
  const settings = pairs.filter(([name]) => ["sort", "group", "board"].includes(name)).map(([name, value]) => [name, value.replace(/(^|,)\+/g, "$1")]);
  return JSON.stringify([pairs.filter(([name]) => name.includes(":")), settings.sort()]);
}

async function saveView(event) {
  event.preventDefault();
  const { target: form, submitter } = event;
  const own = submitter.value === "replace" ? { number: start.view.number, revision: start.view.revision } : {};
  const view = { table: start.name, title: form.elements.title.value, is_shared: Boolean(form.elements.shared?.checked), query: `${store.query}`, layout };
  if (form.inert) return;
  form.inert = true;
  try {
    location.assign((await post(form.action, { ...view, ...own })).url);
  } catch (refusal) {
    form.inert = false;
    form.querySelector("[role=alert]").textContent = refusal.message;
  }
}

store.addEventListener("change", describe);
layout.addEventListener("change", describe);
store.addEventListener("columns", build);
layout.addEventListener("rearrange", () => setTimeout(build));
part("save").addEventListener("submit", saveView);
part("add")?.addEventListener("click", (event) => {
  event.preventDefault();
  if (!body.startNewRow()) panel.openNew();
});
for (const opener of document.querySelectorAll("[popovertarget]")) {
  opener.popoverTargetElement.addEventListener("toggle", ({ target }) => place(target, opener));
}
build();
describe();
