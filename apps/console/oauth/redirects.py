"""Where the answer to a consent may be sent."""

import re
from urllib.parse import urlsplit

from apps.core.surfaces import LOOPBACK_HOSTS

MAX_LENGTH = 500
#: Any other program needs a scheme with a dot, as RFC 8252 asks. A list of schemes to refuse
#: would miss some that a browser or a system acts on.
PROGRAMS = {
    *("antigravity", "claude", "codex", "cursor", "goose", "jetbrains", "kiro", "lmstudio"),
    *("raycast", "trae", "vscode", "vscode-insiders", "vscodium", "warp", "windsurf", "zed"),
}
# Nothing by which a browser could read another host than Python does, and no fragment.
_URI = re.compile(r"[a-z][a-z0-9+.-]*:/[\w.~:/?\[\]@!$&'()*+,;=%-]+", re.ASCII)
_AUTHORITY = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", re.ASCII)


def is_allowed(uri: str) -> bool:
    if len(uri) > MAX_LENGTH or not _URI.fullmatch(uri):
        return False
    try:
        parts = urlsplit(uri)
    except ValueError:
        return False
    if parts.scheme not in {"http", "https"}:
        return parts.scheme in PROGRAMS or "." in parts.scheme
    is_safe = parts.scheme == "https" or parts.hostname in LOOPBACK_HOSTS
    return is_safe and bool(_AUTHORITY.fullmatch(parts.netloc))


def matches(uri: str, registered: str) -> bool:
    """Exactly, but for the port on loopback, which a program picks anew each time."""
    return is_allowed(uri) and _without_port(uri) == _without_port(registered)


def is_local(uri: str) -> bool:
    """Whether it leads to a program on the person's own computer."""
    parts = urlsplit(uri)
    return parts.scheme not in {"http", "https"} or parts.hostname in LOOPBACK_HOSTS


def destination(uri: str) -> str:
    """The part that says who gets the answer: a host, or a program's scheme."""
    parts = urlsplit(uri)
    return str(parts.hostname) if parts.scheme in {"http", "https"} else f"{parts.scheme}:"


def _without_port(uri: str) -> str:
    return re.sub(r"^(http://(?:localhost|127\.0\.0\.1|\[::1\])):\d+(?=[/?]|$)", r"\1", uri)
