// Takes the labels and the button's words from the page that the form was on, and hides what that page hid.
const form = document.querySelector("form[data-from]");
const response = await fetch(form.dataset.from);
const page = new DOMParser().parseFromString(await response.text(), "text/html");
const originals = [...page.querySelectorAll("form[method=post] [name]")];

const sent = new FormData(form);
const pressed = originals.find((each) => each.type === "submit" && sent.get(each.name) === each.value);
if (pressed) form.querySelector("button").append(`: ${pressed.textContent}`);

for (const field of form.querySelectorAll("textarea")) {
  const named = originals.filter((each) => each.name === field.name);
  const original = named.find((each) => each.type !== "hidden") ?? named[0];
  if (["hidden", "submit"].includes(original?.type)) field.parentElement.style.display = "none";
  const label = original?.labels?.[0]?.textContent ?? original?.ariaLabel;
  if (label) field.labels[0].textContent = label;
}
