"""A fetched document that is good for 24 hours, and better than nothing after that."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from apps.core.errors import Refusal
from apps.harness import home, shapes, state
from apps.harness.files import masking
from apps.harness.network import fetch
from apps.harness.setup import addresses

LIFETIME = timedelta(hours=24)
_SHAPE = {"url!": shapes.NAME, "fetchedAt!": shapes.NAME, "document!": {}}


@dataclass(frozen=True)
class Cached:
    document: dict[str, Any]
    fetched_at: str
    source: str  #: `network`, `cache`, or `stale cache` after a fetch that failed.
    warning: str | None = None


def get(name: str, url: str, digest: Callable[[Any], dict[str, Any]], *, refresh: bool) -> Cached:
    """`digest` keeps what is of use in an answer, and raises `fetch.Failed` at a wrong one."""
    url = addresses.require(url)
    saved = _saved(name)
    usable = saved.get("url") == url
    if usable and not refresh and _is_fresh(saved["fetchedAt"]):
        return Cached(saved["document"], saved["fetchedAt"], "cache")
    try:
        document = digest(fetch.request(url).document)
    except fetch.Failed as failure:
        problem = f"Could not fetch {masking.mask_url(url)}: {failure}."
        if not usable:
            raise Refusal(
                f"{problem} There is no earlier copy. Check the address and the network."
            ) from None
        warning = f"{problem} Using the copy of {saved['fetchedAt']}."
        return Cached(saved["document"], saved["fetchedAt"], "stale cache", warning)
    saved |= {"url": url, "fetchedAt": state.now(), "document": document}
    state.write(home.make_state_dir() / name, saved)
    return Cached(document, saved["fetchedAt"], "network")


def last_url(name: str) -> str | None:
    return _saved(name).get("url")


def _saved(name: str) -> dict[str, Any]:
    try:
        return state.read_json(home.state_dir() / name, _SHAPE)
    except Refusal:
        return {}


def _is_fresh(fetched_at: str) -> bool:
    try:
        return timedelta() <= datetime.now(UTC) - datetime.fromisoformat(fetched_at) < LIFETIME
    except (ValueError, TypeError):
        return False
