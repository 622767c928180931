import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.connectors import actions
from apps.core.actors import OPERATOR
from tests.system.conftest import call, entries, refusal
from tests.system.upstream import Handler


class Provider:
    """It honours each refresh token once."""

    def __init__(self, upstream):
        self.upstream, self.issued, self.lifetime = upstream, 0, 3600
        upstream.routes["/token"] = self.grant

    def grant(self, handler):
        if handler.seen.form.get("refresh_token") != f"refresh-{self.issued}":
            return handler.reply({"error": "invalid_grant", "echo": handler.seen.body}, 400)
        self.issued += 1
        tokens = {f"{kind}_token": f"{kind}-{self.issued}" for kind in ("access", "refresh")}
        return handler.reply(tokens | {"expires_in": self.lifetime})

    def secret(self, **changes):
        client = {"token_url": f"{self.upstream.url}/token", "client_id": "me"}
        client |= {"client_secret": "client-secret", "refresh_token": "refresh-0"}
        return {"type": "oauth2", "value": json.dumps(client | changes, indent=2)}


@pytest.fixture
def provider(upstream):
    return Provider(upstream)


def test_callers_share_one_refresh_and_see_no_token(connect, provider, upstream):
    upstream.on("/leak", ["access-1", "refresh-1", "refresh-0", "client-secret"])
    name = connect(provider.secret())
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(lambda _: call(name, "/leak"), range(6)))
    assert provider.issued == 1
    assert upstream.seen[-1].headers["authorization"] == "Bearer access-1"
    assert {word for reply in replies for word in reply.body} == {"[redacted]"}
    assert [entry.status for entry in entries(name, text="/token")] == [200]


def test_a_replaced_refresh_token_outlives_a_crash(connect, provider, restart_system):
    provider.lifetime = 0
    name = connect(provider.secret())
    call(name)
    call(name)
    restart_system()
    assert (call(name).status, provider.issued) == (200, 3)


def test_a_rejected_token_is_renewed_once(connect, provider, upstream):
    upstream.routes["/"] = lambda handler: handler.echo(200 if provider.issued == 2 else 401)
    upstream.on("/never", {}, 401)
    name = connect(provider.secret())
    assert call(name).status == 200
    assert [e.status for e in entries(name, event="call") if e.path == "/"] == [200, 401]
    assert (call(name, "/never").status, provider.issued) == (401, 3)


def test_a_failed_refresh_repeats_nothing_that_the_provider_said(connect, provider):
    message = str(refusal(connect(provider.secret(refresh_token="revoked-token"))))
    assert "status 400, invalid_grant" in message
    assert "revoked-token" not in message


def test_client_credentials_can_go_in_a_basic_header(connect, provider, upstream):
    upstream.on("/token", {"access_token": "machine-token"})
    call(connect(provider.secret(refresh_token=None, client_auth="basic", scope="read")))
    assert upstream.seen[0].form == {"grant_type": "client_credentials", "scope": "read"}
    assert upstream.seen[0].headers["authorization"] == "Basic bWU6Y2xpZW50LXNlY3JldA=="


def test_the_token_url_is_held_to_the_connectors_addresses(connect, provider, upstream):
    name = connect(provider.secret())
    before = actions.get_connector(name, by=OPERATOR)
    public = before.changed(url=f"https://localhost:{upstream.server_port}", allow_private=False)
    actions.change_connector(before, public, by=OPERATOR)
    assert "token_url is refused" in str(refusal(name))
    assert upstream.seen == []


def test_a_token_request_that_fails_is_on_record_as_ended(connect, provider, upstream):
    upstream.routes["/token"] = Handler.babble
    name = connect(provider.secret())
    assert refusal(name).cause == "upstream"
    (asked,) = entries(name, event="call")
    assert (asked.status, "did not answer in HTTP" in asked.detail) == (502, True)


def test_the_audience_is_sent(connect, provider, upstream):
    call(connect(provider.secret(audience="https://api.example.com/")))
    assert upstream.seen[0].form["audience"] == "https://api.example.com/"


def test_only_a_denial_advises_setting_the_secret_again(connect, provider, upstream):
    provider.lifetime = 0
    name = connect(provider.secret())
    call(name)
    for body, status in (
        ({"error": "temporarily_unavailable"}, 503),
        ({"error": "invalid_request"}, 500),
        ({"error": "access_denied"}, 429),
        (b"<h1>Down for maintenance</h1>", 200),
        (b"Blocked by the firewall", 403),
    ):
        upstream.on("/token", body, status)
        message = str(refusal(name))
        assert ("try later" in message.lower(), "Set the secret" in message) == (True, False)
    upstream.routes["/token"] = provider.grant
    assert (call(name).status, provider.issued) == (200, 2)
    provider.issued = 9
    assert f"Set the secret {name} again" in str(refusal(name))
