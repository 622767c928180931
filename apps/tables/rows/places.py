"""Keeping an edited row in its place, in a table with no key.

Such a table's only order is that in which its rows lie, and PostgreSQL moves a row that it updates.
"""

from django.db import transaction
from django.db.models.expressions import RawSQL

from apps.core.surfaces import Database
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


def forget_rewritten() -> None:
    files = RawSQL("SELECT relfilenode::bigint FROM pg_class", [])
    MovedRows.objects.exclude(file__in=files).delete()
