import json
import shutil
from datetime import UTC, datetime

import pytest
from django.conf import settings

from apps.core.surfaces import Account
from apps.workspace import spending
from tests.harness.sessions import header, lines, reply, usage

PI = f"../var/{Account.AGENT}/.pi/agent"


@pytest.fixture
def spend(put):
    def add(dollars):
        now = datetime.now(UTC).isoformat()
        put(f"{PI}/sessions/a/{now}.jsonl", lines(header(now), reply(usage(cost=dollars), now)))

    yield add
    shutil.rmtree(settings.HOME.state(Account.AGENT) / ".pi")


def test_the_console_charts_spend_and_health_and_staff_hear_once_of_each_level(
    spend, put, cli, console
):
    admin = console("admin")
    assert "No use in the last 30 days" in admin.get("/agent/spending/").text
    assert cli.attempt("--as", "agent", "pi", "budget", "2", "--yes").returncode == 0
    probe = {"at": "2026-01-01T00:00:00Z", "provider": "acme", "ok": False, "error": "<b>401</b>"}
    put(f"{PI}/alfred-pi/health.jsonl", json.dumps(probe))
    for dollars in (1.0, 0.7, 0.1):
        spend(dollars)
        spending.deliver_notices()
    notices = admin.get("/notices/").text
    assert (notices.count("has nearly reached its"), notices.count("has reached its")) == (1, 0)
    page = admin.get("/agent/spending/").text
    for shown in ("$1.80", 'style="height: 90%"', "acme/small", "0 of 1 probes", "&lt;b&gt;401"):
        assert shown in page
    spend(0.5)
    spending.deliver_notices()
    assert admin.get("/notices/").text.count("has reached its") == 1
