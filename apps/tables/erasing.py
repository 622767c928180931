"""Erasing for good what undo and the trash keep."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connections
from django.utils import timezone

from apps.core.actors import Actor, Rank
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database
from apps.tables import catalog, grace, history, sessions, trash
from apps.tables.names import TableName


def erase_change(change_id: int, *, by: Actor) -> None:
    """Erase the rows that a change removed or overwrote, and the tables that it trashed."""
    by.require(Rank.ADMIN, "erase for good")
    with sessions.reading() as connection:
        history.change(connection, change_id)
    _call("erase_change(%s)", change_id)


def erase_trashed(entry_id: int, *, by: Actor) -> None:
    by.require(Rank.ADMIN, "erase for good")
    _call("erase_trash(%s)", entry_id)


def erase_table(name: TableName, *, by: Actor) -> None:
    """Erase all that is kept of a table's past. If the table still exists, its rows stay."""
    by.require(Rank.ADMIN, "erase for good")
    with sessions.reading() as connection:
        trashed = {entry.table for entry in trash.entries(connection)}
        table = catalog.find(connection, name)
    if name not in trashed and not table:
        raise NotFound(f"There is no table {name}, in the trash or out of it.")
    if name not in trashed and table and table.is_partition:
        raise Refusal(f"{name} is a partition. Erase the past of the table that it is part of.")
    _call("erase_table(%s, %s)", name.app, name.name)


def forget_deleted(change_id: int, relation_ids: Sequence[int]) -> dict[str, int]:
    """Erase the copies of the rows that a change deleted from these tables, and count them."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        query = "SELECT * FROM bulkhead.forget_deleted(%s, %s::bigint[])"
        cursor.execute(query, (change_id, list(relation_ids)))
        return dict(cursor.fetchall())


def expire() -> int:
    """Erase the changes that are older than the grace period, and count them. The trash stays."""
    return int(_call("expire(%s)", timezone.now() - grace.period()))


def overdue_trash() -> set[int]:
    """The entries in the trash that may go as soon as a backup holds them."""
    return set(_call("overdue_trash(%s)", timezone.now() - grace.period()))


def expire_trash(entry_ids: Iterable[int]) -> int:
    """Remove these entries, which the caller has found in a backup, and count those that went."""
    return sum(_call("expire_trash(%s)", each) for each in entry_ids)


def _call(function: str, *arguments: Any) -> Any:
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(f"SELECT bulkhead.{function}", arguments)
        return cursor.fetchone()[0]
