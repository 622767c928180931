// Which of the grid's rows are in the page: those in sight, and a few on either side.
//
// Tabulator's own renderer estimates where a row lies, and drifts at each refresh. Ours have one height.

import { Renderer } from "../vendor/tabulator.js";

export const ROW_HEIGHT = 34;
const SPARE_ROWS = 10;

export class EvenRows extends Renderer {
  verticalFillMode = "fill";
  #drawn = [];

  clearRows() {
    this.tableElement.replaceChildren();
    this.#drawn = [];
  }

  renderRows() {
    const { tableElement: body, elementVertical: holder } = this;
    const rows = this.rows();
    Object.assign(body.style, { boxSizing: "border-box", height: `${rows.length * ROW_HEIGHT}px` });
    const first = Math.max(0, Math.floor(holder.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const wanted = rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    // A row that stays is not touched, so that a click or a drag on it goes on.
    for (const row of this.#drawn) if (!wanted.includes(row)) row.getElement().remove?.();
    let next = body.firstChild;
    for (const row of wanted) {
      if (row.getElement() === next) next = next.nextSibling;
      else this.#add(row, next);
    }
    body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#drawn = wanted;
  }

  #add(row, before) {
    row.initialize(false, true);
    this.tableElement.insertBefore(row.getElement(), before);
    row.rendered();
    row.calcHeight(true);
    row.setCellHeight();
  }

  rerenderRows(change) {
    this.clearRows();
    change?.();
    this.renderRows();
  }

  scrollRows() {
    this.renderRows();
  }

  visibleRows() {
    return this.#drawn;
  }
}
