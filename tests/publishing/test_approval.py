"""What goes live is what an admin approved."""

import json

import pytest

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import AGENT
from apps.core.errors import NotAllowed, Refusal
from apps.publishing.models import Revision
from apps.publishing.page_requests import PUBLISH
from apps.site.models import LivePage, PageFile
from apps.store import installation, lineage, notifications
from tests.publishing.conftest import (
    ADMIN,
    MEMBER,
    label,
    manuscript,
    publish,
    report,
    site,
    submit,
)


def test_the_approved_bytes_go_live_though_the_data_has_moved_on(crm):
    asked = submit(report())
    [shown] = PUBLISH.details_of(asked).pages
    crm("UPDATE crm.customers SET country = 'Chad'; CREATE TABLE crm.other (id int)")
    for by in (MEMBER, AGENT):
        with pytest.raises(NotAllowed):
            workflow.approve_request(asked.pk, by=by)
    assert site() == {}
    workflow.approve_request(asked.pk, by=ADMIN, digest=asked.digest)
    live = LivePage.objects.get()
    assert (live.body, live.published_at) == (shown.body, shown.published_at)
    assert dict(PageFile.objects.values_list("name", "content")) == shown.files
    assert "Spain" in live.body


def test_an_edit_voids_the_request(db):
    first, second = submit("One"), submit("Two")
    with pytest.raises(Refusal, match=f"already void. Request {second.pk} replaced it"):
        workflow.approve_request(first.pk, by=ADMIN)
    second.details["pages"][0]["body"] = "Three"
    second.save()
    with pytest.raises(Refusal, match="altered after it was checked"):
        workflow.approve_request(second.pk, by=ADMIN)
    assert site() == {}


def test_the_console_renders_the_agents_request_from_its_text_alone(crm):
    def agent_asks(kind, source):
        crm("SET ROLE NONE")
        insert = "INSERT INTO public.approvals_request (kind, source) VALUES (%s, %s) RETURNING id"
        return crm(insert, [kind, source]).fetchone()[0]

    source = manuscript(report()).model_dump()
    honest = agent_asks("page", json.dumps(source))
    forged = agent_asks("page", json.dumps(source | {"pages": [{"body": "<script>"}]}))
    prying = agent_asks("page", manuscript(report("table crm.customers"), "b").model_dump_json())
    for number in (honest, forged, prying):
        workflow.check(number)
    outcome = {each.pk: f"{each.state}: {each.message}" for each in Request.objects.all()}
    assert outcome[honest] == "waiting: "
    assert outcome[forged].startswith("refused: This is not a valid page request: pages")
    assert outcome[prying].startswith("refused: page.md, line 5: crm.customers.phone is confid")
    assert site() == {}


def test_the_agent_cannot_write_its_way_onto_the_site(agent_sql, login):
    writable = """SELECT relname FROM pg_class,
                       unnest(ARRAY['bulkhead_agent', 'bulkhead_apps']) role
                  WHERE relkind = 'r' AND relname ~ '^(publishing|site)_'
                    AND (has_table_privilege(role, oid, 'DELETE, TRUNCATE, TRIGGER')
                         OR has_any_column_privilege(role, oid, 'INSERT, UPDATE')) = %s"""
    for connection in (agent_sql, login("bulkhead_agent", "site_db")):
        assert connection.execute(writable, [True]).fetchall() == []
        assert connection.execute(writable, [False]).fetchall()


def test_a_finding_blocks_until_an_admin_gives_a_reason(db):
    with pytest.raises(Refusal, match=r"e-mail address is in the page news. Found: press@example"):
        publish("Write to press@example.org", override=" ")
    assert (site(), Request.objects.count()) == ({}, 0)
    publish("Write to press@example.org", override="It is our press office")
    record = Revision.objects.get().request
    assert (record.decided_by, record.reason) == ("ana", "It is our press office")
    assert "press@example.org" in site()["news"]


def test_a_label_raised_after_the_check_stops_the_approval(crm):
    crm("UPDATE crm.customers SET company = 'Anvil Holdings' WHERE id = 1")
    reading, naming = submit(report(), "a"), submit("We thank Anvil Holdings.", "b")
    label("crm.customers.country", "confidential")
    label("crm.customers.company", "confidential")
    with pytest.raises(Refusal, match=r"void. crm\.customers\.country became confidential"):
        workflow.approve_request(reading.pk, by=ADMIN)
    with pytest.raises(Refusal, match="now finds more"):
        workflow.approve_request(naming.pk, by=ADMIN)
    assert site() == {}


def test_a_value_that_arrives_after_the_check_stops_the_approval(crm):
    label("crm.customers.company", "confidential")
    asked = submit("We thank Anvil Holdings.")
    crm("UPDATE crm.customers SET company = 'Anvil Holdings' WHERE id = 1")
    with pytest.raises(Refusal, match="now finds more"):
        workflow.approve_request(asked.pk, by=ADMIN)


def test_admins_are_told_until_it_is_decided_and_the_sources_are_recorded(crm):
    store = installation.current()
    before = notifications.count_unread(store, ADMIN)
    submit("Replaced at once")
    asked = submit(report())
    assert (
        notifications.count_unread(store, ADMIN) - before,
        notifications.count_unread(store, MEMBER),
    ) == (1, 0)
    workflow.approve_request(asked.pk, by=ADMIN)
    assert notifications.count_unread(store, ADMIN) == before
    [origin] = lineage.PageOrigin.scan(store, lineage.prefix("page", "news"))
    assert (origin.tables, origin.sha256) == (("crm.customers",), Revision.objects.get().sha256)


def test_a_request_stored_by_the_first_release_is_approved_with_its_override(crm):
    asked = submit("Call (91) 555 22 82")
    found = [each.pop("column") for each in asked.details["findings"]]
    assert "manuscript" in asked.details
    asked.digest = asked.compute_digest()
    asked.save()
    crm("CREATE TABLE crm.other (id int)")  # So that it is searched again.
    workflow.approve_request(asked.pk, override="Our own", by=ADMIN)
    assert [each.column for each in PUBLISH.details_of(asked).findings] == found
    assert "crm.customers.phone" in found
