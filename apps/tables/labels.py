"""Changing columns' labels. PostgreSQL changes the reporter's grants in the same transaction."""

from datetime import datetime

from django.db import connections, transaction

from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Database
from apps.tables import catalog, rises, screening, sessions
from apps.tables.catalog import Label, Table
from apps.tables.names import ColumnName

__all__ = [
    "CHOICES",
    "Label",
    "current",
    "highest_since",
    "look_up",
    "parse",
    "raise_in",
    "raise_to",
    "set_to",
]

#: What a person can choose.
CHOICES = tuple(label for label in Label if label is not Label.UNLABELLED)


def parse(text: str) -> Label:
    if text.strip().lower() not in CHOICES:
        raise Refusal(f"{text!r} is not a label. Choose {', '.join(CHOICES)}.")
    return Label(text.strip().lower())


def current(column: ColumnName) -> Label:
    return look_up(column)[1]


def raise_to(column: ColumnName, label: Label, *, by: Actor) -> None:
    """Anyone who may change tables may do this. A label that is higher already stays."""
    table, _ = look_up(column)
    with sessions.changing(by, f"Label {column} {label}") as change:
        raise_in(change.connection, table.oid, column.name, label)
    rises.announce()


def raise_in(connection: Connection, table_oid: int, column: str, label: Label) -> None:
    connection.execute(
        "SELECT bulkhead.raise_label(%s::oid, %s, %s)", [table_oid, column, label.value]
    )


def highest_since(
    connection: Connection, column: ColumnName, moment: datetime, identity: int | None = None
) -> Label:
    """The highest label that a column has had since then, under any name, even if it is gone."""
    query = "SELECT bulkhead.remembered_label(%s, format('%%I.%%I.%%I', VARIADIC %s::text[]), %s)"
    parts = [column.table.app, column.table.name, column.name]
    (label,) = next(connection.execute(query, [identity, parts, moment]))
    return Label(label or Label.PUBLIC)


def set_to(column: ColumnName, label: Label, *, by: Actor) -> None:
    """An admin's decision, in either direction. It commits with the Console's own transaction."""
    by.require(StaffRole.ADMIN, "lower a label")
    table, _ = look_up(column)
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        arguments = (table.oid, column.name, label.value, by.name)
        cursor.execute("SELECT bulkhead.set_label(%s, %s, %s, %s)", arguments)
    transaction.on_commit(rises.announce, using=Database.CONSOLE.alias)


def look_up(column: ColumnName) -> tuple[Table, Label]:
    """After screening, so that a person who then decides has the last word."""
    screening.screen([str(column.table)])
    with sessions.reading() as connection:
        table = catalog.table(connection, column.table)
    label = table.column(column.name).label
    if label is None:
        raise Refusal(f"{table.name} is a view. Label the columns that it reads instead.")
    return table, label
