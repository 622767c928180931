from datetime import date
from decimal import Decimal

import pytest

from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.tables import labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.undo import undo

LEADS = "Lead ID,Zip,Value,Seen\n1,01569,10.50,2026-02-25\n2,80331,-3,2026-03-01\n"


def label(column):
    return labels.current(ColumnName.parse(f"crm.leads.{column}"))


def test_a_new_table_gets_its_schema_and_exact_values(load, agent_sql):
    done = load(LEADS, "sales.leads")

    assert [(column.name, column.type) for column in done.columns] == [
        ("lead_id", "bigint"),
        ("zip", "text"),
        ("value", "numeric"),
        ("seen", "date"),
    ]
    first = agent_sql.execute("TABLE sales.leads").fetchone()
    assert first == (1, "01569", Decimal("10.50"), date(2026, 2, 25))


def test_an_existing_table_needs_to_be_told_what_to_do(load, run):
    load(LEADS)
    with pytest.raises(Refusal, match=r"--key.*--append.*--replace"):
        load(LEADS)
    load(LEADS, append=True)
    assert run("SELECT count(*) FROM crm.leads") == [(4,)]


def test_a_key_updates_in_place_and_leaves_the_rest_alone(load, run):
    load(LEADS + "3,11111,0,2026-01-31\n", key=("Lead ID",))

    done = load("lead_id,value\n1,10.5\n2,99\n4,1\n", key=("lead_id",))

    assert (done.added, done.changed, done.missing) == (1, 1, 1)
    assert run("SELECT lead_id, zip, value::text FROM crm.leads ORDER BY 1") == [
        (1, "01569", "10.50"),
        (2, "80331", "99"),
        (3, "11111", "0"),
        (4, None, "1"),
    ]
    assert undo(done.change, by=OPERATOR).restored == 2


def test_missing_rows_are_deleted_by_choice(load, run, rows):
    load(LEADS, key=("lead_id",))
    before = rows("crm.leads")

    done = load("lead_id,value\n2,-3\n4,1\n", key=("lead_id",), delete_missing=True)

    assert done.summary.endswith("1 added, 0 changed, 1 deleted.")
    assert run("SELECT lead_id FROM crm.leads ORDER BY 1") == [(2,), (4,)]
    undo(done.change, by=OPERATOR)
    assert rows("crm.leads") == before


@pytest.mark.parametrize(
    ("text", "order", "message"),
    [
        ("id,n\n5,1\n\n5,2\n", {"key": ("id",)}, "Line 4: the key id is 5, as it is on line 2"),
        ("id,n\n5,1\n,2\n", {"key": ("id",)}, "Line 3: the key id is empty"),
        ("id,n\n5,1\n1,2\n", {"append": True}, "Line 3: duplicate key"),
        ("id,n\n5,1\n6,-2\n", {"append": True}, "Line 3: .*check constraint"),
        ("id,n\n1,-1\n", {"key": ("id",)}, "Line 2: .*check constraint"),
        ("id,n\n5,1\n6,many\n", {"append": True}, "(?i)line 3.*many"),
        ("id,n\n5,1\n6,1.5\n", {"append": True}, "(?i)line 3"),
        ("id,n\n5,1\n6,9999999999\n", {"append": True}, "(?i)line 3"),
        ("id,parent\n5,1\n6,77\n", {"append": True}, "Line 3: .*foreign key"),
        ("id,extra\n5,1\n", {"append": True}, "no column extra.*--add-columns"),
        ("id,n\n5,1\n", {"key": ("nope",)}, "no column nope"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_loaded(load, run, text, order, message):
    run("""
        CREATE TABLE crm.leads (id int PRIMARY KEY, n int CHECK (n > 0),
                                parent int REFERENCES crm.leads);
        INSERT INTO crm.leads VALUES (1, 1)
    """)
    with pytest.raises(Refusal, match=message):
        load(text, **order)
    assert run("TABLE crm.leads") == [(1, 1, None)]


def test_a_failed_first_import_leaves_no_table_and_no_schema(load, run):
    with pytest.raises(Refusal, match="Line 3"):
        load("id\n1\n1\n", "fresh.leads", key=("id",))
    assert run("SELECT to_regnamespace('fresh')") == [(None,)]


def test_undoing_an_import_uses_the_trash_and_no_copy_of_the_rows(load, run, rows):
    made = load(LEADS)
    first = rows("crm.leads")
    replaced = load("other\nx\n", replace=True)
    assert run("TABLE bulkhead.chunk") == []

    undo(replaced.change, by=OPERATOR)
    assert rows("crm.leads") == first
    assert undo(made.change, by=OPERATOR).restored == 2
    assert run("SELECT to_regclass('crm.leads')") == [(None,)]


def test_undoing_an_import_does_not_take_later_work_with_it(load, run):
    made = load(LEADS)
    run("UPDATE crm.leads SET value = 1")
    with pytest.raises(Refusal, match="have changed since"):
        undo(made.change, by=OPERATOR)


def test_replacing_keeps_the_views_and_design_of_a_table(load, run):
    load("id,n\n1,1\n")
    run("CREATE VIEW crm.total AS SELECT sum(n) FROM crm.leads")

    done = load("id,n\n2,5\n3,5\n", replace=True)

    assert run("TABLE crm.total") == [(10,)]
    undo(done.change, by=OPERATOR)
    assert run("TABLE crm.total") == [(1,)]


def test_what_looks_personal_is_confidential_and_labels_survive(load, run):
    text = "name,contact,town\nAna,ana@example.com,Bilbao\nBo,bo@example.org,Lund\n"
    done = load(text)
    assert (label("town"), label("contact")) == (Label.INTERNAL, Label.CONFIDENTIAL)
    assert any("contact looks like e-mail addresses" in note for note in done.notes)
    labels.set_to(ColumnName.parse("crm.leads.town"), Label.PUBLIC, by=OPERATOR)
    labels.raise_to(ColumnName.parse("crm.leads.name"), Label.RESTRICTED, by=OPERATOR)

    load(text, replace=True)
    run("ALTER TABLE crm.leads RENAME name TO person")

    assert (label("person"), label("town")) == (Label.RESTRICTED, Label.PUBLIC)


def test_a_viewer_cannot_import(load):
    with pytest.raises(NotAllowed):
        load(LEADS, by=Actor("vic", StaffRole.VIEWER))


@pytest.mark.parametrize("order", [{"append": True}, {"replace": True}, {"key": ("id",)}])
@pytest.mark.parametrize("kind", ["serial", "bigint GENERATED BY DEFAULT AS IDENTITY"])
def test_new_rows_are_numbered_after_the_imported_ones(load, run, kind, order):
    run(f"CREATE TABLE crm.leads (id {kind} PRIMARY KEY, name text)")
    add = "INSERT INTO crm.leads (name) VALUES ('new') RETURNING id"

    load("id,name\n1,a\n7,b\n", **order)
    assert run(add) == [(8,)]

    run("DELETE FROM crm.leads")
    load("id,name\n2,a\n", **order)
    assert run(add) == [(9,)]


@pytest.mark.parametrize("order", [{"append": True}, {"replace": True}, {"key": ("id",)}])
def test_a_column_that_the_table_computes_is_not_taken_from_the_file(load, run, order):
    run("CREATE TABLE crm.leads (id int, twice int GENERATED ALWAYS AS (n * 2) STORED, n int)")

    done = load("id,twice,n\n1,0,4\n", **order)

    assert run("TABLE crm.leads") == [(1, 8, 4)]
    assert any("computes twice" in note for note in done.notes)


def test_a_domain_is_read_as_the_type_that_it_rests_on(load, run):
    run("""
        CREATE DOMAIN crm.price AS numeric(6, 2); CREATE DOMAIN crm.day AS date;
        CREATE TABLE crm.leads (price crm.price, day crm.day)
    """)

    with pytest.raises(Refusal, match="never rounded"):
        load("price,day\n1.2555,2026-01-31\n", append=True)
    load("price,day\n1.25,25/02/26\n", append=True)

    assert run("TABLE crm.leads") == [(Decimal("1.25"), date(2026, 2, 25))]


@pytest.mark.parametrize(
    ("header", "key"), [("x,Straße Nr", "straße_nr"), ("id,ID", "ID"), ("x,Lead ID", "lead id")]
)
def test_a_key_is_found_by_its_name_or_its_header(load, header, key):
    assert load(f"{header}\n1,1\n1,2\n", key=(key,)).rows == 2


def test_a_files_name_need_not_be_unicode(load):
    assert load(LEADS, name="a\udcf1o.csv").rows == 2
