// A value as it is shown, and a block of them as the clipboard has it.

import { el } from "./dom.js";

/** apps.tables.rows.grid.IN_A_PAGE */
const MOST_CHARACTERS = 1000;
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 20 });
const formats = new Map();

export const isCut = (value) => value?.length > MOST_CHARACTERS && [...value].length > MOST_CHARACTERS;
export const isNumber = (column) => ["number", "money"].includes(column.kind);

/** What is copied, and what an editor opens with. `name` is that of a linked row. */
export function plain(column, value, name) {
  if (value == null) return "";
  if (column.kind === "link") return name ?? `#${value}`;
  if (column.kind === "yes_no") return value === "t" ? "Yes" : "No";
  return column.kind === "file" ? value.slice(37) : value;
}

export function shown(column, value, name) {
  if (value == null || column.kind !== "money" || !/\d/.test(value)) return plain(column, value, name);
  const { currency } = column;
  if (!formats.has(currency)) {
    formats.set(currency, new Intl.NumberFormat("en-US", { style: "currency", currency, maximumFractionDigits: 20 }));
  }
  return formats.get(currency).format(value); // Given text, it keeps every digit.
}

export function shownTotal(column, value) {
  return column.kind === "money" || !/\d/.test(value) ? shown(column, value) : GROUPED.format(value);
}

export function render(column, row) {
  const pending = row.pending.get(column.name);
  const value = pending ? pending.text : row.values.get(column.name);
  const text = pending?.isTyped ? value : shown(column, value, pending ? pending.name : row.names.get(column.name));
  if (!text || pending?.isTyped) return el("span", {}, text);
  if (column.kind === "choice") return el("span", { class: `tag tone-${column.choices.indexOf(value) % 8}` }, text);
  if (column.kind === "file") {
    const href = `${row.url}row/file/?${new URLSearchParams({ key: row.address, column: column.name })}`;
    return el("a", { href, tabindex: -1 }, text);
  }
  const look = column.is_masked ? "null" : { link: "tag", yes_no: value === "t" ? "yes" : "no" }[column.kind];
  return el("span", { class: look }, text);
}

/** Spreadsheets quote a cell that holds a tab, a line break or a quote. */
export function writeBlock(lines) {
  const quoted = (text) => (/[\t\n\r"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return lines.map((line) => line.map(quoted).join("\t")).join("\n");
}

export function readBlock(clipboard) {
  const text = clipboard.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  const cell = /(?:"((?:[^"]|"")*)"|([^\t\n]*))(\t|\n|$)/y;
  const lines = [[]];
  for (;;) {
    const [, quoted, bare, end] = cell.exec(text);
    // A cell that needed no quotes has them as part of its text.
    const isEscaped = quoted !== undefined && /[\t\n"]/.test(quoted);
    lines.at(-1).push(isEscaped ? quoted.replaceAll('""', '"') : (bare ?? `"${quoted}"`));
    if (!end) return lines;
    if (end === "\n") lines.push([]);
  }
}
