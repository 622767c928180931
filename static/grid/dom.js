// Making elements. Text only ever goes in as a text node.

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export function button(text, onclick, attributes = {}) {
  return el("button", { type: "button", class: "bh-button small", onclick, ...attributes }, text);
}

/** `options` are pairs of a value and its text. */
export function select(label, options, chosen, onchange) {
  const listed = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("select", { "aria-label": label, onchange: ({ target }) => onchange(target.value) }, listed);
}

export function counted(number, noun) {
  return `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
}

/** Put a popover under `anchor`, within the window. */
export function place(popover, anchor) {
  const { left, bottom } = anchor.getBoundingClientRect();
  popover.style.left = `${Math.max(8, Math.min(left, innerWidth - popover.offsetWidth - 8))}px`;
  popover.style.top = `${bottom + 4}px`;
  popover.style.maxHeight = `${innerHeight - bottom - 12}px`;
}

export function ask(question) {
  const answers = el(
    "form",
    { method: "dialog", class: "bh-actions" },
    el("button", { class: "bh-button primary danger", value: "yes" }, "Yes, go ahead"),
    el("button", { class: "bh-button", autofocus: true }, "No"),
  );
  const dialog = el("dialog", { "aria-label": "Are you sure?" }, el("p", { class: "bh-question" }, question), answers);
  document.querySelector(".bh").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
