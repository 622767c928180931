import pytest

from apps.console.approvals import workflow
from apps.core.actors import Actor, StaffRole
from apps.publishing import takedowns
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource
from apps.site import pages
from apps.site.models import LivePage
from apps.tables import labels
from apps.tables.names import ColumnName

ADMIN, MEMBER = Actor("ana", StaffRole.ADMIN), Actor("max", StaffRole.MEMBER)
BY_COUNTRY = "select country, count(*) as customers from crm.customers group by 1 order by 1"
CUSTOMERS = """
    CREATE SCHEMA crm;
    CREATE TABLE crm.customers (id int PRIMARY KEY, company text, country text, phone text);
    INSERT INTO crm.customers VALUES
        (1, 'Anvil', 'Spain', '(91) 555 22 82'), (2, 'Bolt', 'Spain', '(95) 555 82 82'),
        (3, 'Cog', 'Peru', '555-0134')
"""


@pytest.fixture(autouse=True)
def no_cache_to_wait_for(monkeypatch):
    monkeypatch.setattr(pages, "wait_until_visible", lambda: None)
    takedowns._catch_up_with.cache_clear()


@pytest.fixture
def crm(agent_sql):
    """`crm(sql)` is the agent at psql. crm.customers is internal, but its phone is confidential."""
    agent_sql.execute(CUSTOMERS)
    label("crm.customers.phone", "confidential")
    return agent_sql.execute


def label(column, level):
    labels.set_to(ColumnName.parse(column), labels.Label(level), by=ADMIN)


def report(query=BY_COUNTRY, options=""):
    return f"```sql report {options}\n{query}\n```\n"


def manuscript(body, slug="news"):
    return PageSource(texts={"page.md": f"---\ntitle: News\nslug: {slug}\n---\n{body}"})


def folder(name="guide", **texts):
    return PageSource(folder=name, texts={f"{stem}.md": text for stem, text in texts.items()})


def submit(body, slug="news"):
    return workflow.ask(PUBLISH, manuscript(body, slug), by=MEMBER)


def publish(source, override=""):
    source = manuscript(source) if isinstance(source, str) else source
    return workflow.ask_and_approve(PUBLISH, source, by=ADMIN, override=override)


def site():
    """What site_db holds: each page's body, by its slug."""
    return dict(LivePage.objects.values_list("slug", "body"))


def fields(response):
    """What a browser would send of the editor as it is."""
    return {name: response.context["form"][name].value() for name in ("text", "seen")}


def confirmed(client, url):
    return client.post(url, {"confirmed": client.post(url).context["digest"]}, follow=True)
