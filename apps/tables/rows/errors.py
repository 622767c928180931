"""Saying in plain words, and of which column, why PostgreSQL refused a row.

The words are made from the error's SQLSTATE and from the catalog, so they quote no stored value.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import psycopg
from psycopg import errors, sql

from apps.core.actors import Actor
from apps.core.errors import InvalidInput, Refusal
from apps.core.postgres import Connection
from apps.tables import connections
from apps.tables.catalog import Column, Table
from apps.tables.masks import Mask
from apps.tables.names import TableName, respell
from apps.tables.rows.selection import literal

# A unique index is no constraint, and names its columns only as what it depends on.
_CONSTRAINT = """
    WITH relation AS (SELECT to_regclass(format('%%I.%%I', %(schema)s::text, %(table)s::text)) oid),
         rule AS (SELECT * FROM pg_constraint
                  WHERE conrelid = (TABLE relation) AND conname = %(name)s)
    SELECT (SELECT coalesce(pg_partition_root(oid), oid)::text FROM relation),
           (SELECT coalesce(pg_partition_root(confrelid), confrelid::regclass)::text FROM rule),
           (SELECT pg_get_expr(conbin, conrelid, true) FROM rule),
           ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = (TABLE relation) AND attnum > 0 AND attnum IN (
                     SELECT unnest(conkey) FROM rule UNION
                     SELECT refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass
                     AND objid = to_regclass(format('%%I.%%I', %(schema)s::text, %(name)s::text)))
                 ORDER BY attnum)
"""
_DOMAIN_RULE = """
    SELECT format_type(t.oid, -1), pg_get_expr(conbin, 0, true) FROM pg_type t
    LEFT JOIN pg_constraint ON contypid = t.oid AND conname = %(name)s
    WHERE t.oid = to_regtype(format('%%I.%%I', %(schema)s::text, %(type)s::text))
"""
_CAST = re.compile(r"::[\w.]+( varying| precision| with(out)? time zone)?(\[\])?")
_EXPECTED = {
    **dict.fromkeys(("smallint", "integer", "bigint"), "a whole number"),
    **dict.fromkeys(("json", "jsonb"), "valid JSON"),
    "boolean": "true or false",
    "date": "a date that exists, such as 2026-12-31",
    "interval": "a length of time, such as 3 days",
    "time": "a time of day, such as 14:30",
    "timestamp": "a date and time that exist, such as 2026-12-31 14:30",
}


@contextmanager
def in_plain_words(
    table: Table, values: Mapping[str, str | None], *, by: Actor, is_new: bool = False
) -> Iterator[None]:
    """Around a change that writes `values` to rows of the table, or with none, deletes rows."""
    try:
        yield
    except connections.QueryFailed as failure:
        error = failure.error
        # An app's function can set any diagnostic, and a censored error has no facts.
        is_apps_own = error.diag.source_function == "exec_stmt_raise"
        may_leak = error.diag.context and not failure.facts
        is_violation = isinstance(error, psycopg.IntegrityError) and not (is_apps_own or may_leak)
        if not (is_violation or isinstance(error, psycopg.DataError)):
            raise
        with connections.reading() as connection:
            if isinstance(error, psycopg.DataError):
                plain = _misfit(connection, table, values)
            elif error.diag.datatype_name:
                plain = _outside_domain(connection, error, table, values, by)
            else:
                plain = _violation(connection, error, table, values, by, is_new)
        raise plain or failure from None


def _misfit(
    connection: Connection, table: Table, values: Mapping[str, str | None]
) -> Refusal | None:
    """Such an error names no column, so each value is tried by itself."""
    for name, text in values.items():
        column = table.column(name)
        cast = sql.SQL("SELECT {}::{}").format(literal(column, text), sql.SQL(column.stored_type))
        try:
            with connection.transaction():
                connection.execute(cast)
        except errors.NumericValueOutOfRange:
            return InvalidInput(
                f"That is out of range for {name}, which is {column.stored_type}.", field=name
            )
        except psycopg.DataError:
            return InvalidInput(f"{name} must be {_expected(column)}.", field=name)
    return None


def _expected(column: Column) -> str:
    if column.members:
        return f"one of {', '.join(column.members)}"
    return _EXPECTED.get(column.base_type.partition(" ")[0], f"a value of the type {column.type}")


def _outside_domain(
    connection: Connection,
    error: psycopg.Error,
    table: Table,
    values: Mapping[str, str | None],
    by: Actor,
) -> Refusal | None:
    found = error.diag
    wanted = {
        "schema": found.schema_name,
        "type": found.datatype_name,
        "name": found.constraint_name,
    }
    domain, rule = connection.execute(_DOMAIN_RULE, wanted).fetchone() or (None, None)
    names = [column.name for column in table.columns if column.bare_type == domain]
    if found.context or not names:
        return None
    if rule is None:
        return _required(next((name for name in names if values.get(name) is None), names[0]))
    names = [name for name in names if name in values] or names
    rule = _readable(connection, rule, by).replace("VALUE", " or ".join(names))
    field = "" if names[1:] else names[0]
    return Refusal(f"This must hold: {rule}.", code="breaks_rule", field=field)


def _violation(
    connection: Connection,
    error: psycopg.Error,
    table: Table,
    values: Mapping[str, str | None],
    by: Actor,
    is_new: bool,
) -> Refusal | None:
    found = error.diag
    if not (found.table_name and (name := found.constraint_name or found.column_name)):
        return None
    wanted = {"schema": found.schema_name, "table": found.table_name, "name": name}
    root, target, rule, columns = next(connection.execute(_CONSTRAINT, wanted))
    source, names = respell(root), " and ".join(columns)
    at_fault = TableName(found.schema_name or "", found.table_name)
    is_this_table = source == str(table.name) or at_fault == table.name
    # An error with a context is about a row that a cascade or a trigger wrote.
    is_own = is_this_table and not found.context
    field = next((each for each in columns if is_own and each in values), "")
    where = "" if is_own else f" in {source}"
    match error:
        case errors.NotNullViolation() if is_own:
            return _required(name)
        case errors.NotNullViolation():
            code, message = "required", f"This would leave {name} empty{where}, which requires it."
        case errors.UniqueViolation():
            code, message = "taken", f"Another row{where} already has this {names}."
        case errors.ExclusionViolation():
            code, message = "taken", f"Another row{where} conflicts with this one in {names}."
        case errors.CheckViolation():
            rule = _readable(connection, rule, by)
            code, message = "breaks_rule", f"This must hold{where}: {rule}."
        case errors.ForeignKeyViolation() if is_own and (is_new or field):
            code, message = "no_related_row", f"No row of {respell(target)} matches this {names}."
        case errors.ForeignKeyViolation() | errors.RestrictViolation() if not is_new:
            keys = (
                key
                for key in table.foreign_keys
                if (str(key.source), key.target) == (source, table.name)
            )
            field = next(
                (each for key in keys for each in key.target_columns if each in values), ""
            )
            code = "still_referred_to"
            message = (
                f"Rows of {source} still refer to this in {respell(target)}, by their {names}. "
                "Change or delete those first."
            )
        case _:
            return None
    return Refusal(message, code=code, field=field)


def _required(name: str) -> Refusal:
    return Refusal(f"{name} is required.", code="required", field=name)


def _readable(connection: Connection, rule: str, by: Actor) -> str:
    """A CHECK without its casts. Its constants may be masked values."""
    return _CAST.sub("", Mask.load(connection, by).statement(rule))
