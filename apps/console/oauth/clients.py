"""How a client makes itself known: it registers (RFC 7591), or its id is a document's address."""

import asyncio
import secrets
from datetime import timedelta
from http import HTTPStatus
from typing import Annotated, Self
from urllib.parse import urlsplit

from django.utils import timezone
from pydantic import BaseModel, Field, ValidationError

from apps.console.accounts.models import digest_of
from apps.console.oauth import redirects
from apps.console.oauth.models import AUTH_METHODS, GRANT_TYPES, SCOPE, Client
from apps.core.errors import InvalidInput, Overloaded, Refusal, describe_invalid

#: Of a request from a client, and of its document.
MAX_BYTES = 16 * 1024
FETCH_SECONDS = 5
MAX_FROM_AN_ADDRESS, WINDOW = 60, timedelta(hours=1)
#: Of those that no consent uses. The oldest make room, so a flood keeps nobody out for long.
MAX_UNUSED, UNUSED_KEPT_FOR = 1_000, timedelta(days=7)


class ClientMetadata(BaseModel, defer_build=True):
    """The part that is used. No logo or link is ever fetched or shown."""

    client_id: str | None = None
    client_name: str | None = None
    redirect_uris: Annotated[list[str], Field(min_length=1, max_length=20)]
    grant_types: list[str] | None = None
    token_endpoint_auth_method: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None

    @classmethod
    def parse(cls, text: bytes) -> Self:
        try:
            parsed = cls.model_validate_json(text)
        except ValidationError as error:
            raise _invalid(describe_invalid(error)) from None
        if "authorization_code" not in (parsed.grant_types or GRANT_TYPES):
            raise _invalid("grant_types must include authorization_code.")
        return parsed

    @property
    def name(self) -> str:
        """On one line, and without the unseen characters that could reorder a page's words."""
        words = " ".join((self.client_name or "").split())
        return "".join(filter(str.isprintable, words))[:80]


def register(text: bytes, *, address: str) -> dict[str, object]:
    """Anyone may, and it grants nothing. The result is the answer that the client is sent."""
    asked = ClientMetadata.parse(text)
    method = asked.token_endpoint_auth_method or "none"
    if method not in AUTH_METHODS:
        raise _invalid(f"token_endpoint_auth_method must be one of {', '.join(AUTH_METHODS)}.")
    if not all(map(redirects.is_allowed, asked.redirect_uris)):
        raise InvalidInput(
            "A redirect URI must use https, http on loopback, an editor's scheme or a scheme with "
            f"a dot, with no login, no fragment and at most {redirects.MAX_LENGTH} characters.",
            code="invalid_redirect_uri",
        )
    recent = Client.objects.filter(address=address, created_at__gt=timezone.now() - WINDOW)
    if recent.count() >= MAX_FROM_AN_ADDRESS:
        raise Overloaded("Too many clients have registered from this address. Try in an hour.")
    secret = None if method == "none" else secrets.token_hex(24)
    client = Client.objects.create(
        id=secrets.token_hex(16),
        name=asked.name,
        redirect_uris=asked.redirect_uris,
        secret_digest=digest_of(secret) if secret else "",
        address=address,
    )
    surplus = Client.objects.filter(consents=None).order_by("-created_at")[MAX_UNUSED:]
    Client.objects.filter(pk__in=surplus).delete()
    return {
        "client_id": client.pk,
        "client_id_issued_at": int(client.created_at.timestamp()),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "scope": SCOPE,
        "token_endpoint_auth_method": method,
    } | ({"client_secret": secret, "client_secret_expires_at": 0} if secret else {})


def stored(client_id: str) -> Client | None:
    return Client.objects.filter(pk=client_id).first() if client_id.isprintable() else None


def find(client_id: str) -> Client:
    """Only for a person who is logged in, since it may fetch. A document is stored by a consent."""
    if client_id.startswith("https://"):
        return _from_document(client_id)
    if client := stored(client_id):
        return client
    raise InvalidInput(
        "This client is not registered here, or was and went unused. "
        "Remove Bulkhead from it, and add it again."
    )


def _from_document(url: str) -> Client:
    segments = urlsplit(url).path.split("/")[1:] if redirects.is_allowed(url) else []
    if not any(segments) or {".", ".."} & set(segments):
        raise InvalidInput("The client's id is not the address of a document.")
    try:
        document = ClientMetadata.parse(asyncio.run(_fetch(url)))
        if document.client_id != url:
            raise _invalid("Its client_id is not its own address.")
        methods = [document.token_endpoint_auth_method or "none"]
        if "none" not in methods + (document.token_endpoint_auth_methods_supported or []):
            raise _invalid("It does not allow the token_endpoint_auth_method none.")
    except Refusal as refusal:
        raise Refusal(
            f"The client's description at {urlsplit(url).hostname} cannot be used. {refusal} "
            "Try again, or connect with a token."
        ) from None
    uris = list(filter(redirects.is_allowed, document.redirect_uris))
    return Client(id=url, name=document.name, redirect_uris=uris)


async def _fetch(url: str) -> bytes:
    """Over the connectors' network, which reaches no private address and follows no redirect."""
    from apps.system.api.protocol import RefusalCause, SystemRefusal
    from apps.system.proxy import network  # An idle Console does without its HTTP library.

    target = urlsplit(url)._replace(scheme="", netloc="").geturl()
    try:
        async with network.new_pool() as pool, asyncio.timeout(FETCH_SECONDS):
            with network.explained(url):
                accept = [(b"accept", b"application/json")]
                reply = await network.send(pool, "GET", url, target, accept, b"")
                if reply.status != HTTPStatus.OK:
                    raise Refusal(f"The server answered with the status {reply.status}.")
                return b"".join([piece async for piece in network.content(reply, MAX_BYTES)])
    except TimeoutError:
        raise Refusal(f"It did not arrive within {FETCH_SECONDS} seconds.") from None
    except SystemRefusal as refusal:
        if refusal.cause is RefusalCause.FORBIDDEN:
            raise Refusal("It is not at a public address.") from None
        raise


def _invalid(message: str) -> InvalidInput:
    return InvalidInput(message, code="invalid_client_metadata")
