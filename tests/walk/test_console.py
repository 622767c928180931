"""Every URL of the Console, as nobody and as each role."""

import re
from contextlib import closing
from html import unescape
from urllib.parse import urljoin, urlsplit

import httpx
import pytest
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.test import Client
from django.urls import resolve, reverse

from apps.console.accounts.models import LoginPolicy
from apps.core.actors import OPERATOR, StaffRole
from apps.store import installation, notifications
from apps.tables import screening
from tests.browsing import logged_in
from tests.forms import forms_on
from tests.walk.addresses import addresses
from tests.walk.checks import contents, jargon

#: What OAuth's clients call. None of it reads a cookie.
FOR_CLIENTS = {
    f"oauth:{name}"
    for name in ("register", "resource_metadata", "revoke", "server_metadata", "token")
}
#: All that answers without a login. Adding to it is a decision about the security model.
OPEN = {
    *FOR_CLIENTS,
    "accounts:forgot",
    "accounts:link",
    "admin:login",
    "apps.agent.admission.admit",
    "apps.agent.admission.refuse",
    "apps.core.views.health",
    "apps.core.views.ready",
    "spreadsheets:data",
    "workspace:shared",
}
#: Files and apps of the agent's, which other tests may have removed.
ELSEWHERE = {"workspace:download"}


@pytest.fixture
def everywhere(run):
    run("CREATE TABLE crm.people (id int PRIMARY KEY, note text)")
    run("INSERT INTO crm.people VALUES (1, 'internal marker')")
    screening.screen()  # Or the first page that reads the table would.
    notifications.count_unread(installation.current(), OPERATOR)  # The first count builds an index.
    return addresses(settings.ROOT_URLCONF, ["crm.people"])


def test_a_visitor_is_sent_to_the_login_page_and_changes_nothing(everywhere, owner_of):
    before, answered = contents(owner_of), set()
    for name, path in everywhere:
        for response in (Client().get(path), Client().post(path)):
            assert "internal marker" not in response.text, path
            if not response.get("Location", "").startswith(f"{reverse('admin:login')}?next="):
                answered.add(name)
    assert answered == OPEN
    assert contents(owner_of) == before


@pytest.mark.parametrize("role", StaffRole)
def test_no_page_fails_for_any_role_and_a_viewer_changes_nothing(
    everywhere, console, admitted, owner_of, role
):
    client = console(role)
    before = contents(owner_of)
    walked = [(name, path) for name, path in everywhere if name != "admin:logout"]

    def status(response):
        response.getvalue()  # A download holds its table until it has been read.
        return response.status_code

    for _, path in walked:
        assert status(client.get(path)) != 500, path
    assert contents(owner_of) == before, "a GET changed something"
    token = forms_on(client.get("/"))[0].data()
    for _, path in walked:
        first = client.post(path, token)
        assert status(first) != 500, path
        if first.status_code == 302:  # Also where test_forms.py is not shown the form.
            admitted.clear()
            assert (client.post(path, token).url, admitted) == (first.url, []), path
        LoginPolicy.objects.all().delete()  # Or requiring two-step login would end the walk.

    assert SESSION_KEY in client.session, "the walk lost its login"
    if role is StaffRole.VIEWER:
        assert contents(owner_of) == before


def test_every_post_needs_the_csrf_token(everywhere, console):
    careless = Client(enforce_csrf_checks=True)
    careless.cookies = console("owner").cookies
    assert {
        name for name, path in everywhere if careless.post(path).status_code != 403
    } == FOR_CLIENTS


@pytest.fixture(scope="module")
def demo(stack):
    stack.run("demo")


@pytest.mark.parametrize("role", ["viewer", "member", "owner"])
def test_every_link_that_a_role_is_shown_works_on_the_running_stack(stack, demo, role):
    name = "olive" if role == "owner" else f"walking-{role}"
    if role != "owner":
        stack.add_staff(name, role)
    waiting, seen = ["/"], {"admin:index"}
    with closing(logged_in(stack, name)) as client:
        while waiting:
            page = client.get(address := waiting.pop(), follow_redirects=True)
            assert page.status_code == httpx.codes.OK, address
            assert "html" not in page.headers["Content-Type"] or jargon(page.text) == [], address
            for link in re.findall(r'<a [^>]*?href="([/?][^"]*)"', page.text):
                link = urljoin(address, unescape(link))
                if (view := resolve(urlsplit(link).path).view_name) not in seen | ELSEWHERE:
                    seen.add(view)
                    waiting.append(link)
    assert len(seen) > 30
