from functools import partial

import pytest
from django.db import transaction
from django.urls import reverse

from apps.core.actors import OPERATOR
from apps.store import lineage
from apps.store.records import LineageId, now
from apps.tables.ancestry import Ancestry

FILE_HASH, PAGE_HASH = "a" * 64, "b" * 64


def imported(table, source):
    return lineage.record_table(table, source=source, sha256=FILE_HASH, rows=1200, by=OPERATOR)


def published(slug, *tables, **more):
    return lineage.record_page(slug, tables=tables, sha256=PAGE_HASH, by=OPERATOR, **more)


def test_page_comes_from_the_imports_before_it_was_computed(platform):
    imported("crm.customers", "january.csv")
    imported("crm.customers_old", "unrelated.csv")
    computed_at = now()
    imported("crm.customers", "february.csv")
    page = published("a", "crm.customers", computed_at=computed_at)
    (chain,) = Ancestry(platform).of_page(page)
    assert ([each.origin.source for each in chain.sources], chain.newer) == (["january.csv"], 1)


def test_table_leads_to_the_pages_whose_last_publication_read_it(platform):
    for slug in ("a", "a", "a-b", "a/b", "no-longer"):
        published(slug, "crm.customers")
    published("no-longer", "crm.orders")
    pages = Ancestry(platform).of_table("crm.customers").pages
    assert sorted(page.slug for page in pages) == ["a", "a-b", "a/b"]


def test_record_rolls_back_with_the_import(platform):
    with pytest.raises(ZeroDivisionError), transaction.atomic():  # noqa: PT012
        imported("crm.customers", "failed.csv")
        raise ZeroDivisionError
    assert platform.list() == []


@pytest.mark.parametrize("name", ["crm.customers", "sales/revenue"])
def test_view_shows_file_then_table_then_page_with_hashes(console, name):
    imported("crm.customers", "<b>Kunden \udcff.csv")
    published("sales/revenue", "crm.customers")
    html = console("viewer").get(reverse("store:lineage", args=[name])).text
    chain = html.partition('class="store-chain')[2]
    parts = ["&lt;b&gt;Kunden ?.csv", "1,200", FILE_HASH, "crm.customers", "/revenue/", PAGE_HASH]
    positions = [chain.index(part) for part in parts]
    assert positions == sorted(positions)
    assert "recorded by the agent" not in html


def test_record_that_the_agent_added_is_marked_whatever_it_claims(console, agent_sql):
    table = 'crm."a:%\n/?b"'
    claim = lineage.TableOrigin(
        id=LineageId.new(), table=table, kind="file", source="a.csv", sha256=FILE_HASH, by="olive"
    )
    agent_sql.execute("SET ROLE NONE")
    insert = "INSERT INTO public.store_trail (key, value) VALUES (%s, %s)"
    agent_sql.execute(insert, [claim.key, claim.to_json()])
    viewer, link = console("viewer"), reverse("store:lineage", args=[table])
    assert link in viewer.get(reverse("store:origins")).text
    assert "recorded by the agent" in viewer.get(link).text


def test_view_says_when_nothing_is_on_record(console):
    viewer = console("viewer")
    published("about")
    for name, words in [("a.b", "No import is"), ("a", "No publication"), ("about", "no table")]:
        assert words in viewer.get(reverse("store:lineage", args=[name])).text


def test_a_page_reads_no_more_of_a_long_history(console, reads, load):
    made = load("n\n1\n", "crm.customers", name="first.csv")
    published("news", "crm.customers")
    viewer, costs = console("viewer"), []
    urls = ["/lineage/", "/lineage/news/", f"/lineage/{made.table}/"]
    for more in (110, 300):
        for _ in range(more):
            imported("crm.customers", "hourly.csv")
        page = viewer.get("/lineage/news/").text
        assert "first.csv" in page
        assert "before the last 100 imports or more" in page
        costs.append([reads(partial(viewer.get, url)) for url in urls])
    assert costs[0] == costs[1]


def test_a_replacement_counts_however_many_imports_have_followed_it(platform):
    imported("crm.customers", "first.csv")
    page = published("news", "crm.customers")
    lineage.record_table("crm.customers", source="b", sha256=FILE_HASH, by=OPERATOR, replaces=True)
    for _ in range(110):
        imported("crm.customers", "hourly.csv")
    (chain,) = Ancestry(platform).of_page(page)
    assert [(each.origin.source, each.since) for each in chain.sources] == [
        ("first.csv", "replaced")
    ]
