"""Calling a connector."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from apps.connectors import access_requests, client
from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.jsonable import dumps
from apps.system.api.protocol import (
    HEADER_NAME_PATTERN,
    LABEL_HEADER,
    Named,
    RefusalCause,
    SystemRefusal,
)

if TYPE_CHECKING:
    import httpx  # Only a call loads it.

#: What may stand in a URL as it is. The rest, such as a space or an é, is percent-encoded.
_SAFE = "%/?#[]@!$&'()*+,;=:\\"
_HEADER_NAME = re.compile(HEADER_NAME_PATTERN)
#: The headers that this client sets itself.
_OURS = re.compile("bulkhead-.*|content-length|transfer-encoding|host", re.IGNORECASE)


@dataclass(frozen=True)
class ConnectorReply:
    """The upstream's answer, whatever its status."""

    status: int
    headers: dict[str, str]
    content: bytes
    encoding: str

    @property
    def body(self) -> Any:
        """The JSON document if it is one, or else the text, or else the bytes."""
        try:
            text = self.content.decode(self.encoding).removeprefix("\ufeff")
            text.encode()  # UTF-7 can give half of a character.
        except (UnicodeError, LookupError):
            return self.content
        if "json" in self.headers.get("content-type", ""):
            try:
                document = json.loads(text, parse_float=_exact)
                dumps(document).encode()  # What cannot be printed again stays text.
            except (ValueError, ArithmeticError, RecursionError):
                return text
            return document
        return text


def _exact(number: str) -> float | Decimal | str:
    """A float where that loses no digit."""
    if Decimal(repr(float(number))) == Decimal(number):
        return float(number)
    return number if "e" in number.lower() else Decimal(number)


@action("call a connector")
def call_connector(
    name: str,
    method: str,
    path: str,
    body: bytes = b"",
    headers: Mapping[str, str] | None = None,
    *,
    by: Actor,
    label: str | None = None,
) -> ConnectorReply:
    """`label` is the highest label of the data that the caller has read."""
    with stream(name, method, path, by=by, body=body, headers=headers, label=label) as reply:
        return ConnectorReply(
            reply.status_code, dict(reply.headers), reply.read(), reply.encoding or "utf-8"
        )


@contextmanager
def stream(
    name: str,
    method: str,
    path: str,
    *,
    by: Actor,
    body: bytes = b"",
    headers: Mapping[str, str] | None = None,
    label: str | None = None,
) -> Iterator["httpx.Response"]:
    import httpx

    by.require_writable("call a connector")
    if not (method.isascii() and method.isalpha()):
        raise Refusal(f"{method!r} is not a method. Use one such as GET or POST.")
    # Sent as it was typed, so that the service judges and records what was really asked for.
    below = quote(path, _SAFE, errors="surrogateescape")
    target = f"/call/{Named(name=name).name}{'' if below[:1] in '/?' else '/'}{below}"
    sent = _headers(headers or {}, body, label)
    with client.connected(by) as service:
        request = service.build_request(
            method, "/", content=body, headers=sent, extensions={"target": target.encode()}
        )
        with closing(service.send(request, stream=True)) as reply:
            _raise_refusal(reply, name, by)
            try:
                yield reply
            except httpx.TransportError:
                audit = hints.command("audit list", "--connector", name)
                message = f"The reply was cut short; {audit} says why."
                raise SystemRefusal(RefusalCause.UPSTREAM, message) from None


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    """Lines of NAME: VALUE. One that is given twice has both values, as HTTP has it."""
    names: dict[str, str] = {}
    values = defaultdict(list)
    for line in lines:
        name, colon, value = map(str.strip, line.partition(":"))
        if not colon:
            raise Refusal("Write a header as NAME: VALUE, such as 'Accept: text/csv'.")
        values[names.setdefault(name.lower(), name)].append(value)
    return {name: ", ".join(each) for name, each in values.items()}


def _headers(given: Mapping[str, str], body: bytes, label: str | None) -> "httpx.Headers":
    import httpx

    for name, value in given.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise Refusal(f"The header {name!r} must be one line of ASCII, as in Accept: text/csv.")
    sent = httpx.Headers({k: v.strip() for k, v in given.items() if not _OURS.fullmatch(k)})
    if body:
        sent.setdefault("content-type", "application/json")
    if label is not None:
        sent[LABEL_HEADER] = label
    return sent


def _raise_refusal(reply: "httpx.Response", name: str, by: Actor) -> None:
    try:
        client.raise_refusal(reply)
    except SystemRefusal as declined:
        if declined.cause is RefusalCause.UNAPPROVED and (
            request := access_requests.waiting(name, by=by)
        ):
            raise SystemRefusal(
                declined.cause,
                f"The {client.surface_of(by)} needs an admin's approval to use {name}. This is "
                f"request {request.pk}: {hints.command('approve', request.pk)}, or {request.url}",
            ) from None
        raise
