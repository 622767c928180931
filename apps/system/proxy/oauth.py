"""Getting and renewing an OAuth2 access token (RFC 6749, sections 4.4 and 6)."""

import asyncio
import time
from collections import deque
from contextlib import aclosing, suppress
from http import HTTPStatus
from typing import Annotated, Literal
from urllib.parse import quote_plus, urlencode, urlsplit

from pydantic import BaseModel, Field, ValidationError

from apps.system import secret_store, threads
from apps.system.api import addresses
from apps.system.api.audit import AuditEvent
from apps.system.api.connectors import Connector
from apps.system.api.protocol import Caller, RefusalCause, SystemRefusal
from apps.system.api.secrets import MAX_VALUE_LENGTH, OAuthClient, SecretType, Token
from apps.system.audit_log import AuditLog, Recording
from apps.system.models import Secret
from apps.system.proxy import network
from apps.system.proxy.credentials import Credential, basic

PATIENCE_SECONDS = 30
MAX_REPLY_SIZE = 4 * MAX_VALUE_LENGTH
#: The share of a token's life after which it is renewed.
USABLE = 0.9
#: The statuses with which providers refuse a client or its grant. GitHub and Slack use 200.
_DENIALS = {HTTPStatus.OK, HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}


class TokenGrant(BaseModel, hide_input_in_errors=True):
    access_token: Token = Field(repr=False)
    expires_in: Annotated[float, Field(ge=0)] | None = None
    refresh_token: Token | Literal[""] | None = Field(None, repr=False)


class Denial(BaseModel):
    #: Only these well-known words are repeated, since anything else may be an echo.
    error: Annotated[
        str,
        Field(
            pattern=r"^((invalid|unauthorized|unsupported)_(request|client|grant|grant_type|scope"
            r"|target|code|refresh_token)|access_denied|bad_refresh_token)$"
        ),
    ]


class OAuthSession:
    """One for each secret, because a provider may honour a refresh token only once."""

    def __init__(self, secret: Secret, value: str, log: AuditLog) -> None:
        self._secret, self._log = secret, log
        self._client = self._stored = OAuthClient.model_validate_json(value)
        self._credential: Credential | None = None
        self._expires = 0.0
        self._renewal: asyncio.Task[Credential] | None = None
        self._former_tokens: deque[str] = deque(maxlen=4)

    async def credential(self, connector: Connector, caller: Caller) -> Credential:
        if self._credential and time.monotonic() < self._expires:
            await self._store()
            return self._credential
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(connector, caller))
        # A caller that gives up must not take a new refresh token with it.
        return await asyncio.shield(self._renewal)

    def discard(self, rejected: Credential) -> None:
        if self._credential is rejected:
            self._credential = None

    async def _renew(self, connector: Connector, caller: Caller) -> Credential:
        client, began = self._client, time.monotonic()
        grant = await self._ask(connector, caller)
        if grant.refresh_token and client.refresh_token:
            self._client = client.model_copy(update={"refresh_token": grant.refresh_token})
        known = [client.client_secret, client.refresh_token, grant.refresh_token]
        self._credential = Credential(
            SecretType.BEARER, "", grant.access_token, *filter(None, known), *self._former_tokens
        )
        self._former_tokens.append(grant.access_token)
        self._expires = began + USABLE * (3600 if grant.expires_in is None else grant.expires_in)
        credential = self._credential
        if self._client != client:
            detail = f"The provider replaced the refresh token of {self._secret.name}."
            self._log.add(AuditEvent.SECRET, caller, connector=connector.name, detail=detail)
        await self._store()
        return credential

    async def _store(self) -> None:
        """If this fails, the new refresh token is still here, and the next call tries again."""
        if (client := self._client) != self._stored:
            value = client.model_dump_json()
            await threads.run(threads.CHANGES, secret_store.renew, self._secret, value)
            self._stored = client

    async def _ask(self, connector: Connector, caller: Caller) -> TokenGrant:
        url = self._client.token_url
        try:
            addresses.check_destination(url, allow_private=connector.allow_private)
        except ValueError as error:
            raise SystemRefusal(
                RefusalCause.FORBIDDEN, f"The secret's token_url is refused: {error}."
            ) from None
        recording = Recording(self._log, caller, connector.name, "POST", url)
        await recording.begin(detail=f"Asked for an access token for {self._secret.name}.")
        try:
            recording.status, body = await self._post_in_time(connector)
            recording.reply_bytes = len(body)
        except SystemRefusal as refusal:
            await recording.fail(refusal)
            raise
        finally:
            recording.end()
        with suppress(ValidationError):
            return TokenGrant.model_validate_json(body)
        raise SystemRefusal(RefusalCause.UPSTREAM, self._explain(recording.status, body))

    def _explain(self, status: int, body: bytes) -> str:
        """Only a denial calls for a new value, which overwrites the stored refresh token."""
        failure = f"{self._client.token_url} gave no access token (status {status}"
        name = self._secret.name
        with suppress(ValidationError):
            error = Denial.model_validate_json(body).error
            if status in _DENIALS:
                fresh = ", with a newly issued refresh token" if self._client.refresh_token else ""
                return f"{failure}, {error}). Set the secret {name} again{fresh}."
        if status >= 500 or status in {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}:
            return f"{failure}). That is no fault of the secret {name}: keep it, and try later."
        return f"{failure}). Try later. If it goes on, ask the provider about that address."

    async def _post_in_time(self, connector: Connector) -> tuple[int, bytes]:
        url = self._client.token_url
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                with network.explained(url):
                    return await self._post(connector)
        except TimeoutError:
            raise SystemRefusal(
                RefusalCause.TIMEOUT, f"{url} gave no access token in time."
            ) from None

    async def _post(self, connector: Connector) -> tuple[int, bytes]:
        client = self._client
        form = {
            "grant_type": "refresh_token" if client.refresh_token else "client_credentials",
            "refresh_token": client.refresh_token,
            "scope": client.scope,
            "audience": client.audience,
        }
        sent = [
            (b"content-type", b"application/x-www-form-urlencoded"),
            (b"accept", b"application/json"),
        ]
        if client.client_auth == "basic":
            login = f"{quote_plus(client.client_id)}:{quote_plus(client.client_secret or '')}"
            sent.append((b"authorization", basic(login).encode()))
        else:
            form |= {"client_id": client.client_id, "client_secret": client.client_secret}
        body = urlencode({name: value for name, value in form.items() if value}).encode()
        pool = network.pool(connector.name, connector.allow_private, connector.authority)
        url = client.token_url
        reply = await network.send(pool, "POST", url, urlsplit(url).path, sent, body)
        async with aclosing(reply):
            pieces = [piece async for piece in network.content(reply, MAX_REPLY_SIZE)]
        return reply.status, b"".join(pieces)
