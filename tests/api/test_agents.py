"""An agent's token, which the Console's own process serves."""

import json
import time

import pytest
from django.conf import settings
from django.utils import timezone

from apps.agent import audit, conversations
from apps.agent.admission import Bearer
from apps.console.tokens.models import Token
from apps.core import lock_waits
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Account
from apps.publishing.actions import publish_page
from apps.publishing.page_source import PageSource
from apps.store import installation, taint
from apps.tables import labels, queries
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.api.test_reading_rows import pages
from tests.api.test_routes import upload

EMAIL = ColumnName.parse("crm.people.email")


@pytest.fixture
def people(run):
    run(
        "CREATE TABLE crm.people (id int PRIMARY KEY, email text); INSERT INTO crm.people "
        "SELECT n, 'person' || n || '@example.org' FROM generate_series(1, 120) n"
    )
    labels.label_column(EMAIL, Label.CONFIDENTIAL, by=OPERATOR)
    return lambda: run("SELECT count(*) FROM crm.people")[0][0]


def write(sql):
    return "POST", "sql", {"sql": sql, "write": True}


def test_its_large_loss_waits_for_an_admin_and_small_ones_add_up(api, people):
    agent, admin = api("helper", agent=True), api("boss")
    agent.ok(*write("DELETE FROM crm.people WHERE id <= 40"))
    method, path, rest = write("DELETE FROM crm.people WHERE id <= 80")
    assert "80 of the 120" in agent.ok(method, path, rest | {"dry_run": True})["would_wait"]
    waiting = agent.ok(method, path, rest, status=202)
    assert (waiting["state"], people()) == ("waiting", 80)

    address = f"requests/{waiting['request']}"
    seen = agent.ok("GET", address)
    assert (seen["asked_by"], seen["details"]) == ("helper", None)
    approval = {"digest": seen["digest"]}
    assert agent.refusal("POST", f"{address}/approve", approval)[0] == 403
    assert agent.refusal("POST", f"{address}/reject")[0] == 403
    admin.ok("POST", f"{address}/approve", approval)
    assert people() == 40


def test_a_programs_large_loss_does_not_wait(api, people):
    api("nightly", "member").ok(*write("DELETE FROM crm.people"))
    assert people() == 0


def test_it_gets_masks_until_an_admin_shows_it_the_column(api, people):
    agent, read = api("helper", agent=True), {"sql": "SELECT email FROM crm.people WHERE id = 7"}
    change = queries.write_sql(
        "DELETE FROM crm.people WHERE email = 'person9@example.org'", by=OPERATOR
    ).change
    report = "select count(*) from crm.people where 'person8@example.org' <> ''"
    publish_page(PageSource(texts={"": f"# Count\n```sql report\n{report}\n```"}), by=OPERATOR)
    assert agent.ok("POST", "sql", read)["masked"] == ["crm.people.email"]
    for call in [
        ("POST", "sql", read),
        ("POST", "sql", {"sql": "SELECT email::int FROM crm.people"}),
        write("UPDATE crm.people SET id = 1 WHERE id = 2"),
        write("DELETE FROM crm.people WHERE id = 3 RETURNING *"),
        ("GET", "changes"),
        ("GET", f"changes/{change}/diff"),
        ("GET", "pages/count/source"),
    ]:
        assert "@example.org" not in agent.call(*call).text, call
    tried = upload(agent, "id,email\n1,new@example.org\n", table="crm.new", dry_run="true")
    assert (tried.json()["tables"][0]["added"], "@example.org" in tried.text) == (1, False)

    labels.reveal_column(EMAIL, agent="helper", by=OPERATOR, confirm=agreed)
    assert agent.ok("POST", "sql", read)["rows"] == [["person7@example.org"]]


def test_its_sql_never_has_the_login_of_staff_and_it_undoes_only_its_own(api, people):
    trusted, other = api("trusted", agent=True, unmasked="confidential"), api("other", agent=True)
    done = trusted.ok(*write("DELETE FROM crm.people WHERE id = 1 RETURNING email, session_user"))
    assert done["rows"] == [["person1@example.org", "bulkhead_masked_proposal"]]
    assert "only its own" in other.call("POST", f"changes/{done['change']}/undo").text
    assert people() == 119
    trusted.ok("POST", f"changes/{done['change']}/undo")
    assert people() == 120


def test_its_large_import_waits_too(api, people):
    text = "id,email\n1,new@example.org\n"
    waiting = upload(api("helper", agent=True), text, table="crm.people", replace="true")
    assert (waiting.status_code, people()) == (202, 120)


def test_its_calls_are_in_activity_and_a_programs_are_not(api, people, console):
    agent = api("helper", agent=True)
    change = agent.ok(*write("DELETE FROM crm.people WHERE id = 77"))["change"]
    agent.call("GET", "tables/crm.nothing")
    api("nightly").ok("GET", "me")
    page = console("admin").get("/agent/activity/").text
    for shown in ("WHERE id = 77", f"Change {change}", "There is no table crm.nothing", "helper"):
        assert shown in page
    assert "/me" not in page.replace("/memory", "")


def test_paging_through_a_table_does_not_bury_its_other_calls(api, people):
    agent = api("helper", agent=True)
    assert len(pages(agent, "crm.people/rows?limit=15")) == 120
    agent.ok("GET", "tables/crm.people")
    calls = [each.tool for each in audit.before(timezone.now(), "helper")]
    assert len(set(calls)) == 2
    assert len(calls) <= 3  # A minute may have ended meanwhile.


def test_what_it_reads_taints_the_conversation_that_it_has_over_mcp(api, run, people):
    run("CREATE TABLE crm.t (person int REFERENCES crm.people); INSERT INTO crm.t VALUES (1)")
    run("CREATE VIEW crm.v AS SELECT email AS address FROM crm.people")
    gone = queries.write_sql("DELETE FROM crm.people WHERE id = 9", by=OPERATOR).change

    def highest_read(name):
        token = Token.objects.get(name=name)
        caller = conversations.join(Bearer(actor=token.as_agent, issued_at=token.created_at))
        return taint.highest(installation.current(), caller.conversation)

    api("masked", agent=True).ok("GET", "tables/crm.people/rows")
    assert highest_read("masked") == "internal"
    for at, call in enumerate(
        [
            ("GET", "tables/crm.people/rows/1"),
            ("GET", "tables/crm.t/rows?include=people"),
            ("GET", "tables/crm.v/rows"),
            ("GET", f"changes/{gone}/diff"),
            ("DELETE", "tables/crm.people/rows/2?dry_run=true"),
            ("POST", "sql", {"sql": "TABLE crm.people"}),
        ]
    ):
        agent = api(name := f"shown-{at}", agent=True)
        labels.reveal_column(EMAIL, agent=name, by=OPERATOR, confirm=agreed)
        assert "@example.org" in agent.call(*call).text
        assert highest_read(name) == "confidential", call


def test_it_is_not_told_which_member_of_staff_holds_a_lock(api, monkeypatch, tmp_path):
    waits = {1: {"seen_at": time.time() + 60, "explanation": "olive holds it."}}
    (tmp_path / Account.CONSOLE).write_text(json.dumps(waits))
    monkeypatch.setattr(lock_waits, "file_for", lambda home, reader: tmp_path / reader)
    monkeypatch.setattr(
        queries,
        "read_sql",
        lambda *given, by: queries.QueryResult([], [[lock_waits.explain(settings.HOME, 1)]], False),
    )
    for client, told in [(api("nightly"), "olive holds it."), (api("helper", agent=True), None)]:
        assert client.ok("POST", "sql", {"sql": "SELECT"})["rows"] == [[told]]
