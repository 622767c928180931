"""Undoing changes of schemas: the cases that people meet, and what later work makes of them."""

import psycopg
import pytest

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Role
from apps.tables import connections, erasing, labels, queries, screening, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from apps.tables.undo import undo as undo_as
from tests.tables.shop import undo
from tests.tables.undo.dumps import dump

T = TableName("crm", "t")
DESIGN = """
    CREATE TYPE crm.mood AS ENUM ('sad', 'glad');
    CREATE TYPE crm.pair AS (a int, b text);
    CREATE TYPE crm.span AS RANGE (SUBTYPE = float8);
    CREATE DOMAIN crm.code AS varchar(9) NOT NULL DEFAULT 'x' CHECK (VALUE <> '');
    CREATE SEQUENCE crm.tickets START 100;
    CREATE FUNCTION crm.twice(n int) RETURNS int IMMUTABLE RETURN n * 2;
    CREATE FUNCTION crm.stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TABLE crm.owners (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
    CREATE TABLE crm.t (
        id serial PRIMARY KEY WITH (fillfactor = 80), owner int REFERENCES crm.owners DEFERRABLE,
        fax text COLLATE "C" NOT NULL DEFAULT '', price numeric(6, 2) CHECK (price > 0),
        mood crm.mood DEFAULT 'sad', moods crm.mood[], pair crm.pair, span crm.span, code crm.code,
        stage varchar(5) CHECK (stage IN ('new', 'won')), ticket int DEFAULT nextval('crm.tickets'),
        doubled int GENERATED ALWAYS AS (crm.twice(id)) STORED);
    CREATE INDEX by_twice ON crm.t (crm.twice(id)) WHERE mood = 'glad';
    CREATE TRIGGER stamp BEFORE UPDATE ON crm.t FOR EACH ROW EXECUTE FUNCTION crm.stamp();
    CREATE VIEW crm.v AS SELECT id, mood FROM crm.t WHERE stage NOT IN ('new', 'won');
    CREATE VIEW crm.w AS TABLE crm.v;
    CREATE MATERIALIZED VIEW crm.m AS SELECT mood, count(*) FROM crm.t GROUP BY 1;
    CREATE UNIQUE INDEX ON crm.m (mood);
    COMMENT ON COLUMN crm.t.fax IS 'It''s old.'; COMMENT ON VIEW crm.w IS 'All of v.';
    COMMENT ON INDEX crm.t_pkey IS 'Key.'; COMMENT ON COLUMN crm.pair.a IS 'First.';
    ALTER INDEX crm.by_twice ALTER COLUMN 1 SET STATISTICS 50; ALTER TABLE crm.t CLUSTER ON t_pkey;
    INSERT INTO crm.owners (name) VALUES ('a'), ('b');
    INSERT INTO crm.t (owner, fax, price, mood, moods, pair, span, stage)
    VALUES (1, '11', 1.25, 'glad', '{sad}', (1, NULL), '[0.1,2)', 'new'),
           (2, '22', 2.50, 'sad', NULL, NULL, NULL, 'won')
"""
PLAIN = """
    CREATE TABLE crm.t (id int PRIMARY KEY, fax text NOT NULL DEFAULT 'none', price numeric);
    INSERT INTO crm.t VALUES (1, 'a', 1.25), (2, 'b', 2.75), (3, 'c', 3.5)
"""
PARTS = """
    CREATE TABLE crm.t (id int PRIMARY KEY, note text CHECK (note <> '')) PARTITION BY RANGE (id);
    CREATE TABLE crm.low PARTITION OF crm.t FOR VALUES FROM (0) TO (10);
    CREATE TABLE crm.rest PARTITION OF crm.t DEFAULT;
    INSERT INTO crm.t VALUES (1, 'a'), (2, 'b'), (11, 'c')
"""


def test_each_kind_of_object_comes_back(run, change):
    run(DESIGN)
    before = dump()
    for statement in (
        "DROP SCHEMA crm CASCADE",
        "DROP TYPE crm.mood, crm.pair, crm.span CASCADE; DROP DOMAIN crm.code CASCADE",
        "DROP FUNCTION crm.twice, crm.stamp CASCADE; DROP SEQUENCE crm.tickets CASCADE",
        "CREATE OR REPLACE FUNCTION crm.twice(n int) RETURNS int IMMUTABLE RETURN n + n",
        "CREATE OR REPLACE VIEW crm.v AS SELECT id, mood, fax FROM crm.t",
        "ALTER TYPE crm.mood ADD VALUE 'calm'",
        "ALTER TYPE crm.pair RENAME ATTRIBUTE a TO first",
        "ALTER TABLE crm.owners ALTER id TYPE bigint",
        "ALTER TABLE crm.t DROP id CASCADE, DROP fax",
        "ALTER TABLE crm.t ALTER owner TYPE int USING 3 - owner, ALTER fax TYPE varchar",
        "ALTER SCHEMA crm RENAME TO old; CREATE SCHEMA crm; ALTER TABLE old.t SET SCHEMA crm",
        "TRUNCATE crm.owners RESTART IDENTITY CASCADE; ALTER SEQUENCE crm.tickets RESTART",
        "CREATE AGGREGATE crm.total(int) (SFUNC = int4pl, STYPE = int)",
        "COMMENT ON INDEX crm.owners_pkey IS 'New.'; ALTER SEQUENCE crm.tickets SET UNLOGGED",
        "CREATE TABLE crm.pets (owner int REFERENCES crm.owners INITIALLY DEFERRED); "
        "INSERT INTO crm.pets VALUES (9); "
        "INSERT INTO crm.owners OVERRIDING SYSTEM VALUE VALUES (9)",
        "CREATE TABLE crm.n (LIKE crm.owners INCLUDING ALL); "
        "INSERT INTO crm.n (name) VALUES ('z'); "
        "ALTER TABLE crm.owners RENAME TO gone; ALTER TABLE crm.n RENAME TO owners; "
        "DROP TABLE crm.gone CASCADE",
    ):
        undo(change(statement))
        dump().assert_is(before, statement)
    assert run("SELECT sum(count) FROM crm.m") == [(2,)]


def test_partitions_come_back_with_what_they_had_of_their_own(run, change):
    run(PARTS)
    run("""
        ALTER TABLE crm.t ADD CHECK (id <> 3) NOT VALID, ADD n int;
        CREATE TABLE crm.high PARTITION OF crm.t FOR VALUES FROM (20) TO (30);
        CREATE SEQUENCE crm.s OWNED BY crm.low.n; ALTER INDEX crm.low_pkey RENAME TO low_key
    """)
    before = dump()
    for statement in (
        "DROP TABLE crm.t",
        "DROP TABLE crm.low",
        "ALTER TABLE crm.t DROP CONSTRAINT t_pkey",
        "ALTER TABLE crm.t DROP n",
        "ALTER TABLE crm.t ALTER n TYPE bigint",
    ):
        undo(change(statement))
        dump().assert_is(before, statement)


def test_indexes_that_were_built_concurrently(run, change):
    run(f"{PLAIN}; CREATE UNIQUE INDEX by_fax ON crm.t (fax)")
    run("REINDEX TABLE CONCURRENTLY crm.t")
    with pytest.raises(psycopg.errors.UniqueViolation):
        run("CREATE UNIQUE INDEX CONCURRENTLY ON crm.t (length(fax))")
    before = dump()
    for statement in ("DROP INDEX crm.by_fax", "DROP TABLE crm.t"):
        undo(change(statement))
        dump().assert_is(before, statement)


def test_what_no_longer_holds_comes_back_as_far_as_it_can_and_is_named(run, change):
    run(PLAIN)
    run("""
        CREATE FUNCTION crm.most() RETURNS int RETURN 9;
        ALTER TABLE crm.t ADD CHECK (id < crm.most());
        CREATE MATERIALIZED VIEW crm.m AS SELECT 1 / (crm.most() - 1) AS n FROM crm.t;
        CREATE OR REPLACE FUNCTION crm.most() RETURNS int RETURN 1
    """)

    notes = undo(change("DROP TABLE crm.t CASCADE")).notes

    assert notes == [
        "The constraint t_id_check on crm.t binds only new rows, since old ones fail it now.",
        "The materialized view crm.m is empty, since its query fails now.",
    ]
    assert run("SELECT count(*) FROM crm.t") == [(3,)]


def test_only_the_converted_column_counts_as_rewritten(run, change):
    run(f"{PLAIN}; ALTER TABLE crm.t ADD stock int DEFAULT 7")
    converted = change("ALTER TABLE crm.t ALTER price TYPE int")
    run("UPDATE crm.t SET stock = 1")

    undo(converted)

    assert run("SELECT price::text, stock FROM crm.t WHERE id = 1") == [("1.25", 1)]


def test_what_cannot_be_made_again_is_refused_whole(run, change):
    run(f"{PLAIN}; CREATE AGGREGATE crm.total(int) (SFUNC = int4pl, STYPE = int)")
    dropped = change("DROP AGGREGATE crm.total(int); DELETE FROM crm.t")

    with pytest.raises(Refusal, match=r"Nothing was undone.*cannot make the aggregate crm\.total"):
        undo(dropped)

    assert run("TABLE crm.t") == []


@pytest.mark.parametrize(
    ("start", "later"),
    [
        (PLAIN, "ALTER TABLE crm.t DROP fax"),
        (PLAIN, "ALTER TABLE crm.t ALTER price TYPE int"),
        (
            PLAIN,
            "ALTER TABLE crm.t ADD n int DEFAULT 0 NOT NULL; "
            "ALTER TABLE crm.t ALTER n DROP DEFAULT",
        ),
        (DESIGN, "ALTER TYPE crm.mood RENAME VALUE 'glad' TO 'happy'"),
        (
            DESIGN,
            "ALTER TYPE crm.mood RENAME VALUE 'glad' TO 'x'; ALTER TYPE crm.mood RENAME VALUE "
            "'sad' TO 'glad'; ALTER TYPE crm.mood RENAME VALUE 'x' TO 'sad'",
        ),
        (PARTS, "ALTER TABLE crm.t DETACH PARTITION crm.low"),
    ],
    ids=["dropped", "converted", "required", "relabelled", "swapped", "detached"],
)
def test_a_deleted_row_waits_for_the_schema_that_it_had(run, change, start, later):
    run(start)
    before = dump()
    deleted, altered = change("DELETE FROM crm.t WHERE id = 1"), change(later)
    now = dump()

    with pytest.raises(Refusal, match=r"Nothing was undone.*[Uu]ndo .*first"):
        undo(deleted)
    assert dump() == now

    undo(altered)
    undo(deleted)
    dump().assert_is(before)


def test_a_dropped_column_comes_back_among_later_rows(run, change):
    run(PLAIN)
    dropped = change("ALTER TABLE crm.t DROP fax")
    run("INSERT INTO crm.t VALUES (4, 4); UPDATE crm.t SET price = 0")
    run("DELETE FROM crm.t WHERE id = 3")
    run("ALTER TABLE crm.t RENAME id TO key")

    undone = undo(dropped)

    assert run("SELECT key, fax FROM crm.t ORDER BY 1") == [(1, "a"), (2, "b"), (4, "none")]
    assert "1 row of crm.t had gone since" in undone.notes[0]


def test_a_converted_column_gets_its_values_back_unless_one_was_written_since(run, change):
    run(PLAIN)
    converted = change("ALTER TABLE crm.t ALTER price TYPE int")
    run("INSERT INTO crm.t VALUES (4, 'd', 9); UPDATE crm.t SET fax = 'x'")
    written = change("UPDATE crm.t SET price = 7 WHERE id = 1")

    with pytest.raises(Refusal, match="other keys or values since"):
        undo(converted)
    undo(written)
    undo(converted)

    assert run("SELECT price::text FROM crm.t ORDER BY id") == [
        ("1.25",),
        ("2.75",),
        ("3.5",),
        ("9",),
    ]


@pytest.mark.parametrize(
    ("first", "later", "why"),
    [
        ("ALTER TABLE crm.t ADD note text", "UPDATE crm.t SET note = 'work'", "given values"),
        ("ALTER TABLE crm.t ADD note text", "CREATE INDEX ON crm.t (note)", "came later"),
        ("ALTER TABLE crm.t DROP fax", "ALTER TABLE crm.t ADD fax int", "already exists"),
        ("ALTER TABLE crm.t DROP fax", "UPDATE crm.t SET id = 14 - id * 4", "other keys"),
        ("ALTER TABLE crm.t DROP fax", "ALTER TABLE crm.t ALTER id TYPE int USING 4 - id", "told"),
        ("DROP TABLE crm.t", "CREATE TABLE crm.t (id int)", "already exists"),
        ("ALTER TABLE crm.t ALTER fax DROP NOT NULL", "UPDATE crm.t SET fax = NULL", "null"),
        ("COMMENT ON TABLE crm.t IS 'a'", "COMMENT ON TABLE crm.t IS 'b'", "altered since"),
        (
            "ALTER TABLE crm.t ALTER fax TYPE varchar(4); ALTER TABLE crm.t ALTER fax TYPE text",
            "ALTER TABLE crm.t DROP fax",
            "dropped since",
        ),
        (
            "ALTER TABLE crm.t DROP CONSTRAINT t_pkey",
            "ALTER TABLE crm.t RENAME id TO old; ALTER TABLE crm.t ADD id serial",
            "another object",
        ),
    ],
)
def test_later_work_is_never_lost_or_misread(run, change, first, later, why):
    run(PLAIN)
    earlier = change(first)
    run(later)
    now = dump()

    with pytest.raises(Refusal, match=f"Nothing was undone.*{why}"):
        undo(earlier)

    assert dump() == now


def test_a_view_and_an_index_come_back_on_a_table_that_was_renamed_since(run, change):
    run(f"{PLAIN}; CREATE INDEX by_fax ON crm.t (fax); CREATE TABLE crm.other (id int)")
    run("CREATE VIEW crm.v AS SELECT t.fax, 'crm.t' AS t FROM crm.t JOIN crm.other o USING (id)")
    before = dump()
    dropped = change("DROP VIEW crm.v; DROP INDEX crm.by_fax")
    renamed = change(
        "ALTER TABLE crm.t RENAME TO x; ALTER TABLE crm.other RENAME TO t; "
        "ALTER TABLE crm.x RENAME TO other"
    )

    undo(dropped)
    undo(renamed)

    dump().assert_is(before)


def test_two_tables_of_one_view_are_renamed_at_once(run, change, login):
    run(f"{PLAIN}; CREATE TABLE crm.other (id int)")
    run("CREATE VIEW crm.v AS SELECT fax FROM crm.t JOIN crm.other USING (id)")
    one, two = login(Role.AGENT), login(Role.AGENT)
    with one.transaction(), two.transaction():
        two.execute("SET lock_timeout = '2s'; LOCK crm.other")
        one.execute("SET lock_timeout = '2s'; ALTER TABLE crm.t RENAME TO t_backup")
        two.execute("ALTER TABLE crm.other RENAME TO other_backup")
    before = dump()

    undo(change("DROP TABLE crm.t_backup CASCADE"))

    dump().assert_is(before)


def test_an_undo_cannot_set_the_agents_old_function_on_a_masked_column(run, request):
    run(PLAIN)
    labels.raise_to(ColumnName(T, "fax"), Label.RESTRICTED, by=OPERATOR)
    request.getfixturevalue("as_agent")
    function = (
        "CREATE OR REPLACE FUNCTION crm.f() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN {} RETURN NEW; END'"
    )
    queries.write_sql(function.format("NEW.price := length(NEW.fax);"), by=AGENT)
    mended = queries.write_sql(function.format("NEW.price := 1;"), by=AGENT).change
    trigger = "CREATE TRIGGER f BEFORE UPDATE ON crm.t FOR EACH ROW EXECUTE FUNCTION crm.f()"
    queries.write_sql(trigger, by=AGENT)

    with pytest.raises(Refusal, match=r"could see crm\.t\.fax"):
        undo_as(mended, by=AGENT)


def test_a_widened_column_is_not_narrowed_over_a_longer_value(run, change):
    run("CREATE TABLE crm.t (code varchar(2)); INSERT INTO crm.t VALUES ('ab')")
    widened = change("ALTER TABLE crm.t ALTER code TYPE text")
    run("INSERT INTO crm.t VALUES ('abc')")

    with pytest.raises(Refusal, match="would alter"):
        undo(widened)


def test_an_undo_takes_back_only_its_own_part_of_an_object(run, change):
    run(PLAIN)
    loosened = change("ALTER TABLE crm.t ALTER fax DROP NOT NULL")
    run("ALTER TABLE crm.t RENAME fax TO telefax; COMMENT ON COLUMN crm.t.telefax IS 'Later.'")

    assert undo(loosened).summary == "Undone: 1 change of the schema."

    assert run("SELECT attnotnull, col_description(attrelid, attnum) FROM pg_attribute "
               "WHERE attname = 'telefax'") == [(True, "Later.")]  # fmt: skip


@pytest.mark.parametrize(
    "statement", ["DROP TABLE crm.t", "ALTER TABLE crm.t DROP fax, DROP price"]
)
def test_labels_come_back_with_their_columns(run, change, statement):
    run(PLAIN)
    labels.raise_to(ColumnName(T, "fax"), Label.RESTRICTED, by=OPERATOR)
    labels.set_to(ColumnName(T, "price"), Label.PUBLIC, by=OPERATOR)

    undo(change(statement))

    found = [labels.current(ColumnName(T, name)) for name in ("id", "fax", "price")]
    assert found == [Label.INTERNAL, Label.RESTRICTED, Label.PUBLIC]


def test_a_generated_column_comes_back_as_closed_as_its_source_is_now(run, change):
    run(f"{PLAIN}; ALTER TABLE crm.t ADD big text GENERATED ALWAYS AS (upper(fax)) STORED")
    labels.set_to(ColumnName(T, "big"), Label.INTERNAL, by=OPERATOR)
    dropped = change("ALTER TABLE crm.t DROP big")
    labels.raise_to(ColumnName(T, "fax"), Label.RESTRICTED, by=OPERATOR)

    undo(dropped)

    assert labels.current(ColumnName(T, "big")) is Label.RESTRICTED


@pytest.mark.parametrize("then", ["restore", "erase"])
@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE crm.low",
        "CREATE TABLE crm.new (LIKE crm.t); ALTER TABLE crm.low RENAME TO other; "
        "ALTER TABLE crm.t RENAME TO low; ALTER TABLE crm.new RENAME TO t; DROP TABLE crm.low",
    ],
    ids=["a partition", "swapped by name"],
)
def test_what_was_dropped_under_another_name_still_counts_as_the_tables(run, statement, then):
    run(PARTS)
    run(statement)
    old = TableName("crm", "old")
    if then == "erase":
        erasing.erase_table(T, by=OPERATOR, confirm=agreed)
        assert run("TABLE bulkhead.trash") == []
    else:
        labels.raise_to(ColumnName(T, "note"), Label.RESTRICTED, by=OPERATOR)
        trash.restore_table(TableName("crm", "low"), by=OPERATOR, new_name=old)
        assert labels.current(ColumnName(old, "note")) is Label.RESTRICTED


def test_a_copy_of_a_closed_column_stays_closed_through_a_drop_before_any_screening(run, change):
    run(PLAIN)
    labels.raise_to(ColumnName(T, "fax"), Label.RESTRICTED, by=OPERATOR)
    run("CREATE TABLE crm.other (note text)")
    run("INSERT INTO crm.other SELECT upper(fax) FROM crm.t")

    undo(change("DROP TABLE crm.other"))

    assert labels.current(ColumnName(TableName("crm", "other"), "note")) is Label.RESTRICTED


@pytest.mark.parametrize(
    "statement", ["DROP TABLE crm.t", "TRUNCATE crm.t", "ALTER TABLE crm.t DROP fax"]
)
def test_the_masked_agent_loses_and_gets_back_what_it_cannot_read(run, request, statement):
    run(PLAIN)
    labels.raise_to(ColumnName(T, "fax"), Label.RESTRICTED, by=OPERATOR)
    before = dump()
    request.getfixturevalue("as_agent")

    undo_as(queries.write_sql(statement, by=AGENT).change, by=AGENT)

    dump().assert_is(before)


@pytest.mark.parametrize("start", [DESIGN, PARTS], ids=["designed", "partitioned"])
def test_a_table_that_was_dropped_raw_is_restored_from_the_trash(run, start):
    run(start)
    run("DROP VIEW IF EXISTS crm.v CASCADE; DROP MATERIALIZED VIEW IF EXISTS crm.m")
    before = dump()
    run("DROP TABLE crm.t")

    assert trash.restore_table(T, by=OPERATOR).notes == []

    dump().assert_is(before)
    with connections.reading() as connection:
        assert trash.entries(connection) == []


def test_a_restore_names_what_was_dropped_with_the_table(run):
    run(f"{PLAIN}; CREATE VIEW crm.v AS TABLE crm.t")
    run("DROP TABLE crm.t CASCADE")

    notes = trash.restore_table(T, by=OPERATOR).notes

    assert notes == ["The view crm.v was dropped with it, and is not back."]


@pytest.mark.parametrize("statement", ["DROP TABLE crm.t", "ALTER TABLE crm.t DROP fax"])
def test_an_undo_whose_copy_has_left_the_trash_uses_no_other(run, change, statement):
    run(PLAIN)
    undo(change(statement))
    run("UPDATE crm.t SET fax = 'newer'")
    lost = change(statement)
    trash.restore_table(T, by=OPERATOR, new_name=TableName("crm", "old"))
    run("ALTER TABLE IF EXISTS crm.t RENAME TO renamed")

    with pytest.raises(Refusal, match="no longer in the trash"):
        undo(lost)


def test_a_dropped_table_is_restored_beside_its_successor_with_its_types_and_key(run):
    run(DESIGN)
    screening.screen()
    labels.set_to(ColumnName(T, "mood"), Label.INTERNAL, by=OPERATOR)
    run("DROP TABLE crm.t CASCADE; CREATE TABLE crm.t (id serial PRIMARY KEY)")

    moved = trash.restore_table(T, by=OPERATOR, new_name=TableName("crm", "old"))

    assert moved.notes == [
        "It has no defaults, checks, other indexes or triggers, under another name."
    ]
    assert run("SELECT id, pg_typeof(mood)::text FROM crm.old ORDER BY 1")[0] == (1, "crm.mood")
    assert labels.current(ColumnName(TableName("crm", "old"), "mood")) is Label.INTERNAL


def test_a_schema_change_while_a_deferred_key_did_not_hold(run, change):
    run(f"{PLAIN}; CREATE TABLE crm.notes (t int REFERENCES crm.t INITIALLY DEFERRED)")
    run("INSERT INTO crm.notes VALUES (1)")
    before = dump()

    undo(change("DELETE FROM crm.t; CREATE VIEW crm.v AS SELECT 1; DELETE FROM crm.notes"))

    dump().assert_is(before)
    gone = change("DELETE FROM crm.notes")
    run("DELETE FROM crm.t")
    with pytest.raises(Refusal, match=r"Nothing was undone.*foreign key"):
        undo(gone)


def test_rows_that_a_constraint_does_not_bind_come_back(run, change):
    run(f"{PLAIN}; ALTER TABLE crm.t ADD CHECK (price > 3) NOT VALID")
    before = dump()

    undone = undo(change("DELETE FROM crm.t"))

    dump().assert_is(before)
    assert undo(undone.change).summary == "Undone: 3 rows."


@pytest.fixture
def postgres_18(agent_sql):
    if agent_sql.info.server_version < 180_000:
        pytest.skip("PostgreSQL has these from version 18")


def test_virtual_columns_and_unchecked_not_null(run, change, postgres_18):
    run("""
        CREATE TABLE crm.t (id int PRIMARY KEY, n int, fax text,
                            twice int GENERATED ALWAYS AS (n * 2) VIRTUAL);
        INSERT INTO crm.t (id, n, fax) VALUES (1, 1, NULL), (2, 2, 'b');
        ALTER TABLE crm.t ADD CONSTRAINT has_fax NOT NULL fax NOT VALID
    """)
    before = dump()
    for statement in (
        "UPDATE crm.t SET n = 5, fax = ''",
        "UPDATE crm.t SET fax = repeat('long', 99); TRUNCATE crm.t",
        "DELETE FROM crm.t",
        "DROP TABLE crm.t",
    ):
        undo(change(statement))
        dump().assert_is(before, statement)
    undo(queries.alter_table(T, "DROP COLUMN n CASCADE", by=OPERATOR).change)
    dump().assert_is(before)
