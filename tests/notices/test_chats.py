import ast
import json

import pytest
import requests
from django.conf import settings
from django.db import connection

from apps.connectors import actions as connectors
from apps.core.actors import OPERATOR
from apps.core.errors import InvalidInput
from apps.notices.forms import parse_target
from apps.notices.models import Destination
from apps.store import installation, notifications
from apps.store.notifications import AgentNotice, notify
from apps.store.records import NoticeId
from apps.system import senders
from apps.system.api.audit import AuditSearch
from apps.system.api.destinations import OutgoingMessage
from tests.actions.edges import modules

SLACK = "https://hooks.slack.com/services/T0AAA/B0BBB/c0ffeeC0FFEEc0ffee"
TEAMS = (
    "https://default1.01.environment.api.powerplatform.com:443/powerautomate/automations/direct"
    "/workflows/0a1b2c/triggers/manual/paths/invoke"
)


@pytest.mark.parametrize(
    ("kind", "url", "query"),
    [
        ("slack", SLACK, ""),
        ("teams", TEAMS, "?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=Ab-9_c"),
    ],
)
def test_slack_and_teams_get_the_text_at_the_address_that_was_pasted(kind, url, query, monkeypatch):
    """Their hosts are fixed, so this looks at the request in place of sending it."""
    sent = []

    def keep(adapter, request, **options):
        sent.append(request)
        response = requests.Response()
        response.status_code, response._content, response.request = 200, b"ok", request
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", keep)
    own_option = "&template=/nonexistent" * bool(query)
    target = parse_target({"kind": kind, "url": f" {url}{query}{own_option}\n"})
    text = "Request 4, from ana_b, waits for approval: https://console.example.org/inbox/4/"
    result = senders.run(senders.SendJob(target=target, messages=[OutgoingMessage(content=text)]))
    assert (result.sent, result.fault) == (1, "")
    assert sent[0].url == url + query
    assert text in json.dumps(json.loads(sent[0].body)).replace("\\\\", "")
    assert "github" not in str(sent[0].body)


@pytest.mark.parametrize(
    ("kind", "url", "said"),
    [
        ("slack", "https://example.org/services/A/B/C", "looks like https://hooks.slack.com"),
        ("ntfy", "https://ntfy.sh/", "looks like https://ntfy.sh/TOPIC"),
        ("ntfy", "https://ntfy.sh/a?attach=x", "looks like"),
        ("webhook", "example.org/in", "begins with https://"),
        ("webhook", "http://example.org/in", "in the clear"),
        ("webhook", "https://user:pw@example.org/in", "no login"),
    ],
)
def test_an_address_that_cannot_work_is_refused_with_the_reason(kind, url, said):
    with pytest.raises(InvalidInput, match=said):
        parse_target({"kind": kind, "url": url})


def test_a_chat_gets_headlines_and_links_and_nothing_that_was_typed(add, upstream, work):
    add("phone", "ntfy", url=f"{upstream.url}/secret-topic", password="tk_0123456789")
    add("hook", "webhook", url=f"{upstream.url}/hook")
    notify("marker title", "marker body", headline="A scheduled job failed", link="/jobs/")
    notify("marker for one", headline="For one person", to="ana")
    AgentNotice(id=NoticeId.new(), title="marker", link="/marker").save(installation.current())
    notifications.pass_on_requests(installation.current())
    work()
    [chat] = [each for each in upstream.seen if each.target != "/hook"]
    assert chat.headers["authorization"] == "Bearer tk_0123456789"
    assert json.loads(chat.body)["topic"] == "secret-topic"
    assert json.loads(chat.body)["message"].splitlines() == [
        f"A scheduled job failed: {settings.CONSOLE_URL}/jobs/",
        f"The agent has left a notice: {settings.CONSOLE_URL}/notices/",
    ]
    titles = [json.loads(each.body)["data"]["title"] for each in upstream.seen if each is not chat]
    assert titles == ["A scheduled job failed", "The agent has left a notice"]
    assert "marker" not in str(upstream.seen)

    upstream.on("/", {"error": "secret-topic is closed"}, 403)
    notify("Again")
    work()
    assert Destination.objects.get(name="phone").fault.endswith("answered with the status 403.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM notices_destination")
        kept = [cursor.fetchall(), connectors.list_secrets(by=OPERATOR)]
    audit = connectors.search_audit(AuditSearch(text="phone"), by=OPERATOR).entries
    assert [each.event for each in audit] == ["notice", "notice", "secret"]
    assert not any(secret in str([kept, audit]) for secret in ("secret-topic", "tk_0123"))


def test_every_notice_of_bulkheads_own_has_a_headline():
    calls = [
        (path, {keyword.arg for keyword in node.keywords})
        for path, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "notifications.notify"
    ]
    assert calls
    assert [path for path, keywords in calls if "headline" not in keywords] == []
