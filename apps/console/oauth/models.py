"""The `check_` and `get_` methods are what Authlib asks of a client, a code and a token.

They inherit none of its mixins, so that only a request for OAuth loads it.
"""

from typing import ClassVar
from urllib.parse import urlsplit

from django.db import models
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from apps.console.accounts.models import digest_of
from apps.console.oauth import redirects
from apps.console.tokens.models import Token

#: The only one. What an agent may do is chosen at the consent, whatever its client asks for.
SCOPE = "mcp"
AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
GRANT_TYPES = ["authorization_code", "refresh_token"]


class Client(models.Model):
    """A program that may ask for consent. All that is known of it is its own claim."""

    #: Random, or the address of its metadata document.
    id = models.CharField(max_length=redirects.MAX_LENGTH, primary_key=True)
    name = models.CharField(max_length=80, blank=True)
    redirect_uris = models.JSONField()
    #: Empty for a public client.
    secret_digest = models.CharField(max_length=64, blank=True)
    #: Where it registered from, kept a short while to count against that address.
    address = models.CharField(max_length=45, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name or "A client with no name"

    @property
    def publisher(self) -> str | None:
        """The host of its metadata document, if it has one."""
        return urlsplit(self.id).hostname

    def check_redirect_uri(self, uri: str) -> bool:
        return any(redirects.matches(uri, each) for each in self.redirect_uris)

    def get_default_redirect_uri(self) -> str | None:
        """None for a document, which could change between the question and the answer."""
        return (
            self.redirect_uris[0] if len(self.redirect_uris) == 1 and not self.publisher else None
        )

    def check_client_secret(self, secret: str) -> bool:
        return constant_time_compare(digest_of(secret), self.secret_digest)

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (not self.secret_digest)

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in GRANT_TYPES

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def get_allowed_scope(self, scope: str | None) -> str:
        return SCOPE


class ConsentManager(models.Manager["Consent"]):
    def current(self) -> models.QuerySet["Consent"]:
        """Those whose agent's name has not been given out again since."""
        return self.filter(agent__digest=models.F("agent_digest"))


class Consent(models.Model):
    """A person's leave for one client to act as one of their agents."""

    agent = models.OneToOneField(Token, models.CASCADE, related_name="consent")
    #: A renewed name keeps its row and gets another digest, so nothing from before revives.
    agent_digest = models.CharField(max_length=64)
    client = models.ForeignKey(Client, models.PROTECT, related_name="consents")
    redirect_uri = models.CharField(max_length=redirects.MAX_LENGTH)

    objects: ClassVar[ConsentManager] = ConsentManager()

    def __str__(self) -> str:
        return f"{self.client} as {self.agent}"


class Kind(models.TextChoices):
    CODE = "code"
    ACCESS = "access_token"
    REFRESH = "refresh_token"


class CredentialManager(models.Manager["Credential"]):
    def find(self, secret: str, kind: str) -> "Credential | None":
        """One that has not expired. Its agent may have ended all the same."""
        live = self.filter(expires_at__gt=timezone.now(), consent__in=Consent.objects.current())
        found = live.filter(digest=digest_of(secret), kind=kind)
        return found.select_related("consent__agent__owner").first()


class Credential(models.Model):
    """A code, an access token or a refresh token. A used one is kept, to notice a second use."""

    consent = models.ForeignKey(Consent, models.CASCADE, related_name="credentials")
    kind = models.CharField(max_length=13, choices=Kind)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True, blank=True)
    #: These two are a code's, as its request gave them.
    code_challenge = models.TextField(blank=True)
    redirect_uri = models.TextField(blank=True)
    code_challenge_method = "S256"

    objects: ClassVar[CredentialManager] = CredentialManager()

    def __str__(self) -> str:
        return f"{self.get_kind_display()} of {self.consent}"

    def check_client(self, client: Client) -> bool:
        return self.consent.client_id == client.pk

    def get_redirect_uri(self) -> str:
        return self.redirect_uri

    def get_scope(self) -> str:
        return SCOPE
