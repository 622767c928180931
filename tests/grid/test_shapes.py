"""Tables of unusual shapes open, are summed up and are edited like any other."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from apps.core.actors import OPERATOR
from apps.tables.names import TableName
from apps.tables.rows import grid
from apps.tables.rows.selection import RowSelection
from tests.grid.conftest import read, save
from tests.grid.test_browser import cell, keys

ODD = TableName("crm", "odd")
WIDE = ", ".join(f"'v{n}'::text AS c{n}" for n in range(400))


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ("()", 0),
        ("(); INSERT INTO crm.odd DEFAULT VALUES", 1),
        ("(id serial PRIMARY KEY, n numeric)", 0),
        (f"AS SELECT {WIDE}", 1),
        ("AS SELECT point(1, 2), '{}'::json, '<a/>'::xml, '{1}'::int[], 'NaN'::float8 AS n", 1),
    ],
    ids=["no columns", "a row of no columns", "no rows", "wide", "values with no order"],
)
def test_every_page_of_the_table_opens(run, console, shape, count):
    run(f"CREATE TABLE crm.odd {shape}")
    member = console("member")
    for view in ("tables:rows", "tables:add", "tables:add_column", "questions:summary"):
        assert member.get(reverse(view, args=[ODD])).status_code == 200, view
    assert len(read(name=ODD).rows) == count
    assert read("q=nowhere", ODD).rows == []
    assert grid.total_rows(ODD, RowSelection(), by=OPERATOR).overall.count == count
    save({}, name=ODD)
    assert run("SELECT count(*) FROM crm.odd") == [(count + 1,)]


def test_columns_with_awkward_names_are_edited_in_a_browser(run, tab):
    names = ['"a.b"', '"100% <i>"', '"__proto__"', '"it""s, or:is"']
    run(f"CREATE TABLE crm.odd ({' text, '.join(names)} text)")
    run("INSERT INTO crm.odd VALUES ('a', 'b', 'c', 'd')")
    page = tab("member", "/tables/crm.odd/")
    expect(page.get_by_role("columnheader").filter(has_text="100% <i>")).to_be_visible()
    cell(page, "a").click()
    for typed in "wxyz":
        keys(page, typed, "[Tab]")
        expect(cell(page, typed)).to_be_visible()
    expect(page.locator(".pending")).to_have_count(0)
    assert run("TABLE crm.odd") == [tuple("wxyz")]
