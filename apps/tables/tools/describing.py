"""The tool that describes tables, in as much detail as fits."""

from collections import defaultdict
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import ToolResult
from apps.analytics import actions, engines
from apps.core.errors import Overloaded
from apps.core.text import counted
from apps.tables import details, queries, screening
from apps.tables.catalog import Table
from apps.tables.names import TableName, parse_app, quote_identifier

#: Of several tables. Some clients cut a result at about 20 KB.
MAX_BYTES = 18_000
_NARROW = "Name an app, a table or a pattern such as crm.order*"


class Tables(ToolResult):
    #: Each column is "name type", then its label.
    tables: list[dict[str, Any]]
    #: Where those would not fit: by app, the tables' names, or else how many there are.
    apps: dict[str, str | int] = {}

    @property
    def fits(self) -> bool:
        return len(self.model_dump_json().encode()) <= MAX_BYTES


@toolkit.reads
def describe(
    name: Annotated[str, Field(description="APP, APP.NAME, a pattern with *, or analytics")] = "",
) -> Tables:
    """List tables: columns, labels, keys, defaults, checks. Start here."""
    by, name = toolkit.actor(), name.strip()
    if name == "analytics":
        return _event_tables()
    if "." in name and "*" not in name:
        return _described([queries.describe_table(TableName.parse(name), by=by)])
    screening.screen()
    tables = [table for table in queries.list_tables(by=by) if not table.is_partition]
    if "*" in name:
        found = [table for table in tables if fnmatchcase(str(table.name).lower(), name.lower())]
    else:
        app = name and parse_app(name)
        found = [table for table in tables if app in ("", table.name.app)]
    if tables and not found:
        return _by_app(tables, "0 tables match. These are the ones that exist.")
    return _described(found)


def _described(tables: list[Table]) -> Tables:
    count, is_one = f"{counted(len(tables), 'table')}.", len(tables) == 1
    plain = Tables(
        summary=f"{count} {_NARROW} for defaults, unique keys, checks, enums and comments.",
        tables=[_plain(table) for table in tables],
    )
    if not (plain.fits or is_one):
        return _by_app(tables, f"{count} {_NARROW} for columns.")
    try:
        more = details.of(tables, by=toolkit.actor())
    except Overloaded as why:
        return Tables(summary=f"{count} {why}", tables=plain.tables)
    pairs = zip(plain.tables, more, strict=True)
    full = Tables(summary=count, tables=[a | b.model_dump(exclude_defaults=True) for a, b in pairs])
    return full if full.fits or is_one else plain


def _plain(table: Table) -> dict[str, Any]:
    return {
        "table": str(table.name),
        "kind": table.kind,
        "estimated_rows": table.estimated_rows,
        "columns": [
            f"{quote_identifier(c.name)} {c.type}" + f", {c.label}" * bool(c.label)
            for c in table.columns
        ],
        "key": table.key,
        "references": details.references(table, by=toolkit.actor()),
    }


def _by_app(tables: list[Table], summary: str) -> Tables:
    names = defaultdict(list)
    for table in tables:
        names[table.name.app].append(quote_identifier(table.name.name))
    named = Tables(summary=summary, tables=[], apps={a: " ".join(n) for a, n in names.items()})
    counts = Tables(summary=summary, tables=[], apps={a: len(n) for a, n in names.items()})
    return named if named.fits else counts


def _event_tables() -> Tables:
    found = [
        {
            "table": table.name,
            "kind": "events",
            "estimated_rows": table.rows,
            "columns": [f"{c.name} {c.type}, {c.label}" for c in table.columns],
            "key": [],
            "references": [],
        }
        for table in actions.list_event_tables(by=toolkit.actor())
    ]
    summary = f"{counted(len(found), 'event table')}, in the SQL of {engines.current().name}."
    return Tables(summary=summary, tables=found)
