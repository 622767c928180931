"""Holding a sync to the API, table and columns that an admin approved.

A name can come to stand for something else. The sync would then overwrite another table, or put
a closed column's values where they are open. So it stops until an admin has saved it again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic import BaseModel

from apps.connectors import actions, syncs
from apps.connectors.models import Sync, SyncRun
from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import NotFound, Refusal
from apps.core.postgres import Connection
from apps.system.api.connectors import Connector
from apps.system.api.protocol import Surface
from apps.tables import catalog, connections
from apps.tables.ancestry import Identities
from apps.tables.catalog import Table
from apps.tables.names import TableName


class Stopped(Refusal):
    """A sync cannot run as it was approved. The message quotes no value."""


class SyncBinding(BaseModel, frozen=True, defer_build=True):
    url: str
    secret: str | None
    #: The agent asked for the sync, at a time when it could call the connector itself.
    rests_on_agent: bool
    #: `Table.id`, or None until the first run has made the table.
    table_id: int | None = None
    #: `Column.identity` by name, of every column that the table has had since the approval.
    columns: dict[str, int] = {}

    @classmethod
    def of(cls, sync: Sync) -> Self:
        return cls.model_validate(sync.binding)

    @classmethod
    def to(cls, connector: Connector, table: Table | None, *, for_agent: bool) -> Self:
        rests_on_agent = for_agent and Surface.AGENT in connector.surfaces
        bound = cls(url=connector.url, secret=connector.secret, rests_on_agent=rests_on_agent)
        return bound.including(table) if table else bound

    def including(self, table: Table) -> Self:
        columns = self.columns | _identities(table)
        return self.model_copy(update={"table_id": table.id, "columns": columns})

    def is_of(self, table: Table) -> bool:
        """A table that `table import --replace` made has the old one's columns, and labels."""
        shared = set(self.columns.values()) & set(_identities(table).values())
        return table.id == self.table_id or bool(shared)

    def replaced_in(self, table: Table) -> list[str]:
        now = _identities(table)
        return [name for name, was in self.columns.items() if now.get(name, was) != was]

    def gone_from(self, table: Table) -> list[str]:
        return sorted(self.columns.keys() - _identities(table).keys())


@dataclass(frozen=True)
class SyncStatus:
    sync: Sync
    #: Why it cannot run, if that is so.
    problems: list[str]
    #: Empty while it is paused.
    next_runs: list[datetime]
    last_run: SyncRun | None


@action("see a sync")
def get_sync(sync_id: int, *, by: Actor) -> SyncStatus:
    return _status(syncs.find(sync_id), by)


@action("list syncs")
def list_syncs(*, by: Actor) -> list[SyncStatus]:
    return [_status(sync, by) for sync in Sync.objects.all()]


def _status(sync: Sync, by: Actor) -> SyncStatus:
    last = next(iter(syncs.list_sync_runs(sync.pk, 1, by=by)), None)
    return SyncStatus(sync, follow(sync, by=by), syncs.next_runs(sync), last)


def follow(sync: Sync, *, by: Actor) -> list[str]:
    """Bring the name of its table up to date, and say why the sync cannot run if that is so."""
    binding = SyncBinding.of(sync)
    with connections.reading() as connection:
        problems = list(_table_problems(connection, sync, binding))
    return [*_connector_problems(sync.connector, binding, by), *problems]


def require(sync: Sync, *, by: Actor) -> None:
    if problems := follow(sync, by=by):
        raise Stopped(" ".join(problems))


def require_written(sync: Sync, table: Table, *, is_new: bool) -> None:
    """For a run that is about to commit: its fetch took time, and it may have added columns."""
    binding = SyncBinding.of(sync)
    if not (is_new if binding.table_id is None else binding.is_of(table) and not is_new):
        raise Stopped(f"{table.name} was made, renamed or dropped during the run.")
    if replaced := binding.replaced_in(table):
        raise Stopped(
            f"This would bring back {', '.join(replaced)}, which {table.name} has had renamed or "
            "dropped. An admin can have the sync rename or leave out that field, or save the "
            "sync again to let it come back."
        )


def needs_console(connector: str) -> str:
    return (
        f"A sync runs in the Console, for which {connector} is not approved. An admin can "
        "change the connector, and approve it for that surface."
    )


def _connector_problems(name: str, binding: SyncBinding, by: Actor) -> Iterator[str]:
    try:
        connector = actions.get_connector(name, by=by)
    except NotFound:
        yield f"The connector {name} has been removed. Add it again, or remove the sync."
        return
    except Refusal as refusal:
        yield str(refusal)
        return
    if (connector.url, connector.secret) != (binding.url, binding.secret):
        yield _until_saved(f"{name} has another address or secret than when the sync was saved")
    if binding.rests_on_agent and Surface.AGENT not in connector.surfaces:
        yield _until_saved(f"The agent asked for this sync, and may no longer use {name}")
    if Surface.CONSOLE not in connector.surfaces:
        yield needs_console(name)


def _table_problems(connection: Connection, sync: Sync, binding: SyncBinding) -> Iterator[str]:
    known = Identities.load(connection).by_id.get(binding.table_id or 0)
    if known:
        sync.table = known.name
    table = catalog.find(connection, TableName.parse(sync.table))
    if table is None:
        if binding.table_id is not None:
            fate = "is in the trash" if known else "is gone"
            yield f"{sync.table} {fate}. Restore it, or save the sync again to start a new table."
    elif not binding.is_of(table):
        yield _until_saved(f"{sync.table} is another table than the sync was saved for")
    elif replaced := binding.replaced_in(table):
        columns = ", ".join(replaced)
        yield _until_saved(f"In {sync.table}, another column has taken the place of {columns}")


def _until_saved(problem: str) -> str:
    return f"{problem}. If that is as it should be, an admin can save the sync again."


def _identities(table: Table) -> dict[str, int]:
    return {column.name: column.identity for column in table.columns if column.identity}
