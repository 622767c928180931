"""The tool that tells the agent which tables there are."""

from typing import Annotated

from pydantic import BaseModel, Field

from apps.agent.tools.base import Outcome
from apps.analytics import engines, inventory
from apps.core.text import counted
from apps.tables import catalog, screening, sessions
from apps.tables.names import TableName, parse_app


class TableFacts(BaseModel):
    table: str
    kind: str
    estimated_rows: int | None
    #: Each is "name type", then its label.
    columns: list[str]
    key: list[str] = []
    references: list[str] = []


class Tables(Outcome):
    tables: list[TableFacts]


def describe(
    name: Annotated[str, Field(description="An app, APP.NAME or analytics. Default: all.")] = "",
) -> Tables:
    """List the internal tables and views, with their columns' types and labels. Start here."""
    if name == "analytics":
        return _event_tables()
    screening.screen()
    with sessions.reading() as connection:
        if "." in name:
            found = [catalog.table(connection, TableName.parse(name))]
        else:
            app = name and parse_app(name)
            everything = catalog.tables(connection)
            found = [t for t in everything if app in ("", t.name.app) and not t.is_partition]
    return Tables(summary=f"{counted(len(found), 'table')}.", tables=[_facts(t) for t in found])


def _event_tables() -> Tables:
    found = [
        TableFacts(
            table=table.name,
            kind="events",
            estimated_rows=table.rows,
            columns=[f"{c.name} {c.type}, {c.label}" for c in table.columns],
        )
        for table in inventory.listing()
    ]
    summary = f"{counted(len(found), 'event table')}, in the SQL of {engines.current().name}."
    return Tables(summary=summary, tables=found)


def _facts(table: catalog.Table) -> TableFacts:
    return TableFacts(
        table=str(table.name),
        kind=table.kind,
        estimated_rows=table.estimated_rows,
        columns=[f"{c.name} {c.type}" + (f", {c.label}" if c.label else "") for c in table.columns],
        key=table.key,
        references=[
            f"({', '.join(key.columns)}) → {key.target} ({', '.join(key.target_columns)})"
            for key in table.foreign_keys
            if key.source == table.name
        ],
    )
