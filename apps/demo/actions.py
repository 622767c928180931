"""Filling an installation with a small CRM, a board, a dashboard and a report."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from apps.console.approvals import workflow
from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.demo import sales
from apps.publishing import page_source, publications
from apps.publishing.dashboards import actions as dashboards
from apps.publishing.dashboards.models import Dashboard
from apps.publishing.page_requests import PUBLISH
from apps.site import pages
from apps.tables import catalog, connections, importing, queries
from apps.tables.names import TableName
from apps.tables.saved_views import actions as views

SLUG, DASHBOARD = "demo-sales", "demo-pipeline"
DEALS, ORDERS = TableName("demo", "deals"), TableName("demo", "orders")
FILES = Path(__file__).parent

_LINK_ORDERS = """
    ALTER TABLE demo.orders ADD FOREIGN KEY (customer_id) REFERENCES demo.customers
"""


@dataclass(frozen=True)
class Demo:
    tables: list[str]
    slug: str
    url: str
    #: Their addresses in the Console. There is no board if someone has deleted it.
    dashboard: str
    board: str | None


@action("install the demo", role=StaffRole.ADMIN, agent=False)
def install_demo(*, by: Actor) -> Demo:
    """Add what is missing. What is there already is left as it is."""
    tables = {TableName.parse(f"demo.{name}"): rows for name, rows in sales.tables().items()}
    with connections.reading() as connection:
        present = [name for name in (*tables, DEALS) if catalog.find(connection, name)]
    is_live = publications.load_live(SLUG) is not None
    if present and not is_live:
        raise Refusal(
            f"{present[0]} exists and may hold your own data, which the demo would publish. "
            f"Move it to the trash with {hints.command('table drop', present[0])}."
        )
    for name, rows in tables.items():
        if name not in present:
            _import(name, rows, by)
    if ORDERS not in present:
        queries.write_sql(_LINK_ORDERS, by=by)
    if DEALS not in present:
        _add_deals(by)
    if not Dashboard.objects.filter(slug=DASHBOARD).exists():
        dashboards.save_dashboard((FILES / "dashboard.md").read_text(), by=by)
    if not is_live:
        workflow.ask_and_approve(PUBLISH, page_source.read(FILES / "report.md"), by=by)
    boards = (each.view for each in views.list_views(DEALS, by=by) if each.view.is_board)
    board = next((settings.CONSOLE_URL + each.get_absolute_url() for each in boards), None)
    names = [str(name) for name in (*tables, DEALS)]
    return Demo(names, SLUG, pages.url_of(SLUG), dashboards.url_of(DASHBOARD), board)


def _add_deals(by: Actor) -> None:
    # The types outlast a table that was dropped.
    dropping = "DROP TYPE IF EXISTS demo.deals_stage; DROP DOMAIN IF EXISTS demo.money_eur;\n"
    with queries.scripting(by, "Add the demo's deals") as runner:
        runner.run(dropping + (FILES / "deals.sql").read_text())
    if not views.list_views(DEALS, by=by):
        layout = views.Layout(hidden=["id", "commission", "signed"])
        views.save_view(DEALS, "Pipeline", "board=stage", layout, True, by=by)
        views.save_view(
            DEALS, "By stage", "group=stage&sort=-amount", views.Layout(hidden=["id"]), True, by=by
        )


def _import(table: TableName, rows: list[sales.Row], by: Actor) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    options = importing.ImportOptions(table=table, key=("id",))
    importing.import_file(io.BytesIO(text.getvalue().encode()), "demo.csv", options, by=by)
