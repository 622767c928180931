"""Changing rows by hand. Each function makes one change that can be undone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.tables import connections, history
from apps.tables.browsing import addresses, grid, values
from apps.tables.catalog import Table
from apps.tables.masks import Mask
from apps.tables.masks.reading import through_masks

MAX_SECONDS = 300

#: By column, what was typed. None is NULL.
Texts = Mapping[str, str | None]


@dataclass(frozen=True)
class Edited:
    change: int
    #: What it did, cascades and the work of triggers included.
    summary: str


def add(table: Table, texts: Texts, *, by: Actor) -> Edited:
    """Columns that are not given get their defaults."""
    given = sql.SQL("({}) VALUES ({})" if texts else "DEFAULT VALUES").format(*_pairs(table, texts))
    statement = sql.SQL("INSERT INTO {} {}").format(table.name.sql, given)
    return _run(table, lambda _: statement, f"Add a row to {table.name}", by)


def update(table: Table, address: str, texts: Texts, *, seen: Texts, by: Actor) -> Edited:
    """Set some of a row's columns, unless one of them no longer has the value that was `seen`."""
    _require_editable(table)
    with connections.changing(by, f"Edit a row of {table.name}", seconds=MAX_SECONDS) as change:
        table = _as_seen(change, table, by)
        now = grid.row(change.connection, table, address, lock=not table.mask_view).texts
        for name in texts:
            if (now[name] or "").splitlines() != (seen[name] or "").splitlines():
                raise Refusal(
                    f"{name} was changed to {(now[name] or '')[:200]!r} while you had this row "
                    "open, so nothing was saved. Open the row again."
                )
        change.connection.execute(_update(table, texts, addresses.condition(table, [address])))
        return described(change)


def update_all(table: Table, where: sql.Composable, texts: Texts, *, by: Actor) -> Edited:
    summary = f"Set {', '.join(texts)} in rows of {table.name}"
    return _run(table, lambda seen: _update(seen, texts, where), summary, by)


def delete_all(table: Table, where: sql.Composable, *, by: Actor) -> Edited:
    def statement(seen: Table) -> sql.Composed:
        return sql.SQL("DELETE FROM {} t WHERE {}").format(table.name.sql, _rows(seen, where))

    return _run(table, statement, f"Delete rows of {table.name}", by)


def _update(table: Table, texts: Texts, where: sql.Composable) -> sql.Composed:
    if masked := [name for name in texts if table.column(name).is_masked]:
        raise Refusal(f"{masked[0]} is restricted, so only an admin can change it here.")
    statement = sql.SQL("UPDATE {} t SET ({}) = ROW({}) WHERE {}")
    return statement.format(table.name.sql, *_pairs(table, texts), _rows(table, where))


def _rows(table: Table, where: sql.Composable) -> sql.Composable:
    """A search or an address means what it meant on the screen, which showed placeholders."""
    if not table.mask_view:
        return where
    rows = sql.SQL("(t.tableoid, t.ctid) IN (SELECT t.tableoid, t.ctid FROM {} t WHERE {})")
    return rows.format(table.source, where)


def _as_seen(change: connections.OpenChange, table: Table, by: Actor) -> Table:
    if not Mask.load(change.connection, by).columns.get(table.oid):
        return table.model_copy(update={"mask_view": None})
    # Rows are then found by where they lie, so they must stay there.
    lock = sql.SQL("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE").format(table.name.sql)
    change.connection.execute(lock)
    return through_masks(change.connection, table, by=by)


def _pairs(table: Table, texts: Texts) -> tuple[sql.Composed, sql.Composed]:
    literals = (values.literal(table.column(name), text) for name, text in texts.items())
    return sql.SQL(", ").join(map(sql.Identifier, texts)), sql.SQL(", ").join(literals)


def _run(
    table: Table, statement: Callable[[Table], sql.Composed], summary: str, by: Actor
) -> Edited:
    _require_editable(table)
    with connections.changing(by, summary, seconds=MAX_SECONDS) as change:
        change.connection.execute(statement(_as_seen(change, table, by)))
        return described(change)


def described(change: connections.OpenChange) -> Edited:
    effects = history.change(change.connection, change.id).effects
    if not effects:
        raise Refusal("No row was changed. The rows may have been changed or deleted since.")
    summary = "; ".join(map(str, effects))
    return Edited(change.id, f"{summary[0].upper()}{summary[1:]}.")


def _require_editable(table: Table) -> None:
    if table.kind != "table":
        raise Refusal(f"{table.name} is a {table.kind}. Edit the tables that it reads.")
