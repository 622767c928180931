"""Saving cells: as one change, as they were meant, and never over what has not been seen."""

import json
import re
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from apps.core.actors import OPERATOR
from apps.tables import attachments, connections, labels, screening, trash
from apps.tables.models import Attachment
from apps.tables.names import ColumnName, TableName
from tests.grid.conftest import DEALS, LIMITED, MEMBER, at, faults, read, save
from tests.tables.labelling import decide
from tests.tables.shop import undo

pytestmark = pytest.mark.usefixtures("crm")


def test_a_paste_edits_and_adds_rows_as_one_change(run, rows):
    before = rows("crm.deals")
    done = save(
        {
            "address": at(4),
            "typed": {"firm_id": " garcia  TILES", "amount": "€1.234,50", "due": "01/02/2026"},
        },
        {
            "typed": {
                "title": "New",
                "stage": "won ",
                "amount": "7,5",
                "due": "31/12/2026",
                "signed": "WAHR",
            }
        },
        {"typed": {"title": "", "stage": "", "firm_id": "#7"}},
    )
    assert (done.summary, list(map(json.loads, done.addresses))) == (
        "Edited 1 row and added 2 rows in crm.deals.",
        [{"id": key} for key in "456"],
    )
    assert run(
        "SELECT title, firm_id, stage, amount, due, signed FROM crm.deals WHERE id > 3 ORDER BY id"
    ) == [
        ("Wall", 85, "Offer", Decimal("1234.50"), date(2026, 2, 1), None),
        ("New", None, "Won", Decimal("7.5"), date(2026, 12, 31), True),
        (None, 7, "Lead", None, None, None),
    ]
    undo(done.change)
    assert rows("crm.deals") == before


def test_every_bad_cell_says_why_and_nothing_is_saved(run, rows):
    run("INSERT INTO crm.firms VALUES (1, 'Twin'), (2, 'twin')")
    run("ALTER TABLE crm.deals ADD share numeric")
    before = rows("crm.deals")
    assert faults(
        {"address": at(1), "typed": {"title": "fine", "amount": "lots", "due": "01/02/2026"}},
        {"address": at(2), "typed": {"stage": "Gone", "firm_id": "TWIN", "amount": "$5"}},
        {"typed": {"firm_id": "Nobody", "signed": "perhaps", "share": "1,234", "gone": "x"}},
        {"typed": {"share": "007", "due": "2026-02-30", "amount": "NaN"}},
    ) == {
        (0, "amount"): "“lots” is not a number, such as 1234.5.",
        (0, "due"): "“01/02/2026” could be 2026-02-01 or 2026-01-02.",
        (1, "stage"): "“Gone” is not one of Lead, Offer, Won.",
        (1, "firm_id"): "2 rows of crm.firms are called “TWIN”. Pick one from the list.",
        (1, "amount"): "“$5” is not in EUR.",
        (2, "firm_id"): "No row of crm.firms is called “Nobody”.",
        (2, "signed"): "“perhaps” is neither yes nor no.",
        (2, "share"): "“1,234” could be 1234 or 1.234.",
        (2, "gone"): "crm.deals has no column gone any more.",
        (3, "amount"): "“NaN” is not an amount.",
        (3, "share"): "“007” would lose its leading 0.",
        (3, "due"): "“2026-02-30” is not a date, such as 2026-12-31.",
    }
    assert rows("crm.deals") == before


def test_a_thousand_is_a_thousand_in_a_column_of_money(run):
    save({"address": at(1), "typed": {"amount": "1,000"}})
    assert run("SELECT amount FROM crm.deals WHERE id = 1") == [(1000,)]


def test_what_postgresql_refuses_is_traced_to_its_cell(run):
    run("ALTER TABLE crm.deals ADD UNIQUE (title)")
    pasted = [{"typed": {"title": "Roof" if n == 37 else f"T{n}"}} for n in range(60)]
    assert faults(*pasted) == {(37, "title"): "Another row already has this title."}
    assert run("SELECT count(*) FROM crm.deals") == [(4,)]


def test_an_unseen_edit_or_deletion_stops_the_whole_paste(run):
    run("UPDATE crm.deals SET title = 'Theirs', due = NULL WHERE id = 1")
    run("DELETE FROM crm.deals WHERE id = 3")
    mine = [
        {"address": at(n), "typed": {"title": "Mine"}, "seen": {"title": t}}
        for n, t in ((1, "Roof"), (2, "étage"), (3, "Door"))
    ]
    assert faults(*mine) == {
        (0, "title"): "Someone has just changed title to “Theirs”.",
        (2, ""): "Someone has changed or deleted this row, so nothing was saved.",
    }
    save(mine[0] | {"seen": {"title": "Theirs"}})
    assert run("SELECT title, due FROM crm.deals WHERE id < 3 ORDER BY id") == [
        ("Mine", None),
        ("étage", date(2026, 2, 1)),
    ]


def test_saving_what_a_cell_holds_makes_no_change():
    assert (
        save({"address": at(1), "typed": {"stage": "won"}, "seen": {"stage": "Won"}}).change is None
    )


@pytest.mark.parametrize("by", [MEMBER, LIMITED], ids=lambda by: by.name)
def test_a_large_paste_beside_a_closed_column_closes_no_other(run, by):
    decide("crm.deals.signed", "restricted")
    decide("crm.firms.motto", "confidential")
    run("INSERT INTO crm.deals (title) SELECT 'x' FROM generate_series(1, 3000)")
    screening.screen()
    pasted = [
        {"address": at(n), "typed": {"title": f"A job of some length, number {n}"}}
        for n in range(5, 3005)
    ]
    save(*pasted, {"typed": {"title": "New", "signed": "yes"}}, by=by)
    screening.screen()
    assert labels.current(ColumnName(DEALS, "title")) == "internal"
    assert (
        "only an admin" in faults({"address": at(1), "typed": {"signed": "no"}}, by=by)[0, "signed"]
    )


def test_what_a_trigger_leaves_in_the_session_does_not_reach_the_next_save(run):
    run("""
        CREATE FUNCTION crm.litter() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.title := concat(to_regclass('pg_temp.litter'), pg_backend_pid());
            CREATE TEMP TABLE litter (); PERFORM set_config('search_path', 'crm', false);
            NEW.title := NEW.title || current_user;
            RETURN NEW;
        END $$;
        CREATE FUNCTION crm.path() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.amount := length(current_setting('search_path')); RETURN NEW; END $$;
        CREATE TRIGGER a BEFORE UPDATE ON crm.deals FOR EACH ROW EXECUTE FUNCTION crm.path();
        CREATE TRIGGER b BEFORE UPDATE ON crm.deals FOR EACH ROW EXECUTE FUNCTION crm.litter()
    """)
    for key in (1, 2):
        save({"address": at(key), "values": {"due": None}}, by=OPERATOR)
    first, second = run("SELECT title, amount FROM crm.deals WHERE id < 3")
    assert first == second  # So it was one session, too.


def test_a_save_outlasts_the_end_of_its_kept_connection(run):
    save({"address": at(1), "typed": {"title": "One"}})
    kept = connections.idle_writers.take(MEMBER)
    kept.pgconn.finish()
    connections.idle_writers.put(MEMBER, kept)
    assert save({"address": at(1), "typed": {"title": "Two"}}).change


def test_opening_a_rows_form_saves_nothing(console, rows):
    before, member = rows("crm.deals"), console("member")
    for page in ("add/", f"row/?key={at(1)}"):
        assert not member.get(f"/tables/crm.deals/{page}").context["form"].is_bound
    assert rows("crm.deals") == before


def test_names_with_percent_signs_are_saved(run):
    run('CREATE TABLE crm."a%s" ("%(b)s" text)')
    name = TableName("crm", "a%s")
    [address] = save({"typed": {"%(b)s": "1%"}}, name=name).addresses
    save({"address": address, "typed": {"%(b)s": "%s"}}, name=name)
    assert run('TABLE crm."a%s"') == [("%s",)]


@pytest.fixture
def contract(run, console):
    """A member's client, and the address of the file that they have put into a cell."""
    run("CREATE DOMAIN crm.file AS text; ALTER TABLE crm.deals ADD contract crm.file")
    member, file = console("member"), SimpleUploadedFile("Año.html", b"<script>1</script>")
    assert (
        member.post(f"/tables/crm.deals/row/?key={at(1)}", {"file:contract": file}).status_code
        == 302
    )
    return member, reverse("tables:file", args=[DEALS], query={"key": at(1), "column": "contract"})


def test_a_file_is_only_ever_a_download_for_those_who_see_its_cell(contract, console):
    member, address = contract
    response = member.get(address)
    assert response.getvalue() == b"<script>1</script>"
    assert response["Content-Disposition"].startswith("attachment")
    assert [row.texts["id"] for row in read("q=ano.html", by=MEMBER).rows] == ["1"]
    assert re.search(r"<ins>[^<>/]*o\.html</ins>", member.get(address.replace("file/", "")).text)
    viewer = console("viewer")
    assert viewer.get(address).getvalue() == b"<script>1</script>"
    decide("crm.deals.contract", "confidential")
    assert viewer.get(address).status_code == 404


def test_a_file_is_kept_while_a_cell_or_the_trash_may_hold_it(contract, run, monkeypatch):
    def swept(days):
        Attachment.objects.update(used_at=timezone.now() - timedelta(days=days))
        return attachments.delete_unused()

    assert swept(days=99) == 0
    dropped = trash.drop_table(DEALS, by=OPERATOR)
    with monkeypatch.context() as later:
        later.setattr(connections, "undo_period", lambda: timedelta(days=-99))
        assert swept(days=1) == 0
    undo(dropped.change)
    run("UPDATE crm.deals SET contract = NULL")
    assert (swept(days=1), swept(days=99)) == (0, 1)
