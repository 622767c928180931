"""Reading app tables as someone who may not see every column."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.conf import settings
from psycopg import sql

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Role
from apps.tables import catalog, connections, masks, screening
from apps.tables.catalog import Column, Label, Table
from apps.tables.masks import Mask
from apps.tables.masks.views import MaskViews
from apps.tables.names import TableName

_TYPES = """
    SELECT attname::text, atttypid = 'text'::regtype FROM pg_attribute WHERE attrelid = %s::regclass
"""
_AS_TEXT = dict.fromkeys(("type", "bare_type", "base_type", "stored_type"), "text")


def is_needed(by: Actor) -> bool:
    """Whether `by` needs the masked role. A member does only while a column is restricted."""
    if masks.clearance(by) is not Label.CONFIDENTIAL:
        return not masks.sees_everything(by)
    return bool(mask_of(by))


def mask_of(by: Actor) -> Mask:
    if masks.sees_everything(by):
        return Mask()
    screening.screen()
    with connections.reading() as connection:
        return Mask.load(connection, by)


@contextmanager
def session(names: Collection[str], *, seconds: float | None) -> Iterator[Connection]:
    """A transaction as a role with no right to closed columns. `names` are of what it will read."""
    is_agent = settings.SURFACE is Account.AGENT
    login, role = (Role.MASKED_AGENT, Role.MASKED) if is_agent else (Role.VIEWER, Role.VIEWER)
    with (
        connections.connected(login, role, seconds=seconds) as connection,
        screening.transaction(connection, names),
    ):
        yield connection


@contextmanager
def table(
    name: TableName, *, by: Actor, seconds: float | None = connections.READ_SECONDS
) -> Iterator[tuple[Connection, Table]]:
    """A read-only transaction, and the table as `by` sees it. Its rows are in `Table.source`."""
    if masks.clearance(by).is_above(Label.INTERNAL):
        if not masks.sees_everything(by):
            screening.screen([name.name])
        with connections.reading(seconds=seconds) as connection:
            found, mask = catalog.table(connection, name), Mask.load(connection, by)
            if found.oid not in mask.columns and not (mask and found.kind == "view"):
                yield connection, found
                return
    with session([name.name], seconds=seconds) as connection:
        masked = through_masks(connection, catalog.table(connection, name), by=by)
        connection.execute("SET TRANSACTION READ ONLY")
        yield connection, masked


def look_up(name: TableName, *, by: Actor) -> Table:
    with table(name, by=by) as (_, found):
        return found


def through_masks(connection: Connection, table: Table, *, by: Actor) -> Table:
    """The table with its masked columns as text, and a temporary view of its rows."""
    views = MaskViews(connection, by, "browsing")
    with views.explaining():
        views.add([table.name])
    if (view := views.views[table.name]) is None:
        return table
    if table.kind == "view":
        # Which of a view's columns come from masked ones shows only where a type has changed.
        quoted = sql.Identifier("pg_temp", view).as_string(connection)
        is_text = dict(connection.execute(_TYPES, [quoted]).fetchall())
        hidden = {c.name for c in table.columns if is_text[c.name] and c.type != "text"}
    else:
        hidden = set(Mask.load(connection, by).columns.get(table.oid, ()))
    columns = [_masked(c) if c.name in hidden else c for c in table.columns]
    facts = {"columns": columns, "mask_view": view, "masked": views.masked()}
    return table.model_copy(update=facts)


def _masked(column: Column) -> Column:
    return column.model_copy(update=_AS_TEXT | {"category": "S", "members": [], "is_masked": True})
