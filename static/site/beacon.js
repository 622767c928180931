// Counts a view. The page itself usually comes from a cache, where nothing could count it.
{
  const { url, page } = document.currentScript.dataset;
  const [arrival] = performance.getEntriesByType("navigation");
  // Coming back from sending a comment or a verdict is not another view.
  if (!location.hash.endsWith(":sent")) {
    const referrer = arrival?.type === "navigate" ? document.referrer.slice(0, 500) : "";
    navigator.sendBeacon(url, new URLSearchParams({ page, referrer }));
  }
}
