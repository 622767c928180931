"""An MCP client and a person's browser, at the Console in this process."""

from base64 import urlsafe_b64encode
from dataclasses import dataclass
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.test import Client

from apps.console.oauth.metadata import mcp_url
from apps.console.tokens.authentication import NotAuthenticated, authenticate
from tests.forms import form_with

CALLBACK = "https://assistant.example/callback"
VERIFIER = "v" * 50
CHALLENGE = urlsafe_b64encode(sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def http():
    return Client(enforce_csrf_checks=True, SERVER_NAME="127.0.0.1")


def browser_of(person):
    browser = http()
    browser.force_login(person)
    return browser


def register(headers=None, **metadata):
    sent = {"client_name": "Some Assistant", "redirect_uris": [CALLBACK]} | metadata
    return http().post("/oauth/register", sent, "application/json", headers=headers)


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def agent_of(tokens):
    """The agent that /mcp would let in, or None."""
    try:
        return authenticate(tokens["access_token"], for_mcp=True)
    except NotAuthenticated:
        return None


@dataclass
class App:
    client_id: str
    redirect_uri: str = CALLBACK

    @classmethod
    def register(cls, **metadata):
        registered = register(**metadata).json()
        return cls(registered["client_id"], registered["redirect_uris"][0])

    def address(self, **changes):
        asked = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": "mcp",
            "state": "a b&c",
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "resource": mcp_url(),
        } | changes
        given = {name: value for name, value in asked.items() if value is not None}
        return f"/oauth/authorize?{urlencode(given, doseq=True)}"

    def consent(self, browser, **typed):
        return form_with(browser.get(self.address()), "Connect").send(browser, **typed)

    def code(self, browser, **typed):
        return query_of(self.consent(browser, **typed)["Location"])["code"]

    def post(self, endpoint, headers=None, **fields):
        sent = {"client_id": self.client_id} | fields
        given = urlencode({name: value for name, value in sent.items() if value is not None})
        form = "application/x-www-form-urlencoded"
        return http().post(f"/oauth/{endpoint}", given, form, headers=headers)

    def redeem(self, code, **changes):
        fields = {"redirect_uri": self.redirect_uri, "code_verifier": VERIFIER} | changes
        return self.post("token", grant_type="authorization_code", code=code, **fields).json()

    def connect(self, browser, **typed):
        return self.redeem(self.code(browser, **typed))

    def refresh(self, tokens, **more):
        secret = tokens["refresh_token"]
        return self.post("token", grant_type="refresh_token", refresh_token=secret, **more).json()
