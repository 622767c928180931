"""Deleting from an app table in short transactions, which together are one change.

Each partition is walked once in the order in which its rows lie. That needs no key and no
index, and never reads again the dead rows that earlier batches left.
"""

import time
from collections.abc import Iterator

from psycopg import sql

from apps.core.postgres import Connection
from apps.retention.targets import cascades
from apps.retention.targets.base import Sweep
from apps.tables import erasing, history, sessions
from apps.tables.catalog import Table

#: How long a batch should hold its locks. Its size follows, within these bounds.
BATCH_SECONDS = 0.05
FEWEST_ROWS, MOST_ROWS = 50, 30_000
#: The most pages that one batch looks through.
WINDOW = 1_000

_PARTITIONS = """
    SELECT oid::regclass::text, pg_relation_size(oid) / current_setting('block_size')::int
    FROM pg_class
    WHERE relkind = 'r'
      AND (oid = %(table)s OR oid IN (SELECT relid FROM pg_partition_tree(%(table)s)))
"""
# coalesce keeps the planner from an index on the time, which would go through other rows too.
_WITHIN = (
    "FROM {partition} t WHERE t.ctid > {after} AND t.ctid <= {until} AND coalesce({old}, false)"
)


def delete(table: Table, is_old: sql.Composable, sweep: Sweep) -> dict[str, int]:
    with sessions.in_steps(sweep.by, sweep.summary, resuming=sweep.change) as steps:
        sweep.on_change(steps.id)
        walk = _Walk(steps, sweep, is_old + _is_unreferenced(steps.connection, table))
        # Another pass finds rows that an UPDATE moved, and those that only old rows referred to.
        while walk.once(table) and walk.deleted < sweep.expected:
            pass
        effects = history.change(steps.connection, steps.id).effects
    kept = {each.table: each.rows or 0 for each in effects if each.action == "deleted"}
    return kept | walk.forgotten


class _Walk:
    def __init__(self, steps: sessions.Steps, sweep: Sweep, old: sql.Composable) -> None:
        self.steps, self.sweep, self.old = steps, sweep, old
        self.size, self.deleted = FEWEST_ROWS * 10, 0
        self.forgotten: dict[str, int] = {}
        self._forget()

    def once(self, table: Table) -> bool:
        """Go through the table, and say whether anything was deleted."""
        before = self.deleted
        for name, pages in self.steps.connection.execute(
            _PARTITIONS, {"table": table.oid}
        ).fetchall():
            for rows in self._batches(sql.SQL(name), pages):
                self.deleted += rows
                self.sweep.progress("Deleting", self.deleted, self.sweep.expected)
                self._forget()
        return self.deleted > before

    def _batches(self, partition: sql.SQL, pages: int) -> Iterator[int]:
        def within(after: str, until: str) -> sql.Composed:
            return sql.SQL(_WITHIN).format(
                partition=partition, after=after, until=until, old=self.old
            )

        after = "(0,0)"
        while (page := int(after[1:].partition(",")[0])) < pages:
            until = f"({page + WINDOW},0)"
            last = sql.SQL("SELECT t.ctid {} OFFSET {} LIMIT 1").format(
                within(after, until), self.size - 1
            )
            until = next((place for (place,) in self.steps.connection.execute(last)), until)
            yield self._delete(sql.SQL("DELETE ") + within(after, until))
            after = until

    def _delete(self, statement: sql.Composed) -> int:
        began = time.monotonic()
        with self.steps.step() as connection:
            rows = connection.execute(statement).rowcount
        if rows >= FEWEST_ROWS:
            fitting = int(rows * BATCH_SECONDS / (time.monotonic() - began))
            self.size = max(FEWEST_ROWS, min(fitting, self.size * 2, MOST_ROWS))
        return rows

    def _forget(self) -> None:
        if self.sweep.forget:
            for name, rows in erasing.forget_deleted(self.steps.id, self.sweep.forget).items():
                self.forgotten[name] = self.forgotten.get(name, 0) + rows


def _is_unreferenced(connection: Connection, table: Table) -> sql.Composed:
    """Where old rows refer to each other with no cascade, the one that refers must go first."""
    template = sql.SQL(
        " AND NOT EXISTS (SELECT FROM {} source, LATERAL (SELECT t.*) target WHERE {} "
        "AND (source.tableoid, source.ctid) <> (t.tableoid, t.ctid))"
    )
    return sql.Composed(
        [
            template.format(sql.SQL(each.source), sql.SQL(each.condition))
            for each in cascades.reach(connection, table).references
            if each.effect == "blocking" and each.source_oid == each.target_oid == table.oid
        ]
    )
