from datetime import timedelta

import psycopg
import pytest

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Role
from apps.tables import connections, erasing, labels, queries, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from apps.tables.undo import undo

LEADS = TableName("crm", "leads")


@pytest.fixture
def leads(run):
    run("""
        CREATE TABLE crm.owners (id int PRIMARY KEY);
        CREATE TABLE crm.leads (id serial PRIMARY KEY, fax text, owner int REFERENCES crm.owners);
        INSERT INTO crm.owners VALUES (1); INSERT INTO crm.leads (fax, owner) VALUES ('12', 1)
    """)


def trashed():
    with connections.reading() as connection:
        return trash.entries(connection)


def test_a_dropped_table_comes_back_with_its_keys_labels_and_history(leads, run, change):
    labels.raise_to(ColumnName(LEADS, "fax"), Label.RESTRICTED, by=OPERATOR)
    earlier = change("UPDATE crm.leads SET fax = 'oops'")

    trash.drop_table(LEADS, by=OPERATOR)
    assert run("SELECT to_regclass('crm.leads')") == [(None,)]
    trash.restore_table(LEADS, by=OPERATOR)

    undo(earlier, by=OPERATOR)
    assert run("INSERT INTO crm.leads DEFAULT VALUES; TABLE crm.leads") == [
        (1, "12", 1),
        (2, None, None),
    ]
    assert labels.current(ColumnName(LEADS, "fax")) is Label.RESTRICTED
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        run("DELETE FROM crm.owners")


def test_a_table_comes_back_beside_its_successor(leads, run):
    trash.drop_table(LEADS, by=OPERATOR)
    run("CREATE TABLE crm.leads (id serial PRIMARY KEY); DELETE FROM crm.owners")
    with pytest.raises(Refusal, match=r"--as crm\.leads_old"):
        trash.restore_table(LEADS, by=OPERATOR)

    moved = trash.restore_table(LEADS, by=OPERATOR, new_name=TableName("attic", "leads_old"))

    assert run("TABLE attic.leads_old") == [(1, "12", 1)]
    assert "Left out its FOREIGN KEY (owner)" in moved.notes[0]


def test_indexes_and_sequences_make_way_for_their_namesakes(leads, run):
    trash.drop_table(LEADS, by=OPERATOR)
    run("CREATE TABLE crm.leads (id serial PRIMARY KEY)")
    trash.restore_table(LEADS, by=OPERATOR, new_name=TableName("crm", "leads_old"))
    assert run("INSERT INTO crm.leads_old DEFAULT VALUES RETURNING id") == [(2,)]


def test_a_partitioned_table_goes_and_returns_whole(run):
    run("""
        CREATE TABLE crm.leads (n int) PARTITION BY RANGE (n);
        CREATE TABLE crm.rest PARTITION OF crm.leads DEFAULT; INSERT INTO crm.leads VALUES (1)
    """)
    dropped = trash.drop_table(LEADS, by=OPERATOR)
    assert run("SELECT to_regclass('crm.rest')") == [(None,)]
    assert undo(dropped.change, by=OPERATOR).restored == 1
    assert run("TABLE crm.rest") == [(1,)]


def test_a_table_that_others_need_stays(leads, run):
    run("CREATE VIEW crm.faxes AS SELECT fax FROM crm.leads")
    with pytest.raises(Refusal, match=r"needed by view crm\.faxes"):
        trash.drop_table(LEADS, by=OPERATOR)
    with pytest.raises(Refusal, match=r"needed by constraint leads_owner_fkey"):
        trash.drop_table(TableName("crm", "owners"), by=OPERATOR)


def test_nobody_reads_or_empties_the_trash(leads, login):
    trash.drop_table(LEADS, by=OPERATOR)
    name = f"bulkhead_trash_{trashed()[0].id}.leads"
    for role in (Role.AGENT, Role.READER, Role.REPORTER):
        for statement in (f"TABLE {name}", f"DELETE FROM {name}", f"DROP TABLE {name}"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                login(role).execute(statement)


def test_the_agent_restores_only_what_it_dropped(leads, request):
    trash.drop_table(LEADS, by=OPERATOR)
    request.getfixturevalue("as_agent")
    with pytest.raises(Refusal, match="only its own"):
        trash.restore_table(LEADS, by=AGENT)


def test_a_lossy_alter_keeps_a_copy_that_undo_puts_back(load, run):
    load("id,price,fax\n1,1.25,a\n", key=("id",))

    for action in ("DROP COLUMN fax", "ALTER price TYPE int"):
        altered = queries.alter_table(LEADS, action, by=OPERATOR)
        assert altered.copied == ["crm.leads"]
        assert run("SELECT t::text FROM crm.leads t") != [("(1,1.25,a)",)]
        undo(altered.change, by=OPERATOR)
        assert run("SELECT t::text FROM crm.leads t") == [("(1,1.25,a)",)]


def test_the_copy_from_before_an_alter_can_be_restored_beside_its_table(leads, run):
    queries.alter_table(LEADS, "DROP COLUMN fax", by=OPERATOR)

    trash.restore_table(LEADS, by=OPERATOR, new_name=TableName("crm", "before"))

    assert run("TABLE crm.before") == [(1, "12", 1)]
    with pytest.raises(psycopg.errors.UniqueViolation):
        run("INSERT INTO crm.before VALUES (1)")


def test_a_harmless_alter_keeps_no_copy(leads):
    assert queries.alter_table(LEADS, "ADD COLUMN note text", by=OPERATOR).copied == []
    assert trashed() == []


@pytest.mark.parametrize("how", ["by an admin", "by age"])
def test_the_trash_is_erased_for_good(leads, run, monkeypatch, how):
    trash.drop_table(LEADS, by=OPERATOR)
    if how == "by age":
        monkeypatch.setattr(connections, "undo_period", timedelta)
        erasing.expire()
        erasing.expire_trash(erasing.overdue_trash())
    else:
        erasing.erase_table(LEADS, by=OPERATOR, confirm=agreed)

    assert run("SELECT FROM pg_class WHERE relname = 'leads'") == []
    with pytest.raises(NotFound, match="not in the trash"):
        trash.restore_table(LEADS, by=OPERATOR)


def test_undo_says_that_its_table_is_in_the_trash(run, change):
    made = change("CREATE TABLE crm.rest (n int)")
    filled = change("INSERT INTO crm.rest VALUES (1)")
    run("CREATE TABLE crm.leads (n int) PARTITION BY RANGE (n)")
    run("ALTER TABLE crm.leads ATTACH PARTITION crm.rest DEFAULT")
    emptied = change("DELETE FROM crm.leads")
    trash.drop_table(LEADS, by=OPERATOR)

    for earlier in (made, filled, emptied):
        with pytest.raises(Refusal, match=r"is in the trash|has been dropped since"):
            undo(earlier, by=OPERATOR)


def test_a_copy_that_comes_back_has_the_labels_of_its_table(load):
    load("id,town,fax\n1,Lund,a\n")
    labels.set_to(ColumnName(LEADS, "town"), Label.PUBLIC, by=OPERATOR)

    undo(queries.alter_table(LEADS, "DROP COLUMN fax", by=OPERATOR).change, by=OPERATOR)

    assert labels.current(ColumnName(LEADS, "town")) is Label.PUBLIC


@pytest.mark.parametrize("how", ["replace", "alter", "alter a designed table"])
def test_a_label_that_was_raised_since_holds_for_the_table_that_comes_back(load, run, how):
    load("id,pay,town\n1,100,a\n")
    if "designed" in how:
        run("CREATE INDEX ON crm.leads (id)")
    if how == "replace":
        done = load("id,pay\n1,200\n", replace=True)
    else:
        done = queries.alter_table(LEADS, "DROP COLUMN town", by=OPERATOR)
    labels.raise_to(ColumnName(LEADS, "pay"), Label.RESTRICTED, by=OPERATOR)

    undo(done.change, by=OPERATOR)

    found = [labels.current(ColumnName(LEADS, name)) for name in ("pay", "town")]
    assert found == [Label.RESTRICTED, Label.INTERNAL]


@pytest.mark.parametrize("later", ["replace", "alter"])
def test_a_copy_does_not_take_the_place_of_later_work_on_the_whole_table(load, run, later):
    load("id,n,fax\n1,1,a\n")
    altered = queries.alter_table(LEADS, "DROP COLUMN fax", by=OPERATOR)
    if later == "replace":
        load("id,n\n1,2\n", replace=True)
    else:
        queries.alter_table(LEADS, "ALTER n TYPE bigint USING n * 2", by=OPERATOR)

    with pytest.raises(Refusal, match=r"since\. Undo change \d+ first"):
        undo(altered.change, by=OPERATOR)

    assert run("TABLE crm.leads") == [(1, 2)]


def test_a_partition_has_no_past_of_its_own_to_erase(run):
    run("""
        CREATE TABLE crm.leads (n int) PARTITION BY RANGE (n);
        CREATE TABLE crm.rest PARTITION OF crm.leads DEFAULT
    """)

    with pytest.raises(Refusal, match="is a partition"):
        erasing.erase_table(TableName("crm", "rest"), by=OPERATOR, confirm=agreed)
