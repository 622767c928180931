"""Publishing shows nobody a value that is masked for them, and confirms no guess at one."""

import pytest

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import agreed
from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.publishing import actions
from apps.publishing.models import Revision
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource
from apps.tables import queries
from tests.publishing.conftest import ADMIN, label, manuscript, publish, report, site, submit

SECRET = "Zanzibar Holdings"
COMPANIES = report("select upper(substr(company, 2)) from crm.customers")


@pytest.fixture(autouse=True)
def secret(crm):
    crm("UPDATE crm.customers SET company = %s WHERE id = 1", [SECRET])


def agent_submits(text, slug):
    number = workflow._insert("page", manuscript(text, slug).model_dump_json(), AGENT)
    return workflow.check_request(number, by=ADMIN)


def seen(client, *urls):
    return "".join(client.get(url).text for url in urls).lower()


def test_the_agent_is_told_the_column_and_an_admin_the_value(console, cli, drain_queue):
    label("crm.customers.company", "confidential")
    right = agent_submits(SECRET, "a")
    told = cli.run("--as", "agent", "requests", "show", right.pk)
    assert "crm.customers.company" in told["findings"][0]
    assert SECRET not in str(told)
    with pytest.raises(Refusal, match=f"Found: {SECRET}"):
        workflow.approve_request(right.pk, by=ADMIN)
    admin, url = console("admin"), right.get_absolute_url()
    assert "Override and approve" in admin.get(url).text
    admin.post(url, {"digest": right.digest, "override": "They agreed"})
    drain_queue()
    assert (Request.objects.get(pk=right.pk).reason, list(site())) == ("They agreed", ["a"])


@pytest.mark.parametrize(
    ("level", "masked"), [("confidential", "viewer"), ("restricted", "member")]
)
def test_a_request_that_holds_a_value_is_shown_only_to_those_who_may_see_it(console, level, masked):
    label("crm.customers.company", level)
    source = PageSource(texts={"a.md": f"# {SECRET}\n\nIs a customer."}, slug="news")
    asked = workflow.ask(PUBLISH, source, by=ADMIN)
    urls = [asked.get_absolute_url(), f"/pages/preview/request/{asked.pk}/news/"]
    urls += [f"/pages/edit/news/?request={asked.pk}"]
    admin = console("admin")
    assert all("zanzibar" in seen(admin, url) for url in urls)
    shown = seen(console(masked), "/inbox/", *urls)
    assert ("zanzibar" in shown, "masked for you" in shown) == (False, True)


def test_figures_from_before_a_rise_are_kept_from_masked_readers(console):
    publish(COMPANIES)
    publish("Nothing to report")
    rejected = workflow.reject_request(submit(COMPANIES).pk, by=ADMIN)
    first = Revision.objects.get(number=1)
    urls = ["/pages/revision/1/news/", "/pages/revision/2/news/", rejected.get_absolute_url()]
    urls += [first.request.get_absolute_url()]
    for of in (f"revision/{first.pk}", f"request/{rejected.pk}"):
        urls += [f"/pages/preview/{of}/news/", f"/pages/preview/{of}/news/news-1.csv"]
    viewer, member = console("viewer"), console("member")
    assert "anzibar" in seen(viewer, *urls)
    label("crm.customers.company", "confidential")
    assert ("anzibar" in seen(viewer, *urls), "anzibar" in seen(member, *urls)) == (False, True)
    label("crm.customers.company", "restricted")
    assert "anzibar" not in seen(member, *urls)


def test_the_agent_gets_the_markdown_of_a_page_that_is_down_unless_it_holds_a_value(cli):
    publish(COMPANIES)
    publish(manuscript(f"We thank {SECRET}.", "thanks"))
    actions.unpublish_page("thanks", by=ADMIN, confirm=agreed)
    label("crm.customers.company", "confidential")
    assert "substr(company" in actions.read_source("news", by=AGENT).files["page.md"]
    assert "masked for you" in cli.refusal("--as", "agent", "page", "source", "thanks")


@pytest.mark.parametrize("table", ["publishing_revision", "approvals_request"])
def test_the_agents_masked_sql_reads_no_stored_page(as_agent, table):
    for run in (queries.read_sql, queries.write_sql):
        with pytest.raises(Refusal, match="permission denied"):
            run(f"SELECT id FROM public.{table}", by=AGENT)
