"""A change's page, and the previews of undo, rewind and SQL."""

import html
import re
from dataclasses import replace

import pytest
from django.urls import reverse
from django.utils import timezone

from apps.console.models import Run
from apps.core.actors import AGENT, OPERATOR
from apps.core.surfaces import Account
from apps.tables import labels, queries
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from apps.tables.templatetags.changes import link_changes
from apps.tables.views import changes as change_views


@pytest.fixture
def member(run, console):
    run("""
        CREATE TABLE crm.items (id int PRIMARY KEY, kind text, price int);
        INSERT INTO crm.items SELECT n, 'nut', n FROM generate_series(1, 60) n
    """)
    return console("member")


@pytest.fixture
def prices(run):
    return lambda: run("SELECT sum(price) FROM crm.items")[0][0]


def field(page, name):
    return html.unescape(re.search(rf'type="hidden" name="{name}" value="([^"]*)"', page)[1])


def to(view, *arguments, **query):
    return reverse(f"tables:{view}", args=arguments, query=query)


def test_a_page_marks_changed_cells_and_keeps_text_as_text(member, change):
    made = change(
        "UPDATE crm.items SET kind = '<b>x</b>' WHERE id = 7; CREATE VIEW crm.v AS SELECT"
    )

    page = member.get(to("change", made)).text

    assert "<del>nut</del> → <ins>&lt;b&gt;x&lt;/b&gt;</ins>" in page
    assert "view crm.v" in page
    assert "<b>x" not in page
    for listing in (to("changes"), to("schema_changes"), reverse("admin:index")):
        assert f'href="{to("change", made)}"' in member.get(listing).text
    assert member.get(to("change", made + 99)).status_code == 404


def test_a_long_change_has_a_summary_and_pages(member, change):
    made = change("UPDATE crm.items SET price = 0")

    first = member.get(to("change", made)).text
    following = html.unescape(re.search(r'href="([^"]*)">Next', first)[1])
    second = member.get(to("change", made) + following).text

    assert "set to “0” in 60 rows" in first
    assert "Rows 51 to 60 of 60" in second
    assert "<del>60</del>" in second
    assert ">Next" not in second


def test_a_viewer_gets_masks_and_no_way_to_act(member, console, change):
    labels.raise_to(ColumnName.parse("crm.items.kind"), Label.CONFIDENTIAL, by=OPERATOR)
    made, viewer = change("UPDATE crm.items SET kind = 'quince' WHERE id = 1"), console("viewer")

    page = viewer.get(to("change", made)).text

    assert "masked:" in page
    assert "quince" not in page
    assert "Undo…" not in page
    assert {viewer.get(url).status_code for url in (to("undo", made), to("rewind"))} == {403}


def test_a_change_is_erased_once_that_is_confirmed_and_then_shows_no_row(member, console, change):
    made, admin = change("DELETE FROM crm.items WHERE id = 1"), console("admin")
    asked = admin.post(to("erase", made))
    assert "(deleted 1 row in crm.items), so that it can never be undone?" in asked.text
    assert ">nut<" in member.get(to("change", made)).text
    admin.post(to("erase", made), {"confirmed": asked.context["digest"]})

    page = member.get(to("change", made)).text

    assert "erased for good" in page
    assert ">nut<" not in page


def test_undo_shows_what_it_leaves_and_then_does_that(member, run, change, prices, drain_queue):
    made = change("UPDATE crm.items SET price = 0")
    run("UPDATE crm.items SET price = 100 WHERE id = 1")

    page = member.get(to("undo", made)).text

    assert "leaves 1 row alone" in page
    assert "crm.items, row (1)" in page
    assert prices() == 100
    member.post(to("undo", made), {"digest": field(page, "digest")})
    drain_queue()
    assert prices() == 100 + sum(range(2, 61))
    assert "partly undone by" in member.get(to("change", made)).text


def test_undo_does_nothing_once_the_rows_have_moved(member, run, change, prices, drain_queue):
    made = change("UPDATE crm.items SET price = 0")
    page = member.get(to("undo", made)).text
    run("UPDATE crm.items SET price = 100 WHERE id = 1")

    member.post(to("undo", made), {"digest": field(page, "digest")})
    drain_queue()

    assert "has moved since the preview" in Run.objects.get().message
    assert prices() == 100


def test_a_refused_undo_links_to_what_is_in_its_way(member, change):
    made = change("DELETE FROM crm.items WHERE id = 1")
    later = change("DROP TABLE crm.items")

    page = member.get(to("undo", made)).text

    assert f'Undo change <a href="{to("change", later)}">{later}</a> first' in page
    assert 'name="digest"' not in page


def test_a_large_preview_is_worked_out_by_the_queue(
    member, change, prices, drain_queue, monkeypatch
):
    monkeypatch.setattr(change_views, "MAX_AT_ONCE", 10)
    made = change("UPDATE crm.items SET price = 0")
    assert 'name="count"' in member.get(to("undo", made)).text

    watching = member.post(to("undo", made), {"count": ""}).url
    drain_queue()
    page = member.get(watching, follow=True).text

    assert "crm.items: 60 rows changed" in page
    assert prices() == 0
    member.post(to("undo", made), {"digest": field(page, "digest")})
    drain_queue()
    assert prices() == sum(range(61))


@pytest.mark.parametrize("way", ["to", "at", "conversation"])
def test_a_rewind_is_previewed_and_done_once(member, change, prices, drain_queue, monkeypatch, way):
    start, moment = change("UPDATE crm.items SET price = 1"), timezone.localtime().isoformat()
    with monkeypatch.context() as patch:
        patch.setattr("django.conf.settings.SURFACE", Account.AGENT)
        for script in ("UPDATE crm.items SET price = 2", "ALTER TABLE crm.items DROP price"):
            last = queries.write_sql(script, by=replace(AGENT, conversation="c1")).change
    query = {"conversation": "c1"} if way == "conversation" else {"app": "crm"}
    url = to("rewind", **query, **{"to": {"to": start}, "at": {"at": moment}}.get(way, {}))
    if offering := {"to": start, "conversation": last}.get(way):
        assert html.escape(url) in member.get(to("change", offering)).text

    page = member.get(url).text
    for _ in range(2):
        member.post(url, {"digest": field(page, "digest")})
    drain_queue()

    assert "takes back 2 changes" in page
    assert prices() == 60
    assert sorted(Run.objects.values_list("state", flat=True)) == ["done", "failed"]


def test_the_sql_page_previews_a_write_and_applies_it_once(member, prices):
    script = "UPDATE crm.items\r\nSET price = price + 1000 WHERE id = 1"

    page = member.post("/sql/", {"query": script, "preview": "", "write": "on"}).text

    assert "<del>1</del> → <ins>1001</ins>" in page
    assert prices() == sum(range(61))
    applying = {"query": field(page, "query"), "digest": field(page, "digest")}
    assert "UPDATE 1" in member.post("/sql/", applying).text
    assert "has moved since the preview" in member.post("/sql/", applying).text
    assert prices() == sum(range(61)) + 1000


def test_changes_that_a_text_names_become_links():
    assert link_changes("<i> Undo change 9, 8; 7 rows") == (
        '&lt;i&gt; Undo change <a href="/changes/9/">9</a>, <a href="/changes/8/">8</a>; 7 rows'
    )
