// Shortcuts only: every page works without them.

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
  if (target.matches("[data-ticks-all]")) {
    for (const box of target.form.querySelectorAll("[name=row]")) box.checked = target.checked;
  }
  // Unticking a row must not leave "all rows" in force.
  if (target.matches("[name=row], [data-ticks-all]") && !target.checked && target.form.everything) {
    target.form.everything.checked = false;
  }
});

document.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) {
    target.closest("[data-runs-on-ctrl-enter]")?.requestSubmit();
  }
});
