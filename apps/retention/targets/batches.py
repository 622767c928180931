"""Deleting from an app table in short transactions, which together are one change.

Each partition is walked once in the order in which its rows lie. That needs no key and no
index, and never reads again the dead rows that earlier batches left.
"""

import time

from psycopg import sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.retention.targets import cascades
from apps.retention.targets.base import Sweep
from apps.tables import connections, erasing, history
from apps.tables.catalog import Table
from apps.tables.names import respell

#: How long a batch should hold its locks. Its size follows, within these bounds.
BATCH_SECONDS = 0.05
MIN_ROWS, MAX_ROWS = 50, 30_000
#: The most pages that one batch looks through.
WINDOW = 1_000
#: Where pages have had this many old rows each, the next can hold only a few times as many.
DENSE = 50

_PARTITIONS = """
    SELECT oid::regclass::text, pg_relation_size(oid) / current_setting('block_size')::int
    FROM pg_class
    WHERE relkind = 'r'
      AND (oid = %(table)s OR oid IN (SELECT relid FROM pg_partition_tree(%(table)s)))
"""
_IS_PART = """
    SELECT FROM to_regclass(%(name)s) AS part
    WHERE %(table)s::oid IN (part, pg_partition_root(part))
"""
# coalesce keeps the planner from an index on the time, which would go through other rows too.
_WITHIN = (
    "FROM {partition} t WHERE t.ctid > {after} AND t.ctid <= {until} AND coalesce({old}, false)"
)
_AHEAD = "SELECT count(*), max(ctid) FROM (SELECT t.ctid {} LIMIT {}) AS ahead"
# All the rows are found before the first is locked.
_AT_ONCE = (
    "DELETE FROM {0} t WHERE t.ctid = ANY (ARRAY(SELECT t.ctid FROM {0} t WHERE {1})) AND {1}"
)


def delete(table: Table, is_old: sql.Composable, sweep: Sweep) -> dict[str, int]:
    with connections.in_steps(sweep.by, sweep.summary, resuming=sweep.change) as steps:
        sweep.on_change(steps.id)
        walk, unreferenced = _Walk(steps, sweep, table), _is_unreferenced(steps.connection, table)
        # Another pass finds rows that an UPDATE moved, and those that only old rows referred to.
        while walk.once(sql.Composed([is_old, *unreferenced])) > walk.left / 10:
            pass
        # A cycle of references can go only in one statement, and a chain would take a pass a link.
        if unreferenced and walk.left:
            walk.delete(table.name.sql, sql.SQL(_AT_ONCE).format(table.name.sql, is_old))
        effects = history.change(steps.connection, steps.id).effects
    kept = {each.table: each.rows or 0 for each in effects if each.action == "deleted"}
    return {respell(name): rows for name, rows in (kept | walk.forgotten).items()}


class _Walk:
    def __init__(self, steps: connections.SteppedChange, sweep: Sweep, table: Table) -> None:
        self.steps, self.sweep, self.table = steps, sweep, table
        self.size, self.deleted = MIN_ROWS * 10, 0
        self.forgotten: dict[str, int] = {}
        self._forget()

    @property
    def left(self) -> int:
        return max(0, self.sweep.expected - self.deleted)

    def once(self, old: sql.Composable) -> int:
        """Go through the table until as many rows have gone as were expected, and count them."""
        before = self.deleted
        partitions = self.steps.connection.execute(_PARTITIONS, {"table": self.table.oid})
        for name, pages in partitions.fetchall():
            self._through(sql.SQL(name), pages, old)
        return self.deleted - before

    def delete(self, name: sql.Composable, statement: sql.Composed) -> int:
        began = time.monotonic()
        with self.steps.step() as connection:
            rows = connection.execute(statement).rowcount
            # The statement found its table by name, and now has the lock that keeps it so.
            wanted = {"name": name.as_string(), "table": self.table.oid}
            if not connection.execute(_IS_PART, wanted).rowcount:
                raise Refusal(
                    f"Another table took the name {self.table.name} during the run, and was not "
                    "cleaned. Run the policy again."
                )
        if rows >= MIN_ROWS:
            fitting = int(rows * BATCH_SECONDS / (time.monotonic() - began))
            self.size = max(MIN_ROWS, min(fitting, self.size * 2, MAX_ROWS))
        self.deleted += rows
        self.sweep.progress("Deleting", self.deleted, self.sweep.expected)
        self._forget()
        return rows

    def _through(self, partition: sql.SQL, pages: int, old: sql.Composable) -> None:
        def within(after: str, until: str) -> sql.Composed:
            return sql.SQL(_WITHIN).format(partition=partition, after=after, until=until, old=old)

        after, per_page = "(0,0)", 0
        while self.left and (page := _page(after)) < pages:
            if DENSE <= per_page <= self.size:
                found, until = self.size, f"({page + self.size // per_page},0)"
            else:
                end = f"({page + WINDOW},0)"
                ahead = sql.SQL(_AHEAD).format(within(after, end), self.size)
                found, last = next(self.steps.connection.execute(ahead))
                until = last if found == self.size else end
            statement = sql.SQL("DELETE ") + within(after, until)
            rows = self.delete(partition, statement) if found else 0
            after, per_page = until, rows // max(1, _page(until) - page)

    def _forget(self) -> None:
        if self.sweep.forget:
            for name, rows in erasing.forget_deleted(self.steps.id, self.sweep.forget).items():
                self.forgotten[name] = self.forgotten.get(name, 0) + rows


def _page(place: str) -> int:
    """Of a row's place, such as (12,3)."""
    return int(place[1:].partition(",")[0])


def _is_unreferenced(connection: Connection, table: Table) -> list[sql.Composed]:
    """Where old rows refer to each other with no cascade, the one that refers must go first."""
    template = sql.SQL(
        " AND NOT EXISTS (SELECT FROM {} source, LATERAL (SELECT t.*) target WHERE {} "
        "AND (source.tableoid, source.ctid) <> (t.tableoid, t.ctid))"
    )
    return [
        template.format(sql.SQL(each.source), sql.SQL(each.condition))
        for each in cascades.references_to(connection, table)
        if each.effect == "blocking" and each.source_oid == each.target_oid == table.oid
    ]
