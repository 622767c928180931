// Ctrl+K goes to the search box, which lists what it finds as one types.

const box = document.getElementById("find");
const results = document.getElementById("find-results");
let timer;

box?.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const words = box.value;
    const text = words.trim() && (await (await fetch(`${box.form.action}?${new URLSearchParams({ words })}`)).text());
    const found = new DOMParser().parseFromString(text, "text/html").querySelectorAll(".found > li:nth-child(-n + 8)");
    if (words === box.value) results.replaceChildren(...found);
  }, 200);
});

box?.form.addEventListener("keydown", (event) => {
  const stops = [box, ...results.querySelectorAll("a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) event.preventDefault();
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey) || !box) return;
  event.preventDefault();
  if (box.checkVisibility()) box.select();
  else location.assign(box.form.action);
});
