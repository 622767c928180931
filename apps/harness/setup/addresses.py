"""Providers' base URLs."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from apps.core.errors import Refusal
from apps.harness.setup.builtin import ANTHROPIC


def origin(url: str) -> str | None:
    """Scheme, host and port, or None if `url` is no web address."""
    try:
        parts = urlsplit(url)
        port = {"http": 80, "https": 443}.get(parts.scheme) if parts.port is None else parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s\\]", url):
        return None
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}:{port}"


def is_loopback(url: str) -> bool:
    host = (origin(url) and urlsplit(url).hostname) or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def is_exposed(url: str) -> bool:
    """Whether the network can read what is sent there."""
    return (origin(url) or "").startswith("http:") and not is_loopback(url)


def require(url: str) -> str:
    if origin(url := url.strip()) is None:
        raise Refusal(
            "That is not a web address. Write it as https://HOST/PATH or http://HOST:PORT."
        )
    if "@" in urlsplit(url).netloc:
        raise Refusal("The address holds a user name or password. Give the address alone.")
    return url


def corrected(url: str, api: str | None) -> str:
    """`url` without the ending that pi adds by itself."""
    added = r"/v1(/messages)?" if api == ANTHROPIC else r"/chat/completions|/responses"
    return re.sub(rf"^([^/]*//[^/?#]++[^?#]*?)(({added})/*)+$", r"\1", url)
