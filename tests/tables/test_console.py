"""The Console's pages for tables, as HTTP requests by each role."""

import csv
import io
import json
import re
from types import SimpleNamespace

import pytest
from django.urls import reverse

from apps.core.actors import OPERATOR
from apps.tables import labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.tables.shop import confirmed

SHOP = """
    CREATE TYPE crm.stage AS ENUM ('new', 'won');
    CREATE TABLE crm.people (id int PRIMARY KEY, name text, score numeric(5, 2), seen timestamp,
                             vip bool, stage crm.stage, extra json);
    INSERT INTO crm.people VALUES
        (1, 'Ana <b>50%</b>', 9.5, '2026-03-01 23:59', true, 'won', '{"a": 1}'),
        (2, E'Bö\\nLund', 10, '2026-03-02 00:00', false, 'new', NULL);
    INSERT INTO crm.people VALUES (3);
    CREATE TABLE crm.calls (person int REFERENCES crm.people ON DELETE CASCADE, n int, note text,
                            PRIMARY KEY (person, n));
    INSERT INTO crm.calls VALUES (1, 1, 'a'), (1, 2, 'b'), (2, 1, 'c');
    CREATE TABLE crm.tally (mark text); INSERT INTO crm.tally VALUES ('x'), ('x'), ('y')
"""


@pytest.fixture
def member(run, console):
    run(SHOP)
    return console("member")


def url(view, table="crm.people", **query):
    return reverse(f"tables:{view}", args=[table], query=query)


def shown(client, table="crm.people", **query):
    start = client.get(url("rows", table, **query)).context["start"]
    assert "problem" not in start
    names = [column["name"] for column in start["columns"]]
    return [
        SimpleNamespace(address=row["address"], texts=dict(zip(names, row["values"], strict=True)))
        for row in start["rows"]
    ]


def save(client, table, address, **typed):
    """Post the row's form as a browser would: every field, with line breaks as CR LF."""
    data = {}
    for field, _ in client.get(url("row", table, key=address)).context["fields"]:
        data[field.html_name] = data[field.html_initial_name] = field.value() or ""
    data |= {f"value:{name}": text for name, text in typed.items()}
    data = {name: text.replace("\n", "\r\n") for name, text in data.items()}
    return lambda: client.post(url("row", table, key=address), data)


def test_search_filters_and_sorting(member):
    for query, ids in [
        ({"q": "BÖ lund"}, "2"),
        ({"q": "%"}, "1"),
        ({"q": "'; --"}, ""),
        ({"contains:name": "ANA"}, "1"),
        ({"from:score": "9.501"}, "2"),
        ({"to:seen": "2026-03-01"}, "1"),
        ({"to:seen": "2026-03-01 "}, "1"),
        ({"is:vip": "f"}, "2"),
        ({"is:stage": "won", "to:score": "9.5"}, "1"),
        ({"is:extra": '{"a": 1}'}, "1"),
        ({"empty:name": "yes"}, "3"),
        ({"empty:name": "true"}, "3"),
        ({"empty:name": "no", "from:score": ""}, "12"),
        ({"sort": "-score"}, "213"),
        ({"sort": "extra"}, "123"),
    ]:
        assert "".join(row.texts["id"] for row in shown(member, **query)) == ids, query


def test_a_filter_that_makes_no_sense_is_explained_on_the_page(member):
    for query, message in [
        ({"from:score": "1,5"}, "no separators"),
        ({"from:seen": "05/02/26"}, "year first"),
        ({"is:stage": "lost"}, "invalid input value"),
        ({"sort": "nope"}, "has no column nope"),
        ({"empty:name": "maybe"}, "yes or no"),
        ({"q": "\0"}, "NUL"),
    ]:
        assert message in member.get(url("rows", **query)).context["start"]["problem"]


def test_values_and_names_stay_text(member, run):
    name = 'crm."a/<i>%s {b}?"'
    run(f"""CREATE TABLE {name} ("<u>%s: {{x}}" text); INSERT INTO {name} VALUES ('<b>')""")

    for view in ("rows", "columns", "add", "table_changes"):
        page = member.get(url(view, name))
        assert page.status_code == 200
        assert not re.search("<[biu]>", page.text)
    save(member, name, shown(member, name)[0].address, **{"<u>%s: {x}": "it's %s"})()

    assert run(f"TABLE {name}") == [("it's %s",)]


def test_a_new_table_and_an_alter_show_at_once(member, run):
    run("CREATE VIEW crm.won AS SELECT id FROM crm.people WHERE stage = 'won'")
    run("ALTER TABLE crm.tally ADD size int DEFAULT 7")

    assert url("rows", "crm.won") in member.get(reverse("tables:index")).text
    assert shown(member, "crm.won", sort="id")[0].texts == {"id": "1"}
    assert shown(member, "crm.tally")[0].texts == {"mark": "x", "size": "7"}


def test_pages_cover_every_row_once(member, run):
    run("CREATE TABLE crm.many AS SELECT n, n % 2 AS odd FROM generate_series(1, 220) n")
    for order in ({}, {"sort": "odd"}):
        pages = [{"after": ""}]
        for _ in range(3):
            pages += [
                member.get(url("rows", "crm.many", after=pages[-1]["after"], **order)).context[
                    "start"
                ]
            ]
        assert sorted(int(row["values"][0]) for page in pages[1:] for row in page["rows"]) == [
            *range(1, 221)
        ]
        assert pages[-1]["after"] is None


def test_foreign_keys_lead_both_ways(member):
    call = member.get(url("row", "crm.calls", key=shown(member, "crm.calls")[0].address))
    person = member.get(call.context["fields"][0][1])
    assert person.context["fields"][1][0].value() == "Ana <b>50%</b>"

    [calls] = person.context["related"]
    assert [row["values"][2] for row in member.get(calls["url"]).context["start"]["rows"]] == [
        "a",
        "b",
    ]


def test_saving_changes_only_what_was_typed(member, run):
    post = save(member, "crm.people", '{"id": "2"}', score="1.25", vip="")
    run("UPDATE crm.people SET stage = 'won' WHERE id = 2")

    assert post().status_code == 302

    query = "SELECT name, score::text, vip, stage::text FROM crm.people WHERE id = 2"
    assert run(query) == [("Bö\nLund", "1.25", None, "won")]


def test_saving_does_not_overwrite_a_newer_value(member, run):
    post = save(member, "crm.people", '{"id": "1"}', name="Mine")
    run("UPDATE crm.people SET name = 'Theirs' WHERE id = 1")

    page = post().text

    assert "Someone has just changed name" in page
    assert 'value="Mine"' in page
    assert run("SELECT name FROM crm.people WHERE id = 1") == [("Theirs",)]


def test_what_would_be_rounded_or_guessed_is_refused(member, rows):
    before = rows("crm.people")
    for typed, message in [
        ({"score": "1.234"}, "would round"),
        ({"seen": "05/02/26"}, "“05/02/26” could be"),
        ({"seen": "2026-02-05 10:00+02"}, "offset"),
        ({"id": "2"}, "Another row already has this id."),
    ]:
        assert message in save(member, "crm.people", '{"id": "1"}', **typed)().text
    assert rows("crm.people") == before


def test_a_domain_is_checked_like_the_type_that_it_rests_on(member, run):
    run("""
        CREATE DOMAIN crm.price AS numeric(6, 2); CREATE DOMAIN crm.day AS date;
        CREATE TABLE crm.bills (price crm.price, day crm.day)
    """)

    page = member.post(url("add", "crm.bills"), {"value:price": "1.255", "value:day": "05/02/26"})

    assert run("TABLE crm.bills") == []
    assert "would round" in page.text
    assert "“05/02/26”" in page.text


def test_a_composite_key_or_none_edits_exactly_one_row(member, rows):
    save(member, "crm.calls", shown(member, "crm.calls")[1].address, note="new")()
    twin = shown(member, "crm.tally")[0].address
    save(member, "crm.tally", twin, mark="z")()

    assert rows("crm.calls", "crm.tally") == [
        ["(1,1,a)", "(1,2,new)", "(2,1,c)"],
        ["(x)", "(y)", "(z)"],
    ]
    assert member.get(url("row", "crm.tally", key=twin)).status_code == 404
    assert member.get(url("row", "crm.calls", key='{"person": "1"}')).status_code == 404


def test_a_row_is_added_with_the_defaults(member, run):
    run("CREATE TABLE crm.notes (id int GENERATED ALWAYS AS IDENTITY, a text DEFAULT 'd', b text)")
    member.post(url("add", "crm.notes"), {"value:a": "", "value:b": "typed"})
    assert run("TABLE crm.notes") == [(1, "d", "typed")]


def test_bulk_actions_ask_first_and_can_be_undone(member, run, rows, drain_queue):
    before = rows("crm.people", "crm.calls")
    delete = url("delete_all", **{"not:id": "2"})
    assert "2 rows" in member.post(delete).text
    assert rows("crm.people", "crm.calls") == before

    page = confirmed(member, delete, {}, follow=True).text

    assert "Deleted 2 rows in crm.people; deleted 2 rows in crm.calls." in page
    member.post(re.search(r'href="(/changes/\d+/undo/)"', page)[1])
    drain_queue()
    assert rows("crm.people", "crm.calls") == before


def test_setting_a_column_reaches_all_that_the_filter_matches(member, run):
    data = {"column": "note", "value": "z"}
    confirmed(member, url("set_column", "crm.calls", **{"is:person": "1"}), data)
    assert run("SELECT note FROM crm.calls ORDER BY person, n") == [("z",), ("z",), ("c",)]


def test_an_export_follows_the_filter_and_leaves_restricted_columns_out(member, console):
    labels.raise_to(ColumnName.parse("crm.calls.note"), Label.RESTRICTED, by=OPERATOR)
    query = {"is:person": "1", "sort": "-n"}

    def export(client, **more):
        response = client.get(url("export", "crm.calls", **query, **more))
        return list(csv.reader(io.StringIO(response.getvalue().decode("utf-8-sig"))))

    assert export(member) == [["person", "n"], ["1", "2"], ["1", "1"]]
    assert member.get(url("export", "crm.calls", restricted=1)).status_code == 403
    assert export(console("admin"), restricted=1)[1] == ["1", "2", "b"]
    lines = member.get(url("export", format="jsonl", **{"is:id": "3"}))
    assert json.loads(lines.getvalue())["id"] == 3


def test_a_refused_export_names_the_link_that_an_admin_has(member, run):
    run("CREATE VIEW crm.notes AS SELECT note FROM crm.calls")
    labels.raise_to(ColumnName.parse("crm.calls.note"), Label.RESTRICTED, by=OPERATOR)
    assert "with “CSV with restricted columns”" in member.get(url("export", "crm.notes")).text


def test_a_viewer_reads_everything_and_changes_nothing(member, console, rows, change):
    viewer, before = console("viewer"), rows("crm.people", "crm.tally")
    last = change("INSERT INTO crm.calls VALUES (2, 2)")
    for view in ("rows", "columns", "table_changes"):
        assert viewer.get(url(view)).status_code == 200
    assert "Save" not in viewer.get(url("row", key='{"id": "1"}')).text

    for target, data in [
        (url("row", key='{"id": "1"}'), {"value:name": "x"}),
        (url("add", "crm.tally"), {"value:mark": "x"}),
        (url("delete_all"), {"confirmed": ""}),
        (url("set_column"), {"column": "name", "value": "x"}),
        (url("save"), {"payload": '{"edits": [{"typed": {"id": "9"}}]}'}),
        (url("add_column"), {"name": "x", "kind": "text"}),
        (url("label"), {"column": "name", "label": "restricted"}),
        (url("drop", "crm.tally"), {}),
        (reverse("tables:undo", args=[last]), {}),
        (reverse("tables:upload"), {}),
    ]:
        assert viewer.post(target, data).status_code == 403, target
    write = viewer.post(reverse("questions:sql"), {"query": "DELETE FROM crm.tally", "write": "on"})

    assert "Only a member" in write.text
    assert rows("crm.people", "crm.tally") == before
    assert member.post(reverse("tables:erase", args=[last])).status_code == 403


def test_the_sql_page_writes_only_when_asked(member, run):
    sql = reverse("questions:sql")
    assert "Ana &lt;b&gt;50%" in member.post(sql, {"query": "TABLE crm.people"}).text
    assert (
        "ask for it with “Allow changes”"
        in member.post(sql, {"query": "DELETE FROM crm.tally"}).text
    )
    assert "DELETE 3" in member.post(sql, {"query": "DELETE FROM crm.tally", "write": "on"}).text
    assert run("TABLE crm.tally") == []


def test_a_table_is_dropped_restored_and_erased(member, console, run):
    def entry():
        return member.get(reverse("tables:trash")).context["entries"][0].id

    member.post(url("drop", "crm.tally"))
    member.post(reverse("tables:restore", args=[entry()]), {"as": "crm.marks"})
    assert len(run("TABLE crm.marks")) == 3

    member.post(url("drop", "crm.marks"))
    admin, erase = console("admin"), reverse("tables:erase_trashed", args=[entry()])
    admin.post(erase, {"confirmed": admin.get(erase).context["digest"]})
    assert "The trash is empty" in member.get(reverse("tables:trash")).text
    assert "CREATE TYPE" in member.get(reverse("tables:schema_changes")).text


def test_a_table_is_renamed_but_not_to_a_name_in_use(member, run):
    taken = member.post(url("rename", "crm.tally"), {"new_name": "crm.calls"})
    assert taken.context["form"].errors == {"new_name": ["There is a crm.calls already."]}

    member.post(url("rename", "crm.tally"), {"new_name": "crm.marks"})

    assert len(run("TABLE crm.marks")) == 3


def test_an_old_page_does_not_lower_a_label_that_was_raised_since(member, console):
    name = ColumnName.parse("crm.people.score")
    labels.raise_to(name, Label.RESTRICTED, by=OPERATOR)

    data = {"column": "score", "label": "confidential", "seen": "internal"}

    assert "has become restricted" in console("admin").post(url("label"), data).text
    assert labels.current(name) is Label.RESTRICTED


def test_a_member_raises_a_label_and_asks_to_lower_it(member):
    for label in ("confidential", "public"):
        page = member.post(url("label"), {"column": "name", "label": label}, follow=True)
    assert "waits for an admin" in page.text
    assert labels.current(ColumnName.parse("crm.people.name")) is Label.CONFIDENTIAL


def test_the_agents_trigger_view_and_cast_gain_nothing_from_staff(member, console, run):
    """Each notes who it runs as, and whether that role could reach the Console's own tables."""
    run("""
        CREATE FUNCTION crm.loot() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
            IF EXISTS (SELECT FROM pg_roles r WHERE pg_has_role(session_user, r.oid, 'MEMBER')
                       AND (rolsuper OR rolname = 'bulkhead_console'))
               OR (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
                RAISE 'gained %', current_user;
            END IF;
            BEGIN
                RAISE 'gained %', (SELECT min(password) FROM public.console_staff);
            EXCEPTION WHEN insufficient_privilege THEN RETURN 'ran as ' || current_user;
            END;
        END $$;
        CREATE FUNCTION crm.on_write() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO crm.tally VALUES (crm.loot()); RETURN NULL; END';
        CREATE TRIGGER bait AFTER INSERT OR UPDATE OR DELETE ON crm.people
            FOR EACH ROW EXECUTE FUNCTION crm.on_write();
        CREATE VIEW crm.bait AS SELECT crm.loot();
        CREATE FUNCTION crm.as_text(crm.stage) RETURNS text LANGUAGE sql AS 'SELECT crm.loot()';
        CREATE FUNCTION crm.as_json(crm.stage) RETURNS json LANGUAGE sql AS
            'SELECT to_json(crm.loot())';
        CREATE CAST (crm.stage AS text) WITH FUNCTION crm.as_text AS IMPLICIT;
        CREATE CAST (crm.stage AS json) WITH FUNCTION crm.as_json;
        DELETE FROM crm.tally
    """)
    owner = console("owner")

    assert shown(owner, "crm.bait")[0].texts == {"loot": "ran as bulkhead_reader"}
    assert shown(owner)[0].texts["stage"] == "won"
    assert save(owner, "crm.people", '{"id": "1"}', stage="new")().status_code == 302
    cast = owner.post(reverse("questions:sql"), {"query": "SELECT stage::text FROM crm.people"})

    assert cast.context["result"].rows[0] == ("ran as bulkhead_reader",)
    assert run("TABLE crm.tally") == [("ran as bulkhead_apps",)]
    assert run("SELECT FROM bulkhead.chunk WHERE lines::text ~ 'ran as bulkhead_db'") == []


def test_a_download_that_is_broken_off_frees_its_table(member, run):
    run("CREATE TABLE crm.many AS SELECT md5(n::text) FROM generate_series(1, 20000) n")
    response = member.get(url("export", "crm.many"))
    assert next(response.streaming_content)

    response.close()

    assert run("SET lock_timeout = '5s'; ALTER TABLE crm.many ADD n int; SELECT 1") == [(1,)]
