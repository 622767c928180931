"""Foreign keys as people read them: by the name of the row that they lead to."""

from collections.abc import Callable

from psycopg import sql

from apps.core.postgres import Connection
from apps.tables import catalog, kinds
from apps.tables.catalog import Link, Table
from apps.tables.masks import Mask

_NAMES = ("name", "title", "full_name", "label", "subject")
_PEOPLE = ("first_name", "last_name")


def name_columns(table: Table) -> list[str]:
    """Those that say which row it is. Their labels play no part, so all readers get the same."""
    texts = [
        column.name
        for column in table.columns
        if column.category == "S" and not (kinds.is_file(column) or table.reference(column.name))
    ]
    lower = {name.lower(): name for name in reversed(texts)}
    if named := [lower[name] for name in _NAMES if name in lower]:
        return named[:1]
    if all(name in lower for name in _PEOPLE):
        return [lower[name] for name in _PEOPLE]
    named = [name for name in texts if name.lower().endswith(_NAMES)]
    return (named or [name for name in texts if name not in table.key] or texts)[:1]


def attach(
    connection: Connection, table: Table, mask: Mask, readable: Callable[[Table], Table | None]
) -> Table:
    """The table with its `links`. One whose name or key is masked is left out.

    `readable` gives a target as this connection must read it, or None if it must not.
    """
    links: dict[str, Link] = {}
    targets = {table.name: table}
    for column in (column for column in table.columns if not column.is_masked):
        if not (key := table.reference(column.name)):
            continue
        declared = catalog.table(connection, key.target)
        names = name_columns(declared)
        if names and not mask.hides(declared, [*names, *key.target_columns]):
            if key.target not in targets and (found := readable(declared)):
                targets[key.target] = found
            if target := targets.get(key.target):
                links[column.name] = Link(target=target, key=key.target_columns[0], names=names)
    return table.model_copy(update={"links": links})


def name_of(names: list[str], alias: str) -> sql.Composed:
    """The SQL for a row's name."""
    parts = sql.SQL(", ").join(sql.Identifier(alias, name) for name in names)
    return sql.SQL("nullif(concat_ws(' ', {}), '')").format(parts)


def related(table: Table, column: str) -> sql.Composed:
    """FROM and WHERE for the row `l` that the row `t` links to."""
    link = table.links[column]
    return sql.SQL("FROM {} l WHERE {} = {}").format(
        link.target.source, sql.Identifier("l", link.key), sql.Identifier("t", column)
    )


def looked_up(table: Table, column: str) -> sql.Composed:
    """The SQL for the name of the row that `t` links to."""
    name = name_of(table.links[column].names, "l")
    return sql.SQL("(SELECT {} {})").format(name, related(table, column))
