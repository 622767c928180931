// Keeps a progress card current without redrawing the page, and reloads once the card has gone.
async function follow() {
  try {
    const response = await fetch(location.href, { headers: { "X-Progress": "1" } });
    if (response.status < 500) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const card = page.getElementById("progress");
      if (!card) return location.replace(location.pathname + location.search);
      document.getElementById("progress").replaceChildren(...card.childNodes);
    }
  } catch {
    // The Console may be restarting, and the work goes on without it.
  }
  setTimeout(follow, 700);
}

setTimeout(follow, 300);
