"""Cleaning app tables, under the narrow roles like any other SQL that touches them.

A run deletes in short transactions, which together are one change. Each partition is walked once in
the order in which its rows lie. That needs no key and no index, and never reads again the dead rows
that earlier batches left.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from psycopg import sql
from psycopg.rows import class_row

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.retention.targets import CleanupTarget, Deletion, Forecast, TimeColumn, TimeKind
from apps.tables import catalog, connections, erasing, history
from apps.tables.catalog import Label, Table
from apps.tables.names import TableName, respell

_KINDS = {
    "date": TimeKind.DATE,
    "timestamp without time zone": TimeKind.LOCAL_TIME,
    "timestamp with time zone": TimeKind.MOMENT,
    "integer": TimeKind.COUNTER,
    "bigint": TimeKind.COUNTER,
}

_REFERENCES = Path(__file__).with_name("references.sql").read_text()

# A row is known by its table, its partition and its place. UNION counts it once, however many
# paths lead to it, and ends a cycle. A recursive query may name itself only once, hence `last`.
_FORECAST = """
    WITH RECURSIVE doomed (owner, part, place) AS (
        SELECT {oid}::oid, tableoid, ctid FROM {table} t WHERE {condition}
        UNION (WITH last AS (TABLE doomed) {cascades})
    )
    SELECT effect, owner, count(*) FROM (SELECT 'deleted' AS effect, * FROM doomed {others}) rows
    GROUP BY effect, owner
"""
_REFERRING = """
    SELECT {source_oid}::oid, source.tableoid, source.ctid FROM {rows} d
    JOIN {target} target
      ON (d.owner, d.part, d.place) = ({target_oid}::oid, target.tableoid, target.ctid)
    JOIN {source} source ON {condition}
"""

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


class AppTableTarget(CleanupTarget):
    has_undo = True

    def __init__(self, table: Table) -> None:
        self.table, self.name, self.id = table, str(table.name), table.id
        self.app = table.name.app
        self.aliases = [table.name.name, f'"{table.name.name}"']
        known = [column for column in table.columns if column.base_type in _KINDS]
        self.columns = [
            TimeColumn(c.name, _KINDS[c.base_type], c.label or Label.UNLABELLED, c.id, c.identity)
            for c in known
        ]

    def nth_newest(self, column: str, n: int) -> str | None:
        query = sql.SQL(
            "SELECT concat({0}) FROM {1} t WHERE {0} IS NOT NULL "
            "ORDER BY {0} DESC OFFSET {2} LIMIT 1"
        ).format(sql.Identifier("t", column), self.table.name.sql, n - 1)
        with connections.reading(seconds=None) as connection:
            return next((value for (value,) in connection.execute(query)), None)

    def forecast(self, column: str, cutoff: str | None) -> Forecast:
        with connections.reading(seconds=None) as connection:
            return _forecast(connection, self.table, _is_old(column, cutoff))

    def delete(self, deletion: Deletion) -> dict[str, int]:
        return _delete(self.table, _is_old(deletion.column, deletion.cutoff), deletion)

    def cascade_ids(self) -> list[int]:
        with connections.reading() as connection:
            references = _references_to(connection, self.table)
            oids = [self.table.oid, *(r.source_oid for r in references if r.effect == "deleted")]
            query = "SELECT id FROM bulkhead.relation WHERE relid = ANY (%s::oid[]) ORDER BY id"
            return [identity for (identity,) in connection.execute(query, [oids])]

    def is_open_to(self, by: Actor) -> bool:
        if not by.is_limited:
            return True
        with connections.reading() as connection:
            referring = [each.source for each in _references_to(connection, self.table)]
        return by.has_apps([TableName.parse(name).app for name in (self.name, *referring)])


def all_tables() -> Iterator[CleanupTarget]:
    with connections.reading() as connection:
        tables = catalog.tables(connection)
    return (
        AppTableTarget(each) for each in tables if each.kind == "table" and not each.is_partition
    )


def _is_old(column: str, cutoff: str | None) -> sql.Composed:
    """A row on the cutoff stays, and so does one with no time."""
    return sql.SQL("{} < {}").format(sql.Identifier("t", column), cutoff)


@dataclass(frozen=True)
class ReferringKey:
    source_oid: int
    source: str
    target_oid: int
    target: str
    #: What happens to a referring row: it is deleted, detached, or blocking.
    effect: str
    #: SQL over `source` and `target`, as PostgreSQL has spelled it.
    condition: str


def _references_to(connection: Connection, table: Table) -> list[ReferringKey]:
    """The foreign keys that lead to the table, or to any that a deletion from it cascades to."""
    cursor = connection.cursor(row_factory=class_row(ReferringKey))
    return cursor.execute(_REFERENCES, {"table": table.oid}).fetchall()


def _forecast(connection: Connection, table: Table, condition: sql.Composable) -> Forecast:
    """Follow foreign keys, to count what deleting the rows would do."""
    counting = sql.SQL("SELECT count(*), count(*) FILTER (WHERE {}) FROM {} t")
    total, old = next(connection.execute(counting.format(condition, table.name.sql)))
    counts: dict[str, dict[str, int]] = {"deleted": {str(table.name): old}}
    if old and (references := _references_to(connection, table)):
        names = {each.source_oid: respell(each.source) for each in references}
        names[table.oid] = str(table.name)
        for effect, oid, rows in connection.execute(_forecast_query(table, condition, references)):
            counts.setdefault(effect, {})[names[oid]] = rows
    return Forecast(total=total, **counts)


def _forecast_query(
    table: Table, condition: sql.Composable, references: list[ReferringKey]
) -> sql.Composed:
    def referring(effect: str, rows: str) -> sql.Composed:
        queries = [_referring(each, rows) for each in references if each.effect == effect]
        return sql.SQL(" UNION ALL ").join([*queries, sql.SQL(f"SELECT * FROM {rows} WHERE false")])

    staying = sql.SQL(" UNION ALL SELECT {}, * FROM (({}) EXCEPT TABLE doomed) staying")
    return sql.SQL(_FORECAST).format(
        oid=table.oid,
        table=table.name.sql,
        condition=condition,
        cascades=referring("deleted", "last"),
        others=sql.Composed(
            [staying.format(e, referring(e, "doomed")) for e in ("detached", "blocking")]
        ),
    )


def _referring(reference: ReferringKey, rows: str) -> sql.Composed:
    parts = {k: sql.SQL(v) if isinstance(v, str) else v for k, v in vars(reference).items()}
    return sql.SQL(_REFERRING).format(rows=sql.SQL(rows), **parts)


def _delete(table: Table, is_old: sql.Composable, deletion: Deletion) -> dict[str, int]:
    with connections.in_steps(deletion.by, deletion.summary, resuming=deletion.change) as steps:
        deletion.on_change(steps.id)
        batches = _Batches(steps, deletion, table)
        unreferenced = _is_unreferenced(steps.connection, table)
        # Another pass finds rows that an UPDATE moved, and those that only old rows referred to.
        while batches.once(sql.Composed([is_old, *unreferenced])) > batches.left / 10:
            pass
        # A cycle of references can go only in one statement, and a chain would take a pass a link.
        if unreferenced and batches.left:
            batches.delete(table.name.sql, sql.SQL(_AT_ONCE).format(table.name.sql, is_old))
        effects = history.change(steps.connection, steps.id).effects
    kept = {each.table: each.rows or 0 for each in effects if each.action == "deleted"}
    return {respell(name): rows for name, rows in (kept | batches.forgotten).items()}


class _Batches:
    def __init__(self, steps: connections.SteppedChange, deletion: Deletion, table: Table) -> None:
        self.steps, self.deletion, self.table = steps, deletion, table
        self.size, self.deleted = MIN_ROWS * 10, 0
        self.forgotten: dict[str, int] = {}
        self._forget()

    @property
    def left(self) -> int:
        return max(0, self.deletion.expected - self.deleted)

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
            self.deletion.require_allowed(self.deleted + rows)
        if rows >= MIN_ROWS:
            fitting = int(rows * BATCH_SECONDS / (time.monotonic() - began))
            self.size = max(MIN_ROWS, min(fitting, self.size * 2, MAX_ROWS))
        self.deleted += rows
        self.deletion.progress("Deleting", self.deleted, self.deletion.expected)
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
        if self.deletion.forget:
            for name, rows in erasing.forget_deleted(self.steps.id, self.deletion.forget).items():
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
        for each in _references_to(connection, table)
        if each.effect == "blocking" and each.source_oid == each.target_oid == table.oid
    ]
