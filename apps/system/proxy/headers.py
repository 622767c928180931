"""Which headers pass through the proxy."""

from collections.abc import Iterable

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


def for_upstream(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if _is_sent(name)]


def _is_sent(name: bytes) -> bool:
    # CGI and its heirs cannot tell _ from -.
    plain = name.lower().replace(b"_", b"-")
    return plain not in _NOT_SENT and not plain.startswith(_NOT_SENT_PREFIXES)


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
