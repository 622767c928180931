"""The addresses of tables and rows in the Console, and the links along foreign keys."""

from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from django.urls import reverse

from apps.core.errors import Refusal
from apps.tables.browsing import addresses
from apps.tables.browsing.grid import Row
from apps.tables.browsing.selection import Test, parameter
from apps.tables.catalog import Table
from apps.tables.names import TableName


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


def to_rows(name: TableName | str, query: Mapping[str, str] | None = None) -> str:
    return reverse("tables:rows", args=[name], query=query)


def to_row(name: TableName, address: str) -> str:
    return reverse("tables:row", args=[name], query={"key": address})


def to_history(name: TableName, address: str) -> str:
    return reverse("tables:row_history", args=[name], query={"key": address})


def referred_to(table: Table, row: Row) -> dict[str, str]:
    """By column, the link to the row that its value refers to."""
    links: dict[str, str] = {}
    for key in table.foreign_keys:
        if key.source == table.name and (values := _whole(row, key.columns, key.target_columns)):
            links |= dict.fromkeys(key.columns, to_row(key.target, addresses.spell(values)))
    return links


def referring(table: Table, row: Row) -> Iterator[tuple[str, str]]:
    """Titles and links for the rows of any table that refer to this one."""
    for key in table.foreign_keys:
        if key.target == table.name and (values := _whole(row, key.target_columns, key.columns)):
            filters = {parameter(Test.IS, name): text for name, text in values.items()}
            yield f"{key.source}, by {', '.join(key.columns)}", to_rows(key.source, filters)


def _whole(row: Row, own: list[str], others: list[str]) -> dict[str, str] | None:
    if any(not row.texts[name] or row.is_cut(name) for name in own):
        return None
    return {other: row.texts[name] or "" for name, other in zip(own, others, strict=True)}
