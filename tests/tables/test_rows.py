"""Editing rows: a change does what was shown, and a refused one says why in plain words."""

from functools import partial

import pytest

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Outdated, Refusal
from apps.tables.names import TableName
from apps.tables.rows import actions
from apps.tables.rows.selection import RowSelection
from tests.tables.labelling import decide
from tests.tables.shop import add_row, confirmed, edit_row

MEMBER = Actor("max", StaffRole.MEMBER)
ITEMS, ONE = TableName("crm", "items"), '{"id": "1"}'
OLD = RowSelection.parse("is:kind=old")
DELETE, SET = (f"/tables/crm.items/{verb}/?is:kind=old" for verb in ("delete", "set"))
ROW = f"/tables/crm.items/row/?key={ONE}"


@pytest.fixture(autouse=True)
def items(run):
    run("""
        CREATE DOMAIN crm.share AS int CHECK (VALUE <= 100);
        CREATE TYPE crm.size AS ENUM ('S', 'L');
        CREATE TABLE crm.makers (id int PRIMARY KEY);
        CREATE TABLE crm.items (
            id int PRIMARY KEY, kind text, code varchar(3), n smallint NOT NULL DEFAULT 1,
            price numeric(4, 1) CHECK (price > 0), day date, share crm.share, size crm.size,
            extra json, maker int REFERENCES crm.makers DEFERRABLE INITIALLY DEFERRED);
        CREATE UNIQUE INDEX ON crm.items (lower(code));
        CREATE TABLE crm.sales (item int REFERENCES crm.items);
        INSERT INTO crm.items VALUES (1, 'old', 'a'), (2, 'old', 'b'), (3, 'new', 'c');
        INSERT INTO crm.sales VALUES (3)
    """)


def refusal_of(action, *arguments, by=MEMBER, **options):
    with pytest.raises(Refusal) as caught:
        action(*arguments, by=by, **options)
    return caught.value


@pytest.mark.parametrize("restricted", [False, True], ids=["open", "masked"])
def test_a_bulk_change_is_refused_if_its_rows_change_after_the_yes(run, rows, restricted):
    if restricted:
        decide("crm.items.code", "restricted")
    delete = partial(actions.delete_rows, ITEMS, OLD, by=MEMBER)
    edit = partial(actions.set_column, ITEMS, OLD, "n", "9", by=MEMBER)
    for act, meanwhile in [
        (delete, "INSERT INTO crm.items VALUES (4, 'old')"),
        (edit, "INSERT INTO crm.items VALUES (5, 'old')"),
        (delete, "UPDATE crm.items SET id = 6 WHERE id = 5"),
        (edit, "UPDATE crm.items SET n = 2 WHERE id = 1"),
    ]:
        with pytest.raises(Outdated):
            act(confirm=lambda *_, script=meanwhile: run(script))
    assert run("SELECT count(*), max(n) FROM crm.items") == [(5, 2)]

    done = delete(confirm=lambda *_: run("INSERT INTO crm.items VALUES (7, 'new')"))
    assert done.summary == "Deleted 4 rows in crm.items."


def test_a_row_that_arrives_just_after_the_check_is_not_deleted(run, monkeypatch):
    where = actions._where

    def arriving(*arguments):
        run("INSERT INTO crm.items VALUES (4, 'old')")
        return where(*arguments)

    monkeypatch.setattr(actions, "_where", arriving)
    with pytest.raises(Outdated):
        actions.delete_rows(ITEMS, OLD, by=MEMBER, confirm=agreed)
    assert run("SELECT count(*) FROM crm.items") == [(4,)]


def test_the_console_asks_again_when_rows_have_arrived(console, run):
    member = console("member")
    asked = member.post(DELETE)
    assert "Delete 2 rows of crm.items?" in asked.text
    run("INSERT INTO crm.items VALUES (4, 'old')")

    again = member.post(DELETE, {"confirmed": asked.context["digest"]})

    assert "Delete 3 rows of crm.items?" in again.text
    assert run("SELECT count(*) FROM crm.items") == [(4,)]
    confirmed(member, DELETE, {})
    assert run("SELECT id FROM crm.items") == [(3,)]


def test_a_refused_value_is_explained_for_its_column():
    for column, text, message in [
        ("id", "2", "Another row already has this id."),
        ("code", "B", "Another row already has this code."),
        ("maker", "7", "No row of crm.makers matches this maker."),
        ("price", "-1", "This must hold: price > 0."),
        ("share", "101", "This must hold: share <= 100."),
        ("code", "abcd", "code holds at most 3 characters, and this has 4."),
        ("n", "1.5", "n must be a whole number."),
        ("n", "40000", "That is out of range for n, which is smallint."),
        ("price", "1000", "That is out of range for price, which is numeric(4,1)."),
        ("day", "2026-02-30", "day must be a date that exists, such as 2026-12-31."),
        ("size", "M", "size must be one of S, L."),
        ("extra", "{", "extra must be valid JSON."),
    ]:
        edited = refusal_of(edit_row, ITEMS, ONE, {"kind": "x", column: text}, {})
        added = refusal_of(add_row, ITEMS, {"id": "9", column: text})
        assert {(each.field, str(each)) for each in (edited, added)} == {(column, message)}
    assert str(refusal_of(edit_row, ITEMS, ONE, {"n": None}, {})) == "n is required."
    assert refusal_of(add_row, ITEMS, {}).field == "id"


def test_a_row_that_is_referred_to_says_by_what():
    three = '{"id": "3"}'
    deleted = refusal_of(
        actions.delete_rows, ITEMS, RowSelection(addresses=[three]), confirm=agreed
    )
    edited = refusal_of(edit_row, ITEMS, three, {"id": "8"}, {})

    assert str(deleted).startswith("Rows of crm.sales still refer to this in crm.items")
    assert (edited.field, "still refer" in str(edited)) == ("id", True)


def test_a_partition_is_explained_as_its_table(run):
    run("""
        CREATE TABLE crm.days (n int PRIMARY KEY) PARTITION BY RANGE (n);
        CREATE TABLE crm.rest PARTITION OF crm.days DEFAULT; INSERT INTO crm.days VALUES (1)
    """)
    for name in ("days", "rest"):
        refusal = refusal_of(add_row, TableName("crm", name), {"n": "1"})
        assert (refusal.field, str(refusal)) == ("n", "Another row already has this n.")


def test_an_explanation_quotes_no_masked_value(run):
    run("""
        UPDATE crm.items SET kind = 'sapote' WHERE id = 1;
        ALTER TABLE crm.items ADD CHECK (kind <> 'sapote' OR n < 5);
        CREATE FUNCTION crm.tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE not_null_violation USING COLUMN = OLD.kind, SCHEMA = 'crm', TABLE = 'items';
        END $$;
        CREATE TRIGGER tell BEFORE UPDATE OF day ON crm.items
            FOR EACH ROW EXECUTE FUNCTION crm.tell()
    """)
    decide("crm.items.kind", "restricted")
    for values in ({"n": "6"}, {"day": "2026-01-01"}):
        refusal = refusal_of(edit_row, ITEMS, ONE, values, {})
        assert "sapote" not in f"{refusal} {refusal.field} {refusal.facts}"
    assert "sapote" in str(refusal_of(edit_row, ITEMS, ONE, {"n": "6"}, {}, by=OPERATOR))


def test_the_forms_show_the_explanation_beside_the_field(console):
    member = console("member")
    added = member.post("/tables/crm.items/add/", {"value:id": "4", "value:code": "A"})
    data = {"column": "code", "value": "z"}

    errors = {field.name: field.errors for field, _ in added.context["fields"] if field.errors}
    assert errors == {"code": ["Another row already has this code."]}
    assert confirmed(member, SET, data).context["form"].errors == {"value": errors["code"]}


def test_a_colleagues_value_is_replaced_only_once_it_has_been_shown(console, run):
    member, data = console("member"), {"value:kind": "mine", "initial-value:kind": "old"}
    run("UPDATE crm.items SET kind = 'theirs' WHERE id = 1")

    page = member.post(ROW, data).text

    assert "Someone has just changed kind to “theirs”" in page
    assert 'name="initial-value:kind" value="theirs"' in page
    assert run("SELECT kind FROM crm.items WHERE id = 1") == [("theirs",)]
    member.post(ROW, data | {"initial-value:kind": "theirs"})
    assert run("SELECT kind FROM crm.items WHERE id = 1") == [("mine",)]


def test_a_stale_edit_quotes_no_value_that_has_just_been_copied_from_a_masked_column(run):
    run("UPDATE crm.items SET code = 'yuz' WHERE id = 1")
    decide("crm.items.code", "restricted")
    run("UPDATE crm.items SET kind = code")

    refusal = refusal_of(edit_row, ITEMS, ONE, {"kind": "mine"}, {"kind": "old"})

    assert str(refusal) == "kind is restricted, so only an admin can change it here."
    assert "yuz" not in str(refusal.facts)


def test_a_stale_edit_spells_the_other_value_as_the_page_does(run):
    run("ALTER TABLE crm.items ADD sold boolean DEFAULT true")
    refusal = refusal_of(edit_row, ITEMS, ONE, {"sold": "f"}, {"sold": None})
    assert str(refusal) == "Someone has just changed sold to “Yes”."


def test_setting_what_the_rows_hold_already_blames_no_colleague():
    refusal = refusal_of(actions.set_column, ITEMS, OLD, "kind", "old", confirm=agreed)
    assert str(refusal).startswith("No row was changed: nothing would differ")


@pytest.mark.parametrize(
    "meanwhile", ["DELETE FROM crm.items WHERE id = 1", "ALTER TABLE crm.items RENAME kind TO sort"]
)
def test_what_was_typed_is_shown_again_if_its_row_or_column_is_gone(console, run, meanwhile):
    run(meanwhile)
    page = console("member").post(ROW, {"value:kind": "my words", "initial-value:kind": "old"}).text
    assert "my words" in page
    assert "othing was saved" in page


def test_the_agent_does_not_edit_rows_around_the_safeguard():
    refusal = refusal_of(actions.delete_rows, ITEMS, OLD, by=AGENT, confirm=agreed)
    assert isinstance(refusal, NotAllowed)
