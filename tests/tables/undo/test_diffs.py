"""What a change did, and the same before it commits."""

from functools import partial

import pytest

from apps.core.actors import OPERATOR
from apps.core.errors import Outdated, Refusal
from apps.core.jsonable import jsonable
from apps.store.models import Entry
from apps.tables import connections, diffs, queries, trash
from apps.tables.names import TableName
from apps.tables.undo import undo

ITEMS = """
    CREATE TABLE crm.items (id serial PRIMARY KEY, kind text, price numeric, seen timestamptz);
    INSERT INTO crm.items (kind, price) VALUES ('nut', 1.50), ('bolt', 2), ('cog', NULL)
"""
NUT = {"id": 1, "kind": "nut", "price": "1.50", "seen": None}


def write(script):
    return partial(queries.write_sql, script, by=OPERATOR)


def shown(change_id, **options):
    return jsonable(diffs.show_diff(change_id, by=OPERATOR, **options).document())


def pairs(change_id, **options):
    tables = shown(change_id, **options)["tables"]
    return [(row["before"], row["after"]) for table in tables for row in table["rows"]]


def digest(script):
    return diffs.dry_run(write(script), by=OPERATOR, with_digest=True).digest


@pytest.fixture(autouse=True)
def items(run):
    run(ITEMS)


def test_rows_are_net_and_cells_that_were_not_recorded_are_left_out(run, change):
    run("UPDATE crm.items SET kind = repeat('long', 100) WHERE id = 2")
    made = change("""
        UPDATE crm.items SET price = 0 WHERE id > 1; DELETE FROM crm.items WHERE id = 1;
        INSERT INTO crm.items VALUES (8, 'gone'), (9, 'pin'); DELETE FROM crm.items WHERE id = 8
    """)

    [table] = shown(made)["tables"]

    assert [table[key] for key in ("added", "changed", "deleted", "rows_before")] == [1, 2, 1, 3]
    assert table["by_column"] == [{"name": "price", "changed": 2, "emptied": 0, "to": "0"}]
    assert pairs(made) == [
        ({"id": 2, "price": "2"}, {"id": 2, "price": "0"}),
        ({"id": 3, "price": None}, {"id": 3, "price": "0"}),
        (NUT, None),
        (None, {"id": 9, "kind": "pin", "price": None, "seen": None}),
    ]
    assert pairs(made, offset=2, limit=1) == [(NUT, None)]


def test_values_have_their_types(run, change):
    run("""
        CREATE DOMAIN crm.count AS int; CREATE TYPE crm.mood AS ENUM ('glad');
        CREATE TABLE crm.t (a bigint, b bool, c date, d jsonb, e crm.count, f crm.mood, g int[])
    """)
    made = change("""INSERT INTO crm.t VALUES (2^60, true, '2026-01-02', '{"x": [1]}', 3, 'glad',
                                               '{1,2}')""")

    [(_, after)] = pairs(made)

    assert list(after.values()) == [str(2**60), True, "2026-01-02", {"x": [1]}, 3, "glad", [1, 2]]


def test_columns_have_the_names_that_they_had_then(run, change):
    made = change("DELETE FROM crm.items WHERE id = 1")
    run("ALTER TABLE crm.items RENAME kind TO sort; ALTER TABLE crm.items DROP price, ADD n int")
    run("ALTER TABLE crm.items RENAME TO parts")

    assert shown(made)["tables"][0]["table"] == "crm.items"
    assert pairs(made) == [(NUT, None)]


def test_dropped_and_rewritten_values_show_even_once_undone(change):
    made = change("ALTER TABLE crm.items DROP kind, ALTER price TYPE int USING price * 100")
    expected = [
        ({"id": 1, "kind": "nut", "price": "1.50"}, {"id": 1, "price": 150}),
        ({"id": 2, "kind": "bolt", "price": "2"}, {"id": 2, "price": 200}),
        ({"id": 3, "kind": "cog", "price": None}, {"id": 3, "price": None}),
    ]

    assert pairs(made) == expected
    assert sorted(shown(made)["schema"]) == [
        "- column crm.items.kind: text",
        "~ column crm.items.price: type numeric → integer",
    ]
    undone = undo(made, by=OPERATOR).change
    assert pairs(made) == expected
    assert pairs(undone) == [pair[::-1] for pair in expected]


@pytest.mark.parametrize("is_moved", [True, False])
def test_a_dropped_table_shows_its_rows(change, is_moved):
    name = TableName("crm", "items")
    made = (
        trash.drop_table(name, by=OPERATOR).change if is_moved else change("DROP TABLE crm.items")
    )

    [table] = shown(made)["tables"]

    assert (table["is_dropped"], table["deleted"], table["rows_before"]) == (True, 3, 3)
    assert pairs(made)[0] == (NUT, None)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_made_table_shows_the_rows_that_it_was_made_with(run, change, key):
    made = change(f"""
        CREATE TABLE crm.t (n int {key}, a text, b text);
        INSERT INTO crm.t SELECT n, repeat('a', 400) || n, NULL FROM generate_series(1, 4) n
    """)
    expected = pairs(made)
    run("UPDATE crm.t SET b = 'later', n = n + 10 WHERE n < 3; INSERT INTO crm.t VALUES (1)")
    run("UPDATE crm.t SET a = NULL; DELETE FROM crm.t WHERE n IN (3, 11)")

    assert len(expected) == 4
    assert sorted(pairs(made), key=str) == expected
    run("ALTER TABLE crm.t DROP a; DELETE FROM crm.t")
    assert sorted(pairs(made), key=str) == expected


def test_a_large_change_is_read_a_page_at_a_time(run, change, monkeypatch):
    run("INSERT INTO crm.items (kind) SELECT repeat('x', 900) FROM generate_series(4, 3000)")
    made = change("DELETE FROM crm.items WHERE id > 500; UPDATE crm.items SET price = 9")
    pages = [{"offset": offset, "limit": 30} for offset in (0, 1080, 2490, 2990, 4000)]
    netted = [pairs(made, **page) for page in pages]
    monkeypatch.setattr(diffs.tables, "MAX_NETTED", 10)
    monkeypatch.setattr(diffs.rows, "SAMPLED_ROWS", 100)

    [table] = shown(made)["tables"]

    assert [pairs(made, **page) for page in pages] == netted
    assert (table["deleted"], table["changed"], table["sampled"]) == (2500, 500, 100)
    assert table["by_column"] == [{"name": "price", "changed": 100, "emptied": 0, "to": "9"}]
    assert digest("DELETE FROM crm.items") != digest("DELETE FROM crm.items WHERE id > 1")


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE crm.items SET price = 3; DELETE FROM crm.items WHERE id = 2",
        "CREATE TABLE crm.t AS TABLE crm.items; DROP TABLE crm.items",
        "SET timezone = 'Asia/Tokyo'; UPDATE crm.items SET seen = '2026-01-01' WHERE id = 1",
        "ALTER TABLE crm.items ALTER kind TYPE char(2) USING left(kind, 2), ADD n int DEFAULT 1",
        "TRUNCATE crm.items; CREATE VIEW crm.v AS SELECT 1",
    ],
)
def test_a_dry_run_shows_what_the_change_then_does(rows, script):
    before = rows("crm.items")

    tried = diffs.dry_run(write(script), by=OPERATOR, with_digest=True)

    assert tried.diff
    assert rows("crm.items") == before
    with diffs.expecting(tried.digest):
        assert shown(write(script)().change) == jsonable(tried.diff.document())


def test_a_dry_run_keeps_nothing(load, login):
    def kept():
        tables = ("change", "chunk", "evidence", "trash", "schema_change", "rise", "object")
        counts = ", ".join(f"(SELECT count(*) FROM bulkhead.{name})" for name in tables)
        found = operator.execute(f"SELECT {counts}, last_value FROM crm.items_id_seq")
        return found.fetchall(), Entry.objects.count()

    operator = login("bulkhead_db")
    before = kept()
    for action in (
        partial(load, "id,kind\n500,pin\n", "crm.items", append=True),
        partial(load, "email\nann@example.com\n"),
        write("SELECT setval(pg_get_serial_sequence('crm.items', 'id'), 1); DROP TABLE crm.items"),
    ):
        assert diffs.dry_run(action, by=OPERATOR).diff.tables
        assert kept() == before


def test_an_inspector_sees_deferred_triggers_and_can_refuse(run, rows):
    run("""
        CREATE TABLE crm.log (n int);
        CREATE FUNCTION crm.note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO crm.log VALUES (1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER note AFTER DELETE ON crm.items INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION crm.note()
    """)

    def refuse(change):
        raise Refusal("; ".join(t.summary for t in diffs.pending(change, by=OPERATOR).tables))

    with (
        connections.inspecting(refuse),
        pytest.raises(Refusal, match="3 rows deleted; 3 rows added"),
    ):
        write("DELETE FROM crm.items")()
    assert [len(found) for found in rows("crm.items", "crm.log")] == [3, 0]


def test_digests_are_equal_when_the_effects_are():
    same = [
        ("UPDATE crm.items SET price = 5", "UPDATE crm.items SET price = 4; "
         "UPDATE crm.items SET price = 5 WHERE id = 3; UPDATE crm.items SET price = 5"),
        ("INSERT INTO crm.items (seen) VALUES (now())",) * 2,
    ]  # fmt: skip
    other = [
        "UPDATE crm.items SET price = 6",
        "INSERT INTO crm.items (id) VALUES (70)",
        "INSERT INTO crm.items (id) VALUES (71)",
        "CREATE TABLE crm.t AS SELECT 1 AS n",
        "CREATE TABLE crm.t AS SELECT 2 AS n",
        "COMMENT ON TABLE crm.items IS 'a'",
    ]

    found = [{digest(script) for script in pair} for pair in same] + [{digest(s)} for s in other]

    assert len(set().union(*found)) == len(found)


@pytest.mark.parametrize("script", ["DROP TABLE crm.items", "ALTER TABLE crm.items DROP price"])
def test_a_change_is_refused_once_what_it_would_lose_has_moved(run, rows, script):
    before = digest(script)
    run("UPDATE crm.items SET price = 7 WHERE id = 3")

    with diffs.expecting(before), pytest.raises(Outdated):
        write(script)()
    assert "(3,cog,7,)" in rows("crm.items")[0]


def test_an_import_commits_under_inspection(run, load):
    action = partial(load, "id,kind\n1,pin\n500,peg\n", "crm.items", key=("id",))

    with diffs.expecting(diffs.dry_run(action, by=OPERATOR, with_digest=True).digest):
        action()

    assert run("SELECT count(*), nextval('crm.items_id_seq') FROM crm.items") == [(4, 501)]
