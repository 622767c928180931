"""Authlib's authorization server, over our models. Its "user" is a `Consent`.

It loads cryptography, so import this only where a request needs it.
"""

from collections.abc import Sequence
from copy import copy
from datetime import timedelta
from typing import Any

from authlib.integrations.django_oauth2 import AuthorizationServer
from authlib.oauth2 import OAuth2Error, OAuth2Request, rfc7009, rfc7636, rfc9207
from authlib.oauth2.rfc6749 import InvalidClientError, InvalidGrantError, grants
from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone

from apps.console.accounts.models import digest_of
from apps.console.oauth import clients, metadata
from apps.console.oauth.models import AUTH_METHODS, SCOPE, Client, Consent, Credential, Kind
from apps.console.tokens import revocation
from apps.console.tokens.models import Token, new_secret
from apps.core.errors import Refusal

LIFETIMES = {
    Kind.CODE: timedelta(minutes=5),
    Kind.ACCESS: timedelta(hours=1),
    Kind.REFRESH: timedelta(days=90),
}
#: Two windows of one client may refresh at once, and an answer may get lost. Neither is theft.
REUSE_GRACE = timedelta(seconds=30)
#: For each consent. Refreshing every hour never comes to as many.
MAX_CREDENTIALS = 5_000

Request = OAuth2Request[Any, Any]


class Server(AuthorizationServer[Any, Any]):
    def __init__(self, asking: Client | None = None) -> None:
        """`asking` is the client at the consent page, which may not be stored yet."""
        super().__init__(Client, Credential)
        self.asking = asking
        self.register_grant(CodeGrant, [CodeChallenge()])
        self.register_grant(RefreshGrant)
        self.register_endpoint(Revocation)
        self.register_extension(Issuer())
        self.register_token_generator("default", _issue_tokens)

    def query_client(self, client_id: str) -> Client | None:
        return self.asking or clients.stored(client_id)

    def authenticate_client(
        self, request: Request, methods: Sequence[str], endpoint: str = "token"
    ) -> Any:
        try:
            return super().authenticate_client(request, methods, endpoint)
        except InvalidClientError as error:
            error.status_code = 401  # Only at this status do some clients register again.
            raise

    def save_token(self, token: dict[str, Any], request: Request) -> None:
        """They were stored as they were made, so only the oldest are left to delete."""
        oldest = request.user.credentials.order_by("-pk")[MAX_CREDENTIALS:]
        Credential.objects.filter(pk__in=oldest).delete()


class AuthorizationRequest:
    """What a client asks of a person, once it has been checked."""

    def __init__(self, request: HttpRequest, client: Client) -> None:
        """A refusal's fact `back`, if it has one, is the address that tells the client."""
        request = copy(request)
        request.POST = QueryDict()  # Authlib would take the person's form for the client's words.
        self.request, self.client, self.server = request, client, Server(client)
        try:
            self.grant = self.server.get_consent_grant(request, end_user=request.user)
        except OAuth2Error as error:
            back = self.server.handle_error_response(request, error).get("Location")
            fault = error.description.removesuffix(".")
            raise Refusal(f"The client's request is not valid. {fault}.", back=back) from None
        self.redirect_uri = str(self.grant.redirect_uri)

    def answer(self, consent: Consent | None) -> HttpResponse:
        """Send the browser to the client, with a code or with a no."""
        return self.server.create_authorization_response(self.request, consent, self.grant)


class Issuer(rfc9207.IssuerParameter):
    def get_issuer(self) -> str:
        return settings.CONSOLE_URL


class CodeChallenge(rfc7636.CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]

    def is_code_challenge_required(self, request: Request) -> bool:
        return True


class CodeGrant(grants.AuthorizationCodeGrant[Any, Consent, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

    def validate_requested_scope(self) -> None:
        _check_resource(self.request)

    def generate_authorization_code(self) -> str:
        return new_secret()

    def save_authorization_code(self, code: str, request: Request) -> None:
        challenge, uri = request.payload.data["code_challenge"], request.payload.redirect_uri
        _store(code, Kind.CODE, request.user, code_challenge=challenge, redirect_uri=uri or "")

    def query_authorization_code(self, code: str, client: Client) -> Credential | None:
        _check_resource(self.request)
        return _usable(code, Kind.CODE, client)

    def authenticate_user(self, authorization_code: Credential) -> Consent:
        """This comes after PKCE, so a code from a browser's history can end nothing."""
        unused = Credential.objects.filter(pk=authorization_code.pk, used_at=None)
        if not unused.update(used_at=timezone.now()):
            raise _reused(authorization_code)
        return authorization_code.consent

    def delete_authorization_code(self, authorization_code: Credential) -> None:
        """It stays until it expires, marked as used."""


class RefreshGrant(grants.RefreshTokenGrant[Any, Consent, Any]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

    def authenticate_refresh_token(self, refresh_token: str) -> Credential | None:
        _check_resource(self.request)
        return _usable(refresh_token, Kind.REFRESH, self.client)

    def _validate_token_scope(self, token: Credential) -> None:
        """A client may repeat scopes that it asked for in vain. They are ignored here too."""

    def authenticate_user(self, refresh_token: Credential) -> Consent:
        if refresh_token.used_at is None:
            # With any that a repeat within the grace got, so that only one line of tokens goes on.
            unused = refresh_token.consent.credentials.filter(kind=Kind.REFRESH, used_at=None)
            unused.update(used_at=timezone.now())
        elif timezone.now() - refresh_token.used_at > REUSE_GRACE:
            raise _reused(refresh_token)
        return refresh_token.consent

    def revoke_old_credential(self, refresh_token: Credential) -> None:
        """It stays until it expires, marked as used."""


class Revocation(rfc7009.RevocationEndpoint[Any, Consent, Any]):
    def query_token(self, token_string: str, token_type_hint: str) -> Credential | None:
        return Credential.objects.find(token_string, token_type_hint)

    def revoke_token(self, token: Credential, request: Request) -> None:
        if token.kind == Kind.REFRESH:
            _withdraw(token.consent)
        else:
            token.delete()


def _check_resource(request: Request) -> None:
    """RFC 8707. A client that names none gets a token for /mcp all the same."""
    named = request.payload.datalist.get("resource", [])
    if not all(metadata.is_mcp_url(each) for each in named if each):
        raise OAuth2Error(f"The only resource here is {metadata.mcp_url()}", error="invalid_target")


def _usable(secret: str, kind: Kind, client: Client) -> Credential | None:
    found = Credential.objects.find(secret, kind)
    is_usable = found and found.check_client(client) and found.consent.agent.state == "active"
    return found if is_usable else None


def _withdraw(consent: Consent, why: str = "") -> None:
    """By revoking its agent, so that no list shows one as active that nothing can use."""
    revocation.revoke(Token.objects.filter(digest=consent.agent_digest), why)


def _reused(credential: Credential) -> InvalidGrantError:
    """Either this caller or the first has stolen it, and nobody can tell which."""
    why = "A secret of its login was used twice, so it may have been copied. Connect it again."
    _withdraw(credential.consent, why)
    return InvalidGrantError("This was used before, so the agent is revoked. Connect again.")


def _issue_tokens(*, user: Consent, request: Request, **ignored: object) -> dict[str, object]:
    return {
        "token_type": "Bearer",
        "access_token": _store(new_secret(), Kind.ACCESS, user),
        "expires_in": int(LIFETIMES[Kind.ACCESS].total_seconds()),
        "refresh_token": _store(new_secret(), Kind.REFRESH, user),
        "scope": SCOPE,
    }


def _store(secret: str, kind: Kind, consent: Consent, **fields: str) -> str:
    until = timezone.now() + LIFETIMES[kind]
    consent.credentials.create(kind=kind, digest=digest_of(secret), expires_at=until, **fields)
    return secret
