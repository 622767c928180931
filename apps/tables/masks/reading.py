"""Reading app tables as someone who may not see every column."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.conf import settings
from psycopg import sql

from apps.core.actors import Actor, StaffRole
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Role
from apps.tables import catalog, connections, limits, links, masks, screening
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
    if by.is_limited:
        return True
    if by.is_token or masks.clearance(by) is not Label.CONFIDENTIAL:
        return not masks.sees_everything(by)
    return bool(mask_of(by))


def mask_of(by: Actor) -> Mask:
    if masks.sees_everything(by):
        return Mask(is_limited=by.is_limited)
    screening.screen()
    with connections.reading() as connection:
        return Mask.load(connection, by)


@contextmanager
def session(names: Collection[str], *, by: Actor, seconds: float | None) -> Iterator[Connection]:
    """A transaction with no right to closed columns, or other apps. `names` are what it reads."""
    if settings.SURFACE is not Account.AGENT:
        login = role = Role.VIEWER
    elif by.has(StaffRole.MEMBER):
        login, role = Role.MASKED_AGENT, Role.MASKED
    else:  # Before PostgreSQL 16, SQL can make a read-only transaction writable.
        login = role = Role.AGENT_VIEWER
    with (
        connections.connected(login, role, seconds=seconds, apps=by.apps) as connection,
        limits.refusing(by),
        screening.transaction(connection, names),
    ):
        yield connection


@contextmanager
def table(
    name: TableName,
    *,
    by: Actor,
    seconds: float | None = connections.READ_SECONDS,
    with_links: bool = False,
) -> Iterator[tuple[Connection, Table]]:
    """A read-only transaction, and the table as `by` sees it. Its rows are in `Table.source`."""
    by.require_app(name.app)
    if masks.clearance(by).is_above(Label.INTERNAL) and not by.is_limited:
        held = [] if masks.sees_everything(by) else screening.screen([name.name]).held
        with connections.reading(seconds=seconds) as connection:
            found, mask = catalog.table(connection, name), Mask.load(connection, by)
            if found.oid not in mask.columns and not (mask and found.kind == "view"):
                unscreened = {oid for each in held for oid in each.table.oids}
                yield (
                    connection,
                    linked(connection, found, unscreened, by=by) if with_links else found,
                )
                return
    with session([name.name], by=by, seconds=seconds) as connection:
        masked = through_masks(connection, catalog.table(connection, name, by=by), by=by)
        masked = linked(connection, masked, by=by) if with_links else masked
        connection.execute("SET TRANSACTION READ ONLY")
        yield connection, masked


def look_up(name: TableName, *, by: Actor) -> Table:
    with table(name, by=by) as (_, found):
        return found


def is_open(table: Table) -> bool:
    """Whether every role that reads its app may read all of it."""
    return all(column.label in (Label.PUBLIC, Label.INTERNAL) for column in table.columns)


def linked(
    connection: Connection, table: Table, unscreened: Collection[int] = (), *, by: Actor
) -> Table:
    """The table, as this connection reads it, with its links."""

    def readable(target: Table) -> Table | None:
        if table.mask_view and not is_open(target):
            return through_masks(connection, target, by=by)
        return None if target.oid in unscreened else target

    if not any(key.source == table.name for key in table.foreign_keys):
        return table
    return links.attach(connection, table, Mask.load(connection, by), readable)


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
