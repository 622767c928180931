// A column's form shows only the fields that its kind takes.

function showFieldsOfKind() {
  const kind = document.querySelector("[name=kind]");
  for (const field of document.querySelectorAll("[data-kinds]")) {
    field.closest(".bh-field").hidden = !field.dataset.kinds.split(",").includes(kind.value);
  }
}

document.addEventListener("change", showFieldsOfKind);
showFieldsOfKind();
