"""Erasing for good what undo and the trash keep."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from django.utils import timezone

from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.tables import catalog, connections, history, trash
from apps.tables.names import TableName

#: Of a table's whole copies, these latest ones and the first of each day are always kept.
LATEST_REBUILDS = 3
#: So is any other that is within both of these, counting from the newest.
REBUILD_BYTES, REBUILDS_IN_TRASH = 256 * 2**20, 24


class WholeCopy(NamedTuple):
    series: str
    change: int
    at: datetime
    bytes: Decimal
    trash_id: int | None
    table_id: int | None


@action("erase for good", role=StaffRole.ADMIN, agent=False)
def erase_change(change_id: int, *, by: Actor, confirm: Confirm) -> None:
    """Erase the rows that a change removed or overwrote, and the tables that it trashed."""
    outcome = history.show_change(change_id, by=by).outcome
    what = f"change {change_id} ({outcome})" if outcome else f"change {change_id}"
    confirm(f"Erase what is kept of {what}, so that it can never be undone?")
    _call("erase_change(%s)", change_id)


@action("erase for good", role=StaffRole.ADMIN, agent=False)
def erase_trashed(entry_id: int, *, by: Actor, confirm: Confirm) -> TableName:
    name = trash.entry(entry_id, by=by).table
    confirm(f"Erase {name} as it is in the trash, with its past, for good?", entry_id)
    _call("erase_trash(%s)", entry_id)
    return name


@action("erase for good", role=StaffRole.ADMIN, agent=False)
def erase_table(name: TableName, *, by: Actor, confirm: Confirm) -> None:
    """Erase all that is kept of a table's past. If the table still exists, its rows stay."""
    with connections.reading() as connection:
        trashed = {entry.table for entry in trash.entries(connection)}
        table = catalog.find(connection, name)
    if name not in trashed and not table:
        raise NotFound(f"There is no table {name}, in the trash or out of it.")
    if name not in trashed and table and table.is_partition:
        raise Refusal(f"{name} is a partition. Erase the past of the table that it is part of.")
    confirm(f"Erase all that is kept of {name}'s past, for good?")
    _call("erase_table(%s, %s)", name.app, name.name)


def forget_deleted(change_id: int, relation_ids: Sequence[int]) -> dict[str, int]:
    """Erase the copies of the rows that a change deleted from these tables, and count them."""
    query = "SELECT * FROM bulkhead.forget_deleted(%s, %s::bigint[])"
    return dict(connections.platform_rows(query, change_id, list(relation_ids)))


def expire() -> int:
    """Erase the changes that are older than the grace period, and count them. The trash stays."""
    return int(_call("expire(%s)", timezone.now() - connections.undo_period()))


def thin_out_rebuilds() -> int:
    """Erase most copies of a table that is rebuilt often, and count those that went."""
    query = "SELECT * FROM bulkhead.whole_copies() ORDER BY series, change DESC"
    copies = [WholeCopy(*row) for row in connections.platform_rows(query)]
    return sum(
        _call("thin_out(%s, %s, %s)", each.change, each.trash_id, each.table_id)
        for _, series in groupby(copies, attrgetter("series"))
        for each in _surplus(list(series))
    )


def _surplus(newest_first: list[WholeCopy]) -> Iterator[WholeCopy]:
    first_of_day = {timezone.localdate(each.at): each for each in newest_first}.values()
    size = Decimal()
    for count, each in enumerate(newest_first, 1):
        size += each.bytes
        is_beyond = size > REBUILD_BYTES or (each.trash_id and count > REBUILDS_IN_TRASH)
        if is_beyond and count > LATEST_REBUILDS and each not in first_of_day:
            yield each


def overdue_trash() -> set[int]:
    """The entries in the trash that may go as soon as a backup holds them."""
    return set(_call("overdue_trash(%s)", timezone.now() - connections.undo_period()))


def expire_trash(entry_ids: Iterable[int]) -> int:
    """Remove these entries, which the caller has found in a backup, and count those that went."""
    return sum(_call("expire_trash(%s)", each) for each in entry_ids)


def _call(function: str, *arguments: Any) -> Any:
    return connections.platform_rows(f"SELECT bulkhead.{function}", *arguments)[0][0]
