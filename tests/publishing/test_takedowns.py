"""Raising a label takes down what read the column, and nothing else."""

import re
from functools import partial

import httpx
import pytest
from django.db import transaction

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.publishing import publications, refreshes, rendering, takedowns
from apps.publishing.models import Publication, Revision, RevisionCause
from apps.publishing.page_requests import ROLLBACK, RollbackSource
from apps.site.models import PageFile
from apps.store import installation, notifications
from apps.tables import labels, queries, rises, screening, trash
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from tests.installation import eventually, open_folder
from tests.publishing.conftest import (
    ADMIN,
    MEMBER,
    folder,
    label,
    manuscript,
    publish,
    report,
    site,
    submit,
)

SHOP = """
    CREATE TABLE crm.deals (id int, region text, margin int);
    CREATE TABLE crm.goals (region text, margin int);
    CREATE TABLE crm.parts (region text, margin int) PARTITION BY LIST (region);
    CREATE TABLE crm.north PARTITION OF crm.parts FOR VALUES IN ('N');
    INSERT INTO crm.deals VALUES (1, 'N', 12), (2, 'S', 30);
    INSERT INTO crm.goals VALUES ('N', 5); INSERT INTO crm.parts VALUES ('N', 8);
    CREATE VIEW crm.gains AS SELECT margin AS gain FROM crm.deals;
    CREATE VIEW crm.regions AS SELECT region FROM crm.deals;
    CREATE FUNCTION crm.best() RETURNS int LANGUAGE sql AS 'SELECT max(margin) FROM crm.deals';
    CREATE FUNCTION crm.built() RETURNS int LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN
        EXECUTE 'SELECT max(mar' || 'gin) FROM crm.de' || 'als' INTO n; RETURN n; END $$;
    CREATE FUNCTION crm.quiet() RETURNS int LANGUAGE sql SET client_min_messages = error
        AS 'SELECT max(margin) FROM crm.deals';
    CREATE MATERIALIZED VIEW crm.kept AS SELECT sum(gain) AS total FROM crm.gains
"""
TOTAL = "select sum(margin) from crm.deals"
READING = {
    "sum": TOTAL,
    "where": "select count(*) from crm.deals where margin > 20",
    "star": "select * from crm.deals",
    "row": "select jsonb_agg(d order by id) from crm.deals d",
    "aliases": "select c from crm.deals as d (a, b, c)",
    "natural": "select count(*) from crm.deals natural join crm.goals",
    "view": "select gain from crm.gains",
    "function": "select crm.best()",
    "dynamic": "select crm.built()",
    "quiet": "select id, crm.quiet() from crm.deals",
    "xml": "select length(table_to_xml('crm.deals', true, true, '')::text)",
    "materialized": "select total from crm.kept",
}
OTHERS = {
    "count": "select count(*) from crm.deals",
    "other-column": "with t as (select region from crm.deals) select * from t",
    "other-view": "select * from crm.regions",
    "same-name": "select g.margin from crm.goals g join crm.deals using (region)",
}


@pytest.fixture
def shop(crm):
    crm(SHOP)
    label("crm.kept.total", "internal")
    return crm


def raise_label(column="crm.deals.margin", level="confidential", by=MEMBER):
    notes = labels.label_column(ColumnName.parse(column), Label(level), by=by).notes
    return [note for note in notes if "It was filled from" not in note]


def roll_back(slug="news", override=""):
    return workflow.ask_and_approve(
        ROLLBACK, RollbackSource(slug=slug), by=ADMIN, override=override
    )


def as_released(*slugs):
    """0.1.0 kept neither the identities of the columns nor the definition."""
    for revision in Revision.objects.filter(publication__in=slugs):
        for each in revision.rendition["reports"]:
            del each["columns"], each["definition"]
        revision.save()


def test_every_page_that_read_the_column_goes_with_its_downloads_and_no_other(shop):
    for slug, query in (READING | OTHERS).items():
        publish(manuscript(report(query), slug))
    notes = raise_label()
    assert set(site()) == set(PageFile.objects.values_list("page", flat=True)) == set(OTHERS)
    assert [note.split()[2] for note in notes] == sorted(READING)


def test_it_says_so_and_the_way_back_works(shop, console):
    publish(report(TOTAL))
    before = site()
    refreshes.schedule_page("news", "0 6 * * *", by=ADMIN)
    [note] = raise_label(by=ADMIN)
    for said in ("news is taken down", "deals.margin became confidential", "roll the page back"):
        assert said in note
    notices = notifications.Notice.scan(installation.current(), notifications.NOTICES)
    assert any(note in each.body for each in notices)
    assert "margin became confidential" in console("viewer").get("/pages/show/news/").text
    for attempt in (roll_back, lambda: refreshes.refresh_page("news", by=ADMIN)):
        with pytest.raises(Refusal, match=r"crm\.deals\.margin (is|became) confidential"):
            attempt()
    label("crm.deals.margin", "internal")
    assert site() == {}
    roll_back()
    assert (site(), Publication.objects.get().taken_down) == (before, "")


def test_a_page_of_figures_that_were_stored_while_the_column_was_open_goes_too(shop):
    shop("CREATE TABLE crm.sums (n int); INSERT INTO crm.sums SELECT sum(margin) FROM crm.deals")
    publish(report("table crm.sums"))
    raise_label()
    assert site() == {}


def test_renaming_or_redefining_hides_nothing_from_a_takedown_or_a_rollback(shop):
    publish(report("select gain from crm.gains"))
    shop("""ALTER TABLE crm.deals RENAME margin TO m; ALTER TABLE crm.deals RENAME TO d;
            CREATE OR REPLACE VIEW crm.gains AS SELECT 1 AS gain""")
    raise_label("crm.d.m", "restricted")
    assert site() == {}
    with pytest.raises(Refusal, match=r"crm\.d\.m is restricted"):
        roll_back()


def test_a_partition_a_generated_column_and_a_folder_go_too(shop):
    shop("ALTER TABLE crm.parts ADD twice int GENERATED ALWAYS AS (margin * 2) STORED")
    label("crm.parts.twice", "internal")
    publish(folder(index="# Guide", north=f"# North\n{report('select margin from crm.north')}"))
    publish(report("select twice from crm.parts"))
    raise_label("crm.parts.margin")
    assert site() == {}


def test_a_page_outlives_an_import_that_replaces_its_table_but_not_the_label(crm, load):
    load("region,margin\nN,12\n", "crm.deals")
    publish(report(TOTAL))
    load("region,margin\nN,14\n", "crm.deals", replace=True)
    takedowns.catch_up()
    assert set(site()) == {"news"}
    raise_label()
    assert site() == {}


def test_the_console_acts_on_a_label_that_the_agent_or_screening_raises(
    shop, settings, monkeypatch
):
    monkeypatch.setattr(rises, "since", partial(rises.since, wait=0))
    publish(report(TOTAL))
    publish(manuscript(report("select region from crm.goals"), "goals"))
    settings.SURFACE = Account.AGENT
    assert "yet to take down" in raise_label(by=AGENT)[0]
    settings.SURFACE = Account.CONSOLE
    rises.announce()
    assert set(site()) == {"goals"}
    shop("ALTER TABLE crm.goals RENAME region TO diagnosis")
    screening.screen()
    assert site() == {}


def test_a_page_that_holds_the_values_goes_although_no_report_read_them(crm, load):
    crm("""UPDATE crm.customers SET company = 'Anvil Holdings' WHERE id = 1;
           CREATE TABLE crm.copy (firm text);
           INSERT INTO crm.copy SELECT company FROM crm.customers""")
    publish(manuscript("We thank Anvil Holdings.", "pasted"))
    publish(manuscript(report("table crm.copy"), "copied"))
    publish("We thank Maria Lindqvist.")
    # A table that is younger than a page has given it nothing.
    load("full_name\nMaria Lindqvist\n", "crm.people")
    notes = raise_label("crm.customers.company")
    assert set(site()) == {"news"}
    assert "Anvil" not in " ".join(notes)
    with pytest.raises(Refusal, match="Found: Anvil Holdings"):
        roll_back("pasted")
    roll_back("pasted", override="They agreed")
    trash.drop_table(TableName("crm", "copy"), by=ADMIN)
    raise_label("crm.customers.company", "restricted")
    assert set(site()) == {"news", "pasted"}


def test_a_column_that_is_dropped_or_in_the_trash_keeps_its_label_for_a_rollback(shop):
    publish(report("select sum(margin) from crm.goals"))
    raise_label("crm.goals.margin")
    for remove in (partial(queries.alter_table, alteration="DROP COLUMN margin"), trash.drop_table):
        remove(TableName("crm", "goals"), by=ADMIN)
        with pytest.raises(Refusal, match=r"crm\.goals\.margin is confidential"):
            roll_back()


def test_the_running_site_has_nothing_left_once_the_agent_is_told(stack):
    rows = "CREATE TABLE down.teams AS SELECT 'Ops' AS team, 4711 AS score"
    stack.run("sql", "--write", f"CREATE SCHEMA down; {rows}")
    stack.run("table", "label", "down.teams.score", "internal")
    with open_folder() as place:
        (path := place / "down.md").write_text(f"# Down\n{report('select score from down.teams')}")
        url = stack.run("page", "publish", path)["url"]
    urls = [url, f"{url}down-1.csv", f"{stack.site_url}/", f"{stack.site_url}/sitemap.xml"]

    def served():
        return [bool(re.search("4,?711|down/", httpx.get(each).text)) for each in urls]

    assert served() == [True] * 4
    done = stack.run("--as", "agent", "table", "label", "down.teams.score", "confidential")
    if "yet to" in done["notes"][0]:  # The machine is busy.
        eventually(lambda: not any(served()))
    assert served() == [False] * 4


def test_a_request_that_read_the_column_is_void_and_loses_its_figures(shop):
    reading, other = submit(report(TOTAL), "a"), submit(report(OTHERS["count"]), "b")
    assert raise_label()[0].startswith(f"Request {reading.pk} is void: crm.deals.margin became")
    assert Request.objects.get(pk=reading.pk).details is None
    workflow.approve_request(other.pk, by=ADMIN)
    assert set(site()) == {"b"}


def test_a_label_that_rises_as_a_page_is_approved_stops_it(shop):
    rendition = rendering.render(manuscript(report(TOTAL)))
    raise_label()
    with pytest.raises(Refusal, match="margin is confidential"), transaction.atomic("default"):
        publications.go_live(rendition, RevisionCause.REFRESH, None, by=ADMIN)
    assert site() == {}


def test_pages_from_the_first_release_go_too(shop):
    chosen = {name: READING[name] for name in ("sum", "view", "dynamic")} | OTHERS
    for slug, query in chosen.items():
        publish(manuscript(report(query), slug))
    revision = Revision.objects.get(publication="dynamic")
    revision.rendition["reports"][0]["read"] = {"crm.deals": {}}  # All that it could guess.
    revision.save()
    as_released(*chosen)
    raise_label()
    assert set(site()) == set(OTHERS)
    with pytest.raises(Refusal, match="margin is confidential"):
        roll_back("dynamic")


def test_a_page_that_outlived_a_label_under_the_first_release_goes_after_the_upgrade(shop, login):
    publish(report(TOTAL))
    as_released("news")
    owner = login("bulkhead_db")
    owner.execute("SELECT bulkhead.set_label('crm.deals'::regclass, 'margin', 'restricted', 'ana')")
    owner.execute("DELETE FROM bulkhead.rise")
    takedowns.catch_up()
    assert site() == {}


def test_a_page_from_the_first_release_refreshes_until_its_own_table_is_altered(crm):
    label("crm.customers.country", "public")
    for slug in ("a", "b"):
        publish(manuscript(report(), slug))
    as_released("a", "b")
    crm("CREATE TABLE crm.other (id int); UPDATE crm.customers SET country = 'Chad'")
    assert refreshes.refresh_page("a", by=ADMIN).request is None
    crm("ALTER TABLE crm.customers ALTER country TYPE text")
    assert "has changed since" in refreshes.refresh_page("b", by=ADMIN).message
