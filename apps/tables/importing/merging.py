"""Updating a table in place from a file, by key."""

import psycopg
from psycopg import sql

from apps.core.errors import Refusal
from apps.core.text import counted
from apps.tables import catalog
from apps.tables.catalog import Column, Table
from apps.tables.importing.loading import Counts, Load
from apps.tables.importing.order import Mode
from apps.tables.importing.staging import STAGED, identifiers
from apps.tables.masks import Mask
from apps.tables.names import TableName

MISSING_SHOWN = 5


def merge(load: Load) -> Counts:
    """Columns that the file lacks are left alone, and so are rows unless they are to go."""
    table, key, staged = catalog.table(load.connection, load.order.table), load.key, load.stage()
    staged.require_key(key)
    if not load.order.key:
        load.notes.append(f"Matched the rows by the table's key, {', '.join(key)}.")
    same_key = _same_key(load)
    _require_one_match(load, table, same_key)
    missing = _count_missing(load, table)
    if missing and load.order.delete_missing and not load.dataset.rows:
        raise Refusal(
            f"The file has a header and no rows, so every row of {table.name} would be deleted. "
            "Export it again or, if the table is meant to be empty, replace it (--replace)."
        )
    # Deleting first frees their unique values for the file's rows.
    deleted = 0 if load.deletes_last else delete_missing(load)

    columns = [table.column(name) for name in load.names if name not in key]
    update = sql.SQL("UPDATE {} t SET ({}) = ROW({}) FROM {} s WHERE {} AND ({}) AND ").format(
        table.name.sql,
        identifiers(column.name for column in columns),
        identifiers((column.name for column in columns), "s"),
        STAGED,
        same_key,
        sql.SQL(" OR ").join(map(_differs, columns)),
    )
    changed = staged.run(lambda rows: update + rows) if columns else 0
    is_new = sql.SQL("NOT EXISTS (SELECT FROM {} t WHERE {})").format(table.name.sql, same_key)
    added = staged.insert_into(table.name.sql, is_new)
    # It is needed until the change ends, and the next sheet takes its name.
    kept = f"staged_{table.oid}"
    load.connection.execute(
        sql.SQL("ALTER TABLE {} RENAME TO {}").format(STAGED, sql.Identifier(kept))
    )
    load.staged = sql.Identifier("pg_temp", kept)
    return Counts(added, changed, missing, deleted)


def delete_missing(load: Load) -> int:
    if not (load.order.delete_missing and load.target.mode is Mode.MERGE):
        return 0
    rows = missing_rows(load, catalog.table(load.connection, load.order.table))
    try:
        return load.connection.execute(sql.SQL("DELETE FROM ") + rows).rowcount
    except psycopg.errors.ForeignKeyViolation as error:
        other = TableName(error.diag.schema_name or "", error.diag.table_name or "")
        raise Refusal(
            f"{other} refers to rows that the file lacks, so they cannot be deleted. Mend that "
            "first, or keep them, without --delete-missing."
        ) from None


def missing_rows(load: Load, table: Table) -> sql.Composed:
    """What follows FROM, for the rows `t` of the table whose keys the staged file lacks."""
    rows = sql.SQL("{} t WHERE NOT EXISTS (SELECT FROM {} s WHERE {})")
    return rows.format(table.name.sql, load.staged, _same_key(load))


def _same_key(load: Load) -> sql.Composed:
    return sql.SQL("({}) = ({})").format(identifiers(load.key, "t"), identifiers(load.key, "s"))


def _differs(column: Column) -> sql.Composed:
    """1.5 and 1.50 are one number. Other types are compared as text, since some have no `=`."""
    cast = "" if column.category == "N" else "::text"
    template = f"t.{{0}}{cast} IS DISTINCT FROM s.{{0}}{cast}"
    return sql.SQL(template).format(sql.Identifier(column.name))


def _require_one_match(load: Load, table: Table, same_key: sql.Composed) -> None:
    if table.key and set(table.key) <= set(load.key):
        return
    # Under a bare LIMIT the planner counts on an early match, and compares every pair of rows.
    query = sql.SQL(
        "WITH twins AS MATERIALIZED (SELECT concat_ws(', ', {0}) FROM {1} t JOIN {2} s ON {3} "
        "GROUP BY {0} HAVING count(*) > 1) TABLE twins LIMIT 1"
    ).format(identifiers(load.key, "t"), table.name.sql, STAGED, same_key)
    for (value,) in load.connection.execute(query):
        shown = "of one line" if _is_masked(load, table) else value
        raise Refusal(
            f"Several rows of {table.name} have the {', '.join(load.key)} {shown}, so it is not "
            "a key there. Add a --key that tells them apart."
        )


def _count_missing(load: Load, table: Table) -> int:
    query = sql.SQL(
        "WITH missing AS MATERIALIZED (SELECT {0} FROM {1}) "
        "SELECT count(*) OVER (), concat_ws('/', {0}) FROM missing t ORDER BY {0} LIMIT {2}"
    ).format(identifiers(load.key, "t"), missing_rows(load, table), MISSING_SHOWN)
    rows = load.connection.execute(query).fetchall()
    if not rows:
        return 0
    count, keys = rows[0][0], ", ".join(key for _, key in rows)
    more = f" and {count - len(rows):,} more" if count > len(rows) else ""
    listed = counted(count, "row") if _is_masked(load, table) else keys + more
    fate = "deleted" if load.order.delete_missing else "left as they are"
    load.notes.append(f"Not in the file, and {fate}: {listed}.")
    return int(count)


def _is_masked(load: Load, table: Table) -> bool:
    return Mask.load(load.connection, load.by).hides(table, load.key)
