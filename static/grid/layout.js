// The order, widths and visibility of columns. See apps.tables.saved_views.actions.Layout.

const EMPTY = { order: [], hidden: [], widths: {}, frozen: 0 };

/** It fires "change", and "rearrange" when the grid must be built again. */
export class Layout extends EventTarget {
  /** A saved view has its own. For the table itself, this browser remembers one. */
  constructor({ view, person, table }) {
    super();
    this.key = !view && `layout:${person}:${table}`;
    const { order, hidden, widths, frozen } = { ...EMPTY, ...(view?.layout ?? JSON.parse(localStorage.getItem(this.key))) };
    Object.assign(this, { order, hidden, frozen, widths: Object.assign(Object.create(null), widths) });
  }

  toJSON() {
    const { order, hidden, widths, frozen } = this;
    return { order, hidden, widths, frozen };
  }

  /** A column that has been added since comes last. */
  ordered(columns) {
    const rank = ({ name }) => (this.order.includes(name) ? this.order.indexOf(name) : this.order.length);
    return columns.toSorted((one, other) => rank(one) - rank(other));
  }

  shown(columns) {
    return this.ordered(columns).filter(({ name }) => !this.hidden.includes(name));
  }

  resize(name, width) {
    this.widths[name] = width;
    this.#keep();
  }

  reorder(order) {
    this.set({ order });
  }

  hide(name, isHidden) {
    this.set({ hidden: [...this.hidden.filter((each) => each !== name), ...(isHidden ? [name] : [])] });
  }

  set(changes) {
    Object.assign(this, changes);
    this.#keep();
    this.dispatchEvent(new Event("rearrange"));
  }

  #keep() {
    if (this.key) localStorage.setItem(this.key, JSON.stringify(this));
    this.dispatchEvent(new Event("change"));
  }
}
