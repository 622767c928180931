"""The trash lets go of nothing that no backup holds."""

import re
from datetime import timedelta

import pytest
from django.urls import reverse

from apps.backups import actions, records
from apps.console import jobs
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Database, Role
from apps.tables import catalog, connections, erasing, labels, queries, trash, undo
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName

LEADS = TableName("crm", "leads")


@pytest.fixture
def leads(run, home):
    run("""
        CREATE TABLE crm.leads (id int PRIMARY KEY, note text);
        INSERT INTO crm.leads VALUES (1, 'first'), (2, 'second')
    """)


@pytest.fixture
def expire(monkeypatch):
    """`expire()` runs both jobs as if the grace period were over, and says what the second did."""
    monkeypatch.setattr(connections, "undo_period", timedelta)
    return lambda: [jobs.all_jobs()[key].run(None) for key in ("expire-undo", "expire-trash")][1]


def trashed():
    with connections.reading() as connection:
        return trash.entries(connection)


def test_a_table_that_no_backup_holds_can_still_be_listed_and_restored(leads, expire, run, console):
    dropped = trash.drop_table(LEADS, by=OPERATOR)
    assert expire() == "Removed 0 tables. Kept 1 table that no checked backup holds."

    assert [(each.table, each.kept_until) for each in trashed()] == [(LEADS, None)]
    assert "Until a checked backup holds it" in console("viewer").get(reverse("tables:trash")).text
    assert run("SELECT summary FROM bulkhead.change") == [("",)]
    with pytest.raises(Refusal, match="nothing to undo"):
        undo.undo(dropped.change, by=OPERATOR)
    trash.restore_table(LEADS, by=OPERATOR)
    assert run("SELECT count(*) FROM crm.leads") == [(2,)]


def test_only_a_checked_backup_whose_file_is_sound_lets_a_table_go(
    leads, expire, back_up, home, maintenance, login
):
    path = back_up()
    [earlier] = records.load(home)
    records.save(home, earlier.model_copy(update={"checked_at": earlier.created_at}))
    trash.drop_table(LEADS, by=OPERATOR)
    path = back_up()
    assert "Kept 1 table" in expire()

    assert actions.check_backup(path, by=OPERATOR, home=home).ok
    passed, sound = records.load(home)[0], path.read_bytes()
    path.unlink()
    assert "Kept 1 table" in expire()
    path.write_bytes(sound[:500] + bytes([sound[500] ^ 1]) + sound[501:])
    assert "Kept 1 table" in expire()
    assert "damaged" in records.load(home)[0].problems[0]

    path.write_bytes(sound)
    records.save(home, passed)
    with login(Role.OWNER, Database.CONSOLE) as dump, dump.transaction():
        dump.execute(f"LOCK bulkhead_trash_{trashed()[0].id}.leads IN ACCESS SHARE MODE")
        assert expire() == "Removed 0 tables."
    assert expire() == "Removed 1 table."
    assert trashed() == []


def test_the_trash_stays_while_its_changes_are_not_expired(leads, monkeypatch):
    trash.drop_table(LEADS, by=OPERATOR)
    [entry] = trashed()
    assert entry.kept_until == entry.at + timedelta(days=7)
    monkeypatch.setattr(connections, "undo_period", timedelta)
    assert erasing.overdue_trash() == set()


def test_what_lies_only_in_a_backups_trash_comes_back_by_command_and_in_the_console(
    leads, expire, run, back_up, cli, console, maintenance, drain_queue
):
    labels.set_to(ColumnName(LEADS, "note"), Label.RESTRICTED, by=OPERATOR)
    queries.alter_table(LEADS, "DROP COLUMN note", by=OPERATOR)
    trash.drop_table(LEADS, by=OPERATOR)
    path = back_up()
    actions.check_backup(path, by=OPERATOR, home=cli.home)
    _, copy = trashed()
    assert expire() == "Removed 2 tables."

    listed = cli.attempt("backup", "list", "--table", "crm.leads").stdout
    assert re.search(
        rf"{path.name} +crm.leads, copied before an ALTER .* \(--id {copy.id}\)", listed
    )
    assert actions.list_backups("crm.other", by=OPERATOR, home=cli.home) == []
    cli.run("backup", "restore", path.name, "--table", "crm.leads", "--as", "crm.leads")
    assert run("TABLE crm.leads ORDER BY id") == [(1,), (2,)]

    admin = console("admin")
    [address] = re.findall(rf'href="(\S+)\?table={copy.id}"', admin.get("/backups/").text)
    admin.post(address, {"table": copy.id})
    drain_queue()
    assert run("TABLE crm.leads_restored ORDER BY id") == [(1, "first"), (2, "second")]
    with connections.reading() as reader:
        restored = catalog.table(reader, TableName("crm", "leads_restored"))
    assert (restored.key, restored.column("note").label) == (["id"], Label.RESTRICTED)


def test_an_id_chooses_a_replaced_table_over_the_live_one(run, back_up, cli):
    run("""
        CREATE TABLE crm.leads (id int) PARTITION BY LIST (id);
        CREATE TABLE crm.rest PARTITION OF crm.leads DEFAULT; INSERT INTO crm.leads VALUES (1)
    """)
    trash.drop_table(LEADS, by=OPERATOR)
    run("CREATE TABLE crm.leads AS SELECT 2 AS id")
    restore, [entry] = ("backup", "restore", back_up(), "--table", "crm.leads"), trashed()

    assert "has no crm.leads with the id 0" in cli.refusal(*restore, "--id", 0)
    cli.run(*restore, "--id", entry.id)
    assert run("TABLE crm.leads_restored") == [(1,)]
