from itertools import pairwise
from random import Random

import pytest
from django.urls import reverse

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.tables import erasing, labels, queries, row_history
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from apps.tables.rows.grid import read_rows
from apps.tables.rows.selection import RowSelection, format_address
from apps.tables.undo import undo
from apps.tables.views import frame

ITEMS = TableName("crm", "items")
COLUMNS = ("id", "kind", "price", "tag")
MEMBER, VIEWER = Actor("mia", StaffRole.MEMBER), Actor("vic", StaffRole.VIEWER)


@pytest.fixture
def made(change):
    return change(
        "CREATE TABLE crm.items (id int PRIMARY KEY, kind text, price numeric);"
        "INSERT INTO crm.items VALUES (1, 'pen', 2), (2, 'ink', 3), (12, '1', 1)"
    )


def told(*key, by=OPERATOR, table=ITEMS):
    past = row_history.show_row_history(table, key[0] if key[0][0] == "{" else key, by=by)
    return [(version.action, version.in_words) for version in past.versions]


def revert(key, version, by=OPERATOR):
    digest = row_history.preview_revert(ITEMS, [key], version, by=by).digest
    return row_history.revert_row(ITEMS, [key], version, digest=digest, by=by)


def test_it_says_who_changed_what_and_going_back_can_be_undone(made, change, run):
    bulk = change("UPDATE crm.items SET price = price * 10")
    queries.write_sql("UPDATE crm.items SET kind = 'nib' WHERE id = 1", by=MEMBER)
    versions = row_history.show_row_history(ITEMS, ["1"], by=OPERATOR).versions
    assert [(v.by, v.action, v.in_words) for v in versions] == [
        ("mia", "updated", "kind: pen → nib"),
        ("agent", "updated", "price: 2 → 20"),
        ("agent", "table made", "id: 1\nkind: pen\nprice: 2"),
    ]
    assert versions[1].change == bulk
    assert [v.can_revert for v in versions] == [False, True, True]
    done = revert("1", made)
    assert run("SELECT kind, price FROM crm.items WHERE id < 3 ORDER BY id") == [
        ("pen", 2),
        ("ink", 30),
    ]
    undo(done.change, by=OPERATOR)
    assert run("SELECT kind, price FROM crm.items WHERE id = 1") == [("nib", 20)]


def test_going_back_is_refused_if_the_row_has_moved_and_happens_once(made, run):
    run("UPDATE crm.items SET price = 5 WHERE id = 1")
    shown = row_history.preview_revert(ITEMS, ["1"], made, by=MEMBER)
    run("UPDATE crm.items SET price = 6 WHERE id = 1")
    with pytest.raises(Refusal, match="changed since you were shown"):
        row_history.revert_row(ITEMS, ["1"], made, digest=shown.digest, by=MEMBER)
    revert("1", made, MEMBER)
    with pytest.raises(Refusal, match="already"):
        revert("1", made)
    for by in (VIEWER, AGENT):
        with pytest.raises(NotAllowed):
            revert("1", made, by)


def test_it_follows_a_row_through_swapped_keys(made, run):
    run(
        "UPDATE crm.items SET id = 0 WHERE id = 1; UPDATE crm.items SET id = 1 WHERE id = 2;"
        "UPDATE crm.items SET id = 2 WHERE id = 0"
    )
    run("UPDATE crm.items SET id = id + 100")
    assert [words for _, words in told("101")] == [
        "id: 1 → 101",
        "id: 2 → 1",
        "id: 2\nkind: ink\nprice: 3",
    ]
    with pytest.raises(NotFound, match="another key"):
        told("1")
    run("INSERT INTO crm.items VALUES (1, 'new', 0)")
    assert told("1") == [("inserted", "id: 1\nkind: new\nprice: 0")]


def test_a_deleted_row_has_a_history_and_comes_back(made, change, run):
    run("DELETE FROM crm.items WHERE id = 2")
    again = change("""INSERT INTO crm.items VALUES (2, E'a "b", \\\\ (c)\\n', NULL)""")
    run("TRUNCATE crm.items")
    assert [action for action, _ in told("02")] == ["deleted", "inserted", "deleted", "table made"]
    revert("2", again)
    assert run("TABLE crm.items") == [(2, 'a "b", \\ (c)\n', None)]
    with pytest.raises(NotFound):
        told("99")


@pytest.mark.parametrize("key", ["a b", 'q"\\', "50%_", "", "(,)", "é\n", "a.*[b"])
def test_any_text_can_be_a_key_in_any_place(run, agent_sql, key):
    run("CREATE TABLE crm.items (a text, k text, at timestamptz, n int, PRIMARY KEY (k, at))")
    insert = "INSERT INTO crm.items VALUES (%s, %s, '2020-01-01 12:00+02', 0)"
    agent_sql.execute(insert, ["x,", key])
    agent_sql.execute(insert, [key, "other"])
    run("UPDATE crm.items SET n = 1")
    run("DELETE FROM crm.items")
    past = row_history.show_row_history(ITEMS, [key, "2020-01-01 12:00+02"], by=OPERATOR)
    assert [(v.action, v.row and v.row["a"]) for v in past.versions] == [
        ("deleted", None),
        ("updated", "x,"),
        ("inserted", "x,"),
    ]


def test_renamed_added_and_rewritten_columns(made, run):
    run("UPDATE crm.items SET kind = 'nib', price = 250 WHERE id = 1")
    run("ALTER TABLE crm.items RENAME kind TO sort")
    run("ALTER TABLE crm.items ALTER price TYPE float USING price / 100")
    run("ALTER TABLE crm.items ADD stock int DEFAULT 7")
    assert told("1")[:3] == [
        ("column added", "stock: 7"),
        ("column rewritten", "price: 2.5"),
        ("updated", "sort: pen → nib\nprice: 2 → 250"),
    ]
    assert row_history.preview_revert(ITEMS, ["1"], made, by=OPERATOR).unknown == ["price", "stock"]
    revert("1", made)
    assert run("SELECT * FROM crm.items WHERE id = 1") == [(1, "pen", 2.5, 7)]


def test_what_a_trigger_does_is_part_of_the_change(made, run):
    run(
        "CREATE FUNCTION crm.fill() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN UPDATE crm.items SET price = 9 WHERE id = NEW.id; RETURN NULL; END$$;"
        "CREATE TRIGGER fill AFTER INSERT ON crm.items FOR EACH ROW EXECUTE FUNCTION crm.fill()"
    )
    run("INSERT INTO crm.items VALUES (5, 'cap', NULL)")
    assert told("5") == [("inserted", "id: 5\nkind: cap\nprice: 9")]


def test_it_reaches_into_the_table_that_an_import_replaced(load, change, run):
    load("id,kind\n1,pen\n2,ink\n", "crm.items", key=("id",))
    edit = change("UPDATE crm.items SET kind = kind || 's'")
    load("id,kind\n1,cap\n", "crm.items", replace=True)
    assert [action for action, _ in told("1")] == ["replaced", "updated", "table made"]
    assert [action for action, _ in told("2")] == ["deleted", "updated", "table made"]
    revert("1", edit)
    assert run("TABLE crm.items") == [(1, "pens")]


def test_a_row_with_no_key_is_followed_by_its_values(run):
    run("CREATE TABLE crm.items (kind text, n int)")
    run("INSERT INTO crm.items VALUES ('pen', 1), ('ink', 1)")
    run("UPDATE crm.items SET n = 2")
    run("ALTER TABLE crm.items ADD note text")
    run("UPDATE crm.items SET kind = 'nib' WHERE kind = 'pen'")
    address = read_rows(ITEMS, RowSelection(), by=OPERATOR).rows[-1].address
    assert told(address) == [
        ("updated", "kind: pen → nib"),
        ("updated", "n: 1 → 2"),
        ("inserted", "kind: pen\nn: 1"),
    ]
    assert "has no key" in row_history.show_row_history(ITEMS, address, by=OPERATOR).notes[0]


def test_nothing_is_claimed_across_an_erased_or_expired_change(made, change, run):
    erasing.erase_change(
        change("UPDATE crm.items SET kind = 'secret'"), by=OPERATOR, confirm=agreed
    )
    past = row_history.show_row_history(ITEMS, ["1"], by=OPERATOR)
    assert [version.row for version in past.versions] == [{"id": "1"}]
    assert "erased" in past.notes[0]
    erasing._call("expire(now())")
    run("UPDATE crm.items SET price = 0")
    past = row_history.show_row_history(ITEMS, ["1"], by=OPERATOR)
    assert [version.action for version in past.versions] == ["updated", "earlier"]
    assert "Nothing older is known" in past.notes[0]
    revert("1", 0)
    assert run("SELECT price FROM crm.items WHERE id = 1") == [(2,)]


def test_a_masked_reader_gets_placeholders_and_cannot_probe_a_key(made, change, run):
    for column in ("id", "kind"):
        labels.set_to(ColumnName(ITEMS, column), Label.RESTRICTED, by=OPERATOR)
    [(key, kind)] = queries.read_sql(
        "SELECT id, kind FROM crm.items WHERE price = 2", by=MEMBER
    ).rows
    run("UPDATE crm.items SET kind = 'nib' WHERE id = 1")
    for _ in ("there", "deleted"):
        past = row_history.show_row_history(ITEMS, [key], by=VIEWER)
        assert past.versions[-1].row == {"id": key, "kind": kind, "price": "2"}
        assert "nib" not in str(past)
        refusals = set()
        for guess in ("1", "77"):
            with pytest.raises(NotFound) as refused:
                told(guess, by=MEMBER)
            refusals.add(str(refused.value))
        assert len(refusals) == 1
        run("DELETE FROM crm.items WHERE id = 1")
    assert "pen" not in str(row_history.preview_revert(ITEMS, [key], made, by=MEMBER))
    revert(key, made, MEMBER)
    assert run("SELECT * FROM crm.items WHERE id = 1") == [(1, "pen", 2)]


def test_values_from_before_a_label_was_lowered_stay_masked(made, run):
    labels.set_to(ColumnName(ITEMS, "kind"), Label.RESTRICTED, by=OPERATOR)
    run("UPDATE crm.items SET kind = 'x', price = 0")
    labels.set_to(ColumnName(ITEMS, "kind"), Label.INTERNAL, by=OPERATOR)
    assert "pen" not in str(told("1", by=MEMBER))
    revert("1", made, MEMBER)
    assert run("SELECT * FROM crm.items WHERE id = 1") == [(1, "x", 2)]


def test_the_console_shows_it_and_brings_a_deleted_row_back(made, run, console):
    member, viewer, address = console("member"), console("viewer"), format_address({"id": "1"})
    run("UPDATE crm.items SET kind = '<b>nib' WHERE id = 1")
    page = viewer.get(frame.to_row(ITEMS, address)).text
    assert "<ins>&lt;b&gt;nib</ins>" in page
    assert "Go back" not in page
    run("DELETE FROM crm.items")
    assert "Bring it back" in member.get(frame.to_row(ITEMS, address)).text
    url = reverse("tables:revert_row", args=[ITEMS, made], query={"key": address})
    digest = member.get(url).context["plan"].digest
    assert viewer.post(url, {"digest": digest}).status_code == 403
    assert "Inserted 1 row" in member.post(url, {"digest": digest}, follow=True).text
    assert "already" in member.post(url, {"digest": digest}, follow=True).text
    assert run("TABLE crm.items") == [(1, "pen", 2)]


@pytest.mark.parametrize("seed", range(2))
def test_each_version_is_what_the_table_held_then(made, change, run, seed):
    """`tag` tells the test which row is which, whatever becomes of its key."""
    random, held = Random(seed), {}
    run("TRUNCATE crm.items; ALTER TABLE crm.items ADD tag serial")
    statements = [
        "INSERT INTO crm.items SELECT n, 'a \"', {0} FROM generate_series({1}, {1} + 2) n "
        "ON CONFLICT (id) DO UPDATE SET kind = NULL",
        "UPDATE crm.items SET price = nullif({0} % 3, 0) WHERE id > {1}",
        "UPDATE crm.items SET kind = repeat('x', {0}) WHERE id = {1}",
        "UPDATE crm.items SET id = id + 100; UPDATE crm.items SET id = (id + {1}) % 10",
        "DELETE FROM crm.items WHERE id = {1}",
    ]
    for _ in range(30):
        chosen = random.choices(statements, k=random.randint(1, 3))
        script = ";".join(s.format(random.randint(0, 400), random.randint(0, 7)) for s in chosen)
        number = change(script)
        held[number] = run("SELECT id::text, kind, price::text, tag::text FROM crm.items")
    for row in held[number]:
        versions = row_history.show_row_history(ITEMS, [row[0]], by=OPERATOR).versions
        states = [(n, each) for n in held for each in held[n] if each[3] == row[3]]
        expected = [now for then, now in pairwise([(0, ()), *states]) if then[1] != now[1]]
        own = [v for v in versions if v.row and v.row.get("tag") == row[3]]
        assert [(v.change, tuple(v.row[c] for c in COLUMNS)) for v in own] == expected[::-1]


def test_a_row_is_followed_from_one_partition_to_another(run):
    run(
        "CREATE TABLE crm.items (id int PRIMARY KEY, kind text) PARTITION BY RANGE (id);"
        "CREATE TABLE crm.low PARTITION OF crm.items FOR VALUES FROM (0) TO (10);"
        "CREATE TABLE crm.high (kind text, id int NOT NULL);"
        "ALTER TABLE crm.items ATTACH PARTITION crm.high DEFAULT"
    )
    run("INSERT INTO crm.low VALUES (1, 'pen')")
    run("UPDATE crm.items SET id = 11")
    run("UPDATE crm.high SET kind = 'nib'")
    expected = ["kind: pen → nib", "id: 1 → 11"]
    for table in (ITEMS, TableName("crm", "high")):
        assert [words for _, words in told("11", table=table)][:2] == expected


def test_a_dropped_column_that_came_back_has_its_history_again(made, change, run):
    run("UPDATE crm.items SET kind = 'nib' WHERE id = 1")
    undo(change("ALTER TABLE crm.items DROP kind"), by=OPERATOR)
    assert ("updated", "kind: pen → nib") in told("1")
    revert("1", made)
    assert run("SELECT kind FROM crm.items WHERE id = 1") == [("pen",)]


def test_a_viewer_follows_a_masked_row_with_no_key_in_any_time_zone(run, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    run("CREATE TABLE crm.items (at timestamptz, n int)")
    run("INSERT INTO crm.items VALUES ('2020-01-01 12:00Z', 1)")
    labels.set_to(ColumnName(ITEMS, "at"), Label.CONFIDENTIAL, by=OPERATOR)
    [row] = read_rows(ITEMS, RowSelection(), by=VIEWER).rows
    assert told(row.address, by=VIEWER) == [("inserted", f"at: {row.texts['at']}\nn: 1")]
