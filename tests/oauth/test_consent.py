"""The consent, and the page that says how to connect."""

import re
from datetime import timedelta
from html import unescape
from urllib.parse import quote

import pytest
from django.conf import settings as django_settings

from apps.console import staff
from apps.console.accounts.models import LoginPolicy
from apps.console.models import Staff
from apps.console.tokens.actions import create_token
from apps.console.tokens.models import Token
from apps.core.actors import OPERATOR
from tests.accounts.person import code_for, key_on
from tests.forms import form_with
from tests.installation import PASSWORD
from tests.oauth.parties import CALLBACK, App, agent_of, browser_of, http, query_of


def link_to(response, words):
    found = re.search(rf'href="([^"]*)"[^>]*>{words}', response.text)
    return found and unescape(found[1])


def test_consent_makes_a_masked_agent_and_answers_with_the_state_and_the_issuer(ana):
    app = App.register(client_name="<b>Some</b> Assistant", redirect_uris=[f"{CALLBACK}?own=1"])
    question = ana.get(app.address())
    assert "&lt;b&gt;Some&lt;/b&gt; Assistant" in question.text
    assert "whoever runs <strong>assistant.example</strong>" in question.text
    assert question["X-Frame-Options"] == "DENY"
    assert not Token.objects.exists()

    form = form_with(question, "Connect")
    answer = form.send(ana, name="helper")
    assert form.send(ana, name="helper")["Location"] == answer["Location"], "a double click"
    sent = query_of(answer["Location"])
    agent = agent_of(app.redeem(sent.pop("code")))
    assert sent == {"own": "1", "state": "a b&c", "iss": django_settings.CONSOLE_URL}
    assert (agent.name, agent.owner_name, agent.is_agent) == ("helper", "ana", True)
    assert agent.actor.clearance == "internal"


@pytest.mark.parametrize(
    ("registered", "asked"),
    [
        ("http://127.0.0.1/cb", "http://127.0.0.1:50123/cb"),
        ("cursor://anysphere.cursor-mcp/oauth/callback",) * 2,
    ],
)
def test_a_program_on_the_computer_gets_its_answer(ana, registered, asked):
    app = App(App.register(redirect_uris=[registered]).client_id, asked)
    assert "a program on this computer" in ana.get(app.address()).text
    answer = app.consent(ana)["Location"]
    assert answer.startswith(f"{asked}?code=")
    assert agent_of(app.redeem(query_of(answer)["code"]))


@pytest.mark.parametrize("button", [0, 1])
@pytest.mark.parametrize(("host", "stays"), [("127.0.0.1", False), ("localhost", True)])
def test_a_client_at_the_consoles_own_host_is_sent_no_login(ana, button, host, stays):
    app = App.register(redirect_uris=[f"http://{host}:50123/cb"])
    refused, question = ana.get(app.address(response_type="token")), ana.get(app.address())
    assert bool(link_to(refused, "Tell the client")) == stays
    assert ("logs this browser out" not in question.text) == stays
    form, copy = form_with(question, "Connect"), http()
    copy.cookies.load({name: cookie.value for name, cookie in ana.cookies.items()})
    answer = form.send(ana, form.buttons[button])["Location"]
    assert answer.startswith(f"{app.redirect_uri}?")
    assert bool(ana.cookies[django_settings.SESSION_COOKIE_NAME].value) == stays
    assert form.send(copy, form.buttons[button])["Location"] == answer, "a double click"
    assert (copy.get("/account/").status_code == 200) == stays


def test_only_the_way_to_a_consent_leaves_a_popup_with_its_opener(app, ana):
    def policy(browser, path):
        return browser.get(path)["Cross-Origin-Opener-Policy"]

    onward = f"?next={quote(app.address())}"
    assert policy(ana, f"/account/two-step/{onward}") == "unsafe-none"
    assert policy(ana, f"/account/{onward}") == policy(http(), "/login/") == "same-origin"


def test_cancelling_tells_the_client_and_makes_nothing(app, ana):
    form = form_with(ana.get(app.address()), "Connect")
    sent = query_of(form.send(ana, form.buttons[1], name="")["Location"])
    assert (sent["error"], sent["state"]) == ("access_denied", "a b&c")
    assert sent["iss"] == django_settings.CONSOLE_URL
    assert not Token.objects.exists()


def test_a_bad_request_sends_the_browser_nowhere(app, ana):
    for wrong, error in [
        ({"client_id": "unknown"}, None),
        ({"client_id": None}, None),
        ({"client_id": "https://[\0"}, None),
        ({"redirect_uri": "https://elsewhere.example/callback"}, None),
        ({"redirect_uri": [CALLBACK, CALLBACK]}, None),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"resource": "https://elsewhere.example/mcp"}, "invalid_target"),
    ]:
        response = ana.get(app.address(**wrong))
        back = link_to(response, "Tell the client")
        assert (response.status_code, back and query_of(back)["error"]) == (400, error), wrong
    assert ana.get(app.address(resource=None, redirect_uri=None, scope="any")).status_code == 200


def test_a_consent_needs_the_form_and_is_asked_again_after_the_login_has_ended(app, ana):
    form = form_with(ana.get(app.address()), "Connect")
    assert form.send(ana, csrfmiddlewaretoken="").status_code == 403
    ana.session.flush()
    assert form.send(ana).url == f"/login/?next={quote(app.address())}"
    assert not Token.objects.exists()


def test_the_login_and_a_forced_enrolment_lead_back_to_the_consent(app):
    staff.add_staff("bo", "member", PASSWORD, by=OPERATOR)
    LoginPolicy.objects.create(requires_second_step=True)
    browser = http()
    login = form_with(browser.get(app.address(), follow=True), "Log in")
    enrolment = browser.get(login.send(browser, username="bo", password=PASSWORD).url, follow=True)
    codes = form_with(enrolment, "Confirm").send(browser, code=code_for(key_on(enrolment.text)))
    assert link_to(codes, "I have saved them") == app.address()
    assert agent_of(app.connect(browser)).owner_name == "bo"


def test_connecting_again_keeps_the_name_and_the_limits_and_ends_the_old_tokens(app, ana, run):
    run("CREATE TABLE crm.people (id int)")
    old = app.connect(ana, name="helper", access="read", scope="some", apps=["crm"], days=30)
    new = App.register().connect(ana)
    assert (agent_of(old), app.refresh(old)["error"]) == (None, "invalid_grant")
    agent = agent_of(new)
    assert (agent.name, agent.read_only, agent.apps) == ("helper", True, ["crm"])
    assert round((agent.expires_at - agent.created_at) / timedelta(days=1)) == 30
    assert agent_of(app.connect(ana, name="second"))
    assert agent_of(new)


def test_no_other_agent_is_replaced(app, ana):
    tokens = app.connect(ana)
    create_token("script", agent=True, owner="ana", by=OPERATOR)
    lookalike = App.register(redirect_uris=["https://elsewhere.example/callback"])
    bo = browser_of(Staff.objects.create(username="bo", role="admin"))
    assert "is in use" in lookalike.consent(ana, name="ana-some-assistant").text
    assert "is in use" in app.consent(ana, name="script").text
    assert "Choose another name" in app.consent(bo, name="ana-some-assistant").text
    assert agent_of(lookalike.connect(ana)).name == "ana-some-assistant-2"
    assert agent_of(app.connect(bo)).name == "bo-some-assistant"
    assert agent_of(tokens).name == "ana-some-assistant"


def test_nobody_gives_an_agent_more_than_they_may(app, run):
    run("CREATE TABLE crm.people (id int)")
    run("CREATE SCHEMA hr; CREATE TABLE hr.people (id int)")
    refused = browser_of(Staff.objects.create(username="vi", role="viewer")).get(app.address())
    assert refused.status_code == 403
    assert query_of(link_to(refused, "Tell the client"))["error"] == "access_denied"

    limited = browser_of(Staff.objects.create(username="li", role="member", apps=["crm"]))
    assert 'value="hr"' not in limited.get(app.address()).text
    assert "Location" not in app.consent(limited, scope="some", apps=["hr"])
    actor = agent_of(app.connect(limited, owner="vi", kind="program")).actor
    assert (actor.name, actor.is_agent, actor.apps) == ("li-some-assistant", True, {"crm"})
    assert "Location" not in app.consent(limited, unmasked="confidential")

    admin = browser_of(Staff.objects.create(username="ad", role="admin"))
    assert "Location" not in app.consent(admin, unmasked="restricted")
    assert agent_of(app.connect(admin, unmasked="confidential")).actor.clearance == "confidential"


TLS = {"site_host": "a.example", "console_host": "b.example", "certificate": "/c", "key": "/k"}


@pytest.mark.parametrize(
    ("config", "warning", "can_log_in", "hosted"),
    [
        ({}, "works only on the machine", True, False),
        ({"host": "box.example"}, "is plain HTTP", False, False),
        ({"tls": TLS}, "reachable from the internet", True, True),
        ({"tls": TLS | {"console_networks": ["10.0.0.0/8"]}}, "only some networks", True, True),
    ],
)
def test_the_instructions_say_who_can_reach_the_address(
    ana, settings, monkeypatch, config, warning, can_log_in, hosted
):
    config = settings.HOME.config.changed(**config)
    monkeypatch.setitem(vars(settings.HOME), "config", config)
    settings.CONSOLE_URL = config.console_url
    text = ana.get("/agent/connect/").text
    assert warning in text
    assert f"codex mcp add bulkhead --url {config.console_url}/mcp --bearer" in text
    assert ("pi mcp login" in text, "developer mode" in text) == (can_log_in, hosted)


def test_there_is_no_login_over_plain_http_from_another_machine(app, ana, settings):
    settings.ALLOWED_HOSTS = ["box.example"]
    assert "https" in ana.get(app.address(), headers={"Host": "box.example"}).text
    answer = app.post("token", {"Host": "box.example"}, grant_type="refresh_token")
    assert answer.json()["error"] == "insecure_transport"
