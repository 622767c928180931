"""Keeping an edited row in its place, in a table with no key.

Such a table's only order is that in which its rows lie, and PostgreSQL moves a row that it updates.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models.expressions import RawSQL
from psycopg import sql

from apps.core.postgres import Connection
from apps.core.surfaces import Database
from apps.tables import connections
from apps.tables.catalog import Table
from apps.tables.connections import platform_rows
from apps.tables.models import MovedRows

MAX_REMEMBERED = 20_000


def origins(table: Table) -> dict[str, str]:
    if table.key or table.kind != "table":
        return {}
    file = RawSQL("pg_relation_filenode(%s::oid)::bigint", [table.oid])
    return MovedRows.objects.filter(file=file).values_list("origins", flat=True).first() or {}


def note_moves(table: Table, moves: dict[str, str]) -> None:
    """`moves` has each row's new place by its old one."""
    [(file,)] = platform_rows("SELECT pg_relation_filenode(%s::oid)::bigint", table.oid)
    if file is None:  # It is partitioned.
        return
    with transaction.atomic(using=Database.CONSOLE.alias):
        known, _ = MovedRows.objects.select_for_update().get_or_create(file=file)
        moved = {new: known.origins.pop(old, old) for old, new in moves.items()}
        known.origins = moved if len(known.origins) > MAX_REMEMBERED else known.origins | moved
        known.save()


@contextmanager
def kept_through_undo(table: Table) -> Iterator[None]:
    """Give the rows that an undo writes the places of the edited rows that it replaces."""
    if not (edited := list(origins(table))):
        yield
        return
    is_edited = sql.SQL("ctid = ANY ({}::tid[])").format(edited)
    with connections.reading() as connection:
        before = _places(connection, table, is_edited)
    moves: dict[str, str] = {}

    def pair(change: connections.OpenChange) -> None:
        left = set(_places(change.connection, table, is_edited))
        gone = [place for place in before if place not in left]
        written = _places(change.connection, table, sql.SQL("age(xmin) <= 0"))
        moves.update(zip(gone, written, strict=False))

    with connections.inspecting(pair):
        yield
    note_moves(table, moves)


def _places(connection: Connection, table: Table, where: sql.Composable) -> list[str]:
    query = sql.SQL("SELECT ctid::text FROM {} t WHERE {} ORDER BY t.ctid")
    return [place for (place,) in connection.execute(query.format(table.name.sql, where))]


def forget_rewritten() -> None:
    files = RawSQL("SELECT relfilenode::bigint FROM pg_class", [])
    MovedRows.objects.exclude(file__in=files).delete()
