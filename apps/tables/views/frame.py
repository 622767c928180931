"""What the pages of tables share: their frame, their addresses, and links along foreign keys."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import mark_safe

from apps.console.pages import page, rights
from apps.core.errors import Refusal
from apps.tables.catalog import ForeignKey, Table
from apps.tables.names import TableName
from apps.tables.rows.grid import TableRow
from apps.tables.rows.selection import FilterTest, format_address


class TableNameConverter:
    regex = "[^/]+"

    def to_python(self, value: str) -> TableName:
        try:
            return TableName.parse(unquote(value))
        except Refusal as refusal:
            raise ValueError(value) from refusal

    def to_url(self, value: TableName | str) -> str:
        # Quoted once more than Django does, so that a slash in a name stays in its segment.
        return quote(str(value), safe="")


def table_page(
    request: HttpRequest, template: str, table: Table, context: dict[str, Any], title: str = ""
) -> HttpResponse:
    """A page of the table itself or, with a `title`, one below it."""
    trail = [("Tables", reverse("tables:index"))]
    if title:
        trail.append((str(table.name), to_rows(table.name)))
    context = context | rights(request) | {"table": table}
    context["may_edit"] = context["is_member"] and table.kind == "table"
    return page(request, template, title or str(table.name), context, trail=trail)


def announce(request: HttpRequest, summary: str, change: int | None) -> None:
    """Say what was done, with a button that takes it back."""
    if change is None:
        messages.info(request, summary)
        return
    context = {"summary": summary, "change": change}
    messages.success(request, mark_safe(render_to_string("tables/done.html", context, request)))


def number(query: Mapping[str, Any], name: str) -> int | None:
    """A page's number, an offset or an id. Anything else counts as not given."""
    text = query.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 12 else None


def to_rows(name: TableName | str, query: Mapping[str, str] | None = None) -> str:
    return reverse("tables:rows", args=[name], query=query)


def to_row(name: TableName, address: str) -> str:
    return reverse("tables:row", args=[name], query={"key": address})


def to_history(name: TableName, address: str) -> str:
    return reverse("tables:row_history", args=[name], query={"key": address})


def referred_to(row: TableRow) -> dict[str, str]:
    """By column, the link to the row that its value refers to."""
    links: dict[str, str] = {}
    for key in row.table.foreign_keys:
        values = key.source == row.table.name and _whole(row, key.columns, key.target_columns)
        if values:
            links |= dict.fromkeys(key.columns, to_row(key.target, format_address(values)))
    return links


def referring(row: TableRow) -> Iterator[tuple[ForeignKey, str]]:
    """The keys by which rows of any table can refer to this one, each with the query for those."""
    for key in row.table.foreign_keys:
        values = key.target == row.table.name and _whole(row, key.target_columns, key.columns)
        if values:
            yield (
                key,
                urlencode({FilterTest.IS.parameter(name): text for name, text in values.items()}),
            )


def _whole(row: TableRow, own: list[str], others: list[str]) -> dict[str, str] | None:
    if any(not row.texts[name] or row.is_cut(name) for name in own):
        return None
    return {other: row.texts[name] or "" for name, other in zip(own, others, strict=True)}
