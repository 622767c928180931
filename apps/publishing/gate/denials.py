"""Which columns are closed to reports, and which of them made PostgreSQL refuse one."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from apps.core import hints
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.tables import catalog, connections, masks, screening
from apps.tables.catalog import Column, Label, Table
from apps.tables.names import ColumnName
from apps.tables.sql_text import AppCode, QueryReferences

SECRET = (Label.CONFIDENTIAL, Label.RESTRICTED)
CLOSED = (Label.UNLABELLED, *SECRET)


@dataclass(frozen=True)
class SchemaSnapshot:
    version: int
    tables: list[Table]
    code: AppCode
    #: Whom reports are run for, who may be limited to some apps. `tables` then has only those.
    reader: Actor = masks.ANY_VIEWER

    @classmethod
    def take(cls, apps: Collection[str] | None = None) -> Self:
        reader = Actor(
            "This page", StaffRole.VIEWER, apps=None if apps is None else frozenset(apps)
        )
        screening.screen()
        with connections.reading() as connection:
            # First, so that a change from here on makes the page count as out of date.
            version = catalog.version(connection)
            tables = catalog.tables(connection, by=reader)
            return cls(version, tables, AppCode.load_named(connection), reader)

    def references(self, query: str) -> QueryReferences:
        return self.code.references(query)


# PostgreSQL says only "permission denied for table". This works out the column.

MAX_LISTED = 12

_DENIED = re.compile(r"permission denied for (?:table|materialized view) (.+)", re.S)


class Denied(Refusal):
    """The report reaches for a column that no report may read."""

    code = "closed_column"


class Unlabelled(Denied):
    """The report needs columns that may hold a copy, and that no person has judged since."""

    code = "unlabelled"

    def __init__(self, reasons: Mapping[ColumnName, str]) -> None:
        """`reasons` has, for each column, why screening closed it, if it did."""
        self.columns = sorted(reasons)
        them = "it" if len(self.columns) == 1 else "them"
        told = [f"{name}: {reasons[name]}" for name in self.columns if reasons[name]]
        super().__init__(
            "\n".join(
                [
                    f"SQL wrote {listed(self.columns)}, which may hold a copy of closed data, so "
                    f"no report reads {them} until an admin has labelled {them}, in the page's "
                    f"review or with {hints.command('table label', self.columns[0], 'LEVEL')}.",
                    *told[:MAX_LISTED],
                ]
            )
        )


def denied_table(message: str) -> str | None:
    """The name, without its app, of the table that PostgreSQL's error is about."""
    match = _DENIED.fullmatch(message)
    return match[1] if match else None


def explain(message: str, references: QueryReferences, snapshot: SchemaSnapshot) -> Refusal:
    tables = [table for table in snapshot.tables if table.name.name == denied_table(message)]
    denied = [table for table in tables if references.mentions(table)] or tables
    reached = [
        (table, column) for table in denied for column in _closed(table, references, sure=True)
    ]
    if secret := [(table, column) for table, column in reached if column.label in SECRET]:
        unnamed = any(column.name not in references.names for _, column in secret)
        return _secret(secret, "Name only the columns that it needs" if unnamed else None)
    if reached:
        # PostgreSQL stops at the first table, and the reviewer should meet them all at once.
        others = [table for table in snapshot.tables if references.mentions(table)]
        reached += [(table, column) for table in others for column in _closed(table, references)]
        return Unlabelled(
            {
                ColumnName(table.name, each.name): each.label_reason
                for table, each in reached
                if each.label not in SECRET
            }
        )
    return Denied(
        f"PostgreSQL refused this report: {message}. "
        "A report reads only the public and internal columns of app tables."
    )


def statistics(references: QueryReferences, snapshot: SchemaSnapshot) -> Refusal:
    """pg_stats leaves out closed columns in silence, where the author should be told."""
    tables = [
        table for table in snapshot.tables if table.name.name in references.names
    ] or snapshot.tables
    secret = [(table, each) for table in tables for each in table.columns if each.label in SECRET]
    why = "PostgreSQL's statistics hold samples of columns' values, so no report reads them."
    if named := [pair for pair in secret if pair[1].name in references.names] or secret:
        return Refusal(f"{why} {_secret(named, 'Query the table itself')}")
    return Refusal(f"{why} Query the table itself.")


def _closed(table: Table, references: QueryReferences, *, sure: bool = False) -> list[Column]:
    """`sure` says that PostgreSQL has refused this table, so some column must be the cause."""
    closed = [column for column in table.columns if column.label in CLOSED]
    named = [column for column in closed if column.name in references.names]
    return named or (closed if sure or references.takes_whole_rows(table) else [])


def _secret(found: list[tuple[Table, Column]], way_out: str | None) -> Refusal:
    names = listed([ColumnName(table.name, column.name) for table, column in found])
    label = " or ".join(sorted({str(column.label) for _, column in found}))
    if len(found) == 1:
        return Denied(
            f"{names} is {label}, so this report can't read it. "
            f"{way_out or 'Leave the column out'}, or ask an admin to lower its label."
        )
    return Denied(
        f"{names} are {label}, so this report can't read them. "
        f"{way_out or 'Leave the columns out'}, or ask an admin to lower their labels."
    )


def listed(columns: list[ColumnName], most: int = MAX_LISTED) -> str:
    names = [str(column) for column in columns[:most]]
    names += [f"{len(columns) - most} more"] if len(columns) > most else []
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
