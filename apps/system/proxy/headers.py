"""Which headers pass through the proxy."""

import re
from collections.abc import Iterable, Mapping

from apps.core.errors import Refusal
from apps.store.credentials import redact
from apps.system.proxy.scrubbing import Scrubber

Headers = list[tuple[bytes, bytes]]

#: These describe one connection or one encoding of the body, and each side has its own.
FRAMING = frozenset(
    b"accept-encoding connection content-encoding content-length expect host keep-alive te trailer "
    b"transfer-encoding upgrade".split()
)
_NOT_SENT = FRAMING | {
    # An SDK insists on a key, and is given a dummy.
    *b"api-key authorization cookie x-api-key x-goog-api-key".split(),
    # Servers take these for another method, path or host than the one that was allowed.
    *b"destination forwarded x-host x-http-method x-http-method-override x-method-override".split(),
    b"x-rewrite-url",
    # A secret could be fetched in pieces, or in a character set in which it is not looked for.
    *b"accept-charset if-range range".split(),
}
_NOT_SENT_PREFIXES = (b"bulkhead-", b"proxy-", b"x-forwarded-", b"x-original-")
_NOT_RETURNED = FRAMING | {b"alt-svc", b"set-cookie"}
_CREDENTIAL_NAME = re.compile(
    "authorization|cookie|token|secret|password|(api|app|application|access|auth|subscription).?key",
    re.IGNORECASE,
)


def check_fixed(fixed: Mapping[str, str]) -> None:
    for name, value in fixed.items():
        if _CREDENTIAL_NAME.search(name) or redact(value) != value:
            raise Refusal(
                f"The header {name} looks like a credential, and all staff and the agent can read "
                "a fixed header. Keep it as a secret, of the type header.",
                field="headers",
            )
        if not _is_sent(name.encode()):
            raise Refusal(
                f"The proxy never passes on the header {name}. Leave it out.", field="headers"
            )


def for_upstream(headers: Iterable[tuple[bytes, bytes]], fixed: Mapping[str, str]) -> Headers:
    """The caller's headers, and the connector's in place of any of the same name."""
    own = [(name.encode(), value.encode()) for name, value in fixed.items()]
    taken = {_plain(name) for name, _ in own}
    passed = [pair for pair in headers if _is_sent(pair[0]) and _plain(pair[0]) not in taken]
    return passed + own


def _is_sent(name: bytes) -> bool:
    return _plain(name) not in _NOT_SENT and not _plain(name).startswith(_NOT_SENT_PREFIXES)


def _plain(name: bytes) -> bytes:
    # CGI and its heirs cannot tell _ from -.
    return name.lower().replace(b"_", b"-")


def for_caller(headers: Headers, scrubber: Scrubber) -> Headers:
    return [
        (name.lower(), scrubber.clean(value))
        for name, value in headers
        if name.lower() not in _NOT_RETURNED
        and not name.lower().startswith(b"bulkhead-")
        and scrubber.clean(name) == name
    ]


def first(headers: Iterable[tuple[bytes, bytes]], name: str) -> str | None:
    wanted = name.encode()
    return next((value.decode("latin-1") for key, value in headers if key.lower() == wanted), None)
