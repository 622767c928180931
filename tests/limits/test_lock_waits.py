"""A wait names who holds the lock, and an admin or the operator can end that session."""

import re

import pytest
from django.conf import settings
from django.db import connection as django_connection

from apps.backups.databases import dump
from apps.core import lock_waits
from apps.core.actors import OPERATOR
from apps.core.errors import NotAllowed, Refusal
from apps.core.surfaces import Account, Role
from apps.publishing.gate.denials import SchemaSnapshot
from apps.stack import maintenance, maintenance_service
from apps.stack.maintenance import as_operator
from apps.stack.sessions import end_unprivileged
from apps.tables import connections, queries
from tests.core.test_rpc import serving
from tests.installation import eventually


@pytest.fixture
def holder(run, login):
    run("CREATE TABLE crm.leads (id int PRIMARY KEY); INSERT INTO crm.leads VALUES (1)")
    agent = login(Role.AGENT)
    agent.execute("SET application_name = 'MARKER'")
    agent.execute("BEGIN; ALTER TABLE crm.leads ADD note text DEFAULT 'MARKER'")
    return agent


@pytest.fixture
def service(db):
    """The maintenance service without its watchdog."""
    with serving(maintenance.ENDPOINT, settings.HOME, maintenance_service.find):
        yield


def assert_names(refusal, holder, table="crm.leads"):
    message, pid = str(refusal.value), holder.info.backend_pid
    assert f"lock on {table} is held up by the agent (session {pid}, in a transaction" in message
    assert message.count("idle for") == 1
    assert f"`bulkhead sessions end {pid}`" in message
    assert "MARKER" not in message


def test_a_lock_timeout_names_the_holder(holder, watching):
    with pytest.raises(connections.QueryFailed) as refusal:
        queries.write_sql("SET lock_timeout = '2s'; TABLE crm.leads", by=OPERATOR)
    assert_names(refusal, holder)


def test_a_time_limit_that_ends_in_a_wait_names_the_holder(holder, watching):
    with (
        pytest.raises(Refusal, match="limit of 2 s") as refusal,
        connections.reading(seconds=2) as db,
    ):
        db.execute("TABLE crm.leads")
    assert_names(refusal, holder)


def test_a_wait_of_the_consoles_own_names_the_holder(holder, watching):
    holder.execute("SET ROLE NONE; LOCK public.store_entry")
    with pytest.raises(Refusal) as refusal, django_connection.cursor() as cursor:
        cursor.execute("SET lock_timeout = '2s'; TABLE store_entry")
    assert_names(refusal, holder, "public.store_entry")


def test_a_backup_gives_up_and_names_the_holder(holder, watching, monkeypatch):
    monkeypatch.setattr(lock_waits, "TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(dump, "PATIENCE_SECONDS", 0)
    with (
        pytest.raises(Refusal, match="No backup") as refusal,
        dump.snapshots_taken(settings.HOME),
    ):
        pass
    assert_names(refusal, holder)


def test_what_does_not_read_a_locked_table_does_not_wait_for_it(run, login):
    run("CREATE TABLE crm.leads (id serial CHECK (id > 0)); CREATE VIEW crm.one AS SELECT 1 AS n")
    login(Role.AGENT).execute("BEGIN; ALTER TABLE crm.leads ADD note text")
    assert "n" in SchemaSnapshot.take().references("TABLE crm.one").names


def test_staff_are_named_to_staff_but_not_to_the_agent(run, login, blocked, sweep):
    run("CREATE TABLE crm.leads (id int); INSERT INTO crm.leads VALUES (1)")
    with connections.on_behalf_of(lambda: "mia"), connections.changing(OPERATOR, "Edit") as change:
        change.connection.execute("UPDATE crm.leads SET id = 2")
        blocked(login(Role.AGENT), "DELETE FROM crm.leads")
        sweep()
    told = {
        each: lock_waits.file_for(settings.HOME, each).read_text() for each in lock_waits.READERS
    }
    assert "a row of crm.leads is held up by mia" in told[Account.CONSOLE]
    assert "a row of crm.leads is held up by the Console" in told[Account.AGENT]


def test_a_query_that_ignores_its_client_does_not_outlive_its_time_limit(operator):
    deaf = "SET client_connection_check_interval = 0"
    with pytest.raises(Refusal, match="stopped"), connections.reading(seconds=1) as connection:
        connection.execute(deaf).execute("SELECT pg_sleep(600)")
    asleep = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    eventually(lambda: not operator.execute(asleep).rowcount, 20)


def test_the_operator_sees_and_ends_a_session(holder, login, blocked, cli):
    reader, pid = login(Role.READER), holder.info.backend_pid
    waiting = blocked(reader, "TABLE crm.leads")
    listed = cli.run("sessions", "list")
    first = listed["sessions"][0]
    assert (first["pid"], first["who"], first["tables"]) == (pid, "the agent", ["crm.leads"])
    assert first["blocks"] == [reader.info.backend_pid]
    assert "MARKER" not in str(listed)
    assert "may not" in cli.refusal("--as", "agent", "sessions", "end", pid, "--yes")
    cli.run("sessions", "end", pid, "--yes")
    assert waiting.result(30).rowcount == 1
    assert "no session" in cli.refusal("sessions", "end", pid, "--yes")


def test_an_admin_ends_the_session_that_was_shown_and_no_other(holder, login, console, service):
    backup = login(Role.BACKUP)
    backup.execute("BEGIN; SELECT")
    admin, pid = console("admin"), holder.info.backend_pid
    page = admin.get("/sessions/")
    assert "MARKER" not in page.text
    shown = {each.pid: each.connected_at.isoformat() for each in page.context["sessions"]}

    def end(client, pid, connected_at):
        form = {"connected_at": connected_at}
        page = client.post(f"/sessions/{pid}/end/", form, follow=True)
        if asked := re.search(r'name="confirmed" value="(\w+)"', page.text):
            assert "rolled back" in page.text
            page = client.post(f"/sessions/{pid}/end/", form | {"confirmed": asked[1]}, follow=True)
        return page

    assert end(console("member"), pid, shown[pid]).status_code == 403
    assert "ended already" in end(admin, pid, "2020-01-01T00:00:00Z").text
    assert (
        "Only the operator"
        in end(admin, backup.info.backend_pid, shown[backup.info.backend_pid]).text
    )
    with pytest.raises(NotAllowed):
        as_operator(end_unprivileged)(
            settings.HOME, backup.info.backend_pid, shown[backup.info.backend_pid]
        )
    assert f"Ended session {pid} of the agent" in end(admin, pid, shown[pid]).text
    assert queries.write_sql("TABLE crm.leads", by=OPERATOR).columns == ["id"]
