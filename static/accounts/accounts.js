// A link's token is in the fragment, which no server sees. Post it, and drop it from the address.
function followLink() {
  const form = document.querySelector("form[data-link]");
  if (!form || !location.hash) return;
  form.elements.token.value = location.hash.slice(1);
  for (const field of form.querySelectorAll("[type=password]")) field.disabled = true;
  history.replaceState(null, "", location.pathname);
  form.submit();
}
followLink();
addEventListener("hashchange", followLink);

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    // Without TLS there is no clipboard, and the text is left selected.
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  });
}
