"""Dashboards: computed for each reader, with no approval, and never on the site."""

import re

import pytest

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Staff
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated, Refusal
from apps.publishing import actions as pages
from apps.publishing.dashboards import actions
from apps.publishing.dashboards.models import Dashboard
from apps.publishing.page_source import PageSource
from tests.publishing.conftest import ADMIN, MEMBER, confirmed, label, publish, report, site

pytestmark = pytest.mark.usefixtures("crm")
VIEWER = Actor("vic", StaffRole.VIEWER)
PHONES = "select phone from crm.customers where id = 3"


def text(*reports, filters=""):
    head = f"filters:\n  {filters}\n" * bool(filters)
    return f"---\ntitle: Team\naccess: staff\n{head}---\n" + "\n".join(map(report, reports))


def shown(by=VIEWER, **chosen):
    return actions.show_dashboard("team", chosen, by=by)


def cells(by=VIEWER, **chosen):
    return re.findall(">([^<]*)</td>", shown(by, **chosen).body)


def test_each_reader_gets_todays_figures_under_their_own_masks(crm):
    actions.save_dashboard(text(PHONES, "select count(*) from crm.customers"), by=MEMBER)
    assert cells(MEMBER) == ["555-0134", "3"]
    crm("DELETE FROM crm.customers WHERE id = 1")
    masked, count = cells(VIEWER)
    assert (masked[:7], count) == ("masked:", "2")
    assert "Masked for you: crm.customers.phone" in shown().body
    assert "555" not in str(actions.compute_report("team", 1, 1, {}, by=VIEWER).result)
    assert (site(), Request.objects.count()) == ({}, 0)


def test_a_report_that_fails_or_writes_says_so_and_the_rest_are_shown(crm):
    queries = ["select nope from crm.customers", "delete from crm.customers", "select 7"]
    actions.save_dashboard(text(*queries, "select * from public.console_staff"), by=MEMBER)
    assert (cells(ADMIN), shown(ADMIN).body.count("bh-note warn")) == (["7"], 3)
    assert crm("TABLE crm.customers").rowcount == 3


def test_a_dashboard_makes_the_browser_call_no_address():
    picture = "![x](https://example.org/a.png) <img src='//example.org/b'>"
    actions.save_dashboard(text() + picture, by=MEMBER)
    assert "example.org" not in shown().body


def test_filters_narrow_every_report_that_names_their_table(crm):
    crm("""
        ALTER TABLE crm.customers ADD since timestamptz;
        UPDATE crm.customers SET since = '2026-01-30 23:00Z'::timestamptz + id * interval '1d';
        CREATE VIEW crm.everyone AS SELECT id FROM crm.customers
    """)
    queries = [
        "select count(*) from crm.customers",
        "select sum(c.id) from crm.customers c join crm.customers as d using (id)",
        "select max(crm.customers.company) from crm.customers where 'crm.customers' > ''",
        "select company from crm.customers group by id order by id desc limit 1",
        "select count(*) from crm.everyone",
    ]
    filters = "Land: crm.customers.country\n  Since: crm.customers.since"
    actions.save_dashboard(text(*queries, filters=filters), by=MEMBER)
    assert cells() == ["3", "6", "Cog", "Cog", "3"]
    assert cells(land="Spain") == cells(ADMIN, land="Spain") == ["2", "3", "Bolt", "Bolt", "3"]
    assert cells(land="Spain", **{"since.to": "2026-01-31"})[:3] == ["1", "1", "Anvil"]
    assert cells(land="' or ''='")[0] == "0"
    assert shown(land="Peru").body.count("Not narrowed by Land") == 1
    assert shown().controls[0].choices == [("Peru", "Peru"), ("Spain", "Spain")]
    assert "year first" in shown(**{"since.from": "1/2/26"}).controls[1].problem


def test_a_filter_on_a_masked_column_offers_and_tests_no_value():
    actions.save_dashboard(text(PHONES, filters="Phone: crm.customers.phone"), by=MEMBER)
    [control] = shown(phone="nothing").controls
    assert (control.choices, control.problem) == ([], "crm.customers.phone is masked for you.")
    assert len(cells(phone="nothing")) == 1


def test_an_agents_page_for_staff_is_saved_at_once_and_can_be_read_back(console):
    source = PageSource(texts={"team.md": text(PHONES)})
    done = pages.submit_page(source, by=AGENT)
    assert "/dashboards/show/team/" in done.request.message
    assert (cells(MEMBER), site()) == (["555-0134"], {})
    assert pages.list_pages(by=AGENT).dashboards == ["team"]
    assert pages.read_source("team", by=AGENT).files == source.texts
    assert "needed no approval: Save the dashboard team" in console("member").get("/").text


def test_a_page_for_staff_never_reaches_the_site_as_it_is():
    with pytest.raises(Refusal, match="access"):
        publish(PageSource(texts={"team.md": text("select 1")}))
    assert not pages.publish_page(PageSource(texts={"t.md": text("select 1")}), by=ADMIN).revision
    assert site() == {}


def test_publishing_one_is_a_request_that_passes_the_gate(console, drain_queue):
    actions.save_dashboard(text(PHONES), by=MEMBER)
    with pytest.raises(Refusal, match="phone is confidential"):
        actions.submit_dashboard("team", 1, by=MEMBER)
    counting = text("select count(*) from crm.customers", filters="Land: crm.customers.country")
    actions.save_dashboard(counting, "team", 1, by=MEMBER)

    confirmed(console("member"), "/dashboards/publish/2/team/")
    drain_queue()

    assert site() == {}
    asked = Request.objects.latest("pk")
    workflow.approve_request(asked.pk, by=ADMIN)
    assert ">3</td>" in site()["team"]


def test_a_colleagues_version_is_not_replaced_unseen_and_all_can_come_back():
    actions.save_dashboard(text("select 1"), by=MEMBER)
    actions.add_report("select 2 -- ```", "title=Two", "team", by=ADMIN)
    with pytest.raises(Outdated, match="ana has saved this dashboard meanwhile"):
        actions.save_dashboard(text("select 3"), "team", 1, by=MEMBER)
    with pytest.raises(NotAllowed):
        actions.delete_dashboard("team", by=VIEWER)
    assert cells() == ["1", "2"]
    actions.delete_dashboard("team", by=MEMBER)
    with pytest.raises(NotFound):
        shown()
    actions.restore_dashboard("team", 1, by=MEMBER)
    assert cells() == ["1"]


def test_a_closed_value_in_its_text_is_kept_from_those_who_may_not_see_it(crm):
    label("crm.customers.company", "restricted")
    actions.save_dashboard(text("select 1") + "Call 555-0134.", by=ADMIN)
    assert "555-0134" in shown(MEMBER).body
    with pytest.raises(Refusal) as refused:
        shown(VIEWER)
    assert "555" not in str(refused.value)


def test_someone_limited_has_only_the_dashboards_of_their_apps(crm, console):
    crm("CREATE SCHEMA hr; CREATE TABLE hr.trees (kind text)")
    actions.save_dashboard(text("select count(*) from crm.customers"), by=MEMBER)
    actions.add_report("select * from hr.trees", "", title="Trees", by=MEMBER)
    client = console("member")
    Staff.objects.update(apps=["crm"])
    assert [each.slug for each in client.get("/dashboards/").context["dashboards"]] == ["team"]
    assert ">3</td>" in client.get("/dashboards/show/team/").text
    assert client.get("/dashboards/show/trees/").status_code == 404
    client.post("/dashboards/edit/trees/", {"text": text(), "seen": 1})
    assert Dashboard.objects.filter(slug="trees").count() == 1
