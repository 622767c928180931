"""What the pages of one table share."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import mark_safe

from apps.console.pages import page, rights
from apps.tables import catalog, connections, screening
from apps.tables.catalog import Table
from apps.tables.names import TableName
from apps.tables.views import links


def look_up(name: TableName) -> Table:
    """The table as it is declared. `masks.reading` has it as a reader sees its rows."""
    screening.screen()
    with connections.reading() as connection:
        return catalog.table(connection, name)


def table_page(
    request: HttpRequest, template: str, table: Table, context: dict[str, Any], title: str = ""
) -> HttpResponse:
    """A page of the table itself or, with a `title`, one below it."""
    trail = [("Tables", reverse("tables:index"))]
    if title:
        trail.append((str(table.name), links.to_rows(table.name)))
    context = context | rights(request) | {"table": table}
    context["may_edit"] = context["is_member"] and table.kind == "table"
    return page(request, template, title or str(table.name), context, trail=trail)


def announce(request: HttpRequest, summary: str, change: int) -> None:
    """Say what was done, with a button that takes it back."""
    context = {"summary": summary, "change": change}
    messages.success(request, mark_safe(render_to_string("tables/done.html", context, request)))
