"""Deployed apps, behind the real nginx."""

import httpx
import pytest
from playwright.sync_api import expect

from apps.core.surfaces import Account
from apps.workspace.code_apps import hosting
from tests.fixtures.browser import open_screen
from tests.installation import eventually, free_ports
from tests.workspace.desk import put

PROBE = """
import os
from django.db import connections
from django.http import JsonResponse

def attempt(alias, statement):
    try:
        with connections[alias].cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchone()[0]
    except Exception as error:
        return str(error)

def probe(request):
    reply = JsonResponse({"uid": os.geteuid(), "headers": dict(request.headers), "tried": [
        attempt(*each.split(":")) for each in request.GET.getlist("try")]})
    reply.set_cookie("planted", "1")
    return reply

urlpatterns.append(path("probe/", probe))
"""


def deployed(stack, name, surface):
    stack.run("app", "new", name, "--surface", surface)
    urls = stack.home.workspace / f"apps/{name}/urls.py"
    put(stack.home, f"apps/{name}/urls.py", urls.read_text() + PROBE)
    approved = stack.run("approve", stack.run("--as", "agent", "app", "deploy", name)["request"])
    url = approved["message"].rpartition(" ")[2]
    eventually(lambda: answers(url))
    return url


def answers(url):
    """nginx takes a moment to read its new configuration."""
    try:
        return httpx.get(url).status_code in (200, 302)
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def desk(stack):
    settings = stack.home.config_file.read_text()
    stack.home.config_file.write_text(
        stack.home.config.changed(apps_port=free_ports(1)[0]).as_yaml()
    )
    yield deployed(stack, "helpdesk", "console")
    stack.run("app", "remove", "helpdesk")
    stack.home.config_file.write_text(settings)


@pytest.fixture(scope="module")
def guestbook(stack):
    yield deployed(stack, "guestbook", "site")
    stack.run("app", "remove", "guestbook")


def test_staff_open_a_console_app_from_the_console_and_use_it(stack, desk, owner_page):
    open_screen(owner_page, "Apps")
    owner_page.get_by_role("link", name="Open Helpdesk").click()
    owner_page.get_by_label("Text").fill("<b>Call Ana</b>")
    owner_page.get_by_role("button", name="Add").click()
    expect(owner_page.get_by_role("listitem")).to_contain_text("<b>Call Ana</b> olive")
    assert owner_page.url == desk
    assert not desk.startswith((stack.console_url, stack.site_url))


def test_a_console_app_needs_a_login_and_never_sees_it(stack, desk, olive):
    stranger = httpx.get(desk, headers={"X-Staff": "owner mallory"}, follow_redirects=True)
    assert str(stranger.url).startswith(f"{stack.console_url}/login/")
    tries = [
        "default:select current_user",
        "default:table public.console_staff",
        "site_db:select 1",
    ]
    reply = olive.get(f"{desk}probe/", params={"try": tries}, headers={"X-Staff": "owner mallory"})
    seen = reply.json()
    assert seen["uid"] == stack.home.user(Account.AGENT).pw_uid
    assert (seen["headers"]["X-Staff"], seen["headers"].get("Cookie")) == ("owner olive", None)
    assert "Set-Cookie" not in reply.headers
    role, staff, site = seen["tried"]
    assert (role, "permission denied" in staff, "cannot use" in site) == (
        "bulkhead_apps",
        True,
        True,
    )
    forged = olive.post(desk, data={"text": "x"}, headers={"Origin": stack.site_url})
    assert forged.status_code == 403


def test_a_site_app_adds_rows_that_only_staff_can_read(stack, guestbook, olive):
    assert httpx.post(guestbook, data={"text": "<i>Hello</i>"}).status_code == 302
    assert "&lt;i&gt;Hello" in olive.get("/agent/apps/guestbook/").text
    tries = ["console_site_db:table messages", "default:select 1"]
    seen = olive.get(f"{guestbook}probe/", params={"try": tries}).json()
    assert seen["uid"] == stack.home.user(Account.SITE).pw_uid
    assert "Cookie" not in seen["headers"]
    assert "permission denied" in seen["tried"][0]
    assert "site process cannot use" in seen["tried"][1]
    assert httpx.get(f"{guestbook}static/app.css").headers["Content-Type"] == "text/css"


def test_the_public_port_cannot_vouch_for_staff(stack, desk, guestbook):
    seen = httpx.get(f"{guestbook}probe/", headers={"X-Staff": "owner mallory"}).json()
    assert "X-Staff" not in seen["headers"]
    direct = httpx.HTTPTransport(uds=str(stack.home.socket("app-helpdesk")))
    with httpx.Client(transport=direct) as client:
        assert client.get("http://localhost/apps/helpdesk/").status_code == 403


def test_a_site_app_follows_the_sites_mode(stack, guestbook):
    link = stack.run("site", "mode", "link")["url"]
    try:
        assert httpx.get(guestbook).status_code == 404
        sent = httpx.post(f"{link}apps/guestbook/", data={"text": "x"}, follow_redirects=True)
        assert (str(sent.url), sent.status_code) == (f"{link}apps/guestbook/?sent", 200)
    finally:
        stack.run("site", "mode", "open")


def test_a_broken_version_is_rolled_back_and_takes_nothing_down(stack, desk, guestbook, olive):
    schema = (stack.home.workspace / "apps/guestbook/schema.sql").read_text()
    put(stack.home, "apps/guestbook/schema.sql", f"{schema}CREATE TABLE extra (a text);")
    put(stack.home, "apps/guestbook/views.py", "def index(request):\n    return 1 / 0\n")
    request = stack.run("app", "deploy", "guestbook")["request"]
    refusal = stack.refusal("approve", request)
    assert "the version before it still runs" in refusal
    assert 'guestbook/views.py", line 2' in refusal
    assert "ZeroDivisionError" in refusal
    assert "Send" in httpx.get(guestbook).text
    assert olive.get(desk).status_code == 200
    with stack.superuser("console_site_db") as owner:
        assert owner.execute("SELECT to_regclass('app_guestbook.extra')").fetchone() == (None,)
    stack.run("reject", request)
    assert [check for check in stack.run("verify")["checks"] if not check["ok"]] == []


def test_a_new_version_takes_over_and_is_loaded_again_once_lost(stack, guestbook):
    for name, text in {
        "app.yaml": "title: Prices\nsurface: site\ndatabase: site_db\n",
        "schema.sql": "CREATE TABLE prices (plan text PRIMARY KEY, euros numeric(6,2));",
        "rows/prices.csv": "\ufeffPlan,euros\r\nAño,9.50\r\n\r\n",
        "views.py": "from django.http import HttpResponse\nindex = lambda request: HttpResponse()",
    }.items():
        put(stack.home, f"apps/guestbook/{name}", text)
    stack.run("approve", stack.run("app", "deploy", "guestbook")["request"])
    tries = {"try": ["site_db:select plan || euros from prices", "site_db:delete from prices"]}
    read, deleted = httpx.get(f"{guestbook}probe/", params=tries).json()["tried"]
    assert (read, "permission denied" in deleted) == ("Año9.50", True)

    # As after a restore, which brings back the databases alone.
    (stack.home.root / "apps/hosted.json").unlink()
    eventually(lambda: "guestbook" in hosting.hosted(stack.home))
    assert httpx.get(f"{guestbook}probe/", params=tries).json()["tried"][0] == read


def test_a_site_app_stops_when_values_in_its_files_become_confidential(stack):
    rows = (
        "CREATE TABLE partners.firms (firm text); INSERT INTO partners.firms VALUES ('Quokka AG')"
    )
    stack.run("sql", "--write", f"CREATE SCHEMA partners; {rows}")
    stack.run("app", "new", "partners", "--surface", "site")
    put(stack.home, "apps/partners/static/firms.csv", "firm\nQuokka AG\n")
    stack.run("approve", stack.run("app", "deploy", "partners")["request"])
    url = f"{stack.site_url}/apps/partners/static/firms.csv"
    try:
        eventually(lambda: answers(url))
        [note] = stack.run("table", "label", "partners.firms.firm", "confidential")["notes"]
        assert note.startswith("The site app partners is stopped")
        eventually(lambda: "Quokka" not in httpx.get(url).text)
    finally:
        stack.run("app", "remove", "partners")
