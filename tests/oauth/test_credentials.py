"""Codes, access tokens and refresh tokens."""

from base64 import b64encode
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from apps.console import staff
from apps.console.accounts.models import Submission
from apps.console.oauth import server
from apps.console.oauth.metadata import mcp_url
from apps.console.oauth.models import Client, Credential
from apps.console.tokens.actions import create_token, revoke_token
from apps.console.tokens.authentication import authenticate
from apps.console.tokens.models import Token
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from tests.oauth.parties import App, agent_of, http, register


def let_pass(**time):
    passed = timedelta(**time)
    Credential.objects.update(expires_at=F("expires_at") - passed, used_at=F("used_at") - passed)


def test_an_access_token_opens_only_mcp_and_nothing_else_opens_that(app, ana):
    code = app.code(ana)
    tokens = app.redeem(code, resource=mcp_url().replace("http", "HTTP") + "/")
    assert agent_of(tokens).last_used_at is None
    assert Token.objects.get().last_used_at is not None
    at_api = http().get(
        "/api/v1/tables", headers={"Authorization": f"Bearer {tokens['access_token']}"}
    )
    assert (at_api.status_code, "only for /mcp" in at_api.text) == (401, True)
    for other in (code, tokens["refresh_token"]):
        assert agent_of({"access_token": other}) is None
    assert app.refresh({"refresh_token": tokens["access_token"]})["error"] == "invalid_grant"


def test_a_code_is_only_for_its_client_verifier_address_and_resource(app, ana):
    code = app.code(ana)
    for wrong, error in [
        ({"client_id": App.register().client_id}, "invalid_grant"),
        ({"client_id": "unknown\0"}, "invalid_client"),
        ({"code_verifier": "w" * 50}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"redirect_uri": f"{app.redirect_uri}/"}, "invalid_grant"),
        ({"resource": mcp_url().replace("mcp", "api/v1")}, "invalid_target"),
    ]:
        assert app.redeem(code, **wrong)["error"] == error, wrong
    assert agent_of(app.redeem(code))


def test_a_code_that_is_used_twice_revokes_the_agent_unless_it_lacks_the_verifier(app, ana):
    code = app.code(ana)
    tokens = app.redeem(code)
    app.redeem(code, code_verifier="w" * 50)
    assert agent_of(tokens)
    assert app.redeem(code)["error"] == "invalid_grant"
    assert (agent_of(tokens), Token.objects.get().state) == (None, "revoked")


def test_each_credential_expires(app, ana):
    code = app.code(ana)
    let_pass(minutes=6)
    assert app.redeem(code)["error"] == "invalid_grant"
    tokens = app.connect(ana)
    let_pass(seconds=tokens["expires_in"])
    assert agent_of(tokens) is None
    tokens = app.refresh(tokens, scope="mcp offline_access", resource=mcp_url())
    assert agent_of(tokens)
    let_pass(days=90)
    assert app.refresh(tokens)["error"] == "invalid_grant"


def test_a_refresh_token_that_comes_again_later_revokes_the_agent(app, ana):
    first = app.connect(ana)
    assert App.register().refresh(first)["error"] == "invalid_grant"
    second = app.refresh(first)
    assert second["refresh_token"] != first["refresh_token"]
    let_pass(minutes=1)
    assert app.refresh(first)["error"] == app.refresh(second)["error"] == "invalid_grant"
    assert agent_of(second) is None
    assert ana.get("/notices/").text.count("The token ana-some-assistant was revoked") == 1


def test_two_refreshes_at_once_both_work_but_only_one_line_goes_on(app, ana):
    first = app.connect(ana)
    one, other = app.refresh(first), app.refresh(first)
    assert agent_of(one) == agent_of(other) == Token.objects.get()
    let_pass(minutes=59)
    latest = app.refresh(one)
    assert agent_of(latest)
    let_pass(minutes=1)
    assert app.refresh(other)["error"] == "invalid_grant"
    assert agent_of(latest) is None


def test_a_client_that_refreshes_without_pause_fills_no_table(app, ana, monkeypatch):
    monkeypatch.setattr(server, "MAX_CREDENTIALS", 4)
    tokens = app.refresh(app.refresh(app.refresh(app.connect(ana))))
    assert agent_of(tokens)
    assert Credential.objects.count() == 4


@pytest.mark.parametrize("end", ["revoked", "expired", "owner"])
def test_all_ends_with_the_agent_and_a_renewed_name_revives_nothing(app, ana, end):
    tokens = app.connect(ana, name="helper")
    if end == "revoked":
        revoke_token("helper", by=OPERATOR, confirm=agreed)
    elif end == "expired":
        Token.objects.update(expires_at=timezone.now())
    else:
        for active in (False, True):
            staff.change_staff("ana", active=active, by=OPERATOR, confirm=agreed)
    assert (agent_of(tokens), app.refresh(tokens)["error"]) == (None, "invalid_grant")
    renewed = create_token("helper", agent=True, owner="ana", by=OPERATOR)
    assert (agent_of(tokens), app.refresh(tokens)["error"]) == (None, "invalid_grant")
    app.post("revoke", token=tokens["refresh_token"])
    assert authenticate(renewed.secret).state == "active"


def test_a_client_revokes_an_access_token_alone_or_everything(app, ana):
    first = app.connect(ana)
    assert App.register().post("revoke", token=first["refresh_token"]).status_code == 400
    assert app.post("revoke", token="unknown").status_code == 200
    assert app.post("revoke", token=first["access_token"]).status_code == 200
    assert agent_of(first) is None
    second = app.refresh(first)
    assert agent_of(second)
    app.post("revoke", token=second["refresh_token"], token_type_hint="access_token")
    assert (agent_of(second), Token.objects.get().state) == (None, "revoked")


def test_a_client_with_a_secret_needs_it_and_no_secret_is_stored(ana):
    registered = register(token_endpoint_auth_method="client_secret_post").json()
    app, secret = App(registered["client_id"]), registered["client_secret"]
    assert ana.get(app.address(code_challenge=None, code_challenge_method=None)).status_code == 400
    code = app.code(ana)
    for wrong in (None, "wrong"):
        assert app.redeem(code, client_secret=wrong)["error"] == "invalid_client"
    tokens = app.redeem(code, client_secret=secret)
    basic = {"Authorization": "Basic " + b64encode(f"{app.client_id}:{secret}".encode()).decode()}
    assert agent_of(app.refresh(tokens, headers=basic))
    stored = str([list(each.objects.values()) for each in (Client, Credential, Submission, Token)])
    for each in (secret, code, tokens["access_token"], tokens["refresh_token"]):
        assert each[3:] not in stored


def test_no_other_grant_is_offered_and_an_unknown_client_is_told_to_register(app):
    for grant in ("password", "client_credentials", 'é"', None):
        assert app.post("token", grant_type=grant).json()["error"] == "unsupported_grant_type"
    assert App("gone").post("token", grant_type="refresh_token").status_code == 401
