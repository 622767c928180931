// A checkbox with data-selects="NAME" ticks every checkbox of that name in its form.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.selects) return;
  for (const box of target.form.querySelectorAll(`[name="${target.dataset.selects}"]`)) {
    box.checked = target.checked;
  }
});
