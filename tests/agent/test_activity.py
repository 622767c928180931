import json
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.agent import activity, audit, toolkit
from apps.agent.reads import mark_statements
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.store import installation
from apps.store.records import SessionId, newest_first
from apps.tables import labels, queries
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.undo import undo


def step(tool="query", ago=0, **more):
    began = timezone.now() - timedelta(seconds=ago)
    facts = {"ok": True, "session": toolkit.conversation()}
    audit.record(tool, more.pop("arguments", {}), began, "It went well.", **facts | more)


def test_the_feed_has_what_came_by_any_route_once(agent_sql):
    agent_sql.execute("CREATE SCHEMA a; CREATE TABLE a.t (n int)")
    step(
        "write",
        ago=60,
        change=agent_sql.execute("SELECT max(id) FROM bulkhead.change").fetchone()[0],
    )
    agent_sql.execute("INSERT INTO a.t VALUES (1)")
    queries.write_sql("DELETE FROM a.t", by=OPERATOR)
    agent_sql.execute(
        "SET ROLE NONE; INSERT INTO public.approvals_request (kind, source) VALUES ('x', '')"
    )
    events = activity.before(timezone.now(), 10, by=OPERATOR)
    assert [event.title for event in events] == ["Ask for approval", "Change", "Write"]
    assert events[1].outcome == "It inserted 1 row in a.t."


def test_a_change_leads_to_its_page_and_a_conversation_can_be_taken_back(console):
    by = replace(AGENT, conversation=SessionId.new())
    made = queries.write_sql("CREATE SCHEMA a; CREATE VIEW a.v AS SELECT 1", by=by).change
    member, offer = console("member"), f"/changes/rewind/?conversation={by.conversation}"

    page = member.get("/agent/activity/").text

    assert f'href="/changes/{made}/"' in page
    assert "It made schema a; made view a.v." in page
    assert offer in page
    assert offer not in console("viewer").get("/agent/activity/").text
    undo(made, by=by)
    page = member.get("/agent/activity/").text
    assert "It was undone by change" in page
    assert offer not in page


def test_the_feed_pages_without_gaps_and_shows_text_as_text(console):
    for ago in range(60):
        step(ago=ago, arguments={"items": f"<b>{ago}</b> ghp_{'a1' * 18}\0"})
    installation.current().set(f"{audit.PREFIX}0", "not a record")
    viewer = console("viewer")
    first = viewer.get("/agent/activity/")
    second = viewer.get("/agent/activity/", {"before": first.context["older"]})
    pages = first.text + second.text
    assert [pages.count(f"&lt;b&gt;{ago}&lt;/b&gt; [redacted]") for ago in range(60)] == [1] * 60
    assert viewer.get("/agent/activity/", {"before": "0001-01-01"}).status_code == 200
    assert viewer.get("/").text.count("It went well.") == 5


@pytest.mark.parametrize(
    ("sql", "label"),
    [
        ("SELECT 1", "public"),
        ("UPDATE a.t SET n = 1 RETURNING n", "internal"),
        ("DELETE FROM a.t RETURNING *", "internal"),
        ("DELETE FROM a.shown RETURNING 1", "confidential"),
    ],
)
def test_a_conversation_is_as_closed_as_what_it_can_see_of_the_tables_it_names(db, sql, label):
    tables = "CREATE SCHEMA a; CREATE TABLE a.t (n int, pay int); CREATE TABLE a.shown (salary int)"
    queries.write_sql(tables, by=OPERATOR)
    labels.label_column(ColumnName.parse("a.t.pay"), Label.RESTRICTED, by=OPERATOR)
    labels.reveal_column(ColumnName.parse("a.shown.salary"), by=OPERATOR, confirm=agreed)
    mark_statements(sql, by=toolkit.actor())
    assert toolkit.highest_read() == label


def feed(count=10):
    events = activity.before(timezone.now(), count, by=OPERATOR)
    return [(event.title, event.outcome, event.fault) for event in events]


def test_a_call_shows_its_request_and_its_change_as_they_stand_now(db):
    made = queries.write_sql("CREATE SCHEMA a", by=AGENT).change
    asked = Request.objects.create(kind="app", state="waiting", title="Deploy desk")
    step("write", ago=9, change=made)
    step("submit_code", ago=8, request=asked.pk)
    assert feed()[0] == ("Submit code", f"Request {asked.pk} waits for an admin: Deploy desk", "")

    workflow.reject_request(asked.pk, by=OPERATOR)
    undo(made, by=OPERATOR)

    assert feed() == [
        ("Submit code", f"Request {asked.pk} was rejected by operator: Deploy desk", "rejected"),
        ("Write", "It went well. It has been undone.", ""),
    ]


def test_a_refused_call_hides_only_its_own_request_however_alike_the_others(db):
    own, _ = (
        Request.objects.create(kind="app", state="refused", message="It went well.") for _ in "ab"
    )
    step("submit_code", ago=1, ok=False, request=own.pk)
    assert [title for title, _, _ in feed()] == ["Ask for approval", "Submit code"]


def test_a_call_that_the_released_version_stored_still_shows(db):
    at = timezone.now()
    stored = {"at": at.isoformat(), "session": "ses_1", "tool": "query", "arguments": {}}
    stored |= {"ok": True, "outcome": "2 rows.", "change": None, "request": None}
    installation.current().set(f"audit:step:{newest_first(at)}:ses_1", json.dumps(stored))
    assert feed() == [("Query", "2 rows.", "")]


def test_the_feed_reads_no_more_of_a_long_history(db, reads):
    costs = []
    for more in (100, 200):
        for _ in range(more):
            asked = Request.objects.create(kind="app", state="waiting")
            step("submit_code", request=asked.pk)
        costs.append(reads(feed))
    assert costs[0] == costs[1]
