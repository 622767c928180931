"""One JSON request, bounded in time and size and never redirected, and a day's cache of it."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Required

import httpx

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import credentials, state
from apps.harness.files.validation import Name, Object, record
from apps.harness.network import fetch
from apps.harness.setup import addresses

MAX_BYTES = 24 * 2**20
TIMEOUT_SECONDS = 20.0


class FetchFailed(Refusal):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Fetched:
    document: Any
    milliseconds: int


def request(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: Any = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Fetched:
    """GET, or POST if there is a body. An error never holds the value of a header."""
    try:
        return _exchange(url, headers or {}, body, timeout)
    except FetchFailed as failure:
        message, status = str(failure), failure.status
    except httpx.TimeoutException:
        message, status = f"no answer within {timeout:g} seconds", None
    except (httpx.LocalProtocolError, UnicodeError):
        message, status = (
            "the address, the key or a header holds a character that HTTP forbids",
            None,
        )
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, ImportError) as error:
        # The last two come from a proxy setting that httpx can't use.
        message, status = str(error) or type(error).__name__, None
    # Cut after redacting, or the cut could leave the start of a key that no longer matches.
    redacted = credentials.redact(message, (headers or {}).values())
    raise FetchFailed(" ".join(redacted.split())[:300], status)


def _exchange(url: str, headers: Mapping[str, str], body: Any, timeout: float) -> Fetched:
    # A proxy tunnels https and sees nothing, but it would read the key of a plain request.
    # A plain request needs no certificates either, and loading them is slow.
    secure = url.lower().startswith("https:")
    with httpx.Client(timeout=timeout, trust_env=secure, verify=secure) as client:
        started, content = time.monotonic(), bytearray()
        method = "GET" if body is None else "POST"
        with client.stream(method, url, headers=headers, json=body) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise FetchFailed(f"the answer is larger than {MAX_BYTES >> 20} MiB")
                if time.monotonic() - started > timeout:
                    raise httpx.ReadTimeout("")
    milliseconds = round((time.monotonic() - started) * 1000)
    return Fetched(_document(response, content), milliseconds)


def _document(response: httpx.Response, content: bytearray) -> Any:
    status = response.status_code
    if response.has_redirect_location:
        target = response.headers["location"]
        raise FetchFailed(f"HTTP {status} redirects to {target}, which is not followed", status)
    if not response.is_success:
        raise FetchFailed(f"HTTP {status}: {content[:20_000].decode(errors='replace')}", status)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise FetchFailed("the answer is not JSON, so the address may be wrong", status) from None


LIFETIME = timedelta(hours=24)
_CACHE = record(url=Required[Name], fetchedAt=Required[Name], document=Required[Object])


@dataclass(frozen=True)
class Cached:
    document: dict[str, Any]
    fetched_at: str
    source: str  #: `network`, `cache`, or `stale cache` after a fetch that failed.
    warning: str | None = None


def cached(
    name: str, url: str, digest: Callable[[Any], dict[str, Any]], *, refresh: bool
) -> Cached:
    """`digest` keeps what is of use in an answer, and raises `FetchFailed` at a wrong one."""
    url = addresses.require(url)
    saved = _saved(name)
    usable = saved.get("url") == url
    if usable and not refresh and _is_fresh(saved["fetchedAt"]):
        return Cached(saved["document"], saved["fetchedAt"], "cache")
    try:
        document = digest(fetch.request(url).document)
    except fetch.FetchFailed as failure:
        problem = f"Could not fetch {credentials.mask_url(url)}: {failure}."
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
        return state.read_json(home.state_dir() / name, _CACHE)
    except Refusal:
        return {}


def _is_fresh(fetched_at: str) -> bool:
    try:
        return timedelta() <= datetime.now(UTC) - datetime.fromisoformat(fetched_at) < LIFETIME
    except (ValueError, TypeError):
        return False
