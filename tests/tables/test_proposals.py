"""The tools run here in the test's process, as the agent. tests/agent has the client."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.agent import toolkit
from apps.console import staff
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core import channels
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.store import installation, switches
from apps.store.notifications import NOTICES, Notice
from apps.tables import connections, history, labels, proposals, queries, safeguard, tasks
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.proposals import ProposedSql, ProposedUndo
from apps.tables.tools import changes, tables
from apps.tables.tools.importing import import_file
from apps.tables.undo import undo
from tests.installation import PASSWORD

ADMIN = Actor("ana", StaffRole.ADMIN)


@pytest.fixture(autouse=True)
def items(change, monkeypatch):
    """100 rows that the conversation did not make, and a Console that checks requests at once."""
    wait = workflow._await_verdict
    monkeypatch.setattr(workflow, "_await_verdict", lambda n, _: workflow.check(n) or wait(n, 0))
    return change(
        "CREATE TABLE crm.items (id serial PRIMARY KEY, price int, code text, at timestamptz);"
        "INSERT INTO crm.items (price, code) SELECT n, 'k' || n FROM generate_series(1, 100) n"
    )


@pytest.fixture
def count(run):
    return lambda where="true": run(f"SELECT count(*) FROM crm.items WHERE {where}")[0][0]


def propose(statement, by=AGENT):
    return proposals.propose(ProposedSql(sql=statement), by=by)


def past(change_id):
    with connections.reading() as connection:
        return history.change(connection, change_id)


def approve(number):
    return int(workflow.approve_request(number, by=ADMIN).message.rstrip(".").split()[-1])


def close_code(label):
    labels.set_to(ColumnName.parse("crm.items.code"), label, by=OPERATOR)


def notices():
    safeguard.announce()
    found = Notice.scan(installation.current(), NOTICES)
    return [(each.title, each.link) for each in found if each.link.startswith("/changes/")]


def test_requests_are_withdrawn_when_their_own_table_or_column_is_gone(run):
    run("CREATE TABLE crm.other (n int)")
    for name in ("price", "code", "at"):
        labels.set_to(ColumnName.parse(f"crm.items.{name}"), Label.CONFIDENTIAL, by=OPERATOR)
    price, code = ColumnName.parse("crm.items.price"), ColumnName.parse("crm.items.code")
    gone = [
        labels.label_column(price, Label.PUBLIC, by=AGENT).request,
        labels.reveal_column(price, by=AGENT, confirm=agreed),
        propose("INSERT INTO crm.other VALUES (1)"),
        proposals.propose(proposals.ProposedDrop(table="crm.other"), by=AGENT),
    ]
    lowering = labels.label_column(code, Label.PUBLIC, by=AGENT).request
    others = [lowering, propose("CREATE TABLE crm.new AS SELECT 1 AS n")]

    run("ALTER TABLE crm.items DROP price; DROP TABLE crm.other")
    assert tasks.withdraw_obsolete_requests in list(channels.LISTENERS)
    tasks.withdraw_obsolete_requests()

    assert set(Request.objects.inbox()) == set(others)
    assert [Request.objects.numbered(each.pk).message for each in gone] == [
        *["crm.items.price has been dropped, renamed or replaced."] * 2,
        *["crm.other has been dropped or renamed."] * 2,
    ]
    workflow.approve_request(lowering.pk, by=ADMIN)
    assert labels.current(code) is Label.PUBLIC


def test_a_label_request_that_was_stored_without_the_columns_id_is_still_approved():
    close_code(Label.CONFIDENTIAL)
    code = ColumnName.parse("crm.items.code")
    asked = labels.label_column(code, Label.PUBLIC, by=AGENT).request
    del asked.details["column_id"]
    asked.digest = asked.compute_digest()
    asked.save()

    labels.withdraw_obsolete()
    workflow.approve_request(asked.pk, by=ADMIN)

    assert labels.current(code) is Label.PUBLIC


def test_a_large_delete_waits_and_then_is_the_agents_own_change(count):
    held = tables.write("DELETE FROM crm.items WHERE id <= 51")
    assert (held.change, count()) == (None, 100)
    assert "Nothing has changed yet" in held.summary
    assert "51 of the 100 rows of crm.items" in held.summary
    assert held.url in held.summary
    made = past(approve(held.request))
    assert (made.by, made.conversation, count()) == ("agent", toolkit.conversation(), 49)
    assert (made.approved_by, made.request) == ("ana", held.request)
    with pytest.raises(Refusal, match="already approved"):
        approve(held.request)
    kept = Request.objects.get(pk=held.request)
    assert "k51" not in kept.source + str(kept.details)
    changes.undo(made.id)
    assert count() == 100


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE crm.items SET price = 0",
        "TRUNCATE crm.items",
        "DROP SCHEMA crm CASCADE",
        "ALTER TABLE crm.items DROP price",
        "ALTER TABLE crm.items ALTER price TYPE text USING 'x'",
        "ALTER TABLE crm.items RENAME TO old; CREATE TABLE crm.items (a int); DROP TABLE crm.old",
        "DELETE FROM crm.owners",
    ],
)
def test_it_is_judged_by_its_effect(run, rows, statement):
    run(
        "CREATE TABLE crm.owners (id int PRIMARY KEY); INSERT INTO crm.owners VALUES (1);"
        "ALTER TABLE crm.items ADD owner int DEFAULT 1 REFERENCES crm.owners ON DELETE CASCADE"
    )
    before = rows("crm.items")
    held = tables.write(statement)
    assert rows("crm.items") == before
    assert past(approve(held.request)).effects


def test_what_takes_half_or_less_or_is_its_own_goes_through(run):
    run("CREATE TABLE crm.small AS SELECT generate_series(1, 99) n")
    for statement in [
        "DROP TABLE crm.small",
        "UPDATE crm.items SET price = price",
        "ALTER TABLE crm.items ADD mine int",
        "UPDATE crm.items SET mine = 1",
        "ALTER TABLE crm.items DROP mine",
        "CREATE TABLE crm.copy AS SELECT id FROM crm.items",
        "DELETE FROM crm.copy WHERE id > 1",
        "DROP TABLE crm.copy",
        "UPDATE crm.items SET price = 0 WHERE id <= 50",
        "UPDATE crm.items SET price = 1 WHERE id <= 50",
    ]:
        assert tables.write(statement).change, statement


def test_smaller_ones_add_up_until_they_are_undone_or_approved(count):
    changes.undo(tables.write("DELETE FROM crm.items WHERE id > 60").change)
    assert tables.write("DELETE FROM crm.items WHERE id <= 30").change
    held = tables.write("UPDATE crm.items SET price = 0 WHERE id <= 60")
    assert "60 of the 100 rows of crm.items, with 1 earlier change" in held.summary
    assert tables.change_table("crm.items", "drop").request
    approve(held.request)
    assert tables.write("DELETE FROM crm.items WHERE id = 100").change
    changes.rewind()
    assert count("price > 0") == 100


def test_every_tool_that_writes_is_held_and_can_be_approved(items, run, rows, load):
    lines = "".join(f"{n},0\n" for n in range(1, 101))
    load(f"id,price\n{lines}", "crm.plain")
    before = rows("crm.items", "crm.plain")
    for call in [
        lambda **o: import_file("a.csv", "crm.plain", "id\n1\n", replace=True, **o),
        lambda **o: import_file("a.csv", "crm.items", f"id,price\n{lines}", key=("id",), **o),
        lambda **o: tables.change_table("crm.items", "drop", **o),
        lambda **o: tables.change_table("crm.items", "alter", "DROP price", **o),
    ]:
        looked, held = call(dry_run=True), call()
        assert "It would wait for an admin" in looked.summary
        assert looked.preview["tables"]
        assert (looked.request, held.change, rows("crm.items", "crm.plain")) == (None, None, before)
        undo(approve(held.request), by=OPERATOR)


def test_undoing_another_conversations_table_waits_and_staffs_change_is_refused(items, run):
    staffs = queries.write_sql("UPDATE crm.items SET price = 0", by=ADMIN).change
    with pytest.raises(Refusal, match="only its own"):
        proposals.propose(ProposedUndo(change=staffs), by=AGENT)
    later = tables.write("CREATE TABLE crm.mine AS SELECT generate_series(1, 200)").change
    assert changes.undo(later).change
    made = queries.write_sql("CREATE TABLE crm.old AS TABLE crm.items", by=AGENT).change
    approve(changes.undo(made).request)
    assert run("SELECT to_regclass('crm.old')") == [(None,)]


def test_approval_is_refused_if_the_rows_have_moved_until_it_is_looked_at_again(run, count):
    first = propose("DELETE FROM crm.items WHERE price > 90")
    asked = propose("DELETE FROM crm.items WHERE price > 90")
    assert Request.objects.get(pk=first.pk).state == "void"
    run("UPDATE crm.items SET price = 99 WHERE id = 1")
    with pytest.raises(Refusal, match="rows have moved"):
        approve(asked.pk)
    assert count() == 100
    assert "11 rows deleted" in workflow.check_request(asked.pk, by=ADMIN).title
    with pytest.raises(Refusal, match="not what you were shown"):
        workflow.approve_request(asked.pk, by=ADMIN, digest=asked.digest)
    run("UPDATE crm.items SET price = 3 WHERE id = 2")
    approve(asked.pk)
    assert count() == 89


def test_the_time_and_new_ids_may_differ_but_nothing_else(count):
    approve(propose("INSERT INTO crm.items (price, at) VALUES (0, now())").pk)
    assert count("at IS NOT NULL") == 1
    linking = propose(
        "WITH new AS (INSERT INTO crm.items (price) VALUES (-1) RETURNING id) "
        "UPDATE crm.items SET price = (TABLE new) WHERE id = 1"
    )
    approve(linking.pk)
    assert count("id = 1 AND price = (SELECT id FROM crm.items WHERE price = -1)") == 1
    with pytest.raises(Refusal, match=r"random\(\)"):
        propose("UPDATE crm.items SET price = random() * 1e6")
    with pytest.raises(Refusal, match="would change nothing"):
        propose("DELETE FROM crm.items WHERE false")


def test_an_approval_that_was_lost_is_not_applied_twice(count, monkeypatch):
    asked = propose("INSERT INTO crm.items (price) VALUES (0)")
    with monkeypatch.context() as crashing:
        crashing.setattr(workflow, "_close", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            approve(asked.pk)
    approve(asked.pk)
    assert count() == 101


def test_it_runs_with_its_proposers_rights_and_not_its_approvers(run):
    close_code(Label.CONFIDENTIAL)
    for by in (AGENT, replace(AGENT, has_shell=True)):
        with pytest.raises(Refusal, match="only placeholders"):
            propose("UPDATE crm.items SET price = length(code)", by)
    approve(propose("CREATE TABLE crm.who AS SELECT session_user::text").pk)
    assert run("TABLE crm.who") == [("bulkhead_masked_proposal",)]


def test_each_reviewer_sees_what_their_labels_allow(console):
    close_code(Label.CONFIDENTIAL)
    people = {role: console(role) for role in ("admin", "member", "viewer")}

    def seeing(asked):
        pages = {role: client.get(asked.get_absolute_url()) for role, client in people.items()}
        assert all(page.status_code == 200 for page in pages.values())
        return [role for role, page in pages.items() if "k77" in page.text]

    deleting = propose("DELETE FROM crm.items WHERE id = 77")
    assert seeing(deleting) == ["admin", "member"]
    mia = staff.add_staff("mia", StaffRole.MEMBER, PASSWORD, by=OPERATOR).actor
    copying = propose("CREATE TABLE crm.copy AS SELECT code || '' AS c FROM crm.items", mia)
    assert "viewer" not in seeing(copying)
    assert seeing(propose("DELETE FROM crm.items WHERE code = 'k77'", mia)) == ["admin", "member"]
    close_code(Label.RESTRICTED)
    assert seeing(deleting) == ["admin"]
    with pytest.raises(Refusal, match="was not applied"):
        approve(copying.pk)


def test_one_that_nobody_decides_on_does_not_keep_its_rows():
    asked = propose("DELETE FROM crm.items")
    Request.objects.update(asked_at=timezone.now() - timedelta(days=400))
    assert proposals.expire() == 1
    kept = Request.objects.get(pk=asked.pk)
    assert (kept.state, kept.source, kept.details) == ("void", "", None)


def test_from_a_shell_it_goes_through_and_a_repeat_is_not_told_again(run, change, settings):
    run("DELETE FROM crm.items WHERE id = 0")
    assert notices() == []
    rebuild = (
        "TRUNCATE crm.items; INSERT INTO crm.items (price) SELECT {} FROM generate_series(1, 100)"
    )
    first = change(rebuild.format(1))
    told = f"Change {first}, by agent, deletes or overwrites 100 of the 100 rows of crm.items"
    assert notices() == notices() == [(told, f"/changes/{first}/")]
    change(rebuild.format(2))
    approve(propose("UPDATE crm.items SET price = 7").pk)
    queries.write_sql("UPDATE crm.items SET price = 8", by=ADMIN)
    assert len(notices()) == 1
    settings.SURFACE = Account.AGENT
    dropped = queries.write_sql("DROP TABLE crm.items", by=AGENT).change
    settings.SURFACE = Account.CONSOLE
    assert (f"Change {dropped}, by agent, drops crm.items, a table of 100 rows") in dict(notices())


def test_a_notice_waits_for_a_locked_table(run, agent_sql):
    run("DELETE FROM crm.items")
    with agent_sql.transaction():
        run("LOCK crm.items")
        assert notices() == []
    assert len(notices()) == 1


def test_many_at_once_share_a_notice(run):
    for _ in range(3):
        for n in range(4):
            run(f"DROP TABLE IF EXISTS crm.t{n}")
            run(f"CREATE TABLE crm.t{n} AS TABLE crm.items")
        told = notices()
    assert told == [("4 changes from a shell or a program each took most of a table", "/changes/")]


def test_an_admin_switches_it_off(console, run, count):
    assert console("member").post("/changes/safeguard/", {"position": "off"}).status_code == 403
    page = console("admin").post("/changes/safeguard/", {"position": "off"}, follow=True)
    assert "The safeguard is off" in page.text
    latest = next(switches.history(installation.current()))
    assert (latest.by, latest.switches["tables.safeguard"].value) == ("the-admin", False)
    run("UPDATE crm.items SET price = 0")
    assert tables.write("DELETE FROM crm.items").change
    assert (count(), notices()) == (0, [])
