"""Whether a newer Bulkhead exists, by a manifest at an address that the user gave."""

from importlib.metadata import version
from typing import Any

from packaging.version import InvalidVersion, Version

from apps.core.errors import Refusal
from apps.harness.network import fetch

_FILE = "update-cache.json"


def check(url: str | None = None, *, refresh: bool = False) -> dict[str, Any]:
    if not (url := url or fetch.last_url(_FILE)):
        raise Refusal("No manifest is configured. Give its address once with --url.")
    cached, installed = fetch.cached(_FILE, url, _digest, refresh=refresh), version("bulkhead")
    return {
        "installed": installed,
        "latest": cached.document["version"],
        "update_available": Version(cached.document["version"]) > Version(installed),
        "notes": cached.document.get("notes"),
        "fetched_at": cached.fetched_at,
        "source": cached.source,
        "warning": cached.warning,
    }


def _digest(document: Any) -> dict[str, Any]:
    try:
        latest = Version(document.get("version") or document["latest"])
    except (AttributeError, KeyError, TypeError, InvalidVersion):
        raise fetch.FetchFailed(
            'the answer is not a manifest such as {"version": "1.2.0"}'
        ) from None
    return {"version": str(latest), "notes": str(document.get("notes") or "")[:2000] or None}
