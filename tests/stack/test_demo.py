import pytest

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.demo import actions, sales
from apps.publishing.models import Revision
from apps.site.models import LivePage


def test_the_report_shows_the_generated_data_in_charts_and_a_table(cli):
    demo = cli.run("demo")

    orders = sales.tables()["orders"]
    tea = sum(order["amount"] for order in orders if order["product"] == "Tea")
    page = LivePage.objects.get(slug=demo["slug"])
    assert demo["url"] == f"{cli.site_url}/demo-sales/"
    assert f"{tea:,}" in page.body
    assert page.body.count("<svg") >= 2


def test_a_second_run_changes_nothing(agent_sql):
    first = actions.install_demo(by=OPERATOR)
    agent_sql.execute("DELETE FROM demo.orders WHERE id > 10")

    assert actions.install_demo(by=OPERATOR) == first
    assert agent_sql.execute("SELECT count(*) FROM demo.orders").fetchone() == (10,)
    assert Revision.objects.count() == 1


def test_a_table_of_the_teams_own_is_not_published(agent_sql):
    agent_sql.execute("CREATE SCHEMA demo CREATE TABLE orders (id int)")

    with pytest.raises(Refusal, match=r"demo\.orders exists and may hold your own data"):
        actions.install_demo(by=OPERATOR)
    assert not LivePage.objects.exists()
    assert agent_sql.execute("SELECT to_regclass('demo.customers')").fetchone() == (None,)
