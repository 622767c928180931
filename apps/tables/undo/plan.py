"""Working out, for one table, which rows to put back and which have changed since.

Rows are compared as the text of a record of the columns that the table had then and still has.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psycopg import Cursor, sql

from apps.core.postgres import Connection
from apps.tables import history
from apps.tables.catalog import Column, Table
from apps.tables.masks import Mask

PLAN = Path(__file__).with_suffix(".sql").read_text()
CHANGED = "It has been changed or deleted since."

_SHAPES = """
    SELECT DISTINCT attributes FROM bulkhead.chunk
    WHERE change_id = ANY (%s::bigint[]) AND relation_id = %s
"""
_UNIQUE_KEYS = """
    SELECT array_agg(attname::text) FROM pg_index
    JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[:indnkeyatts - 1])
    WHERE indrelid = %s AND indisunique AND indpred IS NULL AND indexprs IS NULL
    GROUP BY indexrelid ORDER BY bool_or(indisprimary) DESC, indexrelid
"""


@dataclass(frozen=True)
class Conflict:
    table: str
    #: The row's key or, in a table without one, the row.
    row: str
    reason: str

    def __str__(self) -> str:
        return f"{self.table}, row {self.row}: {self.reason}"


class Plan:
    """A temporary table of `before`, `after`, where the row is now, and any conflict."""

    def __init__(
        self, connection: Connection, table: Table, relation_id: int, change_id: int
    ) -> None:
        self.connection, self.table = connection, table
        self.relation_id, self.change_id = relation_id, change_id
        self.name = sql.Identifier("pg_temp", f"plan_{relation_id}")
        self.row_type = sql.Identifier("pg_temp", f"row_{relation_id}")

        self.shapes = self._shapes([change_id])
        query = "SELECT id, name FROM bulkhead.attribute WHERE relation_id = %s ORDER BY attnum"
        self.by_attribute = {
            attribute: table.column(name)
            for attribute, name in connection.execute(query, [relation_id])
            if all(attribute in shape for shape in self.shapes)
        }
        self.columns = list(self.by_attribute.values())
        self.recorded = {column.name for column in self.columns}
        keys = (key for (key,) in connection.execute(_UNIQUE_KEYS, [table.oid]))
        #: The columns that tell a row: the primary key's, or else those of another unique key.
        self.key: list[str] = next(filter(self.recorded.issuperset, keys), [])

    def work_out(self) -> None:
        self._create_type(self.row_type, [(column.name, column.type) for column in self.columns])
        self._read_events()
        self.run(PLAN)
        if self.key:
            self._join_reinserted()
        self._locate()
        if len(self.columns) < len(self.table.columns):
            self._mark_filled_in()

    def conflicts(self, most: int, mask: Mask) -> tuple[int, list[Conflict]]:
        shown = self.key or [column.name for column in self.columns]
        shown = [name for name in shown if not mask.hides(self.table, [name])]
        rows = self.run(
            "SELECT count(*) OVER (), left(ROW({fields})::text, 200), conflict "
            "FROM (SELECT *, coalesce(after, before) AS line FROM {plan}) p "
            "WHERE conflict IS NOT NULL ORDER BY id LIMIT {most}",
            fields=self.fields("line", shown),
            most=sql.Literal(most),
        ).fetchall()
        found = [
            Conflict(str(self.table.name), row if shown else "(masked)", reason)
            for _, row, reason in rows
        ]
        return (rows[0][0] if rows else 0), found

    def changes_an_identity(self) -> bool:
        """No UPDATE can give a column that is always an identity its old value."""
        names = [each.name for each in self.columns if each.is_computed and not each.is_generated]
        sides = {side: self.fields(side, names) for side in ("before", "after")}
        query = "SELECT FROM {plan} p WHERE ({before}) <> ({after}) LIMIT 1"
        return bool(names and self.run(query, **sides).rowcount)

    def fields(self, side: str, names: Iterable[str], of: str = "p") -> sql.Composed:
        """The named columns' typed values in the plan's `before` or `after`."""
        line = sql.Identifier(of, side)
        return sql.SQL(", ").join(
            sql.SQL("({}::{}).{}").format(line, self.row_type, sql.Identifier(name))
            for name in names
        )

    def run(self, template: str, **parts: sql.Composable) -> Cursor[Any]:
        """Run SQL in which `{plan}` is the plan and `{table}` is its table."""
        statement = sql.SQL(template).format(plan=self.name, table=self.table.name.sql, **parts)
        return self.connection.execute(statement)

    def _read_events(self) -> None:
        """An event is one row in one statement. Its texts are rewritten in today's columns."""
        self.run(
            "CREATE TABLE pg_temp.events AS "
            "SELECT row_number() OVER (ORDER BY statement, place) AS id, "
            "max(line) FILTER (WHERE side = 'old') AS before, "
            "max(line) FILTER (WHERE side = 'new') AS after "
            "FROM ({sides}) AS sides GROUP BY statement, place "
            "HAVING count(*) = 1 OR min(line) <> max(line); ANALYZE pg_temp.events",
            sides=self._lines([self.change_id], self.shapes, "own"),
        )

    def _shapes(self, changes: list[int]) -> list[list[int]]:
        """The lists of columns that the table had when these changes wrote to it."""
        return [shape for (shape,) in self.connection.execute(_SHAPES, [changes, self.relation_id])]

    def _lines(self, changes: list[int], shapes: list[list[int]], name: str) -> sql.Composed:
        return sql.SQL(" UNION ALL ").join(
            self._lines_of_shape(changes, shape, f"{name}_{self.relation_id}_{index}")
            for index, shape in enumerate(shapes)
        )

    def _lines_of_shape(self, changes: list[int], shape: list[int], name: str) -> sql.Composed:
        shape_type = sql.Identifier("pg_temp", name)
        kept: dict[int, Column] = self.by_attribute
        self._create_type(
            shape_type, [(f"a{a}", kept[a].type if a in kept else "text") for a in shape]
        )
        return sql.SQL(
            "SELECT statement, side, skipped + n AS place, ROW({fields})::text AS line "
            "FROM bulkhead.chunk, unnest(lines::{type}[]) WITH ORDINALITY AS r ({names}, n) "
            "WHERE change_id = ANY ({changes}::bigint[]) "
            "AND (relation_id, attributes) = ({relation}, {shape}::bigint[])"
        ).format(
            fields=sql.SQL(", ").join(sql.Identifier("r", f"a{a}") for a in kept),
            names=sql.SQL(", ").join(sql.Identifier(f"a{a}") for a in shape),
            type=shape_type,
            changes=changes,
            relation=self.relation_id,
            shape=shape,
        )

    def _join_reinserted(self) -> None:
        """A row that was deleted and put in again under its key was, in effect, updated."""
        self.run(
            "WITH joined AS (UPDATE {plan} p SET before = gone.before FROM {plan} gone "
            "WHERE p.before IS NULL AND gone.after IS NULL AND ({new}) = ({old}) "
            "RETURNING gone.id) DELETE FROM {plan} WHERE id IN (TABLE joined)",
            new=self.fields("after", self.key),
            old=self.fields("before", self.key, of="gone"),
        )

    def _locate(self) -> None:
        """Find each row as the change left it. By the primary key, that needs no scan."""
        candidates: sql.Composable = sql.SQL("true")
        if self.table.key and set(self.table.key) == set(self.key):
            candidates = sql.SQL("({}) IN (SELECT {} FROM {} p)").format(
                own(self.table.key), self.fields("after", self.table.key), self.name
            )
        self.run(
            "UPDATE {plan} SET at_table = found.tableoid, at_tuple = found.ctid "
            "FROM (SELECT id, after AS line, row_number() OVER (PARTITION BY after) AS n "
            "      FROM {plan} WHERE after IS NOT NULL) wanted "
            "JOIN (SELECT *, row_number() OVER (PARTITION BY line) AS n "
            "      FROM (SELECT t.tableoid, t.ctid, ROW({row})::text AS line "
            "            FROM {table} t WHERE {candidates}) live "
            "      WHERE line IN (SELECT after FROM {plan})) found USING (line, n) "
            "WHERE wanted.id = {plan}.id; "
            "UPDATE {plan} SET conflict = {reason} WHERE after IS NOT NULL AND at_tuple IS NULL",
            row=own(column.name for column in self.columns),
            candidates=candidates,
            reason=sql.Literal(CHANGED),
        )

    def _mark_filled_in(self) -> None:
        """A row that would go may have been changed only in a column that was added since."""
        later = history.standing_since(self.connection, self.table.oid, self.change_id, most=None)
        if shapes := [each for each in self._shapes(later) if set(each) > set(self.by_attribute)]:
            self.run(
                "UPDATE {plan} SET conflict = {reason}, at_tuple = NULL WHERE before IS NULL "
                "AND after IN (SELECT line FROM ({sides}) AS sides WHERE side = 'old')",
                sides=self._lines(later, shapes, "later"),
                reason=sql.Literal(CHANGED),
            )

    def _create_type(self, name: sql.Identifier, fields: list[tuple[str, str]]) -> None:
        each = (sql.Identifier(field) + sql.SQL(f" {kind}") for field, kind in fields)
        self.run("CREATE TYPE {name} AS ({fields})", name=name, fields=sql.SQL(", ").join(each))


def own(names: Iterable[str]) -> sql.Composed:
    """The named columns of the live table, which statements call `t`."""
    return sql.SQL(", ").join(sql.Identifier("t", name) for name in names)
