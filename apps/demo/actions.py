"""Filling an installation with sample tables and a report, in the way that a user would."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from apps.console.approvals import workflow
from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.demo import sales
from apps.publishing import page_source, publications
from apps.publishing.page_requests import PUBLISH
from apps.site import pages
from apps.tables import catalog, connections, importing
from apps.tables.names import TableName

SLUG = "demo-sales"


@dataclass(frozen=True)
class Demo:
    tables: list[str]
    slug: str
    url: str


@action("install the demo", role=StaffRole.ADMIN, agent=False)
def install_demo(*, by: Actor) -> Demo:
    """Add what is missing. What is there already is left as it is."""
    tables = {TableName.parse(f"demo.{name}"): rows for name, rows in sales.tables().items()}
    with connections.reading() as connection:
        present = [name for name in tables if catalog.find(connection, name)]
    is_live = publications.load_live(SLUG) is not None
    if present and not is_live:
        raise Refusal(
            f"{present[0]} exists and may hold your own data, which the demo would publish. "
            f"Move it to the trash with {hints.command('table drop', present[0])}."
        )
    for name, rows in tables.items():
        if name not in present:
            _import(name, rows, by)
    if not is_live:
        report = page_source.read(Path(__file__).with_name("report.md"))
        workflow.ask_and_approve(PUBLISH, report, by=by)
    return Demo([str(name) for name in tables], SLUG, pages.url_of(SLUG))


def _import(table: TableName, rows: list[sales.Row], by: Actor) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    options = importing.ImportOptions(table=table, key=("id",))
    importing.import_file(io.BytesIO(text.getvalue().encode()), "demo.csv", options, by=by)
