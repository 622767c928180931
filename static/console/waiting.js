// How much waits on each screen. It comes after the page, which so does not wait for the counting.

const list = document.querySelector("#sidebar-screens");

async function showCounts() {
  const response = await fetch("/waiting/", { redirect: "manual" }).catch(() => null);
  if (!response?.ok) return;
  for (const { title, icon, link, count } of await response.json()) {
    const item = list.querySelector(`[href="${link}"]`) ?? (count ? addItem(icon, link) : null);
    if (item) item.lastElementChild.textContent = count ? `${title} (${count.toLocaleString("en-US")})` : title;
  }
}

function addItem(icon, link) {
  const item = list.appendChild(list.querySelector("li:not(:has([aria-current]))").cloneNode(true)).firstElementChild;
  item.setAttribute("href", link);
  item.firstElementChild.textContent = icon;
  return item;
}

if (list) {
  showCounts();
  document.addEventListener("visibilitychange", () => document.hidden || showCounts());
}
