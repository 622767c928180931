"""The whole feature on a running installation, through its commands and its pages."""

import json
import os
import signal

import httpx
import pytest
from playwright.sync_api import expect

from apps.analytics.clickhouse import connection
from apps.core.surfaces import Account
from tests.installation import eventually, open_folder
from tests.programs import need

CLICKS = "at,page,cost\n2026-01-01T10:00:00Z,/a,0.10\n2026-01-01T11:00:00Z,/a,0.20\n"


@pytest.fixture(scope="module")
def enabled(stack):
    need("clickhouse")
    stack.run("analytics", "import", "-", "--table", "clicks", stdin=CLICKS)
    assert "Say why" in stack.refusal("analytics", "enable", "--reason", " ")
    assert stack.run("analytics", "enable", "--reason", "Many rows")["tables"]["clicks"] == 2
    yield stack
    assert stack.run("analytics", "disable")["tables"]["clicks"] == 2
    assert "clickhouse" not in {each["name"] for each in stack.run("status")["services"]}
    stack.run("analytics", "drop", "clicks")


def test_the_agent_reads_it_and_cannot_switch_it(enabled):
    result = enabled.run("--as", "agent", "analytics", "sql", "SELECT sum(cost) AS c FROM clicks")
    assert result == {"columns": ["c"], "rows": [["0.3"]], "truncated": False}
    assert "may not" in enabled.refusal("--as", "agent", "analytics", "disable")


def test_verify_finds_an_open_password_file(enabled):
    file = connection.password_file(enabled.home, Account.AGENT)
    mode = file.stat().st_mode
    file.chmod(0o644)
    try:
        checks = json.loads(enabled.attempt("verify", "--json").stdout)["checks"]
    finally:
        file.chmod(mode)
    logins = {each["name"]: each["ok"] for each in checks if each["name"].endswith(": clickhouse")}
    assert {"site: clickhouse", "agent: clickhouse"} <= logins.keys()
    assert all(logins.values())
    faults = " ".join(each["detail"] for each in checks if not each["ok"])
    assert (f"bulkhead_site can read {file}" if enabled.home.isolated else str(file)) in faults


def test_a_visit_made_while_clickhouse_is_down_is_counted_later(enabled, owner_page):
    slug = "counted"
    with open_folder() as folder:
        (folder / "page.md").write_text(f"---\ntitle: Counted\nslug: {slug}\n---\nHello.\n")
        url = enabled.run("page", "publish", folder / "page.md")["url"]
    traffic, pid = f"{enabled.console_url}/traffic/?slug={slug}", enabled.pid("clickhouse")
    os.kill(pid, signal.SIGSTOP)
    try:
        assert httpx.get(url).status_code == 200
        owner_page.goto(url)
        with enabled.superuser("console_site_db") as bridge:
            stored = "SELECT FROM bridge_signal WHERE slug = %s"
            eventually(lambda: bridge.execute(stored, [slug]).rowcount)
        owner_page.goto(traffic)
        expect(owner_page.get_by_role("heading", name="No visits in this period")).to_be_visible()
    finally:
        os.kill(pid, signal.SIGKILL)

    def charted():
        owner_page.goto(traffic)
        return owner_page.get_by_role("img", name="Views by day").count()

    eventually(charted)
    expect(owner_page.locator(".bh-figure")).to_have_text(["1", "1", "0", "0"])
    enabled.run("page", "unpublish", slug)
