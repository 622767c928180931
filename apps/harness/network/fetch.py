"""One JSON request, bounded in time and size, that goes to its address and nowhere else."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from apps.core.errors import Refusal
from apps.harness.files import masking

MAX_BYTES = 24 * 2**20
TIMEOUT_SECONDS = 20.0


class Failed(Refusal):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Answer:
    document: Any
    milliseconds: int


def request(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: Any = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Answer:
    """GET, or POST if there is a body. An error never holds the value of a header."""
    try:
        return _exchange(url, headers or {}, body, timeout)
    except Failed as failure:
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
    redacted = masking.redact(message, (headers or {}).values())
    raise Failed(" ".join(redacted.split())[:300], status)


def _exchange(url: str, headers: Mapping[str, str], body: Any, timeout: float) -> Answer:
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
                    raise Failed(f"the answer is larger than {MAX_BYTES >> 20} MiB")
                if time.monotonic() - started > timeout:
                    raise httpx.ReadTimeout("")
    milliseconds = round((time.monotonic() - started) * 1000)
    return Answer(_document(response, content), milliseconds)


def _document(response: httpx.Response, content: bytearray) -> Any:
    status = response.status_code
    if response.has_redirect_location:
        target = response.headers["location"]
        raise Failed(f"HTTP {status} redirects to {target}, which is not followed", status)
    if not response.is_success:
        raise Failed(f"HTTP {status}: {content[:20_000].decode(errors='replace')}", status)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise Failed("the answer is not JSON, so the address may be wrong", status) from None
