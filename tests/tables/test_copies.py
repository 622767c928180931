"""Labels follow the data: a column that may hold a copy of a closed one is closed."""

import pandas
import pytest
import sqlalchemy
from django.conf import settings
from django.utils.html import strip_tags

from apps.core import postgres
from apps.core.actors import AGENT, OPERATOR
from apps.core.surfaces import Database, Role
from apps.tables import connections, exporting, labels, queries, screening, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from apps.tables.undo import undo
from tests.tables.labelling import column, decide, described, labels_of

TABLES = """
    CREATE TABLE crm.staff (id int PRIMARY KEY, dept text, email text UNIQUE, salary int,
        seen date);
    INSERT INTO crm.staff VALUES (1, 'Sales', 'ann@example.com', 81234), (2, 'Sales', NULL, 67891),
        (3, 'Legal', 'cy@example.com', 59173);
    CREATE TABLE crm.pub (k text PRIMARY KEY, n numeric, m numeric);
    CREATE VIEW crm.wages AS SELECT dept AS team, id, salary + 1 AS wage FROM crm.staff;
    CREATE FUNCTION crm.top() RETURNS int LANGUAGE sql AS 'SELECT max(salary) + 1 FROM crm.staff';
    INSERT INTO crm.pub VALUES ('Sales', 0, 0)
"""
STAFF = {"email": "confidential", "salary": "confidential"}
N, KN = {"n": "unlabelled"}, {"k": "unlabelled", "n": "unlabelled"}
TRIGGER = """
    CREATE FUNCTION crm.react() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NEW; END $$;
    CREATE TRIGGER react {} UPDATE ON crm.staff FOR EACH ROW EXECUTE FUNCTION crm.react()
"""

COPIES = {
    "INSERT INTO crm.pub SELECT id, salary FROM crm.staff": {"n": "confidential"},
    "INSERT INTO crm.pub (m, k) SELECT avg(s.salary), id FROM crm.staff s GROUP BY 2": {
        "m": "unlabelled"
    },
    "INSERT INTO crm.pub SELECT md5(s::text) FROM crm.staff s": {"k": "unlabelled"},
    "INSERT INTO crm.pub SELECT a, d * 2 FROM crm.staff s (a, b, c, d)": N,
    "INSERT INTO crm.pub SELECT id, wage FROM crm.wages": N,
    "INSERT INTO crm.pub SELECT 'x', max FROM (SELECT max(salary) FROM crm.staff) t": {
        "n": "unlabelled"
    },
    "INSERT INTO crm.pub SELECT id, length(to_jsonb(s) ->> 'email') FROM crm.staff s": N,
    "INSERT INTO crm.pub SELECT 'a', 1 UNION SELECT id::text, -salary FROM crm.staff": N,
    "INSERT INTO crm.pub SELECT id, x FROM crm.staff, unnest(ARRAY[salary + 1]) x": N,
    "WITH t AS (UPDATE crm.staff SET dept = dept RETURNING id, salary + 1) "
    "INSERT INTO crm.pub TABLE t": N,
    "WITH RECURSIVE r (i, a, b) AS (SELECT 1, max(salary) + 1, 0 FROM crm.staff UNION ALL "
    "SELECT i + 1, 0, a FROM r WHERE i < 2) INSERT INTO crm.pub SELECT i, b FROM r": N,
    "UPDATE crm.pub SET n = (SELECT salary + 1 FROM crm.staff LIMIT 1 FOR UPDATE)": N,
    "UPDATE crm.pub SET (m, n) = (1, salary / 2) FROM crm.staff WHERE id = 1": N,
    "INSERT INTO crm.pub SELECT dept, 1 FROM crm.staff WHERE id = 1 ON CONFLICT (k) "
    "DO UPDATE SET n = (SELECT sum(salary) FROM crm.staff)": N,
    "MERGE INTO crm.pub USING crm.staff s ON k = s.id::text "
    "WHEN NOT MATCHED THEN INSERT (k, n) VALUES (id, salary + 1)": N,
    "SET LOCAL search_path = crm; UPDATE pub SET n = salary + 1 FROM staff": N,
    "UPDATE crm.pub SET n = crm.top()": N,
    "UPDATE crm.pub SET n = length(query_to_xml('table crm.staff', true, true, '')::text)": N,
    "DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM crm.staff LOOP "
    "UPDATE crm.pub SET n = r.salary + 1; END LOOP; END $$": N,
    "DO $$ BEGIN EXECUTE 'UPDATE crm.pub SET n = sal' || 'ary + 1 FROM crm.st' || 'aff'; END $$": N,
    "CREATE TEMP TABLE staged AS SELECT id, salary + 1 FROM crm.staff; "
    "INSERT INTO crm.pub SELECT * FROM staged": KN,
    "CREATE TABLE crm.hop (v int); INSERT INTO crm.hop SELECT salary + 1 FROM crm.staff; "
    "UPDATE crm.pub SET n = v FROM crm.hop; DROP TABLE crm.hop": N,
    "CREATE FUNCTION crm.f() RETURNS int LANGUAGE sql AS 'SELECT min(salary) + 1 FROM crm.staff';"
    "UPDATE crm.pub SET n = crm.f() FROM crm.staff; DROP FUNCTION crm.f": N,
    "ALTER TABLE crm.pub ALTER n SET DEFAULT crm.top(); INSERT INTO crm.pub VALUES ('x')": N,
}
HARMLESS = [
    "INSERT INTO crm.pub SELECT dept || '.', count(*), count(email) FROM crm.staff GROUP BY 1",
    "INSERT INTO crm.pub SELECT id, id FROM crm.wages WHERE wage > 5",
    "UPDATE crm.staff SET dept = 'x' WHERE email = 'ann@example.com'",
    "UPDATE crm.staff SET email = lower(email), dept = upper(dept), salary = salary + id",
    "UPDATE crm.staff s SET (dept, seen) = ROW('y'::text, NULL) WHERE s.salary > 0",
    "UPDATE crm.wages SET team = 'z'",
    "INSERT INTO crm.staff (id, dept, email) VALUES (1, 'a', 'b@example.com') ON CONFLICT (id) "
    "DO UPDATE SET email = excluded.email, dept = excluded.dept",
    "INSERT INTO crm.staff SELECT id + 10, dept, NULL, salary FROM crm.staff",
    "DO $$ BEGIN UPDATE crm.staff SET dept = 'w' WHERE id = 1; END $$",
    "DO $$ BEGIN INSERT INTO crm.staff VALUES (99, 'v', 'z@example.com', 5); END $$",
    "CREATE TEMP TABLE t ON COMMIT DROP AS SELECT id, upper(dept) AS u FROM crm.staff; "
    "UPDATE crm.staff s SET dept = u || '.' FROM t WHERE t.id = s.id",
    "SELECT salary FROM crm.staff; INSERT INTO crm.pub VALUES ('typed', 1)",
    "CREATE TABLE crm.desks (n int, staff int REFERENCES crm.staff ON UPDATE CASCADE); "
    "INSERT INTO crm.desks VALUES (1, 3); UPDATE crm.staff SET id = 4 WHERE id = 3",
]


@pytest.fixture(autouse=True)
def staff(run):
    run(TABLES)
    assert labels_of("crm.staff") == STAFF


@pytest.fixture
def engine(db):
    """The agent's own connection, as a script of its would have it."""

    def connect():
        connection = postgres.connect(settings.HOME, Database.CONSOLE, Role.AGENT)
        connection.autocommit = False
        return connection

    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=connect)
    yield engine
    engine.dispose()


def test_a_statement_closes_the_columns_that_it_copies_into_and_no_others(run, login):
    owner, found = login(Role.OWNER), {}
    for statement in COPIES:
        run(statement)
        found[statement] = labels_of("crm.pub")
        run("DELETE FROM crm.pub; INSERT INTO crm.pub VALUES ('Sales', 0, 0)")
        screening.screen()
        owner.execute("UPDATE bulkhead.attribute SET label = 'internal' WHERE name ~ '^[knm]$'")
    assert found == COPIES
    assert labels_of("crm.staff") == STAFF


def test_ordinary_work_closes_nothing(run):
    for statement in HARMLESS:
        run(statement)
        assert (labels_of("crm.pub"), labels_of("crm.staff")) == ({}, STAFF), statement
    assert labels_of("crm.desks") == {}


def test_an_orm_that_saves_every_column_closes_nothing(agent_sql):
    with agent_sql.transaction():
        row = agent_sql.execute("SELECT email, salary FROM crm.staff WHERE id = 1").fetchone()
        saving = 'UPDATE "crm"."staff" SET "dept" = %s, "email" = %s, "salary" = %s WHERE id = 1'
        agent_sql.execute(saving, ["Support", *row])
    assert labels_of("crm.staff") == STAFF


def test_an_import_by_key_and_an_undo_close_nothing(load):
    text = "id,dept,salary\n1,Support,90001\n7,Legal,90002\n"
    undo(load(text, "crm.staff", key=["id"]).change, by=OPERATOR)
    undo(queries.write_sql("DELETE FROM crm.staff", by=OPERATOR).change, by=OPERATOR)
    assert labels_of("crm.staff") == STAFF


def test_a_public_column_waits_for_a_person_who_is_told_of_the_change(change):
    decide("crm.pub.n", "public")
    for key in ("id", "-id"):
        number = change(f"INSERT INTO crm.pub SELECT {key}, salary FROM crm.staff WHERE id > 1")
        closed = column("crm.pub.n")
        assert (closed.label, closed.label_is_decided) == ("unlabelled", False)
        assert f"copy of crm.staff.salary, written by change {number} (agent, 20" in (
            closed.label_reason
        )
        assert closed.label_reason.endswith("salary FROM crm.staff WHERE id > …")
        decide("crm.pub.n", "public")


def test_whatever_comes_of_a_restricted_column_is_restricted(run):
    decide("crm.staff.salary", "restricted")
    run("UPDATE crm.pub SET n = (SELECT avg(salary) FROM crm.staff)")
    run("CREATE TABLE crm.made AS SELECT dept, salary + 1 AS x, email AS y FROM crm.staff")
    run("CREATE MATERIALIZED VIEW crm.kept AS SELECT team, wage FROM crm.wages")
    run("ALTER TABLE crm.staff ADD half int GENERATED ALWAYS AS (salary / 2) STORED")
    run("ALTER TABLE crm.pub ADD top int DEFAULT crm.top()")
    assert labels_of("crm.pub") == {"n": "restricted", "top": "restricted"}
    assert labels_of("crm.made") == {"dept": "unlabelled", "x": "restricted", "y": "unlabelled"}
    assert labels_of("crm.kept") == {"team": "unlabelled", "wage": "restricted"}
    assert labels_of("crm.staff")["half"] == "restricted"


def test_a_label_that_is_raised_later_reaches_the_copies_that_were_made_before(run):
    queries.write_sql("CREATE TABLE crm.hop AS SELECT k, n * 2 AS twice FROM crm.pub", by=AGENT)
    run("CREATE TABLE crm.last (k text, v numeric, counted int)")
    run("INSERT INTO crm.last SELECT k, sum(twice), count(twice) FROM crm.hop GROUP BY k")
    trash.drop_table(TableName("crm", "hop"), by=OPERATOR)
    decide("crm.last.v", "public")
    source = ColumnName.parse("crm.pub.n")
    done = labels.label_column(source, Label.CONFIDENTIAL, by=AGENT)
    assert labels_of("crm.last") == {"v": "confidential"}
    assert any("last.v is now confidential. It was filled from" in note for note in done.notes)
    trash.restore_table(TableName("crm", "hop"), by=OPERATOR)
    assert labels_of("crm.hop") == {"twice": "confidential"}

    decide("crm.last.v", "public")
    labels.label_column(source, Label.CONFIDENTIAL, by=AGENT)
    assert labels_of("crm.last") == {"v": "public"}
    decide("crm.pub.n", "restricted")
    assert labels_of("crm.last") == {"v": "restricted"}


def test_nothing_but_an_admins_decision_lowers_a_label(load):
    table, raised = TableName("crm", "leads"), {"x": "restricted"}
    load("id,x\n1,5\n")
    replacing = load("id,x\n1,6\n", replace=True).change
    labels.label_column(ColumnName(table, "x"), Label.RESTRICTED, by=AGENT)
    undo(replacing, by=OPERATOR)
    assert labels_of("crm.leads") == raised
    load("id,x\n1,7\n", replace=True)
    assert labels_of("crm.leads") == raised
    undo(queries.alter_table(table, "DROP x", by=OPERATOR).change, by=OPERATOR)
    assert labels_of("crm.leads") == raised
    trash.drop_table(table, by=OPERATOR)
    load("id,x\n1,8\n")
    assert labels_of("crm.leads") == raised
    with connections.reading() as connection:
        oldest = trash.entries(connection)[-1]
    trash.restore_table(table, by=OPERATOR, new_name=TableName("crm", "first"), entry_id=oldest.id)
    assert labels_of("crm.first") == raised


def test_the_columns_page_says_why_a_column_was_closed(change, console):
    number = change("UPDATE crm.pub SET n = (SELECT max(salary) FROM crm.staff)")
    page = console("admin").get("/tables/crm.pub/columns/").text
    said = f"It may hold a copy of crm.staff.salary, written by change {number}"
    assert said in strip_tags(page)


def test_a_generated_column_rises_with_its_source(run):
    run("ALTER TABLE crm.pub ADD twice numeric GENERATED ALWAYS AS (n * 2) STORED")
    decide("crm.pub.twice", "public")
    decide("crm.pub.n", "confidential")
    assert labels_of("crm.pub") == {"n": "confidential", "twice": "unlabelled"}


def test_a_materialized_view_is_judged_again_only_when_it_reads_something_new(run):
    run("CREATE MATERIALIZED VIEW crm.kept AS SELECT team, sum(wage) FROM crm.wages GROUP BY 1")
    decide("crm.kept.team", "public")
    decide("crm.kept.sum", "public")
    run("REFRESH MATERIALIZED VIEW crm.kept")
    assert labels_of("crm.kept") == {"team": "public", "sum": "public"}
    run("CREATE OR REPLACE VIEW crm.wages AS SELECT md5(email) team, id, 1 AS wage FROM crm.staff")
    run("REFRESH MATERIALIZED VIEW crm.kept")
    assert labels_of("crm.kept") == {"team": "unlabelled", "sum": "public"}


def test_a_rebuilt_table_is_as_closed_as_the_last_until_an_admin_opens_it(run):
    def rebuild():
        run("CREATE TABLE crm.next (total int); ALTER TABLE crm.mart RENAME TO old")
        run("ALTER TABLE crm.next RENAME TO mart; DROP TABLE crm.old")

    run("CREATE TABLE crm.mart (total int)")
    decide("crm.mart.total", "restricted")
    rebuild()
    rebuild()
    assert labels_of("crm.mart") == {"total": "restricted"}
    decide("crm.mart.total", "internal")
    rebuild()
    assert labels_of("crm.mart") == {}


def test_a_label_survives_a_swap_of_tables_and_of_columns(run):
    decide("crm.pub.n", "confidential")
    run("CREATE TABLE crm.next (LIKE crm.pub INCLUDING ALL)")
    assert labels_of("crm.next") == {"n": "confidential"}
    run("INSERT INTO crm.next TABLE crm.pub; ALTER TABLE crm.pub RENAME TO old")
    run("ALTER TABLE crm.next RENAME TO pub")
    swap = "ADD x numeric; UPDATE crm.pub SET x = n; ALTER TABLE crm.pub DROP n; "
    queries.alter_table(
        TableName("crm", "pub"), f"{swap}ALTER TABLE crm.pub RENAME x TO y", by=OPERATOR
    )
    assert labels_of("crm.pub") == {"y": "confidential"}


def test_a_change_of_type_can_copy(run):
    staff = TableName("crm", "staff")
    run("DROP VIEW crm.wages")
    queries.alter_table(staff, "ALTER salary TYPE numeric USING salary::numeric", by=OPERATOR)
    assert labels_of("crm.staff") == STAFF
    queries.alter_table(staff, "ALTER dept TYPE text USING salary + 1", by=OPERATOR)
    assert labels_of("crm.staff") == STAFF | {"dept": "unlabelled"}


def test_a_copy_in_the_trash_is_closed_with_its_original(run):
    decide("crm.pub.k", "public")
    run("UPDATE crm.pub SET n = crm.top()")
    undo(queries.alter_table(TableName("crm", "pub"), "DROP n", by=OPERATOR).change, by=OPERATOR)
    assert labels_of("crm.pub") == {"k": "public", "n": "unlabelled"}


def test_a_copy_from_the_trash_catches_up_with_a_renamed_column(run):
    pub = TableName("crm", "pub")
    queries.alter_table(pub, "DROP m", by=OPERATOR)
    run("ALTER TABLE crm.pub RENAME n TO renamed")
    decide("crm.pub.renamed", "restricted")
    trash.restore_table(pub, by=OPERATOR, new_name=TableName("crm", "before"))
    assert labels_of("crm.before") == {"n": "restricted"}


def test_an_undo_that_puts_back_what_was_confidential_closes_the_column_again(change):
    scrubbing = change("UPDATE crm.staff SET salary = 0")
    decide("crm.staff.salary", "public")
    undo(scrubbing, by=OPERATOR)
    assert labels_of("crm.staff")["salary"] == "unlabelled"


def test_a_temporary_table_of_an_earlier_transaction_may_hold_anything(run):
    run("CREATE TEMP TABLE t AS SELECT salary + 1 AS v FROM crm.staff")
    run("UPDATE crm.pub SET n = v FROM t")
    assert labels_of("crm.pub") == N


def test_sql_given_to_bulkhead_cannot_pass_for_an_import():
    queries.write_sql(next(each for each in COPIES if "staged" in each), by=OPERATOR)
    assert labels_of("crm.pub") == KN


def test_what_a_client_read_in_the_same_transaction_is_held_against_a_column_once(agent_sql):
    for expected in (N, {}):
        with agent_sql.transaction():
            (most,) = agent_sql.execute("SELECT max(salary) FROM crm.staff").fetchone()
            agent_sql.execute("UPDATE crm.pub SET n = n + %s", [most / 1000])
        assert labels_of("crm.pub") == expected
        decide("crm.pub.n", "internal")


@pytest.mark.parametrize(
    ("when", "body", "closed"),
    [
        ("BEFORE", "NEW.seen := now()", {}),
        ("BEFORE", "NEW.email := lower(NEW.email); NEW.seen := now()", {}),
        ("BEFORE", "NEW.dept := md5(NEW.email); NEW.seen := now()", {"dept": "unlabelled"}),
        ("AFTER", "INSERT INTO crm.pub VALUES (NEW.id, 1)", {}),
        ("AFTER", "INSERT INTO crm.pub VALUES (md5(NEW::text), 1)", KN),
        ("AFTER", "UPDATE crm.pub SET n = OLD.salary + 1", N),
    ],
)
def test_a_trigger_closes_what_it_copies_into(run, when, body, closed):
    run(TRIGGER.format(body, when))
    run("UPDATE crm.staff SET dept = 'Support' WHERE id = 1")
    assert labels_of("crm.staff") | labels_of("crm.pub") == STAFF | closed


def test_a_trigger_that_is_gone_by_the_time_of_screening_may_have_copied_anything(run):
    run(TRIGGER.format("UPDATE crm.pub SET n = OLD.salary + 1", "AFTER"))
    run("UPDATE crm.staff SET dept = 'Support'; DROP FUNCTION crm.react CASCADE")
    assert labels_of("crm.pub") == N


def test_a_copy_through_pandas_is_known_by_its_values(run, engine):
    run("INSERT INTO crm.staff (id) VALUES (4)")  # Its salaries become floats.
    frame = pandas.read_sql("SELECT id, dept, salary AS x FROM crm.staff", engine)
    frame.to_sql("copy", engine, schema="crm", index=False)
    assert labels_of("crm.copy") == {"x": "confidential"}
    assert column("crm.copy.x").label_reason.startswith("It holds values of crm.staff.salary")

    decide("crm.pub.n", "public")
    for expected in ("unlabelled", "public"):
        run("DELETE FROM crm.pub")
        appended = frame.rename(columns={"id": "k", "x": "n"})[["k", "n"]]
        appended.to_sql("pub", engine, schema="crm", index=False, if_exists="append")
        assert labels_of("crm.pub") == {"n": expected}
        decide("crm.pub.n", "public")


def test_an_export_that_is_imported_again_is_known_by_its_values(load):
    decide("crm.staff.salary", "restricted")
    export = exporting.export_table(TableName("crm", "staff"), by=OPERATOR, include_restricted=True)
    text = b"".join(export.chunks("csv")).decode().replace("salary", "x")
    imported = load(text, "crm.again")
    assert {each.name: each.label for each in imported.columns}["x"] == "restricted"
    assert any("It holds values of crm.staff.salary" in note for note in imported.notes)


def test_values_that_two_columns_share_by_chance_close_nothing(run):
    series = "SELECT n, 1990 + n % 30, date '2024-01-01' + n, n % 5, (n % 2 = 0)::text"
    for table, rows in (("a", 400), ("b", 90)):
        run(f"CREATE TABLE crm.{table} ({table}1 int, {table}2 int, {table}3 date, {table}4 int, "
            f"{table}5 text)")  # fmt: skip
        run(f"INSERT INTO crm.{table} {series} FROM generate_series(1, {rows}) n")
        for each in described("crm.a").columns:
            decide(f"crm.a.{each.name}", "confidential")
    assert labels_of("crm.b") == {}


def test_a_label_that_is_raised_later_reaches_what_a_trigger_logged(run):
    run("""
        CREATE TABLE crm.things (id int, code text, kind text); CREATE TABLE crm.was (code text);
        CREATE FUNCTION crm.keep() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO crm.was VALUES (OLD.code); RETURN NEW; END $$;
        CREATE TRIGGER keep AFTER UPDATE ON crm.things FOR EACH ROW EXECUTE FUNCTION crm.keep();
        INSERT INTO crm.things VALUES (1, 'fig', 'a')
    """)
    run("UPDATE crm.things SET code = 'elm'")
    decide("crm.things.kind", "confidential")
    assert labels_of("crm.was") == {}
    decide("crm.things.code", "confidential")
    assert labels_of("crm.was") == {"code": "confidential"}
